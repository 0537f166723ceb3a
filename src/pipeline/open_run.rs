//! A pipeline's run while it is open, and the point from which it can be opened again.

use std::collections::VecDeque;
use std::task::{Context, Poll};

use crate::error::{Error, catch_panic};
use crate::exec::{CallerTasks, generation};
use crate::protocol::{EmptyPassGuard, Event, Run};

/// An epoch and a position at which a pipeline can be opened.
#[derive(Clone)]
pub(super) struct ResumePoint<P> {
    pub(super) epoch: u64,
    pub(super) position: P,
}

/// A pipeline's open run.
pub(super) struct OpenRun<R: Run> {
    pub(super) run: R,
    /// Set if the pipeline has no threads.
    pub(super) tasks: Option<CallerTasks>,
    /// Tells whether the process has forked since the run was opened.
    pub(super) generation: usize,
    /// An event that was read, but not delivered because a command came in first.
    pub(super) held: Option<Event<R::Item>>,
    /// Epoch ends that were read since the last delivery. They count only once
    /// something is delivered, so that a cancelled poll changes nothing.
    pub(super) crossed: VecDeque<ResumePoint<R::Position>>,
    /// The epoch that `run` is in.
    pub(super) epoch: u64,
    pub(super) passes: EmptyPassGuard,
}

impl<R: Run> OpenRun<R> {
    #[inline(always)]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        if let Some(event) = self.held.take() {
            return Poll::Ready(event);
        }
        let polled = catch_panic(|| {
            let polled = self.run.poll(cx, demand);
            // A task that finishes an item wakes the consumer, whose next poll finds it.
            if let Some(tasks) = &mut self.tasks {
                tasks.poll(cx);
            }
            Ok(polled)
        });
        match polled {
            Ok(Poll::Pending) if self.generation != generation() => Poll::Ready(forked()),
            Ok(polled) => polled,
            Err(panic) => Poll::Ready(Event::Error(panic)),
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

#[cold]
fn forked<T>() -> Event<T> {
    Event::Error(Error::config(
        "this pipeline was running when the process forked, and its threads stayed with the \
         parent; build a new one in the child, and restore a checkpoint into that",
    ))
}
