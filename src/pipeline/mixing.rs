//! `mix` and `mix_by_name`, which draw each item from one of several pipelines.

use std::ops::Range;
use std::sync::Arc;

use super::Pipeline;
use super::inputs::Inputs;
use crate::protocol::Stage;
use crate::stages::{ByName, Choice, Entry, Mix, Strata, Weight};

/// Takes each item from one of `sources`, at random, in proportion to its weight.
///
/// The choice follows from the seed and the item's place, and each block of 256 items matches the
/// weights to within an item or so. Weights count items. For weights that count tokens or can
/// change, use [`mix_by_name`]. For sources of different types, use [`boxed_resumable`](Pipeline::boxed_resumable).
///
/// The mix has one epoch, which ends with the first source to run out. A source's own epochs do not
/// show, so a source that repeats never ends the mix. The new pipeline's seed and controller cover
/// all the sources.
///
/// ```
/// use feedrail::prelude::*;
///
/// let source = |name| InMemory::new(vec![name; 10]).shuffle().repeat().pipeline();
/// let mut mixed = feedrail::mix([(source("web"), 3.0), (source("code"), 1.0)]).take(1024);
/// assert_eq!(mixed.blocking().count(), 1024);
/// assert_eq!(mixed.mixed(), [768, 256]);
/// ```
///
/// # Errors
///
/// The pipeline fails at its start if there is no source, or a weight is not above zero.
pub fn mix<S: Stage>(sources: impl IntoIterator<Item = (Pipeline<S>, f64)>) -> Pipeline<Mix<S>> {
    let (mut inputs, mut stages, mut weights) = (Inputs::default(), Vec::new(), Vec::new());
    for (index, (source, weight)) in sources.into_iter().enumerate() {
        let source = source.require(weight > 0.0 && weight < 1e300, || {
            format!("the weight of source {index} must be more than zero and finite, not {weight}")
        });
        stages.push(inputs.take(source));
        weights.push(weight);
    }
    let count = stages.len();
    inputs
        .apply(Pipeline::new(Mix::new(stages, Strata::new(weights))))
        .nonzero(count, "the number of sources to mix")
}

/// Like [`mix`], but each source has a name, and the recipe can change during a run.
///
/// A source's seed and position go by its name, so the order of the list means nothing. A weight
/// may be zero, may count [tokens](Pipeline::weigh_by), and may follow [ramps](Pipeline::ramp).
/// A restore may [allow](crate::Checkpoint::allow_mix_change) new weights and new sources.
///
/// The choice is random, but leans towards the sources that are behind. So each stays within a few
/// items of its share, however long the run.
///
/// ```
/// use feedrail::prelude::*;
///
/// let documents = |len| InMemory::new(vec![vec![0u32; len]; 10]).shuffle().repeat().pipeline();
/// let sources = [("books", documents(900), 0.5), ("chat", documents(100), 0.5)];
/// let mut mixed = feedrail::mix_by_name(sources).weigh_by(Vec::len).take(1000);
/// assert_eq!(mixed.blocking().count(), 1000);
/// // Equal tokens take nine chats for each book.
/// assert!(mixed.mixed()[0].abs_diff(100) < 4);
/// ```
///
/// # Errors
///
/// The pipeline fails at its start if a name is empty, is used twice or has a `/`, if a weight is
/// negative, or if at some point no weight is above zero.
pub fn mix_by_name<S: Stage>(
    sources: impl IntoIterator<Item = (impl Into<String>, Pipeline<S>, f64)>,
) -> Pipeline<Mix<S, ByName<S::Item>>> {
    let (mut inputs, mut named) = (Inputs::default(), Vec::new());
    for (listed, (name, source, weight)) in sources.into_iter().enumerate() {
        let stage = inputs.take(source);
        let entry = Entry {
            name: name.into(),
            listed,
            weight: Weight::Fixed(weight),
            // The pipeline would keep them by their number, which a new source changes.
            versions: std::mem::take(&mut inputs.versions),
        };
        named.push((entry, stage));
    }
    named.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
    let (entries, stages): (_, Vec<S>) = named.into_iter().unzip();
    let sharing = stages.first().and_then(|first| first.properties().sharing);
    let choice = ByName::new(entries, sharing.map_or(1, |ranks| ranks.world_size));
    let count = stages.len();
    inputs
        .apply(Pipeline::new(Mix::new(stages, choice)))
        .nonzero(count, "the number of sources to mix")
}

/// # After `mix_by_name`
impl<S: Stage> Pipeline<Mix<S, ByName<S::Item>>> {
    /// Makes the weights and the ramps count each item's `size`, such as its tokens, and not items.
    pub fn weigh_by(self, size: impl Fn(&S::Item) -> usize + Send + Sync + 'static) -> Self {
        self.adjust(|mix| mix.choice.size = Some(Arc::new(size)))
    }

    /// Moves a source's weight in a straight line to `weight`, where it then stays.
    ///
    /// `over` counts the items, or their [sizes](Self::weigh_by), that the mix has given since the
    /// run began, in all lanes and on all ranks together. An empty range is a step. Give a source's
    /// ramps in their order.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let source = |name| (name, InMemory::new(vec![name]).shuffle().repeat().pipeline(), 1.0);
    /// let annealed = feedrail::mix_by_name(["web", "books"].map(source)).ramp("web", 100..200, 0.0);
    /// let drawn = annealed.take(300).blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert!(drawn[..100].contains(&"web") && !drawn[200..].contains(&"web"));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn ramp(self, source: &str, over: Range<u64>, weight: f64) -> Self {
        let mut ramped = Ok(());
        let this = self.adjust(|mix| ramped = mix.choice.ramp(source, &over, weight));
        this.require(ramped.is_ok(), || ramped.err().unwrap_or_default())
    }
}

/// # After `mix` or `mix_by_name`
impl<S: Stage, C: Choice<S::Item>> Pipeline<Mix<S, C>> {
    /// Goes on until every source with a weight has run out. Those that are left share the weight.
    pub fn drain_all(self) -> Self {
        self.adjust(|mix| mix.drains_all = true)
    }
}

/// # Mixes
impl<S: Stage> Pipeline<S> {
    /// How many items came from each source of the last mix, in the order of its list.
    ///
    /// It counts up to the last delivery. Over lanes, it is the sum of this rank's. Items in a later
    /// shuffle buffer or `pack` count once their group has been delivered. With no mix, it is empty.
    pub fn mixed(&self) -> Vec<u64> {
        let mut totals = Vec::new();
        for counts in self.record().all().filter_map(|record| record.mixed.last()) {
            totals.resize(counts.len().max(totals.len()), 0);
            totals
                .iter_mut()
                .zip(counts)
                .for_each(|(total, count)| *total += count);
        }
        totals
    }
}
