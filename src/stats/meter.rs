//! One stage's running totals. They outlast its runs, and lanes share them.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::busy::BusyTime;
use super::clock::Clock;
use super::counters::PollCounters;
use super::lock::lock;
use super::recorder::Recorder;
use super::role::Role;
use super::snapshot::Snapshot;

/// A handle on one stage's totals. The default is a new pipeline's root: its trainer.
#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<Node>);

#[derive(Default)]
struct Node {
    name: Arc<str>,
    /// Which of the next stage's inputs this is.
    slot: usize,
    common: Arc<Common>,
    /// The bytes of all the tensors that the stage has made.
    made: Arc<AtomicU64>,
    totals: Mutex<StageTotals>,
}

/// What the stages of one pipeline share.
#[derive(Default)]
struct Common {
    clock: Clock,
    recorder: Recorder,
    runs: AtomicUsize,
    /// The coarse clock must not be started, as it is a thread.
    is_threadless: AtomicBool,
}

#[derive(Default)]
struct StageTotals {
    role: Role,
    workers: usize,
    /// How many items go into each of the stage's own, if it groups them.
    group: Option<usize>,
    skipped: u64,
    /// The busy time of each run that may still be working, and the sum of those that have ended.
    busy: Vec<BusyTime>,
    busy_before: Duration,
    counters: Vec<Arc<PollCounters>>,
    /// The entries of `counters` that no run is using.
    spare: Vec<Arc<PollCounters>>,
    inputs: Vec<Meter>,
}

impl Meter {
    /// The meter of this stage's input number `slot`. It is created on first use.
    pub(crate) fn input(&self, slot: usize, name: &Arc<str>) -> Self {
        let inputs = &mut lock(&self.0.totals).inputs;
        let is_it = |input: &&Self| input.0.slot == slot && input.0.name == *name;
        inputs.iter().find(is_it).cloned().unwrap_or_else(|| {
            let input = Self(Arc::new(Node {
                name: name.clone(),
                slot,
                common: self.0.common.clone(),
                made: Arc::default(),
                totals: Mutex::default(),
            }));
            inputs.push(input.clone());
            input
        })
    }

    /// Whether this and `other` are handles on the same stage.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    /// The time for which the pipeline has run.
    pub(crate) fn now(&self) -> Duration {
        self.time_at(Instant::now())
    }

    /// Like `now`, for a caller that has just read the real clock.
    pub(crate) fn time_at(&self, instant: Instant) -> Duration {
        self.0.common.clock.at(instant)
    }

    /// Starts or stops the pipeline's clock. Calls must not overlap.
    pub(crate) fn set_running(&self, runs: bool) {
        self.0.common.clock.set_running(runs);
    }

    /// Forgets the stages before this one, and resets the pipeline's clock.
    pub(crate) fn clear(&self) {
        lock(&self.0.totals).inputs.clear();
        self.0.common.clock.clear();
    }

    pub(crate) fn forbid_threads(&self) {
        self.0.common.is_threadless.store(true, Ordering::Relaxed);
    }

    pub(super) fn may_start_threads(&self) -> bool {
        !self.0.common.is_threadless.load(Ordering::Relaxed)
    }

    pub(crate) fn describe(&self, role: Role, workers: usize) {
        let mut totals = lock(&self.0.totals);
        (totals.role, totals.workers) = (role, workers);
    }

    pub(crate) fn set_group(&self, size: usize) {
        lock(&self.0.totals).group = Some(size);
    }

    pub(crate) fn count_skipped(&self) {
        lock(&self.0.totals).skipped += 1;
    }

    /// Where the stage's buffer pool adds up the bytes that it lends.
    pub(crate) fn made(&self) -> &Arc<AtomicU64> {
        &self.0.made
    }

    /// Starts a count of busy time for one run. It counts towards this stage's total.
    pub(crate) fn new_busy_time(&self) -> BusyTime {
        let (now, totals) = (self.now(), &mut *lock(&self.0.totals));
        for ended in totals.busy.extract_if(.., |busy| busy.is_finished()) {
            totals.busy_before += ended.total_at(now);
        }
        let busy = BusyTime::default();
        totals.busy.push(busy.clone());
        busy
    }

    pub(super) fn recorder(&self) -> &Recorder {
        &self.0.common.recorder
    }

    pub(super) fn lend_counters(&self) -> Arc<PollCounters> {
        self.0.common.runs.fetch_add(1, Ordering::Relaxed);
        let mut totals = lock(&self.0.totals);
        totals.spare.pop().unwrap_or_else(|| {
            let counters = Arc::<PollCounters>::default();
            totals.counters.push(counters.clone());
            counters
        })
    }

    pub(super) fn return_counters(&self, counters: Arc<PollCounters>) {
        self.0.common.runs.fetch_sub(1, Ordering::Relaxed);
        lock(&self.0.totals).spare.push(counters);
    }

    /// How many runs are open in the whole pipeline.
    pub(super) fn runs(&self) -> usize {
        self.0.common.runs.load(Ordering::Relaxed)
    }

    pub(super) fn read(&self) -> Snapshot {
        let totals = lock(&self.0.totals);
        let now = self.now();
        let busy = totals.busy.iter().map(|busy| busy.total_at(now));
        let mut snapshot = Snapshot {
            name: self.0.name.clone(),
            role: totals.role,
            workers: totals.workers.max(1),
            group: totals.group.unwrap_or(1),
            skipped: totals.skipped,
            work: totals.busy_before + busy.sum::<Duration>(),
            made: self.0.made.load(Ordering::Relaxed),
            ..Snapshot::default()
        };
        for counters in &totals.counters {
            counters.add_to(&mut snapshot, now);
        }
        snapshot.inputs = totals.inputs.iter().map(Self::read).collect();
        snapshot
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Meter").field(&self.name()).finish()
    }
}
