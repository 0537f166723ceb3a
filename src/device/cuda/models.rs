//! Loom models of the reactor. `.ci/loom` runs them.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Waker};

use loom::future::block_on;
use loom::thread;

use super::reactor::{Reactor, Signal, Watched};
use crate::sync::{AtomicBool, AtomicU64, Ordering};

const RUNNING: u64 = 0;
const DONE: u64 = 1;
const FAILED: u64 = 700;

struct Fake(AtomicU64);

impl Signal for Fake {
    type Fault = u64;

    fn query(&self) -> Result<bool, u64> {
        match self.0.load(Ordering::Acquire) {
            FAILED => Err(FAILED),
            state => Ok(state == DONE),
        }
    }
}

type Work = Arc<Watched<Fake>>;

fn model(scenario: impl Fn(Arc<Reactor<Fake>>, Work) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || scenario(Arc::default(), Watched::new(Fake(AtomicU64::new(RUNNING)))));
}

/// Runs one round of the reactor's thread. Once something is pending, the work ends with `outcome`.
fn serve_once(reactor: &Arc<Reactor<Fake>>, work: &Work, outcome: u64) -> thread::JoinHandle<()> {
    let (reactor, work) = (reactor.clone(), work.clone());
    thread::spawn(move || {
        let signals = block_on(poll_fn(|cx| reactor.poll_pending(cx)));
        reactor.sweep(signals.clone());
        work.signal.0.store(outcome, Ordering::Release);
        reactor.sweep(signals);
    })
}

/// Notes that it was dropped, which must not happen while the work runs.
struct Resource(Work, Arc<AtomicBool>);

impl Drop for Resource {
    fn drop(&mut self) {
        assert_eq!(self.0.signal.0.load(Ordering::Acquire), DONE);
        self.1.store(true, Ordering::Release);
    }
}

#[test]
fn a_waiter_wakes_a_parked_reactor_and_is_woken_in_turn() {
    model(|reactor, work| {
        let thread = serve_once(&reactor, &work, DONE);
        assert_eq!(block_on(poll_fn(|cx| reactor.poll(&work, cx))), Ok(()));
        thread.join().unwrap();
    });
}

#[test]
fn a_fault_reaches_a_waiter_whenever_it_comes_and_whatever_it_waits_for() {
    model(|reactor, work| {
        let thread = serve_once(&reactor, &work, FAILED);
        // A future that is polled once and dropped.
        let _ = reactor.poll(&work, &mut Context::from_waker(Waker::noop()));
        let other = Watched::new(Fake(AtomicU64::new(RUNNING)));
        assert_eq!(
            block_on(poll_fn(|cx| reactor.poll(&other, cx))),
            Err(FAILED)
        );
        thread.join().unwrap();
    });
}

#[test]
fn a_resource_is_dropped_after_its_work_and_never_after_a_fault() {
    for outcome in [DONE, FAILED] {
        model(move |reactor, work| {
            let thread = serve_once(&reactor, &work, outcome);
            let dropped = Arc::new(AtomicBool::new(false));
            reactor.keep(&work, Box::new(Resource(work.clone(), dropped.clone())));
            let _ = reactor.check(&work);
            thread.join().unwrap();
            assert_eq!(dropped.load(Ordering::Acquire), outcome == DONE);
        });
    }
}
