//! What each setting of a transform does.

use std::collections::BTreeSet;

use feedrail::audio::{Clip, Transform};
use feedrail::{ErrorKind, Rng};

use crate::common::assert_mentions;
use crate::{VOICES, apply, assert_bad, fixture, noise};

/// The sums were made on one machine, and every other must give the same.
#[test]
fn the_output_is_the_same_to_the_bit_everywhere() {
    let transforms = [
        Transform::whisper(80),
        Transform::kaldi(16_000, 80)
            .speed([0.9])
            .gain(-6.0..=6.0)
            .time_warp(5)
            .time_masks(2, 0.1),
    ];
    let sums = VOICES.map(|name| {
        let clip = Clip::new(fixture(name)).unwrap();
        let values = transforms
            .iter()
            .flat_map(|transform| apply(transform, &clip).into_vec());
        values.fold(0, |sum, value| {
            Rng::new(sum ^ u64::from(value.to_bits())).next_u64()
        }) as u32
    });
    assert_eq!(
        sums,
        [1972671434, 2018887029, 3989745361, 634162248, 1605657684]
    );
}

#[test]
fn a_random_crop_starts_anywhere_and_a_short_clip_is_padded() {
    let ramp = |len| Clip::from_samples((1..=len).map(|at| at as f32).collect(), 1_000).unwrap();
    let crop = Transform::waveform(1_000).random_crop(0.01);
    let starts = BTreeSet::from_iter((0..100).map(|seed| {
        let part = crop.apply(&ramp(14), &mut Rng::new(seed)).unwrap();
        assert_eq!((part.len(), part[9] - part[0]), (10, 9.0));
        part[0] as u32
    }));
    assert_eq!(starts, BTreeSet::from_iter(1..=5));
    assert_eq!(apply(&crop, &ramp(2))[..4], [1.0, 2.0, 0.0, 0.0]);
    let late = Transform::waveform(1_000).crop(1.0..2.0);
    assert_bad(late.apply(&ramp(14), &mut Rng::new(0)), &["too short"]);
}

#[test]
fn a_gain_is_in_decibels() {
    let (clip, plain) = (noise(100, 8_000), Transform::waveform(8_000));
    let ratio = apply(&plain.clone().gain(20.0..=20.0), &clip)[7] / apply(&plain, &clip)[7];
    assert!((ratio - 10.0).abs() < 1e-5);
}

#[test]
fn masks_hide_whole_bands_and_stretches_and_never_the_padding() {
    let (clip, plain) = (
        noise(8_000, 16_000),
        Transform::log_mel(16_000, 40).crop(0.0..1.0),
    );
    let (before, masked) = (
        apply(&plain, &clip),
        plain.frequency_masks(1, 10).time_masks(1, 0.2),
    );
    let mut widest = (0, 0);
    for seed in 0..40 {
        let after = masked.apply(&clip, &mut Rng::new(seed)).unwrap();
        assert_eq!(after[51 * 40..], before[51 * 40..]);
        let is_hidden = |frame: usize, bin: usize| after.row(frame)[bin] != before.row(frame)[bin];
        let frames = (0..51)
            .filter(|&frame| (0..40).all(|bin| is_hidden(frame, bin)))
            .count();
        let bins = (0..40)
            .filter(|&bin| (0..51).all(|frame| is_hidden(frame, bin)))
            .count();
        let hidden = after.iter().zip(&*before).filter(|(a, b)| a != b).count();
        assert_eq!(hidden, frames * 40 + bins * 51 - frames * bins);
        widest = (widest.0.max(frames), widest.1.max(bins));
    }
    assert_eq!(widest, (10, 10));
}

#[test]
fn a_warp_moves_a_click_by_no_more_than_it_may() {
    let mut samples = vec![0.0; 16_000];
    samples[8_000] = 1.0;
    let (clip, warp) = (
        Clip::from_samples(samples, 16_000).unwrap(),
        Transform::log_mel(16_000, 8).time_warp(5),
    );
    let places = BTreeSet::from_iter((0..50).map(|seed| {
        let frames = warp.apply(&clip, &mut Rng::new(seed)).unwrap();
        (0..101)
            .max_by(|&a, &b| frames.row(a)[4].total_cmp(&frames.row(b)[4]))
            .unwrap()
    }));
    assert!(
        places.len() > 4 && places.iter().all(|place| place.abs_diff(50) <= 5),
        "{places:?}"
    );
}

#[test]
fn whisper_refuses_to_cut_a_clip_unless_it_is_told_to() {
    let (long, whisper) = (noise(31_000, 1_000), Transform::whisper(80));
    assert_bad(
        whisper.apply(&long, &mut Rng::new(0)),
        &["31.00 s", "crop(0.0..30.0)"],
    );
    assert_eq!(apply(&whisper.crop(0.0..0.1), &long).shape(), [80, 3000]);
}

#[test]
fn a_wrong_setting_is_an_error() {
    let mel = || Transform::log_mel(16_000, 80);
    for (transform, cause) in [
        (Transform::waveform(16), "rate"),
        (Transform::log_mel(80, 16_000), "rate"),
        (Transform::waveform(8_000).time_masks(2, 0.1), "log-mel"),
        (Transform::whisper(80).window(512, 128), "`window`"),
        (Transform::whisper(80).random_crop(31.0), "30 seconds"),
        (Transform::log_mel(16_000, 400), "too narrow"),
        (mel().time_masks(2, 100.0), "share"),
        (mel().random_crop(16_000.0), "seconds"),
        (mel().random_crop(f64::NAN), "seconds"),
        (mel().speed([]), "speeds"),
        (mel().gain(f64::NAN..=0.0), "gain"),
        (mel().band(0.0..11_025.0), "half the rate"),
    ] {
        let error = transform
            .apply(&noise(800, 8_000), &mut Rng::new(0))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_mentions(&error, &[cause]);
    }
}

#[test]
fn kaldi_takes_the_128_bins_that_leave_one_empty() {
    let clip = noise(16_000, 16_000);
    let frames = apply(&Transform::kaldi(16_000, 128), &clip);
    assert_eq!(frames.shape(), [100, 128]);
    assert_eq!(frames.row(50).iter().filter(|&&bin| bin < -15.9).count(), 1);
}
