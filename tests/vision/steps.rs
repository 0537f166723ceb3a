//! Steps and erasing, against torchvision.

use feedrail::vision::{Erasing, Interpolation, Layout, Step, Transform};
use feedrail::{ErrorKind, Rng, Tensor};

use crate::common::*;
use crate::reference::{assert_matches, cases, distance, moments};
use crate::{image, tile};

fn unchanged() -> Transform {
    Transform::resize(20, 24)
}

fn apply(transform: Transform) -> Tensor<u8> {
    transform.apply(&tile(24, 20), &mut Rng::new(0)).unwrap()
}

/// A jitter of only one of its four parts, by a fixed amount.
fn jitter(part: usize, amount: f64) -> Step {
    let mut amounts = [1.0, 1.0, 1.0, 0.0];
    amounts[part] = amount;
    let [brightness, contrast, saturation, hue] = amounts.map(|amount| amount..=amount);
    Step::color_jitter_with(brightness, contrast, saturation, hue)
}

#[test]
fn each_step_is_within_one_level_of_torchvisions() {
    let blurs = [(3, 0.1), (5, 1.0), (23, 2.0)];
    for (name, steps) in [
        ("brightness", vec![jitter(0, 0.6), jitter(0, 1.4)]),
        ("contrast", vec![jitter(1, 0.6), jitter(1, 1.4)]),
        ("saturation", vec![jitter(2, 0.6), jitter(2, 1.4)]),
        ("hue", vec![jitter(3, -0.4), jitter(3, 0.1)]),
        ("grey", vec![Step::grayscale()]),
        (
            "blur",
            blurs
                .map(|(size, sigma)| Step::gaussian_blur(size, sigma..=sigma))
                .into(),
        ),
        ("solarize", vec![Step::solarize(128)]),
    ] {
        assert_matches(
            name,
            1.0,
            steps.into_iter().map(|step| apply(unchanged().step(step))),
        );
    }
}

#[test]
fn rand_augment_draws_torchvisions_operations_at_even_odds() {
    let smooth =
        |magnitude| Step::rand_augment(1, magnitude).interpolation(Interpolation::Bilinear);
    let grey = image(24, 20, |x, y| [10 + x * y % 200; 3]);
    for (name, transform, input) in [
        ("rand 9 bilinear", unchanged().step(smooth(9)), tile(24, 20)),
        (
            "rand 23 nearest",
            unchanged().step(Step::rand_augment(1, 23)),
            tile(24, 20),
        ),
        (
            "rand 14 one channel",
            unchanged().step(smooth(14)).one_channel(),
            grey,
        ),
    ] {
        let (expected, rng) = (cases(name), &mut Rng::new(0));
        let mut counts = vec![0.0; expected.len()];
        for draw in 0..840 {
            let found = transform.apply::<u8>(&input, rng).unwrap();
            let is_near = |case: &usize| {
                found
                    .iter()
                    .zip(&expected[*case])
                    .all(|(&a, b)| (f32::from(a) - b).abs() <= 1.0)
            };
            let near = Vec::from_iter((0..expected.len()).filter(is_near));
            assert!(
                !near.is_empty(),
                "{name}: draw {draw} is none of torchvision's"
            );
            near.iter()
                .for_each(|&case| counts[case] += 1.0 / near.len() as f64);
        }
        assert!(
            counts.iter().all(|count| (12.0..50.0).contains(count)),
            "{name}: {counts:?}"
        );
    }
}

#[test]
fn rand_augment_solarizes_from_torchvisions_thresholds() {
    let (ramp, rng) = (image(16, 16, |x, y| [x + 16 * y; 3]), &mut Rng::new(0));
    for (magnitude, expected) in cases("solarized").into_iter().enumerate() {
        let transform = Transform::center_crop(16).step(Step::rand_augment(1, magnitude));
        let is_solarized = |_| {
            let found = transform.apply::<u8>(&ramp, rng).unwrap();
            found[..256]
                .iter()
                .map(|&value| f32::from(value))
                .eq(expected.iter().copied())
        };
        assert!((0..200).any(is_solarized), "magnitude {magnitude}");
    }
}

