//! Each format's sample, cut at every offset and changed at random.

use std::path::Path;

use feedrail::formats::{
    Array, Csv, JsonLines, Parquet, TextLines, TokenWidth, Tokens, WebDataset,
};
use feedrail::prelude::*;
use feedrail::{BoxPipeline, ErrorKind, Result, Rng};
use serde_json::Value;

use crate::common::effort::{offsets, rounds};
use crate::samples::*;

type Open = fn(&Path) -> Result<BoxPipeline<String>>;

/// What a cut may leave, besides an error.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    /// Only everything, as when just padding is lost.
    All,
    /// Whole records from the start.
    Records,
    /// The same, and the last may be shorter: nothing in the format can tell.
    Prefix,
}

fn formats() -> Vec<(Vec<u8>, Cut, Open)> {
    let shard = tar([
        ("a.x", "1"),
        ("a.y", "2"),
        (&*format!("{}.x", "b".repeat(200)), "3"),
    ]);
    let tar: Open = |path| {
        Ok(WebDataset::open(path)?
            .pipeline()
            .map(crate::webdataset::outline)
            .boxed())
    };
    let json: Open = |path| {
        Ok(JsonLines::<Value>::open(path)?
            .pipeline()
            .map(|row| row.to_string())
            .boxed())
    };
    let csv: Open = |path| {
        Ok(Csv::<Vec<String>>::open(path)?
            .pipeline()
            .map(|row| row.join("|"))
            .boxed())
    };
    let array: Open = |path| {
        Ok(Array::<u8>::open(path)?
            .pipeline()
            .take(99)
            .map(|row| format!("{row:?}"))
            .boxed())
    };
    let lines = "{\"a\":\"é\"}\n{\"a\":[1,2]}\n";
    let pretty = "[\n {\"a\": \"é\\\"]\"},\n {\"a\": [1, NaN]},\n 12\n]\n";
    let one_line = pretty.replace('\n', "");
    vec![
        (gzip(&shard), Cut::All, tar),
        (zstd(&shard), Cut::All, tar),
        (shard, Cut::All, tar),
        (lines.into(), Cut::Records, json),
        (utf16(lines), Cut::Records, json),
        (gzip(lines), Cut::All, json),
        (pretty.into(), Cut::All, json),
        (zstd(pretty), Cut::All, json),
        (gzip(&one_line), Cut::All, json),
        (one_line.into(), Cut::All, json),
        ("one\r\ntwé\n".into(), Cut::Prefix, |path| {
            Ok(TextLines::open(path)?.pipeline().boxed())
        }),
        ("a,b\n1,\"x\ny\"\né,22\n".into(), Cut::Prefix, csv),
        (
            npy(1, "'|u1'", true, "(2, 2)", &[1, 2, 3, 4]),
            Cut::All,
            array,
        ),
        (gzip([0, 0, 8, 1, 0, 0, 0, 2, 5, 6]), Cut::All, array),
        (vec![1, 0, 2, 0, 3, 0], Cut::Records, |path| {
            Ok(Tokens::open(path, TokenWidth::U16)?
                .windows::<u16>(1)?
                .pipeline()
                .map(|ids| format!("{ids:?}"))
                .boxed())
        }),
        (crate::parquet::shard(0..2, false), Cut::All, |path| {
            Ok(Parquet::<Value>::open(path)?
                .columns(["ids"])
                .pipeline()
                .map(|row| row.to_string())
                .boxed())
        }),
    ]
}

/// The records, and whether they ended cleanly. An error must name the file.
fn read(open: Open, path: &Path) -> (Vec<String>, bool) {
    let mut records = Vec::new();
    let ended = open(path).and_then(|all| {
        all.into_iter()
            .try_for_each(|record| record.map(|record| records.push(record)))
    });
    if let Err(error) = &ended {
        assert_ne!(error.kind(), ErrorKind::Panic, "{error}");
        assert_eq!(
            error.place().and_then(|place| place.path()),
            Some(path),
            "{error}"
        );
    }
    (records, ended.is_ok())
}

#[test]
fn a_cut_gives_an_error_or_what_the_rest_validly_holds() {
    let folder = Folder::new();
    for (format, (bytes, cut, open)) in formats().into_iter().enumerate() {
        let (whole, is_clean) = read(open, &folder.put("file", &bytes));
        assert!(is_clean && whole.len() > 1, "format {format}");
        // No bytes at all are a valid text file, and one byte shows no compression.
        for len in offsets(1..bytes.len()) {
            let (mut records, is_clean) = read(open, &folder.put("file", &bytes[..len]));
            let case = format!("format {format}, cut at {len}: {records:?}");
            assert!(!is_clean || cut != Cut::All || records == whole, "{case}");
            if let Some(last) = records.pop_if(|_| cut == Cut::Prefix) {
                assert!(whole[records.len()].starts_with(&last), "{case}");
            }
            assert!(whole.starts_with(&records), "{case}");
        }
    }
}

#[test]
fn changed_bytes_give_records_or_an_error_and_never_a_panic() {
    let (folder, mut rng) = (Folder::new(), Rng::new(3));
    for (bytes, _, open) in formats() {
        for _ in 0..rounds(400) {
            let mut bytes = bytes.clone();
            for _ in 0..rng.range(1..4) {
                let at = rng.range(0..bytes.len());
                bytes[at] = [rng.range(0..=255), b'9', b'"', 0xff][rng.range(0..4)];
            }
            read(open, &folder.put("file", bytes));
        }
    }
}
