//! The consumer's poll: where the stages, the controller and the checkpoint meet.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::open_run::{Interruption, OpenRun};
use super::{Pipeline, Settings};
use crate::control::{Delivery, PollDecision};
use crate::error::{Error, Result, catch_panic};
use crate::exec::{CallerTasks, Cooperation, is_pool_thread, resident_bytes};
use crate::protocol::{
    Common, EmptyPassGuard, Growth, MemoryBudget, Properties, Remaining, Run, Scope, Stage,
    Threads, is_drain_marker,
};
use crate::sync::{ProcessOwned, time_slice};

/// How far a poll may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EpochLimit {
    AllEpochs,
    ThisEpoch,
}

/// The outcome of a poll.
pub(super) enum Step<T> {
    Item(Result<T>),
    EpochEnd,
    /// The pipeline is at its limit, or is over.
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

impl Settings {
    /// Notes that a run opens, and returns its scope, with its tasks if it has no threads.
    fn begin(&mut self, epoch: u64) -> (Scope, Option<CallerTasks>) {
        self.begun = true;
        self.control.open();
        tracing::debug!(target: "feedrail", epoch, "open");
        if self.memory_budget.is_some() && self.growth.is_none() {
            self.growth = resident_bytes().map(|resident| Growth::new(resident).into());
        }
        let common = Common {
            is_exact: self.is_exact,
            budget: Arc::new(MemoryBudget {
                bytes: self.memory_budget,
                growth: self.growth.clone(),
                ..MemoryBudget::default()
            }),
            ..Common::of(&self.control)
        };
        let mut scope = Scope::new(common, self.seed, epoch, self.min_epochs);
        if is_pool_thread() {
            scope.threads = Threads::Inline;
        }
        self.cooperation.is_threadless = self.is_threadless;
        let tasks = self.is_threadless.then(|| {
            let (tasks, executor) = CallerTasks::new();
            scope.threads = Threads::Caller(executor);
            scope.meter.forbid_threads();
            tasks
        });
        (scope, tasks)
    }

    /// Fails if a setting is wrong, here or in the `stages`.
    pub(super) fn check(&mut self, stages: &dyn Fn() -> Properties) -> Result<()> {
        // The properties include every source's identity, so they are too costly to build each
        // time.
        if !self.is_checked && self.config_error.is_none() {
            let properties = stages();
            let unshared = properties.unshared_in_a_job();
            self.config_error = properties.config_error.or(unshared);
            self.is_exact = properties.exact && !properties.is_unsaved;
            self.is_checked = true;
        }
        match &self.config_error {
            Some(message) => Err(Error::config(message.clone())),
            None => Ok(()),
        }
    }

    /// Ends the poll that has tried to open a run in `epoch`. Returns `None` if another is needed.
    fn end_opening_poll(&self, is_open: Result<bool>, epoch: u64) -> Option<Step<()>> {
        let (delivery, step) = match is_open {
            Ok(true) => {
                self.control.end_empty_poll();
                return None;
            }
            Ok(false) => (Delivery::Finish { epochs: epoch }, Step::Halt),
            Err(error) => (Delivery::Failure, Step::Item(Err(error))),
        };
        self.control.deliver(delivery).then_some(step)
    }

    /// Delivers what has ended a run in `epoch`, unless a command has come in first.
    fn deliver_last(&self, last: &Interruption, epoch: u64) -> Option<Delivery> {
        let delivery = match last {
            Interruption::Error(error) if is_drain_marker(error) => Delivery::Drained,
            Interruption::Error(_) => Delivery::Failure,
            Interruption::EpochEnd { .. } if !self.is_exact && self.control.gate.drain.is_set() => {
                Delivery::Drained
            }
            Interruption::EpochEnd { .. } => Delivery::Finish { epochs: epoch + 1 },
        };
        self.control.deliver(delivery).then_some(delivery)
    }
}

fn last_step(last: Interruption, delivery: Delivery) -> Step<()> {
    match (last, delivery) {
        (Interruption::Error(error), Delivery::Failure) => Step::Item(Err(error.fatal())),
        _ => Step::Halt,
    }
}

fn log_end_of(epoch: u64) {
    tracing::debug!(target: "feedrail", epoch, "end of an epoch");
}

impl<S: Stage> Pipeline<S> {
    /// Opens the run, unless it is open, or nothing is left to read.
    #[cold]
    pub(super) fn open(&mut self) -> Result<()> {
        self.check_settings()?;
        if self.open_run.is_some() {
            return Ok(());
        }
        let remaining = catch_panic(|| Ok(self.remaining_epochs()))?;
        self.settings.control.expect(remaining.steps());
        if remaining.is_over() {
            return Ok(());
        }
        let (scope, tasks) = self.settings.begin(self.resume_point.epoch);
        self.open_run = Some(ProcessOwned::new(OpenRun {
            run: catch_panic(|| scope.open(&*self.stage, &self.resume_point.position))?,
            tasks,
            interruption: None,
            item: None,
            crossed: VecDeque::new(),
            epoch: self.resume_point.epoch,
            passes: EmptyPassGuard::default(),
        }));
        Ok(())
    }

    pub(super) fn check_settings(&mut self) -> Result<()> {
        self.settings.check(&|| self.stage.properties())
    }

