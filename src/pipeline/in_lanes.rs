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
/// Use it for stages that drop or merge items, such as `filter` and `pack`, after which
/// [`Plan::shard`](crate::Plan::shard) cannot promise equal steps. Put those in `build`, which
/// gives each source its share with `.lane(lane)`. Put `batch` after the lanes. Open a reader once
/// and clone it in `build`, so that its files are listed once.
///
/// The stream never ends: a lane that runs out starts its own next pass, and a source of a
/// [`mix`](crate::mix) starts again alone. End it with a [limit](crate::Controller::limit), or with
/// [`steps_per_epoch`](Pipeline::steps_per_epoch) and `epochs` after the lanes.
///
/// Lane `l` runs on rank `l % world_size`, and the lanes take turns to give the job its items. So
/// each step holds the same items at any world size that divides `count`: choose one with many
/// divisors.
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
/// # How the data is dealt
///
/// It is dealt anew for each pass. From each stretch of it, every lane gets one block of a reader,
/// or one sample of a data set. So every lane holds the same blend, even of data that is sorted by
/// size, and the lanes' passes together have each record once. On a data set, call
/// [`lane`](crate::Dataset::lane) last, or follow it only with `map` or `zip`.
///
/// A compressed file cannot be cut into blocks. Lanes that share one each read all of it, and take
/// its records in turns. They warn if they then read over 1.3 times the data, so store such data in
/// more files than there are lanes.
///
/// The limit of a `skip_errors` in a lane counts for that lane, over all its passes.
///
/// # Threads and memory
///
/// Lanes run in parallel on the cores. Together they read some 800 items ahead, or twelve
/// each if that is more, whatever the limit. `build` is also called for lane 0 on every rank,
/// and for lane 1 on a rank that runs only lane 0.
///
/// The lanes divide the cores, so a `par_map` in one starts with that lane's share. With a lane for
/// each core it runs on the lane's own thread, unless it has `workers` or a `depth`. Those, and
/// `prefetch` and `map_async`, apply to each lane, but the lanes share the threads that read ahead.
///
/// # Checkpoints
///
/// A rank's checkpoint holds only its own lanes. Save one on each rank, at the same step, and
/// [merge](crate::Checkpoint::merge) them to go on at another world size. If you also
/// [allow](crate::Checkpoint::allow_batch_change) another global batch, the items go on in the same
/// order, from any step.
///
/// # Errors
///
/// If the world size does not divide `count`, a rank would have over a million lanes, or `build`
/// fails.
///
/// One pass may give a lane nothing, as after a `filter`. The pipeline fails only if all the data
/// would give it nothing, or if a data set has fewer samples than there are lanes.
///
/// The pipeline refuses to start in these cases:
///
/// - A lane has more than one epoch. Lanes never end, so that number would be ignored.
/// - There are several ranks, and a stage after the lanes drops or merges items.
/// - Two lanes read the same data set or files, and no [`allow_overlap`](Pipeline::allow_overlap)
///   follows. Each rank compares its own lanes and lane 0. A program may also give each lane data
///   of its own, by [`Lane::index`].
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
