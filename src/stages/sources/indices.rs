//! The source under every data set: a plan's indices.

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};

use futures::future;

use super::plan_position::PlanPosition;
use crate::checkpoint::{Kind, Part};
use crate::dataset::{Order, Plan, RecentEpochs, Remainder, Schedule, Sharding};
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::{
    Event, Name, Properties, RandomAccess, RankSharing, Remaining, Resume, Run, Scope,
    SharedOrigin, Stage, Substitutes, Tag, named,
};
use crate::rng::{Purpose, Rng, derive};
use crate::sync::Mutex;

/// [`Dataset::before_appending`](crate::Dataset::before_appending).
type BeforeAppending = dyn Fn(&str) -> Option<(usize, String)> + Send + Sync;

#[derive(Clone)]
pub struct Indices {
    name: Name,
    len: u64,
    identity: Arc<str>,
    /// Set where the stage that loads the samples cannot say where they are from.
    pub(crate) origin: SharedOrigin,
    order: Order,
    epochs: u64,
    sharding: Sharding,
    /// What the sampler chose. The substitutes own it, so without them nothing is kept.
    recent: Arc<Mutex<Weak<Mutex<RecentEpochs>>>>,
    /// Set if a restore may find files appended to the data set.
    before_appending: Option<Arc<BeforeAppending>>,
}

impl Indices {
    pub(crate) fn new<D>(plan: &Plan<D>, len: usize, identity: String) -> Self {
        Self {
            name: "plan".into(),
            len: len as u64,
            identity: identity.into(),
            origin: SharedOrigin::default(),
            order: plan.order.clone(),
            epochs: plan.epochs,
            sharding: plan.sharding,
            recent: Arc::default(),
            before_appending: None,
        }
    }

    /// Lets the data set grow, if it can, and if the order and the sharding can take that.
    pub(crate) fn growing(
        mut self,
        before: impl Fn(&str) -> Option<(usize, String)> + Send + Sync + 'static,
    ) -> Self {
        // With other shardings, a rank's place may lie beyond the epoch's last sample.
        let can_grow = matches!(self.order, Order::Sequential | Order::Shuffled)
            && (self.sharding.is_whole() || self.sharding.remainder == Remainder::Dropped);
        if can_grow && before(&self.identity).is_some() {
            self.before_appending = Some(Arc::new(before));
        }
        self
    }

    fn source(&self, part: Part) -> Properties {
        let Some(before) = self.before_appending.clone() else {
            return Properties::source(part);
        };
        Properties::source(part).changeable_in("identity", Kind::Files, move |ours, was| {
            let (len, identity) = before(was).filter(|(_, then)| then != ours.get("identity"))?;
            let part = ours.clone().with("length", len).with("identity", identity);
            Some((part, len.into()))
        })
    }

    /// The schedule of the first `len` samples.
    fn schedule(&self, len: u64, seed: u64, epoch: u64) -> Result<Schedule> {
        let key = Purpose::Order.key(seed, epoch);
        let recent = self.recent.lock().upgrade();
        if let Some(indices) = recent.as_ref().and_then(|recent| recent.lock().get(key)) {
            return Ok(Schedule::Listed(indices));
        }
        let schedule = self.order.schedule(len, epoch, key);
        if let (Some(recent), Ok(Schedule::Listed(indices))) = (recent, &schedule) {
            recent.lock().push(key, indices.clone());
        }
        schedule.map_err(|error| error.in_stage(&self.name))
    }

    /// The places that are left at `from`, in an epoch of `len` samples.
    ///
    /// The end is rounded to whole batches from there, as a restore may have changed their size. If
    /// `from` need not lie between two batches, that would move the end at each restore.
    fn places(&self, scope: &Scope, from: u64, len: u64) -> Range<u64> {
        let start = if scope.is_shifted { 0 } else { from };
        from..self.sharding.places(start, len, scope.batch).end.max(from)
    }

    /// The item that asks for the sample at `index`, or for that sample as a pad.
    #[inline]
    fn ask(&self, key: u64, index: u64, is_pad: bool) -> (Tag, usize) {
        let (origin, asked) = (
            self.origin.clone(),
            index + if is_pad { self.len } else { 0 },
        );
        (Tag { key, index, origin }, asked as usize)
    }
}

impl Stage for Indices {
    type Item = usize;
    type Position = PlanPosition;
    type Run = IndicesRun;

    named!();

    fn properties(&self) -> Properties {
        let part = Part::new("data set").with("length", self.len);
        let part = self.order.describe(part.with("identity", &self.identity));
        let Sharding { rank, remainder } = self.sharding;
        let part = match remainder {
            Remainder::Uneven if rank.world_size() == 1 => return self.source(part),
            Remainder::Uneven => {
                let (index, size) = (rank.index(), rank.world_size());
                let share = format!("exactly once, as rank {index} of {size}");
                return Properties::source(part.with("sharding", share));
            }
            Remainder::Dropped => part.with("sharding", "dropping"),
            Remainder::Padded => part.with("sharding", "padding"),
        };
        let sharing = RankSharing {
            rank: rank.index(),
            world_size: rank.world_size(),
            is_batched: false,
            has_lanes: false,
        };
        Properties {
            sharing: Some(sharing),
            ..self.source(part)
        }
    }

