//! Decoding sound, its transforms, and its batches.

mod batches;
#[path = "../common/mod.rs"]
mod common;
mod damage;
mod decode;
mod reference;
mod resample;
mod transforms;

use std::path::{Path, PathBuf};

use feedrail::audio::{Clip, Transform};
use feedrail::{Rng, Tensor};

/// One for each format. `reference.py` makes them.
const VOICES: [&str; 5] = [
    "voice.wav",
    "voice.flac",
    "voice.mp3",
    "voice.ogg",
    "voice.opus",
];

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/audio/fixtures")
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixtures().join(name)).unwrap()
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    Vec::from_iter(
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&value| f32::from_le_bytes(value)),
    )
}

fn decode(bytes: &[u8]) -> feedrail::Result<Tensor<f32>> {
    Clip::new(bytes.to_vec())?.decode()
}

fn apply(transform: &Transform, clip: &Clip) -> Tensor<f32> {
    transform.apply(clip, &mut Rng::new(0)).unwrap()
}

fn noise(len: usize, rate: u32) -> Clip {
    let mut rng = Rng::new(len as u64);
    Clip::from_samples((0..len).map(|_| rng.f32() - 0.5).collect(), rate).unwrap()
}

/// A WAV file of 16-bit samples.
fn wav(rate: u32, channels: u16, samples: &[i16]) -> Vec<u8> {
    let (len, stride) = (2 * samples.len() as u32, channels.wrapping_mul(2));
    let data = Vec::from_iter(samples.iter().flat_map(|sample| sample.to_le_bytes()));
    let parts: [&[u8]; 10] = [
        b"RIFF",
        &(36 + len).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0\x01\0",
        &channels.to_le_bytes(),
        &rate.to_le_bytes(),
        &rate.wrapping_mul(stride.into()).to_le_bytes(),
        &stride.to_le_bytes(),
        b"\x10\0data",
        &len.to_le_bytes(),
        &data,
    ];
    parts.concat()
}

#[track_caller]
fn difference(ours: &[f32], theirs: &[f32]) -> f32 {
    assert_eq!(ours.len(), theirs.len());
    let differences = ours.iter().zip(theirs).map(|(a, b)| (a - b).abs());
    differences.max_by(f32::total_cmp).unwrap()
}

#[track_caller]
fn assert_bad<T>(result: feedrail::Result<T>, words: &[&str]) {
    let error = result.err().expect("it is refused");
    common::assert_mentions(&error, words);
    assert_eq!(error.kind(), feedrail::ErrorKind::BadSample, "{error}");
}
