//! Counts and times what passes from one stage to the next.

use std::fmt;
use std::task::{Context, Poll};

use super::{BatchTags, Event, Name, Run, Scope, Stage, Tag};
use crate::error::Result;
use crate::stats::Probe;

/// The run of `S`, as the stage after it holds it.
pub(crate) type Input<S> = Metered<<S as Stage>::Run>;

pub struct Metered<R> {
    run: R,
    probe: Probe,
}

impl Scope {
    /// Opens the stage before the one that has this scope.
    pub(crate) fn open<S: Stage>(self, stage: &S, at: &S::Position) -> Result<Input<S>> {
        self.open_nth(0, stage, at)
    }

    /// Opens one of several inputs.
    pub(crate) fn open_nth<S: Stage>(
        self,
        slot: usize,
        stage: &S,
        at: &S::Position,
    ) -> Result<Input<S>> {
        let (scope, probe) = self.for_input(slot, stage.name());
        let run = stage.open(scope, at)?;
        Ok(Metered { run, probe })
    }

    /// The scope of an input, and the probe that measures it.
    fn for_input(mut self, slot: usize, name: &Name) -> (Self, Probe) {
        let is_last = self.meter.is(&self.common.control.meter);
        self.meter = self.meter.input(slot, name);
        self.buffers = self.buffers.counting(self.meter.made());
        let probe = Probe::new(self.meter.clone(), is_last);
        (self, probe)
    }
}

impl<R: Run> Run for Metered<R> {
    type Item = R::Item;
    type Position = R::Position;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        let entry = self.probe.enter(&|| self.run.queue());
        let event = match self.run.poll(cx, demand) {
            // Destructuring keeps the tag in registers. Moving it whole costs each stage 10 ns.
            Poll::Ready(Event::Item(Tag { key, index, origin }, item)) => {
                self.probe.leave_with_item(entry);
                return Poll::Ready(Event::Item(Tag { key, index, origin }, item));
            }
            Poll::Ready(Event::Error(error)) => Poll::Ready(Event::Error(error)),
            Poll::Ready(Event::EpochEnd { last }) => Poll::Ready(Event::EpochEnd { last }),
            Poll::Pending => Poll::Pending,
        };
        self.probe.leave(entry, event.is_pending());
        event
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.run.save(into);
    }

    #[inline]
    fn take_more(&mut self, most: usize, items: &mut Vec<R::Item>, tags: &mut BatchTags) {
        let before = items.len();
        self.run.take_more(most, items, tags);
        if items.len() > before {
            self.probe.count(items.len() - before);
        }
    }

    #[inline]
    fn recycle(&mut self, item: R::Item) {
        self.run.recycle(item);
    }
}

impl<R> fmt::Debug for Metered<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metered").finish_non_exhaustive()
    }
}
