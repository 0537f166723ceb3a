//! Folders and lists of clips, batches of so many seconds, and what `featurize` draws.

use feedrail::BatchedDataset;
use feedrail::audio::{AudioFolder, AudioList, Clip, Transform};
use feedrail::prelude::*;

use super::{assert_continues, folder_of};
use crate::common::*;

/// Its samples count up, so the first of a crop shows where that was drawn.
fn labelled_clip(n: u64) -> (Clip, u64) {
    let samples = (0..40 + n % 11 * 20).map(|at| at as f32 / 256.0);
    (Clip::from_samples(samples.collect(), 8000).unwrap(), n)
}

fn labels(batch: Vec<(Clip, u64)>) -> Vec<u64> {
    Vec::from_iter(batch.into_iter().map(|(_, label)| label))
}

#[test]
fn batches_of_so_many_seconds() {
    let clips = || numbers(80).map(labelled_clip);
    let stream = clips().shuffle().epochs(3).pipeline();
    let batches = stream.batch_by_seconds(0.06).group_size(30);
    assert_continues("batch-by-seconds", batches.map(labels));

    let planned = BatchedDataset::by_seconds(clips(), 0.06).unwrap();
    let batches = planned.global_batch(4).shuffle().epochs(3).pipeline();
    assert_continues("batched-by-seconds", batches.map(labels));
}

#[test]
fn clips_keep_their_crops_alone_and_in_batches() {
    let clips = || {
        numbers(30)
            .map(labelled_clip)
            .shuffle()
            .epochs(3)
            .pipeline()
    };
    let crop = || Transform::waveform(8000).random_crop(0.01);
    let starts = |((samples, _), labels): ((Tensor<f32>, Tensor<i64>), Tensor<u64>)| {
        let starts = samples.rows().map(|row| (row[0] * 256.0) as u32);
        (Vec::from_iter(starts), labels.into_vec())
    };
    let alone = clips().featurize(crop()).batch(2).collate();
    assert_continues("featurized", alone.map(starts));
    let in_batches = clips().batch(2).featurize(crop()).collate();
    assert_continues("featurized-batches", in_batches.map(starts));
}

/// A WAV file of so many 8-bit samples, at 8 kHz.
fn wav(samples: u32) -> Vec<u8> {
    let mut file = b"RIFF".to_vec();
    file.extend((36 + samples).to_le_bytes());
    file.extend(b"WAVEfmt ");
    for word in [16u32, 0x1_0001, 8000, 8000, 0x8_0001] {
        file.extend(word.to_le_bytes());
    }
    file.extend(b"data");
    file.extend(samples.to_le_bytes());
    file.resize(file.len() + samples as usize, 128);
    file
}

#[test]
fn a_folder_and_a_list() {
    let names = ["no/0.wav", "no/1.wav", "yes/0.wav", "yes/deep/1.wav"];
    let folder = folder_of(names.into_iter().zip([8, 16, 24, 32].map(wav)));
    let outline = |(clip, label): (Clip, u32)| ((clip.seconds() * 8000.0).round() as u32, label);
    let clips = AudioFolder::open(folder.path()).unwrap().shuffle().repeat();
    assert_continues("audio-folder", clips.pipeline().map(outline));
    let clips = AudioList::new(folder.path(), names.into_iter().rev().zip(0..)).unwrap();
    let clips = clips.shuffle().repeat();
    assert_continues("audio-list", clips.pipeline().map(outline));
}
