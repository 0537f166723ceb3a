//! Files that are one JSON array.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use feedrail::formats::object_store::{ObjectStoreExt, memory::InMemory};
use feedrail::formats::{Files, JsonLines};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Rng};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::common::child::{child, child_case, passes};
use crate::common::effort::rounds;
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

fn open<T: DeserializeOwned + Send + 'static>(path: impl AsRef<Path>) -> JsonLines<T> {
    JsonLines::open(path).unwrap()
}

#[track_caller]
pub fn read<T: DeserializeOwned + Send + 'static>(text: &str) -> Vec<T> {
    all(open(Folder::new().put("a.json", text)).pipeline())
}

#[track_caller]
pub fn error<T: DeserializeOwned + Send + 'static>(text: &str) -> feedrail::Error {
    error_of(open::<T>(Folder::new().put("a.json", text)).pipeline())
}

fn rows(count: u64) -> Vec<Value> {
    Vec::from_iter((0..count).map(|n| json!({ "n": n, "text": "é \"],[{\\", "list": [[n], {}] })))
}

/// The same array, saved in many ways.
fn spellings(rows: &[Value]) -> Vec<Vec<u8>> {
    let (line, pretty) = (json!(rows).to_string(), format!("{:#}", json!(rows)));
    let each = Vec::from_iter(rows.iter().map(Value::to_string));
    let texts = [
        format!("{line}\n"),
        format!("\u{feff}{}", pretty.replace('\n', "\r\n")),
        pretty.replace('\n', "\r"),
        format!("{}{pretty}\n\n", "\n".repeat(600)),
        format!("[{}]", each.join(",\n")),
        format!("[{}\n]", each.join("\n,")),
        format!("[\n{},\n]", each.join(",\n")),
    ];
    let packed = [gzip(&line), zstd(&pretty), utf16(&line)];
    texts
        .map(String::into_bytes)
        .into_iter()
        .chain(packed)
        .collect()
}

#[test]
fn an_array_gives_its_elements_however_it_was_saved() {
    let folder = Folder::new();
    for bytes in spellings(&rows(3)) {
        let path = folder.put("a.json", bytes);
        assert_eq!(
            assert_resumes_everywhere(|| open::<Value>(&path).pipeline()),
            rows(3)
        );
        let loaded = open::<Value>(&path).loaded(1 << 20).unwrap();
        assert_eq!(all(loaded.pipeline()), rows(3));
    }
}

#[test]
fn each_element_is_in_one_block_and_one_lane() {
    // Other tests could use up the 20 warnings of this kind that a process keeps.
    if child_case().is_none() {
        return drop(passes(&mut child("blocks")));
    }
    let folder = Folder::new();
    let sorted = |mut rows: Vec<Value>| {
        rows.sort_by_key(|row| row["n"].as_u64());
        rows
    };
    for bytes in spellings(&rows(20)) {
        let array = open::<Value>(folder.put("a.json", bytes));
        for (count, bytes) in [(1, 7), (2, 100), (7, 1 << 20), (50, 9)] {
            let cut = array.clone().block_bytes(bytes).shuffle();
            for shards in [cut, array.clone()] {
                let lanes = lanes_of(count).into_iter();
                let shares = lanes.flat_map(|lane| all(shards.clone().lane(lane).pipeline()));
                assert_eq!(sorted(shares.collect()), rows(20), "{count} lanes");
            }
        }
        let ranks = (0..3).map(|rank| {
            array
                .clone()
                .shard_exactly_once(Rank::new(rank, 3).unwrap())
        });
        assert_eq!(
            sorted(ranks.flat_map(|share| all(share.pipeline())).collect()),
            rows(20)
        );
        let share = array
            .shard_exactly_once(Rank::new(1, 2).unwrap())
            .block_bytes(200)
            .shuffle();
        assert_eq!(
            assert_resumes_everywhere(|| share.clone().pipeline()).len(),
            10
        );
    }
    assert_mentions(
        &feedrail::warnings().concat(),
        &["is one JSON array, so it cannot be cut"],
    );
}

