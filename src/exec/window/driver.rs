//! The task that reads a window's upstream.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;

use super::ledger::{Allowance, Terms, Usage};
use super::shared::Shared;
use crate::error::{Error, Result, catch_panic};
use crate::exec::charge::Charge;
use crate::exec::memory::InputWatch;
use crate::exec::runtime;
use crate::outlined::Outlined;
use crate::protocol::{Executor, Name, RunGate, Scope};
use crate::sync::Idle;

/// An upstream, with the work that its items go to.
pub(super) trait Read: Send {
    /// Reads for as long as it may. Returns whether the upstream has ended.
    fn read(
        &mut self,
        cx: &mut Context<'_>,
        progress: &mut Progress,
        allowance: Allowance,
        charge: &mut Option<Charge<'_>>,
    ) -> bool;

    /// Gives the window `error`, as the result of a job.
    fn fail(&mut self, ticket: u64, error: Error);

    fn flush(&mut self);

    fn drop_upstream(&mut self);
}

/// How far a driver has read. It changes with each item, so it has cache lines of its own.
#[repr(align(128))]
pub(super) struct Progress {
    /// The number of events so far, and so the next one's ticket.
    pub(super) read: u64,
    /// The jobs that have been submitted since the window was last told.
    pub(super) uncounted: u64,
    pub(super) epoch: u64,
    /// In an unordered window, the ticket of all this epoch's items.
    epoch_ticket: Option<u64>,
    gate: RunGate,
    /// Set if the memory budget bounds the window.
    inputs: Option<InputWatch>,
    /// It stopped for lack of memory, and must look again before it reads on.
    is_over_budget: bool,
    shared: Arc<Shared>,
}

impl Progress {
    #[inline]
    pub(super) fn item_ticket(&self) -> u64 {
        self.epoch_ticket.unwrap_or(self.read)
    }

    /// Notes that the next event to be counted is an epoch's end.
    #[inline]
    pub(super) fn end_epoch(&mut self) {
        self.epoch += 1;
        self.epoch_ticket = self.epoch_ticket.map(|_| self.read + 1);
    }

    /// If not, `cx` is woken when that may have changed.
    #[inline(always)]
    pub(super) fn may_read(
        &mut self,
        cx: &mut Context<'_>,
        charge: &mut Option<Charge<'_>>,
    ) -> bool {
        self.gate.poll_open(cx).is_ready() && (self.inputs.is_none() || self.has_memory(cx, charge))
    }

    fn has_memory(&mut self, cx: &Context<'_>, charge: &mut Option<Charge<'_>>) -> bool {
        if let Some(inputs) = &mut self.inputs
            && (self.is_over_budget || inputs.is_due(self.read))
        {
            inputs.record(self.read, charge);
            let room = |usage: Usage| inputs.has_room(usage.taken, self.read).into();
            self.is_over_budget = self.shared.poll_room(cx.waker(), room) == 0;
        }
        !self.is_over_budget
    }
}

pub(super) struct Driver {
    name: Name,
    /// Where it runs, if not on a thread of its own.
    executor: Option<Arc<dyn Executor>>,
    has_ended: bool,
    progress: Progress,
}

impl Driver {
    /// `inside` is the scope that the upstream is opened with.
    pub(super) fn new(name: &Name, shared: Arc<Shared>, inside: &Scope) -> Outlined<Self> {
        let bounds = &shared.terms.bounds;
        Outlined::new(Self {
            name: name.clone(),
            executor: inside.threads.executor(|threads| &threads.drivers),
            has_ended: false,
            progress: Progress {
                read: 0,
                uncounted: 0,
                epoch: inside.epoch,
                epoch_ticket: (!bounds.ordered).then_some(0),
                gate: inside.gate.clone(),
                inputs: bounds.budget.clone().map(InputWatch::new),
                is_over_budget: false,
                shared,
            },
        })
    }

    pub(super) fn spawn(driver: Outlined<Self>, reader: Box<dyn Read>, idle: Idle) -> Result<()> {
        let mut driver = driver.into_inner();
        let (name, executor) = (driver.name.clone(), driver.executor.take());
        let task = driver.run(reader);
        match executor {
            Some(executor) => executor.spawn(task),
            None => runtime::spawn(&name, idle, task)?,
        }
        Ok(())
    }

    /// Runs until the window is dropped.
    pub(super) fn run(mut self, mut reader: Box<dyn Read>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            poll_fn(|cx| self.poll(cx, &mut *reader)).await;
            self.progress.shared.clear();
        })
    }

    fn poll(&mut self, cx: &mut Context<'_>, reader: &mut dyn Read) -> Poll<()> {
        let (shared, progress) = (self.progress.shared.clone(), &mut self.progress);
        let Terms { gate, budget, .. } = &*shared.terms;
        let allowance = shared.check_in(cx.waker());
        if gate.is_cancelled() {
            return Poll::Ready(());
        }
        let (Some(allowance), false) = (allowance, self.has_ended) else {
            return Poll::Pending;
        };
        let _permit = ready!(gate.pause.poll_enter(cx));
        let _run = gate.claim_thread();
        let mut charge = Charge::start(budget);
        let read = catch_panic(|| Ok(reader.read(cx, progress, allowance, &mut charge)));
        self.has_ended = read.unwrap_or_else(|panic| {
            reader.fail(progress.read, panic.in_stage(&self.name));
            progress.uncounted += 1;
            true
        });
        if progress.uncounted > 0 {
            shared.check_out(std::mem::take(&mut progress.uncounted));
        }
        reader.flush();
        if self.has_ended {
            // The pipeline has its last event already, and this thread must outlive the panic.
            let _ = catch_panic(|| {
                reader.drop_upstream();
                Ok(())
            });
        }
        Poll::Pending
    }
}
