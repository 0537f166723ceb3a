//! The settings of the stage, and the epochs that follow from them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use super::data::{BeforeAppending, Data};
use super::earlier::{self, EarlierData, EarlierRules};
use super::equal_steps;
use super::lane::{Length, Share};
use super::position::PlanPosition;
use crate::checkpoint::Adoption;
use crate::dataset::{EarlierRule, Order, RecentEpochs, Remainder, Schedule, Sharding};
use crate::error::Result;
use crate::protocol::{LastSteps, Name, Remaining, Scope, SharedOrigin, Tag};
use crate::rank::{Deal, Lane};
use crate::rng::Purpose;
use crate::sync::Mutex;

#[derive(Clone)]
pub struct Indices {
    pub(super) name: Name,
    pub(super) data: Data,
    /// Set if a restore may choose another data set.
    pub(super) earlier: Option<Arc<EarlierData>>,
    /// Set if the data set is a lane of another. The indices are then of that other one.
    pub(super) share: Option<Share>,
    /// Set where the stage that loads the samples cannot say where they are from.
    pub(crate) origin: SharedOrigin,
    pub(super) order: Order,
    pub(super) epochs: u64,
    pub(super) sharding: Sharding,
    /// Each epoch has other samples at its last places.
    pub(super) is_shuffled: bool,
    pub(super) adoption: Adoption,
    /// What the sampler chose. The substitutes own it, so without them nothing is kept.
    pub(super) recent: Arc<Mutex<Weak<Mutex<RecentEpochs>>>>,
}

impl Indices {
    pub(crate) fn new(data: Data, order: &Order, epochs: u64, sharding: Sharding) -> Self {
        let is_shuffled = !matches!(order, Order::Sequential);
        Self {
            order: order.clone(),
            ..Self::of_places(data, epochs, sharding, is_shuffled)
        }
    }

    /// This rank's places in `data`, in their order. `is_shuffled` says whether the stage that
    /// reads them has other samples there in each epoch.
    pub(crate) fn of_places(
        data: Data,
        epochs: u64,
        sharding: Sharding,
        is_shuffled: bool,
    ) -> Self {
        Self {
            name: "plan".into(),
            data,
            earlier: None,
            share: None,
            origin: SharedOrigin::default(),
            order: Order::Sequential,
            epochs,
            sharding,
            is_shuffled,
            adoption: Adoption::default(),
            recent: Arc::default(),
        }
    }

    /// Has the plan take its samples from the `whole` that its data set is a lane of, if it can. A
    /// program's own weights or indices belong to the lane's samples, so those stay the same.
    pub(crate) fn deal_anew(&mut self, lane: Lane, whole: usize) -> bool {
        let share = Share {
            lane,
            whole: whole as u64,
        };
        let is_free = self.order.takes_any_samples() && self.sharding.is_whole();
        self.share = Some(share).filter(|share| is_free && lane.count > 1 && share.can_be_dealt());
        self.share.is_some()
    }

    /// Lets a restore choose the data set that `find` makes under some earlier rules. The flag says
    /// whether the open run's indices are of that one.
    pub(crate) fn or_earlier(
        &mut self,
        find: impl Fn(&[EarlierRule]) -> Option<Data> + Send + Sync + 'static,
    ) -> Arc<AtomicBool> {
        let earlier = EarlierData::new(Box::new(find));
        let is_read = earlier.is_read.clone();
        self.earlier = self.has_files().then(|| earlier.into());
        is_read
    }

    /// This stage over the data set as an earlier rule made it, if a restore has chosen that.
    pub(super) fn as_saved(&self) -> Option<Self> {
        let data = self
            .earlier
            .as_ref()?
            .of(self.adoption.saved()?, &self.data)?;
        // The program has made its own weights or indices for today's samples.
        (self.order.takes_any_samples() || data.len == self.data.len).then(|| Self {
            data,
            earlier: None,
            share: None,
            ..self.clone()
        })
    }

    pub(crate) fn has_files(&self) -> bool {
        !self.data.files.is_empty()
    }

    /// Whether its indices are of the plan's own data set, and not of a lane's whole or an earlier one.
    pub(crate) fn reads_own_data(&self) -> bool {
        self.share.is_none() && self.as_saved().is_none()
    }

    /// Set if the data set can grow, and the order and the sharding can take that.
    pub(super) fn before_appending(&self) -> Option<&Arc<BeforeAppending>> {
        // With other shardings, a rank's place may lie beyond the epoch's last sample.
        let can_grow = matches!(self.order, Order::Sequential | Order::Shuffled)
            && (self.sharding.is_whole() || self.sharding.remainder == Remainder::Divided);
        self.data.before_appending.as_ref().filter(|_| can_grow)
    }

    pub(super) fn length(&self) -> Length {
        let shared = |Share { whole, .. }| Length::Shared { whole };
        self.share.map_or(Length::Samples(self.data.len), shared)
    }

