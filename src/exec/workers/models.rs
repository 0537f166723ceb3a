//! Loom models of the pool, the map workers and the branch scheduler.
//!
//! A lost wake-up, or work that is left with no worker, shows as a deadlock.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use loom::future::block_on;
use loom::sync::mpsc;
use loom::thread;

use super::relay::Relay;
use super::{Branch, BranchScheduler, MapWorkers, SharedThreads, Staffing, WorkerFn};
use crate::control::{Control, Controller};
use crate::exec::busy::BusyTimer;
use crate::exec::pool::{self, Task};
use crate::exec::tuning::WorkerCount;
use crate::exec::window::models::Rig;
use crate::exec::window::{Bounds, Depth};
use crate::protocol::{Common, Executor, RunGate, Scope};
use crate::sync::{AtomicU64, Mutex, Ordering, wake};

fn model(preemptions: usize, scenario: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.max_branches = 10_000;
    builder.check(scenario);
}

/// Says that it has run.
struct Report(mpsc::Sender<u64>, u64);

impl Task for Report {
    fn run(self: Arc<Self>) {
        self.0.send(self.1).unwrap();
    }
}

#[test]
fn a_pool_thread_that_retires_loses_no_task() {
    model(3, || {
        let (sender, reports) = mpsc::channel();
        for number in 0..3 {
            pool::spawn(Arc::new(Report(sender.clone(), number)));
            assert_eq!(reports.recv(), Ok(number));
        }
    });
}

/// Counts its calls, and checks that no more than `limit` overlap.
#[derive(Default)]
struct Calls {
    made: AtomicU64,
    under_way: AtomicU64,
}

impl Calls {
    fn make(&self, limit: usize) {
        assert!(self.under_way.fetch_add(1, Ordering::SeqCst) < limit as u64);
        self.made.fetch_add(1, Ordering::SeqCst);
        self.under_way.fetch_sub(1, Ordering::SeqCst);
    }

    fn made(&self) -> u64 {
        self.made.load(Ordering::SeqCst)
    }
}

fn staffing(workers: usize, scope: &Scope) -> Staffing {
    Staffing {
        count: Arc::new(WorkerCount::new(workers, false)),
        timer: BusyTimer::new(scope),
    }
}

/// A window whose items pass through `workers` map workers.
fn mapped(workers: usize, depth: usize) -> (Rig, Arc<Calls>) {
    let calls = Arc::<Calls>::default();
    let counted = calls.clone();
    let function = WorkerFn::new(
        || (),
        move |(), _, item| {
            counted.make(workers);
            Ok(item)
        },
    );
    let rig = Rig::new(depth, |results, scope| {
        MapWorkers::new(
            &"".into(),
            function,
            &staffing(workers, scope),
            results,
            scope,
        )
    });
    (rig, calls)
}

fn map_two_items(workers: usize, depth: usize) {
    let (mut rig, calls) = mapped(workers, depth);
    assert_eq!([rig.next(2), rig.next(1)], [0, 1]);
    assert_eq!((rig.close(), calls.made()), (2, 2));
}

#[test]
fn a_job_that_comes_as_the_only_worker_leaves_is_still_mapped() {
    model(2, || map_two_items(1, 2));
}

#[test]
fn two_workers_map_each_job_once_and_keep_the_order() {
    model(1, || map_two_items(2, 2));
}

#[test]
fn map_workers_stand_still_in_a_pause_and_come_back_after_it() {
    model(2, || {
        let (mut rig, calls) = mapped(1, 2);
        let controller = Controller(rig.control.clone());
        controller.limit(1);
        rig.control.announce_demand();
        controller.pause();
        block_on(controller.quiet());
        let made = calls.made();
        thread::yield_now();
        assert_eq!(calls.made(), made);
        controller.resume();
        assert_eq!(rig.next(1), 0);
        rig.close();
    });
}

#[test]
fn a_worker_that_waits_for_a_chunk_is_woken_when_the_driver_stops() {
    // After the first item, a chunk is worth two. No wait times out in a model.
    model(2, || map_two_items(1, 4));
}

#[test]
fn a_worker_that_is_out_of_memory_comes_back_when_a_result_is_taken() {
    model(2, || {
        let mut function = WorkerFn::new(|| (), |(), _, item| Ok(item));
        // One result leaves the driver room to read, but leaves a worker none to start.
        function.set_weigh(Arc::new(|_| 7));
        let bounds = Bounds {
            max_bytes: Some(8),
            eager: true,
            ..Bounds::new(Depth::Fixed(3))
        };
        let mut rig = Rig::without_thread(bounds, |results, scope| {
            MapWorkers::new(&"".into(), function, &staffing(1, scope), results, scope)
        });
        assert_eq!([rig.next(2), rig.next(1)], [0, 1]);
        rig.close();
    });
}

#[test]
fn a_task_on_shared_threads_is_polled_after_any_wake() {
    model(3, || {
        let (sender, reports) = mpsc::channel();
        let world = Arc::new(World::default());
        *world.held.lock() = Some(None);
        let mut numbers = Numbers(7..8, world.clone());
        SharedThreads::new(1).spawn(Box::pin(async move {
            sender
                .send(poll_fn(|cx| numbers.poll_chunk(cx)).await.0)
                .unwrap();
        }));
        let waker = world.held.lock().take().flatten();
        wake(waker);
        assert_eq!(reports.recv(), Ok(7));
    });
}

/// What the branches of a model share.
#[derive(Default)]
struct World {
    calls: Calls,
    /// While this is `Some`, a branch leaves its waker here, and is `Pending`.
    held: Mutex<Option<Option<Waker>>>,
}

