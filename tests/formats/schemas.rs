//! What the schemas of Parquet, Arrow and CSV files mean for their rows, alone and together.

use std::collections::BTreeMap;

use arrow_array::builder::{Int64Builder, MapBuilder, StringBuilder, UnionBuilder};
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{
    ArrayRef, Date32Array, DurationMillisecondArray, Float64Array, Int64Array, RecordBatch,
    StructArray, Time32SecondArray, TimestampMicrosecondArray, TimestampMillisecondArray,
    TimestampNanosecondArray,
};
use feedrail::formats::{Arrow, Csv, Files, JsonLines, Parquet, Select};
use feedrail::prelude::*;
use feedrail::{Bytes, ErrorKind};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::common::*;
use crate::fields::arrow;
use crate::samples::*;

fn open<T: DeserializeOwned + Send + 'static>(name: &str) -> Parquet<T> {
    Parquet::open(fixture("fields").join(name)).unwrap()
}

fn ones(name: &str) -> (&str, ArrayRef) {
    (name, column(Int64Array::from(vec![1])))
}

#[test]
fn a_time_has_the_unit_of_the_first_file_however_it_is_read() {
    const NOON: i64 = 1_709_294_400_000;
    let folder = Folder::new();
    let shards = [
        column(TimestampMicrosecondArray::from(vec![NOON * 1000])),
        column(TimestampNanosecondArray::from(vec![NOON * 1_000_000])),
        column(TimestampMillisecondArray::from(vec![NOON]).with_timezone("Asia/Tokyo")),
    ];
    for (number, times) in shards.into_iter().enumerate() {
        let nested = column(StructArray::try_from(vec![("at", times.clone())]).unwrap());
        let columns = vec![("at", times), ("visit", nested)];
        folder.put(format!("{number}.parquet"), parquet(columns, 9));
    }
    let table = Parquet::<Value>::open(folder.path()).unwrap();
    let row = json!({"at": NOON * 1000, "visit": {"at": NOON * 1000}});
    assert_eq!(table.clone().indexed().unwrap().load(2).unwrap(), row);
    assert_eq!(all(table.clone().pipeline()), vec![row.clone(); 3]);
    assert_eq!(all(table.shuffle().pipeline()), vec![row; 3]);

    let finer = column(TimestampNanosecondArray::from(vec![1]));
    folder.put("3.parquet", parquet(vec![("at", finer)], 9));
    let error = error_of(Parquet::<Value>::open(folder.path()).unwrap().pipeline());
    assert_mentions(
        &error,
        &["3.parquet", "\"at\"", "microseconds", "from_paths"],
    );
}

