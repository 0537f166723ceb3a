//! Order, restores and memory over many shards.

use std::collections::HashSet;

use feedrail::formats::JsonLines;
use feedrail::prelude::*;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

/// Shard `s` holds the numbers from `1000 * s`.
pub fn shards(lens: impl IntoIterator<Item = u64>) -> Folder {
    let folder = Folder::new();
    for (shard, len) in (0..).zip(lens) {
        let lines = numbered(1000 * shard..1000 * shard + len);
        folder.put(
            format!("{shard:03}.jsonl"),
            if shard % 2 == 1 {
                gzip(lines)
            } else {
                lines.into()
            },
        );
    }
    folder
}

fn open(folder: &Folder) -> JsonLines<u64> {
    JsonLines::open(folder.path()).unwrap()
}

#[test]
fn interleaving_takes_a_record_from_each_in_turn() {
    let folder = shards([3, 1, 0, 2, 1]);
    assert_eq!(
        all(open(&folder).pipeline()),
        [0, 1, 2, 1000, 3000, 3001, 4000]
    );
    let order = assert_resumes_everywhere(|| open(&folder).interleave(2).pipeline());
    assert_eq!(order, [0, 1000, 1, 3000, 2, 3001, 4000]);
    assert_mentions(
        &error_of(open(&folder).interleave(0).pipeline()),
        &["interleave"],
    );
}

#[test]
fn each_epoch_has_its_own_order_which_threads_do_not_change() {
    let folder = shards([3, 4, 0, 2, 5, 1, 3]);
    let build = move || {
        open(&folder)
            .shuffle()
            .interleave(3)
            .epochs(2)
            .pipeline()
            .seed(5)
    };
    let order = assert_resumes_everywhere(&build);
    assert_ne!(order[..18], order[18..]);
    assert_eq!(
        order[..18].iter().collect::<HashSet<_>>(),
        order[18..].iter().collect()
    );
    // Inside a worker, the same pipeline runs on one thread.
    assert_eq!(
        all(numbers(1).pipeline().par_map(move |_| all(build()))),
        [order]
    );
}

#[test]
fn a_limit_and_a_pause_hold() {
    let folder = shards([900; 4]);
    let mut pipeline = open(&folder).interleave(4).pipeline();
    let (control, mut seen) = (pipeline.controller(), Vec::new());
    control.limit(7);
    while !control.status().is_over() {
        seen.extend(drain(&mut pipeline));
        control.blocking_quiet();
        control.resume();
    }
    assert_eq!(seen, all(open(&folder).interleave(4).pipeline()));
    pipeline.blocking_close();
}

#[test]
fn a_restore_reads_nothing_that_was_consumed() {
    let folder = shards([100; 101]);
    let mut first = open(&folder).pipeline();
    take(&mut first, 9050);
    let saved = first.checkpoint();
    // Spoil all that lies behind, and keep the sizes.
    for shard in 0..=90 {
        let name = format!("{shard:03}.jsonl");
        let mut bytes = std::fs::read(folder.path().join(&name)).unwrap();
        let behind = if shard == 90 { 50 * 6 } else { bytes.len() };
        bytes[..behind].fill(b'x');
        folder.put(name, bytes);
    }
    let mut second = open(&folder).pipeline();
    second.restore(&saved.allow_sample_change()).unwrap();
    assert_eq!(take(&mut second, 2), [90_050, 90_051]);
    assert_eq!(all(second).len(), 1048);
}

#[test]
fn moved_files_restore_and_other_files_do_not() {
    let (here, there) = (shards([2, 2]), shards([2, 2]));
    let saved = open(&here).pipeline().checkpoint();
    open(&there).pipeline().restore(&saved).unwrap();
    assert_mentions(
        &open(&there)
            .interleave(2)
            .pipeline()
            .restore(&saved)
            .unwrap_err(),
        &["interleave"],
    );
    let listed = open(&there).pipeline().skip_errors(9);
    there.put("000.jsonl", "7");
    assert_mentions(
        &open(&there).pipeline().restore(&saved).unwrap_err(),
        &["file list"],
    );
    assert_mentions(&error_of(listed), &["000.jsonl", "now has 1"]);
}

#[test]
fn one_class_shards_come_out_well_mixed() {
    let folder = shards([100; 100]);
    let batches = open(&folder)
        .shuffle()
        .interleave(16)
        .pipeline()
        .shuffle(1000)
        .batch(64)
        .drop_last();
    let classes =
        all(batches.map(|batch| batch.iter().map(|n| n / 1000).collect::<HashSet<_>>().len()));
    assert!(
        classes.iter().sum::<usize>() >= 12 * classes.len(),
        "{classes:?}"
    );
}

