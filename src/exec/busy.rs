//! Times background work. No other module does so.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::charge::{Charge, Cost};
use crate::protocol::{MemoryBudget, Scope};
use crate::stats::{Activity, BusyTime, Meter};

/// Times the background work of one run.
///
/// The statistics and the tuner both read its [`BusyTime`]. Each piece of work also becomes a
/// `tracing` span and a slice of the timeline, and its CPU time is charged to the memory budget.
#[derive(Clone, Debug)]
pub(crate) struct BusyTimer {
    time: BusyTime,
    meter: Meter,
    budget: Arc<MemoryBudget>,
}

impl BusyTimer {
    pub(crate) fn new(scope: &Scope) -> Self {
        Self {
            time: scope.meter.new_busy_time(),
            meter: scope.meter.clone(),
            budget: scope.common.budget.clone(),
        }
    }

    /// Counts the caller as one busy worker out of `workers`, until the guard is dropped.
    pub(crate) fn start(&self, workers: usize) -> Busy<'_> {
        let (span, charge) = self.trace();
        let (began, load) = (Instant::now(), 1.0 / workers as f64);
        self.time.add_load(self.meter.time_at(began), load);
        Busy {
            timer: self,
            began,
            load,
            charge,
            _span: span,
        }
    }

    /// Traces and charges this thread's work, but counts no worker as busy.
    ///
    /// Futures are busy while they wait too, so their stage calls `add_load` itself.
    pub(super) fn trace(&self) -> (Activity, Option<Charge<'_>>) {
        (Activity::work(&self.meter), Charge::start(&self.budget))
    }

    /// Notes that this share of the workers has begun to work or, if it is negative, has stopped.
    pub(super) fn add_load(&self, change: f64) {
        if change != 0.0 {
            self.time.add_load(self.meter.now(), change);
        }
    }

    /// The time for which an average worker had been busy at `now`, on the pipeline's clock.
    pub(super) fn total_at(&self, now: Duration) -> Duration {
        self.time.total_at(now)
    }
}

/// One piece of work that is under way.
pub(crate) struct Busy<'a> {
    timer: &'a BusyTimer,
    began: Instant,
    /// The share of the workers that this one is. It is zero once the work has ended.
    load: f64,
    charge: Option<Charge<'a>>,
    _span: Activity,
}

impl Busy<'_> {
    pub(super) fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Ends the work, and returns how long it took, and what was charged for it.
    pub(super) fn finish(mut self) -> (Duration, Cost) {
        let took = self.stop();
        let cost = self.charge.as_mut().map(Charge::finish);
        (took, cost.unwrap_or_default())
    }

    fn stop(&mut self) -> Duration {
        let (BusyTimer { time, meter, .. }, now) = (self.timer, Instant::now());
        time.add_load(meter.time_at(now), -std::mem::take(&mut self.load));
        now - self.began
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        if self.load != 0.0 {
            self.stop();
        }
    }
}
