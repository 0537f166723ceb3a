//! Schedules the workers of one parallel stage, whatever its items are.
//!
//! The window's driver queues each item. A worker takes a chunk of them at a time, as far as there
//! is memory for the results, and hands those to the window together.

use std::sync::{Arc, Weak};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use super::job_queue::{CHUNK_TIME, GATHER_TIME, JobQueue};
use super::jobs::AnyJobs;
use super::running::NewWorkers;
use crate::error::warning;
use crate::exec::busy::BusyTimer;
use crate::exec::charge::Cost;
use crate::exec::memory::{BudgetShare, ItemSize};
use crate::exec::pool::Task;
use crate::exec::tuning::WorkerCount;
use crate::exec::window::Gauge;
use crate::protocol::{Name, RunGate, Scope};
use crate::sync::{Bell, CachePadded, Mutex, MutexGuard};
use crate::tensor::Buffers;

/// Inside a chunk, the clock is read after this many items, unless the user has set a budget.
const CLOCK_STRIDE: usize = 16;

/// The part of a worker that knows the stage's function, and the types of its items.
pub(super) trait Worker: Send {
    /// Borrows a state for the function, until `end_shift`.
    fn begin_shift(&mut self);

    fn end_shift(&mut self);

    /// Whether the function has an `on_epoch` hook.
    fn has_hook(&self) -> bool;

    /// The chunk that it has taken.
    fn jobs(&mut self) -> &mut dyn AnyJobs;

    /// Maps its jobs until they run out, or `goes_on` says otherwise, which is told each result's
    /// weight. The results wait for `hand_over`.
    fn map(&mut self, name: &Name, buffers: &Buffers, goes_on: &mut dyn FnMut(usize) -> bool);

    /// Gives the window the results so far, and returns its depth.
    fn hand_over(&mut self) -> u64;
}

pub(super) type Hire = dyn Fn() -> Box<dyn Worker> + Send + Sync;

pub(super) type SharedQueue<J = dyn AnyJobs> = Arc<CachePadded<Mutex<JobQueue<J>>>>;

/// How many workers a stage has, and how long they have worked.
#[derive(Clone)]
pub(crate) struct Staffing {
    pub(crate) count: Arc<WorkerCount>,
    pub(crate) timer: BusyTimer,
}

/// The workers of one parallel stage.
pub(super) struct Crew {
    name: Name,
    hire: Box<Hire>,
    worker_count: Arc<WorkerCount>,
    timer: BusyTimer,
    queue: SharedQueue,
    /// Wakes the worker that waits for a chunk to gather.
    gathered: Bell,
    spare_chunks: Mutex<Vec<WorkerChunk>>,
    gate: RunGate,
    buffers: Buffers,
    /// Starts the workers again when a pause ends, or the consumer has freed memory.
    resume_waker: Waker,
    results: Gauge,
}

/// A worker, with the jobs that it has taken.
struct WorkerChunk {
    worker: Box<dyn Worker>,
    /// The time that an item of it is expected to take.
    cost: Duration,
}

/// What running a chunk has shown.
struct Measured {
    items: usize,
    took: Duration,
    cost: Cost,
    /// The window's depth afterwards.
    depth: u64,
}

impl Crew {
    pub(super) fn new(
        name: &Name,
        hire: Box<Hire>,
        queue: SharedQueue,
        staffing: &Staffing,
        results: Gauge,
        scope: &Scope,
    ) -> Arc<Self> {
        Arc::new_cyclic(|crew| Self {
            name: name.clone(),
            hire,
            worker_count: staffing.count.clone(),
            timer: staffing.timer.clone(),
            queue,
            gathered: Bell::default(),
            spare_chunks: Mutex::default(),
            gate: scope.gate.clone(),
            buffers: scope.buffers.clone(),
            resume_waker: Arc::new(ResumeWaker(crew.clone())).into(),
            results,
        })
    }

    /// No more jobs are coming for now.
    pub(super) fn flush(self: &Arc<Self>) {
        let mut queue = self.queue.lock();
        queue.is_filling = false;
        self.spawn_workers(queue, usize::MAX);
    }

