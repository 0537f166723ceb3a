//! The end of a window that the next stage polls.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::bounds::Bounds;
use super::consumer::Consumer;
use super::driver::Driver;
use super::ledger::Demand;
use super::reader::Reader;
use super::results::ResultSender;
use super::shared::Shared;
use super::slots::{Hand, Slots};
use super::work::Work;
use crate::checkpoint::Position;
use crate::error::Result;
use crate::outlined::Outlined;
use crate::protocol::{Event, Name, Run, Scope, Stage};
use crate::stats::Queue;

/// The consumer's end of a window.
pub struct Window<T: Send + 'static, P: Position> {
    hand: Hand<T, P>,
    position: P,
    consumer: Outlined<Consumer>,
}

impl<T: Send + 'static, P: Position> Window<T, P> {
    /// Opens `upstream` behind a new window, on a thread of its own unless the scope has an executor.
    ///
    /// `work` gets the scope that the upstream is opened with, whose gate is cancelled when the
    /// window is dropped.
    pub(crate) fn open<S, W>(
        name: &Name,
        upstream: &S,
        scope: Scope,
        at: &P,
        bounds: Bounds,
        work: impl FnOnce(ResultSender<T, P>, &Scope) -> Result<W>,
    ) -> Result<Self>
    where
        S: Stage<Position = P>,
        W: Work<S::Item, T, P>,
    {
        let (window, shared, inside) = Self::new(scope, at, bounds);
        let driver = Driver::new(name, shared.clone(), &inside);
        let work = work(ResultSender::new(shared.clone()), &inside)?;
        let mut reader = Box::new(Reader::new(work, shared, at));
        reader.upstream = Some(inside.open(upstream, at)?);
        Driver::spawn(driver, reader, W::IDLE)?;
        Ok(window)
    }

    pub(super) fn new(
        scope: Scope,
        at: &P,
        bounds: Bounds,
    ) -> (Self, Arc<Shared<Slots<T, P>>>, Scope) {
        let mut made = None;
        let (consumer, inside) = Consumer::new(scope, bounds, &mut |terms, depth| {
            made.insert(Arc::new(Shared::new(terms, depth))).clone()
        });
        let window = Self {
            position: at.clone(),
            hand: Hand {
                ready: VecDeque::new(),
                spent: Vec::new(),
            },
            consumer,
        };
        (window, made.expect("a consumer has a window"), inside)
    }
}

impl<T: Send + 'static, P: Position> Run for Window<T, P> {
    type Item = T;
    type Position = P;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<T>> {
        let consumer = &mut *self.consumer;
        ready!(consumer.gate.poll_open(cx));
        let wanted = Demand::after(consumer.taken, demand);
        let has_changed = std::mem::replace(&mut consumer.demand, wanted) != wanted;
        if self.hand.ready.is_empty() {
            consumer.refill(&mut self.hand, cx);
        } else if has_changed {
            consumer.report(&mut self.hand, None);
        }
        let Some(mut slot) = self.hand.ready.pop_front() else {
            return Poll::Pending;
        };
        consumer.taken.add(slot.event.is_epoch_end(), slot.bytes);
        std::mem::swap(&mut self.position, &mut slot.position);
        if std::mem::needs_drop::<P>() {
            self.hand.spent.push(slot.position);
        }
        consumer.until_report -= 1;
        // After the last item that is wanted, the next grant must count from here.
        if consumer.until_report == 0 || demand == 1 {
            consumer.report(&mut self.hand, None);
        }
        Poll::Ready(slot.event)
    }

    #[inline]
    fn save(&self, into: &mut P) {
        into.clone_from(&self.position);
    }

    fn queue(&self) -> Option<Queue> {
        Some(self.consumer.queue())
    }
}

impl<T: Send + 'static, P: Position> Drop for Window<T, P> {
    #[inline(never)]
    fn drop(&mut self) {
        let undelivered = Box::new(std::mem::take(&mut self.hand.ready));
        self.consumer.shared.cancel(undelivered);
    }
}

impl<T: Send + 'static, P: Position> fmt::Debug for Window<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window")
            .field("taken", &self.consumer.taken)
            .finish_non_exhaustive()
    }
}
