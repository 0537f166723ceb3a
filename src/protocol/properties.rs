//! The facts about a chain of stages that are known before it runs.

use serde_json::Value;

use super::neighbours::Neighbours;
use super::reading::Reading;
use super::remaining::Remaining;
use crate::checkpoint::{
    Adopter, Adoption, Changeable, Fingerprint, Kind, Listener, Part, Refusal,
};
use crate::rank::launched_world_size;

/// What is known of a chain of stages before it runs. It flows from the source down.
#[derive(Debug)]
pub struct Properties {
    pub(crate) fingerprint: Fingerprint,
    /// The stages that a restore may change, in the fingerprint's order.
    pub(crate) changeable: Vec<Changeable>,
    /// The stages that a restore tells of the rule that they were saved under.
    pub(crate) adopters: Vec<Adopter>,
    /// The source can be opened more than once.
    pub(crate) rewinds: bool,
    /// A run opened at a saved position goes on exactly. This is `Resume` as a run-time value.
    pub(crate) exact: bool,
    /// `boxed` has taken the checkpoints away, though the run may be exact.
    pub(crate) is_unsaved: bool,
    /// A source is a channel, which still has items to give when it is drained.
    pub(crate) has_channel: bool,
    /// A bad sample leaves a substitute, and not a gap.
    pub(crate) substitutes: bool,
    /// A bad sample leaves a gap.
    pub(crate) skips_errors: bool,
    /// How many stages so far draw random numbers.
    pub(crate) random_stages: u64,
    /// Set if ranks share the items, and must take equal steps.
    pub(crate) sharing: Option<RankSharing>,
    pub(crate) share_rule: Option<ShareRule>,
    /// The data sets and readers, in the fingerprint's order.
    pub(crate) readings: Vec<Reading>,
    /// A source or a later stage has put the items in a random order.
    pub(crate) is_shuffled: bool,
    pub(crate) neighbours: Neighbours,
    /// Texts have been tokenised with nothing around them, and the program has not said that it means to.
    pub(crate) lacks_separator: bool,
    /// A finite number of epochs above one that the program has asked for.
    pub(crate) epochs: Option<u64>,
    /// Why the pipeline must not start.
    pub(crate) config_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RankSharing {
    pub(crate) rank: usize,
    pub(crate) world_size: usize,
    /// Each item is a rank's part of a global batch, so counts of them hold at any world size.
    pub(crate) is_batched: bool,
    pub(crate) has_lanes: bool,
}

/// How `shard` ends an epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ShareRule {
    /// Every place is read, so a rank that is alone runs as if there were no `shard`.
    Dividing,
    /// A restored run drops a short global batch, whatever `drop_last` says.
    Dropping,
}

impl Properties {
    pub(crate) fn source(part: Part) -> Self {
        Self::empty().then(part)
    }

    pub(crate) fn empty() -> Self {
        Self {
            fingerprint: Fingerprint::default(),
            changeable: Vec::new(),
            adopters: Vec::new(),
            rewinds: true,
            exact: true,
            is_unsaved: false,
            has_channel: false,
            substitutes: false,
            skips_errors: false,
            random_stages: 0,
            sharing: None,
            share_rule: None,
            readings: Vec::new(),
            is_shuffled: false,
            neighbours: Neighbours::Kept,
            lacks_separator: false,
            epochs: None,
            config_error: None,
        }
    }

    pub(crate) fn then(mut self, mut part: Part) -> Self {
        // A group that is read again must come out with the same members.
        if part.replays() {
            part = self.tie_to_world(part);
            if self.sharing.is_some_and(|sharing| sharing.has_lanes) {
                self = self.ruling_out_changes("a stage that regroups the items of several lanes");
            }
            if self.substitutes {
                part = part.with("input", "mended by `replace_errors`");
            }
        }
        for refusal in part.refusals() {
            let (part, listener) = (self.fingerprint.len(), Listener::List(refusal.clone()));
            self.adopters.push(Adopter { part, listener });
        }
        let refusal = part.refusals().find_map(|refusal| refusal.check().err());
        let part = part.with_some(Refusal::SETTING, refusal.as_ref().map(|_| true));
        self.config_error = self.config_error.or(refusal.map(|cause| cause.to_string()));
        self.fingerprint.push(part);
        self
    }

