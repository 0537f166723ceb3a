//! Runs a closure on a window's items, on the pool.
//!
//! The window's driver queues each item. A worker takes a chunk of them at a time, as far as there
//! is memory for the results, and hands those to the window together.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError, Weak};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use super::function::{CallContext, WorkerFn, WorkerState};
use super::job_queue::{CHUNK_TIME, GATHER_TIME, JobQueue};
use super::pool::Task;
use crate::error::warning;
use crate::exec::busy::BusyTimer;
use crate::exec::charge::Cost;
use crate::exec::memory::{BudgetShare, ItemSize};
use crate::exec::tuning::WorkerCount;
use crate::exec::window::{Done, Job, ResultSender, Work};
use crate::protocol::{Event, Name, RunGate, Scope};
use crate::sync::{CachePadded, Condvar, Mutex, MutexGuard};
use crate::tensor::Buffers;

/// Inside a chunk, the clock is read after this many items, unless the user has set a budget.
const CLOCK_STRIDE: usize = 16;

/// The workers of one parallel stage.
pub(crate) struct MapWorkers<In, Out, W, P> {
    name: Name,
    function: WorkerFn<In, Out, W>,
    worker_count: Arc<WorkerCount>,
    timer: BusyTimer,
    queue: CachePadded<Mutex<JobQueue<In, P>>>,
    /// Wakes the worker that waits for a chunk to gather.
    gathered: Condvar,
    spare_chunks: Mutex<Vec<WorkerChunk<In, Out, P>>>,
    gate: RunGate,
    buffers: Buffers,
    /// Starts the workers again when a pause ends, or the consumer has freed memory.
    resume_waker: Waker,
    results: ResultSender<Out, P>,
}

