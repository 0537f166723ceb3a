//! What a probe has measured, in a form that another thread can read.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::coarse_clock::{self, STOPPED};
use super::lock::lock;
use super::snapshot::Snapshot;

/// The counters of one probe. When its run ends, the stage's next run goes on adding to them.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct PollCounters {
    /// The items handed on. Only the probe writes it, so it needs no atomic read-modify-write.
    pub(super) items: AtomicU64,
    /// The coarse time at which the current poll began. It is `STOPPED` between polls, and during a
    /// poll that is timed with the real clock.
    pub(super) entered: AtomicU64,
    pub(super) times: Mutex<PollTimes>,
}

#[derive(Default)]
pub(super) struct PollTimes {
    pub(super) polling: Duration,
    pub(super) polling_since: Option<Duration>,
    pub(super) pending: Duration,
    pub(super) pending_since: Option<Duration>,
    pub(super) queue: Option<QueueTotals>,
}

/// Weighted sums over the samples of a queue's state. Divide by `weight` to get the averages.
#[derive(Clone, Copy, Default)]
pub(super) struct QueueTotals {
    pub(super) weight: f64,
    pub(super) len: f64,
    pub(super) fill: f64,
    pub(super) bytes: Option<f64>,
    pub(super) depth: u64,
}

/// Returns the time from `since` to `now`, and clears `since`.
pub(super) fn lapse(since: &mut Option<Duration>, now: Duration) -> Duration {
    now.saturating_sub(since.take().unwrap_or(now))
}

impl PollCounters {
    pub(super) fn add_to(&self, snapshot: &mut Snapshot, now: Duration) {
        let times = lock(&self.times);
        snapshot.items += self.items.load(Ordering::Relaxed);
        snapshot.polling += times.polling + lapse(&mut { times.polling_since }, now);
        snapshot.polling += match self.entered.load(Ordering::Relaxed) {
            STOPPED => Duration::ZERO,
            entered => coarse_clock::since(entered),
        };
        snapshot.pending += times.pending + lapse(&mut { times.pending_since }, now);
        if let Some(totals) = times.queue {
            let queue = snapshot.queue.get_or_insert_default();
            queue.runs += 1;
            queue.depth += totals.depth;
            queue.len += totals.len / totals.weight;
            queue.fill += totals.fill / totals.weight;
            if let Some(bytes) = totals.bytes {
                *queue.bytes.get_or_insert(0.0) += bytes / totals.weight;
            }
        }
    }
}
