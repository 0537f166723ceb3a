//! Times feedrail and a peer in turns, and prints how their speeds compare.

#![allow(dead_code, reason = "no benchmark uses all of it")]

use std::time::{Duration, Instant};

/// How often each side is timed: nine times, or as `FEEDRAIL_BENCH_ROUNDS` says.
fn round_count() -> usize {
    let Some(text) = std::env::var_os("FEEDRAIL_BENCH_ROUNDS") else {
        return 9;
    };
    let count = text.to_str().and_then(|text| text.parse().ok());
    count
        .filter(|&count| count > 0)
        .expect("FEEDRAIL_BENCH_ROUNDS must be a whole number above 0")
}

/// Whether the command line asks for `case`: it names a part of it, or no case at all.
pub fn is_selected(case: &str) -> bool {
    let mut filters = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .peekable();
    filters.peek().is_none() || filters.any(|filter| case.contains(&filter))
}

/// Prints `ratio CASE VALUE`: the median over the rounds of our speed over the peer's.
///
/// Each side handles `items` items and returns a checksum, and the two must agree.
pub fn compare(
    case: &str,
    items: u64,
    mut ours: impl FnMut() -> u64,
    mut peer: impl FnMut() -> u64,
) {
    if !is_selected(case) {
        return;
    }
    let count = round_count();
    assert_eq!(ours(), peer(), "{case}: the two sides did different work");
    let rounds: Vec<(f64, f64)> = (0..count)
        .map(|round| {
            if round % 2 == 0 {
                (time(&mut ours), time(&mut peer))
            } else {
                let peer = time(&mut peer);
                (time(&mut ours), peer)
            }
        })
        .collect();
    let sorted = |pick: fn(&(f64, f64)) -> f64| {
        let mut values: Vec<f64> = rounds.iter().map(pick).collect();
        values.sort_by(f64::total_cmp);
        values
    };
    let each = |times: Vec<f64>| times[count / 2] * 1e9 / items as f64;
    let ratios = sorted(|(ours, peer)| peer / ours);
    println!(
        "# {case}: {:.1} ns an item, peer {:.1} ns; ratios from {:.2} to {:.2}",
        each(sorted(|round| round.0)),
        each(sorted(|round| round.1)),
        ratios[0],
        ratios[count - 1],
    );
    println!("ratio {case} {:.3}", ratios[count / 2]);
}

/// The median, over rounds in turns, of the nanoseconds an item that `with` takes beyond `without`.
///
/// A small difference needs many short rounds, as the machine's speed drifts.
pub fn added_nanos(
    items: u64,
    mut with: impl FnMut() -> u64,
    mut without: impl FnMut() -> u64,
) -> f64 {
    let mut added =
        Vec::from_iter((0..5 * round_count()).map(|_| time(&mut with) - time(&mut without)));
    added.sort_by(f64::total_cmp);
    added[added.len() / 2] * 1e9 / items as f64
}

/// How often the threads that this process has now have slept and been woken. Only Linux tells.
pub fn wake_ups() -> Option<u64> {
    let of_thread = |task: std::fs::DirEntry| {
        let status = std::fs::read_to_string(task.path().join("status")).ok()?;
        let (_, rest) = status.split_once("\nvoluntary_ctxt_switches:")?;
        rest.split_whitespace().next()?.parse::<u64>().ok()
    };
    let tasks = std::fs::read_dir("/proc/self/task").ok()?;
    Some(tasks.flatten().filter_map(of_thread).sum())
}

fn time(run: &mut impl FnMut() -> u64) -> f64 {
    // Lets the other side's threads stop spinning.
    std::thread::sleep(Duration::from_millis(5));
    let began = Instant::now();
    std::hint::black_box(run());
    began.elapsed().as_secs_f64()
}

/// A fixed amount of arithmetic. Unlike watching a clock, it makes no progress off the core.
#[derive(Clone, Copy)]
pub struct Burn(u64);

impl Burn {
    /// As much as takes `duration` on this machine.
    pub fn lasting(duration: Duration) -> Self {
        let trial = Self(2_000_000);
        let fastest = (0..5)
            .map(|_| time(&mut || trial.run(1)))
            .fold(f64::MAX, f64::min);
        Self((trial.0 as f64 * duration.as_secs_f64() / fastest) as u64)
    }

    #[inline(never)]
    pub fn run(self, seed: u64) -> u64 {
        (0..self.0).fold(std::hint::black_box(seed), |x, i| {
            (x ^ i).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(7)
        })
    }
}
