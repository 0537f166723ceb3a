//! Loom models of the window. A lost wake-up shows as a deadlock.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use loom::future::block_on;
use loom::thread::{self, JoinHandle};

use super::driver::Driver;
use super::reader::Reader;
use super::{Bounds, Depth, Done, Job, ResultSender, Window, Work};
use crate::checkpoint::Layer;
use crate::control::{Control, Controller, UNLIMITED};
use crate::protocol::{Common, Event, Run, Scope, Tag};
use crate::sync::{AtomicU64, Ordering};

pub(in crate::exec) type At = Layer<u64>;

/// Counts without end, and shows how far it got.
struct Count(Arc<AtomicU64>);

impl Run for Count {
    type Item = u64;
    type Position = At;

    fn poll(&mut self, _: &mut Context<'_>, _: u64) -> Poll<Event<u64>> {
        let item = self.0.fetch_add(1, Ordering::Relaxed);
        Poll::Ready(Event::Item(Tag::new(0, item), item))
    }

    fn save(&self, into: &mut At) {
        into.own = self.0.load(Ordering::Relaxed);
    }
}

/// Finishes item 0 on another thread if it has a sender, and the rest at once.
struct Finish(Option<ResultSender<u64, At>>);

impl Work<u64, u64, At> for Finish {
    fn submit(&mut self, job: Job<u64, At>) -> Option<Done<u64, At>> {
        let done = Done::new(job.ticket, Event::Item(job.tag, job.item), job.position);
        let Some(results) = self.0.take() else {
            return Some(done);
        };
        thread::spawn(move || _ = results.complete(&mut vec![done]));
        None
    }
}

/// A window over `Count`, with its driver on a thread of the model.
pub(in crate::exec) struct Rig {
    window: Window<u64, At>,
    pub(in crate::exec) control: Arc<Control>,
    reads: Arc<AtomicU64>,
    /// One of these two has the driver.
    thread: Option<JoinHandle<()>>,
    inline: Option<BoxFuture<'static, ()>>,
}

impl Rig {
    pub(in crate::exec) fn new<W: Work<u64, u64, At>>(
        depth: usize,
        work: impl FnOnce(ResultSender<u64, At>, &Scope) -> W,
    ) -> Self {
        let mut rig = Self::without_thread(Bounds::new(Depth::Fixed(depth)), work);
        let driver = rig.inline.take().unwrap();
        rig.thread = Some(thread::spawn(move || block_on(driver)));
        rig
    }

    /// The consumer's thread runs the driver too, which leaves far fewer schedules to try.
    pub(in crate::exec) fn without_thread<W: Work<u64, u64, At>>(
        bounds: Bounds,
        work: impl FnOnce(ResultSender<u64, At>, &Scope) -> W,
    ) -> Self {
        let (control, reads, at) = (Arc::default(), Arc::<AtomicU64>::default(), At::default());
        let scope = Scope::new(Common::of(&control), 0, 0, 0);
        let (window, shared, inside) = Window::new(scope, &at, bounds);
        let driver = Driver::new(&"".into(), shared.clone(), &inside).into_inner();
        let work = work(ResultSender::new(shared.clone()), &inside);
        let mut reader = Box::new(Reader::new(work, shared, &at));
        reader.upstream = Some(Count(reads.clone()));
        Self {
            window,
            control,
            reads,
            thread: None,
            inline: Some(driver.run(reader)),
        }
    }

    /// Takes the next item, and checks that the window's position is the one saved with it.
    pub(in crate::exec) fn next(&mut self, demand: u64) -> u64 {
        let event = block_on(poll_fn(|cx| {
            if let Some(driver) = &mut self.inline {
                assert!(driver.as_mut().poll(cx).is_pending());
            }
            self.window.poll(cx, demand)
        }));
        let Event::Item(_, item) = event else {
            panic!("the source has only items");
        };
        let mut position = At::default();
        self.window.save(&mut position);
        assert_eq!(position.own, item + 1);
        item
    }

    /// Drops the window, and returns how many items were read.
    pub(in crate::exec) fn close(self) -> u64 {
        drop(self.window);
        match self.thread {
            Some(thread) => thread.join().unwrap(),
            None => block_on(self.inline.unwrap()),
        }
        block_on(poll_fn(|cx| self.control.gate.poll_closed(cx)));
        self.reads.load(Ordering::Relaxed)
    }
}

fn model(depth: usize, has_worker: bool, scenario: fn(Rig)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(if has_worker { 2 } else { 3 });
    builder.check(move || {
        scenario(Rig::new(depth, |results, _| {
            Finish(has_worker.then_some(results))
        }));
    });
}

#[test]
fn a_full_window_wakes_its_driver_and_keeps_its_bound() {
    model(1, false, |mut rig| {
        assert_eq!([rig.next(UNLIMITED), rig.next(UNLIMITED)], [0, 1]);
        assert!(rig.close() <= 3);
    });
}

#[test]
fn late_results_keep_their_order_and_demand_is_exact() {
    model(4, true, |mut rig| {
        assert_eq!([rig.next(2), rig.next(1)], [0, 1]);
        assert_eq!(rig.close(), 2);
    });
}

#[test]
fn a_quiet_window_reads_nothing_and_a_resume_restarts_it() {
    model(2, false, |mut rig| {
        let controller = Controller(rig.control.clone());
        rig.control.announce_demand();
        controller.pause();
        block_on(controller.quiet());
        let reads = rig.reads.load(Ordering::Relaxed);
        thread::yield_now();
        assert_eq!(rig.reads.load(Ordering::Relaxed), reads);
        controller.resume();
        assert_eq!(rig.next(UNLIMITED), 0);
        rig.close();
    });
}

#[test]
fn a_drop_ends_a_paused_driver() {
    model(1, false, |rig| {
        rig.control.announce_demand();
        Controller(rig.control.clone()).pause();
        assert!(rig.close() <= 1);
    });
}
