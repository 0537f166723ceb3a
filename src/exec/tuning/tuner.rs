//! Measures each lap of a window, and applies the decision.

use std::sync::Arc;
use std::time::Duration;

use super::decision::{Lap, Shortage, Tuning};
use super::sleep::SleepSampler;
use super::worker_count::WorkerCount;
use crate::exec::busy::BusyTimer;
use crate::exec::machine::cores_for;
use crate::exec::memory::BudgetShare;
use crate::protocol::Scope;
use crate::stats::{Meter, Role};
use crate::tensor::Buffers;

#[derive(Debug)]
pub(in crate::exec) struct Tuner {
    tuning: Tuning,
    workers: Arc<WorkerCount>,
    timer: BusyTimer,
    /// It is `None` if the user weighs the results.
    budget: Option<Arc<BudgetShare>>,
    cores: usize,
    lanes: usize,
    buffers: Buffers,
    meter: Meter,
    lap_start: Totals,
    /// The worst shortage that the consumer has met in this lap.
    shortage: Shortage,
}

/// Running totals. A lap is the difference between two of them.
#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    time: Duration,
    busy: Duration,
    slots: u64,
    bytes: u64,
    /// What the pipeline's CPU time could have written.
    written: u64,
}

impl Tuner {
    pub(in crate::exec) fn new(
        workers: Arc<WorkerCount>,
        per_worker: usize,
        timer: BusyTimer,
        budget: Option<Arc<BudgetShare>>,
        scope: &Scope,
    ) -> Self {
        let mut tuner = Self {
            tuning: Tuning::new(workers.get(), per_worker as u64),
            workers,
            timer,
            budget,
            cores: cores_for(scope),
            lanes: scope.copies.lanes,
            buffers: scope.buffers.clone(),
            meter: scope.meter.clone(),
            lap_start: Totals::default(),
            shortage: Shortage::None,
        };
        tuner.lap_start = tuner.totals(0);
        tuner
    }

    pub(in crate::exec) fn depth(&self) -> u64 {
        self.tuning.depth
    }

    pub(in crate::exec) fn note(&mut self, shortage: Shortage) {
        self.shortage = self.shortage.max(shortage);
    }

    /// Ends the lap, if the consumer has `taken` a window's worth of events since it began.
    #[inline]
    pub(in crate::exec) fn retune(&mut self, taken: u64) {
        if taken - self.lap_start.slots >= self.tuning.depth {
            self.end_lap(taken);
        }
    }

    #[cold]
    fn end_lap(&mut self, taken: u64) {
        let (lap, before) = (self.measure_lap(taken), self.tuning);
        self.tuning = before.after(&lap);
        let Tuning { workers, depth, .. } = self.tuning;
        if (workers, depth) != (before.workers, before.depth) {
            self.workers.set(workers);
            self.meter.describe(Role::Workers, workers);
            let stage = self.meter.name();
            tracing::debug!(target: "feedrail", stage, workers, depth, "retuned");
        }
    }

    fn measure_lap(&mut self, taken: u64) -> Lap {
        let end = self.totals(taken);
        let start = std::mem::replace(&mut self.lap_start, end);
        let took = end.time.saturating_sub(start.time);
        let (slots, bytes) = (end.slots - start.slots, end.bytes - start.bytes);
        let busy = end.busy.saturating_sub(start.busy);
        let weight = end.written.saturating_sub(start.written).max(bytes);
        let budget = self.budget.as_ref();
        Lap {
            took,
            slots,
            bytes,
            load: busy.as_secs_f64() / took.as_secs_f64().max(1e-9),
            shortage: std::mem::take(&mut self.shortage),
            affordable: budget.map_or(u64::MAX, |share| share.slots(slots, weight)),
            workers_per_core: self
                .workers
                .sleep
                .as_ref()
                .map(SleepSampler::workers_per_core),
            cores: self.cores,
            lanes: self.lanes,
        }
    }

    fn totals(&self, slots: u64) -> Totals {
        let time = self.meter.now();
        Totals {
            time,
            busy: self.timer.total_at(time),
            slots,
            bytes: self.buffers.bytes_made(),
            written: self.budget.as_ref().map_or(0, |share| share.written()),
        }
    }
}
