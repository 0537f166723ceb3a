//! Joining pipelines side by side, end to end or in turns.

use super::inputs::Inputs;
use super::{EPOCHS, Pipeline};
use crate::protocol::{Inexact, Stage};
use crate::stages::{Rule, Turns, Zipped};

/// Pairs each item of `first` with the next of `second`.
///
/// The epochs are those of `first`. The second is read straight through its own, so a small data
/// set that [repeats](crate::Plan::repeat) can go beside a large one. It holds one item of either.
/// A [`reset`](Pipeline::reset) takes each to the start of its own epoch of that number, so only
/// [`epoch`](Pipeline::epoch) views go on through the second.
///
/// In a [drain](crate::Controller::drain), an input that can be read again goes on for as long as
/// a live one has items, and so does any input beside a tokio channel. If both inputs are live
/// feeds, a drain drops the longer one's extra items.
///
/// The new pipeline's seed and controller cover both, but each shuffles in its own way. To keep
/// samples with their labels, use [`Dataset::zip`](crate::Dataset::zip) before the shuffle.
///
/// # Errors
///
/// If one input ends and the other is finite and has items left, unless
/// [`until_one_ends`](Pipeline::until_one_ends) follows. Known lengths are compared at the start.
/// A stream of unknown length may be endless, so it is not asked for an item too many.
///
/// If the items would not meet their own partners, unless [`in_any_order`](Pipeline::in_any_order)
/// follows: an input is shuffled, a reader has lanes, one text file has a blank line where the
/// other has none, or a wildcard has listed `x_10` before `x_2` on one side only. Two inputs that
/// are known to differ in length, of which one repeats, are taken to be unrelated.
///
/// A bad sample on either side makes its pair a bad sample, so the rest stay in step if it is
/// skipped.
///
/// ```
/// use feedrail::prelude::*;
///
/// let letters = InMemory::from_iter("ab".chars()).in_order().repeat().pipeline();
/// let mut pairs = feedrail::zip(InMemory::from_iter(0..3).pipeline(), letters);
/// assert_eq!(pairs.remaining(), Some(3));
/// assert_eq!(pairs.blocking().collect::<Result<Vec<_>, _>>()?, [(0, 'a'), (1, 'b'), (2, 'a')]);
/// # Ok::<(), feedrail::Error>(())
/// ```
pub fn zip<A: Stage, B: Stage>(first: Pipeline<A>, second: Pipeline<B>) -> Pipeline<Zipped<A, B>> {
    let mut inputs = Inputs::default();
    let stage = Zipped::new(inputs.take(first), inputs.take(second));
    inputs.apply(Pipeline::new(stage))
}

/// # After `zip`
impl<A: Stage, B: Stage> Pipeline<Zipped<A, B>> {
    /// Ends as soon as either input runs out, and leaves out the rest of the other.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let numbers = |len| InMemory::from_iter(0..len).pipeline();
    /// assert!(feedrail::zip(numbers(3), numbers(5)).start().is_err());
    /// assert_eq!(feedrail::zip(numbers(3), numbers(5)).until_one_ends().blocking().count(), 3);
    /// ```
    pub fn until_one_ends(self) -> Self {
        self.adjust(|zip| zip.is_shortest = true)
    }

    /// Pairs the items in whatever order they come, as for two data sets that are unrelated and
    /// are shuffled each by itself.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let shuffled = || InMemory::from_iter(0..9).shuffle().pipeline();
    /// assert!(feedrail::zip(shuffled(), shuffled()).start().is_err());
    /// assert_eq!(feedrail::zip(shuffled(), shuffled()).in_any_order().blocking().count(), 9);
    /// ```
    pub fn in_any_order(self) -> Self {
        self.adjust(|zip| zip.is_unchecked = true)
    }
}

/// Gives the items of one pipeline after those of another.
///
/// Each is read straight through its own epochs, and the whole is one, unless
/// [`epochs`](Pipeline::epochs) follows. A pipeline is opened when it is reached. The new pipeline's
/// seed and controller cover them all.
///
/// For pipelines of different types, use [`boxed_resumable`](Pipeline::boxed_resumable). Each
/// one's position is copied for every item, so give hundreds of files to one reader instead.
///
/// ```
/// use feedrail::prelude::*;
///
/// let numbers = |range| InMemory::from_iter(range).pipeline();
/// let mut both = feedrail::chain([numbers(0..2), numbers(7..8)]).epochs(2);
/// assert_eq!(both.remaining(), Some(6));
/// assert_eq!(both.epoch().blocking().collect::<Result<Vec<_>, _>>()?, [0, 1, 7]);
/// # Ok::<(), feedrail::Error>(())
/// ```
pub fn chain<S: Stage>(pipelines: impl IntoIterator<Item = Pipeline<S>>) -> Pipeline<Turns<S>> {
    in_turns(Rule::Chain, pipelines)
}

/// Takes one item from each pipeline in turn, and leaves out those that have run out.
///
/// It waits for the one whose turn it is, so the order never depends on timing. Epochs, seeds and
/// types are as in [`chain`]. For a random order, by weight, use [`mix`](crate::mix).
///
/// ```
/// use feedrail::prelude::*;
///
/// let mut turns = feedrail::interleave([(0..4).pipeline(), (10..12).pipeline()]);
/// assert_eq!(turns.blocking().collect::<Result<Vec<_>, _>>()?, [0, 10, 1, 11, 2, 3]);
/// # Ok::<(), feedrail::Error>(())
/// ```
pub fn interleave<S: Stage>(
    pipelines: impl IntoIterator<Item = Pipeline<S>>,
) -> Pipeline<Turns<S>> {
    in_turns(Rule::Interleave, pipelines)
}

/// Takes each item from whichever pipeline has one, until all have ended. It suits live feeds.
///
/// Those that are ready take turns, and each keeps its own order. The order of the whole depends
/// on timing, so it has no checkpoints. Epochs, seeds and types are as in [`chain`]. Put a
/// `prefetch` after a pipeline that blocks, or it holds up the others.
///
/// ```
/// use feedrail::prelude::*;
///
/// let silent = futures::stream::pending().pipeline();
/// let mut feeds = feedrail::merge([silent, (0..3).pipeline()]);
/// assert_eq!(feeds.blocking_next().unwrap()?, 0);
/// # Ok::<(), feedrail::Error>(())
/// ```
pub fn merge<S: Stage>(
    pipelines: impl IntoIterator<Item = Pipeline<S>>,
) -> Pipeline<Turns<S, Inexact>> {
    in_turns(Rule::Merge, pipelines)
}

/// # After `chain`, `interleave` or `merge`
impl<S: Stage, Timing: 'static> Pipeline<Turns<S, Timing>> {
    /// Reads all the pipelines `epochs` times, with new shuffles each time. A restored run may have
    /// more than the saved one.
    pub fn epochs(self, epochs: u64) -> Self {
        self.nonzero(epochs, EPOCHS)
            .adjust(|turns| turns.epochs = epochs)
    }
}

fn in_turns<S: Stage, Timing: 'static>(
    rule: Rule,
    pipelines: impl IntoIterator<Item = Pipeline<S>>,
) -> Pipeline<Turns<S, Timing>> {
    let mut inputs = Inputs::default();
    let stages = Vec::from_iter(pipelines.into_iter().map(|input| inputs.take(input)));
    let (count, what) = (
        stages.len(),
        format!("the number of pipelines to {}", rule.name()),
    );
    inputs
        .apply(Pipeline::new(Turns::new(rule, stages)))
        .nonzero(count, &what)
}
