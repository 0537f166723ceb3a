//! Groups of neighbours, windows, and stages of one's own.

use super::Pipeline;
use crate::combinator::{Combinator, Groups, Windows, same_key};
use crate::protocol::{Properties, Stage};
use crate::stages::{Regroup, Through};

/// A pipeline whose last stage is the combinator `C`.
pub(crate) type Combined<S, C> = Pipeline<Regroup<S, Through<C>>>;

/// # Groups, windows and stages of your own
impl<S: Stage> Pipeline<S> {
    /// Passes the items through a stage of your own. [`Combinator`] has an example.
    ///
    /// The number of items that it gives is not known ahead. So on several ranks it belongs inside
    /// [`lanes`](crate::lanes), as a `filter` does.
    pub fn through<C: Combinator<S::Item>>(self, combinator: C) -> Combined<S, C> {
        self.combine("through", combinator, |stage, upstream| {
            stage.add_as("through", upstream).expanded()
        })
    }

    /// Gathers each run of neighbours that have the same `key`, such as the frames of an episode.
    ///
    /// It holds one group, and gives it when the next begins or the epoch ends. A sample that was
    /// filtered out or skipped as bad is missing from its group.
    ///
    /// # Checkpoints
    ///
    /// A restore reads one item again.
    ///
    /// # Errors
    ///
    /// If an earlier stage has parted neighbours, as a shuffle of single items does, unless
    /// [`in_any_order`](Self::in_any_order) follows. Shuffle after this stage, or give a reader
    /// `keep_groups`.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let frames = InMemory::new(vec![(1, 'a'), (1, 'b'), (2, 'c')]);
    /// let mut episodes = frames.pipeline().group_by(|frame| frame.0);
    /// let episodes = episodes.blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(episodes, [vec![(1, 'a'), (1, 'b')], vec![(2, 'c')]]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn group_by<K, F>(self, key: F) -> Combined<S, Groups<S::Item>>
    where
        F: Fn(&S::Item) -> K + Send + Sync + 'static,
        K: PartialEq,
    {
        self.combine("group_by", Groups(same_key(key)), |stage, upstream| {
            stage.add_joining("group_by", false, upstream)
        })
    }

    /// Gives each run of `size` neighbours, as clones. Follow it with [`stride`](Self::stride) to
    /// leave some windows out, and with [`within`](Self::within) to keep each inside a group.
    ///
    /// Every window is full and lies in one epoch, so fewer than `size` items give none. A window
    /// reaches over a sample that was filtered out or skipped as bad. The stage holds `size` items,
    /// or `stride` if that is more.
    ///
    /// # Checkpoints
    ///
    /// A restore reads less than one window again.
    ///
    /// # Errors
    ///
    /// Those of [`group_by`](Self::group_by). Also if whole groups come in a random order, and no
    /// `within` follows.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let frames = InMemory::new(vec![10, 11, 12, 13, 14, 20, 21, 22]).pipeline();
    /// let mut clips = frames.windows(3).stride(2).within(|frame| frame / 10);
    /// let clips = clips.blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(clips, [[10, 11, 12], [12, 13, 14], [20, 21, 22]]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn windows(self, size: usize) -> Combined<S, Windows<S::Item>>
    where
        S::Item: Clone,
    {
        let windows = Windows {
            size,
            stride: 1,
            within: None,
        };
        self.nonzero(size, "a window's size")
            .combine("windows", windows, |stage, upstream| {
                stage.add_joining("windows", stage.get().within.is_none(), upstream)
            })
    }

    /// Adds a combinator, which `describe` adds to the properties.
    pub(crate) fn combine<C: Combinator<S::Item>>(
        self,
        name: &str,
        combinator: C,
        describe: fn(&Through<C>, Properties) -> Properties,
    ) -> Combined<S, C> {
        self.then(|stage| Regroup::new(stage, name, Through::new(combinator, describe)))
    }
}

/// # After `windows`
impl<S: Stage<Item = T>, T: Clone + Send + 'static> Combined<S, Windows<T>> {
    /// Starts a window every `items` items, and not at each. Items after the last full window of a
    /// group or an epoch are in none.
    pub fn stride(self, items: usize) -> Self {
        self.nonzero(items, "a window's stride")
            .adjust(|stage| stage.arrange.get_mut().stride = items)
    }

    /// Keeps each window inside a run of neighbours that have the same `key`. The stride counts from
    /// the start of each run.
    pub fn within<K: PartialEq>(self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Self {
        self.adjust(|stage| stage.arrange.get_mut().within = Some(same_key(key)))
    }
}

/// The combinators that count on the data's own order.
pub trait OfNeighbours {}

impl<T> OfNeighbours for Groups<T> {}
impl<T> OfNeighbours for Windows<T> {}

/// # After `group_by` or `windows`
impl<S: Stage, C: Combinator<S::Item> + OfNeighbours> Combined<S, C> {
    /// Takes the items in whatever order they come, as after a [`sampler`](crate::Dataset::sampler)
    /// that keeps groups together itself.
    pub fn in_any_order(self) -> Self {
        self.adjust(|stage| stage.arrange.takes_any_order = true)
    }
}