#[test]
fn trivial_augment_has_torchvisions_results_and_distribution() {
    let transform =
        unchanged().step(Step::trivial_augment().interpolation(Interpolation::Bilinear));
    let (mut unseen, input, rng) = (cases("trivial 11"), tile(24, 20), &mut Rng::new(0));
    let found = moments(6000, || {
        let found = transform.apply::<u8>(&input, rng).unwrap();
        unseen.retain(|case| {
            found
                .iter()
                .zip(case)
                .any(|(&a, b)| (f32::from(a) - b).abs() > 1.0)
        });
        found
    });
    assert_eq!(unseen.len(), 0);
    assert_matches("trivial moments", 4.0, found);
}

#[test]
fn colour_jitter_has_torchvisions_distribution() {
    let transform = Transform::resize(4, 6).step(Step::color_jitter(0.4, 0.3, 0.5, 0.1));
    let (input, rng) = (tile(6, 4), &mut Rng::new(0));
    assert_matches(
        "jitter moments",
        2.5,
        moments(5000, || transform.apply::<u8>(&input, rng).unwrap()),
    );
}

#[test]
fn fused_steps_equal_those_that_are_taken_one_by_one() {
    let steps = [
        jitter(0, 1.3),
        Step::solarize(200),
        Step::rand_augment(4, 12),
        jitter(1, 0.7),
        Step::rand_augment(2, 30),
    ];
    // A custom step needs the pixels, and draws one number as any step does.
    let chain = |probability| {
        let between = Step::custom(|_, _| ()).probability(probability);
        (steps.iter()).fold(unchanged(), |all, step| {
            all.step(step.clone()).step(between.clone())
        })
    };
    for seed in 0..100 {
        let [fused, apart] = [0.0, 1.0].map(|probability| {
            chain(probability)
                .apply::<u8>(&tile(24, 20), &mut Rng::new(seed))
                .unwrap()
        });
        assert_eq!(fused, apart, "seed {seed}");
    }
}

#[test]
fn steps_come_after_flips_and_padding_and_before_the_layout() {
    let mark = Step::custom(|pixels, _| {
        assert_eq!(pixels.shape(), [3, 1, 3]);
        pixels[0] += 100;
    });
    let transform = Transform::letterbox(1, 3)
        .fill([1, 2, 3])
        .random_horizontal_flip();
    let transform = transform
        .step(mark.probability(0.25))
        .layout(Layout::Hwc)
        .normalize([0.0; 3], [1.0 / 255.0; 3]);
    let (dot, rng) = (image(1, 1, |_, _| [7, 8, 9]), &mut Rng::new(0));
    let [means, _] = moments(2000, || transform.apply::<f32>(&dot, rng).unwrap());
    assert!((means[0] - 26.0).abs() < 3.0, "{means:?}");
    assert!(distance(&means[1..], &[2.0, 3.0, 7.0, 8.0, 9.0, 1.0, 2.0, 3.0]) < 1e-3);
}

#[test]
fn what_a_step_uncovers_gets_the_fill_at_any_size() {
    let rng = &mut Rng::new(0);
    for (height, width) in [(1, 1), (2, 3), (1, 70), (67, 2), (9, 130)] {
        let transform = Transform::resize(height, width)
            .fill([0, 0, 255])
            .step(Step::trivial_augment());
        let blue = image(2, 2, |_, _| [0, 0, 255]);
        for _ in 0..100 {
            let pixels = transform.apply::<u8>(&blue, rng).unwrap();
            assert!(
                pixels
                    .rows()
                    .all(|plane| plane.iter().all(|&value| value == plane[0]))
            );
        }
    }
}

#[test]
fn a_custom_step_may_use_a_transform_but_must_keep_the_shape() {
    let nested = Step::custom(|pixels, _| *pixels = apply(unchanged().step(Step::solarize(0))));
    assert_eq!(apply(unchanged().step(nested))[0], !20);
    let shrunk = unchanged().step(Step::custom(|pixels, _| *pixels = vec![0].into()));
    let error = shrunk
        .apply::<u8>(&tile(2, 2), &mut Rng::new(0))
        .unwrap_err();
    assert_mentions(&error, &["custom step", "[3, 20, 24]", "[1]"]);
}

