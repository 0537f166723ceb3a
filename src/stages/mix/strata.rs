//! The choice of `mix`: fixed weights, met in each block of places.

use super::choice::{Choice, ChoiceState, Live};
use crate::checkpoint::Part;
use crate::protocol::{Properties, Scope};
use crate::rng::{Permutation, Purpose, Rng, derive};

/// Each block of this many places covers the weights evenly, in a random order.
const BLOCK: u64 = 256;

#[derive(Clone)]
pub struct Strata {
    weights: Vec<f64>,
    key: u64,
    /// The current block's number, its order, and the offset within each stratum.
    block: Option<(u64, Permutation, f64)>,
}

impl Strata {
    pub(crate) fn new(weights: Vec<f64>) -> Self {
        Self {
            weights,
            key: 0,
            block: None,
        }
    }
}

impl ChoiceState for () {}

impl<T> Choice<T> for Strata {
    type State = ();

    fn properties(&self, sources: Vec<Properties>, end: &str) -> Properties {
        let properties = Properties::joined("mix", sources);
        let weights = Vec::from_iter(self.weights.iter().map(f64::to_string));
        let part = Part::new("mix")
            .with("weighting", weights.join(":"))
            .with("algorithm", 1);
        let part = properties.tie_to_world(part.with("end", end));
        properties.then(part)
    }

    fn start_state(&self) {}

    fn id(&self, source: usize) -> u64 {
        source as u64
    }

    fn begin_epoch(&mut self, scope: &Scope) {
        (self.key, self.block) = (scope.epoch_key(Purpose::Order), None);
    }

    #[inline]
    fn pick(&mut self, place: u64, (): &(), live: &[Live]) -> Option<usize> {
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
