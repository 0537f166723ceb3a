//! A clock that stands still while its pipeline does.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

const RUNNING: u64 = 1 << 63;

#[derive(Debug)]
pub(super) struct Clock {
    origin: Instant,
    /// The `RUNNING` flag and a number of nanoseconds. While the clock runs, the number is how far
    /// it lags behind the real time since `origin`. Otherwise it is the clock's reading.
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

    /// Starts or stops the clock. Calls must not overlap.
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

    /// Stops the clock, and sets it to zero.
    pub(super) fn clear(&self) {
        self.word.store(0, Ordering::Release);
    }

    /// Turns a reading into a lag, or the reverse. The two add up to the real time since `origin`.
    fn complement(&self, word: u64, now: Instant) -> u64 {
        ((now - self.origin).as_nanos() as u64).saturating_sub(word & !RUNNING)
    }
}
