//! Memory stays bounded when items turn out large. The budget's cases each get a process.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use feedrail::prelude::*;

use crate::common::child::{child, child_case, passes, peak_mib};
use crate::common::*;
use crate::{HEAP, turn};

const MIB: usize = 1 << 20;

fn item(bytes: usize) -> Vec<u8> {
    std::hint::black_box(vec![1; bytes])
}

/// Waits, as a stalled consumer would, until `made` has stood still for a while.
fn stall(made: &Counter) {
    eventually(|| {
        let before = made.get();
        std::thread::sleep(Duration::from_millis(300));
        made.get() == before
    });
}

/// Runs `case` in a child, whose memory may grow by twice the budget.
fn stays_within(budget_mib: u64, case: impl FnOnce(Counter)) {
    if child_case().is_none() {
        let _turn = turn();
        return drop(passes(&mut child("budget")));
    }
    let before = peak_mib();
    case(Counter::default());
    let growth = peak_mib() - before;
    eprintln!("grew by {growth} MiB");
    assert!(growth <= 2 * budget_mib, "it grew by {growth} MiB");
}

/// Takes the tiny items, and then the large ones between stalls.
fn take_tiny_then_large(mut pipeline: Pipeline<impl Stage>, made: &Counter) {
    for count in [99_000, 1_001, 100, 100] {
        pipeline
            .by_ref()
            .take(count)
            .blocking()
            .for_each(|item| drop(item.unwrap()));
        stall(made);
    }
}

fn tiny_then_large(n: u64) -> Vec<u8> {
    item(if n < 100_000 { 1 } else { MIB })
}

#[test]
fn results_that_turn_large_stay_within_the_budget() {
    stays_within(64, |made| {
        let count = made.tap();
        let pipeline = (0..102_000)
            .pipeline()
            .par_map(move |n| tiny_then_large(count(n)));
        take_tiny_then_large(pipeline.memory_budget(64 * MIB), &made);
    });
}

#[test]
fn resets_and_memory_that_the_trainer_frees_do_not_loosen_the_budget() {
    stays_within(64 + 100, |made| {
        let (weights, alive, count) = (item(200 * MIB), Arc::new(()), made.tap());
        let token = alive.clone();
        let load = move |n| (tiny_then_large(count(n) + 80_000), token.clone());
        let mut pipeline = numbers(22_000)
            .pipeline()
            .par_map(load)
            .memory_budget(64 * MIB);
        take(&mut pipeline, 1);
        drop(weights);
        for _ in 0..5 {
            pipeline.reset(0).unwrap();
            assert_eq!(pipeline.by_ref().take(20_001).blocking().count(), 20_001);
            stall(&made);
            assert!(
                Arc::strong_count(&alive) <= 128,
                "{}",
                Arc::strong_count(&alive)
            );
        }
    });
}

#[test]
fn inputs_that_turn_large_stay_within_the_budget() {
    stays_within(64, |made| {
        let inputs = (0..102_000).pipeline().map(made.tap()).map(tiny_then_large);
        take_tiny_then_large(inputs.par_map(|item| item).memory_budget(64 * MIB), &made);
    });
}

#[test]
fn whole_batches_on_many_workers_stay_within_the_budget() {
    stays_within(128, |made| {
        let count = made.tap();
        let batches = (0..48 * 34).pipeline().batch(34);
        let batches = batches.par_map(move |batch| item(count(batch.len()) * MIB));
        let mut batches = batches.workers(8).memory_budget(128 * MIB);
        for count in [1, 20, 1] {
            batches
                .by_ref()
                .take(count)
                .blocking()
                .for_each(|batch| drop(batch.unwrap()));
            stall(&made);
        }
    });
}

