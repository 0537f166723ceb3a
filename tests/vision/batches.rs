//! MixUp and CutMix, several views, and whole recipes in a pipeline.

use feedrail::half::{bf16, f16};
use feedrail::prelude::*;
use feedrail::vision::{BatchMix, Channel, Decoder, Erasing, Layout, Step, Transform};
use feedrail::{ErrorKind, Rng};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::reference::{assert_matches, distance, moments};
use crate::{jpeg, slope};

fn photos() -> InMemory<(Vec<u8>, u32)> {
    InMemory::from_iter((0..7).map(|label| (jpeg(&slope(40 + label as usize, 50), |_| {}), label)))
}

#[test]
fn the_shares_have_torchvisions_distributions() {
    let (mut images, rng) = (
        Tensor::from_vec(vec![0u8; 2 * 20 * 24], &[2, 1, 20, 24]).unwrap(),
        &mut Rng::new(0),
    );
    for (name, mix) in [
        ("mixup moments", BatchMix::new(2).mixup(0.2)),
        ("cutmix moments", BatchMix::new(2).cutmix(1.0)),
    ] {
        let found = moments(8000, || [mix.apply(&mut images, &[0, 1], rng).unwrap()[0]]);
        assert_matches(name, 0.015, found);
    }
}

#[test]
fn each_image_is_mixed_with_the_one_before_by_its_labels_share() {
    let (rng, mut kinds) = (&mut Rng::new(0), [0; 3]);
    for round in 0..300 {
        let (layout, shape) =
            [(Layout::Chw, [3, 3, 40, 50]), (Layout::Hwc, [3, 40, 50, 3])][round % 2];
        // Each value tells its image and its place.
        let value = |image: usize, at: usize| (100 * image + at % 7) as f32;
        let values = Vec::from_iter((0..18_000).map(|at| value(at / 6000, at % 6000)));
        let mut images = Tensor::from_vec(values, &shape).unwrap();
        let mix = BatchMix::new(4)
            .mixup(0.8)
            .cutmix(1.0)
            .probability(0.8)
            .layout(layout);
        let soft = mix.apply(&mut images, &[3i64, 0, 1], rng).unwrap();
        let own = soft[3];
        assert_eq!(
            *soft,
            [
                0.0,
                1.0 - own,
                0.0,
                own,
                own,
                0.0,
                0.0,
                1.0 - own,
                1.0 - own,
                own,
                0.0,
                0.0
            ]
        );
        for (image, row) in images.rows().enumerate() {
            let before = (image + 2) % 3;
            let taken = |at| (row[at] - value(image, at)) / (value(before, at) - value(image, at));
            let mean = (0..6000).map(taken).sum::<f32>() / 6000.0;
            assert!((mean - (1.0 - own)).abs() < 1e-3, "round {round}");
            let is_pasted = (0..6000)
                .map(taken)
                .all(|share| share == 0.0 || share == 1.0);
            assert!(is_pasted || (0..6000).all(|at| (taken(at) - mean).abs() < 1e-3));
            let mates = |at: usize| {
                if layout == Layout::Chw {
                    at % 2000
                } else {
                    at - at % 3
                }
            };
            assert!(!is_pasted || (0..6000).all(|at| taken(at) == taken(mates(at))));
            kinds[usize::from(own < 1.0) + usize::from(!is_pasted)] += 1;
        }
    }
    assert!(
        distance(&kinds.map(|count| count as f32 / 900.0), &[0.2, 0.4, 0.4]) < 0.08,
        "{kinds:?}"
    );
}

#[test]
fn every_type_is_blended_to_the_value_nearest_to_the_floats() {
    fn blended<T: Channel>(convert: fn(u8) -> T) -> Tensor<T> {
        let values = Vec::from_iter((0..7500).map(|at| convert((at % 251) as u8)));
        let mut images = Tensor::from_vec(values, &[3, 1, 50, 50]).unwrap();
        let mix = BatchMix::new(1).mixup(8.0);
        mix.apply(&mut images, &[0; 3], &mut Rng::new(0)).unwrap();
        images
    }
    let floats = blended(f32::from).to_vec();
    let bytes = blended(u8::from);
    assert!(
        floats
            .iter()
            .zip(&*bytes)
            .all(|(float, &byte)| (float - f32::from(byte)).abs() <= 0.5)
    );
    assert!(
        floats
            .iter()
            .map(|&float| f16::from_f32(float))
            .eq(blended(f16::from).to_vec())
    );
    assert!(
        floats
            .iter()
            .map(|&float| bf16::from_f32(float))
            .eq(blended(bf16::from).to_vec())
    );
}

