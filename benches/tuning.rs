//! A `par_map` that tunes itself, beside the best fixed setting on a grid.
//!
//! `cargo bench --bench tuning [-- CASE]`. Each run starts untuned, so learning is part of its time.
//!
//! The grid has from 2 to 512 workers, at three depths. Each run lasts 2 to 4 s.

mod support;

use std::thread;
use std::time::{Duration, Instant};

use feedrail::Rng;
use feedrail::prelude::*;
use support::{Burn, compare, is_selected};

fn main() {
    let burn = |micros| Burn::lasting(Duration::from_micros(micros));
    let (light, usual, heavy) = (burn(100), burn(1000), burn(100_000));
    race("cpu-bound", 4000, move |n| usual.run(n));
    race("high-latency", 60_000, move |n| {
        thread::sleep(Duration::from_millis(10));
        light.run(n)
    });
    race("heavy-tail", 3000, move |n| {
        let is_heavy = Rng::new(n).chance(0.01);
        if is_heavy { heavy } else { usual }.run(n)
    });
}

fn race(case: &str, items: u64, work: impl Fn(u64) -> u64 + Copy + Send + Sync + 'static) {
    if !is_selected(case) {
        return;
    }
    let tuned = || (0..items).pipeline().par_map(work);
    let fixed = |(workers, depth)| tuned().workers(workers).depth(depth);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let grid = [1, 2, 8, 32, 64, 128, 256]
        .into_iter()
        .flat_map(|each| [2, 8, 128].map(|deep| (cores * each, cores * each * deep)));
    let times = grid.map(|setting| (time_or_give_up(fixed(setting)), setting));
    let (_, best) = times.min().expect("the grid is not empty");
    println!(
        "# {case}: the best fixed setting has {} workers and a depth of {}",
        best.0, best.1
    );
    compare(case, items, || sum(tuned()), || sum(fixed(best)));
}

fn sum(pipeline: Pipeline<impl Stage<Item = u64>>) -> u64 {
    pipeline.into_iter().flatten().fold(0, u64::wrapping_add)
}

/// Settings that are far from the best would take minutes.
fn time_or_give_up(mut pipeline: Pipeline<impl Stage>) -> Duration {
    let (began, patience) = (Instant::now(), Duration::from_secs(5));
    while pipeline.blocking_next().is_some() && began.elapsed() < patience {}
    let took = began.elapsed();
    pipeline.blocking_close();
    took
}
