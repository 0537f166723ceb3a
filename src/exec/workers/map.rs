//! Runs a closure on a window's items, on the pool. The `Crew` decides when, and on how many.

use std::marker::PhantomData;
use std::sync::Arc;

use super::crew::{Crew, Staffing, Worker};
use super::function::{CallContext, WorkerFn, WorkerState};
use super::jobs::{AnyJobs, Jobs};
use crate::exec::window::{Done, Job, ResultSender, Work, typed};
use crate::protocol::{Event, Name, Scope};
use crate::tensor::Buffers;

/// The window driver's handle on the workers of one parallel stage.
pub(crate) struct MapWorkers<In, Out, P> {
    crew: Arc<Crew>,
    /// The crew takes only jobs of the type that it was made for.
    types: PhantomData<fn(In, Out, P)>,
}

impl<In: Send + 'static, Out: Send + 'static, P: Send + 'static> MapWorkers<In, Out, P> {
    pub(crate) fn new<W: Send + 'static>(
        name: &Name,
        function: WorkerFn<In, Out, W>,
        staffing: &Staffing,
        results: ResultSender<Out, P>,
        scope: &Scope,
    ) -> Self {
        let gauge = results.gauge.clone();
        let hire = move || {
            let worker = Mapper {
                function: function.clone(),
                results: results.clone(),
                state: None,
                done: Vec::new(),
            };
            (Box::new(worker) as _, Jobs::<In, P>::boxed())
        };
        Self {
            crew: Crew::new(name, Box::new(hire), staffing, gauge, scope),
            types: PhantomData,
        }
    }
}

impl<In: 'static, Out: 'static, P: 'static> Work<In, Out, P> for MapWorkers<In, Out, P> {
    #[inline]
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>> {
        let mut queue = self.crew.queue();
        queue.push(job);
        self.crew.submit(queue);
        None
    }

    fn flush(&mut self) {
        self.crew.flush();
    }
}

/// One worker. It writes to its results for each item, so it has cache lines of its own.
#[repr(align(128))]
struct Mapper<In, Out, W, P> {
    function: WorkerFn<In, Out, W>,
    state: Option<WorkerState<W>>,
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

    fn map(
        &mut self,
        jobs: &mut dyn AnyJobs,
        name: &Name,
        buffers: &Buffers,
        goes_on: &mut dyn FnMut(usize) -> bool,
    ) {
        let jobs = &mut typed::<Jobs<In, P>>(jobs).0;
        let state = self.state.as_mut().expect("a shift has begun");
        while let Some(mut job) = jobs.pop_front() {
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
