//! Hides tokens for a masked language model to predict.

use super::Tokenizer;
use crate::error::{Error, Result};
use crate::pipeline::Pipeline;
use crate::protocol::Stage;
use crate::rng::Rng;
use crate::sequence::Labelled;
use crate::stages::{ParMap, WithRng};

type Masking<S> = ParMap<WithRng<S>, Labelled<u32>>;

/// # Masked language models
impl Tokenizer {
    /// Does to one input what [`Pipeline::mask_tokens`] does, for pairs, packed rows or a
    /// [`Loader`](crate::Loader)'s transform.
    ///
    /// # Errors
    ///
    /// If the tokenizer has no [`mask_id`](Self::mask_id), or `share` is not above 0 and at most 1.
    pub fn mask_tokens(
        &self,
        mut ids: Vec<u32>,
        share: f64,
        rng: &mut Rng,
    ) -> Result<Labelled<u32>> {
        let (mask, size) = (self.check_masking(share)?, self.vocabulary_size());
        let mut labels = vec![Labelled::label(mask, false); ids.len()];
        for (ids, labels) in ids.chunks_mut(64).zip(labels.chunks_mut(64)) {
            let mut chosen = chances(share, rng) >> (64 - ids.len());
            while chosen != 0 {
                let at = chosen.trailing_zeros() as usize;
                chosen &= chosen - 1;
                if self.is_special(ids[at]) {
                    continue;
                }
                labels[at] = Labelled::label(ids[at], true);
                ids[at] = match rng.below(10) {
                    0 => ids[at],
                    1 => {
                        let mut draws = std::iter::repeat_with(|| rng.below(size.into()) as u32);
                        draws.find(|&id| !self.is_special(id)).unwrap_or(mask)
                    }
                    _ => mask,
                };
            }
        }
        Ok(Labelled::of(ids, labels, self.pad_id().unwrap_or(0)))
    }

    /// Returns the mask's id.
    fn check_masking(&self, share: f64) -> Result<u32> {
        if !(share > 0.0 && share <= 1.0) {
            let cause =
                format!("the share to mask must be above 0 and at most 1, as 0.15 is, not {share}");
            return Err(Error::config(cause));
        }
        let has_words = self.model.specials.tokens.len() < self.vocabulary_size() as usize;
        let lack =
            "the tokenizer has no mask token; its `tokenizer_config.json` can name a `mask_token`";
        self.mask_id()
            .filter(|_| has_words)
            .ok_or_else(|| Error::config(lack))
    }
}

/// Sets each of 64 bits with the given probability, in about eight draws.
///
/// Each bit stands for a random fraction, and a draw gives the next binary digit of all of them. The
/// first digit that differs from the probability's says whether a fraction is the smaller one.
fn chances(probability: f64, rng: &mut Rng) -> u64 {
    let mut digits = (probability * (1u128 << 64) as f64) as u64;
    let (mut smaller, mut equal) = (0, u64::MAX);
    while equal != 0 && digits != 0 {
        let (digit, drawn) = ((digits >> 63) * u64::MAX, rng.next_u64());
        smaller |= equal & digit & !drawn;
        equal &= !(digit ^ drawn);
        digits <<= 1;
    }
    smaller
}

/// # With the `tokenize` feature
impl<S: Stage<Item = Vec<u32>>> Pipeline<S> {
    /// Chooses each token with the probability `share`, for a model such as BERT to predict.
    ///
    /// Of those chosen, 80% become the mask token, 10% become a random token, and 10% stay. Only
    /// they have a label. Special tokens are never chosen, nor drawn. A short text may have none
    /// that is chosen.
    ///
    /// The choice comes from [`with_rng`](Self::with_rng), so it is new in each epoch, and the same
    /// after a restore. A checkpoint does not record the share, so a restored run may have another.
    /// Rows are padded with the tokenizer's `pad_id`, or else with 0.
    ///
    /// The stage is a [`par_map`](Self::par_map), and takes the same modifiers.
    pub fn mask_tokens(self, tokenizer: &Tokenizer, share: f64) -> Pipeline<Masking<S>> {
        let tokenizer = tokenizer.clone();
        let is_sound = tokenizer.check_masking(share);
        let is_sound = is_sound
            .map(drop)
            .map_err(|error| error.get_ref().to_string());
        let mask = move |(ids, mut rng)| tokenizer.mask_tokens(ids, share, &mut rng);
        (self.checked(is_sound).with_rng())
            .try_par_map(mask)
            .named("mask_tokens")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_has_the_probability_whatever_its_neighbour_is() {
        const DRAWS: usize = 20_000;
        let mut rng = Rng::new(1);
        for probability in [0.001, 0.15, 0.5, 0.9, 1.0] {
            let draws = Vec::from_iter((0..DRAWS).map(|_| chances(probability, &mut rng)));
            let singles = (0..64).map(|bit| (1u64 << bit, probability));
            let pairs = (0..63).map(|bit| (3 << bit, probability * probability));
            for (bits, due) in singles.chain(pairs) {
                let count = draws.iter().filter(|&draw| draw & bits == bits).count() as f64;
                let (mean, variance) = (due * DRAWS as f64, due * (1.0 - due) * DRAWS as f64);
                assert!(
                    (count - mean).abs() < 1.0 + 5.0 * variance.sqrt(),
                    "{probability}: {bits:x}"
                );
            }
        }
    }
}
