//! A pipeline's run while it is open, and the point from which it can be opened again.

use std::collections::VecDeque;
use std::task::{Context, Poll};

use crate::error::{Error, catch_panic};
use crate::exec::CallerTasks;
use crate::protocol::{EmptyPassGuard, Event, Run};

/// An epoch and a position at which a pipeline can be opened.
#[derive(Clone)]
pub(super) struct ResumePoint<P> {
    pub(super) epoch: u64,
    pub(super) position: P,
}

/// An event of the last stage that is not an item.
pub(super) enum Interruption {
    Error(Error),
    EpochEnd { last: bool },
}

/// A pipeline's open run.
pub(super) struct OpenRun<R: Run> {
    pub(super) run: R,
    /// Set if the pipeline has no threads.
    pub(super) tasks: Option<CallerTasks>,
    /// What was read last, if it is no item, until it is delivered. A command may come in first.
    pub(super) interruption: Option<Interruption>,
    /// The same for an item. Returning it through each call would copy it, and those copies stall
    /// the processor for longer than a cheap stage takes.
    pub(super) item: Option<R::Item>,
    /// Epoch ends that were read since the last delivery. They count only once
    /// something is delivered, so that a cancelled poll changes nothing.
    pub(super) crossed: VecDeque<ResumePoint<R::Position>>,
    /// The epoch that `run` is in.
    pub(super) epoch: u64,
    pub(super) passes: EmptyPassGuard,
}

impl<R: Run> OpenRun<R> {
    /// Reads the next event, unless one is still to be delivered.
    #[inline(always)]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>, demand: u64) {
        if self.item.is_none() && self.interruption.is_none() {
            let polled = catch_panic(|| {
                match self.run.poll(cx, demand) {
                    Poll::Ready(Event::Item(_, item)) => {
                        self.item = Some(item);
                    }
                    Poll::Ready(Event::Error(error)) => {
                        self.interruption = Some(Interruption::Error(error))
                    }
                    Poll::Ready(Event::EpochEnd { last }) => {
                        self.interruption = Some(Interruption::EpochEnd { last })
                    }
                    Poll::Pending => {}
                }
                // A task that finishes an item wakes the consumer, whose next poll finds it.
                if let Some(tasks) = &mut self.tasks {
                    tasks.poll(cx);
                }
                Ok(())
            });
            if let Err(panic) = polled {
                self.interruption = Some(Interruption::Error(panic));
            }
        }
    }

    /// Moves `resume_point` to just after the event that was read last.
    #[inline]
    pub(super) fn commit(&mut self, resume_point: &mut ResumePoint<R::Position>) {
        if !self.crossed.is_empty() {
            self.crossed.clear();
        }
        self.passes.saw_item();
        resume_point.epoch = self.epoch;
        self.run.save(&mut resume_point.position);
    }
}
