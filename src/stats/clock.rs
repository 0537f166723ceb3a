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
    pub(super) fn now(&self) -> Duration {
        let word = self.word.load(Ordering::Acquire);
        Duration::from_nanos(match word & RUNNING {
            0 => word,
            _ => self.complement(word),
        })
    }

    /// One caller at a time.
    pub(super) fn set_running(&self, runs: bool) {
        let word = self.word.load(Ordering::Acquire);
        if runs != (word & RUNNING != 0) {
            let flag = if runs { RUNNING } else { 0 };
            self.word
                .store(self.complement(word) | flag, Ordering::Release);
        }
    }

    /// Stops it at zero.
    pub(super) fn clear(&self) {
        self.word.store(0, Ordering::Release);
    }

    /// A reading and a lag add up to the real time, so each gives the other.
    fn complement(&self, word: u64) -> u64 {
        (self.origin.elapsed().as_nanos() as u64).saturating_sub(word & !RUNNING)
    }
}
