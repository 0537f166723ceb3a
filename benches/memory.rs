//! Peak memory of shuffled blocks, as the data and the number of lanes grow. It needs Linux.
//!
//! The data is one file under many names, so it takes little room on the disk.

#[path = "../tests/formats/samples.rs"]
mod samples;

use std::path::Path;
use std::process::Command;

use arrow_array::Int64Array;
use feedrail::Rng;
use feedrail::formats::{JsonLines, Parquet, Select};
use feedrail::prelude::*;

use samples::Folder;

/// Each file has 100 MB.
const ROWS: usize = 625_000;
const COLUMNS: usize = 20;
const LINE: usize = 160;

/// Reads about one epoch.
fn read(folder: &Path, format: &str, lanes: usize) -> feedrail::Result<usize> {
    let rows = ROWS * std::fs::read_dir(folder)?.count();
    if format == "jsonl" {
        let lines = JsonLines::<String>::open(folder)?.blocks().shuffle();
        let lane = |lane| feedrail::ok(lines.clone().lane(lane).pipeline());
        let mut lines = feedrail::lanes(lanes, Rank::default(), lane)?.take(rows as u64);
        return lines.blocking().map(|line| line.map(|_| 1)).sum();
    }
    let table = Parquet::open(folder)?.shuffle();
    let lane = |lane| {
        table
            .clone()
            .lane(lane)
            .tensors(256, Select::<i64>::matrix(["*"]))
    };
    let mut batches = feedrail::lanes(lanes, Rank::default(), lane)?.take(rows as u64 / 256);
    batches.blocking().map(|batch| Ok(batch?.shape()[0])).sum()
}

fn file_of(format: &str) -> Vec<u8> {
    if format == "jsonl" {
        return format!("\"{}\"\n", "x".repeat(LINE - 3))
            .repeat(ROWS)
            .into();
    }
    let (mut rng, names) = (
        Rng::new(0),
        Vec::from_iter((0..COLUMNS).map(|n| n.to_string())),
    );
    let mut column = || {
        samples::column(Int64Array::from_iter_values(
            (0..ROWS).map(|_| rng.next_u64() as i64),
        ))
    };
    let properties = parquet::file::properties::WriterProperties::builder()
        .set_max_row_group_row_count(Some(1 << 16))
        .set_dictionary_enabled(false)
        .set_data_page_size_limit(64 << 10);
    samples::parquet_with(
        names.iter().map(|name| (&**name, column())).collect(),
        properties,
    )
}

fn main() -> Result<(), feedrail::BoxError> {
    // Each case runs in a process of its own, which has its own peak.
    if let [_, flag, folder, format, lanes] = &Vec::from_iter(std::env::args())[..]
        && flag == "--case"
    {
        let rows = read(folder.as_ref(), format, lanes.parse()?)?;
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        println!(
            "# {format}, {rows} rows, {lanes} lanes: {}",
            peak.ok_or("no peak is known")?.trim()
        );
        return Ok(());
    }
    for format in ["jsonl", "parquet"] {
        let original = Folder::new();
        let file = original.put("original", file_of(format));
        for (files, lanes) in [
            (10, "1"),
            (100, "1"),
            (10, "8"),
            (100, "8"),
            (10, "256"),
            (100, "256"),
        ] {
            let folder = Folder::new();
            (0..files).try_for_each(|n| {
                std::fs::hard_link(&file, folder.path().join(format!("{n}.{format}")))
            })?;
            let mut case = Command::new(std::env::current_exe()?);
            assert!(
                case.arg("--case")
                    .arg(folder.path())
                    .args([format, lanes])
                    .status()?
                    .success()
            );
        }
    }
    Ok(())
}