#[test]
fn small_items_that_compute_for_long_keep_their_workers_when_the_trainer_grows() {
    stays_within(16 + 32, |started| {
        let work = move |n: u64| {
            // The CPU time of each could have written many times the budget.
            let began = Instant::now();
            while began.elapsed() < Duration::from_millis(20) {}
            if n >= 32 {
                started.bump();
                eventually(|| started.get() >= 4);
            }
        };
        let mut pipeline = (0..36)
            .pipeline()
            .par_map(work)
            .workers(4)
            .memory_budget(16 * MIB);
        pipeline.controller().limit(8);
        assert_eq!(drain(&mut pipeline).len(), 8);
        pipeline.controller().blocking_quiet();
        let _activations = item(64 * MIB);
        pipeline.controller().clear_limit();
        pipeline.controller().resume();
        assert_eq!(drain(&mut pipeline).len(), 28);
    });
}

/// An item that says how large it is, and keeps a total of those alive, and that total's peak.
struct Weighed(usize, Arc<[AtomicUsize; 2]>);

impl Weighed {
    fn new(bytes: usize, totals: &Arc<[AtomicUsize; 2]>) -> Self {
        totals[1].fetch_max(totals[0].fetch_add(bytes, Relaxed) + bytes, Relaxed);
        Self(bytes, totals.clone())
    }
}

impl Drop for Weighed {
    fn drop(&mut self) {
        self.1[0].fetch_sub(self.0, Relaxed);
    }
}

#[test]
fn the_users_weights_bound_a_parallel_stage() {
    const MAX: usize = 100_000;
    fn peak<S: Stage<Item = Weighed>>(
        size: fn(u64) -> usize,
        build: impl FnOnce(Arc<dyn Fn(u64) -> Weighed + Send + Sync>) -> Pipeline<S>,
    ) -> usize {
        let (totals, made) = (Arc::<[AtomicUsize; 2]>::default(), Counter::default());
        let (shared, count) = (totals.clone(), made.tap());
        let mut pipeline = build(Arc::new(move |n| Weighed::new(size(count(n)), &shared)));
        pipeline
            .by_ref()
            .take(5000)
            .blocking()
            .for_each(|item| drop(item.unwrap()));
        stall(&made);
        assert_eq!(pipeline.blocking().flatten().count(), 3000);
        totals[1].load(Relaxed)
    }
    let _turn = turn();
    let mapped = |make: Arc<dyn Fn(u64) -> Weighed + Send + Sync>| {
        let pipeline = (0..8000).pipeline().par_map(move |n| make(n));
        pipeline
            .workers(4)
            .depth(2048)
            .max_bytes(MAX, |item| item.0)
    };
    let awaited = |make: Arc<dyn Fn(u64) -> Weighed + Send + Sync>| {
        let pipeline = (0..8000)
            .pipeline()
            .map_async(512, move |n| std::future::ready(make(n)));
        pipeline.max_bytes(MAX, |item| item.0).unordered()
    };
    // The consumer holds one item too.
    assert!((MAX / 2..=MAX + 10_000).contains(&peak(|_| 10_000, mapped)));
    assert!((MAX / 2..=MAX + 10_000).contains(&peak(|_| 10_000, awaited)));
    let growing = |n| if n < 5000 { 1 } else { 10_000 };
    assert!(peak(growing, mapped) <= MAX + 5 * 10_000);
    assert!(peak(growing, |make| mapped(make).unordered()) <= MAX + 5 * 10_000);
    assert!(peak(|_| 3 * MAX, mapped) <= 2 * 3 * MAX);
}

