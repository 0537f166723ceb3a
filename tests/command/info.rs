use std::path::PathBuf;

use arrow_array::{Float32Array, Int32Array};
use serde_json::json;

use crate::cargo::{check_program, failed, succeeded};
use crate::common::*;
use crate::run::*;
use crate::samples::*;

#[test]
fn it_gives_configs_splits_sizes_and_the_types_that_files_state() {
    let folder = Folder::new();
    let config = |name| {
        format!(
            "{{config_name: {name}, data_files: [{{split: train, path: {name}/a*}}, {{split: extra, path: {name}/b*}}]}}"
        )
    };
    folder.put(
        "README.md",
        format!("---\nconfigs: [{}, {}]\n---\n", config("en"), config("de")),
    );
    let table = |rows: i32| {
        let (ids, scores) = (
            Int32Array::from_iter_values(0..rows),
            Float32Array::new_null(rows as usize),
        );
        parquet(vec![("id", column(ids)), ("score", column(scores))], 9)
    };
    for (name, rows) in [
        ("en/a1", 20),
        ("en/a2", 5),
        ("en/b", 3),
        ("de/a", 1),
        ("de/b", 1),
    ] {
        folder.put(format!("{name}.parquet"), table(rows));
    }
    let found = report("info", folder.path(), &[], 0);
    let size = |rows| table(rows).len();
    assert_eq!(
        (&found["format"], &found["configs"], &found["config"]),
        (&json!("Parquet"), &json!(["en", "de"]), &json!("en"))
    );
    let splits = json!([
        { "name": "train", "files": 2, "bytes": size(20) + size(5), "records": 25 },
        { "name": "extra", "files": 1, "bytes": size(3), "records": 3 },
    ]);
    assert_eq!((&found["splits"], &found["records"]), (&splits, &json!(28)));
    let columns = json!([{ "name": "id", "type": "i32", "has_nulls": false }, { "name": "score", "type": "f32", "has_nulls": true }]);
    assert_eq!(found["columns"], columns);
    let text = succeeded(run("info", folder.path(), &["--config", "de"]));
    assert_mentions(
        &text,
        &[
            "records     2",
            "pub score: Option<f32>,",
            ".config(\"de\")?.split(\"train\")?",
        ],
    );
    assert_mentions(
        &refused(run("stats", folder.path(), &[])),
        &["\"de\"", "--config NAME"],
    );
}

#[test]
fn a_null_beyond_the_sample_is_known_from_the_footer() {
    let ids = Int32Array::from_iter((0..9000).map(Some).chain([None]));
    let folder = Folder::new();
    let found = report(
        "info",
        folder.put("a.parquet", parquet(vec![("id", column(ids))], 5000)),
        &[],
        0,
    );
    assert!(
        found["sampled"].as_u64() < Some(9000) && found["columns"][0]["has_nulls"] == true,
        "{found}"
    );
}

#[test]
fn classes_that_are_named_like_splits_stay_classes() {
    let folder = Folder::new();
    let classes = ["ant", "bee", "cat", "dog", "elk", "test_tube", "train"];
    for name in classes {
        folder.put(format!("{name}/a.jpg"), jpeg(0));
    }
    let found = report("info", folder.path(), &[], 0);
    assert_eq!(found["classes"]["label"], json!(classes));
    assert_eq!(
        (&found["splits"], &found["records"]),
        (&json!([]), &json!(7))
    );
}

#[test]
fn it_prints_what_it_knows_of_data_that_it_cannot_read() {
    let folder = Folder::new();
    let output = run("info", folder.put("a.jsonl", "{\"a\" 1}\n{\"a\" 2}\n"), &[]);
    assert_mentions(
        &String::from_utf8_lossy(&output.stdout),
        &["JSON", "bytes       16"],
    );
    assert_mentions(&failed(output), &["line 1"]);
}