#[test]
fn times_maps_and_unions_fill_their_fields() {
    #[derive(Debug, Deserialize, PartialEq)]
    enum Amount {
        Count(u8),
        Weight(f32),
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Size {
        width: Option<u8>,
    }
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    map.keys().append_value("Width");
    map.values().append_value(3);
    map.append(true).unwrap();
    let (map, mut union) = (column(map.finish()), UnionBuilder::new_dense());
    union.append::<Int32Type>("Count", 1).unwrap();
    union.append::<Float64Type>("Weight", 0.5).unwrap();
    let batch = RecordBatch::try_from_iter([
        ("a", column(TimestampNanosecondArray::from(vec![-1]))),
        ("b", column(Date32Array::from(vec![365]))),
        ("c", column(Time32SecondArray::from(vec![3661]))),
        ("d", column(DurationMillisecondArray::from(vec![-1050]))),
        ("e", map.clone()),
        ("f", map),
        ("g", column(union.build().unwrap()).slice(1, 1)),
    ]);
    let folder = Folder::new();
    let path = folder.put("a.arrow", arrow(&batch.unwrap()));
    type Row = (
        String,
        String,
        String,
        String,
        BTreeMap<String, u8>,
        Size,
        Amount,
    );
    let (a, b, c, d, e, f, g) = all(Arrow::<Row>::open(path).unwrap().pipeline()).remove(0);
    assert_eq!(
        [a, b, c, d],
        [
            "1969-12-31T23:59:59.999999999",
            "1971-01-01",
            "01:01:01",
            "-PT1.050s"
        ]
    );
    assert_eq!((e["Width"], f.width, g), (3, Some(3), Amount::Weight(0.5)));
}

#[test]
fn classes_that_are_numbered_differently_are_an_error_however_they_are_read() {
    let table = |column| open::<Value>("classes-*.parquet").columns([column]);
    let folder = Folder::new();
    for number in 0..2 {
        let file = std::fs::File::open(fixture(&format!("fields/classes-{number}.parquet")));
        let reader = ParquetRecordBatchReaderBuilder::try_new(file.unwrap()).unwrap();
        let schema = reader.schema().clone();
        let batch = reader.build().unwrap().next().unwrap().unwrap();
        folder.put(
            format!("classes-{number}.arrow"),
            arrow(&batch.with_schema(schema).unwrap()),
        );
    }
    let saved = |column| {
        Arrow::<Value>::open(folder.path())
            .unwrap()
            .columns([column])
    };
    let last_rank = Rank::new(1, 2).unwrap();
    for path in ["tree", "boxes.kinds"] {
        assert_eq!(table("id").classes(path).unwrap(), ["oak", "elm"]);
        assert_eq!(saved("id").classes(path).unwrap(), ["oak", "elm"]);
    }
    let (select, indexed) = (Select::<u8>::column("tree"), table("tree").indexed());
    for error in [
        error_of(
            open("classes-*.parquet")
                .tensors(2, select.clone())
                .unwrap(),
        )
        .to_string(),
        error_of(
            Arrow::open(folder.path())
                .unwrap()
                .tensors(2, select)
                .unwrap(),
        )
        .to_string(),
        indexed.map_or_else(
            |error| error.to_string(),
            |rows| rows.load(1).unwrap_err().to_string(),
        ),
        saved("tree").memory_mapped().unwrap_err().to_string(),
        error_of(table("tree").shuffle().pipeline()).to_string(),
        error_of(table("tree").shard(last_rank).pipeline()).to_string(),
    ] {
        assert_mentions(
            &error,
            &["classes-0", "classes-1", "0 is \"elm\" here", "tree"],
        );
    }
    let error = error_of(table("boxes").pipeline());
    assert_mentions(&error, &["boxes.kinds", "classes"]);
    assert_eq!(error.kind(), ErrorKind::Source);
    assert_eq!(all(table("id").pipeline()).len(), 2);
    let named = open::<(u8, String)>("classes-1.parquet").columns(["tree"; 2]);
    assert_eq!(all(named.pipeline()), [(0, "elm".into())]);
    assert_mentions(
        &table("id").classes("id").unwrap_err(),
        &["\"id\"", "ClassLabel"],
    );
}

#[test]
fn an_option_that_no_file_has_a_column_for_is_an_error() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Row {
        #[serde(alias = "key")]
        id: u8,
        #[serde(default)]
        note: Option<String>,
        #[serde(alias = "mark")]
        score: Option<u8>,
    }
    let folder = Folder::new();
    let put = |file: &str, names: &[&str]| {
        let columns = names.iter().map(|name| ones(name)).collect();
        folder.put(format!("{file}.parquet"), parquet(columns, 9));
        let cells = vec!["1"; names.len()].join(",");
        folder.put(
            format!("{file}.csv"),
            format!("{}\n{cells}\n", names.join(",")),
        );
    };
    let table = || {
        Parquet::<Row>::open(folder.path().join("*.parquet"))
            .unwrap()
            .pipeline()
    };
    let text = || {
        Csv::<Row>::open(folder.path().join("*.csv"))
            .unwrap()
            .pipeline()
    };
    put("a", &["id", "scores"]);
    put("c", &["key", "other"]);
    for error in [error_of(table()), error_of(text())] {
        assert_mentions(&error, &["no file has", "\"scores\"", "#[serde(default)]"]);
        assert_eq!(error.kind(), ErrorKind::Source);
    }
    put("b", &["id", "Mark"]);
    for rows in [all(table()), all(text())] {
        assert_eq!(
            Vec::from_iter(rows.iter().map(|row| row.score)),
            [None, Some(1), None]
        );
    }
}

#[test]
fn a_misspelled_option_in_a_nested_struct_is_an_error() {
    #[derive(Debug, Deserialize)]
    #[allow(dead_code)]
    struct Row {
        user: Option<User>,
    }
    #[derive(Debug, Deserialize)]
    #[allow(dead_code)]
    struct User {
        agee: Option<u8>,
    }
    let folder = Folder::new();
    let user = column(StructArray::try_from(vec![ones("age")]).unwrap());
    let files = Files::find(folder.put("a.parquet", parquet(vec![("user", user)], 9))).unwrap();
    let error = error_of(Parquet::<Row>::open(files).unwrap().pipeline());
    assert_mentions(&error, &["`user.agee`", "[\"age\"]"]);
}

#[test]
fn a_column_of_json_is_read_as_any_type() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Chat {
        turns: Vec<Turn>,
        note: String,
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Turn {
        role: String,
        weight: Option<u8>,
    }
    let turn = |role: &str, weight| Turn {
        role: role.into(),
        weight,
    };
    let chat = |turns, note: &str| Chat {
        turns,
        note: note.into(),
    };
    assert_eq!(
        all(open::<Chat>("json.parquet").pipeline()),
        [
            chat(vec![turn("user", Some(1)), turn("tool", None)], "nine"),
            chat(vec![], "9")
        ]
    );
    let values = all(open::<Value>("json.parquet").pipeline());
    assert_eq!(
        (&values[0]["turns"][1]["args"], &values[1]["note"]),
        (&json!({"n": 2}), &json!(9))
    );
}

#[test]
fn duckdbs_own_types_give_their_text() {
    const KEY: &str = "00112233-4455-4677-8899-aabbccddeeff";
    assert_eq!(
        all(open::<Value>("duckdb.parquet").pipeline()),
        [json!({"key": KEY, "keys": [KEY], "args": {"n": 2}})]
    );
    let (key, keys, args) =
        all(open::<(String, Vec<Bytes>, String)>("duckdb.parquet").pipeline()).remove(0);
    assert_eq!(
        (&*key, &keys[0][..3], &*args),
        (KEY, &[0, 0x11, 0x22][..], "{\"n\": 2}")
    );
}