    /// Notes that the last stage is a data set or a reader. It sets the `part` of `reading`.
    pub(crate) fn reading(mut self, reading: Reading) -> Self {
        let part = self.fingerprint.len() - 1;
        self.is_shuffled |= reading.is_shuffled;
        let is_shuffled = reading.is_shuffled;
        self.readings.push(Reading { part, ..reading });
        self.parted_if(is_shuffled, "shuffle")
    }

    /// Notes that `call` puts other items between neighbours, or takes some of them away.
    pub(crate) fn parted_if(mut self, is_parted: bool, call: &'static str) -> Self {
        if is_parted {
            self.neighbours = Neighbours::PartedBy(call);
        }
        self
    }

    /// Notes a stage that may make a group of items from each of its own.
    pub(crate) fn expanded(mut self) -> Self {
        if self.neighbours != Neighbours::Kept {
            self.neighbours = Neighbours::InGroups;
        }
        self
    }

    /// The parts of the data sets and readers.
    pub(crate) fn source_parts(&self) -> impl Iterator<Item = &Part> {
        (self.readings.iter()).map(|reading| &self.fingerprint.parts()[reading.part])
    }

    /// Notes that the last stage is set to run `epochs`.
    pub(crate) fn running(mut self, epochs: u64) -> Self {
        self.epochs = Some(epochs).filter(|epochs| (2..Remaining::ENDLESS).contains(epochs));
        self
    }

    /// Notes a stage that puts its items in a random order.
    pub(crate) fn shuffled(mut self) -> Self {
        (self.readings.iter_mut()).for_each(|reading| reading.is_shuffled = true);
        self.is_shuffled = true;
        self.parted_if(true, "shuffle")
    }

    /// Has a restore show the last stage its part of the saved fingerprint.
    pub(crate) fn adopting(mut self, adoption: &Adoption) -> Self {
        let (part, listener) = (
            self.fingerprint.len() - 1,
            Listener::Stage(adoption.clone()),
        );
        self.adopters.push(Adopter { part, listener });
        self
    }

    /// Lets a restore change the last stage. [`Changeable`] says what `undo` does.
    pub(crate) fn changeable(
        self,
        kind: Kind,
        undo: impl Fn(&Part, &str) -> Option<(Part, Value)> + Send + Sync + 'static,
    ) -> Self {
        self.changeable_in(kind.setting(), kind, undo)
    }

    /// The same, for a stage that shows the change in another setting.
    pub(crate) fn changeable_in(
        mut self,
        setting: &'static str,
        kind: Kind,
        undo: impl Fn(&Part, &str) -> Option<(Part, Value)> + Send + Sync + 'static,
    ) -> Self {
        self.changeable.push(Changeable {
            part: self.fingerprint.len() - 1,
            kind,
            setting,
            obstacle: None,
            undo: Box::new(undo),
        });
        self
    }

    /// Notes a stage that replays, but cannot tell the stages before it how far.
    pub(crate) fn ruling_out_changes(mut self, stage: &'static str) -> Self {
        for earlier in &mut self.changeable {
            earlier.obstacle = Some(stage);
        }
        self
    }

    pub(crate) fn then_random(mut self, part: Part) -> Self {
        self.random_stages += 1;
        self.then(part)
    }

    /// Adds a stage whose position is a count of its items.
    pub(crate) fn then_counting(self, part: Part) -> Self {
        let is_portable = self.sharing.is_none_or(|sharing| sharing.is_batched);
        let part = if is_portable {
            part
        } else {
            self.tie_to_world(part)
        };
        self.then(part)
    }

    pub(crate) fn then_batch(mut self, size: usize, drop_last: bool) -> Self {
        let first = self.sharing.as_mut().filter(|sharing| !sharing.is_batched);
        let ranks = first.map_or(1, |sharing| {
            sharing.is_batched = true;
            sharing.world_size
        });
        let part = Part::new("batch").with(Part::GLOBAL_BATCH, size.saturating_mul(ranks));
        self.then(part.with("drop_last", drop_last))
    }

    /// The sharing that a position may depend on.
    fn world(&self) -> Option<RankSharing> {
        let is_dividing = self.share_rule == Some(ShareRule::Dividing);
        (self.sharing).filter(|sharing| sharing.world_size > 1 || !is_dividing)
    }

    pub(crate) fn tie_to_world(&self, part: Part) -> Part {
        match self.world() {
            Some(sharing) => part.with("world size", sharing.world_size),
            None => part,
        }
    }

