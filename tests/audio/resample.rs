//! The resampler's passband and its aliasing.

use std::f64::consts::TAU;

use feedrail::audio::{Clip, Transform};

use crate::apply;

fn tone(hertz: f64, rate: u32, at: usize) -> f64 {
    (TAU * hertz * at as f64 / f64::from(rate)).sin()
}

/// The gain of a tone, and the level of all else that comes out, in decibels.
fn response(hertz: f64, from: u32, to: u32) -> (f64, f64) {
    let samples = (0..from as usize / 2).map(|at| tone(hertz, from, at) as f32);
    let out = apply(
        &Transform::waveform(to),
        &Clip::from_samples(samples.collect(), from).unwrap(),
    );
    assert!(out.len().abs_diff(to as usize / 2) <= 1);
    let is_kept = hertz < f64::from(from.min(to)) / 2.0;
    let middle = to as usize / 10..to as usize * 4 / 10;
    let pairs = middle.map(|at| {
        (
            f64::from(out[at]),
            if is_kept { tone(hertz, to, at) } else { 0.0 },
        )
    });
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        pairs
            .clone()
            .map(|(out, tone)| term(out, tone))
            .sum::<f64>()
    };
    let gain = sum(&|out, tone| out * tone) / sum(&|_, tone| tone * tone).max(1.0);
    let rest = sum(&|out, tone| (out - gain * tone).powi(2)) / sum(&|_, _| 0.5);
    (20.0 * gain.log10(), 10.0 * rest.log10())
}

#[test]
fn the_passband_is_flat_and_nothing_else_comes_out() {
    for (from, to) in [
        (48_000, 16_000),
        (44_100, 16_000),
        (8_000, 16_000),
        (16_000, 22_050),
        (16_001, 8_000),
    ] {
        let (half, mut worst) = (f64::from(from.min(to)) / 2.0, (0.0f64, f64::MIN));
        let shares = [0.01, 0.3, 0.7, 0.85, 0.91, 0.96, 1.001, 1.03, 1.5, 2.7];
        for share in shares
            .into_iter()
            .filter(|share| share * half < f64::from(from) / 2.0)
        {
            let (gain, rest) = response(share * half, from, to);
            worst = (
                worst.0.max(if share <= 0.91 { gain.abs() } else { 0.0 }),
                worst.1.max(rest),
            );
        }
        println!("{from} to {to}: {worst:?}");
        assert!(
            worst.0 < 0.01 && worst.1 < -130.0,
            "{from} to {to}: {worst:?}"
        );
    }
}

#[test]
fn a_speed_changes_the_length_and_the_pitch() {
    let samples = (0..11_000).map(|at| tone(400.0, 16_000, at) as f32);
    let clip = Clip::from_samples(samples.collect(), 16_000).unwrap();
    let fast = apply(&Transform::waveform(16_000).speed([1.1]), &clip);
    assert_eq!(fast.len(), 10_000);
    assert!((500..9_500).all(|at| (f64::from(fast[at]) - tone(440.0, 16_000, at)).abs() < 1e-5));
}
