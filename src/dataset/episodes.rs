//! Splits samples that belong to episodes, so that each episode is in one part.

use std::collections::HashMap;
use std::ops::Range;

use super::runs::Runs;
use crate::rng::Permutation;

/// The runs of neighbouring samples that have one episode.
pub(super) struct Episodes {
    /// Each run, behind the number of its episode. Those count up as they first appear.
    runs: Vec<(usize, Range<usize>)>,
    pub(super) count: usize,
}

impl Episodes {
    /// It is `None` if one of the `len` samples has no episode.
    pub(super) fn find(len: usize, episode_of: &dyn Fn(usize) -> Option<u64>) -> Option<Self> {
        let (mut runs, mut numbers) = (Vec::<(_, Range<_>)>::new(), HashMap::new());
        let mut last = None;
        for index in 0..len {
            let episode = episode_of(index)?;
            match runs.last_mut() {
                Some((_, run)) if last == Some(episode) => run.end += 1,
                _ => {
                    let next = numbers.len();
                    runs.push((*numbers.entry(episode).or_insert(next), index..index + 1));
                }
            }
            last = Some(episode);
        }
        let count = numbers.len();
        Some(Self { runs, count })
    }

    /// The samples of the episodes that have these places in the order that `key` draws.
    pub(super) fn part(&self, places: Range<usize>, key: u64) -> Runs {
        let order = Permutation::new(self.count as u64, key);
        let mut is_ours = vec![false; self.count];
        places.for_each(|place| is_ours[order.get(place as u64) as usize] = true);
        let ours = self.runs.iter().filter(|(episode, _)| is_ours[*episode]);
        Runs::new(ours.map(|(_, run)| run.clone()))
    }
}
