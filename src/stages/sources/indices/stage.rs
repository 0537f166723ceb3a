//! How the stage describes itself, counts what is left, and opens.

use std::sync::Arc;

use futures::future;

use super::earlier::{self, Era};
use super::lane::{Length, Share};
use super::plan::Indices;
use super::position::PlanPosition;
use super::run::IndicesRun;
use crate::checkpoint::{Kind, Part};
use crate::dataset::{Remainder, Sharding};
use crate::error::Result;
use crate::protocol::{
    LastSteps, Properties, RandomAccess, RankSharing, Reading, Remaining, Resume, Scope, Sealed,
    ShareRule, Stage, Substitutes, named,
};
use crate::rng::{Purpose, Rng, derive};

impl Indices {
    fn source(&self, part: Part) -> Properties {
        let Some(before) = self.before_appending().cloned() else {
            return Properties::source(part);
        };
        let is_shared = self.share.is_some();
        Properties::source(part).changeable_in("identity", Kind::Files, move |ours, was| {
            let before = before(was).filter(|then| then.identity != ours.get("identity"))?;
            let length = match before.whole.filter(|_| is_shared) {
                Some(whole) => Length::Shared {
                    whole: whole as u64,
                },
                None => Length::Samples(before.len as u64),
            };
            let part = ours.clone().with("length", before.len);
            Some((
                part.with("identity", before.identity),
                serde_json::json!(length),
            ))
        })
    }
}

impl Sealed for Indices {}

impl Stage for Indices {
    type Item = usize;
    type Position = PlanPosition;
    type Run = IndicesRun;

    named!();

    fn properties(&self) -> Properties {
        if let Some(saved) = self.as_saved() {
            return saved.properties().adopting(&self.adoption);
        }
        let (
            Sharding {
                rank,
                remainder,
                is_stated,
            },
            rules,
        ) = (self.sharding, self.rules());
        let (index, size) = (rank.index(), rank.world_size());
        let part = Part::new("data set")
            .reading(self.data.files.clone())
            .with("length", self.data.len);
        let split = self.data.is_split_in_runs.then_some("in runs (1)");
        let is_in_rounds = self.is_repeated() && !rules.has_adjacent_copies;
        let is_dealt = self.share.is_some() && !rules.has_fixed_lanes;
        let part = (self
            .order
            .describe(part.with("identity", &self.data.identity)))
        .with_some(earlier::SPLIT, split)
        .with_some(earlier::COPIES, is_in_rounds.then_some("in rounds (1)"))
        .with_some(earlier::DEALING, is_dealt.then_some("anew (2)"))
        .with_some("sharding", rules.drops.then_some("dropping"));
        // Ranks that divide an epoch read the order of the whole, so that needs no setting.
        let mut properties = match remainder {
            Remainder::Uneven if size > 1 => Properties::source(part.with(
                "sharding",
                format!("exactly once, as rank {index} of {size}"),
            )),
            Remainder::Padded => self.source(part.with("sharding", "padding")),
            Remainder::Uneven | Remainder::Divided => self.source(part),
        };
        properties.sharing = (remainder != Remainder::Uneven).then_some(RankSharing {
            rank: index,
            world_size: size,
            is_batched: false,
            has_lanes: false,
        });
        properties.share_rule = (remainder == Remainder::Divided).then_some(match rules.drops {
            true => ShareRule::Dropping,
            false => ShareRule::Dividing,
        });
        let has_had_rules = self.is_repeated() || self.share.is_some() || self.earlier.is_some();
        if remainder == Remainder::Divided || has_had_rules {
            properties = properties.adopting(&self.adoption);
        }
        if let Some(call) = self.data.parted_by.or((size > 1).then_some("shard")) {
            properties = properties.parted_if(true, call);
        }
        properties.running(self.epochs).reading(Reading {
            is_shuffled: self.is_shuffled,
            has_share: is_stated,
            ..Reading::default()
        })
    }

