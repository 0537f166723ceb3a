//! Remembers the indices that a sampler chose, for substitutes to be drawn from.

use std::collections::VecDeque;
use std::sync::Arc;

/// An epoch is forgotten once the plan is this many places past its end. That is far more than
/// stages read ahead unless they are told to, and forgetting too early only reruns the sampler.
const READ_AHEAD: usize = 1 << 16;

/// The indices of the last few epochs, each under the key of its order.
///
/// A plan runs ahead of `replace_errors`, so a bad sample may be from an epoch that it has left.
#[derive(Default)]
pub(crate) struct RecentEpochs {
    /// The oldest is at the front.
    epochs: VecDeque<(u64, Arc<Vec<usize>>)>,
    /// The places in all of them. An epoch's end counts as one, as it too is read ahead.
    places: usize,
}

impl RecentEpochs {
    pub(crate) fn get(&self, key: u64) -> Option<Arc<Vec<usize>>> {
        let (_, indices) = self.epochs.iter().rfind(|(known, _)| *known == key)?;
        Some(indices.clone())
    }

    /// Adds an epoch that is just beginning.
    pub(crate) fn push(&mut self, key: u64, indices: Arc<Vec<usize>>) {
        while let Some((_, oldest)) = self.epochs.front()
            && self.places - (oldest.len() + 1) > READ_AHEAD
        {
            self.places -= oldest.len() + 1;
            self.epochs.pop_front();
        }
        self.places += indices.len() + 1;
        self.epochs.push_back((key, indices));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epoch_is_kept_only_while_it_may_be_in_flight() {
        for (len, kept) in [(READ_AHEAD, 2), (READ_AHEAD / 4, 5)] {
            let mut recent = RecentEpochs::default();
            (0..20).for_each(|key| recent.push(key, Arc::new(vec![0; len])));
            let known = (0..20).filter(|&key| recent.get(key).is_some());
            assert!(known.eq(20 - kept..20));
        }
    }
}
