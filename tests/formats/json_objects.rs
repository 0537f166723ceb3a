//! JSON objects that span lines, and objects that hold the list of records.

use feedrail::formats::JsonLines;
use feedrail::{ErrorKind, Rng};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::effort::{offsets, rounds};
use crate::common::*;
use crate::json::{error, random_value, read};
use crate::samples::*;
use crate::ways::{every_way, in_any_order};

#[derive(Debug, PartialEq, Deserialize)]
struct Row {
    text: Option<String>,
    label: Option<u8>,
}

fn rows() -> Vec<Value> {
    Vec::from_iter((0..3).map(|n| json!({ "text": "é \"}{\\", "label": n, "tags": [{ "k": 1 }] })))
}

fn open(folder: &Folder, name: &str, bytes: impl AsRef<[u8]>) -> JsonLines<Value> {
    JsonLines::open(folder.put(name, bytes)).unwrap()
}

#[test]
fn each_object_is_a_record_however_many_lines_it_has() {
    let (folder, each) = (Folder::new(), Folder::new());
    let pretty = Vec::from_iter(rows().iter().map(|row| format!("{row:#}")));
    for (index, text) in pretty.iter().enumerate() {
        each.put(format!("{index}.json"), text);
    }
    assert_eq!(
        every_way(JsonLines::<Value>::open(each.path()).unwrap()),
        rows()
    );
    assert_eq!(
        all(JsonLines::<Row>::open(each.path()).unwrap().pipeline())[2].label,
        Some(2)
    );
    let texts = [
        pretty.join("\n"),
        pretty.concat().replace('\n', "\r\n"),
        format!("\u{feff}{}\n", pretty.join("\n\u{feff}")),
        String::from_iter(rows().iter().map(Value::to_string)),
        String::from_iter(
            rows()
                .iter()
                .map(|row| row.to_string().replace(',', ",\n ") + "\n"),
        ),
    ];
    for (index, text) in texts.iter().enumerate() {
        assert_eq!(
            every_way(open(&folder, &format!("{index}.jsonl"), text)),
            rows()
        );
    }
    assert_eq!(
        in_any_order(open(&folder, "a.json.gz", gzip(&texts[0]))),
        rows()
    );

    let bad = error::<Row>("{\n \"label\": 1\n}\n{\n \"label\": -1\n}\n");
    assert_mentions(&bad, &["line 4", "the record's line 2"]);
    assert_eq!(bad.kind(), ErrorKind::BadSample);
    assert_mentions(&error::<Value>(&pretty.join(",\n")), &["`[` and `]`"]);
}

#[test]
fn a_first_line_that_is_cut_leaves_the_others_as_lines() {
    let folder = Folder::new();
    for first in [
        "{",
        "{\"a\": 1,",
        "{\"a\":",
        "{\"a\": [",
        "{\"a\": \"x",
        "{}{}",
    ] {
        let lines = open(
            &folder,
            "a.jsonl",
            format!("{first}\n{{\"a\": 2}}\n{{\"a\": 3}}\n"),
        );
        assert_eq!(
            all(lines.pipeline().skip_errors(1)),
            [json!({ "a": 2 }), json!({ "a": 3 })]
        );
    }
}

#[test]
fn a_list_in_an_object_is_read_by_its_field() {
    let folder = Folder::new();
    let wrapper = json!({ "about": { "data": [1] }, "data": rows(), "version": ["]"] });
    let page = |row: &Value| format!("{}\n", json!({ "data": [row], "next": "}" }));
    let pages = "{\"data\": []}\n".to_owned() + &String::from_iter(rows().iter().map(page));
    for (name, text) in [
        ("a", wrapper.to_string()),
        ("b", format!("{wrapper:#}")),
        ("c", pages),
    ] {
        assert_eq!(every_way(open(&folder, name, text).field("data")), rows());
    }
    let deep = open(
        &folder,
        "d",
        json!({ "reply": wrapper, "z": 1 }).to_string(),
    );
    assert_eq!(
        all(deep.clone().field("reply").field("data").pipeline()),
        rows()
    );
    assert_mentions(
        &error_of(deep.clone().field("data").pipeline()),
        &["\"data\"", "[\"reply\", \"z\"]"],
    );
    assert_mentions(
        &error_of(deep.field("reply").pipeline()),
        &["holds no list"],
    );
}

#[test]
fn without_the_field_the_error_names_it() {
    let wrapper = json!({ "about": [{ "year": 1 }], "data": rows(), "version": "1" });
    let long = json!({ "about": "x".repeat(70_000), "data": rows() });
    for text in [
        wrapper.to_string(),
        format!("{wrapper:#}"),
        long.to_string(),
    ] {
        assert_mentions(&error::<Row>(&text), &["`field(\"data\")`"]);
        assert_eq!(error::<Row>(&text).kind(), ErrorKind::Source);
    }
    let deep = json!({ "reply": wrapper }).to_string();
    assert_mentions(
        &error::<Row>(&deep),
        &["`field(\"reply\").field(\"data\")`"],
    );
    assert_mentions(
        &error::<String>("{\"words\": [\"a\"]}"),
        &["`field(\"words\")`"],
    );

    let thread = json!({ "label": 9, "replies": rows() });
    assert_eq!(read::<Row>(&format!("{thread:#}"))[0].label, Some(9));
}