    fn start_position(&self) -> PlanPosition {
        if let Some(saved) = self.as_saved() {
            return saved.start_position();
        }
        PlanPosition {
            place: 0,
            lengths: self.before_appending().map(|_| Box::default()),
            era: Era::at_start(&self.adoption, self.rules()),
        }
    }

    fn remaining(&self, scope: &Scope, at: &PlanPosition) -> Remaining {
        if let Some(saved) = self.as_saved() {
            return saved.remaining(scope, at);
        }
        let count = |rules, from| {
            let len = self.epoch_len(scope, rules)?;
            Some(self.count(self.end(scope, rules, from, len) - from))
        };
        let [now, later] = [at.era, at.era.next()].map(|era| self.rules().during(era));
        let varies = self.share.is_some_and(Share::is_uneven) && !later.has_fixed_lanes;
        let in_later_epochs = count(later, 0).filter(|_| !varies);
        Remaining::new(scope.epochs_left(self.epochs), in_later_epochs, 0)
            .with_first(count(now, at.place))
    }

    fn advance(&self, scope: &Scope, at: &mut PlanPosition, mut items: u64) -> bool {
        if let Some(saved) = self.as_saved() {
            return saved.advance(scope, at, items);
        }
        let rules = self.rules().during(at.era);
        let Some(len) = self.epoch_len(scope, rules) else {
            return false;
        };
        let end = self.end(scope, rules, at.place, len);
        let left = end - at.place;
        if let (Some(ranks), LastSteps::Divided(division)) =
            (self.ranks_in_step(), &scope.batching.last_steps)
            && !left.is_multiple_of(ranks)
        {
            items = division.items_in(items / division.size, left.div_ceil(ranks));
        }
        at.place += self.sharding.global(items).min(left);
        true
    }

    fn open(&self, scope: Scope, at: &PlanPosition) -> Result<IndicesRun> {
        let saved = self.as_saved();
        if let Some(earlier) = &self.earlier {
            earlier.open(&self.data, saved.as_ref().map(|saved| &saved.data));
        }
        if let Some(saved) = saved {
            return saved.open(scope, at);
        }
        self.check_steps(&scope, at)?;
        if at.era == Era::Saved {
            let len = self.order.epoch_len(self.data.len);
            self.rules().warn(&scope, self.ranks(), len);
        }
        Ok(IndicesRun::new(self, scope, at))
    }
}

impl Resume for Indices {}

impl RandomAccess for Indices {
    fn substitutes(&self, scope: &Scope) -> Substitutes<usize> {
        if let Some(saved) = self.as_saved() {
            return saved.substitutes(scope);
        }
        let (plan, batch) = (self.clone(), scope.batching.size);
        let (seed, shared_seed) = (scope.seeds.own, scope.seeds.shared);
        // The rules hold for every epoch here, so that no restore changes a substitute.
        let (recent, rules) = (Arc::default(), self.rules());
        *self.recent.lock() = Arc::downgrade(&recent);
        Box::new(move |request| {
            // The closure owns the remembered epochs, which `schedule` reaches through the plan.
            let _owned = &recent;
            // Drawing a place keeps substitutes among the epoch's own samples.
            let deal = plan.deal(shared_seed, request.epoch, rules);
            let drawn = plan
                .schedule(plan.length().under(deal), seed, request.epoch, rules)
                .map(|schedule| {
                    let schedule = schedule.dealt(deal);
                    let mut rng = Rng::new(Purpose::Substitute.key(request.key, request.attempt));
                    let (len, key) = (schedule.len(), Purpose::Items.key(seed, request.epoch));
                    let mut pads = len..match plan.sharding.remainder {
                        Remainder::Padded => plan.sharding.padded_end(0, len, batch),
                        _ => len,
                    };
                    let is_pad = pads.any(|place| derive(key, place) == request.key);
                    plan.ask(request.key, schedule.index(rng.below(len)), is_pad)
                });
            Box::pin(future::ready(drawn))
        })
    }
}
