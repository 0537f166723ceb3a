//! Times the polls of one run.
//!
//! Reading the real clock costs more than a cheap stage does. So where polls come fast, only a few
//! are timed with it, and the rest with the [`coarse_clock`]. Timing just a sample of the polls
//! would miss the rare one that stalls. Waits are always timed with the real clock.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::activity::Activity;
use super::coarse_clock::{self, STOPPED};
use super::counters::{PollCounters, lapse};
use super::lock::lock;
use super::meter::Meter;
use crate::outlined::Outlined;

/// A pipeline times about one poll per period with the real clock, which costs it under 1%.
const PERIOD: Duration = Duration::from_micros(16);
/// The period while a timeline is being recorded, as each timed poll is then written to it.
const RECORDING_PERIOD: Duration = Duration::from_micros(64);
/// The rate of polls is averaged over about this long, so that bursts need no coarse clock.
const HORIZON: Duration = Duration::from_millis(250);
const MAX_STRIDE: u32 = 2048;

/// The finished items that a run holds.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub(crate) len: u64,
    pub(crate) depth: u64,
    /// Their size, if the run knows it.
    pub(crate) bytes: Option<u64>,
}

pub(crate) struct Probe {
    /// The polls to go until `begin` is called, this one included.
    countdown: u32,
    /// The saved `countdown` during a wait, when that is set to 1 so that the next poll ends the
    /// wait.
    suspended: Option<u32>,
    /// The polls from one that is timed to the next.
    stride: u32,
    /// A decaying count of polls. `span` is the time that they took up, and `last_timed` its end.
    polls: f64,
    span: Duration,
    last_timed: Duration,
    /// The activity of the current poll, if that is timed with the real clock.
    activity: Option<Outlined<Activity>>,
    /// Whether this is the last stage, so that a wait for it is a wait of the trainer.
    is_last: bool,
    wait_began: Option<Instant>,
    counters: Arc<PollCounters>,
    meter: Meter,
}

/// The coarse time at which a poll began, or `STOPPED` if it is timed with the real clock.
#[derive(Clone, Copy)]
pub(crate) struct Entry(u64);

impl Probe {
    pub(crate) fn new(meter: Meter, is_last: bool) -> Self {
        let now = meter.now();
        Self {
            countdown: 1,
            suspended: None,
            stride: 1,
            polls: 0.0,
            span: Duration::ZERO,
            last_timed: now,
            activity: None,
            is_last,
            wait_began: None,
            counters: meter.lend_counters(),
            meter,
        }
    }

    /// Begins a poll. `queue` is called now and then, to sample the queue.
    #[inline(always)]
    pub(crate) fn enter(&mut self, queue: &dyn Fn() -> Option<Queue>) -> Entry {
        self.countdown -= 1;
        let mut tick = coarse_clock::read();
        if (self.countdown == 0 || tick == STOPPED) && self.begin(tick, queue) {
            tick = STOPPED;
        }
        self.counters.entered.store(tick, Ordering::Relaxed);
        Entry(tick)
    }

    #[inline(always)]
    pub(crate) fn count(&self, more: usize) {
        let items = &self.counters.items;
        items.store(
            items.load(Ordering::Relaxed) + more as u64,
            Ordering::Relaxed,
        );
    }

    /// Ends a poll that gave an item.
    #[inline(always)]
    pub(crate) fn leave_with_item(&mut self, entry: Entry) {
        self.count(1);
        self.counters.entered.store(STOPPED, Ordering::Relaxed);
        if entry.0 == STOPPED || entry.0 != coarse_clock::read() {
            self.leave(entry, false);
        }
    }

    /// Ends any wait, and times this poll with the real clock if that is due. Returns whether it
    /// is.
    #[cold]
    fn begin(&mut self, tick: u64, queue: &dyn Fn() -> Option<Queue>) -> bool {
        let suspended = self.suspended.take();
        if let Some(countdown) = suspended {
            self.end_wait();
            self.countdown = countdown - 1;
            if self.countdown > 0 && tick != STOPPED {
                return false;
            }
        }
        self.stride -= std::mem::replace(&mut self.countdown, 1).min(self.stride - 1);
        // The queue always holds an item after a wait, so a sample taken then would be biased.
        let queue = suspended.is_none().then(queue).flatten();
        self.activity = Some(Outlined::new(Activity::poll(&self.meter)));
        let mut times = lock(&self.counters.times);
        if let Some(Queue { len, depth, bytes }) = queue {
            let (totals, weight) = (times.queue.get_or_insert_default(), f64::from(self.stride));
            totals.weight += weight;
            totals.len += weight * len as f64;
            totals.fill += weight * (len as f64 / depth.max(1) as f64).min(1.0);
            totals.bytes = bytes.map(|bytes| totals.bytes.unwrap_or(0.0) + weight * bytes as f64);
            totals.depth = depth;
        }
        times.polling_since = Some(self.meter.now());
        true
    }

    /// Ends a poll, whatever its outcome.
    #[cold]
    pub(crate) fn leave(&mut self, entry: Entry, is_pending: bool) {
        self.counters.entered.store(STOPPED, Ordering::Relaxed);
        // A poll on the coarse clock that starts no wait has only its length to record, if any.
        if entry.0 != STOPPED && !is_pending {
            let took = coarse_clock::since(entry.0);
            if !took.is_zero() {
                lock(&self.counters.times).polling += took;
            }
            return;
        }
        let now = self.meter.now();
        let mut times = lock(&self.counters.times);
        let took = match entry.0 {
            STOPPED => lapse(&mut times.polling_since, now),
            entered => coarse_clock::since(entered),
        };
        times.polling += took;
        times.pending_since = is_pending.then_some(now);
        drop(times);
        if self.activity.take().is_some() {
            self.set_stride(now);
        }
        if is_pending {
            self.suspended = Some(std::mem::replace(&mut self.countdown, 1));
            self.wait_began = (self.is_last && self.meter.recorder().is_on()).then(Instant::now);
        }
    }

    fn set_stride(&mut self, now: Duration) {
        self.polls += f64::from(self.stride);
        self.span += now.saturating_sub(std::mem::replace(&mut self.last_timed, now));
        if self.span > HORIZON {
            self.polls *= 0.5 * HORIZON.div_duration_f64(self.span);
            self.span = HORIZON / 2;
        }
        let period = if self.meter.recorder().is_on() {
            RECORDING_PERIOD
        } else {
            PERIOD
        };
        // All open runs, in all stages and lanes, share the timed polls equally.
        let period = period.as_secs_f64() * self.meter.runs() as f64;
        let stride = (self.polls * period / self.span.as_secs_f64()).min(self.polls);
        // The stride is odd, so that it does not fall in step with the batches.
        self.stride = (stride as u32).min(MAX_STRIDE).saturating_sub(1) | 1;
        self.countdown = self.stride;
        if self.stride > 1 && self.meter.may_start_threads() {
            coarse_clock::keep_running();
        }
    }

    fn end_wait(&mut self) {
        let mut times = lock(&self.counters.times);
        let waited = lapse(&mut times.pending_since, self.meter.now());
        times.pending += waited;
        drop(times);
        if let Some(began) = self.wait_began.take() {
            let recorder = self.meter.recorder();
            recorder.record("waiting for data", "wait", began);
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.end_wait();
        self.counters.entered.store(STOPPED, Ordering::Relaxed);
        lock(&self.counters.times).polling_since = None;
        self.meter.return_counters(self.counters.clone());
    }
}
