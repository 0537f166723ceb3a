//! A coarse clock for the whole process, which takes one atomic load to read.
//!
//! A background thread advances it. That thread lives only while some stage is polled too often to
//! be timed with the real clock.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// The reading while no thread is setting it.
pub(super) const STOPPED: u64 = 0;

const PERIOD: Duration = Duration::from_millis(1);
/// The thread ends after this many ticks with no call to `keep_running`.
const LINGER: usize = 50;

static TICK: AtomicU64 = AtomicU64::new(STOPPED);
static IS_WANTED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn read() -> u64 {
    TICK.load(Relaxed)
}

/// The time since an earlier reading. Even for spans shorter than a tick, it is right on average.
pub(super) fn since(earlier: u64) -> Duration {
    let now = Some(read()).filter(|&tick| tick != STOPPED);
    Duration::from_nanos(now.unwrap_or_else(real).saturating_sub(earlier))
}

/// Starts the clock if it is stopped, and keeps it running for at least `LINGER` ticks.
pub(super) fn keep_running() {
    if !IS_WANTED.load(Relaxed) {
        IS_WANTED.store(true, Relaxed);
    }
    if read() == STOPPED
        && TICK
            .compare_exchange(STOPPED, real(), Relaxed, Relaxed)
            .is_ok()
    {
        // If no thread can be started, the clock stands still. Only the statistics suffer.
        let _ = thread::Builder::new()
            .name("feedrail-clock".to_owned())
            .spawn(run);
    }
}

fn run() {
    while IS_WANTED.swap(false, Relaxed) {
        for _ in 0..LINGER {
            thread::sleep(PERIOD);
            TICK.store(real(), Relaxed);
        }
    }
    TICK.store(STOPPED, Relaxed);
}

fn real() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64 + 1
}
