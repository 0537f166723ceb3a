//! How many workers a crew may have, and how they spend their time.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::machine::{ThreadUsage, cores, thread_usage};
use crate::sync::Mutex;

/// Items that are quicker than this do not block for long enough to matter.
const WORTH_A_LOOK: Duration = Duration::from_micros(50);
/// Asking the kernel takes some 10 µs, so one chunk in this long is looked at.
const LOOK_EVERY: Duration = Duration::from_millis(4);
/// Sleepers wake in bunches, so just enough of them on average would leave cores idle.
const HEADROOM: f64 = 1.5;

/// What a crew and its window's tuner share.
#[derive(Debug)]
pub(crate) struct Staff {
    workers: AtomicUsize,
    /// The user left their number open.
    is_elastic: bool,
    /// The nanoseconds that chunks have taken.
    busy: AtomicU64,
    habits: Mutex<Habits>,
}

/// Decaying sums over the chunks that were looked at.
#[derive(Debug, Default)]
struct Habits {
    running: Duration,
    sleeping: Duration,
    last_look: Option<Instant>,
}

/// The start of a chunk that is being looked at.
pub(super) struct Look {
    usage: ThreadUsage,
    began: Instant,
}

impl Staff {
    pub(crate) fn new(workers: usize, is_elastic: bool) -> Self {
        Self {
            workers: AtomicUsize::new(workers),
            is_elastic,
            busy: AtomicU64::new(0),
            habits: Mutex::default(),
        }
    }

    #[inline]
    pub(super) fn workers(&self) -> usize {
        self.workers.load(Relaxed)
    }

    pub(super) fn set_workers(&self, workers: usize) {
        self.workers.store(workers, Relaxed);
    }

    /// Call it before a chunk whose items are expected to take `cost` each.
    pub(super) fn begin_chunk(&self, cost: Duration) -> Option<Look> {
        if !self.is_elastic || cost < WORTH_A_LOOK {
            return None;
        }
        let mut habits = self.habits.lock();
        if habits
            .last_look
            .is_some_and(|last| last.elapsed() < LOOK_EVERY)
        {
            return None;
        }
        habits.last_look = Some(Instant::now());
        drop(habits);
        Some(Look {
            usage: thread_usage()?,
            began: Instant::now(),
        })
    }

    pub(super) fn end_chunk(&self, took: Duration, look: Option<Look>) {
        self.busy.fetch_add(took.as_nanos() as u64, Relaxed);
        let Some(Look {
            usage: before,
            began,
        }) = look
        else {
            return;
        };
        let (took, usage) = (began.elapsed(), thread_usage().unwrap_or(before));
        // Time lost to other threads or to a hypervisor is not sleep, or a crowded machine
        // would get more threads.
        let running = usage.running - before.running;
        let sleeping = match usage.naps > before.naps {
            true => took.saturating_sub(running + usage.queued.saturating_sub(before.queued)),
            false => Duration::ZERO,
        };
        let mut habits = self.habits.lock();
        habits.running = habits.running * 15 / 16 + running;
        habits.sleeping = habits.sleeping * 15 / 16 + sleeping;
    }

    /// The time that chunks have taken since the last call.
    pub(super) fn take_busy(&self) -> Duration {
        Duration::from_nanos(self.busy.swap(0, Relaxed))
    }

    /// How many workers it would take to fill the cores, if their number is open.
    pub(super) fn wanted(&self) -> Option<usize> {
        let Habits {
            running, sleeping, ..
        } = *self.habits.lock();
        let per_core = 1.0 + HEADROOM * sleeping.as_secs_f64() / running.as_secs_f64().max(1e-9);
        self.is_elastic
            .then(|| (cores() as f64 * per_core).round() as usize)
    }
}
