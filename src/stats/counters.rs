//! What a probe has measured, in a form that another thread can read.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::coarse_clock::{self, STOPPED};
use super::lock::lock;
use super::snapshot::Snapshot;

/// What a probe has found. The next run of the stage goes on with it.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct PollCounters {
    /// One writer, so it needs no locked instruction.
    pub(super) items: AtomicU64,
    /// The coarse time at which the poll under way began, unless it has the real clock.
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

/// The sum of weighted looks at a queue.
#[derive(Clone, Copy, Default)]
pub(super) struct QueueTotals {
    pub(super) looks: f64,
    pub(super) len: f64,
    pub(super) fill: f64,
    pub(super) bytes: Option<f64>,
    pub(super) depth: u64,
}

/// The time from `since`, which is taken, to `now`.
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
            queue.len += totals.len / totals.looks;
            queue.fill += totals.fill / totals.looks;
            if let Some(bytes) = totals.bytes {
                *queue.bytes.get_or_insert(0.0) += bytes / totals.looks;
            }
        }
    }
}
