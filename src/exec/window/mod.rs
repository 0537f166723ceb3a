//! The one ordered read-ahead window.
//!
//! ```text
//! upstream -> Driver -> Work -> Outlet -> Shared -> Window -> downstream
//!             (own thread)     (any thread)         (consumer's thread)
//! ```
//!
//! The [`Driver`] reads events and gives each a ticket, along with the upstream
//! position just after it. A stage's [`Work`] turns items into results, at once
//! or later. [`Shared`] puts them back in ticket order, and the [`Window`]
//! hands them on, adopting each one's position as it does. An event holds its
//! slot from when it is read until it is handed on.

mod driver;
#[cfg(test)]
mod models;
mod shared;
mod tuner;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use driver::Driver;
pub(crate) use shared::Outlet;
use shared::{Demand, Report, Shared, Slot, Tally};
use tuner::Tuner;

use super::{Staff, runtime};
use crate::checkpoint::Position;
use crate::error::Result;
use crate::park::Idle;
use crate::stage::{Event, Name, Run, Scope, Stage, Tag, Valve};
use crate::stats::Queue;

/// A consumer that runs out of items this often is outrunning the driver.
const FREQUENT: Duration = Duration::from_micros(50);

/// How many events a window may hold.
#[derive(Clone, Debug)]
pub(crate) enum Depth {
    Fixed(usize),
    /// At least this many for each of a crew's workers. See [`Tuner`].
    Tuned(usize, Arc<Staff>),
}

/// The limits of a window, and the order in which it hands items on.
#[derive(Clone, Debug)]
pub(crate) struct Bounds {
    pub(crate) depth: Depth,
    /// Reading stops while the items held weigh this much.
    pub(crate) max_bytes: Option<usize>,
    /// Refill after every item, and not after a quarter of the window.
    pub(crate) eager: bool,
    /// If not, items leave as they finish, though never outside their epoch.
    pub(crate) ordered: bool,
}

impl Bounds {
    pub(crate) fn new(depth: Depth) -> Self {
        Self {
            depth,
            max_bytes: None,
            eager: false,
            ordered: true,
        }
    }
}

/// An item that has been read.
pub(crate) struct Job<T, P> {
    pub(crate) ticket: u64,
    pub(crate) epoch: u64,
    pub(crate) tag: Tag,
    pub(crate) item: T,
    pub(crate) position: P,
}

/// What became of a [`Job`].
pub(crate) struct Done<T, P> {
    pub(crate) ticket: u64,
    pub(crate) event: Event<T>,
    pub(crate) position: P,
    /// Counts towards `max_bytes`. Only for results that `submit` returns.
    pub(crate) bytes: usize,
}

impl<T, P> Done<T, P> {
    #[inline]
    pub(crate) fn new(ticket: u64, event: Event<T>, position: P) -> Self {
        Self {
            ticket,
            event,
            position,
            bytes: 0,
        }
    }
}

/// What a stage does to each item. It is dropped when the window is.
pub(crate) trait Work<In, Out, P>: Send + 'static {
    /// How the driver waits.
    const IDLE: Idle = Idle::Sleep;

    /// Returns the result, or `None` if it will come through the [`Outlet`].
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>>;
}

/// The consumer's end of a window.
pub struct Window<T, P> {
    shared: Arc<Shared<T, P>>,
    valve: Valve,
    /// Finished slots, taken from `shared` in bulk.
    ready: VecDeque<Slot<T, P>>,
    /// Positions whose memory the driver can use again.
    spent: Vec<P>,
    position: P,
    taken: Tally,
    demand: Demand,
    /// Events to take before `shared` hears of them.
    until_report: u64,
    depth: u64,
    tuner: Option<Box<Tuner>>,
    last_starved: Option<Instant>,
}