/// The jobs that one worker has taken, and their results so far.
struct WorkerChunk<In, Out, P> {
    todo: VecDeque<Job<In, P>>,
    done: Vec<Done<Out, P>>,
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

impl<In, Out, W, P> MapWorkers<In, Out, W, P>
where
    In: Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
    P: Send + 'static,
{
    pub(crate) fn new(
        name: &Name,
        function: &WorkerFn<In, Out, W>,
        worker_count: Arc<WorkerCount>,
        timer: BusyTimer,
        results: ResultSender<Out, P>,
        scope: &Scope,
    ) -> Arc<Self> {
        Arc::new_cyclic(|workers| Self {
            name: name.clone(),
            function: function.clone(),
            worker_count,
            timer,
            queue: CachePadded(Mutex::new(JobQueue::new(scope.epoch))),
            gathered: Condvar::new(),
            spare_chunks: Mutex::default(),
            gate: scope.gate.clone(),
            buffers: scope.buffers.clone(),
            resume_waker: Arc::new(ResumeWaker(workers.clone())).into(),
            results,
        })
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
            todo: VecDeque::new(),
            done: Vec::new(),
            cost: Duration::MAX,
        });
        let mut worker_state = self.function.lend_state();
        let mut queue = self.queue.lock();
        while self.next_chunk(queue, &mut chunk) {
            queue = loop {
                let measured = self.run_chunk(&mut chunk, &mut worker_state);
                let mut queue = self.queue.lock();
                self.record(&mut queue, &measured);
                if !self.must_finish(&queue, &chunk) {
                    break queue;
                }
            };
            queue.end_chunk(&mut chunk.todo);
        }
        self.spare_chunks.lock().push(chunk);
    }

    /// Fills `chunk`, and starts workers for what is left. Returns whether there was one to take.
    fn next_chunk(
        self: &Arc<Self>,
        mut queue: MutexGuard<'_, JobQueue<In, P>>,
        chunk: &mut WorkerChunk<In, Out, P>,
    ) -> bool {
        if queue.should_gather() && !self.is_shut() {
            queue.is_gathering = true;
            let waited = self.gathered.wait_timeout(queue, GATHER_TIME);
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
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
        queue.start_chunk(len, &mut chunk.todo);
        chunk.cost = queue.cost();
        let new_workers = queue.add_workers(room - len, workers);
        drop(queue);
        new_workers.spawn(self);
        true
    }

    /// How many of the queued jobs there is memory for. If none, `resume_waker` will be woken.
    fn room(&self, queue: &JobQueue<In, P>) -> usize {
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
    fn run_chunk(
        &self,
        chunk: &mut WorkerChunk<In, Out, P>,
        worker_state: &mut WorkerState<W>,
    ) -> Measured {
        let (workers, most_time) = (self.worker_count.get(), self.most_time());
        let most_bytes = self
            .results
            .bounds()
            .max_bytes
            .map_or(usize::MAX, |max| max / 8 / workers);
        let is_strict = self.budget().is_some_and(BudgetShare::is_set_by_user);
        let sampler = self.worker_count.sleep.as_ref();
        let mut bytes = 0usize;
        let sample = sampler.and_then(|sampler| sampler.start(chunk.cost));
        let busy = self.timer.start(workers);
        while let Some(mut job) = chunk.todo.pop_front() {
            let call = CallContext {
                tag: &mut job.tag,
                buffers: &self.buffers,
            };
            let result = self.function.call(worker_state, job.epoch, call, job.item);
            let event = Event::of(&self.name, job.tag, result);
            let done = Done::new(job.ticket, event, job.position);
            let done = done.weighed(&self.name, self.function.weigh.as_ref());
            bytes = bytes.saturating_add(done.bytes);
            chunk.done.push(done);
            let reads_clock = is_strict || chunk.done.len().is_multiple_of(CLOCK_STRIDE);
            if self.is_shut() || bytes > most_bytes || (reads_clock && busy.elapsed() > most_time) {
                break;
            }
        }
        let (took, cost) = busy.finish();
        if let Some(share) = self.budget() {
            share.add_workers_cost(cost);
        }
        if let Some(sample) = sample {
            sample.finish(took);
        }
        Measured {
            items: chunk.done.len(),
            took,
            cost,
            depth: self.results.complete(chunk.done.drain(..)),
        }
    }

    fn record(&self, queue: &mut JobQueue<In, P>, measured: &Measured) {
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
    fn must_finish(&self, queue: &JobQueue<In, P>, chunk: &WorkerChunk<In, Out, P>) -> bool {
        let is_bounded = self.results.bounds().max_bytes.is_some()
            || self.budget().is_some_and(BudgetShare::is_set_by_user);
        let is_behind = chunk
            .todo
            .front()
            .is_some_and(|job| job.epoch != queue.epoch);
        is_behind && self.function.on_epoch.is_some() && !is_bounded && !self.gate.is_cancelled()
    }

    /// Wakes as many workers as the queue has chunks for, among its next `most` jobs.
    #[inline]
    fn spawn_workers(self: &Arc<Self>, mut queue: MutexGuard<'_, JobQueue<In, P>>, most: usize) {
        let ends_wait = queue.is_gathering && queue.has_gathered();
        queue.is_gathering &= !ends_wait;
        let new_workers = queue.add_workers(most, self.worker_count.get());
        drop(queue);
        if ends_wait {
            self.gathered.notify_one();
        }
        new_workers.spawn(self);
    }
}

impl<In, Out, W, P> Task for MapWorkers<In, Out, W, P>
where
    In: Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
    P: Send + 'static,
{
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

impl<In, Out, W, P> Work<In, Out, P> for Arc<MapWorkers<In, Out, W, P>>
where
    In: Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
    P: Send + 'static,
{
    #[inline]
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>> {
        let mut queue = self.queue.lock();
        queue.push(job);
        self.spawn_workers(queue, usize::MAX);
        None
    }

    fn flush(&mut self) {
        let mut queue = self.queue.lock();
        queue.is_filling = false;
        self.spawn_workers(queue, usize::MAX);
    }
}

/// Starts one worker, which starts the others. It holds them weakly, so that a gate which never
/// opens again keeps nothing alive.
struct ResumeWaker<In, Out, W, P>(Weak<MapWorkers<In, Out, W, P>>);

impl<In, Out, W, P> Wake for ResumeWaker<In, Out, W, P>
where
    In: Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
    P: Send + 'static,
{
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
