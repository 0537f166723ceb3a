//! Lanes of mixed sources, from records to batches on a device.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use feedrail::formats::JsonLines;
use feedrail::prelude::*;
use feedrail::vision::{Image, Transform};
use feedrail::{AsyncDataset, Cache, Lane, ResumablePipeline, Retry, Rng};

use super::{digest, text};
use crate::common::*;

/// Writes a folder of JSON Lines, each of which ends with a bad record.
fn shards(parent: &Path) -> PathBuf {
    let folder = parent.join("shards");
    fs::create_dir(&folder).unwrap();
    for shard in 0..16 {
        let lines = String::from_iter((0..3000).map(|n| format!("{}\n", n * shard)));
        fs::write(folder.join(format!("{shard}.jsonl")), lines + "bad\n").unwrap();
    }
    folder
}

/// The joins, the stages with a state, and those that wait.
fn joined() -> ResumablePipeline<u64> {
    let cached = Cache::new(numbers(70).map(|n| n + 1), 256, |_| 8).shuffle();
    let fetched = Remote(30).shuffle().repeat().pipeline_async(4);
    let turns = feedrail::interleave([
        cached.repeat().pipeline().boxed_resumable(),
        fetched.retry(Retry::when(|_| true)).boxed_resumable(),
    ]);
    let chained = feedrail::chain([20, 50].map(|len| Counting(len).pipeline().repeat()));
    let pairs = feedrail::zip(chained, turns)
        .skip_first(99)
        .only_once()
        .with_index();
    pairs
        .filter_with_state(0, |last, ((n, _), _)| std::mem::replace(last, *n) != *n)
        .map_with_state(0, |last, ((a, b), index)| {
            std::mem::replace(last, a + b + index % 9)
        })
        .rate_limit(1000, Duration::from_millis(1))
        .with_place()
        .map(|(n, _)| n)
        .boxed_resumable()
}

fn lane(folder: &Path, lane: Lane) -> feedrail::Result<ResumablePipeline<Vec<u32>>> {
    let shards = JsonLines::<u64>::open(folder)?
        .lane(lane)
        .shuffle()
        .repeat();
    let plan = numbers(5000).lane(lane).shuffle().repeat().pipeline();
    let sources = [
        shards.pipeline().skip_errors(u64::MAX).boxed_resumable(),
        plan.try_par_map(failing(|n| n % 97 == 0))
            .replace_errors(u64::MAX)
            .boxed_resumable(),
        joined(),
    ];
    let plain = feedrail::mix(sources.into_iter().zip([3.0, 2.0, 1.0]));
    let sources = [
        ("plain", plain.boxed_resumable(), 9.0),
        ("chats", text::packed(), 1.0),
    ];
    let documents = feedrail::mix(sources)
        .weigh_by(|n| 1 + *n as usize % 7)
        .ramp("chats", 1000..100_000, 2.0)
        .filter(|n| n % 5 > 0)
        .flat_map(|n| [n as u32, n as u32 + 1])
        .shuffle(16)
        .map(|n| vec![n; 1 + n as usize % 40]);
    let rows = documents.pack(32, 0).map(|row| row.tokens()[..20].to_vec());
    Ok(rows
        .pack_whole(64, 0)
        .group_size(8)
        .map(|row| row.tokens().to_vec())
        .boxed_resumable())
}

/// Its rows are painted, so that they go on as images.
pub fn batches(folder: &Path) -> ResumablePipeline<u64> {
    let folder = &shards(folder);
    let lanes = feedrail::lanes(4, Rank::default(), |index| lane(folder, index))
        .map(Pipeline::allow_overlap);
    let paint = |(rows, mut rng): (Vec<Vec<u32>>, Rng)| {
        let pixels = Vec::from_iter(
            rows.concat()
                .iter()
                .cycle()
                .take(48 * 48 * 3)
                .map(|&id| id as u8),
        );
        (
            Image::from_rgb(48, 48, pixels).unwrap(),
            jitter(rng.next_u64()),
        )
    };
    let summarise = |(images, labels): (DeviceTensor<u8>, DeviceTensor<u64>)| {
        let pixels = images.host()?.iter().map(|&value| u64::from(value));
        feedrail::ok(digest(pixels.chain(labels.host()?.iter().copied())))
    };
    (lanes.unwrap())
        .batch_by_tokens(128, Vec::len)
        .group_size(4)
        .with_rng()
        .par_map(paint)
        .augment::<u8>(Transform::random_resized_crop(16).random_horizontal_flip())
        .map_async(4, |sample| async move {
            tokio::task::yield_now().await;
            sample
        })
        .batch(4)
        .collate()
        .prefetch(4)
        .stall_timeout(PATIENCE)
        .to_device(&Device::host())
        .try_map(summarise)
        .boxed_resumable()
}
