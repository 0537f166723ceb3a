//! A field reads the same from every format.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray,
    StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{Field, Schema};
use feedrail::formats::{Arrow, Csv, JsonLines, Parquet, WebDataset};
use feedrail::{ErrorKind, Rng};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::common::effort::{offsets, rounds};
use crate::common::*;
use crate::samples::*;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Row {
    byte: u8,
    long: i128,
    float: f32,
    flag: bool,
    text: String,
    maybe_byte: Option<u8>,
    maybe_text: Option<String>,
    list: Vec<f32>,
    maybe_list: Option<Vec<Option<u8>>>,
    pair: [u8; 2],
    words: Vec<String>,
    turn: Turn,
    turns: Vec<Turn>,
    counts: BTreeMap<String, u8>,
    side: Option<Side>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
struct Turn {
    role: Option<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
enum Side {
    Left,
    Named(Turn),
}

/// A column of these values, of the type that a writer would infer.
fn typed(values: &[Value]) -> ArrayRef {
    let all = values.iter();
    match values.iter().find(|value| !value.is_null()) {
        Some(Value::Bool(_)) => column(BooleanArray::from_iter(all.map(Value::as_bool))),
        Some(Value::String(_)) => column(StringArray::from_iter(all.map(Value::as_str))),
        Some(Value::Number(_)) if !values.iter().any(Value::is_f64) => {
            column(Int64Array::from_iter(all.map(Value::as_i64)))
        }
        Some(Value::Number(_)) => column(Float64Array::from_iter(all.map(Value::as_f64))),
        Some(Value::Array(_)) => {
            let lists = Vec::from_iter(all.map(|list| list.as_array().unwrap().clone()));
            let (items, lens) = (typed(&lists.concat()), lists.iter().map(Vec::len));
            let field = Field::new("item", items.data_type().clone(), true);
            column(ListArray::new(
                field.into(),
                OffsetBuffer::from_lengths(lens),
                items,
                None,
            ))
        }
        Some(Value::Object(first)) => {
            let member =
                |name: &String| typed(&Vec::from_iter(all.clone().map(|each| each[name].clone())));
            let members = Vec::from_iter(first.keys().map(|name| (&**name, member(name))));
            column(StructArray::try_from(members).unwrap())
        }
        _ => column(StringArray::new_null(values.len())),
    }
}

pub fn arrow(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// What each format gives for a row that has `value` in the column `name`.
fn from_every_format(name: &str, value: &Value) -> Vec<(&'static str, feedrail::Result<Row>)> {
    let folder = Folder::new();
    let cell = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let quoted = cell.replace('"', "\"\"");
    let stored = typed(std::slice::from_ref(value));
    let as_json = column(StringArray::from(vec![value.to_string()]));
    let marks = HashMap::from([("ARROW:extension:name".to_owned(), "arrow.json".to_owned())]);
    let field = Field::new(name, as_json.data_type().clone(), true).with_metadata(marks);
    let as_json = RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![as_json]).unwrap();

    macro_rules! first {
        ($reader:ty, $file:expr, $bytes:expr) => {
            <$reader>::open(folder.put($file, $bytes))
                .unwrap()
                .pipeline()
                .blocking_next()
                .unwrap()
        };
    }
    let batch = RecordBatch::try_from_iter([(name, stored.clone())]).unwrap();
    let member = first!(WebDataset, "a.tar", tar([(format!("0.{name}"), &cell)]));
    vec![
        (
            "JSON",
            first!(JsonLines<Row>, "a.json", format!("{{{name:?}: {value}}}")),
        ),
        (
            "Python's JSON",
            first!(
                JsonLines<Row>,
                "b.json",
                format!("{{\"n\": NaN, {name:?}: {value}}}")
            ),
        ),
        (
            "CSV",
            first!(Csv<Row>, "a.csv", format!("id,{name}\nx,\"{quoted}\"\n")),
        ),
        ("tar", member.unwrap().decode()),
        (
            "Parquet",
            first!(Parquet<Row>, "a.parquet", parquet(vec![(name, stored)], 9)),
        ),
        ("Arrow", first!(Arrow<Row>, "a.arrow", arrow(&batch))),
        (
            "a JSON column",
            first!(Arrow<Row>, "b.arrow", arrow(&as_json)),
        ),
    ]
}

#[test]
fn a_field_reads_the_same_from_every_format() {
    let user = || Turn {
        role: Some("user".into()),
    };
    macro_rules! cases {
        ($($name:literal: $value:tt => $field:ident: $expected:expr,)*) => {
            [$(($name, json!($value), Row { $field: $expected, ..Row::default() })),*]
        };
    }
    let cases = cases![
        // Numbers.
        "byte": 7 => byte: 7,
        "byte": 7.0 => byte: 7,
        "byte": "7" => byte: 7,
        "byte": true => byte: 1,
        "long": "-18446744073709551617.00" => long: -(1 << 64) - 1,
        "float": 3 => float: 3.0,
        "float": 0.1 => float: 0.1,
        "float": "-inf" => float: f32::NEG_INFINITY,
        "flag": 1 => flag: true,
        "flag": "True" => flag: true,
        "text": 7 => text: "7".into(),
        "text": 0.5 => text: "0.5".into(),
        "text": "007" => text: "007".into(),
        // Nulls.
        "maybe_byte": null => maybe_byte: None,
        "maybe_byte": "NA" => maybe_byte: None,
        "maybe_text": "NA" => maybe_text: Some("NA".into()),
        "maybe_list": null => maybe_list: None,
        "list": null => list: vec![],
        // Names.
        "Maybe_Byte": 7 => maybe_byte: Some(7),
        "maybe-byte": 7 => maybe_byte: Some(7),
        "turn": {"Role": "user"} => turn: user(),
        "turn": {"ROLE": "other", "role": "user"} => turn: user(),
        "turns": [{"Role": "user"}] => turns: vec![user()],
        // Lists, and JSON inside a value.
        "list": [1, 2] => list: vec![1.0, 2.0],
        "list": "[1, 2.5]" => list: vec![1.0, 2.5],
        "list": "[ 1.  -2.5]" => list: vec![1.0, -2.5],
        "list": "4 7" => list: vec![4.0, 7.0],
        "maybe_list": [1.0, null] => maybe_list: Some(vec![Some(1), None]),
        "maybe_list": "[1. nan]" => maybe_list: Some(vec![Some(1), None]),
        "pair": [1, 2] => pair: [1, 2],
        "words": "['a b' 'c']" => words: vec!["a b".into(), "c".into()],
        "turn": "{\"Role\": \"user\"}" => turn: user(),
        "turns": "[{'role': 'user'}]" => turns: vec![user()],
        "counts": {"a": 1.0} => counts: [("a".into(), 1)].into(),
        "side": "Left" => side: Some(Side::Left),
        "side": {"Named": {"Role": "user"}} => side: Some(Side::Named(user())),
    ];
    for (name, value, expected) in cases {
        for (format, row) in from_every_format(name, &value) {
            let row = row.map_err(|error| error.to_string());
            assert_eq!(row, Ok(expected.clone()), "{name}: {value} from {format}");
        }
    }
}

#[test]
fn a_value_that_does_not_fit_is_a_bad_sample_from_every_format() {
    for (name, value, part) in [
        ("byte", json!(256), "u8"),
        ("byte", json!(1.5), "u8"),
        ("byte", json!("seven"), "seven"),
        ("byte", json!(null), "u8"),
        ("byte", json!([1]), "u8"),
        ("long", json!(1e19), "i128"),
        ("float", json!(1e300), "range|f32"),
        ("float", json!("-1e39"), "f32"),
        ("list", json!([1.0, 1e300]), "range|f32"),
        ("flag", json!(2), "bool"),
        ("pair", json!([1, 2, 3]), "length 3|`]`|trailing"),
        ("pair", json!([1]), "length 1"),
        ("list", json!("[0 1 ... 9]"), "numpy"),
        ("words", json!("a b"), "a b"),
        ("words", json!("[a b]"), "expected a value"),
        ("turn", json!(null), "Turn"),
        ("side", json!("Up"), "Up"),
    ] {
        for (format, row) in from_every_format(name, &value) {
            let case = format!("{name}: {value} from {format}");
            let error = row.expect_err(&case);
            let message = error.to_string();
            assert_eq!(error.kind(), ErrorKind::BadSample, "{case}: {message}");
            assert!(
                part.split('|').any(|part| message.contains(part)),
                "{case}: {message}"
            );
            assert!(
                format.ends_with("JSON") || message.contains(name),
                "{case}: {message}"
            );
        }
    }
}

#[test]
fn lists_are_read_as_pandas_saves_them_in_a_table() {
    #[derive(Debug, Deserialize)]
    #[allow(dead_code)]
    struct Printed {
        floats: Vec<f64>,
        grid: [[u8; 2]; 2],
        words: Vec<String>,
        flags: Vec<bool>,
        boxed: Vec<Option<f32>>,
        arrays: Vec<Vec<u8>>,
        turns: Vec<Turn>,
        pair: (u8, Vec<u8>),
    }
    let rows = all(Csv::<Printed>::open(fixture("fields/printed.csv"))
        .unwrap()
        .pipeline());
    assert_eq!(
        format!("{rows:?}"),
        r#"[Printed { floats: [1.0, NaN, -2.5e-9], grid: [[0, 1], [2, 3]], words: ["a b", "it's\u{a0}", "\"\\\n"], flags: [true, false], boxed: [Some(0.5), None, Some(2.0)], arrays: [[1], [2, 3]], turns: [Turn { role: Some("user") }], pair: (1, [2]) }]"#
    );
}

/// Reads each text as a cell.
fn cells<T: DeserializeOwned>(texts: impl Iterator<Item: AsRef<[u8]>>) -> Vec<Option<T>> {
    let members = texts
        .enumerate()
        .map(|(key, text)| (format!("{key}.x"), text));
    let folder = Folder::new();
    let samples = all(WebDataset::open(folder.put("a.tar", tar(members)))
        .unwrap()
        .pipeline());
    Vec::from_iter(
        samples
            .iter()
            .map(|sample| Some(sample.decode::<(T,)>().ok()?.0)),
    )
}

#[test]
fn a_printed_list_that_is_cut_anywhere_is_a_bad_sample() {
    let text =
        r#"[{'é\xa0': [1. -2e-05 nan], "b": (True,)}, array([None], dtype=object), np.int8(3)]"#;
    let cut = offsets(1..text.len()).map(|len| &text.as_bytes()[..len]);
    assert!(cells::<Vec<Value>>(cut).iter().all(Option::is_none));
    let whole = json!([{"é\u{a0}": [1.0, -2e-5, null], "b": [true]}, [null], 3]);
    assert_eq!(json!(cells::<Vec<Value>>([text].iter())[0]), whole);
}

/// A random value, and a way in which Python might print it.
fn printed(rng: &mut Rng, depth: u32) -> (Value, String) {
    match rng.range(0..if depth == 0 { 4 } else { 6 }) {
        0 => [(json!(null), "None".into()), (json!(true), "True".into())][rng.range(0..2)].clone(),
        1 => {
            let number = rng.range(-99..99);
            (json!(number), number.to_string())
        }
        2 => {
            let number = f64::from(rng.range(-99..99)) / 8.0;
            (json!(number), format!("{number:e}"))
        }
        3 => {
            let pieces = [
                ("'", "\\'"),
                ("\"", "\""),
                ("\\", "\\\\"),
                ("\0", "\\x00"),
                ("], é", "], é"),
            ];
            let chosen = (0..rng.range(0..4)).map(|_| pieces[rng.range(0..pieces.len())]);
            let (text, escaped): (String, String) = chosen.unzip();
            (json!(text), format!("'{escaped}'"))
        }
        4 => {
            let (value, text) = printed(rng, depth - 1);
            (json!({ "k": value }), format!("{{'k': {text}}}"))
        }
        _ => {
            let items = (0..rng.range(0..4)).map(|_| printed(rng, depth - 1));
            let (values, texts): (Vec<_>, Vec<_>) = items.unzip();
            (
                json!(values),
                format!("[{}]", texts.join([", ", " ", "\n  "][rng.range(0..3)])),
            )
        }
    }
}

#[test]
fn any_printed_value_comes_back_and_no_change_to_it_panics() {
    let mut rng = Rng::new(25);
    let cases = (0..rounds(3000)).map(|_| printed(&mut rng, 3));
    let (values, texts): (Vec<_>, Vec<_>) = cases
        .map(|(value, text)| (Some(vec![value]), format!("[{text}]").into_bytes()))
        .unzip();
    assert_eq!(cells::<Vec<Value>>(texts.iter()), values);

    let changed = texts.into_iter().map(|mut text| {
        let at = rng.range(0..text.len());
        text[at] = b"\"'\\,:[](){} x\xff"[rng.range(0..14)];
        text
    });
    let refused = cells::<Vec<Value>>(changed)
        .into_iter()
        .filter(Option::is_none);
    assert!(refused.count() as u64 > rounds(1500));
}
