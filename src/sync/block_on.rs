//! Runs a future on the calling thread.
//!
//! Unlike the executors of tokio and futures, this one may be nested, and used
//! inside a runtime: a closure in one pipeline may well drain another.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::time_slice;

struct Signal {
    /// Set by a wake-up. The thread's park token is not enough, as a nested call could consume it.
    raised: AtomicBool,
    thread: Thread,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.raised.swap(true, Ordering::AcqRel) {
            self.thread.unpark();
        }
    }
}

thread_local! {
    static SPARE: Cell<Option<(Arc<Signal>, Waker)>> = const { Cell::new(None) };
}

/// How a thread waits for its next wake-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Idle {
    Sleep,
    /// Spin first, for as long as waits keep turning out shorter than [`SPIN`].
    /// Only for a thread that is not competing with its own workers for a core.
    SpinThenSleep,
}

/// How long to spin: about twice the time it takes to put a thread to sleep and wake another.
const SPIN: Duration = Duration::from_micros(60);

impl Signal {
    fn with_waker() -> (Arc<Self>, Waker) {
        let signal = Arc::new(Self {
            raised: AtomicBool::new(false),
            thread: thread::current(),
        });
        (signal.clone(), Waker::from(signal))
    }

    /// Waits for a wake-up, and returns whether the wait was short enough for spinning to pay.
    fn wait(&self, spin: bool) -> bool {
        let began = Instant::now();
        while spin && !self.raised.load(Ordering::Relaxed) && began.elapsed() < SPIN {
            // Whoever is to wake us may be queued on this very core.
            thread::yield_now();
        }
        while !self.raised.swap(false, Ordering::AcqRel) {
            thread::park();
        }
        began.elapsed() < SPIN
    }
}

pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    block_on_with(future, Idle::Sleep)
}

pub(crate) fn block_on_with<F: Future>(future: F, idle: Idle) -> F::Output {
    let (signal, waker) = SPARE.take().unwrap_or_else(Signal::with_waker);
    // Inside a tokio task, a future that has used up its cooperative budget would wait for the
    // scheduler, which this call is blocking.
    let mut future = pin!(tokio::task::unconstrained(future));
    let mut spin = false;
    loop {
        let poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
        if let Poll::Ready(output) = time_slice::unlimited(poll) {
            SPARE.with(|spare| spare.set(Some((signal, waker))));
            return output;
        }
        spin = signal.wait(spin) && idle == Idle::SpinThenSleep;
    }
}
