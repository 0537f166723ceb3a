//! Ranks, lanes, mixing and packing.

#[path = "../common/mod.rs"]
mod common;
mod dealing;
mod documents;
mod env;
mod lanes;
mod last_steps;
mod mix;
mod mix_ends;
mod mix_weights;
mod packed_epochs;
mod pairs;
mod passes;
mod plans;
mod sequences;
mod unshared;

use feedrail::Rank;

fn ranks(world_size: usize) -> impl Iterator<Item = Rank> {
    (0..world_size).map(move |index| Rank::new(index, world_size).unwrap())
}

/// Puts each step's rows back in their global order, given each rank's steps.
#[track_caller]
fn global_steps<T: Clone>(by_rank: Vec<Vec<Vec<T>>>) -> Vec<Vec<T>> {
    assert!(
        by_rank.iter().all(|steps| steps.len() == by_rank[0].len()),
        "unequal steps"
    );
    let rows = |step: usize| {
        let row =
            |row: usize| (by_rank.iter()).filter_map(move |steps| steps[step].get(row).cloned());
        (0..by_rank[0][step].len()).flat_map(row).collect()
    };
    (0..by_rank[0].len()).map(rows).collect()
}
