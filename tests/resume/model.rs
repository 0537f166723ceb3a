//! Random pipelines, driven at random, against a plain sequential model.

use std::task::Poll;

use feedrail::prelude::*;
use feedrail::{ResumablePipeline, Rng};

use crate::common::effort::rounds;
use crate::common::resume::through_json;
use crate::common::*;
use crate::recipe::{Recipe, input_seed};

/// `rng` picks only what must not matter.
fn build(recipe: &Recipe, seed: u64, rng: &mut Rng) -> ResumablePipeline<u64> {
    let pipeline = recipe.build(rng).skip_errors(u64::MAX).seed(seed);
    match rng.chance(0.2) {
        true => pipeline.without_threads().boxed_resumable(),
        false => pipeline.boxed_resumable(),
    }
}

/// Consumes the pipeline, with every kind of disturbance.
fn drive(recipe: &Recipe, seed: u64, rng: &mut Rng) -> (Vec<(u64, u64)>, u64) {
    let mut pipeline = build(recipe, seed, rng);
    let mut seen = Vec::new();
    while !pipeline.status().is_over() {
        let control = pipeline.controller();
        let mut item = None;
        match rng.range(0..17) {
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
                    pipeline = build(recipe, seed, rng);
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
            11 if rng.chance(0.3) => control.drain(),
            9 | 10 => item = pipeline.epoch().blocking_next(),
            _ => item = pipeline.blocking_next(),
        }
        seen.extend(item.map(|item| (control.epoch(), item.unwrap())));
        assert_eq!(pipeline.controller().step(), seen.len() as u64);
        if pipeline.status() == Status::Drained {
            let checkpoint = through_json(&pipeline.checkpoint());
            pipeline.restore(&checkpoint).unwrap();
        }
    }
    assert_eq!(pipeline.status(), Status::Finished);
    (seen, pipeline.bad_samples())
}

pub fn cases() -> u64 {
    rounds(1500)
}

#[test]
fn disturbances_never_change_the_output() {
    feedrail::print_warnings(false);
    for case in 0..cases() {
        let mut rng = Rng::new(case);
        let recipe = Recipe::random(&mut rng);
        let (seen, bad_samples) = drive(&recipe, case, &mut rng);
        assert_eq!(seen, recipe.expected(case), "case {case}: {recipe:?}");

        let mut undisturbed = build(&recipe, case, &mut rng);
        drain(&mut undisturbed);
        assert_eq!(
            bad_samples,
            undisturbed.bad_samples(),
            "case {case}: {recipe:?}"
        );
    }
}

/// A merge has no checkpoints and no order of its own, but it must keep each input's.
#[test]
fn a_merge_gives_all_of_each_input_in_order() {
    feedrail::print_warnings(false);
    for case in 0..cases() / 10 {
        let mut rng = Rng::new(case);
        let recipes = [(); 3].map(|()| Recipe::random_input(&mut rng));
        let inputs = recipes
            .iter()
            .enumerate()
            .map(|(input, recipe)| recipe.build(&mut rng).map(move |item| (input, item)));
        let mut merged = feedrail::merge(inputs).skip_errors(u64::MAX).seed(case);
        let (control, mut seen) = (merged.controller(), [const { Vec::new() }; 3]);
        while !merged.status().is_over() {
            control.pause();
            control.blocking_quiet();
            control.resume();
            control.limit(rng.range(1..30));
            control.resume();
            drain(&mut merged)
                .into_iter()
                .for_each(|(input, item)| seen[input].push(item));
        }
        for (input, (recipe, seen)) in (0..).zip(recipes.iter().zip(seen)) {
            let expected = recipe.expected(input_seed(case, 0, input)).into_iter();
            assert!(
                expected.map(|(_, item)| item).eq(seen),
                "case {case}: {recipe:?}"
            );
        }
    }
}
