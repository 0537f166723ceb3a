//! What the consumer's end of a window counts and reports, whatever its items are.

use std::any::Any;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use super::bounds::{Bounds, Depth};
use super::ledger::{Demand, EventCount, Report, Terms};
use super::shared::Shared;
use crate::control::DemandListener;
use crate::exec::tuning::{Shortage, Tuner};
use crate::outlined::Outlined;
use crate::protocol::{Need, RunGate, Scope};
use crate::stats::Queue;

/// A consumer that runs out of items this often is outrunning the driver.
const FREQUENT: Duration = Duration::from_micros(50);
/// So is one that finds fewer items than this in a deep window.
const FEW: u64 = 16;

/// Makes a window's shared state, of this depth, with slots of the right type.
pub(super) type MakeShared<'a> = dyn FnMut(Outlined<Terms>, u64) -> Arc<Shared> + 'a;

pub(super) struct Consumer {
    pub(super) gate: RunGate,
    pub(super) taken: EventCount,
    pub(super) demand: Demand,
    /// How many more events may be taken before they must be reported to `shared`.
    pub(super) until_report: u64,
    capacity: Capacity,
    /// How many events had been taken at the last `refill`.
    refilled_at: u64,
    last_starved: Option<Instant>,
    /// The controller holds this weakly.
    _listener: Arc<Listener>,
    pub(super) shared: Arc<Shared>,
}

struct Listener(Arc<Shared>);

impl DemandListener for Listener {
    fn grant(&self, steps: u64) {
        self.0.grant(steps);
    }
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

    fn depth(&self) -> u64 {
        match self {
            Self::Fixed(depth) => *depth,
            Self::Tuned(tuner) => tuner.depth(),
        }
    }
}

impl Consumer {
    /// Also returns the scope for the upstream, whose gate is cancelled with the window.
    pub(super) fn new(
        scope: Scope,
        bounds: Bounds,
        make_shared: &mut MakeShared<'_>,
    ) -> (Outlined<Self>, Scope) {
        let capacity = Capacity::new(&bounds, &scope);
        let shared = make_shared(Outlined::new(Terms::new(&scope, bounds)), capacity.depth());
        let listener = Arc::new(Listener(shared.clone()));
        if scope.need.is_direct {
            (scope.common.control).add_listener(Arc::downgrade(&listener) as _);
        }
        let inside = Scope {
            gate: shared.terms.gate.clone(),
            need: Need {
                is_direct: false,
                ..scope.need
            },
            ..scope
        };
        let consumer = Self {
            gate: scope.gate,
            taken: EventCount::default(),
            demand: Demand::default(),
            until_report: 0,
            capacity,
            refilled_at: 0,
            last_starved: None,
            _listener: listener,
            shared,
        };
        (Outlined::new(consumer), inside)
    }

    /// Refills a `hand` that has run out. With nothing ready, `cx` is woken when there is.
    pub(super) fn refill(&mut self, hand: &mut dyn Any, cx: &Context<'_>) {
        let held = self.taken.slots - std::mem::replace(&mut self.refilled_at, self.taken.slots);
        if (1..FEW.min(self.capacity.depth() / 4)).contains(&held) {
            self.step_aside();
        }
        if self.report(hand, None) != Shortage::None {
            self.step_aside();
            self.report(hand, Some(cx.waker()));
        }
    }

    /// A consumer that comes back for every few items takes the core, or the lock, from the driver
    /// each time, and so slows it further. Stepping aside once lets a backlog build up.
    fn step_aside(&mut self) {
        let now = Instant::now();
        if let Some(last) = self.last_starved.replace(now)
            && now - last < FREQUENT
        {
            std::thread::yield_now();
        }
    }

    /// Tells the driver what was taken and what is wanted, and refills `hand` if it is empty. If it
    /// still is, `waker` is woken when an event is ready.
    pub(super) fn report(&mut self, hand: &mut dyn Any, waker: Option<&Waker>) -> Shortage {
        if let Capacity::Tuned(tuner) = &mut self.capacity {
            tuner.retune(self.taken.slots);
        }
        let report = Report {
            taken: self.taken,
            demand: self.demand,
            depth: self.capacity.depth(),
        };
        let receipt = self.shared.exchange(report, hand, waker);
        self.until_report = receipt.stride;
        if let Capacity::Tuned(tuner) = &mut self.capacity {
            tuner.note(receipt.shortage);
        }
        receipt.shortage
    }

    pub(super) fn queue(&self) -> Queue {
        let (len, bytes) = self.shared.held(self.taken);
        Queue {
            len,
            depth: self.capacity.depth(),
            bytes: bytes.map(|bytes| bytes as u64),
        }
    }
}
