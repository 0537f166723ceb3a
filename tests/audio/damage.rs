//! Files that are cut, empty, mislabelled or mutated.

use feedrail::audio::{Clip, Transform};
use feedrail::{ErrorKind, Rng};

use crate::common::effort::{offsets, rounds};
use crate::{VOICES, assert_bad, decode, fixture, wav};

#[test]
fn a_cut_file_is_refused_by_its_header() {
    for name in VOICES {
        let bytes = fixture(name);
        for len in offsets(1..bytes.len()).step_by(7).chain([bytes.len() - 1]) {
            let cause = if len < 12 { "" } else { "cut short" };
            assert_bad(Clip::new(bytes[..len].to_vec()), &[cause]);
        }
    }
}

#[test]
fn what_is_no_supported_sound_says_what_it_is() {
    let mut adpcm = wav(8_000, 1, &[0; 8]);
    adpcm[20] = 0x11;
    for (bytes, cause) in [
        (&b""[..], "an empty file"),
        (&wav(8_000, 1, &[]), "no sound"),
        (&adpcm, "ADPCM in WAV is not supported"),
        (b"\0\0\0\x20ftypM4A \0\0\0\0", "M4A is not supported"),
        (b"NIST_1A\n   1024\n", "SPHERE"),
        (
            b"<!DOCTYPE html><title>404</title>",
            "not WAV, FLAC, MP3 or Ogg",
        ),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "PNG"),
        (
            b"version https://git-lfs.github.com/spec/v1\n",
            "git lfs pull",
        ),
    ] {
        assert_bad(decode(bytes), &[cause]);
    }
}

#[test]
fn a_header_that_claims_too_much_is_refused_at_once() {
    let with = |name, at: usize, field: &[u8]| {
        let mut bytes = fixture(name);
        bytes[at..at + field.len()].copy_from_slice(field);
        Clip::new(bytes)
    };
    assert_bad(
        Clip::new(wav(8_000, 4_000, &[0; 4_000])),
        &["4000 channels"],
    );
    assert_bad(Clip::new(wav(1, 1, &[0; 4_000])), &["1 samples a second"]);
    assert_bad(
        with("voice.wav", 40, &[0, 0, 0, 0x40]),
        &["claims 1073741824 bytes"],
    );
    assert_bad(
        with("voice.flac", 22, &[0xff; 4]),
        &["claims 4294967295 samples"],
    );
    let tag = fixture("voice.mp3")
        .windows(4)
        .position(|name| name == b"Xing")
        .unwrap();
    assert_bad(
        with("voice.mp3", tag + 8, &[0, 0xff, 0, 0]),
        &["claims 16711680 frames"],
    );
    for name in ["voice.ogg", "voice.opus"] {
        let last_page = fixture(name)
            .windows(4)
            .rposition(|mark| mark == b"OggS")
            .unwrap();
        assert_bad(with(name, last_page + 10, &[1]), &["damaged"]);
    }
    let slow = Clip::new(wav(1_000, 1, &vec![0; 400_000])).unwrap();
    assert_bad(
        Transform::waveform(768_000).apply(&slow, &mut Rng::new(0)),
        &["limit", "`random_crop`"],
    );
}

#[test]
fn a_sample_that_is_no_number_is_refused() {
    let clip = Clip::from_samples(vec![0.0, f32::NAN], 8_000).unwrap();
    assert_bad(clip.decode(), &["not a number"]);
}

#[test]
fn a_mutated_file_gives_all_that_its_header_says_or_is_a_bad_sample() {
    for name in VOICES {
        let (plain, mut refused) = (fixture(name), 0);
        let whole = decode(&plain).unwrap();
        for seed in 0..rounds(500) {
            let (mut rng, mut bytes) = (Rng::new(seed), plain.clone());
            let reach = if rng.chance(0.5) { 200 } else { bytes.len() };
            let at = rng.range(0..reach);
            match rng.range(0..4) {
                0 => drop(bytes.drain(at..bytes.len().min(at + rng.range(1..2_000)))),
                1 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
                _ => bytes[at] ^= 1 << rng.range(0..8),
            }
            match Clip::new(bytes).and_then(|clip| Ok((clip.decode()?, clip))) {
                // These have checksums, so their sound is right or refused.
                Ok((samples, _)) if !["voice.wav", "voice.mp3"].contains(&name) => {
                    assert!(samples == whole, "{name}, seed {seed}");
                }
                Ok((samples, clip)) => {
                    assert_eq!(
                        samples.shape()[0] as f64,
                        (clip.seconds() * f64::from(clip.rate())).round()
                    );
                }
                Err(error) => {
                    assert_eq!(
                        error.kind(),
                        ErrorKind::BadSample,
                        "{name}, seed {seed}: {error}"
                    );
                    refused += 1;
                }
            }
        }
        assert!(refused > 0, "{name}");
    }
}

#[test]
fn a_file_that_ends_between_two_pages_says_what_may_have_made_it() {
    let bytes = fixture("voice.opus");
    let last_page = bytes.windows(4).rposition(|mark| mark == b"OggS").unwrap();
    assert_bad(
        decode(&bytes[..last_page]),
        &["cut short", "`segment`", "ffmpeg -i"],
    );
}
