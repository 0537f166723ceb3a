//! Adaptors that carry a state from one item to the next.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Pipeline;
use crate::checkpoint::{Layer, UserState};
use crate::protocol::Stage;
use crate::stages::{StateKind, WithIndex, WithState};

/// A pipeline whose last stage has a state, and gives items of the type `Out`.
type Stateful<S, State, Out> = Pipeline<WithState<S, UserState<State>, <S as Stage>::Item, Out>>;

/// # Adaptors with a state
impl<S: Stage> Pipeline<S> {
    /// Pairs each item with its number, from 0 and over all epochs.
    ///
    /// For a sample's index in its data set, use [`with_place`](Self::with_place).
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut letters = "ab".chars().pipeline().with_index();
    /// assert_eq!(letters.blocking().collect::<Result<Vec<_>, _>>()?, [('a', 0), ('b', 1)]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn with_index(self) -> Pipeline<WithIndex<S>> {
        self.then(WithIndex::new)
    }

    /// Like [`map`](Self::map), with a state that goes from each item to the next, over all epochs.
    ///
    /// # Checkpoints
    ///
    /// The state is saved as it was after the last item delivered. For that it is copied
    /// with `clone_from` for every item, so keep it small. It must not be shared, as through an
    /// `Arc<Mutex>`. It is saved as a string of RON, which keeps infinite floats and any kind of map
    /// key. Its type may change only in ways that serde can still read.
    ///
    /// Each rank has a state of its own. So after `shard` or `lanes`, a checkpoint restores only
    /// at the same rank and world size. Inside a lane, it restores at any.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let totals = || InMemory::from_iter(1..=4).pipeline().map_with_state(0, |sum, n| {
    ///     *sum += n;
    ///     *sum
    /// });
    /// let (mut first, mut second) = (totals(), totals());
    /// first.by_ref().take(2).blocking().for_each(drop);
    /// second.restore(&first.checkpoint())?;
    /// assert_eq!(second.blocking().collect::<Result<Vec<_>, _>>()?, [6, 10]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn map_with_state<State, U, F>(self, state: State, f: F) -> Stateful<S, State, U>
    where
        State: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
        F: Fn(&mut State, S::Item) -> U + Send + Sync + 'static,
        U: Send + 'static,
    {
        self.with_state(StateKind::Map, state, move |state, item| {
            Some(f(state, item))
        })
    }

    /// Like [`filter`](Self::filter), with a state as in [`map_with_state`](Self::map_with_state).
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let readings = [1, 1, 2, 2, 1].into_iter().pipeline();
    /// let mut changes = readings.filter_with_state(None, |last, &n| last.replace(n) != Some(n));
    /// assert_eq!(changes.blocking().collect::<Result<Vec<_>, _>>()?, [1, 2, 1]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn filter_with_state<State, F>(self, state: State, keep: F) -> Stateful<S, State, S::Item>
    where
        State: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
        F: Fn(&mut State, &S::Item) -> bool + Send + Sync + 'static,
    {
        self.with_state(StateKind::Filter, state, move |state, item| {
            keep(state, &item).then_some(item)
        })
    }

    fn with_state<State, U: Send + 'static>(
        self,
        kind: StateKind,
        state: State,
        apply: impl Fn(&mut State, S::Item) -> Option<U> + Send + Sync + 'static,
    ) -> Stateful<S, State, U>
    where
        State: Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let (first, own) = (UserState(state.clone()), UserState(state));
        self.rebuild(
            |stage| {
                WithState::new(stage, kind, first, move |state, item| {
                    apply(&mut state.0, item)
                })
            },
            |upstream| Layer { own, upstream },
        )
    }
}
