//! The source under every data set: a plan's indices.

mod earlier;
mod equal_steps;
mod lane;
mod position;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};

use futures::future;

use earlier::{EarlierFiles, EarlierRules, EarlierSplit, Era};
use lane::{Length, Share};
pub(crate) use position::PlanPosition;

use crate::checkpoint::{Adoption, FileList, Kind, Part};
use crate::dataset::{Order, Plan, RecentEpochs, Remainder, Schedule, Sharding};
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::{
    Event, LastSteps, Name, Properties, RandomAccess, RankSharing, Reading, Remaining, Resume, Run,
    Scope, ShareRule, SharedOrigin, Stage, Substitutes, Tag, named,
};
use crate::rank::{Deal, Lane};
use crate::rng::{Purpose, Rng, derive};
use crate::sync::Mutex;

/// What a data set was before files were appended.
pub(crate) struct Before {
    pub(crate) len: usize,
    pub(crate) identity: String,
    /// For a lane, the length of the data set that the lanes share.
    pub(crate) whole: Option<usize>,
}

/// [`Dataset::before_appending`](crate::Dataset::before_appending).
type BeforeAppending = dyn Fn(&str) -> Option<Before> + Send + Sync;

#[derive(Clone)]
pub struct Indices {
    name: Name,
    len: u64,
    identity: Arc<str>,
    pub(crate) files: Vec<FileList>,
    /// Set if the data set is made from a split of windows that overlap.
    earlier_split: Option<EarlierSplit>,
    /// Set if the data set is made from files.
    earlier_files: Option<EarlierFiles>,
    /// Set if the data set is a lane of another. The indices are then of that other one.
    share: Option<Share>,
    /// Set where the stage that loads the samples cannot say where they are from.
    pub(crate) origin: SharedOrigin,
    order: Order,
    epochs: u64,
    sharding: Sharding,
    /// Each epoch has other samples at its last places.
    is_shuffled: bool,
    adoption: Adoption,
    /// What the sampler chose. The substitutes own it, so without them nothing is kept.
    recent: Arc<Mutex<Weak<Mutex<RecentEpochs>>>>,
    /// Set if a restore may find files appended to the data set.
    before_appending: Option<Arc<BeforeAppending>>,
}

impl Indices {
    pub(crate) fn new<D>(plan: &Plan<D>, len: usize, identity: String) -> Self {
        let is_shuffled = !matches!(plan.order, Order::Sequential);
        Self {
            order: plan.order.clone(),
            ..Self::of_places(
                len as u64,
                identity,
                plan.epochs,
                plan.sharding,
                is_shuffled,
            )
        }
    }

    /// This rank's places among `len`, in their order. `is_shuffled` says whether the stage that
    /// reads them has other samples there in each epoch.
    pub(crate) fn of_places(
        len: u64,
        identity: String,
        epochs: u64,
        sharding: Sharding,
        is_shuffled: bool,
    ) -> Self {
        Self {
            name: "plan".into(),
            len,
            identity: identity.into(),
            files: Vec::new(),
            earlier_split: None,
            earlier_files: None,
            share: None,
            origin: SharedOrigin::default(),
            order: Order::Sequential,
            epochs,
            sharding,
            is_shuffled,
            adoption: Adoption::default(),
            recent: Arc::default(),
            before_appending: None,
        }
    }

