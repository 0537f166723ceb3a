//! Adds up the time for which the workers of one run were busy.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::lock::lock;

/// The time for which an average worker has been busy, on the pipeline's clock.
///
/// Work that is still under way counts too, so a stage that is stuck shows as busy.
#[derive(Clone, Debug, Default)]
pub(crate) struct BusyTime(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    /// The share of the workers that has been busy from `since` on.
    load: f64,
    since: Duration,
    /// The busy time up to `since`.
    total: Duration,
}

impl State {
    fn total_at(&self, now: Duration) -> Duration {
        self.total + now.saturating_sub(self.since).mul_f64(self.load.max(0.0))
    }
}

impl BusyTime {
    /// Notes that this share of the workers has begun to work or, if it is negative, has stopped.
    pub(crate) fn add_load(&self, now: Duration, change: f64) {
        let mut state = lock(&self.0);
        // Two workers may read the clock in one order, and get the lock in the other.
        let now = now.max(state.since);
        *state = State {
            load: state.load + change,
            since: now,
            total: state.total_at(now),
        };
    }

    pub(crate) fn total_at(&self, now: Duration) -> Duration {
        lock(&self.0).total_at(now)
    }

    /// Whether this is the last handle, so that the total cannot change any more.
    pub(super) fn is_finished(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_averages_over_the_workers_and_counts_unfinished_work() {
        let (busy, at) = (BusyTime::default(), Duration::from_secs);
        busy.add_load(at(2), 0.5);
        busy.add_load(at(4), 0.5);
        assert_eq!(busy.total_at(at(5)), at(2));
        busy.add_load(at(6), -1.0);
        assert_eq!(busy.total_at(at(60)), at(3));
    }
}