#[test]
fn an_integer_of_128_bits_hides_no_other_column() {
    let table = |column| open::<Value>("int128.parquet").columns([column]).pipeline();
    assert_eq!(all(table("id")), [json!({"id": 1}), json!({"id": 2})]);
    assert_mentions(&error_of(table("wide")), &["\"wide\"", "Int128"]);
}

#[test]
fn an_array_of_two_dimensions_is_a_list_of_lists() {
    let rows = open::<([[f32; 3]; 2], Vec<Vec<u8>>)>("media.parquet").columns(["grid", "grid"]);
    let expected = (
        [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]],
        vec![vec![1, 2, 3], vec![4, 5, 6]],
    );
    assert_eq!(all(rows.pipeline()), [expected]);
}

#[test]
fn an_image_that_is_only_a_path_says_so() {
    #[derive(Debug, Deserialize)]
    struct Row<B> {
        photo: Photo<B>,
    }
    #[derive(Debug, Deserialize)]
    struct Photo<B> {
        bytes: B,
    }
    for error in [
        error_of(open::<Row<Bytes>>("media.parquet").pipeline()),
        error_of(open::<Row<Vec<u8>>>("media.parquet").pipeline()),
    ] {
        assert_mentions(&error, &["\"photo\"", "only the path \"cats/1.png\""]);
        assert_eq!(error.kind(), ErrorKind::BadSample);
    }
    let rows = all(open::<Row<Option<Bytes>>>("media.parquet").pipeline());
    assert_eq!(rows[0].photo.bytes, None);
}

#[test]
fn a_float_that_is_nan_is_none_unless_its_field_is_a_float() {
    let folder = Folder::new();
    let nan = column(Float64Array::from(vec![f64::NAN]));
    let path = folder.put("a.parquet", parquet(vec![("x", nan)], 9));
    let rows = Parquet::<(Option<u8>, Option<f32>, Option<String>)>::open(path).unwrap();
    let rows = all(rows.columns(["x"; 3]).pipeline());
    assert_eq!(format!("{rows:?}"), "[(None, Some(NaN), None)]");
}

#[test]
fn a_struct_needs_one_of_its_fields_in_some_file_and_not_in_each() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Added {
        later: Option<u8>,
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Absent {
        #[serde(default)]
        other: u8,
    }
    fn read<T: DeserializeOwned + Send + 'static>(
        folder: &Folder,
    ) -> [feedrail::Result<Vec<T>>; 4] {
        let files = |pattern| folder.path().join(pattern);
        [
            Parquet::open(files("*.parquet"))
                .unwrap()
                .pipeline()
                .into_iter()
                .collect(),
            Arrow::open(files("*.arrow"))
                .unwrap()
                .pipeline()
                .into_iter()
                .collect(),
            Csv::open(files("*.csv"))
                .unwrap()
                .pipeline()
                .into_iter()
                .collect(),
            JsonLines::open(files("*.jsonl"))
                .unwrap()
                .pipeline()
                .into_iter()
                .collect(),
        ]
    }
    let folder = Folder::new();
    for (file, name) in [("a", "first"), ("b", "later"), ("c", "first")] {
        let batch = RecordBatch::try_from_iter([ones(name)]).unwrap();
        folder.put(format!("{file}.parquet"), parquet(vec![ones(name)], 9));
        folder.put(format!("{file}.arrow"), arrow(&batch));
        folder.put(format!("{file}.csv"), format!("{name}\n1\n"));
        folder.put(format!("{file}.jsonl"), json!({ name: 1 }).to_string());
    }
    for rows in read::<Added>(&folder) {
        assert_eq!(
            rows.unwrap(),
            [None, Some(1), None].map(|later| Added { later })
        );
    }
    for rows in read::<Absent>(&folder) {
        assert_mentions(&rows.unwrap_err(), &["[\"other\"]", "[\"first\"]"]);
    }
}

#[test]
fn times_in_one_file_and_plain_numbers_in_another_are_an_error() {
    let times = column(TimestampMillisecondArray::from(vec![1000]));
    for pair in [[times.clone(), ones("").1], [ones("").1, times]] {
        let folder = Folder::new();
        for (name, values) in ["a.parquet", "b.parquet"].into_iter().zip(pair) {
            let nested = column(StructArray::try_from(vec![("at", values.clone())]).unwrap());
            folder.put(
                name,
                parquet(vec![("at", values), ("visit", nested), ones("n")], 9),
            );
        }
        let table = |column| {
            Parquet::<Value>::open(folder.path())
                .unwrap()
                .columns([column])
        };
        for column in ["at", "visit"] {
            let error = error_of(table(column).pipeline());
            assert_mentions(&error, &["a.parquet", "b.parquet", "\"at\"", "no unit"]);
        }
        assert_eq!(all(table("n").pipeline()).len(), 2);
    }
}
