//! Gives the indices, epoch after epoch.

use std::task::{Context, Poll, ready};

use super::earlier::EarlierRules;
use super::equal_steps;
use super::plan::Indices;
use super::position::PlanPosition;
use crate::dataset::Schedule;
use crate::error::{Error, ErrorKind, Result};
use crate::outlined::Outlined;
use crate::protocol::{BatchTags, Event, LastSteps, Run, Scope};
use crate::rng::{Purpose, derive};

pub struct IndicesRun(Outlined<Walk>);

struct Walk {
    plan: Indices,
    scope: Scope,
    epoch: Option<Epoch>,
    at: PlanPosition,
    rules: EarlierRules,
    /// How many of the items to come a later stage drops, because a restore replays them.
    replayed: u64,
}

struct Epoch {
    schedule: Schedule,
    /// The key from which the keys of the epoch's items are derived.
    key: u64,
    /// The global place at which it ends.
    end: u64,
    /// The indices of this rank's next places, from the number `given` on.
    upcoming: Vec<u64>,
    given: usize,
}

impl Epoch {
    /// Works out the indices of some of the places from `first` on. Pads start the schedule again.
    #[inline(never)]
    fn look_ahead(&mut self, first: u64, ranks: u64) {
        let (count, len) = (
            (self.end - first).div_ceil(ranks).min(128),
            self.schedule.len(),
        );
        let places = (0..count).map(|nth| first + nth * ranks);
        self.upcoming.clear();
        (self.upcoming).extend(places.map(|place| if place < len { place } else { place % len }));
        self.schedule.index_all(&mut self.upcoming);
        self.given = 0;
    }
}

impl IndicesRun {
    pub(super) fn new(plan: &Indices, scope: Scope, at: &PlanPosition) -> Self {
        Self(Outlined::new(Walk {
            plan: plan.clone(),
            epoch: None,
            at: at.clone(),
            rules: plan.rules(),
            replayed: match &scope.batching.last_steps {
                LastSteps::Divided(division) => division.replayed,
                _ => 0,
            },
            scope,
        }))
    }
}

impl Walk {
    #[cold]
    fn begin_epoch(&mut self) -> Result<Epoch> {
        let (rules, replayed) = (
            self.rules.during(self.at.era),
            std::mem::take(&mut self.replayed),
        );
        let (plan, seed, epoch) = (&self.plan, self.scope.seeds.own, self.scope.epoch);
        let deal = plan.deal(self.scope.seeds.shared, epoch, rules);
        let lengths = self.at.lengths_under(plan.length(), deal);
        let mut schedule = plan.schedule(lengths[0], seed, epoch, rules)?;
        for pair in lengths.windows(2) {
            let added = plan.schedule(pair[1] - pair[0], derive(seed, pair[0]), epoch, rules)?;
            schedule = Schedule::Joined(Box::new([schedule, added]));
        }
        let (place, len) = (self.at.place, schedule.len());
        if place > len && plan.sharding.is_whole() {
            let message =
                format!("the checkpoint is at place {place}, but the epoch now has {len}");
            return Err(Error::new(ErrorKind::Checkpoint, message).in_stage(&self.plan.name));
        }
        let end = plan.end(&self.scope, rules, place, len);
        if let Some(ranks) = plan.ranks_in_step() {
            let left = (end - place).saturating_sub(replayed * ranks);
            equal_steps::check(&self.scope, ranks, left, len)?;
            if let LastSteps::Divided(division) = &self.scope.batching.last_steps {
                division.begin_epoch((left % ranks > 0).then(|| left.div_ceil(ranks)));
            }
        }
        Ok(Epoch {
            schedule: schedule.dealt(deal),
            key: self.scope.epoch_key(Purpose::Items),
            end,
            upcoming: Vec::new(),
            given: 0,
        })
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Event<usize>> {
        ready!(self.scope.gate.poll_open(cx));
        if self.scope.is_draining() {
            return Poll::Ready(self.scope.drained());
        }
        let epoch = match &mut self.epoch {
            Some(epoch) => epoch,
            None => match self.begin_epoch() {
                Ok(epoch) => self.epoch.insert(epoch),
                Err(error) => return Poll::Ready(Event::Error(error)),
            },
        };
        let rank = self.plan.sharding.rank;
        let ours = self.at.place + rank.index() as u64;
        if ours >= epoch.end {
            self.epoch = None;
            self.at.end_epoch();
            return Poll::Ready(self.scope.end_epoch(self.plan.epochs));
        }
        self.at.place += rank.world_size() as u64;
        if epoch.given == epoch.upcoming.len() {
            epoch.look_ahead(ours, rank.world_size() as u64);
        }
        let index = epoch.upcoming[epoch.given];
        epoch.given += 1;
        let is_pad = ours >= epoch.schedule.len();
        let (tag, index) = self.plan.ask(derive(epoch.key, ours), index, is_pad);
        Poll::Ready(Event::Item(tag, index))
    }

    /// Gives the indices that have been worked out already, unless pads are among them.
    fn take_more(&mut self, most: usize, items: &mut Vec<usize>, tags: &mut BatchTags) {
        let (Some(epoch), rank) = (&mut self.epoch, self.plan.sharding.rank) else {
            return;
        };
        let (first, ranks) = (
            self.at.place + rank.index() as u64,
            rank.world_size() as u64,
        );
        let unpadded = epoch.schedule.len().saturating_sub(first).div_ceil(ranks);
        let indices = &epoch.upcoming[epoch.given..];
        let indices = &indices[..unpadded.min(indices.len().min(most) as u64) as usize];
        items.extend(indices.iter().map(|&index| index as usize));
        let keys = (0..).map(|nth| derive(epoch.key, first + nth * ranks));
        tags.extend(&self.plan.origin, keys.zip(indices.iter().copied()));
        epoch.given += indices.len();
        self.at.place += indices.len() as u64 * ranks;
    }
}

impl Run for IndicesRun {
    type Item = usize;
    type Position = PlanPosition;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<usize>> {
        self.0.poll(cx)
    }

    fn take_more(&mut self, most: usize, items: &mut Vec<usize>, tags: &mut BatchTags) {
        self.0.take_more(most, items, tags);
    }

    #[inline]
    fn save(&self, into: &mut PlanPosition) {
        into.clone_from(&self.0.at);
    }
}
