//! How read-ahead tunes itself. Some of these crowd the machine, so they have
//! a binary to themselves, and take turns. They wait for a setting, and never time anything.
//! They plan for two cores, whatever the machine has.

#![cfg(target_os = "linux")]

mod common;

use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use common::*;
use feedrail::StageStats;
use feedrail::prelude::*;

const CORES: usize = 2;

fn turn() -> MutexGuard<'static, ()> {
    feedrail::set_cores(CORES).unwrap();
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn default_workers() -> usize {
    let mut pipeline = (0..1).pipeline().par_map(|n| n);
    pipeline.start().unwrap();
    last(&pipeline).workers
}

fn last(pipeline: &Pipeline<impl Stage>) -> StageStats {
    pipeline.stats().stages.pop().unwrap()
}

fn nap(n: u64) -> u64 {
    sleep(Duration::from_millis(5));
    n
}

fn spin(n: u64) -> u64 {
    let began = Instant::now();
    while began.elapsed() < Duration::from_millis(1) {}
    n
}

/// Takes the numbers, which must be in order, until the last stage is `tuned`.
#[track_caller]
fn run_until(pipeline: &mut Pipeline<impl Stage<Item = u64>>, tuned: impl Fn(StageStats) -> bool) {
    eventually(|| {
        let step = pipeline.controller().step();
        assert_eq!(take(pipeline, 4), list(step..step + 4));
        tuned(last(pipeline))
    });
}

/// The number of workers as each of `items` items is taken, from the fewest to the most.
fn workers_seen(mut pipeline: Pipeline<impl Stage>, items: usize) -> Vec<usize> {
    let mut seen = Vec::from_iter((0..items).map(|_| {
        take(&mut pipeline, 1);
        last(&pipeline).workers
    }));
    seen.sort_unstable();
    seen
}

#[test]
fn workers_that_sleep_are_added_to_until_they_stop_sleeping() {
    let _turn = turn();
    let is_cached = Counter::default();
    let cache = is_cached.clone();
    let load = move |n| if cache.get() > 0 { spin(n) } else { nap(n) };
    let mut pipeline = (0..).pipeline().par_map(load);
    run_until(&mut pipeline, |stage| stage.workers >= CORES * 8);
    is_cached.bump();
    run_until(&mut pipeline, |stage| stage.workers <= CORES * 3 / 2);
}

#[test]
fn a_trainer_that_computes_is_not_charged_to_the_budget() {
    let _turn = turn();
    let trainer = (0..).pipeline().map(spin).spawn(futures::sink::drain());
    let slow = |n| (0..10).fold(n, |n, _| nap(n));
    let mut pipeline = (0..).pipeline().par_map(slow).memory_budget(2 << 30);
    run_until(&mut pipeline, |stage| stage.workers >= 128);
    trainer.abort();
}

#[test]
fn a_loader_tunes_itself_too() {
    let _turn = turn();
    let slow = feedrail::from_fn(1 << 30, |index| feedrail::ok(nap(index as u64)));
    let loader = Loader::new(slow).batch_size(1);
    let mut tuned = loader.pipeline();
    eventually(|| take(&mut tuned, 4).len() == 4 && last(&tuned).workers > CORES);
    assert_eq!(
        workers_seen(loader.prefetch_factor(2).pipeline(), 100),
        [CORES; 100]
    );
}

#[test]
fn a_setting_is_kept() {
    let _turn = turn();
    let slow = || (0..).pipeline().par_map(nap);
    assert_eq!(workers_seen(slow().workers(3), 200), [3; 200]);
    assert_eq!(workers_seen(slow().depth(64), 200), [CORES; 200]);
}

#[test]
fn none_are_added_to_workers_that_compute_even_on_a_crowded_machine() {
    let _turn = turn();
    let crowd = (0..).pipeline().par_map(spin).workers(online_cores() * 3);
    let crowd = crowd.spawn(futures::sink::drain());
    assert_eq!(
        workers_seen((0..).pipeline().par_map(spin), 300),
        [CORES; 300]
    );
    crowd.abort();
}

#[test]
fn workers_that_queue_for_a_lock_are_sent_away_again() {
    let _turn = turn();
    let lock = Mutex::new(());
    let mut pipeline = (0..).pipeline().par_map(move |n| {
        let _held = lock.lock().unwrap();
        nap(n)
    });
    run_until(&mut pipeline, |stage| stage.workers > CORES);
    run_until(&mut pipeline, |stage| stage.workers == CORES);
}