#[test]
fn erasing_has_torchvisions_distribution_and_follows_normalising() {
    let (white, rng) = (image(1, 1, |_, _| [255; 3]), &mut Rng::new(0));
    let normal = unchanged().normalize_for_imagenet();
    let transform = normal
        .clone()
        .random_erasing(Erasing::new(1.0))
        .layout(Layout::Hwc);
    let found = moments(2500, || {
        let pixels = transform.apply::<f32>(&white, rng).unwrap();
        let zeros = Vec::from_iter((0..pixels.len()).filter(|&at| pixels[at] == 0.0));
        let [first, last] = [zeros[0], zeros[zeros.len() - 1]].map(|at| at / 3);
        let (height, width) = (last / 24 - first / 24 + 1, last % 24 - first % 24 + 1);
        assert_eq!(zeros.len(), 3 * height * width);
        [first / 24, first % 24, height, width].map(|value| value as f32)
    });
    assert_matches("erasing moments", 0.3, found);

    let quarter = Erasing::new(0.5).scale(0.3..=0.3).ratio(1.0..=1.0);
    let [marked, noisy] = [quarter.clone().value(-9.0), quarter.noise()]
        .map(|erasing| normal.clone().random_erasing(erasing));
    let mut noise = Vec::new();
    for seed in 0..100 {
        let [marked, noisy] =
            [&marked, &noisy].map(|each| each.apply::<f32>(&white, &mut Rng::new(seed)).unwrap());
        noise.extend(
            (0..marked.len())
                .filter(|&at| marked[at] == -9.0)
                .map(|at| [noisy[at]]),
        );
    }
    assert!((35..65).contains(&(noise.len() / (3 * 12 * 12))));
    let found = moments(noise.len() as u32, || noise.pop().unwrap());
    assert!(distance(&found.concat(), &[0.0, 1.0]) < 0.03, "{found:?}");
}

#[test]
fn a_wrong_setting_is_named() {
    let step = |step| unchanged().step(step);
    let erasing = |erasing| unchanged().random_erasing(erasing);
    for (transform, name) in [
        (step(Step::grayscale().probability(1.5)), "probability"),
        (
            step(Step::grayscale()).step(Step::solarize(9).probability(2.0)),
            "step 1",
        ),
        (
            step(Step::grayscale().interpolation(Interpolation::Bilinear)),
            "interpolation",
        ),
        (
            step(Step::trivial_augment().interpolation(Interpolation::Bicubic)),
            "nearest or bilinear",
        ),
        (step(Step::color_jitter(-0.1, 0.0, 0.0, 0.0)), "brightness"),
        (
            step(Step::color_jitter(0.0, f64::NAN, 0.0, 0.0)),
            "contrast",
        ),
        (
            step(Step::color_jitter(0.0, 0.0, f64::INFINITY, 0.0)),
            "saturation",
        ),
        (step(Step::color_jitter(0.0, 0.0, 0.0, 0.6)), "hue"),
        (step(Step::gaussian_blur(4, 0.1..=2.0)), "kernel size"),
        (step(Step::gaussian_blur(41, 0.1..=2.0)), "kernel size"),
        (step(Step::gaussian_blur(3, 0.0..=2.0)), "sigma"),
        (step(Step::rand_augment(2, 31)), "magnitude"),
        (step(Step::rand_augment(usize::MAX, 9)), "operations"),
        (erasing(Erasing::new(-0.1)), "probability"),
        (erasing(Erasing::new(0.5).scale(0.5..=1.5)), "scale"),
        (erasing(Erasing::new(0.5).ratio(0.0..=1.0)), "ratio"),
        (erasing(Erasing::new(0.5).value(256.0)), "value"),
        (erasing(Erasing::new(0.5).noise()), "noise"),
        (unchanged().size(0, 5), "sides"),
        (unchanged().one_channel().fill([1, 2, 3]), "one_channel"),
    ] {
        let error = transform
            .apply::<u8>(&tile(2, 2), &mut Rng::new(0))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_mentions(&error, &[name]);
    }
}
