//! Runs a closure on a window's items, on the pool. The `Crew` decides when, and on how many.

use std::sync::Arc;

use super::crew::{Crew, SharedQueue, Staffing, Worker};
use super::function::{CallContext, WorkerFn, WorkerState};
use super::job_queue::JobQueue;
use super::jobs::{AnyJobs, Jobs};
use crate::exec::window::{Done, Job, ResultSender, Work};
use crate::protocol::{Event, Name, Scope};
use crate::sync::{CachePadded, Mutex};
use crate::tensor::Buffers;

/// The most items that are worked on together. A chunk cannot be cut short among them.
const RUN: usize = 128;

/// The window driver's handle on the workers of one parallel stage.
pub(crate) struct MapWorkers<In, P> {
    queue: SharedQueue<Jobs<In, P>>,
    crew: Arc<Crew>,
}

impl<In: Send + 'static, P: Send + 'static> MapWorkers<In, P> {
    pub(crate) fn new<Out: Send + 'static, W: Send + 'static>(
        name: &Name,
        function: WorkerFn<In, Out, W>,
        staffing: &Staffing,
        results: ResultSender<Out, P>,
        scope: &Scope,
    ) -> Self {
        let gauge = results.gauge.clone();
        let hire = move || -> Box<dyn Worker> {
            Box::new(Mapper {
                function: function.clone(),
                results: results.clone(),
                state: None,
                jobs: Jobs::new(),
                done: Vec::new(),
            })
        };
        let queue = Arc::new(CachePadded(Mutex::new(JobQueue::new(scope.epoch))));
        let crew = Crew::new(name, Box::new(hire), queue.clone(), staffing, gauge, scope);
        Self { queue, crew }
    }
}

impl<In: Send + 'static, Out, P: Send + 'static> Work<In, Out, P> for MapWorkers<In, P> {
    #[inline]
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>> {
        let mut queue = self.queue.lock();
        queue.push(job);
        self.crew.spawn_workers(queue, usize::MAX);
        None
    }

    fn flush(&mut self) {
        self.crew.flush();
    }
}

/// One worker. It is written to for each item, so it has cache lines of its own.
#[repr(align(128))]
struct Mapper<In, Out, W, P> {
    function: WorkerFn<In, Out, W>,
    state: Option<WorkerState<W>>,
    jobs: Jobs<In, P>,
    done: Vec<Done<Out, P>>,
    results: ResultSender<Out, P>,
}

impl<In, Out, W, P> Worker for Mapper<In, Out, W, P>
where
    In: Send + 'static,
    Out: Send + 'static,
    W: Send + 'static,
    P: Send + 'static,
{
    fn begin_shift(&mut self) {
        self.state = Some(self.function.lend_state());
    }

    fn end_shift(&mut self) {
        self.state = None;
    }

    fn has_hook(&self) -> bool {
        self.function.has_hook()
    }

    fn jobs(&mut self) -> &mut dyn AnyJobs {
        &mut self.jobs
    }

    fn map(&mut self, name: &Name, buffers: &Buffers, goes_on: &mut dyn FnMut(usize) -> bool) {
        while let Some(together) = self.function.together()
            && self.jobs.0.len() > 1
            && let mut run = self
                .jobs
                .0
                .iter_mut()
                .take(RUN)
                .map(|job| (&mut job.tag, &job.item))
            && let Some(results) = together(&mut run)
        {
            let mut is_cut_short = false;
            for (job, result) in self.jobs.0.drain(..results.len()).zip(results) {
                (self.done).push(Done::new(
                    job.ticket,
                    Event::Item(job.tag, result),
                    job.position,
                ));
                is_cut_short |= !goes_on(0);
            }
            if is_cut_short {
                return;
            }
        }
        let state = self.state.as_mut().expect("a shift has begun");
        while let Some(mut job) = self.jobs.0.pop_front() {
            let tag = &mut job.tag;
            let call = CallContext { tag, buffers };
            let result = self.function.call(state, job.epoch, call, job.item);
            let done = Done::new(job.ticket, Event::of(name, job.tag, result), job.position);
            let done = done.weighed(name, self.function.weigh());
            let bytes = done.bytes;
            self.done.push(done);
            if !goes_on(bytes) {
                break;
            }
        }
    }

    fn hand_over(&mut self) -> u64 {
        self.results.complete(&mut self.done)
    }
}
