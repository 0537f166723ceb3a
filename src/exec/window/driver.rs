//! The task that reads a window's upstream.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::shared::{Allowance, Shared, Usage};
use super::work::{Done, Job, Work};
use crate::checkpoint::Position;
use crate::error::{catch_panic, drop_catching_panic};
use crate::exec::charge::Charge;
use crate::exec::memory::InputWatch;
use crate::protocol::{Event, Name, Run};

pub(super) struct Driver<R: Run, W, T> {
    name: Name,
    /// Dropped after its last event, to free files and threads early.
    upstream: Option<R>,
    work: W,
    /// Set if the memory budget bounds the window.
    inputs: Option<InputWatch>,
    /// It stopped for lack of memory, and must look again before it reads on.
    is_over_budget: bool,
    /// The next event's ticket.
    ticket: u64,
    /// The jobs that have been submitted since the window was last told.
    uncounted: u64,
    epoch: u64,
    epoch_ticket: u64,
    /// A position to clone when `spent` has none to reuse.
    blank: R::Position,
    spent: Vec<R::Position>,
    /// This field is dropped last, so that `close` waits until the others have been freed.
    shared: Arc<Shared<T, R::Position>>,
}

impl<R, W, T> Driver<R, W, T>
where
    R: Run<Position: Position>,
    W: Work<R::Item, T, R::Position>,
{
    pub(super) fn new(
        name: &Name,
        upstream: R,
        work: W,
        shared: &Arc<Shared<T, R::Position>>,
        epoch: u64,
        at: &R::Position,
    ) -> Self {
        Self {
            name: name.clone(),
            upstream: Some(upstream),
            work,
            inputs: shared.bounds.budget.clone().map(InputWatch::new),
            is_over_budget: false,
            ticket: 0,
            uncounted: 0,
            epoch,
            epoch_ticket: 0,
            blank: at.clone(),
            spent: Vec::new(),
            shared: shared.clone(),
        }
    }

    /// Runs until the window is dropped.
    pub(super) async fn run(mut self) {
        poll_fn(|cx| self.poll(cx)).await;
        self.shared.clear();
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let allowance = self.shared.check_in(cx.waker());
        if self.shared.gate.is_cancelled() {
            return Poll::Ready(());
        }
        let (Some(allowance), Some(_)) = (allowance, &self.upstream) else {
            return Poll::Pending;
        };
        let shared = self.shared.clone();
        let _permit = ready!(shared.gate.pause.poll_enter(cx));
        let _run = shared.gate.claim_thread();
        let mut charge = Charge::start(&shared.budget);
        let ended = match catch_panic(|| Ok(self.read(cx, allowance, &mut charge))) {
            Ok(ended) => ended,
            Err(panic) => {
                let event = Event::Error(panic.in_stage(&self.name));
                let done = Done::new(self.ticket, event, self.blank.clone());
                self.shared.admit(0, Some(done), &mut self.spent);
                true
            }
        };
        if self.uncounted > 0 {
            let jobs = std::mem::take(&mut self.uncounted);
            self.shared.admit(jobs, None, &mut self.spent);
        }
        self.work.flush();
        if ended {
            drop_catching_panic(self.upstream.take());
        }
        Poll::Pending
    }

    /// Reads for as long as it may. Returns whether the upstream has ended.
    fn read(
        &mut self,
        cx: &mut Context<'_>,
        mut allowance: Allowance,
        charge: &mut Option<Charge<'_>>,
    ) -> bool {
        let Some(upstream) = &mut self.upstream else {
            return true;
        };
        while self.shared.gate.poll_open(cx).is_ready() {
            if let Some(inputs) = &mut self.inputs
                && (self.is_over_budget || inputs.is_due(self.ticket))
            {
                inputs.record(self.ticket, charge);
                let room = room_for_input(inputs, self.ticket);
                self.is_over_budget = self.shared.poll_room(cx.waker(), room) == 0;
                if self.is_over_budget {
                    break;
                }
            }
            let Poll::Ready(event) = upstream.poll(cx, allowance.demand) else {
                break;
            };
            let is_final = event.is_final();
            let mut position = self.spent.pop().unwrap_or_else(|| self.blank.clone());
            upstream.save(&mut position);
            let done = match event {
                Event::Item(tag, item) => {
                    let ordered = self.shared.bounds.ordered;
                    self.work.submit(Job {
                        number: self.ticket,
                        ticket: if ordered {
                            self.ticket
                        } else {
                            self.epoch_ticket
                        },
                        epoch: self.epoch,
                        tag,
                        item,
                        position,
                    })
                }
                Event::Error(error) => Some(Done::new(self.ticket, Event::Error(error), position)),
                Event::EpochEnd { last } => {
                    self.epoch += 1;
                    self.epoch_ticket = self.ticket + 1;
                    Some(Done::new(self.ticket, Event::EpochEnd { last }, position))
                }
            };
            self.ticket += 1;
            self.uncounted += u64::from(done.is_none());
            let needs_positions = std::mem::needs_drop::<R::Position>() && self.spent.is_empty();
            if done.is_none() && self.uncounted < allowance.jobs && !needs_positions {
                continue;
            }
            let jobs = std::mem::take(&mut self.uncounted);
            match self.shared.admit(jobs, done, &mut self.spent) {
                Some(more) if !is_final => allowance = more,
                _ => return is_final,
            }
        }
        false
    }
}

fn room_for_input(inputs: &mut InputWatch, ticket: u64) -> impl FnOnce(Usage) -> u64 {
    move |usage| inputs.has_room(usage.taken, ticket).into()
}
