//! Splits of token windows that overlap.

use std::collections::BTreeSet;

use feedrail::BoxError;
use feedrail::formats::{TokenWidth, Tokens, Windows};
use feedrail::prelude::*;

use crate::common::*;
use crate::samples::*;

/// Windows in which each token's id is its place.
fn windows(folder: &Folder, tokens: u32, len: usize, stride: usize) -> Windows<u32> {
    let ids = Vec::from_iter((0..tokens).flat_map(u32::to_le_bytes));
    let tokens = Tokens::open(folder.put(format!("{tokens}.bin"), ids), TokenWidth::U32);
    tokens.unwrap().windows_every(len, stride).unwrap()
}

fn tokens_of(part: &dyn Dataset<Item = Vec<u32>>) -> BTreeSet<u32> {
    (0..part.len())
        .flat_map(|index| part.load(index).unwrap())
        .collect()
}

#[test]
fn the_parts_share_no_token_and_lose_few_windows() {
    let folder = Folder::new();
    for (len, stride, tokens) in [(257, 64, 40_000), (9, 8, 20_001), (5, 1, 3000)] {
        let all = windows(&folder, tokens, len, stride);
        for (fraction, seed) in [(0.9, 0), (0.1, 1), (0.5, 2), (1.0, 3), (0.0, 4)] {
            let (first, second) = all.clone().split(fraction, seed).unwrap();
            assert!(tokens_of(&first).is_disjoint(&tokens_of(&second)));
            let share = first.len() as f64 / all.len() as f64;
            assert!((share - fraction).abs() < 0.051, "{share} of {fraction}");
            assert!((first.len() + second.len()) * 100 >= all.len() * 94);
        }
    }
}

#[test]
fn the_held_out_part_comes_from_all_over_and_follows_the_seed() {
    let folder = Folder::new();
    let all = windows(&folder, 40_001, 5, 4);
    let held_out = |seed| tokens_of(&all.clone().split(0.9, seed).unwrap().1);
    let tenths = BTreeSet::from_iter(held_out(0).iter().map(|token| token / 4001));
    assert_eq!(tenths.len(), 10);
    assert!(held_out(0) == held_out(0) && held_out(0) != held_out(1));
}

#[test]
fn a_wrapped_data_set_and_a_second_split_share_none_either() {
    let folder = Folder::new();
    let all = windows(&folder, 6000, 17, 4).map(|ids| ids);
    let (rest, test) = all.concat(InMemory::new(vec![])).split(0.8, 0).unwrap();
    let (train, validation) = rest.split(0.75, 0).unwrap();
    let (train, validation) = (tokens_of(&train), tokens_of(&validation));
    assert!(train.is_disjoint(&validation));
    assert!(tokens_of(&test).is_disjoint(&(&train | &validation)));

    let few = windows(&folder, 24, 17, 4).split(0.5, 0).unwrap_err();
    assert_mentions(&few, &["too few", "stride"]);
}

type Boxed = Box<dyn Dataset<Item = Vec<u32>>>;

/// It hides that windows overlap or are a lane, so they are split and shared as in some stored runs.
struct Opaque(Boxed);

impl Dataset for Opaque {
    type Item = Vec<u32>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn load(&self, index: usize) -> Result<Vec<u32>, BoxError> {
        self.0.load(index)
    }

    fn identity(&self) -> String {
        self.0.identity()
    }
}

#[test]
fn a_run_that_was_split_one_by_one_goes_on_with_a_warning() {
    let folder = Folder::new();
    let windows = windows(&folder, 800, 17, 4);
    let wrappers: [fn(Boxed) -> Boxed; 3] = [
        |part| part,
        |part| Box::new(part.lane(lanes_of(3)[1]).map(|ids| ids)),
        |part| Box::new(InMemory::new(vec![vec![0; 17]]).concat(part)),
    ];
    for wrap in wrappers {
        let train = |data: Boxed| wrap(Box::new(data.split(0.9, 7).unwrap().0));
        let batches = |train: Boxed| train.shuffle().epochs(2).batches(4);
        let build = |data: Boxed| batches(train(data));
        let opaque = |data: Boxed| Box::new(Opaque(data));
        let mut before = batches(opaque(train(opaque(Box::new(windows.clone())))));
        take(&mut before, 3);
        let (saved, mut after) = (before.checkpoint(), build(Box::new(windows.clone())));
        after.restore(&saved).unwrap();
        assert_eq!(after.checkpoint(), saved);
        assert_eq!(take(&mut after, 2), take(&mut before, 2));
        let mut later = build(Box::new(windows.clone()));
        later.restore(&after.checkpoint()).unwrap();
        assert_eq!(all(later), all(before));
    }
    assert!(warned(&["held-out", "tokens in common"]));
}
