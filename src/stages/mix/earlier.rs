//! The rules of mixes that only a checkpoint can ask for.
//!
//! One chooses sources by strata of fixed weights, and seeds them by their place in the list. The
//! other chooses as today's does. Unless the program says otherwise, both end with the first source
//! to run out, which in a lane starts all the sources again.

use std::sync::Once;

use serde::{Deserialize, Serialize};

use super::credits::Live;
use super::recipe::{End, Recipe};
use crate::checkpoint::{Adoption, Kind, Part};
use crate::error::warning;
use crate::protocol::{Properties, Scope};
use crate::rng::{Permutation, Purpose, Rng, derive};

const STRATA: &str = "mix";
const BY_NAME: &str = "mix_by_name";
/// Each block of this many places covers the weights evenly, in a random order.
const BLOCK: u64 = 256;

#[derive(Clone, Copy)]
pub(super) struct Earlier {
    pub(super) has_strata: bool,
    upgrades: bool,
}

/// How far a run has come in moving to sources that start again alone.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Upgrade {
    /// A replay may reach the end of the current pass, so that one must end as it would have.
    #[serde(rename = "due")]
    Due,
    #[serde(rename = "done")]
    Done,
}

impl Earlier {
    pub(super) fn of(adoption: &Adoption) -> Option<Self> {
        let saved = adoption.saved()?;
        let (stage, algorithm) = (saved.part.stage(), saved.part.get("algorithm"));
        ([STRATA, BY_NAME].contains(&stage) && algorithm == "1").then(|| Self {
            has_strata: stage == STRATA,
            upgrades: saved.upgrades,
        })
    }

    pub(super) fn upgrade(self, end: End) -> Option<Upgrade> {
        (self.upgrades && end == End::Unchosen).then_some(Upgrade::Due)
    }

    pub(super) fn properties<T>(self, recipe: &Recipe<T>, sources: Vec<Properties>) -> Properties {
        let end = match recipe.end {
            End::Unchosen => End::First,
            chosen => chosen,
        };
        let part = Part::new(if self.has_strata { STRATA } else { BY_NAME })
            .with("algorithm", 1)
            .with("end", end.name());
        if !self.has_strata {
            return recipe.properties(sources, part);
        }
        let entries = &recipe.entries;
        let weights = entries.iter().map(|entry| entry.weight.at(0).to_string());
        let part = part.with(Kind::Mix.setting(), Vec::from_iter(weights).join(":"));
        let is_plain = recipe.size.is_none()
            && entries.is_sorted_by_key(|entry| entry.listed)
            && entries.iter().all(|entry| entry.weight.points().len() == 1);
        let properties = Properties::joined("mix", sources).parted_if(true, "mix");
        let part = properties.tie_to_world(part);
        properties.then(part).config_error_if(!is_plain, || {
            "the checkpoint's mix has fixed weights, and knows its sources by their order; \
             to go on with it, leave out the names, `weigh_by` and `ramp`"
                .to_owned()
        })
    }
}

/// Says what is lost where `source` ends the mix. The lanes of a run say it once.
pub(super) fn warn_of_end(source: &str, is_in_lane: bool, scope: &Scope) {
    struct Warned(Once);
    impl Default for Warned {
        fn default() -> Self {
            Self(Once::new())
        }
    }
    scope.common.shared.get::<Warned>().0.call_once(|| match is_in_lane {
        true => warning!(
            "in the checkpoint's mix, all sources start again when one runs out, as {source} will, \
             so the rest of the others is not read; `Checkpoint::upgrade_order` lets each start \
             again alone"
        ),
        false => warning!(
            "the checkpoint's mix ends when a source runs out, as {source} will, so the rest of \
             the others is not read; give each source `repeat()`, or say so with `until_one_ends()`"
        ),
    });
}

/// Draws the sources of one epoch.
pub(super) struct Strata {
    weights: Vec<f64>,
    key: u64,
    /// The current block's number, its order, and the offset within each stratum.
    block: Option<(u64, Permutation, f64)>,
}

impl Strata {
    pub(super) fn new<T>(recipe: &Recipe<T>, scope: &Scope) -> Self {
        let weights = recipe.entries.iter().map(|entry| entry.weight.at(0));
        Self {
            weights: weights.collect(),
            key: scope.epoch_key(Purpose::Order),
            block: None,
        }
    }

    /// Which of `live` gives the item at `place`.
    pub(super) fn pick(&mut self, place: u64, live: &[Live]) -> Option<usize> {
        self.block.take_if(|(block, ..)| *block != place / BLOCK);
        let (_, order, offset) = self.block.get_or_insert_with(|| {
            let key = derive(self.key, place / BLOCK);
            (
                place / BLOCK,
                Permutation::new(BLOCK, key),
                Rng::new(key).f64(),
            )
        });
        let mut weights = live.iter().map(|live| self.weights[live.source]);
        let stratum = order.get(place % BLOCK) as f64;
        let mut left = (stratum + *offset) / BLOCK as f64 * weights.clone().sum::<f64>();
        let found = weights.position(|weight| {
            left -= weight;
            left < 0.0
        });
        found.or(live.len().checked_sub(1))
    }
}
