//! The end of a window that the next stage polls.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;

use super::bounds::{Bounds, Depth};
use super::driver::Driver;
use super::results::ResultSender;
use super::shared::{Demand, EventCount, Report, Shared, Slot};
use super::work::Work;
use crate::checkpoint::Position;
use crate::error::Result;
use crate::exec::runtime;
use crate::exec::tuning::Tuner;
use crate::protocol::{Event, Executor, LaneThreads, Name, Need, Run, RunGate, Scope, Stage};
use crate::stats::Queue;

/// A consumer that runs out of items this often is outrunning the driver.
const FREQUENT: Duration = Duration::from_micros(50);

fn drivers(threads: &LaneThreads) -> &Arc<dyn Executor> {
    &threads.drivers
}

/// The consumer's end of a window.
pub struct Window<T, P> {
    pub(super) shared: Arc<Shared<T, P>>,
    gate: RunGate,
    /// Finished slots, taken from `shared` in bulk.
    ready: VecDeque<Slot<T, P>>,
    /// Positions whose memory the driver can use again.
    spent: Vec<P>,
    position: P,
    taken: EventCount,
    demand: Demand,
    /// How many more events may be taken before they must be reported to `shared`.
    until_report: u64,
    capacity: Capacity,
    last_starved: Option<Instant>,
}

/// Where a window gets its depth from.
enum Capacity {
    Fixed(u64),
    Tuned(Box<Tuner>),
}

impl Capacity {
    fn new(bounds: &Bounds, scope: &Scope) -> Self {
        match &bounds.depth {
            Depth::Fixed(depth) => Self::Fixed(*depth as u64),
            Depth::Tuned {
                per_worker,
                workers,
                timer,
            } => {
                let tuner = Tuner::new(
                    workers.clone(),
                    *per_worker,
                    timer.clone(),
                    bounds.budget.clone(),
                    scope,
                );
                Self::Tuned(Box::new(tuner))
            }
        }
    }

    #[inline]
    fn depth(&self) -> u64 {
        match self {
            Self::Fixed(depth) => *depth,
            Self::Tuned(tuner) => tuner.depth(),
        }
    }
}

impl<T: Send + 'static, P: Position> Window<T, P> {
    /// Opens `upstream` behind a new window, on a thread of its own unless the scope has an executor.
    ///
    /// `work` gets the scope that the upstream is opened with, whose gate is cancelled when the
    /// window is dropped.
    pub(crate) fn open<S, W>(
        name: &Name,
        upstream: &S,
        scope: Scope,
        at: &P,
        bounds: Bounds,
        work: impl FnOnce(ResultSender<T, P>, &Scope) -> Result<W>,
    ) -> Result<Self>
    where
        S: Stage<Position = P>,
        W: Work<S::Item, T, P>,
    {
        let (window, inside) = Self::new(scope, at, bounds);
        let work = work(ResultSender(window.shared.clone()), &inside)?;
        let (epoch, executor) = (inside.epoch, inside.threads.executor(drivers));
        let upstream = inside.open(upstream, at)?;
        let driver = Driver::new(name, upstream, work, &window.shared, epoch, at);
        let task: BoxFuture<'static, ()> = Box::pin(driver.run());
        match executor {
            Some(executor) => executor.spawn(task),
            None => runtime::spawn(name, W::IDLE, task)?,
        }
        Ok(window)
    }

    pub(super) fn new(scope: Scope, at: &P, bounds: Bounds) -> (Self, Scope) {
        let capacity = Capacity::new(&bounds, &scope);
        let shared = Arc::new(Shared::new(&scope, bounds, capacity.depth()));
        if scope.need.is_direct {
            scope
                .common
                .control
                .add_listener(Arc::downgrade(&shared) as _);
        }
        let inside = Scope {
            gate: shared.gate.clone(),
            need: Need {
                is_direct: false,
                ..scope.need
            },
            ..scope
        };
        let window = Self {
            shared,
            gate: scope.gate,
            ready: VecDeque::new(),
            spent: Vec::new(),
            position: at.clone(),
            taken: EventCount::default(),
            demand: Demand::default(),
            until_report: 0,
            capacity,
            last_starved: None,
        };
        (window, inside)
    }

    /// Checks once more for results, and otherwise has `cx` woken when one is ready.
    #[cold]
    fn wait(&mut self, cx: &Context<'_>) {
        // A consumer that is woken for every few items takes the core, or the lock,
        // from the driver each time. Stepping aside once lets a backlog build up.
        let now = Instant::now();
        if let Some(last) = self.last_starved.replace(now)
            && now - last < FREQUENT
        {
            std::thread::yield_now();
        }
        self.report(Some(cx));
    }

    /// Tells the driver what was taken and what is wanted, and collects what is ready.
    /// With nothing ready, `cx` is woken when there is.
    fn report(&mut self, cx: Option<&Context<'_>>) {
        if let Capacity::Tuned(tuner) = &mut self.capacity {
            tuner.retune(self.taken.slots);
        }
        let report = Report {
            taken: self.taken,
            demand: self.demand,
            depth: self.capacity.depth(),
        };
        let waker = cx.map(Context::waker);
        let shortage;
        (self.until_report, shortage) =
            self.shared
                .exchange(report, &mut self.ready, &mut self.spent, waker);
        if let Capacity::Tuned(tuner) = &mut self.capacity {
            tuner.note(shortage);
        }
    }
}

impl<T: Send + 'static, P: Position> Run for Window<T, P> {
    type Item = T;
    type Position = P;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<T>> {
        ready!(self.gate.poll_open(cx));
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
            depth: self.capacity.depth(),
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
