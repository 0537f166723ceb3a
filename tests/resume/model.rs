//! Random pipelines, driven at random, against a plain sequential model.
//!
//! `FEEDRAIL_TEST_CASES` sets how many seeds to try.

use std::task::Poll;

use feedrail::prelude::*;
use feedrail::{ResumablePipeline, Rng};

use crate::common::resume::through_json;
use crate::common::*;

#[derive(Clone, Copy, Debug)]
enum Op {
    Map,
    ParMap,
    MapAsync,
    Prefetch,
    Random,
    Filter(u64),
    Fail(u64),
    FlatMap(u64),
    Batch(usize, bool),
    Shuffle(usize),
    Take(u64),
}

#[derive(Debug)]
struct Recipe {
    seed: u64,
    len: u64,
    epochs: u64,
    is_source: bool,
    ops: Vec<Op>,
}

fn stir(n: u64) -> u64 {
    n.wrapping_mul(31).wrapping_add(7) % 100_003
}

fn fold(batch: Vec<u64>) -> u64 {
    batch.into_iter().fold(0, |sum, n| stir(sum + n))
}

impl Recipe {
    fn random(rng: &mut Rng) -> Self {
        let op = |rng: &mut Rng| match rng.range(0..11) {
            0 => Op::Map,
            1 => Op::ParMap,
            2 => Op::MapAsync,
            3 => Op::Prefetch,
            4 => Op::Random,
            5 => Op::Filter(rng.range(2..5)),
            6 => Op::Fail(rng.range(2..9)),
            7 => Op::FlatMap(rng.range(2..5)),
            8 => Op::Batch(rng.range(1..5), rng.chance(0.3)),
            9 => Op::Shuffle(rng.range(1..12)),
            _ => Op::Take(rng.range(0..120)),
        };
        Self {
            seed: rng.next_u64(),
            len: rng.range(0..40),
            epochs: rng.range(1..4),
            is_source: rng.chance(0.5),
            ops: (0..rng.range(1..8)).map(|_| op(rng)).collect(),
        }
    }

    /// `rng` picks only what must not matter: workers and depths.
    fn build(&self, rng: &mut Rng) -> ResumablePipeline<u64> {
        let source = if self.is_source {
            Counting(self.len)
                .pipeline()
                .epochs(self.epochs)
                .boxed_resumable()
        } else {
            numbers(self.len)
                .epochs(self.epochs)
                .pipeline()
                .boxed_resumable()
        };
        let pipeline = self.ops.iter().fold(source, |p, &op| match op {
            Op::Map => p.map(stir).boxed_resumable(),
            Op::ParMap => p
                .par_map(|n| stir(jitter(n)))
                .workers(rng.range(1..6))
                .boxed_resumable(),
            Op::MapAsync => p
                .map_async(rng.range(1..6), |n| async move { stir(n) })
                .boxed_resumable(),
            Op::Prefetch => p.prefetch(rng.range(1..20)).boxed_resumable(),
            Op::Random => p
                .with_rng()
                .map(|(n, mut rng)| n + rng.range(0..999))
                .boxed_resumable(),
            Op::Filter(k) => p.filter(move |n| n % k != 0).boxed_resumable(),
            Op::Fail(k) => p.try_map(failing(move |n| n % k == 0)).boxed_resumable(),
            Op::FlatMap(k) => p.flat_map(move |n| n..n + n % k).boxed_resumable(),
            Op::Batch(size, false) => p.batch(size).map(fold).boxed_resumable(),
            Op::Batch(size, true) => p.batch(size).drop_last().map(fold).boxed_resumable(),
            Op::Shuffle(size) => p.shuffle(size).boxed_resumable(),
            Op::Take(count) => p.take(count).boxed_resumable(),
        });
        pipeline
            .skip_errors(u64::MAX)
            .seed(self.seed)
            .boxed_resumable()
    }

    /// The (epoch, item) pairs, worked out on vectors of (key, item).
    fn model(&self) -> Vec<(u64, u64)> {
        let mut taken = vec![0; self.ops.len()];
        let mut expected = Vec::new();
        for epoch in 0..self.epochs {
            let base = if self.is_source { 100 * epoch } else { 0 };
            let epoch_key = key(self.seed, ITEMS, epoch);
            let mut items: Vec<_> = (0..self.len)
                .map(|n| (derive(epoch_key, n), base + n))
                .collect();
            let mut ordinals = 0..;
            for (&op, taken) in self.ops.iter().zip(&mut taken) {
                apply(op, &mut items, taken, &mut ordinals);
            }
            expected.extend(items.into_iter().map(|(_, item)| (epoch, item)));
        }
        expected
    }
}

