//! Samples and features beside those of soundfile, soxr, transformers and lhotse.

use std::collections::BTreeMap;
use std::process::Command;

use feedrail::audio::{Clip, Transform};

use crate::common::corpus::needs;
use crate::{apply, difference, fixture, floats};

#[test]
fn kaldi_gives_the_filter_banks_of_lhotse() {
    for (name, rate, bins) in [("wide.wav", 16_000, 80), ("voice.wav", 8_000, 40)] {
        let ours = apply(
            &Transform::kaldi(rate, bins),
            &Clip::new(fixture(name)).unwrap(),
        );
        let off = difference(&ours, &floats(&fixture(&format!("kaldi-{rate}.f32"))));
        println!("{name}: {off}");
        assert!(off < 0.01, "{name}: {off}");
    }
}

#[test]
#[ignore = "needs FEEDRAIL_TRANSFORMERS, a Python with soundfile, soxr and transformers"]
fn samples_and_features_are_those_of_other_libraries() {
    let folder = tempfile::tempdir().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/audio/reference.py");
    let mut python = Command::new(needs("FEEDRAIL_TRANSFORMERS"));
    assert!(
        python
            .arg(script)
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
    let read = |name: &str| std::fs::read(folder.path().join(name)).unwrap();
    let mut worst = BTreeMap::new();
    let mut compare = |kind: &str, name: &str, ours: &[f32], limit: f32| {
        let theirs = floats(&read(&format!("{name}.f32")));
        assert_eq!(ours.len(), theirs.len(), "{name}");
        let off = difference(ours, &theirs);
        assert!(off <= limit, "{name}: {off}");
        let worst = worst.entry(kind.to_owned()).or_insert(off);
        *worst = off.max(*worst);
    };

    for entry in std::fs::read_dir(folder.path()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let (kind, limit) = match name.rsplit('.').next().unwrap() {
            "f32" => continue,
            kind @ ("wav" | "flac") => (kind, 0.0),
            kind @ "opus" => (kind, 1e-3),
            kind => (kind, 1e-5),
        };
        let clip = Clip::new(read(&name)).expect(&name);
        let (whole, rate) = (clip.decode().expect(&name), f64::from(clip.rate()));
        compare(kind, &name, &whole, limit);
        for start in (1..5).map(|fifths| fifths * whole.shape()[0] / 5) {
            let part = clip
                .clone()
                .crop(start as f64 / rate..(start + 40) as f64 / rate);
            let expected = &whole[start * clip.channels()..][..40 * clip.channels()];
            let off = difference(&part.unwrap().decode().expect(&name), expected);
            assert!(off <= limit, "{name} from {start}: {off}");
        }
    }
    for seconds in ["0.02", "3.217", "30"] {
        let clip = Clip::new(read(&format!("speech-{seconds}.wav"))).unwrap();
        for bins in [80, 128] {
            let ours = apply(&Transform::whisper(bins), &clip);
            compare("whisper", &format!("whisper-{bins}-{seconds}"), &ours, 1e-3);
        }
        let ours = apply(&Transform::log_mel(16_000, 80), &clip);
        compare("log-mel", &format!("mel-{seconds}"), &ours, 0.02);
    }
    for rate in [8_000, 22_050, 44_100, 48_000] {
        let clip = Clip::from_samples(floats(&read(&format!("tones-{rate}.f32"))), rate).unwrap();
        let ours = apply(&Transform::waveform(16_000), &clip);
        compare("soxr", &format!("soxr-{rate}"), &ours, 1e-3);
    }
    println!("{worst:?}");
    assert_eq!(worst.len(), 8);
}
