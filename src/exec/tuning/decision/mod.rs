//! Decides what to change after a lap, which is one window's worth of items. This is a pure
//! function: it reads no clock, and knows no machine.
//!
//! Nothing grows unless the consumer had to wait. If it did, there are three remedies:
//!
//! - If items are cheap, deepen the window, to spread the cost of waking threads.
//! - If workers are idle while the window is full, as behind one slow item, deepen it too.
//! - If every worker is busy but blocked, as in I/O, add more.

#[cfg(test)]
mod tests;

use std::time::Duration;

const MAX_DEPTH: u64 = 8192;
const MAX_WORKERS: usize = 256;
/// A lap that is quicker than this has cheap items.
const QUICK: Duration = Duration::from_millis(16);
/// A window with more bytes of tensors than this would spill the cache if it doubled.
const LIGHT: u64 = 6 << 20;
/// A window shrinks after `CALM_LAPS` that are slower than this, and in which it was deep enough.
const SLOW: Duration = Duration::from_millis(32);
const CALM_LAPS: u32 = 4;
/// Workers with this load would gain little from a deeper window.
const SATURATED: f64 = 0.93;
/// Below this load, workers are clearly short of work, and more of them would not help.
const BUSY: f64 = 0.75;
/// Workers that keep up at less than this load are too many.
const IDLE: f64 = 0.25;

/// Why the consumer found nothing ready. A later variant is the stronger evidence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::exec) enum Shortage {
    /// It never had to wait.
    #[default]
    None,
    /// The window had room, so the stages before it were behind.
    Input,
    /// The window was full of unfinished items, or of items that wait behind those.
    Results,
}

/// What was measured while one window's worth of items passed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lap {
    pub(super) took: Duration,
    pub(super) slots: u64,
    /// The bytes of the tensors that were made.
    pub(super) bytes: u64,
    /// The share of the lap, from 0 to 1, in which an average worker was busy.
    pub(super) load: f64,
    pub(super) shortage: Shortage,
    /// How many slots the memory budget pays for.
    pub(super) affordable: u64,
    /// How many workers would keep one core busy. It is `None` if their number is fixed.
    pub(super) workers_per_core: Option<f64>,
    /// This stage's share of the cores, and how many lanes run a copy of it.
    pub(super) cores: usize,
    pub(super) lanes: usize,
}

/// A window's size, and what the decision remembers of earlier laps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tuning {
    pub(super) workers: usize,
    pub(super) depth: u64,
    /// The least depth for each worker.
    per_worker: u64,
    /// In the last lap, workers were idle because the window was full.
    was_too_shallow: bool,
    calm_laps: u32,
    /// Workers were added after the last lap, and stay only if this one is quicker.
    trial: Option<Trial>,
    /// The laps until the next trial, and how many that will be if that one fails too.
    backoff: u32,
    next_backoff: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Trial {
    workers_before: usize,
    /// The rate, in slots per second, that the next lap must reach.
    least_rate: f64,
}

impl Tuning {
    pub(super) fn new(workers: usize, per_worker: u64) -> Self {
        Self {
            workers,
            depth: (workers as u64).saturating_mul(per_worker),
            per_worker,
            was_too_shallow: false,
            calm_laps: 0,
            trial: None,
            backoff: 0,
            next_backoff: 8,
        }
    }

    /// The tuning for the lap after `lap`.
    #[must_use]
    pub(super) fn after(self, lap: &Lap) -> Self {
        self.with_workers_after(lap).with_depth_after(lap)
    }

    fn with_workers_after(mut self, lap: &Lap) -> Self {
        let Some(per_core) = lap.workers_per_core else {
            return self;
        };
        let affordable = (lap.affordable.min(MAX_DEPTH) / self.per_worker) as usize;
        let wanted = (lap.cores as f64 * per_core).round() as usize;
        let wanted = wanted
            .min(affordable)
            .min(MAX_WORKERS / lap.lanes)
            .max(lap.cores);
        let rate = lap.slots as f64 / lap.took.as_secs_f64().max(1e-9);
        let are_too_few = lap.shortage == Shortage::Results && lap.load >= BUSY;
        let are_idle = lap.shortage == Shortage::None && lap.load < IDLE;

        self.backoff = self.backoff.saturating_sub(1);
        if let Some(failed) = self.trial.take().filter(|trial| rate < trial.least_rate) {
            // The new workers queue for something, such as a lock or a disk. But if the consumer no
            // longer waits, it is the bottleneck now, and they may stay.
            if are_too_few {
                self.workers = failed.workers_before;
                self.backoff = self.next_backoff;
                self.next_backoff = self.next_backoff.saturating_mul(2);
            }
        } else if are_too_few && self.backoff == 0 && wanted * 4 >= self.workers * 5 {
            let more = wanted.min(self.workers * 8);
            let growth = more as f64 / self.workers as f64;
            self.trial = Some(Trial {
                workers_before: self.workers,
                least_rate: rate * (1.0 + (growth - 1.0) / 4.0),
            });
            self.workers = more;
        } else if are_idle {
            let fewer = wanted.min(self.workers / 2).max(lap.cores);
            self.workers = self.workers.min(fewer);
        } else if wanted * 3 <= self.workers * 2 {
            self.workers = wanted;
        }
        self
    }

    fn with_depth_after(mut self, lap: &Lap) -> Self {
        // A busy machine makes workers look idle, so a heavy window needs stronger evidence.
        let is_light = lap.bytes < LIGHT;
        let enough_load = if is_light { SATURATED } else { BUSY };
        let is_too_shallow = lap.shortage == Shortage::Results && lap.load < enough_load;
        let should_deepen = match lap.took < QUICK {
            true => lap.shortage != Shortage::None && is_light,
            false => is_too_shallow && (self.was_too_shallow || (is_light && lap.load < BUSY)),
        };
        self.was_too_shallow = is_too_shallow;
        let is_calm = lap.took > SLOW && !is_too_shallow;
        self.calm_laps = if is_calm { self.calm_laps + 1 } else { 0 };

        if should_deepen {
            self.depth = self.depth.saturating_mul(2);
        } else if self.calm_laps == CALM_LAPS {
            (self.depth, self.calm_laps) = (self.depth * 3 / 4, 0);
        }
        let least = (self.workers as u64).saturating_mul(self.per_worker);
        self.depth = self.depth.min(lap.affordable).min(MAX_DEPTH).max(least);
        self
    }
}
