//! Shuffling, dealing and sharing by blocks.

use std::fmt::Debug;

use arrow_array::{Int64Array, StringArray};
use feedrail::Rng;
use feedrail::formats::{Csv, Format, JsonLines, Parquet, Shards, TextLines, WebDataset};
use feedrail::prelude::*;
use parquet::file::properties::WriterProperties;
use serde::Deserialize;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Row {
    n: u64,
}

fn table(rows: std::ops::Range<i64>, group: usize) -> Vec<u8> {
    parquet(
        vec![("n", column(Int64Array::from_iter_values(rows)))],
        group,
    )
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

/// However the data is cut, the shares together must be the plain reading of it.
#[track_caller]
fn assert_cuts_lose_nothing<F: Format + Clone, K: Ord + Debug>(
    shards: Shards<F>,
    key: impl Fn(F::Item) -> K + Copy,
) {
    let read = |shards: Shards<F>| Vec::from_iter(all(shards.pipeline()).into_iter().map(key));
    let whole = read(shards.clone());
    assert!(!whole.is_empty());
    assert_eq!(read(shards.clone().blocks()), whole);
    let whole = sorted(whole);
    for (ranks, bytes) in [(1, 1), (2, 7), (3, 2), (7, 64), (50, 5)] {
        let share = |rank| {
            shards
                .clone()
                .shard_exactly_once(Rank::new(rank, ranks).unwrap())
        };
        let in_order = (0..ranks).flat_map(|rank| read(share(rank)));
        assert_eq!(sorted(in_order.collect()), whole, "{ranks} ranks");
        let shuffled = (0..ranks).flat_map(|rank| read(share(rank).block_bytes(bytes).shuffle()));
        assert_eq!(
            sorted(shuffled.collect()),
            whole,
            "{ranks} ranks, blocks of {bytes}"
        );
    }
}

#[test]
fn every_line_is_in_one_block_however_the_file_was_saved() {
    let text = "one\n\n\ntwo é\n   \n".to_owned() + &"long".repeat(40) + "\nx\ny\nlast";
    let files = [
        text.clone().into_bytes(),
        format!("\u{feff}{text}\n").into_bytes(),
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        utf16(&text),
        gzip(&text),
    ];
    for bytes in files {
        let folder = Folder::new();
        let lines = TextLines::open(folder.put("a.txt", bytes)).unwrap();
        assert_eq!(all(lines.clone().pipeline()).len(), 6);
        assert_cuts_lose_nothing(lines.clone(), |line| line);
        assert_cuts_lose_nothing(lines.keep_blank_lines(), |line| line);
    }
}

#[test]
fn every_format_is_shared_exactly_once() {
    let folder = Folder::new();
    for (name, rows) in [("a", 0..90), ("b", 90..91), ("c", 91..91), ("d", 91..130)] {
        let lines = numbered(rows.clone());
        folder.put(format!("json/{name}.jsonl"), &lines);
        folder.put(format!("json/{name}-packed.jsonl.zst"), zstd(&lines));
        folder.put(
            format!("csv/{name}.csv"),
            format!("n,m\r\n{}", lines.replace('\n', ",x\r\n")),
        );
        folder.put(
            format!("tar/{name}.tar"),
            tar(rows.clone().map(|n| (format!("{n}.cls"), "1"))),
        );
        folder.put(
            format!("pq/{name}.parquet"),
            table(rows.start as i64..rows.end as i64, 16),
        );
    }
    let path = |name: &str| folder.path().join(name);
    assert_cuts_lose_nothing(JsonLines::<u64>::open(path("json")).unwrap(), |n| n);
    let csv = Csv::<Row>::open(path("csv")).unwrap();
    assert_cuts_lose_nothing(csv.clone(), |row| row.n);
    assert_cuts_lose_nothing(csv.without_quoting(), |row| row.n);
    let tars = WebDataset::open(path("tar")).unwrap();
    assert_cuts_lose_nothing(tars, |sample| sample.key().to_owned());
    let tables = Parquet::<Row>::open(path("pq")).unwrap();
    assert_cuts_lose_nothing(tables.clone(), |row| row.n);

    assert_eq!(tables.count_rows().unwrap(), 130);
    let shares = (0..3).map(|rank| {
        tables
            .clone()
            .shard_exactly_once(Rank::new(rank, 3).unwrap())
    });
    for share in shares.chain(
        lanes_of(3)
            .into_iter()
            .map(|lane| tables.clone().lane(lane)),
    ) {
        assert_eq!(
            share.count_rows().unwrap(),
            all(share.pipeline()).len() as u64
        );
    }
}

#[test]
fn objects_in_a_store_are_cut_like_files() {
    use feedrail::formats::object_store::{ObjectStoreExt, memory::InMemory};
    use feedrail::formats::{Files, Select};

    let store = std::sync::Arc::new(InMemory::new());
    let put = |name: &str, bytes: Vec<u8>| {
        futures::executor::block_on(store.put(&name.into(), bytes.into())).unwrap();
        Files::in_store(store.clone(), name).unwrap()
    };
    let lines = JsonLines::<u64>::open(put("a.jsonl", numbered(0..40_000).into())).unwrap();
    let rows = Parquet::open(put("a.parquet", table(0..200_000, 70_000))).unwrap();
    let (mut from_lines, mut from_rows) = (Vec::new(), Vec::new());
    for rank in (0..5).map(|rank| Rank::new(rank, 5).unwrap()) {
        from_lines.extend(all(lines
            .clone()
            .shard_exactly_once(rank)
            .block_bytes(9000)
            .shuffle()
            .pipeline()));
        let batches = rows
            .clone()
            .shard_exactly_once(rank)
            .shuffle()
            .tensors(999, Select::<u64>::column("n"));
        from_rows.extend(all(batches.unwrap()).into_iter().flat_map(Tensor::into_vec));
    }
    assert!(sorted(from_lines) == list(0..40_000) && sorted(from_rows) == list(0..200_000));
    assert_eq!(lines.indexed().unwrap().load(31_415).unwrap(), 31_415);
}

#[test]
fn shuffled_blocks_come_from_all_over_one_file_and_resume() {
    let folder = Folder::new();
    let lines = JsonLines::<u64>::open(folder.put("a.jsonl", numbered(0..60))).unwrap();
    let rows = Parquet::<Row>::open(folder.put("a.parquet", table(0..60, 4))).unwrap();
    let orders = [
        assert_resumes_everywhere(|| {
            lines
                .clone()
                .block_bytes(16)
                .shuffle()
                .interleave(3)
                .epochs(2)
                .pipeline()
        }),
        assert_resumes_everywhere(|| {
            rows.clone()
                .block_bytes(64)
                .shuffle()
                .epochs(2)
                .pipeline()
                .map(|row| row.n)
        }),
    ];
    for order in orders {
        let (first, second) = order.split_at(60);
        assert_ne!(first, second);
        assert_eq!(
            [first, second].map(|epoch| sorted(epoch.to_vec())),
            [list(0..60), list(0..60)]
        );
        assert!(first[..15].iter().any(|&n| n < 30) && first[..15].iter().any(|&n| n >= 30));
    }

    let saved = lines.clone().shuffle().pipeline().checkpoint();
    let refusal = lines
        .blocks()
        .shuffle()
        .pipeline()
        .restore(&saved)
        .unwrap_err();
    assert_mentions(&refusal, &["order"]);
}

#[test]
fn a_bad_line_in_a_later_block_is_named_by_its_offset() {
    let folder = Folder::new();
    let lines = JsonLines::<u64>::open(folder.put("a.jsonl", "1\n2\n3\n4\n5\nx\n")).unwrap();
    let error = error_of(
        lines
            .shard_exactly_once(Rank::new(1, 2).unwrap())
            .pipeline(),
    );
    let place = error.place().unwrap();
    assert_eq!((place.line(), place.offset()), (None, Some(10)));
}

/// The bytes that this thread has read from files.
fn bytes_read() -> Option<u64> {
    let io = std::fs::read_to_string("/proc/thread-self/io").ok()?;
    io.lines().next()?.strip_prefix("rchar: ")?.parse().ok()
}

/// Checks the ranks' shares, and what they read in all, of documents that are all as long.
#[track_caller]
fn assert_even_and_frugal<F: Format + Clone>(folder: &Folder, lanes: usize, documents: usize) {
    let files = std::fs::read_dir(folder.path()).unwrap();
    let bytes: u64 = files
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum();
    let (shards, before) = (Shards::<F>::open(folder.path()).unwrap(), bytes_read());
    let count = |share: Shards<F>| all(share.pipeline().without_threads()).len();
    let of_rank = |rank| {
        count(
            shards
                .clone()
                .shard_exactly_once(Rank::new(rank, lanes).unwrap()),
        )
    };
    let counts = sorted((0..lanes).map(of_rank).collect());
    assert_eq!(counts.iter().sum::<usize>(), documents);
    assert!(
        counts[lanes - 1] as f64 <= 1.05 * counts[0] as f64,
        "{counts:?}"
    );
    if let Some((before, after)) = before.zip(bytes_read()) {
        assert!(
            (after - before) as f64 <= 1.3 * bytes as f64,
            "{} of {bytes}",
            after - before
        );
    }
    let of_lane = |lane| count(shards.clone().lane(lane).shuffle());
    let counts = sorted(lanes_of(lanes).into_iter().map(of_lane).collect());
    assert_eq!(counts.iter().sum::<usize>(), documents);
    assert!(counts[lanes - 1] <= counts[0] + 1, "{counts:?}");
}

#[test]
fn shares_are_equal_and_ranks_read_little_more() {
    fn check<F: Format + Clone>(
        _: fn(&str) -> feedrail::Result<Shards<F>>,
        name: &str,
        lanes: usize,
        lens: &[usize],
        write: impl Fn(Vec<String>) -> Vec<u8>,
    ) {
        let (folder, mut rng) = (Folder::new(), Rng::new(1));
        let mut document =
            |_| String::from_iter((0..25).map(|_| format!("{:016x}", rng.next_u64())));
        for (index, &len) in lens.iter().enumerate() {
            folder.put(
                format!("{index}.{name}"),
                write((0..len).map(&mut document).collect()),
            );
        }
        assert_even_and_frugal::<F>(&folder, lanes, lens.iter().sum());
    }
    let text = |path: &str| TextLines::open(path);
    let lines = |documents: Vec<String>| (documents.join("\n") + "\n").into_bytes();
    check(text, "txt", 64, &[20_000], lines);
    check(
        text,
        "txt",
        8,
        &[900, 900, 900, 900, 900, 900, 900, 50],
        lines,
    );
    check(
        text,
        "txt",
        16,
        &Vec::from_iter((0..700).map(|n| 1 + n % 9)),
        lines,
    );
    check(
        text,
        "txt.gz",
        4,
        &Vec::from_iter((1..=24).map(|n| 10 * n)),
        |all| gzip(lines(all)),
    );

    let rows = |path: &str| Parquet::<(String,)>::open(path);
    let table = |group: usize| {
        move |documents: Vec<String>| {
            let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group));
            let properties = properties
                .set_dictionary_enabled(false)
                .set_write_batch_size(32)
                .set_data_page_size_limit(16 << 10);
            parquet_with(
                vec![("text", column(StringArray::from(documents)))],
                properties,
            )
        }
    };
    check(rows, "parquet", 16, &[20_000], table(300));
    check(rows, "parquet", 8, &[20_000], table(20_000));
    check(rows, "parquet", 4, &[100; 60], table(100));
}

#[test]
fn a_share_that_costs_speed_is_a_warning_and_a_second_share_an_error() {
    feedrail::print_warnings(false);
    let folder = Folder::new();
    folder.put("two/a.jsonl.gz", gzip(numbered(0..999)));
    folder.put("two/b.jsonl.gz", gzip(numbered(0..9)));
    let two = JsonLines::<u64>::open(folder.path().join("two")).unwrap();
    all(two
        .clone()
        .shard_exactly_once(Rank::new(0, 29).unwrap())
        .pipeline());
    assert!(warned(&["29 shares of 2", "cannot be cut"]));
    let twice = two.lane(lanes_of(2)[0]).shard_exactly_once(Rank::default());
    assert_mentions(&error_of(twice.pipeline()), &["has a share already"]);
}