    #[inline]
    pub(super) fn poll_step(
        &mut self,
        cx: &mut Context<'_>,
        epoch_limit: EpochLimit,
    ) -> Poll<Step<S::Item>> {
        if self.settings.control.is_inherited() {
            self.leave_parent();
        }
        std::task::ready!(self.settings.cooperation.poll_turn(cx));
        let (step, is_out_of_time) = time_slice::limited(|| self.poll_controlled(cx, epoch_limit));
        if step.is_ready() {
            Cooperation::count_item(cx);
        } else if is_out_of_time {
            self.settings.cooperation.yield_now(cx);
        }
        Poll::Ready(match std::task::ready!(step) {
            Step::Item(Ok(())) => {
                let item = self.open_run.as_mut().and_then(|run| run.item.take());
                Step::Item(Ok(
                    item.expect("the run keeps an item until it is delivered")
                ))
            }
            Step::Item(Err(error)) => Step::Item(Err(error)),
            Step::EpochEnd => Step::EpochEnd,
            Step::Halt => Step::Halt,
        })
    }

    #[inline(always)]
    fn poll_controlled(&mut self, cx: &mut Context<'_>, epoch_limit: EpochLimit) -> Poll<Step<()>> {
        loop {
            let step = match self.settings.control.begin_poll(cx.waker()) {
                PollDecision::Go(demand) => {
                    std::task::ready!(self.poll_stages(cx, demand, epoch_limit))
                }
                PollDecision::Wait => return Poll::Pending,
                PollDecision::AtLimit => Some(self.halt_at_limit()),
                PollDecision::Over => {
                    self.open_run = None;
                    Some(Step::Halt)
                }
            };
            if let Some(step) = step {
                return Poll::Ready(step);
            }
        }
    }

    #[cold]
    fn halt_at_limit(&mut self) -> Step<()> {
        let remaining = self.remaining_epochs();
        if remaining.total() == Some(0) && self.check_settings().is_ok() {
            self.settings
                .control
                .finish(self.resume_point.epoch + remaining.epochs());
            self.open_run = None;
        }
        Step::Halt
    }

    /// Always ends the poll that the controller has begun. Returns `None` if another is needed.
    #[inline(always)]
    fn poll_stages(
        &mut self,
        cx: &mut Context<'_>,
        demand: u64,
        epoch_limit: EpochLimit,
    ) -> Poll<Option<Step<()>>> {
        let Some(open_run) = self.open_run.as_deref_mut() else {
            return Poll::Ready(self.open_during_poll());
        };
        let control = &self.settings.control;
        if epoch_limit == EpochLimit::ThisEpoch
            && let Some(next) = open_run
                .crossed
                .front()
                .map(|resume_point| resume_point.epoch)
        {
            let end = control
                .deliver(Delivery::EpochEnd { next })
                .then(|| open_run.crossed.pop_front());
            return Poll::Ready(end.flatten().map(|resume_point| {
                self.resume_point = resume_point;
                Step::EpochEnd
            }));
        }
        open_run.poll(cx, demand);
        if open_run.item.is_some() {
            let epoch = open_run.epoch;
            if !control.deliver(Delivery::Item { epoch }) {
                return Poll::Ready(None);
            }
            open_run.commit(&mut self.resume_point);
            return Poll::Ready(Some(Step::Item(Ok(()))));
        }
        match open_run.interruption.take() {
            Some(interruption) => Poll::Ready(self.interrupt(interruption)),
            None => {
                control.end_empty_poll();
                Poll::Pending
            }
        }
    }

    /// Ends the poll that met `interruption`. Returns `None` if another is needed.
    #[cold]
    fn interrupt(&mut self, interruption: Interruption) -> Option<Step<()>> {
        if let Interruption::EpochEnd { last: false } = interruption {
            self.cross_epoch_end();
            return None;
        }
        let open_run = self.open_run.as_deref_mut()?;
        let Some(delivery) = self.settings.deliver_last(&interruption, open_run.epoch) else {
            open_run.interruption = Some(interruption);
            return None;
        };
        if let Delivery::Finish { epochs } = delivery {
            open_run.epoch = epochs;
            open_run.commit(&mut self.resume_point);
        }
        self.open_run = None;
        Some(last_step(interruption, delivery))
    }

    #[cold]
    fn open_during_poll(&mut self) -> Option<Step<()>> {
        let is_open = self.open().map(|()| self.open_run.is_some());
        (self.settings).end_opening_poll(is_open, self.resume_point.epoch)
    }

    #[cold]
    fn cross_epoch_end(&mut self) {
        let is_endless = self.remaining_epochs().epochs() == Remaining::ENDLESS;
        if let Some(open_run) = self.open_run.as_deref_mut() {
            if let Err(error) = open_run.passes.saw_end(open_run.epoch, is_endless) {
                open_run.interruption = Some(Interruption::Error(error));
            }
            log_end_of(open_run.epoch);
            open_run.epoch += 1;
            let mut resume_point = self.resume_point.clone();
            resume_point.epoch = open_run.epoch;
            open_run.run.save(&mut resume_point.position);
            open_run.crossed.push_back(resume_point);
        }
        self.settings.control.end_empty_poll();
    }
}