#[test]
fn a_trainer_that_never_waits_adds_nothing() {
    let _turn = turn();
    let mut pipeline = (0..).pipeline().par_map(|n| n).named("quick");
    pipeline.start().unwrap();
    for _ in 0..100 {
        take(&mut pipeline, nap(1));
    }
    assert!(last(&pipeline).depth.unwrap() <= CORES as u64 * 8);
}

#[test]
fn a_window_deepens_behind_slow_items() {
    let _turn = turn();
    let tail = |n| {
        sleep(Duration::from_millis(if n % 64 == 0 { 100 } else { 1 }));
        n
    };
    let mut pipeline = (0..).pipeline().par_map(tail).workers(2);
    run_until(&mut pipeline, |stage| stage.depth.unwrap() >= 128);
}

#[test]
fn large_items_stay_within_the_memory_budget() {
    const ITEM: usize = 40 << 20;
    let _turn = turn();
    // Every clone of `alive` is an item that has been made and not yet dropped.
    let most_alive = |budget: usize| {
        let alive = Arc::new(());
        let (token, held) = (alive.clone(), || Arc::strong_count(&alive) - 2);
        let load = move |n| {
            // A slow item lasts until the other worker has made all that it may.
            let mut seen = 0;
            while n % 16 == 0 && std::mem::replace(&mut seen, Arc::strong_count(&token)) != seen {
                sleep(Duration::from_millis(300));
            }
            (std::hint::black_box(vec![1u8; ITEM]), token.clone())
        };
        let mut pipeline = (0..)
            .pipeline()
            .par_map(load)
            .workers(2)
            .memory_budget(budget);
        let counts = (0..80).map(|_| take(&mut pipeline, 1).len().max(held()));
        counts.max().unwrap()
    };
    assert!(most_alive(10 * ITEM) <= 11);
    assert!(most_alive(usize::MAX) > 11);
    assert_mentions(
        &error_of((0..1).pipeline().memory_budget(0)),
        &["memory budget"],
    );
}

#[test]
fn ranks_share_the_cores_of_their_machine() {
    if std::env::var_os("FEEDRAIL_CHILD").is_some() {
        return println!("cores={}.", default_workers());
    }
    let _turn = turn();
    let all = std::thread::available_parallelism().unwrap().get();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status
        .split_once("Cpus_allowed_list:")
        .unwrap()
        .1
        .trim_start();
    let pinned = format!(
        "taskset -c {}",
        allowed.split(['-', ',', '\n']).next().unwrap()
    );
    for (launcher, ranks, expected) in [
        ("env", "1", all),
        (&pinned, "2", 1),
        ("env", "4096", 1),
        (&pinned, "1", 1),
        ("env FEEDRAIL_CORES=37", "2", 37),
        ("env FEEDRAIL_CORES=many", "1", all),
    ] {
        assert_eq!(
            workers_under(launcher, ranks),
            expected,
            "{launcher}, {ranks} ranks"
        );
    }
    // The job may have more cores than this process, if the tests themselves are pinned.
    assert!((all.div_ceil(2)..=all).contains(&workers_under("env", "2")));
    assert!(workers_under("env", "2") <= online_cores().div_ceil(2));
}

fn online_cores() -> usize {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    info.lines()
        .filter(|line| line.starts_with("processor"))
        .count()
}

/// The default number of workers in a child process that is one of `ranks` on this machine.
fn workers_under(launcher: &str, ranks: &str) -> usize {
    let mut words = launcher.split(' ');
    let output = Command::new(words.next().unwrap())
        .args(words)
        .arg(std::env::current_exe().unwrap())
        .args(["ranks_share", "--nocapture"])
        .envs([
            ("FEEDRAIL_CHILD", "1"),
            ("RANK", "0"),
            ("WORLD_SIZE", "4096"),
        ])
        .env("LOCAL_WORLD_SIZE", ranks)
        .env_remove("FEEDRAIL_CORES")
        .output()
        .unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let (_, rest) = printed.split_once("cores=").unwrap();
    rest.split_once('.').unwrap().0.parse().unwrap()
}

#[test]
fn batches_that_are_gathered_quickly_do_not_pile_up() {
    let _turn = turn();
    let rows = InMemory::new(vec![[0u8; 1 << 16]; 16]);
    let mut batches = rows.in_order().repeat().batches(16).workers(1);
    assert_eq!(batches.by_ref().take(500).blocking().count(), 500);
    assert!(
        last(&batches).depth.unwrap() <= 128,
        "\n{}",
        batches.stats()
    );
}
