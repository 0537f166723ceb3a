//! A clock that stands still while its pipeline does.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

const RUNNING: u64 = 1 << 63;

#[derive(Debug)]
pub(super) struct Clock {
    origin: Instant,
    /// In nanoseconds: while it runs, how far it is behind `origin`'s; otherwise, its reading.
    word: AtomicU64,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            origin: Instant::now(),
            word: AtomicU64::new(0),
        }
    }
}

impl Clock {
    /// The reading at `instant`, which was taken just now.
    pub(super) fn at(&self, instant: Instant) -> Duration {
        let word = self.word.load(Ordering::Acquire);
        Duration::from_nanos(match word & RUNNING {
            0 => word,
            _ => self.complement(word, instant),
        })
    }

    /// One caller at a time.
    pub(super) fn set_running(&self, runs: bool) {
        let word = self.word.load(Ordering::Acquire);
        if runs != (word & RUNNING != 0) {
            let flag = if runs { RUNNING } else { 0 };
            self.word.store(
                self.complement(word, Instant::now()) | flag,
                Ordering::Release,
            );
        }
    }

    /// Stops it at zero.
    pub(super) fn clear(&self) {
        self.word.store(0, Ordering::Release);
    }

    /// A reading and a lag add up to the real time, so each gives the other.
    fn complement(&self, word: u64, now: Instant) -> u64 {
        ((now - self.origin).as_nanos() as u64).saturating_sub(word & !RUNNING)
    }
}