#[test]
fn a_type_that_takes_any_object_does_not_take_a_wrapper_unasked() {
    let (folder, pages, chats) = (Folder::new(), Folder::new(), Folder::new());
    for (field, list) in [
        ("data", json!(rows())),
        ("questions", json!(rows())),
        ("rows", json!([[1], [2]])),
    ] {
        let wrapper = json!({ "about": "x".repeat(70_000), field: list, "tags": ["a", "b"] });
        for text in [wrapper.to_string(), format!("{wrapper:#}")] {
            let file = open(&folder, "a.json", text);
            let call = format!("`field({field:?})`");
            assert_mentions(&error_of(file.clone().pipeline()), &[&call, "as_written"]);
            assert_eq!(json!(all(file.clone().field(field).pipeline())), list);
            assert!(all(file.as_written().pipeline()) == [wrapper.clone()]);
        }
        assert!(all(open(&folder, "a.jsonl", wrapper.to_string()).pipeline()) == [wrapper]);
    }
    for name in ["a.json", "b.json"] {
        pages.put(name, json!({ "data": rows() }).to_string());
        chats.put(
            name,
            json!({ "messages": rows(), "data": [1, 2] }).to_string(),
        );
    }
    let values = |folder: &Folder| JsonLines::<Value>::open(folder.path()).unwrap().pipeline();
    assert_mentions(&error_of(values(&pages)), &["`field(\"data\")`"]);
    assert_eq!(all(values(&chats)).len(), 2);
}

#[test]
fn any_objects_that_serde_json_writes_come_back() {
    let (folder, mut rng) = (Folder::new(), Rng::new(8));
    for case in 0..rounds(300) {
        let mut value = || random_value(&mut rng, 3);
        let values = Vec::from_iter((0..=case % 4).map(|_| json!({ "a": value() })));
        let run = String::from_iter(values.iter().map(|value| format!("{value:#}")));
        let objects = open(&folder, "a.json", run).as_written();
        assert!(all(objects.pipeline()) == values, "case {case}");
        let wrapper = json!({ "before": value(), "list": values, "more": value() });
        let text = [wrapper.to_string(), format!("{wrapper:#}")];
        let list = open(&folder, "a.json", &text[case as usize % 2]).field("list");
        assert!(all(list.pipeline()) == values, "case {case}");
    }
}

#[test]
fn a_cut_inside_an_object_is_a_bad_sample() {
    let (folder, wrapper) = (
        Folder::new(),
        json!({ "about": "é", "data": rows(), "z": [1] }),
    );
    let one = format!("{:#}", rows()[0]);
    for (text, field) in [
        (wrapper.to_string(), true),
        (format!("{wrapper:#}"), true),
        (one, false),
    ] {
        for len in offsets(1..text.len()) {
            let cut = open(&folder, "a.json", &text.as_bytes()[..len]);
            let cut = if field { cut.field("data") } else { cut };
            let (records, error) = until_error(&mut cut.pipeline());
            assert!(rows().starts_with(&records), "{len}");
            assert_eq!(error.kind(), ErrorKind::BadSample, "{len}: {error}");
        }
    }
}

#[test]
fn records_that_have_none_of_a_structs_fields_are_an_error() {
    #[derive(Debug, Deserialize)]
    #[allow(dead_code)]
    struct Required {
        text: String,
    }
    let pages = format!("{}\n", json!({ "page": 0, "data": rows() })).repeat(2);
    for error in [error::<Row>(&pages), error::<Required>(&pages)] {
        assert_mentions(&error, &["`field(\"data\")`"]);
    }
    let folder = Folder::new();
    let open = |text: String| JsonLines::<Row>::open(folder.put("a.json", text)).unwrap();
    let by_index =
        |len| Value::from_iter((0..len).map(|n: u32| (n.to_string(), json!({ "label": 1 }))));
    let nested = json!([{ "row": { "label": 1 } }]);
    for (value, field) in [
        (
            json!({ "columns": ["text", "label"], "data": [["a", 1]] }),
            None,
        ),
        (by_index(3), None),
        (by_index(9000), None),
        (json!({ "rows": nested }), None),
        (json!({ "rows": nested }), Some("rows")),
        (nested, None),
    ] {
        let file = field
            .into_iter()
            .fold(open(value.to_string()), JsonLines::field);
        let error = error_of(file.clone().pipeline());
        assert_mentions(&error, &["none of the fields", "as_written"]);
        assert_eq!(error.kind(), ErrorKind::Source);
        assert_eq!(all(file.as_written().pipeline())[0].label, None);
    }
    for len in [1, 1000, 70_000] {
        let late = json!({ "about": "x".repeat(len), "label": 1 });
        let rows = all(open(format!("{{\"id\": 0}}\n{late}\n")).pipeline());
        assert_eq!((rows[0].label, rows[1].label), (None, Some(1)));
    }
}
