//! The loop that takes items from a window's upstream: all of a driver that knows their types.

use std::sync::Arc;
use std::task::{Context, Poll};

use super::driver::{Progress, Read};
use super::ledger::Allowance;
use super::shared::Shared;
use super::slots::Slots;
use super::work::{Done, Job, Work};
use crate::checkpoint::Position;
use crate::error::Error;
use crate::exec::charge::Charge;
use crate::protocol::{Event, Run};

/// It is written to for each item, so it has cache lines of its own.
#[repr(align(128))]
pub(super) struct Reader<R: Run, W, T> {
    /// Dropped after its last event, to free files and threads early.
    pub(super) upstream: Option<R>,
    work: W,
    /// A position to clone when `spent` has none to reuse.
    blank: R::Position,
    spent: Vec<R::Position>,
    /// This field is dropped last, so that `close` waits until the others have been freed.
    shared: Arc<Shared<Slots<T, R::Position>>>,
}

impl<R: Run<Position: Position>, W, T> Reader<R, W, T> {
    /// A reader that has yet to be given its upstream.
    pub(super) fn new(
        work: W,
        shared: Arc<Shared<Slots<T, R::Position>>>,
        at: &R::Position,
    ) -> Self {
        Self {
            blank: at.clone(),
            upstream: None,
            work,
            spent: Vec::new(),
            shared,
        }
    }
}

impl<R, W, T> Read for Reader<R, W, T>
where
    R: Run<Position: Position>,
    W: Work<R::Item, T, R::Position>,
    T: Send + 'static,
{
    fn read(
        &mut self,
        cx: &mut Context<'_>,
        progress: &mut Progress,
        mut allowance: Allowance,
        charge: &mut Option<Charge<'_>>,
    ) -> bool {
        let Some(upstream) = &mut self.upstream else {
            return true;
        };
        while progress.may_read(cx, charge) {
            let Poll::Ready(event) = upstream.poll(cx, allowance.demand) else {
                break;
            };
            let is_final = event.is_final();
            let mut position = self.spent.pop().unwrap_or_else(|| self.blank.clone());
            upstream.save(&mut position);
            let number = progress.read;
            let done = match event {
                Event::Item(tag, item) => self.work.submit(Job {
                    number,
                    ticket: progress.item_ticket(),
                    epoch: progress.epoch,
                    tag,
                    item,
                    position,
                }),
                Event::Error(error) => Some(Done::new(number, Event::Error(error), position)),
                Event::EpochEnd { last } => {
                    progress.end_epoch();
                    Some(Done::new(number, Event::EpochEnd { last }, position))
                }
            };
            progress.read += 1;
            progress.uncounted += u64::from(done.is_none());
            let needs_positions = std::mem::needs_drop::<R::Position>() && self.spent.is_empty();
            if done.is_none() && progress.uncounted < allowance.jobs && !needs_positions {
                continue;
            }
            let jobs = std::mem::take(&mut progress.uncounted);
            match self.shared.admit(jobs, done, &mut self.spent) {
                Some(more) if !is_final => allowance = more,
                _ => return is_final,
            }
        }
        false
    }

    fn fail(&mut self, ticket: u64, error: Error) {
        let position = self.blank.clone();
        let done = Done::<T, _>::new(ticket, Event::Error(error), position);
        <Shared>::complete(&*self.shared, &mut vec![done]);
    }

    fn flush(&mut self) {
        self.work.flush();
    }

    fn drop_upstream(&mut self) {
        self.upstream = None;
    }
}