    /// Lets the data set grow, if it can, and if the order and the sharding can take that.
    pub(crate) fn growing(
        mut self,
        before: impl Fn(&str) -> Option<Before> + Send + Sync + 'static,
    ) -> Self {
        // With other shardings, a rank's place may lie beyond the epoch's last sample.
        let can_grow = matches!(self.order, Order::Sequential | Order::Shuffled)
            && (self.sharding.is_whole() || self.sharding.remainder == Remainder::Divided);
        if can_grow && before(&self.identity).is_some() {
            self.before_appending = Some(Arc::new(before));
        }
        self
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

    /// Lets a restore choose the data set of this length and identity, which
    /// [`Dataset::as_earlier`](crate::Dataset::as_earlier) gave. The flag says whether
    /// the indices are of that one.
    pub(crate) fn or_earlier_split(&mut self, len: usize, identity: String) -> Arc<AtomicBool> {
        let split = self.earlier_split.insert(EarlierSplit {
            len: len as u64,
            identity: identity.into(),
            is_read: Arc::default(),
        });
        split.is_read.clone()
    }

    /// The same, for the data set that `find` makes from the files of a saved identity.
    pub(crate) fn or_earlier_files(
        &mut self,
        find: impl Fn(&str) -> Option<(usize, String, Vec<FileList>)> + Send + Sync + 'static,
    ) -> Arc<AtomicBool> {
        let (find, is_read) = (Arc::new(find), Arc::<AtomicBool>::default());
        self.earlier_files = (!self.files.is_empty()).then(|| EarlierFiles {
            find,
            is_read: is_read.clone(),
        });
        is_read
    }

    fn over_saved_files(&self) -> Option<Self> {
        let (earlier, saved) = (self.earlier_files.as_ref()?, self.adoption.saved()?);
        let was = saved.part.setting("identity");
        let (len, identity, files) = (earlier.find)(was.filter(|&was| was != &*self.identity)?)?;
        Some(Self {
            len: len as u64,
            identity: identity.into(),
            files,
            earlier_files: None,
            share: None,
            ..self.clone()
        })
    }

    /// This stage over the data set with its earlier files or split, if a restore has chosen that.
    fn as_saved(&self) -> Option<Self> {
        if let Some(saved) = self.over_saved_files() {
            return Some(saved);
        }
        let split = self.earlier_split.as_ref()?;
        EarlierSplit::was_saved(&self.adoption).then(|| Self {
            len: split.len,
            identity: split.identity.clone(),
            earlier_split: None,
            share: None,
            ..self.clone()
        })
    }

    fn source(&self, part: Part) -> Properties {
        let Some(before) = self.before_appending.clone() else {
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

    fn length(&self) -> Length {
        let shared = |Share { whole, .. }| Length::Shared { whole };
        self.share.map_or(Length::Samples(self.len), shared)
    }

    /// Which samples a lane has in an epoch. In order, that follows from no seed, so that the
    /// inputs of a zip, which have seeds of their own, keep their partners.
    fn deal(&self, shared_seed: u64, epoch: u64, rules: EarlierRules) -> Option<Deal> {
        self.share.map(|Share { lane, .. }| match self.is_shuffled {
            _ if rules.has_fixed_lanes => Deal::in_order(lane, 0),
            true => Deal::shuffled(lane, shared_seed, epoch),
            false => Deal::in_order(lane, epoch),
        })
    }

    /// The length of the epoch that `scope` is in, if that is known beforehand.
    fn epoch_len(&self, scope: &Scope, rules: EarlierRules) -> Option<u64> {
        let deal = self.deal(scope.shared_seed, scope.epoch, rules);
        self.order.epoch_len(self.length().under(deal))
    }

    /// The schedule of the first `len` samples.
    fn schedule(&self, len: u64, seed: u64, epoch: u64, rules: EarlierRules) -> Result<Schedule> {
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

    fn rules(&self) -> EarlierRules {
        let could = EarlierRules {
            drops: self.sharding.remainder == Remainder::Divided,
            has_adjacent_copies: self.is_repeated(),
            has_fixed_lanes: self.share.is_some(),
        };
        EarlierRules::of(&self.adoption, could)
    }

    fn is_repeated(&self) -> bool {
        matches!(self.order, Order::Repeated(..))
    }

    fn ranks(&self) -> u64 {
        self.sharding.rank.world_size() as u64
    }

    /// The number of ranks, if there are several, and they must take every place in equal steps.
    fn ranks_in_step(&self) -> Option<u64> {
        let ranks = self.ranks();
        (self.sharding.remainder == Remainder::Divided && ranks > 1).then_some(ranks)
    }

    /// Where an epoch of `len` samples ends, for a run that stands at `from`.
    fn end(&self, scope: &Scope, rules: EarlierRules, from: u64, len: u64) -> u64 {
        let is_endless = scope.epochs_left(self.epochs) == Remaining::ENDLESS;
        let leaves_rest = match scope.last_steps {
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
                let start = if scope.is_shifted { 0 } else { from };
                self.sharding.padded_end(start, len, scope.batch)
            }
        };
        end.max(from)
    }

    /// How many items this rank has among `places`. Where a batch evens the ranks' steps out, it is
    /// the longest share, which has as many batches as any rank makes.
    fn count(&self, places: u64) -> u64 {
        let before_ours = match self.sharding.remainder {
            Remainder::Divided => 0,
            _ => self.sharding.rank.index() as u64,
        };
        (places.saturating_sub(before_ours)).div_ceil(self.ranks())
    }

    /// Fails at once if this epoch or a later one cannot be shared.
    fn check_steps(&self, scope: &Scope, at: &PlanPosition) -> Result<()> {
        let Some((ranks, len)) = self.ranks_in_step().zip(self.order.epoch_len(self.len)) else {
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
            .reading(self.files.clone())
            .with("length", self.len);
        let split = self.earlier_split.as_ref().map(|_| "in runs (1)");
        let is_in_rounds = self.is_repeated() && !rules.has_adjacent_copies;
        let is_dealt = self.share.is_some() && !rules.has_fixed_lanes;
        let part = (self.order.describe(part.with("identity", &self.identity)))
            .with_some(earlier::SPLIT, split)
            .with_some(earlier::COPIES, is_in_rounds.then_some("in rounds (1)"))
            .with_some(earlier::DEALING, is_dealt.then_some("anew (1)"))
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
        let has_had_rules = self.is_repeated() || split.is_some() || self.share.is_some();
        if remainder == Remainder::Divided || has_had_rules || self.earlier_files.is_some() {
            properties = properties.adopting(&self.adoption);
        }
        properties.running(self.epochs).reading(Reading {
            is_shuffled: self.is_shuffled,
            has_share: is_stated,
            ..Reading::default()
        })
    }

    fn start_position(&self) -> PlanPosition {
        PlanPosition {
            place: 0,
            lengths: self.before_appending.is_some().then(Box::default),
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
            (self.ranks_in_step(), &scope.last_steps)
            && !left.is_multiple_of(ranks)
        {
            items = division.items_in(items / division.size, left.div_ceil(ranks));
        }
        at.place += self.sharding.global(items).min(left);
        true
    }

    fn open(&self, scope: Scope, at: &PlanPosition) -> Result<IndicesRun> {
        if let Some(EarlierFiles { is_read, .. }) = &self.earlier_files {
            is_read.store(self.over_saved_files().is_some(), Relaxed);
        }
        if let Some(split) = &self.earlier_split {
            split.open(&self.adoption);
        }
        if let Some(saved) = self.as_saved() {
            return saved.open(scope, at);
        }
        self.check_steps(&scope, at)?;
        let rules = self.rules();
        if at.era == Era::Saved {
            rules.warn(&scope, self.ranks(), self.order.epoch_len(self.len));
        }
        Ok(IndicesRun {
            plan: self.clone(),
            epoch: None,
            at: at.clone(),
            rules,
            replayed: match &scope.last_steps {
                LastSteps::Divided(division) => division.replayed,
                _ => 0,
            },
            scope,
        })
    }
}

impl Resume for Indices {}

impl RandomAccess for Indices {
    fn substitutes(&self, scope: &Scope) -> Substitutes<usize> {
        if let Some(saved) = self.as_saved() {
            return saved.substitutes(scope);
        }
        let (plan, batch) = (self.clone(), scope.batch);
        let (seed, shared_seed) = (scope.seed, scope.shared_seed);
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

pub struct IndicesRun {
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
}

impl IndicesRun {
    #[cold]
    fn begin_epoch(&mut self) -> Result<Epoch> {
        let (rules, replayed) = (
            self.rules.during(self.at.era),
            std::mem::take(&mut self.replayed),
        );
        let (plan, seed, epoch) = (&self.plan, self.scope.seed, self.scope.epoch);
        let deal = plan.deal(self.scope.shared_seed, epoch, rules);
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
            if let LastSteps::Divided(division) = &self.scope.last_steps {
                division.begin_epoch((left % ranks > 0).then(|| left.div_ceil(ranks)));
            }
        }
        Ok(Epoch {
            schedule: schedule.dealt(deal),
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
            self.epoch = None;
            self.at.end_epoch();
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
