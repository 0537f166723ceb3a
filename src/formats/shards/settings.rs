//! What a program has said about a reader's order and share.

use super::key::Key;
use crate::checkpoint::Part;
use crate::protocol::{Neighbours, Scope};
use crate::rank::{Deal, Lane, Rank};

pub(super) const BLOCK_SIZE: &str = "block size";
pub(super) const DEALING: &str = "dealing";
/// The [`DEALING`] of every order that reads windows.
pub(super) const STRATIFIED: &str = "stratified (1)";

#[derive(Clone, Debug, Default)]
pub(in crate::formats) struct Settings {
    pub(in crate::formats) shuffle: bool,
    /// Whether `shuffle_window` has asked for one, where the reader did not.
    pub(super) mixes_windows: bool,
    /// Whether a stream cuts its files by bytes.
    pub(in crate::formats) is_in_blocks: bool,
    /// Whether a shuffle leaves each block's records in their order.
    pub(in crate::formats) keeps_blocks: bool,
    pub(super) block_bytes: Option<u64>,
    pub(in crate::formats) window_bytes: Option<u64>,
    pub(super) interleave: Option<usize>,
    pub(in crate::formats) epochs: u64,
    pub(in crate::formats) lane: Option<Lane>,
    /// The rank of `shard_exactly_once`.
    pub(super) rank: Option<Rank>,
    /// The rank of `shard`.
    pub(in crate::formats) sharded: Option<Rank>,
    /// Each split divides what the one before it has kept.
    pub(in crate::formats) splits: Vec<Split>,
    /// The key of `keep_groups`.
    pub(super) groups: Option<Key>,
}

/// One of the two parts of a `split`.
#[derive(Clone, Copy, Debug)]
pub(in crate::formats) struct Split {
    pub(super) fraction: f64,
    pub(super) seed: u64,
    pub(super) is_first: bool,
}

impl Settings {
    /// Which of how many shares is read, whether it is a lane's or a rank's that comes exactly once.
    pub(super) fn share(&self) -> Lane {
        let of_rank = self.rank.map(|rank| (rank.index(), rank.world_size()));
        let (index, count) = of_rank.unwrap_or((0, 1));
        self.lane.unwrap_or(Lane { index, count })
    }

    /// The deal of the pass that `scope` is in. It is the same in every lane.
    pub(super) fn deal(&self, scope: &Scope) -> Deal {
        match self.lane {
            Some(lane) => Deal::shuffled(lane, scope.seeds.shared, scope.epoch),
            None => self.fixed_deal(),
        }
    }

    /// A rank's share must not depend on a seed or an epoch, in which ranks may differ.
    pub(super) fn fixed_deal(&self) -> Deal {
        Deal::shuffled(self.share(), 0, 0)
    }

    /// Whether the order needs windows, and is not just that of the files.
    pub(in crate::formats) fn needs_windows(&self) -> bool {
        let is_divided = self.lane.is_some() || self.sharded.is_some() || !self.splits.is_empty();
        self.shuffle || is_divided || self.groups.is_some()
    }

    /// More files would move records to the other part of a split, or go on with the last group.
    pub(super) fn can_grow(&self) -> bool {
        self.splits.is_empty() && self.groups.is_none()
    }

    /// The splits that divide single records.
    pub(super) fn splits_of_records(&self) -> &[Split] {
        match self.groups {
            Some(_) => &[],
            None => &self.splits,
        }
    }

    /// Whether `blocks` and `interleave` may take a record from each of several blocks in turn.
    pub(super) fn may_take_turns(&self) -> bool {
        self.sharded.is_none() && self.groups.is_none()
    }

    pub(super) fn neighbours(&self) -> Neighbours {
        let has_peers = |rank: Option<Rank>| rank.is_some_and(|rank| rank.world_size() > 1);
        let calls = [
            (self.is_mixed(), "shuffle"),
            (!self.splits.is_empty(), "split"),
            // Even a single lane may leave the rest of a compressed file to its next window.
            (self.lane.is_some(), "lane"),
            (has_peers(self.sharded), "shard"),
            (has_peers(self.rank), "shard_exactly_once"),
            (
                self.interleave > Some(1) && self.may_take_turns(),
                "interleave",
            ),
        ];
        match calls.into_iter().find(|&(parts, _)| parts) {
            None => Neighbours::Kept,
            Some(_) if self.groups.is_some() => Neighbours::InGroups,
            Some((_, call)) => Neighbours::PartedBy(call),
        }
    }

    /// Whether the records of a window are put in a random order.
    pub(super) fn is_mixed(&self) -> bool {
        self.shuffle || self.mixes_windows
    }

    pub(super) fn set_window(&mut self, bytes: u64) {
        (self.mixes_windows, self.window_bytes) = (true, Some(bytes));
    }

    /// Adds what decides the order of windows.
    pub(super) fn describe(&self, part: Part) -> Part {
        let order = match (self.shuffle, self.keeps_blocks) {
            (false, _) if self.mixes_windows => "shuffled within windows (1)",
            (false, _) => "sequential",
            (true, true) => "shuffled blocks (2)",
            (true, false) => "shuffled in windows (1)",
        };
        let splits = self.splits.iter().map(|split| {
            let Split { fraction, seed, .. } = split;
            let side = if split.is_first { "first" } else { "second" };
            format!("the {side} part at {fraction} with seed {seed}")
        });
        let splits = Vec::from_iter(splits).join(", then ");
        (part.with("order", order).with(DEALING, STRATIFIED))
            .with_some("window", self.window_bytes)
            .with_some(BLOCK_SIZE, self.block_bytes)
            .with_some("interleave", self.interleave)
            .with_some("keep_groups", self.groups.as_ref().map(|_| "counted (1)"))
            .with_some("split", Some(splits).filter(|text| !text.is_empty()))
    }

    /// The first setting that is wrong.
    pub(super) fn fault(&self) -> Option<String> {
        let shares = [
            self.lane.is_some(),
            self.rank.is_some(),
            self.sharded.is_some(),
        ];
        let zero = [
            (self.block_bytes == Some(0), "`block_bytes`"),
            (self.window_bytes == Some(0), "`window_bytes`"),
            (self.epochs == 0, crate::pipeline::EPOCHS),
            (
                self.interleave == Some(0),
                "the number of files to interleave",
            ),
        ];
        if let Some((_, what)) = zero.into_iter().find(|&(is_zero, _)| is_zero) {
            return Some(format!("{what} must be more than zero"));
        }
        if self.groups.is_some() && self.sharded.is_some_and(|rank| rank.world_size() > 1) {
            let cause = "`shard` would cut the groups of `keep_groups` to give the ranks equal \
                         steps: use `lane` inside `feedrail::lanes`, or `shard_exactly_once` to \
                         evaluate";
            return Some(cause.to_owned());
        }
        let is_shared_twice = shares.into_iter().filter(|&is_set| is_set).count() > 1;
        is_shared_twice.then(|| {
            "the reader has a share already; call one of `shard`, `shard_exactly_once` and `lane`"
                .to_owned()
        })
    }
}
