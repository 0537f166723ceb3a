//! `mix`, which draws each item from one of several pipelines.

use std::ops::Range;
use std::sync::Arc;

use super::Pipeline;
use super::inputs::Inputs;
use crate::checkpoint::Record;
use crate::protocol::Stage;
use crate::stages::{End, Entry, MIXED, Mix, Recipe, Weight};

/// A source of a [`mix`]: `(pipeline, weight)`, or `(name, pipeline, weight)`.
pub trait MixSource<S: Stage> {
    fn into_parts(self) -> (Option<String>, Pipeline<S>, f64);
}

impl<S: Stage> MixSource<S> for (Pipeline<S>, f64) {
    fn into_parts(self) -> (Option<String>, Pipeline<S>, f64) {
        (None, self.0, self.1)
    }
}

impl<N: Into<String>, S: Stage> MixSource<S> for (N, Pipeline<S>, f64) {
    fn into_parts(self) -> (Option<String>, Pipeline<S>, f64) {
        (Some(self.0.into()), self.1, self.2)
    }
}

/// Takes each item from one of `sources`, at random, in proportion to its weight.
///
/// A source is `(pipeline, weight)` or `(name, pipeline, weight)`. Its seed and position go by its
/// name, so the order of named sources means nothing. Those without are called `#0`, `#1` and so on.
/// For sources of different types, use [`boxed_resumable`](Pipeline::boxed_resumable). The new
/// pipeline's seed and controller cover all the sources.
///
/// The choice follows from the seed, and leans towards the sources that are behind. So each stays
/// within a few items of its share, however long the run. A weight may count
/// [tokens](Pipeline::weigh_by), and may follow [ramps](Pipeline::ramp). A weight of zero rests a
/// source, and keeps its position. [`mixed`](Pipeline::mixed) counts what each has given.
///
/// A source's own epochs do not show, so a mix of sources that repeat never ends. Nor does one in a
/// [lane](crate::lanes), where a source that runs out starts again alone. Any other mix of several
/// sources needs [`drain_all`](Pipeline::drain_all) or [`until_one_ends`](Pipeline::until_one_ends).
///
/// A mix of one source just ends with it.
///
/// The sources divide the cores by their weights. Among more than 16, the light ones share their
/// threads, and each reads 4 to 32 items ahead, besides what it asks for with `prefetch` or
/// `depth`.
///
/// ```
/// use feedrail::prelude::*;
///
/// let source = |name| InMemory::new(vec![name; 10]).shuffle().repeat().pipeline();
/// let mut mixed = feedrail::mix([(source("web"), 3.0), (source("code"), 1.0)]).take(1000);
/// assert_eq!(mixed.blocking().count(), 1000);
/// assert!(mixed.mixed()[0].abs_diff(750) < 4);
/// ```
///
/// # Checkpoints
///
/// A restore may [allow](crate::Checkpoint::allow_mix_change) new weights, ramps and sources.
/// Sources without names must be added at the end of the list. These changes are refused all the
/// same:
///
/// - A source is left out. Retire it with a weight of zero instead.
/// - [`weigh_by`](Pipeline::weigh_by) is added or removed, as the ramps and the shares so far would
///   then be in another unit.
/// - The checkpoint's `mix` stage has algorithm 1, from an earlier release. That run keeps the
///   weights and sources that it began with.
///
/// # Errors
///
/// The pipeline fails at its start if there is no source, if a name is empty, is used twice or has a
/// `/`, if a weight is negative, if at some point no weight is above zero, or if it needs a rule for
/// its end.
pub fn mix<S: Stage>(sources: impl IntoIterator<Item = impl MixSource<S>>) -> Pipeline<Mix<S>> {
    let (mut inputs, mut all, mut has_names) = (Inputs::default(), Vec::new(), false);
    for (listed, source) in sources.into_iter().enumerate() {
        let (name, source, weight) = source.into_parts();
        let is_endless = source.remaining_epochs().is_endless();
        let stage = inputs.take(source);
        has_names = name.is_some();
        // The pipeline keeps tags by their number, which a new named source may change.
        let versions = has_names.then(|| std::mem::take(&mut inputs.versions));
        let entry = Entry {
            name: name.unwrap_or_else(|| format!("#{listed}")),
            listed,
            weight: Weight::Fixed(weight),
            versions: versions.unwrap_or_default(),
            is_endless,
        };
        all.push((entry, stage));
    }
    if has_names {
        all.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
    }
    let (entries, stages): (Vec<Entry>, Vec<S>) = all.into_iter().unzip();
    let sharing = stages.first().and_then(|first| first.properties().sharing);
    let recipe = Recipe {
        entries: Arc::new(entries),
        size: None,
        end: End::Unchosen,
        world_size: sharing.map_or(1, |ranks| ranks.world_size),
    };
    let count = stages.len();
    inputs
        .apply(Pipeline::new(Mix::new(stages, recipe)))
        .nonzero(count, "the number of sources to mix")
}

