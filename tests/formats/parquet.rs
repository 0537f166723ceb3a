//! Parquet.

use arrow_array::types::Int32Type;
use arrow_array::{BinaryArray, Int64Array, ListArray, StringArray};
use feedrail::formats::Parquet;
use feedrail::{Bytes, ErrorKind};
use serde_json::{Value, json};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Row {
    ids: Vec<u32>,
    image: Bytes,
}

pub fn shard(rows: std::ops::Range<i32>, is_reversed: bool) -> Vec<u8> {
    let ids = ListArray::from_iter_primitive::<Int32Type, _, _>(
        rows.clone().map(|n| Some([Some(n), Some(n + 1)])),
    );
    let mut columns = vec![
        ("ids", column(ids)),
        (
            "unused",
            column(StringArray::from_iter_values(
                rows.clone().map(|n| format!("{n}").repeat(2000)),
            )),
        ),
        (
            "image",
            column(BinaryArray::from_iter_values(rows.map(|n| [0xff, n as u8]))),
        ),
    ];
    if is_reversed {
        columns.reverse();
    }
    parquet(columns, 3)
}

#[test]
fn columns_are_chosen_by_name_and_only_those_are_read() {
    let folder = Folder::new();
    folder.put("0.parquet", shard(0..7, false));
    folder.put("1.parquet", shard(7..7, false));
    folder.put("2.parquet", shard(7..9, true));
    // The unused column alone is over this limit.
    let rows = assert_resumes_everywhere(|| {
        Parquet::<Row>::open(folder.path())
            .unwrap()
            .max_record_bytes(1500)
            .pipeline()
    });
    let expected = (0..9).map(|n| Row {
        ids: vec![n, n + 1],
        image: vec![0xff, n as u8].into(),
    });
    assert_eq!(rows, Vec::from_iter(expected));
    let maps = || {
        Parquet::<Value>::open(folder.path())
            .unwrap()
            .max_record_bytes(1500)
    };
    assert_eq!(
        all(maps().columns(["ids"]).pipeline())[8],
        json!({ "ids": [8, 9] })
    );
    assert_mentions(
        &error_of(maps().pipeline()),
        &["0.parquet", "max_record_bytes"],
    );
}

#[test]
fn a_row_needs_only_its_own_group() {
    let (folder, mut bytes) = (Folder::new(), shard(0..9, false));
    let open = |bytes: &[u8]| {
        Parquet::<Row>::open(folder.put("a.parquet", bytes))
            .unwrap()
            .pipeline()
    };
    let mut first = open(&bytes);
    take(&mut first, 4);
    bytes[4..60].fill(0xff);
    assert_mentions(&error_of(open(&bytes)), &["a.parquet, row 0", "damaged"]);
    let mut second = open(&bytes);
    second
        .restore(&first.checkpoint().allow_sample_change())
        .unwrap();
    assert_eq!(all(second).len(), 5);
}

#[test]
fn a_mismatch_names_the_file_and_the_column() {
    #[derive(Debug, serde::Deserialize)]
    #[allow(dead_code)]
    struct Labelled {
        id: u8,
        label: u8,
    }
    let folder = Folder::new();
    let id = || ("id", column(Int64Array::from(vec![1])));
    for (other, kind) in [
        (
            ("class", column(Int64Array::from(vec![1]))),
            ErrorKind::Source,
        ),
        (
            ("label", column(StringArray::from(vec!["cat"]))),
            ErrorKind::BadSample,
        ),
        (
            ("label", column(Int64Array::from(vec![None]))),
            ErrorKind::BadSample,
        ),
        (
            ("label", column(Int64Array::from(vec![300]))),
            ErrorKind::BadSample,
        ),
    ] {
        let path = folder.put("a.parquet", parquet(vec![id(), other], 9));
        let error = error_of(Parquet::<Labelled>::open(path).unwrap().pipeline());
        assert_mentions(&error, &["a.parquet, row 0", "label"]);
        assert_eq!(error.kind(), kind, "{error}");
    }
}
