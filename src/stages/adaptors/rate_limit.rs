//! The stage behind `rate_limit`, which spaces items evenly in time.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::exec::runtime::Timer;
use crate::protocol::{
    Event, Input, Name, Properties, Resume, Run, RunGate, Scope, Sealed, Stage, Tag, adaptor,
};
use crate::stats::Role;

/// Timers fire a millisecond or two late, so a lag of up to this much is made up for. A longer one
/// means that nothing was waiting, and gives no right to a burst.
const CATCH_UP: Duration = Duration::from_millis(4);

pub struct RateLimit<S> {
    upstream: S,
    name: Name,
    items: u64,
    per: Duration,
}

impl<S> RateLimit<S> {
    pub(crate) fn new(upstream: S, items: u64, per: Duration) -> Self {
        Self {
            upstream,
            name: "rate_limit".into(),
            items,
            per,
        }
    }
}

impl<S> Sealed for RateLimit<S> {}

impl<S: Stage> Stage for RateLimit<S> {
    type Item = S::Item;
    type Run = RateLimitRun<Input<S>>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        scope.meter.describe(Role::Paced, 1);
        Ok(RateLimitRun {
            items: self.items.into(),
            per_nanos: self.per.as_nanos(),
            timer: Timer::of(&scope)?,
            schedule: None,
            credit: 0,
            held: None,
            gate: scope.gate.clone(),
            upstream: scope.open(&self.upstream, at)?,
        })
    }
}

impl<S: Resume> Resume for RateLimit<S> {}

pub struct RateLimitRun<R: Run> {
    upstream: R,
    gate: RunGate,
    items: u128,
    per_nanos: u128,
    timer: Timer,
    /// When the present run of evenly spaced items began, and how many it has allowed.
    schedule: Option<(Instant, u128)>,
    /// How many more items may pass before the clock is read again.
    credit: u64,
    held: Option<(Tag, R::Item)>,
}

impl<R: Run> RateLimitRun<R> {
    /// Waits until the next item is due, and then gives credit for all that are.
    #[cold]
    fn poll_credit(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(self.gate.poll_open(cx));
            let now = self.timer.now();
            let (began, allowed) = *self.schedule.get_or_insert((now, 0));
            let elapsed = now.saturating_duration_since(began).as_nanos();
            let due = allowed.saturating_mul(self.per_nanos).div_ceil(self.items);
            if elapsed < due {
                let wait = (due - elapsed).try_into().unwrap_or(u64::MAX);
                self.timer.set(Duration::from_nanos(wait));
                ready!(self.timer.poll(cx));
            } else if elapsed - due > CATCH_UP.as_nanos() {
                self.schedule = None;
            } else {
                let total = elapsed.saturating_mul(self.items) / self.per_nanos + 1;
                let credit = total.saturating_sub(allowed).max(1);
                self.credit = credit.try_into().unwrap_or(u64::MAX);
                self.schedule = Some((began, allowed + credit));
                return Poll::Ready(());
            }
        }
    }
}

impl<R: Run<Item: Send>> Run for RateLimitRun<R> {
    type Item = R::Item;
    type Position = R::Position;

    /// An item is read before the wait, or a source that is slow once would let two pass together.
    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        let (tag, item) = match self.held.take() {
            Some(held) => held,
            None => match ready!(self.upstream.poll(cx, demand)) {
                Event::Item(tag, item) => (tag, item),
                other => return Poll::Ready(other),
            },
        };
        if self.credit == 0 && self.poll_credit(cx).is_pending() {
            self.held = Some((tag, item));
            return Poll::Pending;
        }
        self.credit -= 1;
        Poll::Ready(Event::Item(tag, item))
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