impl<T: Send + 'static, P: Position> Window<T, P> {
    /// Opens `upstream` behind a new window, on a thread of its own.
    ///
    /// `work` gets the scope of the window's inside, which is cancelled with it.
    pub(crate) fn open<S, W>(
        name: &Name,
        upstream: &S,
        scope: Scope,
        at: &P,
        bounds: Bounds,
        work: impl FnOnce(Outlet<T, P>, &Scope) -> Result<W>,
    ) -> Result<Self>
    where
        S: Stage<Position = P>,
        W: Work<S::Item, T, P>,
    {
        let (window, inside) = Self::new(scope, at, bounds);
        let work = work(Outlet(window.shared.clone()), &inside)?;
        let epoch = inside.epoch;
        let upstream = inside.open(upstream, at)?;
        let driver = Driver::new(name, upstream, work, &window.shared, epoch, at);
        runtime::spawn(name, W::IDLE, driver.run())?;
        Ok(window)
    }

    fn new(scope: Scope, at: &P, bounds: Bounds) -> (Self, Scope) {
        let (depth, tuner) = match &bounds.depth {
            Depth::Fixed(depth) => (*depth as u64, None),
            Depth::Tuned(per_worker, staff) => {
                let tuner = Tuner::new(staff.clone(), *per_worker, &scope);
                (tuner.depth(), Some(Box::new(tuner)))
            }
        };
        let shared = Arc::new(Shared::new(&scope, bounds, depth));
        if scope.faces_consumer {
            scope.control.follow(Arc::downgrade(&shared) as _);
        }
        let inside = Scope {
            valve: shared.valve.clone(),
            faces_consumer: false,
            ..scope
        };
        let window = Self {
            shared,
            valve: scope.valve,
            ready: VecDeque::new(),
            spent: Vec::new(),
            position: at.clone(),
            taken: Tally::default(),
            demand: Demand::default(),
            until_report: 0,
            depth,
            tuner,
            last_starved: None,
        };
        (window, inside)
    }

    /// Looks once more, and otherwise has `cx` woken when something is ready.
    #[cold]
    fn wait(&mut self, cx: &Context<'_>) {
        // A consumer that is woken for every few items takes the core, or the lock,
        // from the driver each time. Stepping aside once lets a backlog build up.
        let now = Instant::now();
        if self
            .last_starved
            .replace(now)
            .is_some_and(|last| now - last < FREQUENT)
        {
            std::thread::yield_now();
        }
        self.report(Some(cx));
    }

    /// Tells the driver what was taken and what is wanted, and collects what is ready.
    /// With nothing ready, `cx` is woken when there is.
    fn report(&mut self, cx: Option<&Context<'_>>) {
        if let Some(tuner) = &mut self.tuner {
            self.depth = tuner.retune(self.taken.slots);
        }
        let report = Report {
            taken: self.taken,
            demand: self.demand,
            depth: self.depth,
        };
        let waker = cx.map(Context::waker);
        let want;
        (self.until_report, want) =
            self.shared
                .exchange(report, &mut self.ready, &mut self.spent, waker);
        if let Some(tuner) = &mut self.tuner {
            tuner.note(want);
        }
    }
}

impl<T: Send + 'static, P: Position> Run for Window<T, P> {
    type Item = T;
    type Position = P;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<T>> {
        ready!(self.valve.poll_open(cx));
        let wanted = Demand::after(self.taken, demand);
        if self.ready.is_empty() || wanted != self.demand {
            self.demand = wanted;
            self.report(None);
            if self.ready.is_empty() {
                self.wait(cx);
            }
        }
        let Some(mut slot) = self.ready.pop_front() else {
            return Poll::Pending;
        };
        self.taken.add(slot.event.is_epoch_end(), slot.bytes);
        std::mem::swap(&mut self.position, &mut slot.position);
        if std::mem::needs_drop::<P>() {
            self.spent.push(slot.position);
        }
        self.until_report -= 1;
        // After the last item that is wanted, the next grant must count from here.
        if self.until_report == 0 || demand == 1 {
            self.report(None);
        }
        Poll::Ready(slot.event)
    }

    #[inline]
    fn save(&self, into: &mut P) {
        into.clone_from(&self.position);
    }

    fn queue(&self) -> Option<Queue> {
        let (ready, bytes) = self.shared.held(self.taken);
        Some(Queue {
            len: (ready + self.ready.len()) as u64,
            depth: self.depth,
            bytes: bytes.map(|bytes| bytes as u64),
        })
    }
}

impl<T, P> Drop for Window<T, P> {
    fn drop(&mut self) {
        self.shared.cancel(&mut self.ready);
    }
}

impl<T, P> fmt::Debug for Window<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window")
            .field("taken", &self.taken)
            .finish_non_exhaustive()
    }
}
