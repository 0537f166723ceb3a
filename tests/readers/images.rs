//! Images in Parquet, laid out as on the Hugging Face hub.

use arrow_array::{BinaryArray, Int64Array, StringArray, StructArray};
use feedrail::formats::{Files, Parquet};
use feedrail::prelude::*;
use feedrail::vision::Transform;

use crate::common::*;
use crate::data::sorted;
use crate::samples::*;

#[derive(serde::Deserialize)]
struct Row {
    image: Encoded,
    label: u32,
}

#[derive(serde::Deserialize)]
struct Encoded {
    bytes: Vec<u8>,
}

/// Each image is grey at the level of its label, and the later ones are larger.
fn shard(labels: std::ops::Range<u8>) -> Vec<u8> {
    let pgm = |label: u8| {
        let side = 2 + usize::from(label) / 8;
        let header = format!("P5 {side} {side} 255\n");
        [header.into_bytes(), vec![label; side * side]].concat()
    };
    let bytes = BinaryArray::from_iter_values(labels.clone().map(pgm));
    let paths = StringArray::from_iter_values(labels.clone().map(|n| format!("{n}.pgm")));
    let image = StructArray::try_from(vec![("bytes", column(bytes)), ("path", column(paths))]);
    let labels = Int64Array::from_iter_values(labels.map(i64::from));
    let columns = vec![("image", column(image.unwrap())), ("label", column(labels))];
    parquet(columns, 25)
}

#[test]
fn they_train_in_exact_epochs_on_any_ranks() {
    let folder = Folder::new();
    folder.put("data/train-00000-of-00002.parquet", shard(0..70));
    folder.put("data/train-00001-of-00002.parquet", shard(70..103));
    folder.put("data/test-00000-of-00001.parquet", shard(200..210));
    let files = Files::find(folder.path()).unwrap().split("train").unwrap();
    let rows = Parquet::<Row>::open(files).unwrap().shuffle().epochs(2);
    for world_size in [1, 3, 4] {
        let mut epochs = [Vec::new(), Vec::new()];
        for index in 0..world_size {
            let share = rows.clone().shard(Rank::new(index, world_size).unwrap());
            let images = share.pipeline().map(|row| (row.image.bytes, row.label));
            let images = images.augment::<u8>(Transform::resize(1, 1));
            let mut batches = images.batch(24 / world_size).collate();
            assert_eq!(batches.remaining(), Some(10));
            for seen in &mut epochs {
                for (pixels, labels) in take(&mut batches, 5) {
                    let greys = pixels.chunks(3).map(|pixel| u32::from(pixel[0]));
                    assert!(greys.eq(labels.iter().copied()));
                    seen.extend(labels.iter().copied().map(u64::from));
                }
            }
            assert!(batches.blocking_next().is_none());
        }
        assert_ne!(epochs[0], epochs[1]);
        assert_eq!(epochs.map(sorted), [list(0..103), list(0..103)]);
    }
}
