//! The rules of a plan that only a restore reaches.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use super::data::Data;
use crate::checkpoint::{Adoption, EarlierRule, Saved};
use crate::error::warning;
use crate::protocol::{LastSteps, Scope};

/// The setting that says where the copies of a repeated sample lie. The earlier rule has none.
pub(super) const COPIES: &str = "placing of copies";

/// The setting that says how overlapping samples were split. The earlier rule has none.
pub(super) const SPLIT: &str = "split of overlapping windows";

/// The setting that says how a data set is dealt to lanes. The earlier rule has none.
pub(super) const DEALING: &str = "dealing of samples";

/// Makes a plan's data set as it was under these rules, unless they make no difference.
type Find = dyn Fn(&[EarlierRule]) -> Option<Data> + Send + Sync;

/// The data set that a restore may choose in place of a plan's own.
pub(super) struct EarlierData {
    find: Box<Find>,
    /// What was found for the last restore.
    found: Mutex<Option<(Arc<Saved>, Option<Data>)>>,
    /// Tells the stage that loads the samples which data set the open run's indices are of.
    pub(super) is_read: Arc<AtomicBool>,
}

impl EarlierData {
    pub(super) fn new(find: Box<Find>) -> Self {
        let (found, is_read) = Default::default();
        Self {
            find,
            found,
            is_read,
        }
    }

    /// The data set of the `saved` run, if that is not `ours`. It is looked for once in a restore.
    pub(super) fn of(&self, saved: Arc<Saved>, ours: &Data) -> Option<Data> {
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        found.take_if(|(last, _)| !Arc::ptr_eq(last, &saved));
        let (_, data) = found.get_or_insert_with(|| {
            let was = saved.part.setting("identity");
            let files = was.filter(|&was| was != &*ours.identity);
            let is_one_by_one = ours.is_split_in_runs && saved.part.setting(SPLIT).is_none();
            let rules = (files.map(EarlierRule::Files).into_iter())
                .chain(is_one_by_one.then_some(EarlierRule::Split));
            (saved.clone(), (self.find)(&Vec::from_iter(rules)))
        });
        data.clone()
    }

    /// Notes that a run opens, over the `saved` data set if there is one.
    pub(super) fn open(&self, ours: &Data, saved: Option<&Data>) {
        self.is_read.store(saved.is_some(), Relaxed);
        // Such a run is never moved to today's split, as its model has seen the held-out tokens.
        if ours.is_split_in_runs && saved.is_some_and(|saved| !saved.is_split_in_runs) {
            warning!(
                "this run began under an earlier rule of `split`, whose training and held-out \
                 windows have tokens in common; validate it on other files, or start a new run"
            );
        }
    }
}

/// Which earlier rules a checkpoint was saved under.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct EarlierRules {
    /// `shard` drops the end of each epoch that does not fill a global batch.
    pub(super) drops: bool,
    /// `repeat_samples` gives a sample's copies one after another.
    pub(super) has_adjacent_copies: bool,
    /// A lane has every `count`th sample, the same ones in each pass.
    pub(super) has_fixed_lanes: bool,
}

/// Under which rules an epoch runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Era {
    /// Those that the fingerprint names, as every later epoch does.
    Saved,
    /// Those that the fingerprint names, for the last time.
    Ending,
    /// Today's, though the fingerprint names earlier ones.
    Upgraded,
}

impl Era {
    pub(super) fn at_start(adoption: &Adoption, rules: EarlierRules) -> Self {
        let upgrades = adoption.saved().is_some_and(|saved| saved.upgrades);
        match upgrades && rules != EarlierRules::default() {
            true => Self::Upgraded,
            false => Self::Saved,
        }
    }

    pub(super) fn next(self) -> Self {
        match self {
            Self::Saved => Self::Saved,
            Self::Ending | Self::Upgraded => Self::Upgraded,
        }
    }
}

impl EarlierRules {
    /// Those of the last restore, as far as they are among the ones that a plan `could` have had.
    pub(super) fn of(adoption: &Adoption, could: Self) -> Self {
        adoption.saved().map_or_else(Self::default, |saved| Self {
            drops: could.drops && saved.part.setting("sharding") == Some("dropping"),
            has_adjacent_copies: could.has_adjacent_copies
                && saved.part.setting("repeats").is_some()
                && saved.part.setting(COPIES).is_none(),
            has_fixed_lanes: could.has_fixed_lanes && saved.part.setting(DEALING).is_none(),
        })
    }

    /// Those that hold in an epoch of `era`.
    pub(super) fn during(self, era: Era) -> Self {
        match era {
            Era::Upgraded => Self::default(),
            Era::Saved | Era::Ending => self,
        }
    }

    /// Says what a run loses by these rules, if it has epochs of `len` places.
    pub(super) fn warn(self, scope: &Scope, ranks: u64, len: Option<u64>) {
        const REMEDY: &str = "`Checkpoint::upgrade_order` ends that from the next epoch on";
        let global = scope.batching.size.saturating_mul(ranks);
        let is_asked = matches!(scope.batching.last_steps, LastSteps::Dropped);
        if self.drops && !is_asked && len.is_none_or(|len| len % global != 0) {
            warning!(
                "this run began under an earlier rule of `shard`, which drops the end of each \
                 epoch that does not fill a global batch of {global}; {REMEDY}"
            );
        }
        if self.has_adjacent_copies {
            warning!(
                "this run began under an earlier rule of `repeat_samples`, which puts a sample's \
                 copies side by side, where MixUp mixes them with each other; {REMEDY}"
            );
        }
        if self.has_fixed_lanes {
            warning!(
                "this run began under an earlier rule of `Dataset::lane`, which gives a lane the \
                 same samples in each pass, so that some repeat sooner than others; {REMEDY}"
            );
        }
    }
}

/// Where an epoch of `len` places ends, if ranks take only whole global batches from `from` on.
pub(super) fn end_of_whole_batches(scope: &Scope, ranks: u64, from: u64, len: u64) -> u64 {
    let start = if scope.batching.is_shifted { 0 } else { from };
    let left = len.saturating_sub(start);
    (start + left - left % scope.batching.size.saturating_mul(ranks)).max(from)
}
