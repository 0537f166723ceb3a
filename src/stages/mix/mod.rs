//! Takes each item from one of several sources, by weight.

mod credits;
mod crowd;
mod earlier;
mod position;
mod recipe;
mod run;
mod weight;

use std::sync::Arc;

use credits::Accounts;
pub(crate) use credits::MIXED;
use earlier::Earlier;
use position::{MixPosition, SourceState};
pub(crate) use recipe::{End, Entry, Recipe};
use run::MixRun;
pub(crate) use weight::Weight;

use super::adaptors::Prefetch;
use crate::checkpoint::{Adoption, Part, Table};
use crate::error::Result;
use crate::protocol::{Name, Properties, Remaining, Resume, Scope, Sealed, Stage, named};
use crate::stats::Role;

pub struct Mix<S: Stage> {
    name: Name,
    /// Only those that share their threads are opened with the `Prefetch`.
    sources: Arc<[Prefetch<S>]>,
    pub(crate) recipe: Recipe<S::Item>,
    adoption: Adoption,
}

impl<S: Stage> Mix<S> {
    pub(crate) fn new(sources: Vec<S>, recipe: Recipe<S::Item>) -> Self {
        let depth = crowd::depth(sources.len());
        let read_ahead = |source| Prefetch::new(source, depth);
        Self {
            name: "mix".into(),
            sources: sources.into_iter().map(read_ahead).collect(),
            recipe,
            adoption: Adoption::default(),
        }
    }
}

impl<S: Stage> Sealed for Mix<S> {}

impl<S: Stage> Stage for Mix<S> {
    type Item = S::Item;
    type Position = MixPosition<S::Position>;
    type Run = MixRun<S>;

    named!();

    fn properties(&self) -> Properties {
        let sources = self.sources.iter().map(Stage::properties).collect();
        let earlier = Earlier::of(&self.adoption);
        let mut properties = match earlier {
            Some(earlier) => earlier.properties(&self.recipe, sources),
            None => {
                let part = Part::new("mix").with("algorithm", 2);
                let part = part.with("end", self.recipe.end.name());
                self.recipe.properties(sources, part)
            }
        };
        // A mix that ends gives a source's number of epochs a meaning, also in a lane.
        if earlier.is_some() || self.recipe.end != End::Unchosen {
            properties.epochs = None;
        }
        if self.recipe.drawn().nth(1).is_some() {
            properties = properties.shuffled();
        }
        properties.adopting(&self.adoption)
    }

    fn start_position(&self) -> Self::Position {
        let start = |source: &Prefetch<S>| SourceState::new(source.start_position(), 0);
        let earlier = Earlier::of(&self.adoption);
        let has_strata = earlier.is_some_and(|earlier| earlier.has_strata);
        MixPosition {
            place: 0,
            accounts: (!has_strata).then(|| Accounts::new(&self.recipe.entries)),
            upgrade: earlier.and_then(|earlier| earlier.upgrade(self.recipe.end)),
            began_with: self.sources.len(),
            sources: Table::new(self.sources.iter().map(start).collect()),
        }
    }

    fn remaining(&self, scope: &Scope, _: &Self::Position) -> Remaining {
        match scope.epochs_left(1) {
            1.. if self.recipe.drawn().all(|entry| entry.is_endless) => Remaining::unending(),
            epochs => Remaining::new(epochs, None, 0),
        }
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        scope.meter.describe(Role::Join, 1);
        let is_earlier = Earlier::of(&self.adoption).is_some();
        MixRun::open(
            &self.name,
            &self.sources,
            &self.recipe,
            is_earlier,
            scope,
            at,
        )
    }
}

impl<S: Resume> Resume for Mix<S> {}
