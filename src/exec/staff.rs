//! How many workers a crew may have, and how they spend their time.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::machine::{cores, thread_times};
use crate::sync::Mutex;

/// Items that are quicker than this do not block for long enough to matter.
const WORTH_A_LOOK: Duration = Duration::from_micros(50);
/// Asking the kernel takes some 10 µs, so one chunk in this long is looked at.
const LOOK_EVERY: Duration = Duration::from_millis(4);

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
    began: Instant,
    running: Duration,
    queued: Duration,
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
        let (running, queued) = thread_times()?;
        let began = Instant::now();
        Some(Look {
            began,
            running,
            queued,
        })
    }

    pub(super) fn end_chunk(&self, took: Duration, look: Option<Look>) {
        self.busy.fetch_add(took.as_nanos() as u64, Relaxed);
        let Some(look) = look else { return };
        let took = look.began.elapsed();
        let Some((running, queued)) = thread_times() else {
            return;
        };
        // Waiting for a core is not sleeping, or a crowded machine would get more threads.
        let running = running.saturating_sub(look.running);
        let sleeping = took.saturating_sub(running + queued.saturating_sub(look.queued));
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
        let per_core = 1.0 + sleeping.as_secs_f64() / running.as_secs_f64().max(1e-9);
        self.is_elastic
            .then(|| (cores() as f64 * per_core).round() as usize)
    }
}