    fn start_position(&self) -> PlanPosition {
        let lengths = self.before_appending.is_some().then(Box::default);
        PlanPosition { place: 0, lengths }
    }

    fn remaining(&self, scope: &Scope, at: &PlanPosition) -> Remaining {
        let len = self.order.epoch_len(self.len);
        let count = |from| len.map(|len| self.sharding.count(self.places(scope, from, len)));
        Remaining::new(scope.epochs_left(self.epochs), count(0), 0).with_first(count(at.place))
    }

    fn advance(&self, scope: &Scope, at: &mut PlanPosition, items: u64) -> bool {
        let Some(len) = self.order.epoch_len(self.len) else {
            return false;
        };
        let places = items.saturating_mul(self.sharding.rank.world_size() as u64);
        let end = self.places(scope, at.place, len).end;
        at.place = at.place.saturating_add(places).min(end);
        true
    }

    fn open(&self, scope: Scope, at: &PlanPosition) -> Result<IndicesRun> {
        Ok(IndicesRun {
            plan: self.clone(),
            epoch: None,
            at: at.clone(),
            scope,
        })
    }
}

impl Resume for Indices {}

impl RandomAccess for Indices {
    fn substitutes(&self, scope: &Scope) -> Substitutes<usize> {
        let (plan, seed, batch) = (self.clone(), scope.seed, scope.batch);
        let recent = Arc::default();
        *self.recent.lock() = Arc::downgrade(&recent);
        Box::new(move |request| {
            // The closure owns the remembered epochs, which `schedule` reaches through the plan.
            let _owned = &recent;
            // Drawing a place keeps substitutes among the epoch's own samples.
            let drawn = plan
                .schedule(plan.len, seed, request.epoch)
                .map(|schedule| {
                    let mut rng = Rng::new(Purpose::Substitute.key(request.key, request.attempt));
                    let (len, key) = (schedule.len(), Purpose::Items.key(seed, request.epoch));
                    let mut pads = len..plan.sharding.places(0, len, batch).end;
                    let is_pad = pads.any(|place| derive(key, place) == request.key);
                    plan.ask(request.key, schedule.index(rng.below(len)), is_pad)
                });
            Box::pin(future::ready(drawn))
        })
    }
}

pub struct IndicesRun {
    plan: Indices,
    scope: Scope,
    epoch: Option<Epoch>,
    at: PlanPosition,
}

struct Epoch {
    schedule: Schedule,
    /// The key from which the keys of the epoch's items are derived.
    key: u64,
    /// The global place at which it ends.
    end: u64,
}

impl IndicesRun {
    #[cold]
    fn begin_epoch(&self) -> Result<Epoch> {
        let (plan, seed, epoch) = (&self.plan, self.scope.seed, self.scope.epoch);
        let lengths = self.at.lengths_of_epoch(plan.len);
        let mut schedule = plan.schedule(lengths[0], seed, epoch)?;
        for pair in lengths.windows(2) {
            let added = plan.schedule(pair[1] - pair[0], derive(seed, pair[0]), epoch)?;
            schedule = Schedule::Joined(Box::new([schedule, added]));
        }
        let (place, len) = (self.at.place, schedule.len());
        if place > len && plan.sharding.is_whole() {
            let message =
                format!("the checkpoint is at place {place}, but the epoch now has {len}");
            return Err(Error::new(ErrorKind::Checkpoint, message).in_stage(&self.plan.name));
        }
        let end = self.plan.places(&self.scope, place, len).end;
        Ok(Epoch {
            schedule,
            key: self.scope.epoch_key(Purpose::Items),
            end,
        })
    }
}

impl Run for IndicesRun {
    type Item = usize;
    type Position = PlanPosition;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<usize>> {
        ready!(self.scope.gate.poll_open(cx));
        if self.scope.is_draining() {
            return Poll::Ready(self.scope.drained());
        }
        let Epoch { schedule, key, end } = match &self.epoch {
            Some(epoch) => epoch,
            None => match self.begin_epoch() {
                Ok(epoch) => self.epoch.insert(epoch),
                Err(error) => return Poll::Ready(Event::Error(error)),
            },
        };
        let rank = self.plan.sharding.rank;
        let ours = self.at.place + rank.index() as u64;
        if ours >= *end {
            (self.epoch, self.at.place) = (None, 0);
            if let Some(lengths) = &mut self.at.lengths {
                lengths.tick_and_keep();
            }
            return Poll::Ready(self.scope.end_epoch(self.plan.epochs));
        }
        self.at.place += rank.world_size() as u64;
        let is_pad = ours >= schedule.len();
        let index = schedule.index(if is_pad { ours % schedule.len() } else { ours });
        let (tag, index) = self.plan.ask(derive(*key, ours), index, is_pad);
        Poll::Ready(Event::Item(tag, index))
    }

    #[inline]
    fn save(&self, into: &mut PlanPosition) {
        into.clone_from(&self.at);
    }
}
