//! Arrow and Parquet files with one byte changed, against what pyarrow refuses.

use std::path::Path;

use feedrail::formats::{Arrow, Parquet, Select, Selection};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Result, Rng};

use crate::common::effort::{offsets, rounds};
use crate::common::*;
use crate::samples::*;

type Row = (Option<i64>, Option<String>, Option<Vec<Option<i64>>>);
/// Reads a whole file, and gives each row as text.
type Way = fn(&Path) -> Result<Vec<String>>;

fn columns() -> impl Selection<Batch: std::fmt::Debug> {
    (
        Select::<i64>::column("n").nulls(-1),
        Select::<u32>::column("s").hashed(0, 1 << 32).nulls(0),
        Select::<i64>::lists("l").nulls(-1),
    )
}

fn shown<T: std::fmt::Debug>(items: impl IntoIterator<Item = Result<T>>) -> Result<Vec<String>> {
    items
        .into_iter()
        .map(|item| Ok(format!("{:?}", item?)))
        .collect()
}

fn arrow<T: serde::de::DeserializeOwned + Send + 'static>(path: &Path) -> Result<Arrow<T>> {
    Ok(Arrow::open(path)?.max_record_bytes(1 << 20))
}

fn arrow_rows(path: &Path) -> Result<Arrow<Row>> {
    Ok(arrow(path)?.columns(["n", "s", "l"]))
}

fn ways(name: &str) -> Vec<Way> {
    if name.ends_with(".parquet") {
        return vec![|path| {
            let table = Parquet::open(path)?.max_record_bytes(1 << 20);
            shown(table.tensors(1, columns())?.without_threads())
        }];
    }
    vec![
        |path| shown(arrow(path)?.tensors(1, columns())?.without_threads()),
        |path| shown(arrow_rows(path)?.pipeline().without_threads()),
        |path| shown(arrow_rows(path)?.shuffle().pipeline().without_threads()),
        |path| {
            shown(
                arrow_rows(path)?
                    .memory_mapped()?
                    .pipeline()
                    .without_threads(),
            )
        },
    ]
}

fn small(name: &str) -> Vec<u8> {
    std::fs::read(fixture("tensors").join(name)).unwrap()
}

/// What a way gives for `bytes`. An error must name the file.
fn read(folder: &Folder, way: Way, bytes: &[u8]) -> Option<Vec<String>> {
    let path = folder.put("table", bytes);
    set_modified(&path, 1);
    let check = |error: &feedrail::Error| {
        assert_ne!(error.kind(), ErrorKind::Panic, "{error}");
        assert_mentions(error, &[path.to_str().unwrap()]);
    };
    way(&path).inspect_err(check).ok()
}

#[test]
fn what_pyarrow_refuses_is_an_error_or_changes_nothing() {
    let folder = Folder::new();
    for line in String::from_utf8(small("refused.txt")).unwrap().lines() {
        let [name, mask, marks] = Vec::from_iter(line.split(' '))[..] else {
            panic!("{line}");
        };
        let refused = offsets(0..marks.len()).filter(|&at| marks.as_bytes()[at] == b'x');
        let (refused, bytes) = (Vec::from_iter(refused), small(name));
        let ways = ways(name);
        for (number, &way) in ways.iter().enumerate() {
            let whole = read(&folder, way, &bytes).unwrap();
            assert_eq!(whole.len(), 12);
            // The ways share their decoder, so they take turns.
            for &at in refused.iter().skip(number).step_by(ways.len()) {
                let mut bytes = bytes.clone();
                bytes[at] ^= mask.parse::<u8>().unwrap();
                let found = read(&folder, way, &bytes).unwrap_or(whole.clone());
                assert_eq!(found, whole, "{name} in way {number}, {mask} at {at}");
            }
        }
    }
}

#[test]
fn so_is_a_zeroed_byte_in_a_compressed_file() {
    let way: Way = |path| {
        shown(
            arrow::<serde_json::Value>(path)?
                .pipeline()
                .without_threads(),
        )
    };
    let (folder, bytes, marks) = (Folder::new(), small("lz4.feather"), small("zeroed.txt"));
    let whole = read(&folder, way, &bytes).unwrap();
    assert_eq!(whole.len(), 12);
    for at in (0..bytes.len()).filter(|&at| marks[at] == b'x') {
        let mut bytes = bytes.clone();
        bytes[at] = 0;
        let found = read(&folder, way, &bytes).unwrap_or(whole.clone());
        assert_eq!(found, whole, "at {at}");
    }
}

#[test]
fn no_cut_or_changed_byte_loses_rows_in_silence() {
    let (folder, mut rng) = (Folder::new(), Rng::new(25));
    for name in [
        "small.arrows",
        "small.feather",
        "small.parquet",
        "delta.parquet",
    ] {
        let (bytes, ways) = (small(name), ways(name));
        for len in offsets(1..bytes.len()) {
            assert_eq!(
                read(&folder, ways[0], &bytes[..len]),
                None,
                "{name}, cut at {len}"
            );
        }
        for _ in 0..rounds(400) {
            let (mut bytes, way) = (bytes.clone(), ways[rng.range(0..ways.len())]);
            let at = rng.range(0..bytes.len());
            bytes[at] = [0, rng.range(0..=255)][rng.range(0..2)];
            let rows = read(&folder, way, &bytes).map_or(12, |rows| rows.len());
            assert_eq!(rows, 12, "{name}, with {} at {at}", bytes[at]);
        }
    }
}

#[test]
fn a_batch_or_a_footer_that_claims_no_rows_is_an_error() {
    let folder = Folder::new();
    let place = |bytes: &[u8], of: &[u8]| memchr::memmem::find(bytes, of).unwrap();
    // A batch's number of rows is the first 6 in the file that has 64 bits.
    let mut stream = small("small.arrows");
    let rows = place(&stream, &6u64.to_le_bytes());
    stream[rows] = 0;
    // The footer counts its batches just before it gives the first one's offset.
    let mut file = small("small.feather");
    let first = 16 + u64::from(u32::from_le_bytes(*file[12..].first_chunk().unwrap()));
    let count = place(
        &file,
        &[&2u32.to_le_bytes()[..], &first.to_le_bytes()].concat(),
    );
    let mut cases = vec![(stream, "differ in length")];
    for listed in [0, 1] {
        file[count] = listed;
        cases.push((file.clone(), "more batches than its footer lists"));
    }
    for (bytes, cause) in cases {
        let path = folder.put("a.arrow", bytes);
        for way in ways("a.arrow") {
            let error = way(&path).unwrap_err();
            assert_mentions(&error, &["a.arrow", cause]);
            assert_eq!(error.kind(), ErrorKind::Source);
        }
    }
}
