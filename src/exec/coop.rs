//! Lets other tasks run beside a pipeline that is always ready.
//!
//! Each item takes one unit of tokio's cooperative budget, and a poll that runs out of time takes
//! the rest. The task then yields as tokio's own resources do, so timers and sockets are served.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::task::coop::{has_budget_remaining, poll_proceed};

use super::runtime::Timer;
use crate::sync::{Mutex, wake};

/// The size of tokio's budget.
const BUDGET: u32 = 128;

/// Tokio wakes a task that has yielded only when control comes back to its scheduler. That never
/// happens if another executor, such as `futures::executor::block_on`, polls the pipeline inside a
/// tokio task. So a timer of ours wakes it too, and a budget that was not renewed is then ignored.
#[derive(Debug, Default)]
pub(crate) struct Cooperation {
    /// The polls since a yield after which the budget has not been seen renewed.
    since_yield: Option<u32>,
    backstop: Option<(Timer, Arc<Relay>)>,
    /// The timer needs a thread. Without it, the task wakes itself at once.
    pub(crate) is_threadless: bool,
}

/// Passes the timer's wake-up on, unless the task has been polled since. Waking a task that is
/// running would keep tokio's queue from ever emptying, and tokio would then serve timers late.
#[derive(Debug, Default)]
struct Relay(Mutex<Option<Waker>>);

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        let waker = self.0.lock().take();
        wake(waker);
    }
}

impl Cooperation {
    /// It is `Pending` if another task should run first.
    #[inline(always)]
    pub(crate) fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if has_budget_remaining() {
            if self.since_yield.take().is_some() {
                self.cancel_backstop();
            }
            return Poll::Ready(());
        }
        self.poll_without_budget(cx)
    }

    /// Takes one unit of the budget, if any is left.
    #[inline(always)]
    pub(crate) fn count_item(cx: &mut Context<'_>) {
        if has_budget_remaining()
            && let Poll::Ready(unit) = poll_proceed(cx)
        {
            unit.made_progress();
        }
    }

    #[cold]
    fn poll_without_budget(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match &mut self.since_yield {
            Some(polls) if *polls < BUDGET => {
                *polls += 1;
                Poll::Ready(())
            }
            _ => {
                self.yield_now(cx);
                Poll::Pending
            }
        }
    }

    /// Has the task polled again, after others have had their turn.
    #[cold]
    pub(crate) fn yield_now(&mut self, cx: &mut Context<'_>) {
        let was_ignored = self.since_yield.replace(0).is_some();
        if !was_ignored {
            (0..BUDGET).for_each(|_| Self::count_item(cx));
        }
        // Where there is no budget, it never runs out, and there is no tokio to wait for.
        let is_deferred = !was_ignored && poll_proceed(cx).is_pending() && self.set_backstop(cx);
        if !is_deferred {
            cx.waker().wake_by_ref();
        }
    }

    /// Returns whether the timer will wake the task.
    fn set_backstop(&mut self, cx: &mut Context<'_>) -> bool {
        if self.is_threadless {
            return false;
        }
        let create = || Some((Timer::new().ok()?, Arc::default()));
        self.backstop = self.backstop.take().or_else(create);
        self.backstop.as_mut().is_some_and(|(timer, relay)| {
            *relay.0.lock() = Some(cx.waker().clone());
            timer.set(Duration::from_millis(10));
            timer
                .poll(&mut Context::from_waker(&relay.clone().into()))
                .is_pending()
        })
    }

    #[cold]
    fn cancel_backstop(&mut self) {
        if let Some((_, relay)) = &self.backstop {
            *relay.0.lock() = None;
        }
    }
}
