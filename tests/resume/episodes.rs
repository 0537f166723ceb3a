//! Saved checkpoints of groups and of windows over a table. See `released.rs`.

use feedrail::formats::{Csv, JsonLines, Select};
use feedrail::prelude::*;

use crate::files::fixture;
use crate::released::assert_continues;

#[test]
fn a_reader_that_keeps_groups() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Row {
        n: u32,
    }
    let lines = || {
        let lines = JsonLines::<Row>::open(fixture("data/jsonl")).unwrap();
        (lines.shuffle().window_bytes(200).repeat()).keep_groups(|row| row.n / 3)
    };
    assert_continues("reader-groups", lines().pipeline());
    let lanes = feedrail::lanes(4, Rank::new(1, 2).unwrap(), |lane| {
        feedrail::ok(lines().split(0.8, 3)?.0.lane(lane).pipeline())
    });
    assert_continues("reader-groups-lanes", lanes.unwrap());
}

#[test]
fn windows_over_a_table() {
    let table = Csv::open(fixture("data/episodes.csv")).unwrap();
    let windows = table.windows_within("run", Select::<u32>::column("n").at([-1, 2]));
    let (train, _) = windows.unwrap().split(0.7, 3).unwrap();
    let batches = train.shuffle().repeat().batches(2);
    assert_continues("table-windows", batches.map(|(rows, _)| rows.into_vec()));
}
