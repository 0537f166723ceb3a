//! Clips from folders, lists, shards and Parquet, in batches.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray, StructArray};
use feedrail::audio::{AudioFolder, AudioList, Clip, Transform};
use feedrail::formats::{Parquet, WebDataset};
use feedrail::prelude::*;
use feedrail::{BatchedDataset, ErrorKind};

use crate::common::{all, assert_mentions, error_of};
use crate::{VOICES, apply, fixture, fixtures, noise, wav};

/// Clip `n` has `n` in each sample, lasts `n` tenths of a second, and has `n` as its text.
fn numbered(folder: &Path, count: i16) -> AudioList<String> {
    let write = |n: i16| {
        std::fs::write(
            folder.join(format!("{n}.wav")),
            wav(1_000, 1, &vec![n; 100 * n as usize]),
        )
        .unwrap();
        (format!("{n}.wav"), n.to_string())
    };
    AudioList::new(folder, (1..=count).map(write)).unwrap()
}

#[test]
fn every_way_to_a_batch_gives_the_same_values_lengths_and_padding() {
    let clips = || InMemory::from_iter([700, 1_600, 90].map(|len| (noise(len, 8_000), len as u32)));
    let kaldi = || Transform::kaldi(8_000, 20);
    for (transform, shape) in [
        (kaldi(), [3, 20, 20]),
        (kaldi().crop(0.0..0.3), [3, 30, 20]),
    ] {
        let singly = all(clips()
            .pipeline()
            .featurize(transform.clone())
            .batch(3)
            .collate());
        assert_eq!(
            singly,
            all(clips().pipeline().batch(3).featurize(transform).collate())
        );
        let ((frames, lengths), _) = &singly[0];
        assert_eq!((frames.shape(), &**lengths), (&shape[..], &[9, 20, 1][..]));
        let (sound, padding) = frames.row(0).split_at(9 * 20);
        assert_eq!(sound, &*apply(&kaldi(), &noise(700, 8_000)));
        assert!(padding.iter().all(|value| (value + 23.025_85).abs() < 1e-4));
    }
}

#[test]
fn batches_by_seconds_give_each_clip_once_with_its_text_on_any_ranks() {
    let folder = tempfile::tempdir().unwrap();
    let batches = BatchedDataset::by_seconds(numbered(folder.path(), 40), 8.0)
        .unwrap()
        .global_batch(6);
    for world in [1, 2, 3] {
        let mut seen = Vec::new();
        for rank in 0..world {
            let share = batches
                .clone()
                .shuffle()
                .shard(Rank::new(rank, world).unwrap())
                .pipeline();
            let steps = all(share.featurize(Transform::waveform(1_000)).collate());
            assert_eq!(steps.len(), batches.len() / world);
            for ((samples, lengths), texts) in steps {
                assert!(samples.len() <= 8_000);
                for ((row, &len), text) in samples.rows().zip(&*lengths).zip(texts) {
                    assert_eq!(
                        (row[0] * 32768.0, len),
                        (text.parse().unwrap(), 100 * text.parse::<i64>().unwrap())
                    );
                    seen.push(len / 100);
                }
            }
        }
        seen.sort();
        assert_eq!(seen, Vec::from_iter(1..=40));
    }
}

#[test]
fn a_cut_file_is_named_and_takes_no_other_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let names = Vec::from_iter(
        numbered(folder.path(), 9)
            .labels()
            .map(|n| (format!("{n}.wav"), 0u8)),
    );
    std::fs::write(
        folder.path().join("4.wav"),
        &wav(1_000, 1, &[4; 400])[..500],
    )
    .unwrap();
    let batches =
        BatchedDataset::by_seconds(AudioList::new(folder.path(), names).unwrap(), 9.0).unwrap();
    let featurized = || {
        batches
            .clone()
            .pipeline()
            .featurize(Transform::waveform(1_000))
    };
    assert_mentions(&error_of(featurized()), &["4.wav", "cut short"]);
    assert_eq!(
        all(featurized().skip_errors(1))
            .iter()
            .map(Vec::len)
            .sum::<usize>(),
        8
    );
}

#[test]
fn a_file_that_changes_after_its_header_was_read_is_a_fatal_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("long.wav");
    std::fs::write(&path, wav(8_000, 1, &vec![1; 80_000])).unwrap();
    let (clip, _) = AudioFolder::unlabelled(folder.path())
        .unwrap()
        .load(0)
        .unwrap();
    assert_eq!(
        clip.clone()
            .crop(9.0..10.0)
            .unwrap()
            .decode()
            .unwrap()
            .len(),
        8_000
    );
    std::fs::write(&path, wav(8_000, 1, &vec![2; 70_000])).unwrap();
    let error = clip.decode().unwrap_err();
    assert_eq!(
        (error.kind(), error.place().unwrap().path()),
        (ErrorKind::Source, Some(&*path))
    );
}