/// A branch that yields each number of a range as a chunk.
struct Numbers(std::ops::Range<u64>, Arc<World>);

impl Branch for Numbers {
    type Chunk = u64;

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<(u64, bool)> {
        if let Some(waker) = &mut *self.1.held.lock() {
            *waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        self.1.calls.make(1);
        Poll::Ready((self.0.next().unwrap(), !self.0.is_empty()))
    }
}

/// Branches that share one worker.
struct Branches {
    scheduler: BranchScheduler<Numbers>,
    control: Arc<Control>,
    world: Arc<World>,
}

impl Branches {
    fn new(ranges: impl IntoIterator<Item = std::ops::Range<u64>>) -> Self {
        let (control, world) = (Arc::<Control>::default(), Arc::<World>::default());
        let branches = ranges
            .into_iter()
            .map(|range| Numbers(range, world.clone()));
        let (gate, scope) = (
            RunGate::new(&control.gate),
            Scope::new(Common::of(&control), 0, 0, 0),
        );
        Self {
            scheduler: BranchScheduler::new(branches.collect(), Some(1), gate, &scope),
            control,
            world,
        }
    }

    fn next(&mut self, index: usize) -> u64 {
        block_on(poll_fn(|cx| self.scheduler.poll(index, cx))).unwrap()
    }

    /// Drops the scheduler, waits for its workers, and returns how many chunks were made.
    fn close(self) -> u64 {
        drop(self.scheduler);
        block_on(poll_fn(|cx| self.control.gate.poll_closed(cx)));
        assert_eq!(Arc::strong_count(&self.world), 1, "a branch was not freed");
        self.world.calls.made()
    }
}

#[test]
fn branches_are_taken_in_the_order_that_the_consumer_picks() {
    model(2, || {
        let mut branches = Branches::new([0..1, 10..12]);
        assert_eq!([1, 0, 1].map(|index| branches.next(index)), [10, 0, 11]);
        assert_eq!(branches.close(), 3);
    });
}

#[test]
fn a_full_branch_runs_again_when_a_chunk_is_taken_and_keeps_its_bound() {
    model(2, || {
        let mut branches = Branches::new(Some(0..99));
        assert_eq!([0, 0].map(|index| branches.next(index)), [0, 1]);
        assert!(branches.close() <= 4);
    });
}

#[test]
fn a_branch_that_is_woken_while_it_is_polled_runs_again() {
    model(2, || {
        let mut branches = Branches::new(Some(0..1));
        let world = branches.world.clone();
        *world.held.lock() = Some(None);
        let release = thread::spawn(move || {
            let waker = world.held.lock().take().flatten();
            wake(waker);
        });
        assert_eq!(branches.next(0), 0);
        release.join().unwrap();
        assert_eq!(branches.close(), 1);
    });
}

/// A branch whose chunks are numbers, which are doubled apart from it.
struct Doubled(std::ops::Range<u64>);

impl Branch for Doubled {
    type Chunk = u64;

    const FINISHES_APART: bool = true;

    fn poll_chunk(&mut self, _: &mut Context<'_>) -> Poll<(u64, bool)> {
        Poll::Ready((self.0.next().unwrap(), !self.0.is_empty()))
    }

    fn finish(chunk: &mut u64) {
        *chunk *= 2;
    }
}

#[test]
fn chunks_that_two_workers_finish_arrive_in_order() {
    model(1, || {
        let control = Arc::<Control>::default();
        let (gate, scope) = (
            RunGate::new(&control.gate),
            Scope::new(Common::of(&control), 0, 0, 0),
        );
        let mut scheduler = BranchScheduler::new(vec![Doubled(1..3)], Some(2), gate, &scope);
        let mut next = || block_on(poll_fn(|cx| scheduler.poll(0, cx))).unwrap();
        assert_eq!([next(), next()], [2, 4]);
        drop(scheduler);
        block_on(poll_fn(|cx| control.gate.poll_closed(cx)));
    });
}

fn relay_job(fails: bool) -> impl Fn(&mut u64, &mut (u64, usize)) -> crate::Result<()> {
    move |column, &mut (slice, index)| {
        assert_eq!(std::mem::replace(column, slice + 1), slice);
        match fails && index == 1 {
            true => Err(crate::error::Error::config("damaged")),
            false => Ok(()),
        }
    }
}

#[test]
fn a_relay_hands_each_column_on_in_order_and_a_failure_ends_the_wait() {
    model(3, || {
        for fails in [false, true] {
            let relay = Arc::new(Relay::new([0, 0].into_iter()));
            let run = move |relay: &Relay<u64, (u64, usize)>, slice: u64| {
                let jobs = [(slice, 0), (slice, 1)].into_iter();
                relay.run(slice, jobs, || (), relay_job(fails))
            };
            let shared = relay.clone();
            let second = thread::spawn(move || run(&shared, 1).is_err());
            assert_eq!(
                (run(&relay, 0).is_err(), second.join().unwrap()),
                (fails, fails)
            );
        }
    });
}

#[test]
fn a_slice_waits_for_the_column_that_a_helper_has_taken() {
    model(3, || {
        for fails in [false, true] {
            let relay = Arc::new(Relay::new([0, 0].into_iter()));
            let shared = relay.clone();
            let helper = thread::spawn(move || shared.help(0, relay_job(fails)));
            let jobs = relay.run(0, [(0, 0), (0, 1)].into_iter(), || (), relay_job(fails));
            assert_eq!(jobs.ok(), (!fails).then(|| vec![(0, 0), (0, 1)]));
            helper.join().unwrap();
        }
    });
}
