//! The consumer's poll: where the stages, the controller and the checkpoint meet.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::Pipeline;
use crate::control::{Delivery, Turn};
use crate::error::{Error, Result, guard};
use crate::exec::is_pool_thread;
use crate::stage::{Budget, Event, Outlook, Passes, Run, Stage};

/// A place that a pipeline can be opened at.
#[derive(Clone)]
pub(super) struct Mark<P> {
    pub(super) epoch: u64,
    pub(super) position: P,
}

/// A pipeline's open run.
pub(super) struct Session<R: Run> {
    run: R,
    /// Read, but a command came in before it could be delivered.
    held: Option<Event<R::Item>>,
    /// Epoch ends that were read since the last delivery. They count only once
    /// something is delivered, so that a cancelled poll changes nothing.
    crossed: VecDeque<Mark<R::Position>>,
    /// The epoch that `run` is in.
    epoch: u64,
    passes: Passes,
}

/// How far a poll may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    AllEpochs,
    ThisEpoch,
}

/// The outcome of a poll.
pub(super) enum Step<T> {
    Item(Result<T>),
    EpochEnd,
    /// At the limit, or over.
    Halt,
}

impl<T> Step<T> {
    #[inline]
    pub(super) fn into_item(self) -> Option<Result<T>> {
        match self {
            Self::Item(item) => Some(item),
            Self::EpochEnd | Self::Halt => None,
        }
    }
}

impl<S: Stage> Pipeline<S> {
    /// Opens the run, unless it is open, or nothing is left to read.
    #[cold]
    pub(super) fn open(&mut self) -> Result<()> {
        self.check_settings()?;
        if self.session.is_some() || guard(|| Ok(self.outlook().is_over()))? {
            return Ok(());
        }
        self.settings.begun = true;
        self.settings.control.open();
        tracing::debug!(target: "feedrail", epoch = self.mark.epoch, "open");
        let mut scope = self.scope();
        scope.budget = Arc::new(Budget {
            bytes: self.settings.memory_budget,
            ..Budget::default()
        });
        scope.inline = is_pool_thread();
        self.session = Some(Session {
            run: guard(|| scope.open(&self.stage, &self.mark.position))?,
            held: None,
            crossed: VecDeque::new(),
            epoch: self.mark.epoch,
            passes: Passes::default(),
        });
        Ok(())
    }

    pub(super) fn check_settings(&self) -> Result<()> {
        let mistake = self
            .settings
            .mistake
            .clone()
            .or_else(|| self.stage.outline().flaw);
        mistake.map_or(Ok(()), |mistake| Err(Error::config(mistake)))
    }

    #[inline]
    pub(super) fn poll_step(&mut self, cx: &mut Context<'_>, reach: Reach) -> Poll<Step<S::Item>> {
        loop {
            let step = match self.settings.control.take_turn(cx.waker()) {
                Turn::Go(demand) => std::task::ready!(self.play_turn(cx, demand, reach)),
                Turn::Wait => return Poll::Pending,
                Turn::AtLimit => Some(self.halt_at_limit()),
                Turn::Over => {
                    self.session = None;
                    Some(Step::Halt)
                }
            };
            if let Some(step) = step {
                return Poll::Ready(step);
            }
        }
    }

    #[cold]
    fn halt_at_limit(&mut self) -> Step<S::Item> {
        let outlook = self.outlook();
        if outlook.total() == Some(0) && self.check_settings().is_ok() {
            self.settings
                .control
                .finish(self.mark.epoch + outlook.epochs());
            self.session = None;
        }
        Step::Halt
    }

    /// Always ends the turn. Returns `None` if another is needed.
    #[inline]
    fn play_turn(
        &mut self,
        cx: &mut Context<'_>,
        demand: u64,
        reach: Reach,
    ) -> Poll<Option<Step<S::Item>>> {
        let Some(session) = &mut self.session else {
            return Poll::Ready(self.open_in_turn());
        };
        let control = &self.settings.control;
        if reach == Reach::ThisEpoch
            && let Some(next) = session.crossed.front().map(|mark| mark.epoch)
        {
            let end = control
                .deliver(Delivery::EpochEnd { next })
                .then(|| session.crossed.pop_front());
            return Poll::Ready(end.flatten().map(|mark| {
                self.mark = mark;
                Step::EpochEnd
            }));
        }
        let Poll::Ready(event) = session.poll(cx, demand) else {
            control.yield_turn();
            return Poll::Pending;
        };
        let delivery = match event {
            Event::Item(..) => Delivery::Item {
                epoch: session.epoch,
            },
            Event::Error(_) => Delivery::Failure,
            Event::EpochEnd { last: true } => Delivery::Finish {
                epochs: session.epoch + 1,
            },
            Event::EpochEnd { last: false } => {
                self.cross_epoch_end();
                return Poll::Ready(None);
            }
        };
        if !control.deliver(delivery) {
            session.held = Some(event);
            return Poll::Ready(None);
        }
        Poll::Ready(Some(match event {
            Event::Item(_, item) => {
                session.commit(&mut self.mark);
                Step::Item(Ok(item))
            }
            Event::Error(error) => {
                self.session = None;
                Step::Item(Err(error.fatal()))
            }
            Event::EpochEnd { .. } => {
                session.epoch += 1;
                session.commit(&mut self.mark);
                self.session = None;
                Step::Halt
            }
        }))
    }

    #[cold]
    fn open_in_turn(&mut self) -> Option<Step<S::Item>> {
        let opened = self.open();
        let control = &self.settings.control;
        match opened {
            Ok(()) if self.session.is_some() => {
                control.yield_turn();
                None
            }
            Ok(()) => {
                let epochs = self.mark.epoch;
                control
                    .deliver(Delivery::Finish { epochs })
                    .then_some(Step::Halt)
            }
            Err(error) => control
                .deliver(Delivery::Failure)
                .then_some(Step::Item(Err(error))),
        }
    }

    #[cold]
    fn cross_epoch_end(&mut self) {
        let is_endless = self.outlook().epochs() == Outlook::ENDLESS;
        if let Some(session) = &mut self.session {
            if let Err(error) = session.passes.saw_end(session.epoch, is_endless) {
                session.held = Some(Event::Error(error));
            }
            tracing::debug!(target: "feedrail", epoch = session.epoch, "end of an epoch");
            session.epoch += 1;
            let mut mark = self.mark.clone();
            mark.epoch = session.epoch;
            session.run.save(&mut mark.position);
            session.crossed.push_back(mark);
        }
        self.settings.control.yield_turn();
    }
}

impl<R: Run> Session<R> {
    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        if let Some(event) = self.held.take() {
            return Poll::Ready(event);
        }
        let polled = guard(|| Ok(self.run.poll(cx, demand)));
        polled.unwrap_or_else(|panic| Poll::Ready(Event::Error(panic)))
    }

    /// Moves `mark` to just after the event that was read last.
    #[inline]
    fn commit(&mut self, mark: &mut Mark<R::Position>) {
        if !self.crossed.is_empty() {
            self.crossed.clear();
        }
        self.passes.saw_item();
        mark.epoch = self.epoch;
        self.run.save(&mut mark.position);
    }
}
