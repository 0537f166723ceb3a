//! A reader's shares, splits and groups, and a table as tensors and as windows.

use std::fs;
use std::path::{Path, PathBuf};

use feedrail::ResumablePipeline;
use feedrail::formats::{Csv, Select};
use feedrail::prelude::*;

use super::digest;

/// Writes a table whose rows are an episode and a number.
fn table(folder: &Path, name: &str) -> PathBuf {
    let rows = String::from_iter((0..600).map(|n| format!("{},{n}\n", n / 7)));
    let path = folder.join(name);
    fs::write(&path, format!("episode,n\n{rows}")).unwrap();
    path
}

/// The data fills several windows.
fn shuffled(path: PathBuf) -> Csv<(u64, u64)> {
    let rows = Csv::open(path).unwrap();
    rows.shuffle().window_bytes(1000).repeat()
}

pub fn records(folder: &Path) -> ResumablePipeline<u64> {
    let (train, _) = shuffled(table(folder, "records.csv"))
        .split(0.8, 7)
        .unwrap();
    let batches = train.shard(Rank::default()).pipeline().batch(8);
    (batches.map(|rows| digest(rows.iter().map(|row| row.1)))).boxed_resumable()
}

pub fn episodes(folder: &Path) -> ResumablePipeline<u64> {
    let rows = shuffled(table(folder, "episodes.csv")).keep_groups(|row| row.0);
    let episodes = rows.pipeline().group_by(|row| row.0);
    (episodes.map(|rows| digest(rows.iter().map(|row| row.1)))).boxed_resumable()
}

pub fn tensors(folder: &Path) -> ResumablePipeline<u64> {
    let rows = Csv::open(table(folder, "tensors.csv")).unwrap();
    let batches = rows
        .shuffle()
        .repeat()
        .tensors(8, Select::<u64>::column("n"));
    let batches = batches.unwrap().shuffle_window(100);
    (batches.map(|batch| digest(batch.into_vec()))).boxed_resumable()
}

pub fn windows(folder: &Path) -> ResumablePipeline<u64> {
    let rows = Csv::open(table(folder, "windows.csv")).unwrap();
    let windows = rows.windows_within("episode", Select::<u64>::column("n").at([-1, 0, 2]));
    let batches = windows.unwrap().shuffle().repeat().batches(8);
    (batches.map(|(values, _)| digest(values.into_vec()))).boxed_resumable()
}
