//! JSON as Python writes it: `NaN`, whole floats and lone surrogates.

use std::collections::BTreeMap;

use feedrail::ErrorKind;
use feedrail::formats::{Csv, WebDataset};
use serde::Deserialize;
use serde_json::Value;

use crate::common::*;
use crate::json::{error, read};
use crate::samples::*;

#[test]
fn nan_and_infinity_are_read_as_python_reads_them() {
    #[derive(Debug, Deserialize)]
    #[allow(dead_code)]
    struct Row {
        text: Option<String>,
        label: Option<u8>,
        score: Option<f32>,
    }
    let lines = r#"{"text": "NaN", "label": 0, "score": NaN, "other": [-Infinity, "\ud83d"]}
        {"text": NaN, "label": NaN, "score": NaN}
        {"text": "b", "label": 1.0, "score": -Infinity}
        {"score": Infinity}"#;
    for text in [lines, &format!("[{}]", lines.replace('\n', ","))] {
        let shown = read::<Row>(text).into_iter().map(|row| format!("{row:?}"));
        assert_eq!(
            Vec::from_iter(shown),
            [
                "Row { text: Some(\"NaN\"), label: Some(0), score: Some(NaN) }",
                "Row { text: None, label: None, score: Some(NaN) }",
                "Row { text: Some(\"b\"), label: Some(1), score: Some(-inf) }",
                "Row { text: None, label: None, score: Some(inf) }",
            ]
        );
    }
    assert_mentions(
        &error::<(f32, u8)>("[NaN, NaN]\n[1, 1]"),
        &["line 1", "`NaN`", "u8", "column 9"],
    );
    assert_mentions(
        &error::<Value>("{\"a\": NaN, \"b\""),
        &["the record is cut"],
    );
    assert_mentions(&error::<Value>("{\"a\": NaNa}"), &["column 10"]);
    assert_mentions(
        &error::<Value>(&format!("{{\"a\":NaN,\"b\":{}", "[".repeat(9999))),
        &["recursion"],
    );
}

#[test]
fn a_record_with_pythons_spellings_takes_every_kind_of_type() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Shape {
        Dot,
        Line(u8),
        Pair(u8, f32),
        Square { side: i8 },
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Id(u128);
    #[derive(Debug, PartialEq, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        scores: BTreeMap<String, f64>,
    }
    type Record = (u8, Vec<Shape>, BTreeMap<i8, char>, Id, Flat, ());
    let text = r#"[1.0, ["Dot", {"Line": 2e0}, {"Pair": [3, 0.1]}, {"Square": {"side": -4.0}}], {"-5": "\u00e9"}, 18446744073709551616, {"a": Infinity}, null]"#;
    let shapes = vec![
        Shape::Dot,
        Shape::Line(2),
        Shape::Pair(3, 0.1),
        Shape::Square { side: -4 },
    ];
    let flat = Flat {
        scores: [("a".to_owned(), f64::INFINITY)].into(),
    };
    assert_eq!(
        read::<Record>(text),
        [(1, shapes, [(-5, 'é')].into(), Id(1 << 64), flat, ())]
    );
}

#[test]
fn a_whole_float_fits_an_integer_in_every_format() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Row {
        label: Option<i64>,
    }
    let folder = Folder::new();
    let table = |cell| {
        Csv::<(u8, Option<i64>)>::open(folder.put("a.csv", format!("n;label\n0;{cell}\n")))
            .unwrap()
            .pipeline()
    };
    for (text, label) in [
        ("1.0", Some(1)),
        ("null", None),
        ("NaN", None),
        ("0.0", Some(0)),
        ("-2.00", Some(-2)),
        ("1e+15", Some(10i64.pow(15))),
        ("3.000000000000000000e+00", Some(3)),
        ("9007199254740993.0", Some((1 << 53) + 1)),
    ] {
        assert_eq!(
            read::<Row>(&format!("{{\"label\":{text}}}")),
            [Row { label }]
        );
        assert_eq!(all(table(text)), [(0, label)]);
    }
    assert_eq!(all(table("2,0")), [(0, Some(2))]);
    for text in ["1.5", "1e30", "Infinity"] {
        assert_mentions(&error::<Row>(&format!("{{\"label\":{text}}}")), &["i64"]);
        assert_mentions(&error_of(table(text)), &["i64"]);
    }
    assert_mentions(&error::<u8>("256.0"), &["256", "u8"]);
    for text in ["1.000", "1,000"] {
        assert_mentions(&error_of(table(text)), &["thousands"]);
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Member {
        json: (Vec<Option<u8>>, f32),
    }
    let shard = WebDataset::open(folder.put("a.tar", tar([("a.json", "[[1.0, NaN], Infinity]")])));
    let member: Member = all(shard.unwrap().pipeline())[0].decode().unwrap();
    assert_eq!(member.json, (vec![Some(1), None], f32::INFINITY));
}

#[test]
fn a_lone_surrogate_is_a_bad_sample_that_says_so() {
    for text in [
        r#""cut \ud83d""#,
        r#""\udcb2 x""#,
        r#""\ud83d\n""#,
        r#""\ud83d\u0041""#,
    ] {
        for first in ["0", "NaN"] {
            let error = error::<Value>(&format!("1\n[{first}, {text}]\n"));
            assert_mentions(&error, &["line 2", "lone surrogate"]);
            assert_eq!(error.kind(), ErrorKind::BadSample);
        }
    }
    assert_eq!(read::<String>(r#""\ud83d\ude00""#), ["😀"]);
}