/// # After `mix`
impl<S: Stage> Pipeline<Mix<S>> {
    /// Makes the weights and the ramps count each item's `size`, such as its tokens, and not items.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let documents = |len| InMemory::new(vec![vec![0u32; len]; 10]).shuffle().repeat().pipeline();
    /// let sources = [("books", documents(900), 0.5), ("chat", documents(100), 0.5)];
    /// let mut mixed = feedrail::mix(sources).weigh_by(Vec::len).take(1000);
    /// assert_eq!(mixed.blocking().count(), 1000);
    /// // Equal tokens take nine chats for each book.
    /// assert!(mixed.mixed()[0].abs_diff(100) < 4);
    /// ```
    pub fn weigh_by(self, size: impl Fn(&S::Item) -> usize + Send + Sync + 'static) -> Self {
        self.adjust(|mix| mix.recipe.size = Some(Arc::new(size)))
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
    /// let annealed = feedrail::mix(["web", "books"].map(source)).ramp("web", 100..200, 0.0);
    /// let drawn = annealed.take(300).blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert!(drawn[..100].contains(&"web") && !drawn[200..].contains(&"web"));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn ramp(self, source: &str, over: Range<u64>, weight: f64) -> Self {
        let mut ramped = Ok(());
        let this = self.adjust(|mix| ramped = mix.recipe.ramp(source, &over, weight));
        this.checked(ramped)
    }

    /// Goes on until every source with a weight has run out. Those that are left share the weight.
    ///
    /// Every item comes once, but the weights hold only until the first source runs out.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let source = |len| (InMemory::from_iter(0..len).pipeline(), 1.0);
    /// assert_eq!(feedrail::mix([source(10), source(500)]).drain_all().blocking().count(), 510);
    /// ```
    pub fn drain_all(self) -> Self {
        self.adjust(|mix| mix.recipe.end = End::Last)
    }

    /// Ends with the first source to run out, and leaves the rest of the others unread.
    ///
    /// The weights hold to the end. It suits one pass over a source, among others that repeat.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let new = InMemory::from_iter(0..90).shuffle().pipeline();
    /// let old = InMemory::from_iter(100..105).shuffle().repeat().pipeline();
    /// let mut mixed = feedrail::mix([(new, 0.9), (old, 0.1)]).until_one_ends();
    /// assert!(mixed.blocking().count() > 90);
    /// assert_eq!(mixed.mixed()[0], 90);
    /// ```
    pub fn until_one_ends(self) -> Self {
        self.adjust(|mix| mix.recipe.end = End::First)
    }
}

/// # Counting what was mixed
impl<S: Stage> Pipeline<S> {
    /// How many items came from each source of the last mix, in the order of its list.
    ///
    /// It counts up to the last delivery. Over lanes, it is the sum of this rank's. Items in a later
    /// shuffle buffer or `pack` count once their group has been delivered. With no mix, it is empty.
    pub fn mixed(&self) -> Vec<u64> {
        let mut totals = Vec::new();
        let last_mix = |record: &Record| record.totals::<Vec<u64>>(MIXED).last();
        for counts in self.record().all().filter_map(last_mix) {
            totals.resize(counts.len().max(totals.len()), 0);
            totals
                .iter_mut()
                .zip(counts)
                .for_each(|(total, count)| *total += count);
        }
        totals
    }
}