/// Holds three workers in mid-chunk until `released`, and says whether an item is made after that.
fn hold_three_workers(n: u64, released: &Counter) -> bool {
    if [1000, 2100, 3200].contains(&n) {
        // Their chunks may fill the whole window, so they must give up in the end.
        let began = Instant::now();
        while released.get() == 0 && began.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    released.get() > 0
}

#[test]
fn jobs_that_were_overtaken_stay_within_the_users_weights() {
    let _turn = turn();
    for _ in 0..3 {
        let totals = Arc::<[AtomicUsize; 2]>::default();
        let (made, released) = (Counter::default(), Counter::default());
        let (shared, count, signal) = (totals.clone(), made.tap(), released.clone());
        let make = move |n| match hold_three_workers(count(n), &signal) {
            false => Weighed::new(1, &shared),
            true => Weighed::new(10_000, &shared),
        };
        let mapped = (0..12_000).pipeline().par_map(make).workers(4).depth(4096);
        let mut mapped = mapped.max_bytes(100_000, |item| item.0).unordered();
        assert_eq!(
            mapped.by_ref().take(6000).blocking().flatten().count(),
            6000
        );
        released.bump();
        stall(&made);
        assert_eq!(mapped.blocking().flatten().count(), 6000);
        let peak = totals[1].load(Relaxed);
        assert!(peak <= 100_000 + 5 * 10_000, "it held {peak}");
    }
}

#[test]
fn jobs_that_were_overtaken_stay_within_the_budget() {
    stays_within(32, |made| {
        let released = Counter::default();
        let (count, signal) = (made.tap(), released.clone());
        let make = move |n| match hold_three_workers(count(n), &signal) {
            false => item(1),
            true => item(MIB),
        };
        let mapped = (0..100_000).pipeline().par_map(make).workers(4);
        let mut mapped = mapped.unordered().memory_budget(32 * MIB);
        assert_eq!(
            mapped.by_ref().take(6000).blocking().flatten().count(),
            6000
        );
        released.bump();
        stall(&made);
    });
}

#[test]
fn a_dropped_pipeline_s_buffers_serve_the_next_one_and_are_then_freed() {
    const BATCH_BYTES: usize = 3 << 20;
    let _turn = turn();
    let rows = InMemory::new(vec![[1u8; BATCH_BYTES / 1024]; 1024]);
    let first_batch = || rows.clone().in_order().batches(1024).blocking_next();
    let sweeps = |task: &std::path::PathBuf| {
        std::fs::read_to_string(task.join("comm")).is_ok_and(|name| name.contains("sweep"))
    };
    eventually(|| !crate::threads().iter().any(sweeps));
    let before = HEAP.load(Relaxed);

    // A busy machine may keep a thread waiting for over a second, so one reuse is proof enough.
    eventually(|| {
        drop(first_batch());
        let kept = HEAP.load(Relaxed);
        let batch = first_batch().unwrap().unwrap();
        assert!(batch.iter().all(|&value| value == 1));
        kept > before + BATCH_BYTES / 2 && HEAP.load(Relaxed) < kept + BATCH_BYTES / 2
    });
    eventually(|| HEAP.load(Relaxed) < before + BATCH_BYTES / 2);
    eventually(|| !crate::threads().iter().any(sweeps));
}

#[test]
#[cfg(feature = "arrow")]
fn a_narrow_column_does_not_keep_its_wide_batches() {
    use arrow_array::{ArrayRef, BinaryArray, Int64Array, RecordBatch};
    use feedrail::formats::{Arrow, Select};

    stays_within(32, |_| {
        let row = |n: i64| {
            let numbers: ArrayRef = Arc::new(Int64Array::from(vec![n]));
            let bytes: ArrayRef = Arc::new(BinaryArray::from_iter_values([item(MIB / 16)]));
            RecordBatch::try_from_iter([("n", numbers), ("bytes", bytes)]).unwrap()
        };
        let file = tempfile::NamedTempFile::with_suffix(".arrow").unwrap();
        let mut writer = arrow_ipc::writer::FileWriter::try_new(&file, &row(0).schema()).unwrap();
        (0..2048).for_each(|n| writer.write(&row(n)).unwrap());
        writer.finish().unwrap();

        let table = Arrow::open(file.path()).unwrap();
        let batches = table.tensors(2048, Select::<i64>::column("n")).unwrap();
        assert_eq!(*all(batches)[0], Vec::from_iter(0..2048));
    });
}