#[test]
fn an_array_in_an_object_store_is_streamed_and_indexed() {
    let (store, rows) = (Arc::new(InMemory::new()), rows(3000));
    for text in [json!(rows).to_string(), format!("{:#}", json!(rows))] {
        futures::executor::block_on(store.put(&"a.json".into(), text.into())).unwrap();
        let array =
            JsonLines::<Value>::open(Files::in_store(store.clone(), "a.json").unwrap()).unwrap();
        let mut shuffled = all(array.clone().shuffle().pipeline());
        shuffled.sort_by_key(|row| row["n"].as_u64());
        assert!(shuffled == rows && all(array.clone().pipeline()) == rows);
        assert!(all(array.indexed().unwrap().pipeline()) == rows);
    }
}

pub fn random_value(rng: &mut Rng, depth: u32) -> Value {
    let text = |rng: &mut Rng| {
        let pieces = [
            "\"", "\\", ",", "[", "]", "{", "}", "\n", "é😀", "NaN", "1.0",
        ];
        let text =
            String::from_iter((0..rng.range(0..6)).map(|_| pieces[rng.range(0..pieces.len())]));
        // Some cross the end of the reader's buffer.
        text.repeat(if rng.range(0..150) == 0 { 9000 } else { 1 })
    };
    match rng.range(0..if depth == 0 { 5 } else { 7 }) {
        0 => [json!(null), json!(true), json!(u64::MAX)][rng.range(0..3)].clone(),
        1 => json!(rng.range(-99..99)),
        2 => json!(f64::from(rng.range(-99..99)) / 8.0),
        3 | 4 => json!(text(rng)),
        5 => (0..rng.range(0..4))
            .map(|_| random_value(rng, depth - 1))
            .collect(),
        _ => (0..rng.range(0..4))
            .map(|_| (text(rng), random_value(rng, depth - 1)))
            .collect(),
    }
}

#[test]
fn any_array_that_serde_json_writes_comes_back() {
    let (folder, mut rng) = (Folder::new(), Rng::new(5));
    for case in 0..300 {
        let mut values = vec![json!({})];
        values.extend((0..rng.range(0..12)).map(|_| random_value(&mut rng, 3)));
        let text = match case % 2 {
            0 => json!(values).to_string(),
            _ => format!("{:#}", json!(values)),
        };
        let array = open::<Value>(folder.put(format!("{case}.json"), text));
        assert!(all(array.clone().pipeline()) == values, "case {case}");
        assert!(
            all(array.indexed().unwrap().pipeline()) == values,
            "case {case}"
        );
    }
}

#[test]
fn changed_json_is_taken_or_refused_as_serde_json_does() {
    let (folder, mut rng, mut taken) = (Folder::new(), Rng::new(6), 0);
    for case in 0..rounds(1500) {
        let mut text = random_value(&mut rng, 3).to_string().into_bytes();
        let at = rng.range(0..text.len());
        text[at] = b"\"\\,:[]{} 1e"[rng.range(0..11)];
        // `NaN` makes the whole record go through the lenient parser. A `Value` has it as null.
        let within = |first: &str| [b"[\n[", first.as_bytes(), b",", &text, b"],\n1]"].concat();
        let expected = serde_json::from_slice::<Vec<Value>>(&within("null")).ok();
        taken += u64::from(expected.is_some());
        for first in ["null", "NaN"] {
            let records = open::<Value>(folder.put("a.json", within(first))).pipeline();
            let found = records.into_iter().collect::<Result<Vec<_>, _>>().ok();
            assert!(found == expected, "case {case}: {}", text.escape_ascii());
        }
    }
    assert!((rounds(200)..rounds(1300)).contains(&taken), "{taken}");
}

#[test]
fn lines_of_arrays_stay_records() {
    let (folder, long) = (Folder::new(), json!(rows(3000)));
    for first in [json!(rows(1)), json!([]), json!([1, 2]), long.clone()] {
        let lines = open::<Value>(folder.put("a.json", format!("{first}\n\n[3]\n")));
        assert!(all(lines.clone().pipeline()) == [first.clone(), json!([3])]);
        assert_eq!(all(lines.block_bytes(999).shuffle().pipeline()).len(), 2);
    }
    for bad in ["[1, 2", "[{\"a\": \"x,", &long.to_string()] {
        let lines = open::<Value>(folder.put("b.json", format!("{bad}\n[3]\n")));
        assert_eq!(
            all(lines.max_record_bytes(99).pipeline().skip_errors(1)),
            [json!([3])]
        );
    }
}