#[test]
fn the_program_for_each_kind_of_data_compiles() {
    let folder = Folder::new();
    let names = [
        "type",
        "self",
        "",
        "_",
        "1st",
        "a b",
        "a-b",
        "a_b",
        "größe",
        "名前",
        "\"]\n*/ {x}\\",
        "\u{202e}",
        "Option",
    ];
    let odd = serde_json::Map::from_iter(
        names.map(|name| (name.to_owned(), json!({ "item": [{ name: 1 }] }))),
    );
    let mixed = [
        json!({ "a": 1, "b": null, "c": [], "d": {} }),
        json!({ "a": "x", "e": [1, 2.5, null] }),
    ];
    let members = [
        ("0.jpg", jpeg(0)),
        ("0.wav", wav(9)),
        ("0.cls", b"1".into()),
        ("0.meta.json", b"{\"a\": 1}".into()),
    ];
    folder.put("images/a/0.jpg", jpeg(0));
    folder.put("images/b/0.jpg", jpeg(0));
    let cases: [(PathBuf, &[&str]); 17] = [
        (folder.put("odd \"{x}.jsonl", lines([odd.into()])), &[]),
        (folder.put("mixed.jsonl", lines(mixed)), &[]),
        (
            folder.put("lists.jsonl", "[{\"a\": 1}]\n[]\n[]\n"),
            &["--as-written"],
        ),
        (
            folder.put("wrapped.json", "{\"data\": [{\"a\": 1}, null]}"),
            &["--field", "data"],
        ),
        (
            folder.put("a.csv", "1'2\n3'x\n"),
            &[
                "--delimiter",
                "'",
                "--without-header",
                "fn,\"",
                "--encoding",
                "latin1",
            ],
        ),
        (folder.put("a.txt", "a line"), &[]),
        (folder.put("a.tar", tar(members)), &[]),
        (folder.put("a.bin", [1, 0, 2, 0]), &["--dtype", "u16"]),
        (
            folder.put("a.npy", npy(1, "'<f2'", false, "(1,)", &[0, 0])),
            &[],
        ),
        (folder.put("a.wav", wav(9)), &[]),
        (folder.path().join("images"), &["--background", "9,9,9"]),
        (folder.path().join("images/a/*"), &[]),
        (fixture("kinds.parquet"), &[]),
        (fixture("fields/json.parquet"), &[]),
        (fixture("saved"), &[]),
        (fixture("arrays/named/two.safetensors"), &[]),
        (fixture("arrays/megatron/int32"), &[]),
    ];
    let mut all = "#![deny(unused_imports, nonstandard_style)] fn main() {}\n".to_owned();
    for (index, (path, flags)) in cases.into_iter().enumerate() {
        let found = report("info", &path, flags, 0);
        let program = found["program"].as_str().unwrap();
        assert!(index > 1 || succeeded(run("info", path, flags)).ends_with(program));
        all += &format!("mod case{index} {{\n{program}}}\n");
    }
    assert_mentions(
        &all,
        &[
            "pub wav: feedrail::audio::Clip,",
            "pub cls: i64,",
            "pub e: Option<Vec<Option<f64>>>,",
        ],
    );
    succeeded(check_program(&all));
}

#[test]
fn classes_are_found_in_a_lone_split_and_are_not_lost_in_silence() {
    let folder = Folder::new();
    folder.put("train/cat/a.jpg", jpeg(0));
    folder.put("train/dog/a.jpg", jpeg(9));
    let found = report("info", folder.path(), &[], 0);
    assert_eq!(found["classes"]["label"], json!(["cat", "dog"]));

    folder.put("val/dog/a.jpg", jpeg(99));
    let warning = run("stats", folder.path(), &[]).stderr;
    assert_mentions(
        &String::from_utf8_lossy(&warning),
        &["train, validation", "--split NAME"],
    );
}

#[test]
fn the_program_reads_the_arrays_for_training() {
    let folder = Folder::new();
    let names = ["x_test", "x_train", "y_test", "y_train"];
    let arrays = (0..).zip(names).map(|(at, name)| {
        (
            name.to_owned(),
            json!({ "dtype": "U8", "shape": [2], "data_offsets": [2 * at, 2 * at + 2] }),
        )
    });
    let header = serde_json::Value::Object(arrays.collect()).to_string();
    let len = (header.len() as u64).to_le_bytes();
    let path = folder.put("a.safetensors", [&len, header.as_bytes(), &[0; 8]].concat());
    let found = report("info", path, &[], 0);
    assert_mentions(&found["program"], &["x_train.zip(y_train)"]);
}

#[test]
fn a_column_of_nulls_is_called_null_once() {
    let folder = Folder::new();
    let text = succeeded(run("info", folder.put("a.csv", "a,b\n1,\n2,\n"), &[]));
    assert_mentions(&text, &["b  null\n"]);
}
