//! How a mix chooses the source of each item.

use crate::checkpoint::Record;
use crate::error::Result;
use crate::protocol::{Name, Properties, Scope, Tag};

/// A source that has not run out.
#[derive(Clone, Copy)]
pub struct Live {
    pub(super) source: usize,
    /// How many items it has given, over all epochs.
    pub(super) count: u64,
}

/// The stage holds one, and each run a clone of it.
pub trait Choice<T>: Clone + Send + Sync + 'static {
    type State: ChoiceState;

    /// The properties of the whole mix. `end` says which source's end is the mix's.
    fn properties(&self, sources: Vec<Properties>, end: &str) -> Properties;

    fn start_state(&self) -> Self::State;

    /// What a source's seed is derived from.
    fn id(&self, source: usize) -> u64;

    /// What messages call a source.
    fn label(&self, source: usize) -> String {
        source.to_string()
    }

    fn begin_epoch(&mut self, scope: &Scope);

    /// Which of `live` gives the item at `place`, if any has a weight. The same arguments must give
    /// the same answer.
    fn pick(&mut self, place: u64, state: &Self::State, live: &[Live]) -> Option<usize>;

    /// Notes the item that came of the last pick.
    #[inline]
    fn took(
        &self,
        _state: &mut Self::State,
        _stage: &Name,
        _source: usize,
        _item: (&mut Tag, &T),
    ) -> Result<()> {
        Ok(())
    }

    fn end_epoch(&self, _state: &mut Self::State) {}
}

/// What a [`Choice`] keeps in the mix's position. The provided methods suit one that keeps nothing.
pub trait ChoiceState: Clone + Send + Sync + 'static {
    /// A source's place in the program's list, which is its place in the stored lists.
    fn listed(&self, source: usize) -> usize {
        source
    }

    fn store(&self, _record: &mut Record) -> serde_json::Result<()> {
        Ok(())
    }

    /// Returns the place of each of the `sources` in the stored lists, or `None` for a new one.
    fn fetch(
        &mut self,
        _record: &mut Record,
        sources: usize,
    ) -> serde_json::Result<Vec<Option<usize>>> {
        Ok((0..sources).map(Some).collect())
    }
}
