//! Finds out whether workers compute or sleep, by asking the kernel about a few of their chunks.

use std::time::{Duration, Instant};

use crate::exec::machine::{ThreadUsage, thread_usage};
use crate::sync::Mutex;

/// Items that are quicker than this do not block for long enough to matter.
const MIN_ITEM_TIME: Duration = Duration::from_micros(50);
/// Asking the kernel takes some 10 µs, so only one chunk in this long is sampled.
const INTERVAL: Duration = Duration::from_millis(4);
/// Sleeping workers wake in bunches, so just enough of them on average would leave cores idle.
const HEADROOM: f64 = 1.5;

#[derive(Debug, Default)]
pub(in crate::exec) struct SleepSampler(Mutex<Sums>);

/// Sums over the sampled chunks, in which older chunks count for less.
#[derive(Debug, Default)]
struct Sums {
    running: Duration,
    sleeping: Duration,
    last_sample: Option<Instant>,
}

/// A chunk that is being sampled.
pub(in crate::exec) struct Sample<'a> {
    sampler: &'a SleepSampler,
    before: ThreadUsage,
}

impl SleepSampler {
    /// Starts to sample the caller's next chunk, if a sample is due. A stage's first chunks, whose
    /// time is unknown, are spared, as they would start the later for it.
    pub(in crate::exec) fn start(&self, item_time: Duration) -> Option<Sample<'_>> {
        if !(MIN_ITEM_TIME..Duration::MAX).contains(&item_time) {
            return None;
        }
        let mut sums = self.0.lock();
        if sums
            .last_sample
            .is_some_and(|last| last.elapsed() < INTERVAL)
        {
            return None;
        }
        sums.last_sample = Some(Instant::now());
        drop(sums);
        Some(Sample {
            sampler: self,
            before: thread_usage()?,
        })
    }

    /// How many workers it would take to keep one core busy.
    pub(super) fn workers_per_core(&self) -> f64 {
        let sums = self.0.lock();
        1.0 + HEADROOM * sums.sleeping.as_secs_f64() / sums.running.as_secs_f64().max(1e-9)
    }
}

impl Sample<'_> {
    pub(in crate::exec) fn finish(self, chunk_time: Duration) {
        let (before, after) = (self.before, thread_usage().unwrap_or(self.before));
        // Time lost to other threads or to a hypervisor is not sleep. If it counted, a crowded
        // machine would get even more threads.
        let running = after.running - before.running;
        let sleeping = match after.sleeps > before.sleeps {
            true => chunk_time.saturating_sub(running + after.queued.saturating_sub(before.queued)),
            false => Duration::ZERO,
        };
        let mut sums = self.sampler.0.lock();
        sums.running = sums.running * 15 / 16 + running;
        sums.sleeping = sums.sleeping * 15 / 16 + sleeping;
    }
}