#[test]
fn lanes_share_any_number_of_shards_evenly_and_exactly_once() {
    for (files, count) in [(2, 4), (1, 3), (5, 4), (7, 4), (8, 4), (3, 8)] {
        let (folder, per_lane) = (shards(vec![24; files]), 24 * files / count);
        let rank = |index| {
            let lane = |lane| feedrail::ok(open(&folder).lane(lane).shuffle().pipeline());
            feedrail::lanes(count, Rank::new(index, count).unwrap(), lane)
                .unwrap()
                .take(per_lane as u64)
        };
        let mut together = assert_resumes_everywhere(|| rank(0));
        together.extend((1..count).map(rank).flat_map(all));
        together.sort();
        assert_eq!(
            together,
            all(open(&folder).pipeline()),
            "{files} shards in {count} lanes"
        );
    }
}

#[test]
fn every_format_can_be_dealt_to_lanes() {
    use feedrail::formats::{Csv, Parquet, TextLines, WebDataset};
    let folder = Folder::new();
    folder.put("a.txt", numbered(0..4));
    folder.put("a.csv", format!("n\n{}", numbered(0..4)));
    folder.put("a.tar", tar((0..8).map(|n| (format!("{}.{n}", n / 2), ""))));
    folder.put(
        "a.parquet",
        parquet(
            vec![("n", column(arrow_array::Int64Array::from_iter_values(0..4)))],
            3,
        ),
    );
    #[derive(serde::Deserialize)]
    struct Row {
        n: u8,
    }
    for format in 0..4 {
        let lane = |lane| {
            feedrail::ok(match format {
                0 => TextLines::open(folder.path())?
                    .lane(lane)
                    .pipeline()
                    .boxed_resumable(),
                1 => Csv::<Row>::open(folder.path())?
                    .lane(lane)
                    .pipeline()
                    .map(|row| row.n.to_string())
                    .boxed_resumable(),
                2 => Parquet::<Row>::open(folder.path())?
                    .lane(lane)
                    .pipeline()
                    .map(|row| row.n.to_string())
                    .boxed_resumable(),
                _ => WebDataset::open(folder.path())?
                    .lane(lane)
                    .pipeline()
                    .map(|sample| sample.key().into())
                    .boxed_resumable(),
            })
        };
        let records = assert_resumes_everywhere(|| {
            feedrail::lanes(2, Rank::default(), lane).unwrap().take(8)
        });
        for pass in records.chunks(4) {
            let mut pass = pass.to_vec();
            pass.sort();
            assert_eq!(pass.concat(), "0123", "format {format}");
        }
    }
}

#[test]
fn a_lanes_checkpoint_is_under_6_kib_with_ten_sources() {
    let folder = shards([900; 64]);
    let lane = |lane| {
        let source = |_| (open(&folder).lane(lane).shuffle().repeat().pipeline(), 0.1);
        feedrail::ok(
            feedrail::mix((0..10).map(source))
                .shuffle(100)
                .map(|n| vec![n; 9])
                .pack(64, 0),
        )
    };
    let mut rank = feedrail::lanes(8, Rank::new(5, 8).unwrap(), lane)
        .unwrap()
        .batch(8);
    take(&mut rank, 900);
    let bytes = serde_json::to_vec(&rank.checkpoint()).unwrap().len();
    println!("{bytes} bytes");
    assert!(bytes < 6144, "{bytes}");
}

#[test]
fn a_restore_passes_over_the_rest_of_a_record_that_was_refused() {
    use feedrail::formats::{TextLines, WebDataset};
    let folder = Folder::new();
    folder.put("0.txt", format!("a\n{}\nb\n", "x".repeat(200_000)));
    folder.put("1.txt", "c\nd\ne\n");
    let lines = || {
        TextLines::open(folder.path())
            .unwrap()
            .interleave(2)
            .max_record_bytes(99)
            .pipeline()
            .skip_errors(1)
    };
    assert_eq!(assert_resumes_everywhere(lines).concat(), "acdbe");

    folder.put(
        "0.tar",
        tar([
            ("a.x", &[0; 1][..]),
            ("big.w", &[]),
            ("big.x", &[0; 999]),
            ("big.y", &[]),
            ("b.x", &[]),
        ]),
    );
    folder.put("1.tar", tar(["c.x", "d.x", "e.x"].map(|name| (name, ""))));
    let samples = || {
        WebDataset::open(folder.path())
            .unwrap()
            .interleave(2)
            .max_record_bytes(99)
            .pipeline()
            .skip_errors(1)
    };
    assert_eq!(
        assert_resumes_everywhere(|| samples().map(|sample| sample.key().to_owned())).concat(),
        "acdbe"
    );
}

#[test]
fn a_folders_metadata_is_left_out_and_data_that_cannot_be_read_is_not() {
    let folder = shards([1]);
    folder.put("dataset_info.json", "{}");
    assert_eq!(all(open(&folder).pipeline()), [0]);
    folder.put("1.jsonl.lz4", b"\x04\x22\x4d\x18");
    assert_mentions(
        &error_of(open(&folder).pipeline()),
        &["1.jsonl.lz4", "LZ4 file"],
    );
}
