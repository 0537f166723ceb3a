//! Sizes a window, and its crew, from what happens in each lap: one window's worth of items.
//!
//! Nothing grows unless the consumer was kept waiting. Then there are three cures:
//!
//! - Cheap items need a deep window, to spread the cost of waking threads.
//! - Workers that idle while the window is full, as behind a slow item, need a deeper one.
//! - Workers that are all taken, but asleep, need company.

use std::sync::Arc;
use std::time::Duration;

use crate::exec::budget::Allowance;
use crate::exec::{Staff, cores};
use crate::stage::Scope;
use crate::stats::{Meter, Role};
use crate::tensor::Buffers;

const MAX_DEPTH: u64 = 8192;
const MAX_WORKERS: usize = 256;
/// A lap that is quicker than this has cheap items.
const QUICK: Duration = Duration::from_millis(16);
/// A window with more bytes of tensors than this would spill the cache if it doubled.
const LIGHT: u64 = 6 << 20;
/// A window shrinks after `CALM_LAPS` that are slower than this, and in which it was deep enough.
const SLOW: Duration = Duration::from_millis(32);
const CALM_LAPS: u32 = 4;
/// Workers that are busy for this share of a lap would gain little from a deeper window.
const SATURATED: f64 = 0.93;
/// Workers that are busy for less than this share are not too few, and it is no chance.
const TAKEN: f64 = 0.75;
/// Workers that are busy for less than this share, and keep up, are too many.
const SPARE: f64 = 0.25;

/// What the consumer met with when it found nothing ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Want {
    #[default]
    None,
    /// There was room, so the stages before were behind.
    Starved,
    /// The window was full of unfinished items, or those behind them.
    Clogged,
}

#[derive(Debug)]
pub(super) struct Tuner {
    depth: u64,
    /// The least depth for each worker.
    per_worker: u64,
    staff: Arc<Staff>,
    allowance: Allowance,
    buffers: Buffers,
    meter: Meter,
    /// When the lap began, by the pipeline's clock, the slots taken, and the bytes of tensors made.
    began: Duration,
    first_slot: u64,
    first_byte: u64,
    want: Want,
    was_cramped: bool,
    calm_laps: u32,
    /// Workers were added after the last lap, and stay only if this one is quicker.
    trial: Option<Trial>,
    /// The laps until the next trial, and how many that will be if it fails too.
    rest: u32,
    next_rest: u32,
}

#[derive(Debug)]
struct Trial {
    workers_before: usize,
    /// The slots for each second that the next lap must reach.
    bar: f64,
}

impl Tuner {
    pub(super) fn new(staff: Arc<Staff>, per_worker: usize, scope: &Scope) -> Self {
        Self {
            depth: (staff.workers() as u64).saturating_mul(per_worker as u64),
            per_worker: per_worker as u64,
            staff,
            allowance: Allowance::new(&scope.budget),
            buffers: scope.buffers.clone(),
            meter: scope.meter.clone(),
            began: scope.meter.now(),
            first_slot: 0,
            first_byte: scope.buffers.bytes_made(),
            want: Want::None,
            was_cramped: false,
            calm_laps: 0,
            trial: None,
            rest: 0,
            next_rest: 8,
        }
    }

    pub(super) fn depth(&self) -> u64 {
        self.depth
    }

    pub(super) fn note(&mut self, want: Want) {
        self.want = self.want.max(want);
    }

    /// The depth to use now that `taken` events have passed.
    #[inline]
    pub(super) fn retune(&mut self, taken: u64) -> u64 {
        if taken - self.first_slot >= self.depth {
            let before = (self.staff.workers(), self.depth);
            self.end_lap(taken);
            let (stage, workers, depth) = (self.meter.name(), self.staff.workers(), self.depth);
            if (workers, depth) != before {
                self.meter.describe(Role::Workers, workers);
                tracing::debug!(target: "feedrail", stage, workers, depth, "retuned");
            }
        }
        self.depth
    }

    #[cold]
    fn end_lap(&mut self, taken: u64) {
        let now = self.meter.now();
        let took = now.saturating_sub(std::mem::replace(&mut self.began, now));
        let slots = taken - std::mem::replace(&mut self.first_slot, taken);
        let made = self.buffers.bytes_made();
        let bytes = made - std::mem::replace(&mut self.first_byte, made);
        let seconds = took.as_secs_f64().max(1e-9);
        let load = self.staff.take_busy().as_secs_f64() / seconds / self.staff.workers() as f64;
        let most = self.allowance.most_slots(slots, bytes).min(MAX_DEPTH);
        let want = std::mem::take(&mut self.want);

        let is_short_handed = want == Want::Clogged && load >= TAKEN;
        let is_idle = want == Want::None && load < SPARE;
        self.restaff(slots as f64 / seconds, is_short_handed, is_idle, most);

        // A window that is known to be heavy needs better reasons, as a busy machine gives poor ones.
        let is_light = bytes < LIGHT;
        let is_cramped = want == Want::Clogged && load < if is_light { SATURATED } else { TAKEN };
        let was_cramped = std::mem::replace(&mut self.was_cramped, is_cramped);
        let would_gain = match took < QUICK {
            true => want != Want::None && is_light,
            false => is_cramped && (was_cramped || (is_light && load < TAKEN)),
        };
        let is_calm = took > SLOW && !is_cramped;
        self.calm_laps = if is_calm { self.calm_laps + 1 } else { 0 };
        if would_gain {
            self.depth = self.depth.saturating_mul(2);
        } else if self.calm_laps == CALM_LAPS {
            (self.depth, self.calm_laps) = (self.depth * 3 / 4, 0);
        }
        let least = (self.staff.workers() as u64).saturating_mul(self.per_worker);
        self.depth = self.depth.min(most).max(least);
    }

    /// `rate` is the last lap's, and `most` the slots that the budget allows.
    fn restaff(&mut self, rate: f64, is_short_handed: bool, is_idle: bool, most: u64) {
        let Some(wanted) = self.staff.wanted() else {
            return;
        };
        let affordable = (most / self.per_worker) as usize;
        let wanted = wanted.min(affordable).min(MAX_WORKERS).max(cores());
        let workers = self.staff.workers();
        self.rest = self.rest.saturating_sub(1);
        if let Some(trial) = self.trial.take_if(|trial| rate < trial.bar) {
            // They queue for something, such as a lock or a disk, or the trainer is the limit now.
            if is_short_handed {
                self.staff.set_workers(trial.workers_before);
                (self.rest, self.next_rest) = (self.next_rest, self.next_rest.saturating_mul(2));
            }
        } else if is_short_handed && self.rest == 0 && wanted * 4 >= workers * 5 {
            let more = wanted.min(workers * 8);
            let growth = more as f64 / workers as f64;
            self.staff.set_workers(more);
            self.trial = Some(Trial {
                workers_before: workers,
                bar: rate * (1.0 + (growth - 1.0) / 4.0),
            });
        } else {
            self.trial = None;
            let wanted = if is_idle {
                wanted.min(workers / 2).max(cores())
            } else {
                wanted
            };
            if wanted * 3 <= workers * 2 || (is_idle && wanted < workers) {
                self.staff.set_workers(wanted);
            }
        }
    }
}