    /// Which samples a lane has in an epoch. In order, that follows from no seed, so that the
    /// inputs of a zip, which have seeds of their own, keep their partners.
    pub(super) fn deal(&self, shared_seed: u64, epoch: u64, rules: EarlierRules) -> Option<Deal> {
        self.share.map(|Share { lane, .. }| match self.is_shuffled {
            _ if rules.has_fixed_lanes => Deal::in_order(lane, 0),
            true => Deal::turned(lane, shared_seed, epoch),
            false => Deal::in_order(lane, epoch),
        })
    }

    /// The length of the epoch that `scope` is in, if that is known beforehand.
    pub(super) fn epoch_len(&self, scope: &Scope, rules: EarlierRules) -> Option<u64> {
        let deal = self.deal(scope.seeds.shared, scope.epoch, rules);
        self.order.epoch_len(self.length().under(deal))
    }

    /// The schedule of the first `len` samples.
    pub(super) fn schedule(
        &self,
        len: u64,
        seed: u64,
        epoch: u64,
        rules: EarlierRules,
    ) -> Result<Schedule> {
        let key = Purpose::Order.key(seed, epoch);
        let recent = self.recent.lock().upgrade();
        if let Some(indices) = recent.as_ref().and_then(|recent| recent.lock().get(key)) {
            return Ok(Schedule::Listed(indices));
        }
        let schedule = match self.order.schedule(len, epoch, key) {
            Ok(Schedule::Repeated(plain, times, _)) if rules.has_adjacent_copies => {
                Ok(Schedule::Adjacent(plain, times))
            }
            other => other,
        };
        if let (Some(recent), Ok(Schedule::Listed(indices))) = (recent, &schedule) {
            recent.lock().push(key, indices.clone());
        }
        schedule.map_err(|error| error.in_stage(&self.name))
    }

    pub(super) fn rules(&self) -> EarlierRules {
        let could = EarlierRules {
            drops: self.sharding.remainder == Remainder::Divided,
            has_adjacent_copies: self.is_repeated(),
            has_fixed_lanes: self.share.is_some(),
        };
        EarlierRules::of(&self.adoption, could)
    }

    pub(super) fn is_repeated(&self) -> bool {
        matches!(self.order, Order::Repeated(..))
    }

    pub(super) fn ranks(&self) -> u64 {
        self.sharding.rank.world_size() as u64
    }

    /// The number of ranks, if there are several, and they must take every place in equal steps.
    pub(super) fn ranks_in_step(&self) -> Option<u64> {
        let ranks = self.ranks();
        (self.sharding.remainder == Remainder::Divided && ranks > 1).then_some(ranks)
    }

    /// Where an epoch of `len` samples ends, for a run that stands at `from`.
    pub(super) fn end(&self, scope: &Scope, rules: EarlierRules, from: u64, len: u64) -> u64 {
        let is_endless = scope.epochs_left(self.epochs) == Remaining::ENDLESS;
        let leaves_rest = match scope.batching.last_steps {
            LastSteps::Dropped => true,
            LastSteps::Counted => is_endless && self.is_shuffled,
            LastSteps::Single | LastSteps::Divided(_) => false,
        };
        let end = match self.sharding.remainder {
            _ if rules.drops => earlier::end_of_whole_batches(scope, self.ranks(), from, len),
            Remainder::Divided if leaves_rest => len - len.saturating_sub(from) % self.ranks(),
            Remainder::Divided | Remainder::Uneven => len,
            Remainder::Padded => {
                // The end is rounded from `from`, as a restore may have changed the batch size. If
                // that need not lie between two batches, each restore would move the end.
                let start = if scope.batching.is_shifted { 0 } else { from };
                self.sharding.padded_end(start, len, scope.batching.size)
            }
        };
        end.max(from)
    }

    /// How many items this rank has among `places`. Where a batch evens the ranks' steps out, it is
    /// the longest share, which has as many batches as any rank makes.
    pub(super) fn count(&self, places: u64) -> u64 {
        let before_ours = match self.sharding.remainder {
            Remainder::Divided => 0,
            _ => self.sharding.rank.index() as u64,
        };
        (places.saturating_sub(before_ours)).div_ceil(self.ranks())
    }

    /// Fails at once if this epoch or a later one cannot be shared.
    pub(super) fn check_steps(&self, scope: &Scope, at: &PlanPosition) -> Result<()> {
        let Some((ranks, len)) = self
            .ranks_in_step()
            .zip(self.order.epoch_len(self.data.len))
        else {
            return Ok(());
        };
        let epochs = [(at.era, at.place), (at.era.next(), 0)].into_iter();
        let count = scope.epochs_left(self.epochs).min(2) as usize;
        epochs.take(count).try_for_each(|(era, from)| {
            let end = self.end(scope, self.rules().during(era), from, len);
            equal_steps::check(scope, ranks, end - from, len)
        })
    }

    /// The item that asks for the sample at `index`, or for that sample as a pad.
    #[inline]
    pub(super) fn ask(&self, key: u64, index: u64, is_pad: bool) -> (Tag, usize) {
        let (origin, asked) = (
            self.origin.clone(),
            index + if is_pad { self.data.len } else { 0 },
        );
        (Tag { key, index, origin }, asked as usize)
    }
}
