//! Allocations, threads, descriptors and CPU time. They belong to the whole
//! process, so these tests have a binary to themselves, and take turns.

#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "a global allocator and a fork are unsafe")]

#[path = "../common/mod.rs"]
mod common;
mod forks;
mod memory;
mod mixes;
#[cfg(all(feature = "audio", feature = "tokenize", feature = "vision"))]
mod soak;
mod threads;

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use common::*;
use feedrail::prelude::*;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static HEAP: AtomicUsize = AtomicUsize::new(0);

struct Metered;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        HEAP.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Metered = Metered;

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The `/proc` folders of our threads, less the idle pool workers, which exit in their own time.
fn threads() -> Vec<std::path::PathBuf> {
    let tasks = fs::read_dir("/proc/self/task")
        .unwrap()
        .flatten()
        .map(|task| task.path());
    let is_ours = |name: String| name.starts_with("feedrail-") && !name.contains("worker");
    tasks
        .filter(|task| fs::read_to_string(task.join("comm")).is_ok_and(is_ours))
        .collect()
}

fn every_stage<S: Stage<Item = u64>>(
    source: Pipeline<S>,
) -> Pipeline<impl Stage<Item = Tensor<u64>>> {
    let samples = source.with_rng().par_map(|(n, _)| n).depth(64).boxed();
    let samples = samples
        .filter(|n| n % 9 > 0)
        .flat_map(|n| [n, n])
        .shuffle(16)
        .skip_errors(1);
    samples
        .map_async(8, |n| async move { n })
        .batch(2)
        .collate()
        .prefetch(8)
}

fn mixed_lanes(count: usize) -> Pipeline<impl Stage<Item = u64>> {
    let source = |len| (numbers(len).shuffle().repeat().pipeline(), 1.0);
    let lane = |_| feedrail::ok(feedrail::mix((1000..1050).map(source)));
    feedrail::lanes(count, Rank::default(), lane)
        .unwrap()
        .allow_overlap()
}

#[test]
fn an_item_causes_no_allocation_in_steady_state() {
    // A queue or a pool allocates when it reaches a new high-water mark, and the scheduler decides when that is.
    // What items cause shows in every stretch, so one quiet stretch is proof enough.
    #[track_caller]
    fn settles<S: Stage>(mut pipeline: Pipeline<S>) {
        let mut counts = Vec::new();
        let quiet = (0..8).any(|_| {
            let before = ALLOCATIONS.load(Relaxed);
            assert_eq!(pipeline.blocking().take(30_000).count(), 30_000);
            let count = ALLOCATIONS.load(Relaxed) - before;
            counts.push(count);
            count < 100
        });
        assert!(quiet, "{counts:?} allocations in each 30,000 items");
    }
    let _turn = turn();
    let samples = || numbers(1_000_000).shuffle();
    settles(samples().pipeline().map(|n| n + 1));
    settles(every_stage(samples().pipeline()));
    settles(samples().batches(4).depth(16));
    settles(mixed_lanes(4).par_map(|n| n).depth(64));
}

#[test]
fn breaking_early_leaks_nothing() {
    let _turn = turn();
    let once = || {
        let mut pipeline = every_stage(numbers(10_000).pipeline());
        take(&mut pipeline, 1);
        pipeline
    };
    let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
    once().blocking_close();
    let before = (threads().len(), descriptors(), HEAP.load(Relaxed));
    (0..1000).for_each(|_| drop(once()));
    eventually(|| threads().len() <= before.0 && HEAP.load(Relaxed) < before.2 + 64_000);
    assert!(descriptors() <= before.1);
}

#[test]
fn a_paused_or_starved_pipeline_sleeps() {
    let _turn = turn();
    let mut paused = every_stage(numbers(10_000).pipeline());
    take(&mut paused, 1);
    paused.controller().pause();
    let mut starved = every_stage(futures::stream::pending().pipeline());
    assert!(poll_once(starved.next()).is_pending());

    // Nanoseconds on a core, and how often each thread was put on one.
    let usage = || -> Vec<_> {
        threads()
            .iter()
            .map(|task| fs::read_to_string(task.join("schedstat")).ok())
            .collect()
    };
    // A thread takes its name only once it has run.
    eventually(|| usage().iter().flatten().count() >= 8);
    eventually(|| {
        let before = usage();
        std::thread::sleep(Duration::from_millis(500));
        usage() == before
    });
}

#[test]
fn large_items_and_long_shuffles_keep_memory_flat() {
    let _turn = turn();
    let before = HEAP.load(Relaxed);
    let indices = feedrail::from_fn(1_000_000_000, feedrail::ok)
        .shuffle()
        .pipeline();
    let large = indices.map(|_| vec![1u8; 10_000_000]).prefetch(1000);
    let mut large = large.max_bytes(50_000_000, Vec::len);
    for _ in 0..50 {
        drop(take(&mut large, 1));
        assert!(HEAP.load(Relaxed).saturating_sub(before) < 62_000_000);
    }
    large.blocking_close();
}

#[cfg(feature = "formats")]
#[test]
fn memory_and_descriptors_are_flat_from_20_shards_to_200() {
    let _turn = turn();
    let folder = tempfile::tempdir().unwrap();
    let lines = format!("{}\n", "x".repeat(9999)).repeat(100);
    fs::write(folder.path().join("shard"), lines).unwrap();
    let peak = |shards: usize, is_shuffled: bool| {
        let files = feedrail::formats::Files::from_paths(vec![folder.path().join("shard"); shards]);
        let lines = feedrail::formats::TextLines::open(files.unwrap()).unwrap();
        let lines = match is_shuffled {
            true => lines.shuffle().window_bytes(4 << 20),
            false => lines.interleave(8),
        };
        let (before, mut lines) = (HEAP.load(Relaxed), lines.pipeline().shuffle(100));
        let mut most = (0, 0);
        for _ in lines.blocking().step_by(50) {
            let open = fs::read_dir("/proc/self/fd").unwrap().count();
            most = (
                most.0.max(HEAP.load(Relaxed).saturating_sub(before)),
                most.1.max(open),
            );
        }
        lines.blocking_close();
        most
    };
    // Eight files, each with a buffer and up to four chunks, and the shuffle buffer.
    let (few, many) = (peak(20, false), peak(200, false));
    assert!(
        few.0.max(many.0) < 11 << 20 && many.1 <= few.1 + 8,
        "{few:?} {many:?}"
    );
    // Two windows, chunks for each core, and each file's first 64 KiB while the run has room for them.
    let shuffled = peak(200, true);
    assert!(shuffled.0 < 44 << 20 && shuffled.1 < 100, "{shuffled:?}");
}

#[cfg(feature = "tokenize")]
#[test]
fn a_tokenizer_remembers_a_bounded_number_of_words() {
    let _turn = turn();
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let tokenizer =
        feedrail::Tokenizer::open(root.join("integrations/candle/tokenizer.json")).unwrap();
    let (before, mut rng) = (HEAP.load(Relaxed), feedrail::Rng::new(0));
    let mut ids = 0;
    for _ in 0..250_000 {
        let word = String::from_iter((0..14).map(|_| char::from(b'a' + rng.range(0..26u64) as u8)));
        ids += tokenizer.encode(&word).unwrap().len();
    }
    let held = HEAP.load(Relaxed).saturating_sub(before);
    // To keep every word and its ids would take more than the bound.
    assert!(
        250_000 * 14 + 4 * ids > 11_000_000 && held < 11_000_000,
        "{held} bytes after {ids} ids"
    );
}
