//! The stage behind `replay`, which keeps the newest items of a feed and draws from them.
//!
//! It reads its upstream only when it owes no draw, and draws only when it owes one. So inserts
//! and draws alternate in a fixed pattern, whatever their timing, and either side can hold up the
//! other.

mod buffer;

use std::task::{Context, Poll, ready};

pub use buffer::ReplayBuffer;

use crate::checkpoint::Part;
use crate::control::UNLIMITED;
use crate::error::{Result, catch_panic};
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Run, RunGate, Scope, Sealed, Stage, Tag, adaptor,
};
use crate::rng::{Purpose, Rng, derive};
use crate::stats::Queue;

#[derive(Clone, Copy)]
pub(crate) struct Pacing {
    pub(crate) samples: u64,
    pub(crate) inserts: u64,
    pub(crate) min_len: usize,
}

pub struct Replay<S: Stage> {
    upstream: S,
    name: Name,
    buffer: ReplayBuffer<S::Item>,
    pub(crate) pacing: Pacing,
}

impl<S: Stage> Replay<S> {
    pub(crate) fn new(upstream: S, buffer: ReplayBuffer<S::Item>) -> Self {
        Self {
            upstream,
            name: "replay".into(),
            buffer,
            pacing: Pacing {
                samples: 1,
                inserts: 1,
                min_len: 1,
            },
        }
    }
}

impl<S: Stage> Sealed for Replay<S> {}

impl<S: Stage<Item: Clone>> Stage for Replay<S> {
    type Item = S::Item;
    type Position = S::Position;
    type Run = ReplayRun<Input<S>>;

    adaptor!();

    fn properties(&self) -> Properties {
        let (min_len, capacity) = (self.pacing.min_len, self.buffer.lock().capacity);
        let properties = self.upstream.properties().exact_if(false);
        properties
            .then_random(Part::new("replay"))
            .parted_if(true, "replay")
            .config_error_if(capacity == 0, || {
                "a replay buffer's capacity must be more than zero".to_owned()
            })
            .config_error_if(min_len > capacity, || {
                format!(
                    "a replay buffer for {capacity} items never reaches a `min_len` of {min_len}"
                )
            })
    }

    fn remaining(&self, scope: &Scope, at: &S::Position) -> Remaining {
        self.upstream.remaining(scope, at).unknown()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        let mut contents = self.buffer.lock();
        let price = std::mem::replace(&mut contents.price, self.pacing.inserts);
        contents.credit = contents.credit.saturating_mul(contents.price) / price.max(1);
        drop(contents);
        Ok(ReplayRun {
            name: self.name.clone(),
            buffer: self.buffer.clone(),
            pacing: self.pacing,
            key: Purpose::Replay.key(scope.seeds.own, 0),
            may_owe: true,
            gate: scope.gate.clone(),
            upstream: scope.with_unknown_ratio().open(&self.upstream, at)?,
        })
    }
}

pub struct ReplayRun<R: Run> {
    upstream: R,
    name: Name,
    buffer: ReplayBuffer<R::Item>,
    pacing: Pacing,
    /// The key from which the keys of the draws are derived.
    key: u64,
    /// Whether a draw may be owed. If not, the buffer need not be locked to find out.
    may_owe: bool,
    gate: RunGate,
}

impl<R: Run<Item: Clone>> ReplayRun<R> {
    /// Inserts `new`, if there is one, and then draws, if a draw is owed.
    #[inline(always)]
    fn step(&mut self, new: Option<R::Item>) -> Option<Event<R::Item>> {
        if !std::mem::take(&mut self.may_owe) && new.is_none() {
            return None;
        }
        let contents = &mut *self.buffer.lock();
        if let Some(item) = new {
            if contents.items.len() == contents.capacity {
                contents.items.pop_front();
            }
            contents.items.push_back(item);
            if contents.items.len() >= self.pacing.min_len {
                contents.credit = contents.credit.saturating_add(self.pacing.samples);
            }
        }
        if contents.credit < self.pacing.inserts || contents.items.is_empty() {
            return None;
        }
        let tag = Tag::new(derive(self.key, contents.drawn), contents.drawn);
        contents.credit -= self.pacing.inserts;
        contents.drawn += 1;
        self.may_owe = contents.credit >= self.pacing.inserts;
        let index = Rng::new(tag.key).below(contents.items.len() as u64);
        let item = catch_panic(|| Ok(contents.items[index as usize].clone()));
        Some(Event::of(&self.name, tag, item))
    }
}

impl<R: Run<Item: Clone + Send>> Run for ReplayRun<R> {
    type Item = R::Item;
    type Position = R::Position;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<R::Item>> {
        ready!(self.gate.poll_open(cx));
        let mut new = None;
        loop {
            if let Some(drawn) = self.step(new) {
                return Poll::Ready(drawn);
            }
            match ready!(self.upstream.poll(cx, UNLIMITED)) {
                Event::Item(_, item) => new = Some(item),
                other => return Poll::Ready(other),
            }
        }
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }

    fn queue(&self) -> Option<Queue> {
        let contents = self.buffer.lock();
        Some(Queue {
            len: contents.items.len() as u64,
            depth: contents.capacity as u64,
            bytes: None,
        })
    }
}
