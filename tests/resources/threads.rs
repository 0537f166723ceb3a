//! Threads and wake-ups on a large machine, and after a fork. Each case gets a process.

use std::fs;
use std::str::FromStr;
use std::time::{Duration, Instant};

use feedrail::prelude::*;
use nix::libc;

use crate::common::child::{child, child_case, passes};
use crate::common::*;
use crate::turn;

/// Runs `case` in a child that plans for `cores`.
pub fn on_cores(cores: usize, case: impl FnOnce()) {
    match child_case() {
        Some(_) => case(),
        None => {
            let _turn = turn();
            passes(child("cores").env("FEEDRAIL_CORES", cores.to_string()));
        }
    }
}

/// A field of each thread's `status`.
fn of_threads<T: FromStr>(field: &str) -> Vec<T> {
    let read = |task: fs::DirEntry| {
        let status = fs::read_to_string(task.path().join("status")).ok()?;
        status
            .split_once(field)?
            .1
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    fs::read_dir("/proc/self/task")
        .unwrap()
        .flatten()
        .filter_map(read)
        .collect()
}

pub fn thread_count() -> usize {
    of_threads::<u64>("Pid:").len()
}

/// How often each thread has gone to sleep.
fn sleeps() -> Vec<u64> {
    of_threads("\nvoluntary_ctxt_switches:")
}

/// Whether all the other threads were asleep at one moment, and so held no lock.
fn others_are_asleep() -> bool {
    let (before, states) = (sleeps(), of_threads::<char>("State:"));
    states.iter().filter(|&&state| state != 'S').count() == 1 && sleeps() == before
}

fn in_lanes<S: Stage>(
    count: usize,
    build: impl Fn(InMemory<u64>) -> Pipeline<S>,
) -> Pipeline<impl Stage<Item = S::Item>> {
    let numbers = numbers(100);
    feedrail::lanes(count, Rank::default(), |_| {
        feedrail::ok(build(numbers.clone()))
    })
    .unwrap()
    .allow_overlap()
}

#[test]
fn a_few_lanes_divide_the_cores() {
    on_cores(128, || {
        let (latch, count) = (Latch::default(), 8);
        let mut lanes = in_lanes(count, |numbers| {
            numbers.pipeline().par_map(latch.hold(|_| true))
        });
        assert!(poll_once(lanes.next()).is_pending());
        eventually(|| latch.arrivals.get() >= 128);
        lanes.controller().pause();
        assert_eq!(lanes.stats().stage("par_map").unwrap().workers, 128);
        assert_eq!(latch.arrivals.get(), 128);
        latch.open();
    });
}

#[test]
fn many_lanes_honour_their_settings_on_shared_threads() {
    on_cores(4, || {
        let read = Counter::default();
        let mut lanes = in_lanes(256, |numbers| {
            let ahead = numbers.pipeline().map(read.tap()).prefetch(40);
            ahead.map_async(2, std::future::ready)
        });
        assert_eq!(take(&mut lanes, 512), [[0; 256], [1; 256]].concat());
        eventually(|| read.get() >= 256 * 40);
        assert!(thread_count() < 64, "{}", thread_count());
        lanes.blocking_close();

        let latch = Latch::default();
        let mut lanes = in_lanes(8, |numbers| {
            numbers.pipeline().par_map(latch.hold(|_| true)).workers(3)
        });
        assert!(poll_once(lanes.next()).is_pending());
        eventually(|| latch.arrivals.get() == 8 * 3);
        latch.open();
        assert_eq!(take(&mut lanes, 16), [[0; 8], [1; 8]].concat());
    });
}

#[test]
fn many_workers_on_cheap_items_are_woken_for_whole_chunks() {
    const ITEMS: u64 = 100_000;
    on_cores(64, || {
        let work = |n| {
            let began = Instant::now();
            while began.elapsed() < Duration::from_micros(10) {}
            n
        };
        let mut pipeline = (0..).pipeline().par_map(work).workers(64);
        assert_eq!(take(&mut pipeline, ITEMS), list(0..ITEMS));
        let wake_ups: u64 = sleeps().iter().sum();
        eprintln!("{wake_ups} wake-ups");
        assert!((1..ITEMS / 10).contains(&wake_ups), "{wake_ups} wake-ups");
    });
}

#[test]
fn a_forked_child_runs_new_pipelines_and_is_refused_old_ones() {
    on_cores(2, || {
        let build = || {
            let nap = |n| async move {
                tokio::time::sleep(Duration::from_micros(1)).await;
                n
            };
            numbers(100)
                .pipeline()
                .par_map(|n| n)
                .map_async(8, nap)
                .prefetch(2)
        };
        let mut running = build();
        assert_eq!(take(&mut running, 1), [0]);
        running.controller().pause();
        running.controller().blocking_quiet();
        eventually(others_are_asleep);
        // SAFETY: the other threads are at rest, and the child leaves through `_exit`.
        let forked = unsafe { libc::fork() };
        if forked == 0 {
            // SAFETY: it takes no pointer. A child that hangs must not outlive the test.
            unsafe { libc::alarm(PATIENCE.as_secs() as u32) };
            running.controller().resume();
            let refusal = running.blocking().find_map(Result::err);
            let is_refused = refusal.is_some_and(|error| error.to_string().contains("forked"));
            running.blocking_close();
            let passed = is_refused && all(build()) == list(0..100);
            // SAFETY: it takes no pointer.
            unsafe { libc::_exit(i32::from(!passed)) };
        }
        let mut status = -1;
        // SAFETY: the pointer is to a local.
        eventually(|| unsafe { libc::waitpid(forked, &mut status, libc::WNOHANG) } == forked);
        assert_eq!(status, 0);
        running.controller().resume();
        assert_eq!(all(running), list(1..100));
    });
}

#[test]
fn a_pipeline_without_threads_starts_none() {
    on_cores(16, || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build();
        let lane = |lane| {
            let share = numbers(999).lane(lane).shuffle().pipeline().workers(4);
            let replies = share.try_map_async(4, |n| std::future::ready(failing(|n| n == 7)(n)));
            feedrail::ok(replies.replace_errors(u64::MAX).prefetch(4))
        };
        let samples = feedrail::lanes(2, Rank::default(), lane).unwrap();
        let batches = samples
            .par_map(|n| n)
            .rate_limit(1000, Duration::from_millis(1))
            .batch(8);
        let batches = batches
            .deadline(PATIENCE)
            .collate()
            .to_device(&Device::host());
        let mut batches = batches.stall_timeout(PATIENCE).without_threads();
        let before = thread_count();
        runtime.unwrap().block_on(async {
            for _ in 0..1000 {
                assert!(batches.try_next().await.unwrap().is_some());
            }
            assert_eq!(thread_count(), before);
        });
    });
}
