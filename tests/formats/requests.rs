//! How many requests a read takes. The hub allows about 3,000 in five minutes.

use arrow_array::{BinaryArray, Int64Array};
use feedrail::formats::{Array, Parquet, TextLines};
use feedrail::prelude::*;
use feedrail::{Bytes, Rank};
use parquet::file::properties::WriterProperties;

use crate::common::child::{child, child_case, passes};
use crate::common::*;
use crate::hub::find;
use crate::hub_server::Hub;
use crate::samples::*;
use crate::server::Request;

const MIB: usize = 1 << 20;

/// The requests since the last call to both of the hub's servers, and the bytes that they fetched.
fn cost(hub: &Hub, what: &str) -> (usize, usize) {
    let (asked, downloads) = (hub.api.take_requests(), hub.storage.take_requests());
    let bytes = downloads
        .iter()
        .filter_map(Request::range)
        .map(|range| range.len());
    let cost = (asked.len() + downloads.len(), bytes.sum());
    eprintln!("{what}: {} requests for {} bytes", cost.0, cost.1);
    cost
}

#[test]
fn a_stream_grows_its_ranges() {
    // All the readers of a process share what they may grow by.
    if child_case().is_none() {
        return eprint!("{}", passes(&mut child("")));
    }
    let hub = Hub::start();
    hub.commit("main", [("a", format!("{:<65535}\n", 7).repeat(4096))]);
    let lines = TextLines::open(find(&hub, "/a")).unwrap();
    assert_eq!(
        all(lines.clone().pipeline().map(|line| line.len())).len(),
        4096
    );
    let (requests, bytes) = cost(&hub, "one stream");
    assert!(requests <= 25 && bytes == 256 * MIB);
    let blocks = lines.shuffle().block_bytes(2 * MIB as u64).pipeline();
    assert_eq!(all(blocks.map(|line| line.len())).len(), 4096);
    let (requests, bytes) = cost(&hub, "128 shuffled blocks");
    // Each block also takes in three of these long lines, so that one request finds its end.
    assert!(requests <= 150 && bytes < 290 * MIB);
}

#[derive(serde::Deserialize)]
struct Row {
    a: i64,
    text: Bytes,
    b: i64,
    c: i64,
}

#[derive(serde::Deserialize)]
struct Label {
    c: i64,
}

/// Row groups of 128 KiB in four columns, of which `text` is nearly all.
fn small_groups(groups: i64) -> Vec<u8> {
    let rows = 0..groups * 16;
    let numbers = || column(Int64Array::from_iter_values(rows.clone()));
    let text = rows.clone().map(|n| n.to_le_bytes().repeat(1024));
    let text = column(BinaryArray::from_iter_values(text));
    let layout = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_max_row_group_row_count(Some(16));
    parquet_with(
        vec![
            ("a", numbers()),
            ("text", text),
            ("b", numbers()),
            ("c", numbers()),
        ],
        layout,
    )
}

#[test]
fn small_row_groups_share_requests() {
    let (hub, bytes) = (Hub::start(), small_groups(1000));
    hub.commit("main", [("a.parquet", &bytes)]);
    let number = |row: Row| {
        assert!([row.b, row.c] == [row.a; 2] && row.text[8184..] == row.a.to_le_bytes());
        row.a as u64
    };
    let open = || Parquet::<Row>::open(find(&hub, "/a.parquet")).unwrap();
    assert_eq!(all(open().pipeline().map(number)), list(0..16_000));
    let (requests, fetched) = cost(&hub, "1,000 row groups");
    assert!(requests <= 40 && fetched < bytes.len() + MIB);

    let share = open().shard_exactly_once(Rank::new(1, 4).unwrap());
    let rows = all(share.pipeline().map(number)).len();
    let (requests, fetched) = cost(&hub, "a quarter of them");
    assert!(rows.abs_diff(4000) < 20 && requests <= 35 && fetched < bytes.len() / 4 * 13 / 10);

    let labels = Parquet::<Label>::open(find(&hub, "/a.parquet")).unwrap();
    assert_eq!(
        all(labels.pipeline().map(|row| row.c as u64)),
        list(0..16_000)
    );
    assert!(cost(&hub, "one narrow column").1 < MIB);
}

#[test]
fn samples_in_order_share_requests_and_shuffled_ones_fetch_only_themselves() {
    let hub = Hub::start();
    let values = Vec::from_iter((0..8192u32).flat_map(|n| n.to_le_bytes().repeat(1024)));
    hub.commit(
        "main",
        [("a.npy", npy(1, "'<u4'", false, "(8192, 1024)", &values))],
    );
    let open = || Array::<u32>::open(find(&hub, "/a.npy")).unwrap();
    let array = open();
    assert!((0..8192).all(|n| *array.load(n).unwrap() == [n as u32; 1024]));
    let (requests, _) = cost(&hub, "8,192 samples in order");
    assert!(requests <= 50);

    let numbers = open().pipeline().map(|row| u64::from(row[1023]));
    assert_eq!(all(numbers), list(0..8192));
    assert!(cost(&hub, "the same on workers").0 < 800);

    let array = open();
    hub.take_requests();
    let mut order = list(0..8192);
    feedrail::Rng::new(1).shuffle(&mut order);
    assert!(
        order[..500]
            .iter()
            .all(|&n| *array.load(n as usize).unwrap() == [n as u32; 1024])
    );
    assert!(cost(&hub, "500 shuffled samples").1 < 500 * 4096 * 13 / 10);
}
