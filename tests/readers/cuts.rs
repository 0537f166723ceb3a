//! Large files are cut without being read first. Every record must be in one block, or the reader
//! must say that it cannot tell.

use arrow_array::{BinaryArray, Int64Array};
use feedrail::formats::{Csv, Parquet, TextLines, WebDataset};
use feedrail::prelude::*;
use parquet::file::properties::WriterProperties;

use crate::common::*;
use crate::data::*;
use crate::samples::*;

const WINDOW: u64 = 4 << 20;

#[test]
fn cells_that_are_longer_than_a_block_or_never_quoted_are_cut_around() {
    let (folder, prose) = (
        Folder::new(),
        "A line, of prose, with commas, and no quote\n".repeat(5000),
    );
    let row = |n: u64| match n % 400 {
        7 => format!("{n},\"{n};{prose}\"\n"),
        8 => format!("{n},{n}; 5\" of {}\n", "x".repeat(4000)),
        _ => format!("{n},{n};{}\n", "x".repeat(4000)),
    };
    let path = folder.put(
        "a.csv",
        "n,text\n".to_owned() + &String::from_iter((0..8000).map(row)),
    );
    let rows = Csv::<Row>::open(path)
        .unwrap()
        .shuffle()
        .window_bytes(WINDOW);
    assert!(sorted(all(rows.pipeline().map(Row::checked))) == list(0..8000));
}

#[test]
fn so_are_cells_whose_quotes_all_stand_beside_line_breaks() {
    let (folder, text) = (Folder::new(), "x".repeat(4000));
    let row = |n: u64| match n / 4500 {
        0 => format!("{n},\"{text}\n\"\n"),
        _ => format!("{n},\"\n{text}\n\"\r\n"),
    };
    let rows = String::from_iter((0..9000).map(row));
    let rows = Csv::<(u64, String)>::open(folder.put("a.csv", "n,text\n".to_owned() + &rows));
    let rows = rows.unwrap().shuffle().window_bytes(WINDOW).pipeline();
    assert!(sorted(all(rows.map(|(n, _)| n))) == list(0..9000));
}

#[test]
fn an_archive_of_archives_is_refused_and_can_be_read_once_it_is_counted() {
    let (folder, inner) = (
        Folder::new(),
        tar((0..4).map(|n| (format!("{n}.bin"), [1; 9000]))),
    );
    let path = folder.put("a.tar", tar((0..900).map(|n| (format!("{n}.tar"), &inner))));
    let samples = WebDataset::open(path)
        .unwrap()
        .shuffle()
        .window_bytes(WINDOW);
    assert_mentions(
        &error_of(samples.clone().pipeline()),
        &["a.tar", "shard(rank)"],
    );
    let keys = samples
        .shard(Rank::default())
        .pipeline()
        .map(|sample| sample.key().parse().unwrap());
    assert_eq!(sorted(all(keys)), list(0..900));
}

#[test]
fn a_file_that_only_seems_plain_and_one_that_is_cut_short_lose_nothing_else() {
    feedrail::print_warnings(false);
    let (folder, line) = (Folder::new(), |n: u64| format!("{n:<4000}\n"));
    folder.put("a.txt", String::from_iter((0..8500).map(line)));
    folder.put("b.txt", utf16(&String::from_iter((8500..8560).map(line))));
    folder.put("c.txt.gz", gzip(String::from_iter((8560..8700).map(line))));
    folder.put("d.txt", "");
    let lines = TextLines::open(folder.path())
        .unwrap()
        .shuffle()
        .window_bytes(WINDOW);
    let of_lane = |lane| {
        all(lines
            .clone()
            .lane(lane)
            .pipeline()
            .map(|line| line.trim().parse().unwrap()))
    };
    assert!(sorted(lanes_of(3).into_iter().flat_map(of_lane).collect()) == list(0..8700));

    let mut bytes = Kind::Tar.file(0..5500, |_| 5000);
    bytes.truncate(bytes.len() - 4000);
    let samples = WebDataset::open(folder.put("e.tar", bytes)).unwrap();
    let mut samples = samples
        .shuffle()
        .window_bytes(WINDOW)
        .pipeline()
        .skip_errors(1);
    assert_eq!(
        (drain(&mut samples).len(), samples.bad_samples()),
        (5499, 1)
    );
}

#[test]
fn files_of_columns_that_are_too_many_to_count_are_cut_by_their_sizes() {
    let folder = Folder::new();
    // A column that is never read makes the data too large to count.
    let (ids, padding) = (
        Int64Array::from_iter_values(0..8500),
        (0..8500).map(|_| [7; 4000]),
    );
    let columns = vec![
        ("n", column(ids)),
        ("padding", column(BinaryArray::from_iter_values(padding))),
    ];
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_max_row_group_row_count(Some(3000));
    folder.put("large.parquet", parquet_with(columns, properties));
    let small = parquet(vec![("n", column(Int64Array::from(vec![0])))], 1);
    (0..1024).for_each(|copy| drop(folder.put(format!("small-{copy}.parquet"), &small)));
    let rows = Parquet::<(u64,)>::open(folder.path())
        .unwrap()
        .columns(["n"])
        .shuffle()
        .window_bytes(WINDOW);
    let of_lane = |lane| all(rows.clone().lane(lane).pipeline().map(|row| row.0));
    let seen = sorted(lanes_of(2).into_iter().flat_map(of_lane).collect());
    assert!(seen == [vec![0; 1024], list(0..8500)].concat());
}
