//! The jobs of one parallel stage, and the rules for cutting them into chunks.
//!
//! Waking a thread costs as much as many cheap items do. So while the driver is still reading, a
//! worker is woken only for a whole chunk, and the last worker waits a moment for one to gather.

use std::time::Duration;

use super::jobs::{AnyJobs, Jobs};
use super::running::{NewWorkers, RunningWorkers};
use crate::exec::memory::ItemSize;
use crate::exec::window::Job;

/// A chunk is sized to take about this long, if there are jobs enough.
pub(super) const CHUNK_TIME: Duration = Duration::from_micros(800);
/// Less work than this is not worth a wake-up, and is waited for no longer than this.
pub(super) const GATHER_TIME: Duration = Duration::from_micros(400);
const MAX_CHUNK: usize = 1024;
/// After a wait that gathered nothing, so many chunks start without one. The upstream may be slow,
/// or may need the last result before it can give another item.
const GATHER_BACKOFF: u32 = 32;

/// The driver adds to it for each item, and so sees it with the type of its jobs. Workers do not.
pub(super) struct JobQueue<J: ?Sized = dyn AnyJobs> {
    len: usize,
    pub(super) running: RunningWorkers,
    /// How many of those workers have a chunk, and how many jobs those hold.
    busy: usize,
    pub(super) unfinished: usize,
    /// A moving average of the time that an item takes. It is `None` until one has finished.
    cost: Option<Duration>,
    pub(super) size: Option<ItemSize>,
    /// The fewest jobs that are worth waking a worker for.
    least: usize,
    /// The epoch of the last job that was handed out.
    pub(super) epoch: u64,
    /// The driver has added jobs, and has not said that it has stopped.
    pub(super) is_filling: bool,
    /// A worker is waiting for a chunk to gather.
    pub(super) is_gathering: bool,
    gather_backoff: u32,
    /// The next job has to wait for memory.
    pub(super) is_out_of_memory: bool,
    jobs: J,
}

impl<T: Send + 'static, P: Send + 'static> JobQueue<Jobs<T, P>> {
    pub(super) fn new(epoch: u64) -> Self {
        Self {
            jobs: Jobs::new(),
            len: 0,
            running: RunningWorkers::default(),
            busy: 0,
            unfinished: 0,
            cost: None,
            size: None,
            least: 1,
            epoch,
            is_filling: false,
            is_gathering: false,
            gather_backoff: 0,
            is_out_of_memory: false,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, job: Job<T, P>) {
        self.jobs.0.push_back(job);
        (self.len, self.is_filling) = (self.len + 1, true);
    }
}

impl<J: ?Sized> JobQueue<J> {
    /// Whether there is no point in waiting for more jobs.
    #[inline]
    pub(super) fn has_gathered(&self) -> bool {
        self.len >= self.least || !self.is_filling
    }

    /// Counts a new worker for each chunk that has none, among the next `room` jobs.
    #[inline]
    pub(super) fn add_workers(&mut self, room: usize, limit: usize) -> NewWorkers {
        let (jobs, spare) = (self.len.min(room), self.running.count() - self.busy);
        let chunks = match self.is_filling && self.running.count() > 0 {
            _ if self.is_out_of_memory => 0,
            // This is the driver's usual case, so it is spared the division.
            true if jobs < (spare + 1) * self.least || self.running.count() >= limit => 0,
            true => jobs / self.least,
            false => jobs.div_ceil(self.least),
        };
        self.running.add(chunks.saturating_sub(spare), limit)
    }
}

impl JobQueue {
    /// The number of the next job.
    pub(super) fn front(&self) -> Option<u64> {
        self.jobs.front().map(|front| front.number)
    }

    pub(super) fn cost(&self) -> Duration {
        self.cost.unwrap_or(Duration::MAX)
    }

    /// Whether a worker that has no chunk should stay, to take one.
    pub(super) fn needs_worker(&self, limit: usize) -> bool {
        let is_last = self.busy == 0 && !self.is_gathering;
        self.len > 0
            && !self.is_out_of_memory
            && !self.running.exceed(limit)
            && (self.has_gathered() || is_last)
    }

    /// Whether a worker that has no chunk should wait for one to gather.
    pub(super) fn should_gather(&self) -> bool {
        let is_cheap = self.least > 1 && self.gather_backoff == 0;
        is_cheap && !self.has_gathered() && self.busy == 0 && !self.is_gathering
    }

    pub(super) fn end_gathering(&mut self) {
        self.is_gathering = false;
        if self.len <= 1 {
            self.gather_backoff = GATHER_BACKOFF;
        }
    }

    /// How many jobs the next chunk should have, for it to take `time` at most.
    pub(super) fn chunk_len(&self, time: Duration, workers: usize) -> usize {
        let fair = self.len.div_ceil(workers).max(self.least);
        self.jobs_in(time).min(fair).min(self.len)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    fn jobs_in(&self, time: Duration) -> usize {
        let jobs = time.as_nanos() / self.cost().as_nanos().max(1);
        (jobs as usize).clamp(1, MAX_CHUNK)
    }

    /// Moves the first `len` jobs into `chunk`.
    pub(super) fn start_chunk(&mut self, len: usize, chunk: &mut dyn AnyJobs) {
        self.epoch = self.jobs.give(len, chunk);
        self.len -= len;
        (self.busy, self.unfinished) = (self.busy + 1, self.unfinished + len);
        self.gather_backoff = self.gather_backoff.saturating_sub(1);
    }

    /// Notes that `done` jobs have finished, at `cost` each, in a window of `depth`.
    pub(super) fn record(&mut self, done: usize, cost: Duration, depth: usize) {
        self.cost = Some(self.cost.map_or(cost, |average| (average * 3 + cost) / 4));
        // Leave jobs for twice the workers that are busy, or a shallow window would feed only a few.
        self.least = self.jobs_in(GATHER_TIME).min(depth / self.busy / 2).max(1);
        self.unfinished -= done;
        self.is_out_of_memory = false;
    }

    /// Ends a chunk, and takes back the jobs that it did not get to.
    pub(super) fn end_chunk(&mut self, rest: &mut dyn AnyJobs) {
        let returned = self.jobs.take_back(rest);
        (self.busy, self.unfinished) = (self.busy - 1, self.unfinished - returned);
        self.len += returned;
    }
}