    fn budget(&self) -> Option<&BudgetShare> {
        self.results.bounds().budget.as_deref()
    }

    fn is_shut(&self) -> bool {
        self.gate.pause.is_halted() || self.gate.is_cancelled()
    }

    /// Works until the queue has nothing for this worker, or the gate shuts.
    fn work(self: &Arc<Self>) {
        let Some(_permit) = self.gate.pause.enter() else {
            return;
        };
        let spare = self.spare_chunks.lock().pop();
        let mut chunk = spare.unwrap_or_else(|| WorkerChunk {
            worker: (self.hire)(),
            cost: Duration::MAX,
        });
        chunk.worker.begin_shift();
        let mut queue = self.queue.lock();
        while self.next_chunk(queue, &mut chunk) {
            queue = loop {
                let measured = self.run_chunk(&mut chunk);
                let mut queue = self.queue.lock();
                self.record(&mut queue, &measured);
                if !self.must_finish(&queue, &mut *chunk.worker) {
                    break queue;
                }
            };
            queue.end_chunk(chunk.worker.jobs());
        }
        chunk.worker.end_shift();
        self.spare_chunks.lock().push(chunk);
    }

    /// Fills `chunk`, and starts workers for what is left. Returns whether there was one to take.
    fn next_chunk<'a>(
        self: &'a Arc<Self>,
        mut queue: MutexGuard<'a, JobQueue>,
        chunk: &mut WorkerChunk,
    ) -> bool {
        if queue.should_gather() && !self.is_shut() {
            queue.is_gathering = true;
            self.gathered.wait(queue, GATHER_TIME);
            queue = self.queue.lock();
            queue.end_gathering();
        }
        let workers = self.worker_count.get();
        if self.is_shut() || !queue.needs_worker(workers) {
            return false;
        }
        let room = self.room(&queue);
        let len = queue
            .chunk_len(CHUNK_TIME.min(self.most_time() / 2), workers)
            .min(room);
        if len == 0 {
            queue.is_out_of_memory = true;
            return false;
        }
        queue.start_chunk(len, chunk.worker.jobs());
        chunk.cost = queue.cost();
        let new_workers = queue.add_workers(room - len, workers);
        drop(queue);
        new_workers.spawn(self);
        true
    }

    /// How many of the queued jobs there is memory for. If none, `resume_waker` will be woken.
    fn room(&self, queue: &JobQueue) -> usize {
        let (wanted, max_bytes) = (queue.len() as u64, self.results.bounds().max_bytes);
        let front = queue.front().unwrap_or(0);
        let mut held = 0;
        let room = self.results.poll_room(&self.resume_waker, |usage| {
            let leave_first = match self.results.bounds().ordered {
                true => front,
                // Later jobs may have overtaken this one, so its number can say too little.
                false => front.max(usage.published + queue.unfinished as u64),
            };
            held = leave_first.saturating_sub(usage.taken);
            match (max_bytes, self.budget()) {
                // An eighth is kept for results that their workers have not yet handed over.
                (Some(max), _) if usage.bytes >= max - max / 8 => u64::from(held == 0),
                (_, Some(share)) => share.room(wanted, held, queue.unfinished as u64, queue.size),
                _ => wanted,
            }
        });
        if room == 0
            && max_bytes.is_none()
            && queue.size.is_some()
            && held < self.worker_count.get() as u64
        {
            warn_of_idle_workers(&self.name);
        }
        room as usize
    }

    /// The time after which a chunk is cut short, as its items have proved dearer than expected.
    fn most_time(&self) -> Duration {
        let for_memory = self
            .budget()
            .map(|share| share.time_for_each(self.worker_count.get()));
        for_memory.unwrap_or(Duration::MAX).min(CHUNK_TIME * 4)
    }

    /// Maps the jobs of `chunk` until it is empty or cut short, and hands the results over.
    fn run_chunk(&self, chunk: &mut WorkerChunk) -> Measured {
        let (workers, most_time) = (self.worker_count.get(), self.most_time());
        let most_bytes = self
            .results
            .bounds()
            .max_bytes
            .map_or(usize::MAX, |max| max / 8 / workers);
        let is_strict = self.budget().is_some_and(BudgetShare::is_set_by_user);
        let sampler = self.worker_count.sleep.as_ref();
        let (mut items, mut bytes) = (0usize, 0usize);
        let sample = sampler.and_then(|sampler| sampler.start(chunk.cost));
        let busy = self.timer.start(workers);
        let mut goes_on = |weight| {
            (items, bytes) = (items + 1, bytes.saturating_add(weight));
            let reads_clock = is_strict || items.is_multiple_of(CLOCK_STRIDE);
            !(self.is_shut() || bytes > most_bytes || (reads_clock && busy.elapsed() > most_time))
        };
        chunk.worker.map(&self.name, &self.buffers, &mut goes_on);
        let (took, cost) = busy.finish();
        if let Some(share) = self.budget() {
            share.add_workers_cost(cost);
        }
        if let Some(sample) = sample {
            sample.finish(took);
        }
        Measured {
            items,
            took,
            cost,
            depth: chunk.worker.hand_over(),
        }
    }

    fn record(&self, queue: &mut JobQueue, measured: &Measured) {
        let &Measured {
            items,
            took,
            cost,
            depth,
        } = measured;
        // A model must take the same steps each time, so there every item costs the same.
        let each = if cfg!(all(test, loom)) {
            GATHER_TIME / 2
        } else {
            took / items as u32
        };
        queue.record(items, each, depth as usize);
        queue.size = Some(ItemSize::after(queue.size, items, cost));
    }

    /// Whether the rest of a chunk must stay with its worker. In the queue, it could send another
    /// worker back an epoch, and so make that one run its `on_epoch` hook twice.
    fn must_finish(&self, queue: &JobQueue, worker: &mut dyn Worker) -> bool {
        let is_bounded = self.results.bounds().max_bytes.is_some()
            || self.budget().is_some_and(BudgetShare::is_set_by_user);
        let is_behind = (worker.jobs().front()).is_some_and(|job| job.epoch != queue.epoch);
        is_behind && worker.has_hook() && !is_bounded && !self.gate.is_cancelled()
    }

    /// Wakes as many workers as the queue has chunks for, among its next `most` jobs.
    #[inline]
    pub(super) fn spawn_workers<J: ?Sized>(
        self: &Arc<Self>,
        mut queue: MutexGuard<'_, JobQueue<J>>,
        most: usize,
    ) {
        let ends_wait = queue.is_gathering && queue.has_gathered();
        queue.is_gathering &= !ends_wait;
        let new_workers = queue.add_workers(most, self.worker_count.get());
        drop(queue);
        if ends_wait || !new_workers.is_empty() {
            self.wake(ends_wait, new_workers);
        }
    }

    fn wake(self: &Arc<Self>, ends_wait: bool, new_workers: NewWorkers) {
        if ends_wait {
            self.gathered.ring();
        }
        new_workers.spawn(self);
    }
}

impl Task for Crew {
    fn run(self: Arc<Self>) {
        let _run = self.gate.claim_thread();
        loop {
            self.work();
            // Deciding under the lock means that no new job, and no resume, can be missed.
            let mut queue = self.queue.lock();
            let mut cx = Context::from_waker(&self.resume_waker);
            if !queue.needs_worker(self.worker_count.get())
                || self.gate.poll_open(&mut cx).is_pending()
            {
                queue.running.leave();
                return;
            }
        }
    }
}

/// Starts one worker, which starts the others. It holds them weakly, so that a gate which never
/// opens again keeps nothing alive.
struct ResumeWaker(Weak<Crew>);

impl Wake for ResumeWaker {
    fn wake(self: Arc<Self>) {
        if let Some(workers) = self.0.upgrade() {
            let mut queue = workers.queue.lock();
            queue.is_out_of_memory = false;
            workers.spawn_workers(queue, 1);
        }
    }
}

#[cold]
fn warn_of_idle_workers(stage: &Name) {
    warning!(
        "the memory budget leaves some workers of `{stage}` idle; raise it or, if the items are \
         small, give their size with `max_bytes`"
    );
}