    /// Adds a stage whose position depends on which items this rank got.
    pub(crate) fn then_private(self, part: Part) -> Self {
        let rank = self.world().map(|sharing| sharing.rank);
        let part = self.tie_to_world(part.with_some("rank", rank));
        self.then(part)
    }

    /// The properties of several inputs together, before the stage that joins them.
    pub(crate) fn joined(stage: &str, inputs: impl IntoIterator<Item = Self>) -> Self {
        let (mut all, mut sharings) = (Self::empty(), Vec::new());
        for input in inputs {
            sharings.push(input.sharing);
            for mut stage in input.changeable {
                stage.part += all.fingerprint.len();
                all.changeable.push(stage);
            }
            for mut stage in input.adopters {
                stage.part += all.fingerprint.len();
                all.adopters.push(stage);
            }
            for mut reading in input.readings {
                reading.part += all.fingerprint.len();
                all.readings.push(reading);
            }
            // A source that is new at a restore follows today's rule, beside those that do not.
            if all.share_rule != Some(ShareRule::Dropping) {
                all.share_rule = input.share_rule;
            }
            all.is_shuffled |= input.is_shuffled;
            all.lacks_separator |= input.lacks_separator;
            all.neighbours = all.neighbours.and(input.neighbours);
            all.epochs = all.epochs.or(input.epochs);
            all.fingerprint.append(input.fingerprint);
            all.rewinds &= input.rewinds;
            all.exact &= input.exact;
            all.is_unsaved |= input.is_unsaved;
            all.has_channel |= input.has_channel;
            all.substitutes |= input.substitutes;
            all.skips_errors |= input.skips_errors;
            all.random_stages = all.random_stages.max(input.random_stages);
            all.config_error = all.config_error.or(input.config_error);
        }
        all.sharing = sharings.first().copied().flatten();
        let is_alike = sharings.iter().all(|&sharing| sharing == all.sharing);
        let has_lanes = sharings.iter().flatten().any(|sharing| sharing.has_lanes);
        all.config_error_if(has_lanes, || {
            format!("lanes cannot be mixed or otherwise joined; {stage} inside each lane")
        })
        .config_error_if(!is_alike, || {
            format!("shard every source of the {stage} alike, and batch all or none, or {stage} inside `feedrail::lanes`")
        })
    }

    pub(crate) fn config_error_if(
        mut self,
        is_wrong: bool,
        config_error: impl FnOnce() -> String,
    ) -> Self {
        self.config_error = self.config_error.or_else(|| is_wrong.then(config_error));
        self
    }

    /// Notes a stage that gives one rank more items than another.
    pub(crate) fn uneven(self, stage: &str) -> Self {
        let has_peers = self.sharing.is_some_and(|sharing| sharing.world_size > 1);
        self.config_error_if(has_peers, || {
            format!(
                "`{stage}` would give the ranks unequal steps, and one would hang: move it inside \
                 `feedrail::lanes`, use `replace_errors` for bad samples, or \
                 `shard_exactly_once` to evaluate"
            )
        })
    }

    /// Notes a stage that puts documents end to end.
    pub(crate) fn joining(self, stage: &str) -> Self {
        let lacks_separator = self.lacks_separator;
        self.config_error_if(lacks_separator, || {
            format!(
                "`{stage}` would run the texts together, as the tokenizer puts no token between \
                 them: give it `end_with(id)`, or `without_special_tokens()` if they need none"
            )
        })
    }

    /// Why a whole pipeline must not start in this process, if every rank would train on it.
    pub(crate) fn unshared_in_a_job(&self) -> Option<String> {
        let is_unshared = |reading: &Reading| reading.is_shuffled && !reading.has_share;
        let ranks = (self.readings.iter().any(is_unshared)).then(launched_world_size)?;
        (ranks > 1).then(|| {
            format!(
                "this process is one of {ranks} ranks, but it shuffles data of which it has no \
                 share, so every rank would get the same batches: add `shard(Rank::from_env()?)`, \
                 which a `Loader` calls `rank`. If it is meant to read all of this data, as when \
                 each rank has its own files or seed, give `Rank::default()` there"
            )
        })
    }

    pub(crate) fn exact_if(mut self, exact: bool) -> Self {
        self.exact &= exact;
        self
    }
}
