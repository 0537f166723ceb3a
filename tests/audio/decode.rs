//! Crops, and files as they are really saved.

use feedrail::audio::{Clip, Transform};

use crate::{VOICES, apply, assert_bad, decode, difference, fixture, wav};

#[test]
fn a_crop_has_the_samples_of_the_whole() {
    for name in VOICES {
        let clip = Clip::new(fixture(name)).unwrap();
        let (whole, rate) = (clip.decode().unwrap(), f64::from(clip.rate()));
        assert_eq!(whole.len() as f64, clip.seconds() * rate);
        for start in (0..whole.len() - 300)
            .step_by(whole.len() / 13)
            .chain([whole.len() - 300])
        {
            let part = clip
                .clone()
                .crop(start as f64 / rate..(start + 300) as f64 / rate)
                .unwrap();
            let off = difference(&part.decode().unwrap(), &whole[start..][..300]);
            assert!(
                off <= if name == "voice.opus" { 1e-3 } else { 0.0 },
                "{name} at {start}: {off}"
            );
        }
        assert_bad(
            clip.clone().crop(0.0..clip.seconds() + 0.1),
            &["has no part"],
        );
        assert_eq!(
            clip.clone().crop(0.0..f64::INFINITY).unwrap().seconds(),
            clip.seconds()
        );
    }
}

#[test]
fn a_crop_decodes_only_what_it_needs() {
    let (mut bytes, whole) = (
        fixture("voice.flac"),
        decode(&fixture("voice.flac")).unwrap(),
    );
    let late = bytes.len() * 2 / 3;
    bytes[late] ^= 1;
    let clip = Clip::new(bytes).unwrap();
    assert_bad(clip.decode(), &["checksum"]);
    assert_eq!(
        *apply(&Transform::waveform(8_000).crop(0.1..0.2), &clip),
        whole[800..1600]
    );
}

#[test]
fn tags_change_nothing() {
    let (before, after) = (
        [&b"ID3\x03\0\0\0\0\x01\0"[..], &[0xff; 128]].concat(),
        [&b"TAG"[..], &[b' '; 125]].concat(),
    );
    for name in VOICES {
        let plain = fixture(name);
        for tagged in [
            [&before[..], &plain, &[]],
            [&[], &plain, &after],
            [&before, &before, &plain],
        ] {
            assert_eq!(
                decode(&tagged.concat()).expect(name),
                decode(&plain).unwrap(),
                "{name}"
            );
        }
    }
}

#[test]
fn a_file_that_was_written_to_a_pipe_is_read_to_its_end() {
    let plain = fixture("voice.wav");
    for unknown in [0, 0x7fff_f000, u32::MAX] {
        let mut piped = plain.clone();
        for at in [4, 40] {
            piped[at..at + 4].copy_from_slice(&unknown.to_le_bytes());
        }
        assert_eq!(decode(&piped).unwrap(), decode(&plain).unwrap());
    }
    let mut piped = fixture("voice.flac");
    piped[22..26].fill(0);
    assert_eq!(
        decode(&piped).unwrap(),
        decode(&fixture("voice.flac")).unwrap()
    );
}

#[test]
fn files_that_were_joined_are_read_whole_or_refused() {
    let twice = |name| [fixture(name), fixture(name)].concat();
    let (once, joined) = (
        decode(&fixture("voice.mp3")).unwrap(),
        decode(&twice("voice.mp3")).unwrap(),
    );
    assert!(joined.len() >= 2 * once.len() && joined.starts_with(&once));
    assert_bad(decode(&twice("voice.ogg")), &["several streams"]);
    assert_bad(decode(&twice("voice.flac")), &["damaged"]);
}

#[test]
fn channels_are_mixed_down_or_chosen() {
    let clip = Clip::new(wav(8_000, 2, &[8192, 16384, -8192, 0])).unwrap();
    assert_eq!(
        (clip.channels(), clip.decode().unwrap().shape()),
        (2, &[2, 2][..])
    );
    assert_eq!(*apply(&Transform::waveform(8_000), &clip), [0.375, -0.125]);
    assert_eq!(
        *apply(&Transform::waveform(8_000).channel(1), &clip),
        [0.5, 0.0]
    );
    let third = Transform::waveform(8_000).channel(2);
    assert_bad(
        third.apply(&clip, &mut feedrail::Rng::new(0)),
        &["no channel 2"],
    );
}

#[test]
fn the_tag_of_an_mp3_with_checksums_is_no_sound() {
    let mut checked = fixture("voice.mp3");
    let plain = decode(&checked).unwrap();
    let first = checked.iter().position(|&byte| byte == 0xff).unwrap();
    checked[first + 1] &= !1;
    checked[first + 4..first + 6].copy_from_slice(&[0x60, 0x0e]);
    assert!(decode(&checked).unwrap() == plain);
}