// The rules for keys, as `docs/architecture.md` gives them.
const ITEMS: u64 = 1;
const STAGE: u64 = 4;
const CHILD: u64 = 5;
const GROUP: u64 = 6;

fn derive(parent: u64, part: u64) -> u64 {
    const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = Rng::new(parent).next_u64() ^ part.wrapping_mul(GAMMA);
    Rng::new(mixed.wrapping_sub(GAMMA)).next_u64()
}

fn key(parent: u64, purpose: u64, part: u64) -> u64 {
    derive(derive(parent, purpose), part)
}

fn apply(
    op: Op,
    items: &mut Vec<(u64, u64)>,
    taken: &mut u64,
    ordinals: &mut std::ops::RangeFrom<u64>,
) {
    match op {
        Op::Prefetch => {}
        Op::Map | Op::ParMap | Op::MapAsync => items.iter_mut().for_each(|(_, n)| *n = stir(*n)),
        Op::Filter(k) | Op::Fail(k) => items.retain(|(_, n)| n % k != 0),
        Op::Random => {
            let ordinal = ordinals.next().unwrap();
            for (item, n) in items {
                *n += Rng::new(key(*item, STAGE, ordinal)).range(0..999);
            }
        }
        Op::FlatMap(k) => {
            let children =
                |&(parent, n): &(u64, u64)| (0..n % k).map(move |i| (key(parent, CHILD, i), n + i));
            *items = items.iter().flat_map(children).collect();
        }
        Op::Batch(size, drop_last) => {
            let batches = items
                .chunks(size)
                .filter(|batch| batch.len() == size || !drop_last);
            let collapse = |batch: &[(u64, u64)]| {
                (
                    key(batch[0].0, GROUP, 0),
                    fold(batch.iter().map(|m| m.1).collect()),
                )
            };
            *items = batches.map(collapse).collect();
        }
        Op::Shuffle(size) => {
            let ordinal = ordinals.next().unwrap();
            for group in items.chunks_mut(size) {
                Rng::new(key(group[0].0, STAGE, ordinal)).shuffle(group);
                group.reverse();
            }
        }
        Op::Take(count) => {
            items.truncate((count - *taken) as usize);
            *taken += items.len() as u64;
        }
    }
}

/// Consumes the pipeline, with every kind of disturbance.
fn drive(recipe: &Recipe, rng: &mut Rng) -> (Vec<(u64, u64)>, u64) {
    let mut pipeline = recipe.build(rng);
    let mut seen = Vec::new();
    while !pipeline.status().is_over() {
        let control = pipeline.controller();
        let mut item = None;
        match rng.range(0..16) {
            0 => {
                control.pause();
                control.blocking_quiet();
                assert!(poll_once(pipeline.next()).is_pending());
                control.resume();
            }
            1 => control.limit(rng.range(0..6)),
            2 => control.clear_limit(),
            3 => control.resume(),
            4 => {
                let checkpoint = through_json(&pipeline.checkpoint());
                if rng.chance(0.5) {
                    pipeline = recipe.build(rng);
                }
                pipeline.restore(&checkpoint).unwrap();
            }
            5 => pipeline.start().unwrap(),
            6 | 7 => {
                let before = pipeline.checkpoint();
                match poll_once(pipeline.next()) {
                    Poll::Ready(next) => item = next,
                    Poll::Pending => assert_eq!(pipeline.checkpoint(), before),
                }
            }
            8 => std::thread::scope(|threads| {
                threads.spawn(|| {
                    control.pause();
                    control.resume();
                });
                item = pipeline.blocking_next();
            }),
            9 | 10 => item = pipeline.epoch().blocking_next(),
            _ => item = pipeline.blocking_next(),
        }
        seen.extend(item.map(|item| (control.epoch(), item.unwrap())));
        assert_eq!(pipeline.controller().step(), seen.len() as u64);
    }
    assert_eq!(pipeline.status(), Status::Finished);
    (seen, pipeline.bad_samples())
}

#[test]
fn disturbances_never_change_the_output() {
    let cases = std::env::var("FEEDRAIL_TEST_CASES").map_or(1500, |cases| cases.parse().unwrap());
    for case in 0..cases {
        let mut rng = Rng::new(case);
        let recipe = Recipe::random(&mut rng);
        let (seen, bad_samples) = drive(&recipe, &mut rng);
        assert_eq!(seen, recipe.model(), "case {case}: {recipe:?}");

        let mut undisturbed = recipe.build(&mut rng);
        drain(&mut undisturbed);
        assert_eq!(
            bad_samples,
            undisturbed.bad_samples(),
            "case {case}: {recipe:?}"
        );
    }
}
