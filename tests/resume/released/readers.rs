//! Each format in windows, the settings of readers, and token shards.

use feedrail::formats::{
    Csv, Files, JsonLines, Megatron, Select, TextLines, TokenWidth, Tokens, WebDataset,
};
use feedrail::prelude::*;
use feedrail::{Document, PackedDataset, TooLong};
use serde::{Deserialize, Serialize};

use super::{assert_continues, assert_continues_after, changed, folder_of};
use crate::files::fixture;

#[derive(Clone, Serialize, Deserialize)]
struct Row {
    n: u32,
}

fn lines() -> JsonLines<Row> {
    JsonLines::open(fixture("data/jsonl")).unwrap().repeat()
}

#[test]
fn each_format_in_windows() {
    // These files are cut into blocks, and the checkpoints are in a later window.
    let rows = String::from_iter((0..20_000).map(|n| format!("{n},\"a, b\"\n")));
    let folder = folder_of([
        ("a.txt", rows.clone()),
        ("a.csv", format!("n,note\n{rows}")),
    ]);
    let text = TextLines::open(folder.path().join("a.txt")).unwrap();
    let text = text.shuffle().window_bytes(64 << 10);
    assert_continues_after(9000, "reader-text", text.pipeline());
    let csv = Csv::<Row>::open(folder.path().join("a.csv")).unwrap();
    let csv = csv.shuffle().window_bytes(64 << 10);
    assert_continues_after(9000, "reader-csv", csv.pipeline());
    let tar = WebDataset::open(fixture("data/tar")).unwrap();
    let tar = tar.shuffle().window_bytes(4096).repeat().pipeline();
    assert_continues("reader-tar", tar.map(|sample| sample.key().to_owned()));
}

#[cfg(feature = "parquet")]
#[test]
fn the_rows_of_tables_in_windows() {
    use feedrail::formats::{Arrow, Parquet};

    let parquet = Parquet::<Row>::open(fixture("data/table.parquet")).unwrap();
    let parquet = parquet.shuffle().window_bytes(100).repeat();
    assert_continues("reader-parquet", parquet.pipeline());
    let arrow = Arrow::<(String, u8)>::open(fixture("data/arrow")).unwrap();
    let arrow = arrow.shuffle().window_bytes(600).repeat();
    assert_continues("reader-arrow", arrow.pipeline());
}

#[test]
fn other_shares_and_orders() {
    let shuffled = || lines().shuffle().window_bytes(100);
    let (_, held_out) = shuffled().split(0.7, 3).unwrap();
    assert_continues("reader-held-out", held_out.pipeline());
    let rank = Rank::new(1, 2).unwrap();
    let share = shuffled().shard_exactly_once(rank);
    assert_continues("reader-exactly-once", share.pipeline());
    let share = lines().shard(rank).pipeline();
    assert_continues("reader-shard-in-order", share.batch(2));
    let lanes = feedrail::lanes(4, rank, |lane| feedrail::ok(lines().lane(lane).pipeline()));
    assert_continues("reader-lanes-in-order", lanes.unwrap());

    let table = Csv::open(fixture("data/table.csv")).unwrap().repeat();
    let batches = table.tensors(2, Select::<u32>::column("n")).unwrap();
    let batches = batches.shuffle_window(6).map(Tensor::into_vec);
    assert_continues("reader-tensors-within-windows", batches);
}

#[test]
fn an_encoding_and_a_field() {
    let records = Vec::from_iter((0..30).map(|n| format!("\"caf\u{e9} {n}\"")));
    let json = format!("{{\"data\": [\n{}\n]}}", records.join(",\n"));
    let latin = Vec::from_iter(json.chars().map(|letter| letter as u8));
    let folder = folder_of([("a.json", latin)]);
    let reader = JsonLines::<String>::open(folder.path()).unwrap();
    let reader = reader.encoding("windows-1252").field("data");
    assert_continues("reader-field", reader.pipeline());
}

#[test]
fn appended_files() {
    let first = |count| {
        let all = Files::find(fixture("data/jsonl")).unwrap();
        JsonLines::<Row>::open(Files::from_paths(all.paths().take(count)).unwrap()).unwrap()
    };
    let streamed = |count| first(count).shuffle().window_bytes(100).repeat().pipeline();
    // The first file has 12 records, so this is saved among those that were added.
    assert_continues_after(13, "reader-appended", changed(streamed(1), streamed(3)));

    let in_lanes = |count| {
        let records = std::sync::Arc::new(first(count).loaded(4096).unwrap());
        let lane = |lane| feedrail::ok(records.clone().lane(lane).shuffle().pipeline());
        feedrail::lanes(2, Rank::default(), lane).unwrap()
    };
    assert_continues("dealt-lanes-appended", changed(in_lanes(1), in_lanes(3)));
}

#[test]
fn datatroves_documents() {
    let ids = Vec::from_iter((0..45u16).flat_map(u16::to_le_bytes));
    let ends = (1..10u64).map(|n| n * (n + 1) / 2);
    let index = Vec::from_iter(ends.flat_map(u64::to_le_bytes));
    let folder = folder_of([("a.ds", ids), ("a.ds.index", index)]);
    let tokens = Tokens::open(folder.path(), TokenWidth::U16).unwrap();
    let documents = tokens.indexed_documents::<u32>().unwrap();
    assert_continues("datatrove", documents.shuffle().repeat().pipeline());
}

/// The shard has version 1 of the masks at the end of its index.
#[test]
fn shards_with_loss_masks() {
    let shards = Megatron::open(fixture("data/masked")).unwrap();
    let chats = shards.masked_documents::<u32>().unwrap();
    let whole = |chat: Document<u32>| {
        let mask = chat.loss_mask().map(<[bool]>::to_vec);
        (chat.tokens().to_vec(), mask, chat.tag())
    };
    let shuffled = chats.clone().shuffle().repeat();
    assert_continues("masked-shards", shuffled.pipeline().map(whole));

    let lengths = chats.lengths().unwrap();
    let rows = PackedDataset::new(chats, lengths, 6, 0).unwrap();
    let rows = rows.when_too_long(TooLong::Truncate).shuffle().repeat();
    let labels = rows.pipeline().batch(1).collate();
    let labels = labels.map(|batch| batch.labels.into_vec());
    assert_continues("masked-shards-packed", labels);
}
