//! Runs a closure on a window's items, on the pool.
//!
//! The window's driver queues each item. A worker takes a chunk of them at a time, sized by what
//! items have cost so far, so that cheap items share one lock and one wake-up.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use super::function::{CallContext, WorkerFn, WorkerState};
use super::pool::Task;
use super::running::RunningWorkers;
use crate::exec::busy::BusyTimer;
use crate::exec::tuning::WorkerCount;
use crate::exec::window::{Done, Job, ResultSender, Work};
use crate::protocol::{Event, Name, RunGate, Scope};
use crate::sync::{CachePadded, Mutex};
use crate::tensor::Buffers;

/// A chunk is sized to take about this long: enough to dwarf a wake-up.
const CHUNK_TIME: Duration = Duration::from_micros(800);
const MAX_CHUNK: usize = 1024;
/// Inside a chunk, the clock is read after this many items.
const CLOCK_STRIDE: usize = 16;

/// The workers of one parallel stage.
pub(crate) struct MapWorkers<In, Out, W, P> {
    name: Name,
    function: WorkerFn<In, Out, W>,
    worker_count: Arc<WorkerCount>,
    timer: BusyTimer,
    queue: CachePadded<Mutex<Queue<In, Out, P>>>,
    gate: RunGate,
    buffers: Buffers,
    /// Starts the workers again when a pause ends.
    resume_waker: Waker,
    results: ResultSender<Out, P>,
}

struct Queue<In, Out, P> {
    jobs: VecDeque<Job<In, P>>,
    running: RunningWorkers,
    /// A moving average of the time that an item takes.
    cost: Duration,
    /// The epoch of the last job handed out.
    epoch: u64,
    spare_chunks: Vec<WorkerChunk<In, Out, P>>,
}

/// The jobs that one worker has taken, and their results so far.
struct WorkerChunk<In, Out, P> {
    todo: VecDeque<Job<In, P>>,
    done: Vec<Done<Out, P>>,
    /// The time that an item of it is expected to take.
    cost: Duration,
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
        let queue = Queue {
            jobs: VecDeque::new(),
            running: RunningWorkers::default(),
            cost: Duration::MAX,
            epoch: scope.epoch,
            spare_chunks: Vec::new(),
        };
        Arc::new_cyclic(|workers| Self {
            name: name.clone(),
            function: function.clone(),
            worker_count,
            timer,
            queue: CachePadded(Mutex::new(queue)),
            gate: scope.gate.clone(),
            buffers: scope.buffers.clone(),
            resume_waker: Arc::new(ResumeWaker(workers.clone())).into(),
            results,
        })
    }

    /// Works until the queue is empty, the gate shuts, or there are too many workers.
    fn work(&self) {
        let permit = self.gate.pause.enter();
        let mut chunk = self
            .queue
            .lock()
            .spare_chunks
            .pop()
            .unwrap_or_else(|| WorkerChunk {
                todo: VecDeque::new(),
                done: Vec::new(),
                cost: Duration::MAX,
            });
        if permit.is_some() {
            let (mut worker_state, mut cost) = (self.function.lend_state(), None);
            while self.next_chunk(&mut chunk, cost) {
                cost = Some(self.run_chunk(&mut chunk, &mut worker_state));
            }
        }
        self.queue.lock().spare_chunks.push(chunk);
    }

    /// Records the last chunk's cost, and fills `chunk` with the next. Returns whether there is
    /// one.
    fn next_chunk(&self, chunk: &mut WorkerChunk<In, Out, P>, cost: Option<Duration>) -> bool {
        if self.gate.is_cancelled() {
            chunk.todo.clear();
            return false;
        }
        let mut queue = self.queue.lock();
        if let Some(cost) = cost {
            queue.cost = match queue.cost {
                Duration::MAX => cost,
                average => (average * 3 + cost) / 4,
            };
        }
        // Put the rest of an interrupted chunk back in the queue, unless that could send another
        // worker back an epoch, and so make it run its `on_epoch` hook twice.
        match chunk.todo.front() {
            Some(job) if job.epoch != queue.epoch => return true,
            _ => chunk
                .todo
                .drain(..)
                .rev()
                .for_each(|job| queue.jobs.push_front(job)),
        }
        let workers = self.worker_count.get();
        if self.gate.pause.is_halted() || queue.running.exceed(workers) {
            return false;
        }
        chunk.cost = queue.cost;
        let by_cost = (CHUNK_TIME.as_nanos() / queue.cost.as_nanos().max(1)) as usize;
        let len = by_cost
            .clamp(1, MAX_CHUNK)
            .min(queue.jobs.len().div_ceil(workers));
        chunk.todo.extend(queue.jobs.drain(..len));
        chunk
            .todo
            .back()
            .map(|job| queue.epoch = job.epoch)
            .is_some()
    }

    /// Maps the jobs of `chunk` until it is empty or interrupted. Returns the mean time per item.
    fn run_chunk(
        &self,
        chunk: &mut WorkerChunk<In, Out, P>,
        worker_state: &mut WorkerState<W>,
    ) -> Duration {
        let sampler = self.worker_count.sleep.as_ref();
        let sample = sampler.and_then(|sampler| sampler.start(chunk.cost));
        let busy = self.timer.start(self.worker_count.get());
        while let Some(mut job) = chunk.todo.pop_front() {
            let call = CallContext {
                tag: &mut job.tag,
                buffers: &self.buffers,
            };
            let result = self.function.call(worker_state, job.epoch, call, job.item);
            let event = Event::of(&self.name, job.tag, result);
            chunk.done.push(Done::new(job.ticket, event, job.position));
            let overran = || busy.elapsed() > CHUNK_TIME * 4;
            let is_shut = self.gate.pause.is_halted() || self.gate.is_cancelled();
            if is_shut || (chunk.done.len().is_multiple_of(CLOCK_STRIDE) && overran()) {
                break;
            }
        }
        let took = busy.finish();
        if let Some(sample) = sample {
            sample.finish(took);
        }
        let cost = took / chunk.done.len() as u32;
        self.results.complete(chunk.done.drain(..));
        cost
    }

    /// Queues `job` and starts a worker for it. With no job, starts a worker for each queued one.
    #[inline]
    fn spawn_workers(self: &Arc<Self>, job: Option<Job<In, P>>) {
        let mut queue = self.queue.lock();
        let wanted = if job.is_some() { 1 } else { queue.jobs.len() };
        if let Some(job) = job {
            queue.jobs.push_back(job);
        }
        let new_workers = queue.running.add(wanted, self.worker_count.get());
        drop(queue);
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
    fn run(&self) {
        loop {
            self.work();
            // Deciding under the lock means that no new job, and no resume, can be missed.
            let mut queue = self.queue.lock();
            let mut cx = Context::from_waker(&self.resume_waker);
            let is_needed =
                !queue.jobs.is_empty() && !queue.running.exceed(self.worker_count.get());
            if !is_needed || self.gate.poll_open(&mut cx).is_pending() {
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
        self.spawn_workers(Some(job));
        None
    }
}

/// Restarts the workers after a pause. It holds them weakly, so that a gate which never opens again
/// keeps nothing alive.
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
            workers.spawn_workers(None);
        }
    }
}