#[test]
fn a_wrong_mix_is_named() {
    let mix = || BatchMix::new(4).cutmix(1.0);
    for (mix, shape, label, cause) in [
        (
            BatchMix::new(4),
            &[1, 3, 5, 5][..],
            0,
            "`mixup`, `cutmix` or both",
        ),
        (mix().mixup(0.0), &[1, 3, 5, 5], 0, "alpha of `mixup`"),
        (
            mix().cutmix(f64::NAN),
            &[1, 3, 5, 5],
            0,
            "alpha of `cutmix`",
        ),
        (mix().probability(2.0), &[1, 3, 5, 5], 0, "probability"),
        (BatchMix::new(0).mixup(1.0), &[1, 3, 5, 5], 0, "classes"),
        (mix(), &[1, 5, 5, 3], 0, "BatchMix::layout"),
        (mix(), &[1, 75], 0, "four dimensions"),
        (mix(), &[3, 1, 5, 5], 0, "3 images has 1 labels"),
        (mix(), &[1, 3, 5, 5], 4, "the label 4"),
        (mix(), &[1, 3, 5, 5], -1, "the label -1"),
    ] {
        let mut images = Tensor::from_vec(vec![0u8; 75], shape).unwrap();
        assert_mentions(
            &mix.apply(&mut images, &[label], &mut Rng::new(0))
                .unwrap_err(),
            &[cause],
        );
    }
}

fn full_recipe(
    side: usize,
    workers: usize,
) -> Pipeline<impl Resume<Item = (Tensor<bf16>, Tensor<f32>)>> {
    let transform = Transform::random_resized_crop(side)
        .random_horizontal_flip()
        .step(Step::rand_augment(2, 9));
    let transform = transform
        .normalize_for_imagenet()
        .random_erasing(Erasing::new(0.25));
    let samples = photos().shuffle().repeat_samples(2).epochs(2).pipeline();
    let batches = samples
        .augment(transform)
        .workers(workers)
        .batch(3)
        .collate();
    batches.mix_batch(BatchMix::new(7).mixup(0.8).cutmix(1.0))
}

#[test]
fn a_full_recipe_resumes_and_does_not_depend_on_workers() {
    assert_resumes_everywhere(|| full_recipe(8, 2));
    assert!(all(full_recipe(8, 1)) == all(full_recipe(8, 5)));
}

#[test]
fn a_restored_run_may_have_another_size() {
    let mut small = full_recipe(8, 2);
    small.blocking_next().unwrap().unwrap();
    let mut large = full_recipe(12, 2);
    large.restore(&small.checkpoint()).unwrap();
    assert!(all(large) == all(full_recipe(12, 2))[1..]);
}

#[test]
fn views_have_their_own_sizes_steps_and_draws() {
    let (centre, whole) = (
        Transform::center_crop(9),
        Transform::resize(5, 7)
            .step(Step::solarize(0))
            .one_channel(),
    );
    let random = Transform::random_resized_crop(6);
    let transforms = [centre.clone(), whole.clone(), random.clone(), random];
    let views = || {
        photos()
            .pipeline()
            .augment_views::<u8>(transforms.clone())
            .batch(3)
            .collate()
    };
    assert_resumes_everywhere(views);
    let alone = [centre, whole].map(|transform| {
        all(photos()
            .pipeline()
            .augment::<u8>(transform)
            .batch(3)
            .collate())
    });
    for (step, (views, labels)) in all(views()).into_iter().enumerate() {
        assert_eq!(
            (&views[0], &views[1], &labels),
            (&alone[0][step].0, &alone[1][step].0, &alone[0][step].1)
        );
        assert!(views[2].shape() == views[3].shape() && views[2] != views[3]);
    }
    let (on_device, _) = views()
        .to_device(&Device::host())
        .blocking_next()
        .unwrap()
        .unwrap();
    assert_eq!(on_device[1].shape(), [3, 1, 5, 7]);
}

#[test]
fn a_bad_image_or_view_is_named() {
    let views = |transforms: Vec<Transform>| photos().pipeline().augment_views::<u8>(transforms);
    let good = || Transform::resize(2, 2);
    assert_mentions(&error_of(views(vec![])), &["one view"]);
    assert_mentions(
        &error_of(views(vec![good(), Transform::resize(0, 2)])),
        &["view 1", "sides"],
    );
    let strict = good().decoder(Decoder::new().max_pixels(44 * 50));
    assert_mentions(
        &error_of(views(vec![good(), strict.clone()])),
        &["view 1", "decoder"],
    );
    assert_eq!(
        error_of(views(vec![strict.clone(); 2])).kind(),
        ErrorKind::BadSample
    );
    assert_eq!(
        all(views(vec![strict; 2]).replace_errors(99).batch(7).collate())[0].0[1].shape(),
        [7, 3, 2, 2]
    );
}