#[test]
fn the_record_type_decides_what_a_list_on_the_only_line_is() {
    type Object = BTreeMap<String, u8>;
    assert_eq!(read::<u8>("[1, 2]"), [1, 2]);
    assert_eq!(read::<Vec<u8>>("[1, 2.0]"), [[1, 2]]);
    assert_eq!(read::<Vec<u8>>("[[1], [2]]"), [[1], [2]]);
    assert_eq!(read::<Vec<Object>>("[{\"a\": 1}, {}]\n").len(), 1);
    assert_eq!(read::<Object>("[{\"a\": 1}, {}]\n").len(), 2);
    assert_eq!(
        read::<Object>("[]").len() + read::<Value>("[\n]\n").len(),
        0
    );
    assert_eq!(read::<Value>("[]").len(), 0);
    assert_eq!(read::<Vec<u8>>("[]").len(), 1);
    assert_eq!(read::<Value>("[\"a\", \"b\", \"c\"]"), ["a", "b", "c"]);
    let line = all(open::<Value>(Folder::new().put("a.jsonl", "[1, 2]\n")).pipeline());
    assert_eq!(line, [json!([1, 2])]);
}

#[test]
fn a_bad_element_is_named_and_only_damage_that_hides_others_is_fatal() {
    let folder = Folder::new();
    let path = folder.put("a.json", "[\n [1],\n [\n  2,\n  \"x\"\n ],\n [3],\n [4");
    let lists = || open::<Vec<u8>>(&path).pipeline();
    let place = ["a.json, line 3", "column 5 of the record's line 3"];
    assert_mentions(&error_of(lists()), &place);
    assert_mentions(&error_of(lists().skip_errors(1)), &["line 8", "cut short"]);
    assert_eq!(
        assert_resumes_everywhere(|| lists().skip_errors(2)),
        [[1], [3]]
    );
    let indexed = open::<Vec<u8>>(&path).indexed().unwrap();
    assert_mentions(&indexed.load(1).unwrap_err(), &place);
    assert_mentions(&indexed.load(3).unwrap_err(), &["cut short"]);
    assert_eq!(error::<u8>("[1, 300]").place().unwrap().offset(), Some(4));

    for (text, cause) in [
        ("[\n{\"a\": 1,\n{\"a\": 2}\n]", "do not match"),
        ("[\n{\"a\": 1}},\n{\"a\": 2}\n]", "do not match"),
        ("[\n{\"a\": \"x},\n{\"a\": 2}\n]", "do not match"),
        ("[\n1\n]\n[\n2\n]", "follows the end"),
    ] {
        let error = error::<Value>(text);
        assert_mentions(&error, &[cause]);
        assert_eq!(error.kind(), ErrorKind::Source);
    }
    let limited = open::<Vec<u8>>(&path).max_record_bytes(5).pipeline();
    assert_mentions(&error_of(limited), &["line 3", "max_record_bytes"]);
}

#[test]
fn an_array_that_is_cut_anywhere_ends_with_a_bad_sample() {
    let element = r#"{"a": [-1.5e+3, true, "é\u00e9\\"], "b": [NaN, -Infinity, -2.5E-1, null]}"#;
    for line_break in ["", "\n"] {
        let text = format!("[{line_break}{element},{line_break}{element}]");
        let folder = Folder::new();
        for len in 1..text.len() {
            let path = folder.put("a.json", &text.as_bytes()[..len]);
            let (records, error) = until_error(&mut open::<Value>(path).pipeline());
            let whole = usize::from(len > element.len() + line_break.len() + 1);
            assert_mentions(&error, &["cut short"]);
            assert_eq!(
                (records.len(), error.kind()),
                (whole, ErrorKind::BadSample),
                "{len}"
            );
        }
    }
}
