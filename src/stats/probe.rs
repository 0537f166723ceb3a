//! Times the polls of one run.
//!
//! Reading the clock costs more than a cheap stage does. So where polls come fast, a random
//! few are timed, and each stands for those since the last. Waits are always timed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::{Activity, Meter, Reading, lock};
use crate::rng::Rng;

/// A stage times about one poll in this long, which costs it about 1%.
const PERIOD: Duration = Duration::from_micros(16);
/// The rate of polls is averaged over about this long, so that a burst does not hide a rare slow one.
const HORIZON: Duration = Duration::from_millis(250);
const MAX_STRIDE: u32 = 1024;
/// The most that one timed poll may add for the others. A long one among quick ones has most
/// likely lost its core, or is the first of slower times, so the others were not like it.
const MAX_GUESS: Duration = Duration::from_millis(20);

/// The finished items that a run holds.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub(crate) len: u64,
    pub(crate) depth: u64,
    /// Their size, if the run knows it.
    pub(crate) bytes: Option<u64>,
}

/// What a probe has found. The next run of the stage goes on with it.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Account {
    /// One writer, so it needs no locked instruction.
    items: AtomicU64,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    polling: Duration,
    polling_since: Option<Duration>,
    pending: Duration,
    pending_since: Option<Duration>,
    queue: Option<QueueTotals>,
}

/// The sum of weighted looks at a queue.
#[derive(Clone, Copy, Default)]
struct QueueTotals {
    looks: f64,
    len: f64,
    fill: f64,
    bytes: Option<f64>,
    depth: u64,
}

/// The time from `since`, which is taken, to `now`.
fn lapse(since: &mut Option<Duration>, now: Duration) -> Duration {
    now.saturating_sub(since.take().unwrap_or(now))
}

impl Account {
    pub(super) fn add_to(&self, reading: &mut Reading, now: Duration) {
        let ledger = lock(&self.ledger);
        reading.items += self.items.load(Ordering::Relaxed);
        reading.polling += ledger.polling + lapse(&mut { ledger.polling_since }, now);
        reading.pending += ledger.pending + lapse(&mut { ledger.pending_since }, now);
        if let Some(totals) = ledger.queue {
            let queue = reading.queue.get_or_insert_default();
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

pub(crate) struct Probe {
    /// The polls to go until `begin` is called, this one included.
    countdown: u32,
    /// The true countdown, while that one is cut short to end a wait.
    suspended: Option<u32>,
    /// How many polls the next timed one stands for.
    weight: u32,
    /// A decaying count of polls, the time that they spanned, and when it ended.
    polls: f64,
    span: Duration,
    last_timed: Duration,
    rng: Rng,
    timing: Option<Timing>,
    /// Its waits are the trainer's.
    is_last: bool,
    wait_began: Option<Instant>,
    account: Arc<Account>,
    meter: Meter,
}

/// A poll that is being timed.
struct Timing {
    began: Duration,
    _activity: Activity,
}

impl Probe {
    pub(crate) fn new(meter: Meter, is_last: bool) -> Self {
        let now = meter.now();
        Self {
            countdown: 1,
            suspended: None,
            weight: 1,
            polls: 0.0,
            span: Duration::ZERO,
            last_timed: now,
            rng: Rng::new(now.as_nanos() as u64),
            timing: None,
            is_last,
            wait_began: None,
            account: meter.open_account(),
            meter,
        }
    }

    /// Counts a poll, and returns whether it needs a call of `begin`.
    #[inline(always)]
    pub(crate) fn is_due(&mut self) -> bool {
        self.countdown -= 1;
        self.countdown == 0
    }

    /// Ends a poll that gave an item. `is_timed` is what `begin` returned.
    #[inline(always)]
    pub(crate) fn count_item(&mut self, is_timed: bool) {
        let items = &self.account.items;
        items.store(items.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        if is_timed {
            self.end(false);
        }
    }

    /// Ends any wait, and starts timing this poll if it is its turn. Returns whether it is.
    #[cold]
    pub(crate) fn begin(&mut self, queue: &dyn Fn() -> Option<Queue>) -> bool {
        let suspended = self.suspended.take();
        if let Some(countdown) = suspended {
            self.end_wait();
            self.countdown = countdown - 1;
            if self.countdown > 0 {
                return false;
            }
        }
        // Should this poll panic, the next is timed.
        self.countdown = 1;
        // After a wait there is an item, but that says nothing of how full the queue runs.
        let queue = suspended.is_none().then(queue).flatten();
        let _activity = Activity::poll(&self.meter);
        let mut ledger = lock(&self.account.ledger);
        if let Some(Queue { len, depth, bytes }) = queue {
            let (totals, weight) = (ledger.queue.get_or_insert_default(), f64::from(self.weight));
            totals.looks += weight;
            totals.len += weight * len as f64;
            totals.fill += weight * (len as f64 / depth.max(1) as f64).min(1.0);
            totals.bytes = bytes.map(|bytes| totals.bytes.unwrap_or(0.0) + weight * bytes as f64);
            totals.depth = depth;
        }
        let began = *ledger.polling_since.insert(self.meter.now());
        self.timing = Some(Timing { began, _activity });
        true
    }

    /// Ends a poll that gave no item, or was timed.
    #[cold]
    pub(crate) fn end(&mut self, is_pending: bool) {
        let (now, timing) = (self.meter.now(), self.timing.take());
        let mut ledger = lock(&self.account.ledger);
        ledger.pending_since = is_pending.then_some(now);
        if let Some(Timing { began, .. }) = &timing {
            let took = now.saturating_sub(*began + timing_cost());
            let stood_for = (took * (self.weight - 1)).min(MAX_GUESS);
            ledger.polling += took + stood_for;
            ledger.polling_since = None;
        }
        drop(ledger);
        if timing.is_some() {
            drop(timing);
            self.draw_next(now);
        }
        if is_pending {
            self.suspended = Some(std::mem::replace(&mut self.countdown, 1));
            self.wait_began = (self.is_last && self.meter.recorder().is_on()).then(Instant::now);
        }
    }

    fn draw_next(&mut self, now: Duration) {
        self.polls += f64::from(self.weight);
        self.span += now.saturating_sub(std::mem::replace(&mut self.last_timed, now));
        if self.span > HORIZON {
            self.polls *= 0.5 * HORIZON.div_duration_f64(self.span);
            self.span = HORIZON / 2;
        }
        // The runs of a stage in many lanes share one allowance.
        let period = PERIOD.as_secs_f64() * self.meter.runs() as f64;
        let stride = (self.polls * period / self.span.as_secs_f64()).min(self.polls);
        // At random, so as not to fall in step with the batches.
        self.weight = self.rng.range(1..2 * (stride as u32).clamp(1, MAX_STRIDE));
        self.countdown = self.weight;
    }

    fn end_wait(&mut self) {
        let mut ledger = lock(&self.account.ledger);
        let waited = lapse(&mut ledger.pending_since, self.meter.now());
        ledger.pending += waited;
        drop(ledger);
        if let Some(began) = self.wait_began.take() {
            let recorder = self.meter.recorder();
            recorder.record("waiting for data", "wait", began);
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.end_wait();
        lock(&self.account.ledger).polling_since = None;
        self.meter.close_account(self.account.clone());
    }
}

/// What a timed poll would seem to take if it did nothing.
fn timing_cost() -> Duration {
    static COST: OnceLock<Duration> = OnceLock::new();
    *COST.get_or_init(|| {
        let trials = (0..32).map(|_| Instant::now().elapsed());
        trials.min().unwrap_or_default()
    })
}