#[test]
fn a_folder_has_classes_and_lists_what_it_cannot_decode() {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in [
        ("no/a.WAV", fixture("voice.mp3")),
        ("yes/b.m4a", b"\0\0\0\x20ftypM4A ".to_vec()),
        ("yes/notes.txt", vec![]),
    ] {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    let words = AudioFolder::open(folder.path()).unwrap();
    assert_eq!(
        (words.classes(), words.len()),
        (&["no", "yes"].map(String::from)[..], 2)
    );
    assert_eq!(words.load(0).unwrap().0.seconds(), 3.0);
    assert_mentions(&error_of(words.pipeline()), &["b.m4a", "not supported"]);
    assert_mentions(
        &AudioFolder::open(folder.path().join("no")).unwrap_err(),
        &["`AudioFolder::unlabelled`"],
    );
}

#[test]
fn shards_and_parquet_give_the_clips_of_a_list() {
    #[derive(serde::Deserialize)]
    struct Row {
        audio: Clip,
        text: String,
    }
    let (folder, transform) = (
        tempfile::tempdir().unwrap(),
        Transform::waveform(8_000).random_crop(0.1),
    );
    let (shard, table) = (folder.path().join("0.tar"), folder.path().join("0.parquet"));
    let mut builder = tar::Builder::new(std::fs::File::create(&shard).unwrap());
    for (key, name) in VOICES.into_iter().enumerate() {
        for (field, bytes) in [("audio", fixture(name)), ("text", name.into())] {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            builder
                .append_data(&mut header, format!("{key}.{field}"), &bytes[..])
                .unwrap();
        }
    }
    builder.finish().unwrap();
    let names: ArrayRef = Arc::new(StringArray::from(VOICES.to_vec()));
    let bytes: ArrayRef = Arc::new(BinaryArray::from_iter_values(VOICES.map(fixture)));
    let audio = StructArray::try_from(vec![("bytes", bytes), ("path", names.clone())]).unwrap();
    let rows =
        RecordBatch::try_from_iter([("audio", Arc::new(audio) as _), ("text", names)]).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(
        std::fs::File::create(&table).unwrap(),
        rows.schema(),
        None,
    )
    .unwrap();
    writer.write(&rows).unwrap();
    writer.close().unwrap();

    let pair = |row: Row| (row.audio, row.text);
    let listed = AudioList::new(fixtures(), VOICES.map(|name| (name, name.to_owned()))).unwrap();
    let expected = all(listed
        .pipeline()
        .featurize(transform.clone())
        .batch(5)
        .collate());
    let rows = all(Parquet::<Row>::open(table).unwrap().pipeline());
    let samples = all(WebDataset::open(shard)
        .unwrap()
        .pipeline()
        .try_map(|sample| sample.decode::<Row>()));
    for rows in [rows, samples] {
        let clips = InMemory::from_iter(rows.into_iter().map(pair)).pipeline();
        assert_eq!(
            all(clips.featurize(transform.clone()).batch(5).collate()),
            expected
        );
    }
    let decoded: Clip =
        serde_json::from_str(r#"{"path": null, "array": [0.5, 0.25], "sampling_rate": 8000}"#)
            .unwrap();
    assert_eq!(*decoded.decode().unwrap(), [0.5, 0.25]);
    assert_mentions(
        &serde_json::from_str::<Clip>(r#"{"path": "a.wav"}"#).unwrap_err(),
        &["`AudioList`"],
    );
    let unscaled = r#"{"array": [100, -3], "sampling_rate": 8000}"#;
    assert_mentions(
        &serde_json::from_str::<Clip>(unscaled).unwrap_err(),
        &["32768"],
    );
}

#[test]
fn augmented_batches_resume_everywhere() {
    let folder = tempfile::tempdir().unwrap();
    let clips = numbered(folder.path(), 7);
    let transform = Transform::log_mel(1_000, 4)
        .speed([0.9, 1.0])
        .gain(-6.0..=6.0)
        .time_masks(1, 0.5);
    let shuffled = || clips.clone().shuffle().epochs(2).pipeline();
    feedrail::assert_resumes_everywhere(|| {
        shuffled()
            .featurize(transform.clone().random_crop(0.3))
            .batch(3)
            .collate()
    });
    feedrail::assert_resumes_everywhere(|| {
        shuffled()
            .batch_by_seconds(1.2)
            .featurize(transform.clone())
            .collate()
    });
}
