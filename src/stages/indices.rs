//! The source under every data set: a plan's indices.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future;

use crate::checkpoint::{Layer, Part};
use crate::dataset::{Dataset, Order, Plan, Schedule};
use crate::error::{Error, ErrorKind, Result};
use crate::rng::{Purpose, Rng, derive};
use crate::stage::{
    Event, Name, Outline, Outlook, RandomAccess, Resume, Run, Scope, Stage, Substitutes, Tag,
};

#[derive(Clone)]
pub struct Indices {
    name: Name,
    len: u64,
    identity: Arc<str>,
    order: Order,
    epochs: u64,
}

impl Indices {
    pub(crate) fn new<D: Dataset>(plan: &Plan<D>) -> Self {
        Self {
            name: "plan".into(),
            len: plan.dataset.len() as u64,
            identity: plan.dataset.identity().into(),
            order: plan.order.clone(),
            epochs: plan.epochs,
        }
    }

    fn schedule(&self, seed: u64, epoch: u64) -> Result<Schedule> {
        let key = Purpose::Order.key(seed, epoch);
        let schedule = self.order.schedule(self.len, epoch, key);
        schedule.map_err(|error| error.in_stage(&self.name))
    }
}

impl Stage for Indices {
    type Item = usize;
    /// The next place in the epoch's order.
    type Position = Layer<u64>;
    type Run = IndicesRun;

    fn rename(&mut self, name: Name) {
        self.name = name;
    }

    fn outline(&self) -> Outline {
        let part = Part::new("data set").with("length", self.len);
        Outline::source(self.order.describe(part.with("identity", &self.identity)))
    }

    fn origin(&self) -> Layer<u64> {
        Layer::default()
    }

    fn outlook(&self, scope: &Scope, at: &Layer<u64>) -> Outlook {
        Outlook::new(
            scope.epochs_left(self.epochs),
            self.order.epoch_len(self.len),
            at.own,
        )
    }

    fn open(&self, scope: Scope, at: &Layer<u64>) -> Result<IndicesRun> {
        Ok(IndicesRun {
            plan: self.clone(),
            epoch: None,
            place: at.own,
            scope,
        })
    }
}

impl Resume for Indices {}

impl RandomAccess for Indices {
    fn substitutes(&self, scope: &Scope) -> Substitutes<usize> {
        let (plan, seed) = (self.clone(), scope.seed);
        Box::new(move |request| {
            // Drawing a place keeps substitutes among the epoch's own samples.
            let drawn = plan.schedule(seed, request.epoch).map(|schedule| {
                let mut rng = Rng::new(Purpose::Substitute.key(request.key, request.attempt));
                let index = schedule.index(rng.below(schedule.len()));
                (Tag::new(request.key, index), index as usize)
            });
            Box::pin(future::ready(drawn))
        })
    }
}

pub struct IndicesRun {
    plan: Indices,
    scope: Scope,
    /// The order of the epoch in progress, and the parent of its items' keys.
    epoch: Option<(Schedule, u64)>,
    place: u64,
}

impl IndicesRun {
    #[cold]
    fn begin_epoch(&self) -> Result<(Schedule, u64)> {
        let schedule = self.plan.schedule(self.scope.seed, self.scope.epoch)?;
        if self.place > schedule.len() {
            let (place, len) = (self.place, schedule.len());
            let message =
                format!("the checkpoint is at place {place}, but the epoch now has {len}");
            return Err(Error::new(ErrorKind::Checkpoint, message).in_stage(&self.plan.name));
        }
        Ok((schedule, self.scope.epoch_key(Purpose::Items)))
    }
}

impl Run for IndicesRun {
    type Item = usize;
    type Position = Layer<u64>;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<usize>> {
        ready!(self.scope.valve.poll_open(cx));
        let (schedule, key) = match &self.epoch {
            Some(epoch) => epoch,
            None => match self.begin_epoch() {
                Ok(epoch) => self.epoch.insert(epoch),
                Err(error) => return Poll::Ready(Event::Error(error)),
            },
        };
        if self.place == schedule.len() {
            (self.epoch, self.place) = (None, 0);
            return Poll::Ready(self.scope.end_epoch(self.plan.epochs));
        }
        let tag = Tag::new(derive(*key, self.place), schedule.index(self.place));
        self.place += 1;
        let index = tag.index as usize;
        Poll::Ready(Event::Item(tag, index))
    }

    #[inline]
    fn save(&self, into: &mut Layer<u64>) {
        into.own = self.place;
    }
}
