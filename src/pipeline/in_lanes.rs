//! `lanes`, and the epochs that their endless stream can be given.

use std::sync::Arc;

use super::inputs::Inputs;
use super::{EPOCHS, Pipeline};
use crate::error::{BoxError, Error, Result};
use crate::protocol::Stage;
use crate::rank::Lane;
use crate::rank::Rank;
use crate::stages::{Lanes, StepsPerEpoch};

const MAX_LANES: usize = 1 << 20;

/// Runs this rank's share of `count` independent pipelines, and interleaves their items.
///
/// Use it where [`Plan::shard`](crate::Plan::shard) cannot promise equal steps: for
/// shards, and for stages that drop or merge items. Put those in `build`, which gives
/// each source its share with `.lane(lane)`. A source of a [`mix`](crate::mix) that runs out
/// starts again alone. Put `batch` after the lanes.
///
/// The stream never ends: a lane that runs out starts its own next pass. Each step holds
/// the same items at any world size that divides `count`, so choose one with many
/// divisors. To change the world size, [merge](crate::Checkpoint::merge) the ranks' checkpoints.
///
/// Lanes run in parallel on the cores. Together they read some 800 items ahead, or twelve
/// each if that is more, whatever the limit. `build` is also called for lane 0 on every rank,
/// and for lane 1 on a rank that runs only lane 0.
///
/// The lanes divide the cores, so a `par_map` in one starts with that lane's share. With a lane for
/// each core it runs on the lane's own thread, unless it has `workers` or a `depth`. Those, and
/// `prefetch` and `map_async`, apply to each lane, but the lanes share the threads that read ahead.
///
/// ```
/// use feedrail::prelude::*;
///
/// let numbers = InMemory::from_iter(0..1000u32);
/// let open = |rank: Rank| {
///     let lanes = feedrail::lanes(8, rank, |lane| {
///         feedrail::ok(numbers.clone().lane(lane).shuffle().pipeline().filter(|n| n % 3 > 0))
///     })?;
///     feedrail::ok(lanes.batch(16 / rank.world_size()))
/// };
/// let mut pair = [open(Rank::new(0, 2)?)?, open(Rank::new(1, 2)?)?];
/// pair.iter_mut().for_each(|rank| drop(rank.blocking_next()));
///
/// let mut alone = open(Rank::default())?;
/// alone.restore(&Checkpoint::merge(pair.iter().map(Pipeline::checkpoint))?)?;
/// assert_eq!(alone.blocking_next().unwrap()?[0], pair[0].blocking_next().unwrap()?[0]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
///
/// # Errors
///
/// If the world size does not divide `count`, a rank would have over a million lanes, or `build` fails. A lane whose pass
/// yields nothing fails the pipeline.
///
/// The pipeline refuses to start if a lane has a number of `epochs`, which could not end it. It also
/// does if two of the lanes that this rank has built read the same data set or files, unless
/// [`allow_overlap`](Pipeline::allow_overlap) follows. A program may give each lane its own, by
/// [`Lane::index`].
pub fn lanes<S: Stage, E: Into<BoxError>>(
    count: usize,
    rank: Rank,
    mut build: impl FnMut(Lane) -> Result<Pipeline<S>, E>,
) -> Result<Pipeline<Lanes<S>>> {
    let world_size = rank.world_size();
    if count == 0 || !count.is_multiple_of(world_size) {
        return Err(Error::config(format!(
            "{count} lanes cannot be shared among {world_size} ranks; the world size must divide their number"
        )));
    }
    if count / world_size > MAX_LANES {
        return Err(Error::config(format!(
            "{count} lanes are too many: a rank can run {MAX_LANES} at most"
        )));
    }
    let mut open = |index: usize, inputs: &mut Inputs| {
        let lane = Lane { index, count };
        let (built, is_by_hand) = lane.watch(&mut build);
        let pipeline = Error::from_user_result(built).map_err(|error| error.context(lane))?;
        Ok((index, Arc::new(inputs.take(pipeline)), is_by_hand))
    };
    let mut inputs = Inputs::default();
    let first = open(0, &mut inputs);
    let first_versions = inputs.versions.len();
    let ours = (rank.index()..count).step_by(world_size);
    // A rank that runs only lane 0 needs another, to see whether the two read the same data.
    let other = (count == world_size && count > 1 && rank.index() == 0).then_some(1);
    let later = ours.filter(|&index| index > 0).chain(other);
    let later = later.map(|index| open(index, &mut inputs));
    let built = std::iter::once(first).chain(later).collect::<Result<_>>()?;
    // Lane 0 stands for all in the fingerprint, which must be the same on every rank.
    inputs.versions.truncate(first_versions);
    Ok(inputs.apply(Pipeline::new(Lanes::new(count, rank, built))))
}

/// # After `lanes`
impl<S: Stage> Pipeline<Lanes<S>> {
    /// Lets several lanes read the same data set or files, such as a small table that each needs
    /// whole, or records that a `filter` divides by the lane's number.
    pub fn allow_overlap(self) -> Self {
        self.adjust(|lanes| lanes.overlap = None)
    }
}

/// # Epochs of a fixed length
impl<S: Stage> Pipeline<S> {
    /// Ends an epoch after every `steps` items, in place of the source's own epochs.
    ///
    /// It only marks boundaries: nothing is rewound or dropped. It goes on until the
    /// source ends, or for as many epochs as a following `epochs` says.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let endless = InMemory::from_iter(0..10).shuffle().repeat().pipeline();
    /// let mut train = endless.steps_per_epoch(25).epochs(2);
    /// assert_eq!(train.epoch().blocking().count(), 25);
    /// assert_eq!(train.remaining(), Some(25));
    /// ```
    pub fn steps_per_epoch(self, steps: u64) -> Pipeline<StepsPerEpoch<S>> {
        self.nonzero(steps, "the number of steps in an epoch")
            .then(|stage| StepsPerEpoch::new(stage, steps.max(1)))
    }
}

/// # After `steps_per_epoch`
impl<S: Stage> Pipeline<StepsPerEpoch<S>> {
    /// Ends after `epochs` epochs. A restored run may have more than the saved one.
    pub fn epochs(self, epochs: u64) -> Self {
        self.nonzero(epochs, EPOCHS)
            .adjust(|stage| stage.epochs = epochs)
    }
}
