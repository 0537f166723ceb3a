//! Columns whose type is not that of their field.

use feedrail::Bytes;
use feedrail::formats::{Arrow, Parquet, Select};

use crate::common::*;
use crate::samples::*;

const MOMENT: i64 = 1_577_923_200_000_000;

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Visit {
    at: String,
}

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Kinds {
    zoned: i64,
    times: Vec<Visit>,
    code: u8,
    blob: Bytes,
    small: f32,
    price: String,
    key: u64,
    huge: f64,
    count: f32,
    label: Option<i64>,
    ids: Vec<u32>,
}

#[test]
fn a_field_takes_any_column_whose_values_it_can_hold() {
    let expected = [Kinds {
        zoned: MOMENT,
        times: vec![Visit {
            at: "2020-01-02T00:00:00Z".into(),
        }],
        code: 5,
        blob: vec![0xff].into(),
        small: -1.5,
        price: "-1.50".into(),
        key: (1 << 63) + 1,
        huge: 1.25,
        count: 3.0,
        label: Some(1),
        ids: vec![1, 2],
    }];
    let (parquet, arrow) = (fixture("kinds.parquet"), fixture("kinds.arrows"));
    assert_eq!(
        all(Parquet::<Kinds>::open(&parquet).unwrap().pipeline()),
        expected
    );
    assert_eq!(
        all(Arrow::<Kinds>::open(&arrow).unwrap().pipeline()),
        expected
    );

    let columns = (
        Select::<f32>::matrix(["small", "price", "count", "code"]),
        Select::<u64>::matrix(["key", "zoned", "label"]),
    );
    let of_parquet = Parquet::open(&parquet).unwrap().tensors(1, columns.clone());
    let of_arrow = Arrow::open(&arrow).unwrap().tensors(1, columns);
    for batches in [all(of_parquet.unwrap()), all(of_arrow.unwrap())] {
        assert_eq!(*batches[0].0, [-1.5, -1.5, 3.0, 5.0]);
        assert_eq!(*batches[0].1, [(1 << 63) + 1, MOMENT as u64, 1]);
    }
}

#[test]
fn a_value_that_does_not_fit_names_its_column() {
    for column in ["price", "huge", "zoned", "blob", "ids"] {
        let rows = Parquet::<(u8,)>::open(fixture("kinds.parquet")).unwrap();
        assert_mentions(
            &error_of(rows.columns([column]).pipeline()),
            &["row 0", column],
        );
    }
}

#[test]
fn an_int96_time_is_right_or_an_error() {
    for name in ["int96-plain.parquet", "int96-dictionary.parquet"] {
        let times = |column| {
            let rows = Parquet::<(Option<i64>,)>::open(fixture(name)).unwrap();
            rows.columns([column]).pipeline()
        };
        assert_eq!(all(times("usual")), [(Some(MOMENT * 1000),), (None,)]);
        assert_mentions(&error_of(times("far")), &[name, "far", "2261"]);
    }
}
