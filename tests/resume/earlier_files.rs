//! Checkpoints over lists of files that today's rule would refuse or change.
//!
//! The earlier rule's own code wrote the fixtures. Never change one, its data, or its pipeline.

use feedrail::formats::{Array, Csv, Files, JsonLines, Select, TokenWidth, Tokens};
use feedrail::prelude::*;
use tempfile::TempDir;

use crate::released::assert_continues;

const TWO_CONFIGS: &str = "---
configs:
- {config_name: a, data_dir: a}
- {config_name: b, data_dir: b}
---";
const WITH_DEFAULT: &str = "---
configs:
- {config_name: a, data_dir: a}
- {config_name: default, data_dir: b}
---";

/// A folder in which each file has 12 numbers of its own, in the format of its name.
fn folder_of(names: &str, readme: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("README.md"), readme).unwrap();
    for (name, first) in names.split(' ').zip((0u8..).step_by(20)) {
        let numbers = first..first + 12;
        let lines = String::from_iter(numbers.clone().map(|number| format!("{number}\n")));
        let bytes = match name.rsplit('.').next().unwrap() {
            "bin" => numbers.flat_map(|number| [number, 0]).collect(),
            "idx" => [0, 0, 8, 1, 0, 0, 0, 12]
                .into_iter()
                .chain(numbers)
                .collect(),
            "csv" => format!("x\n{lines}").into_bytes(),
            _ => lines.into_bytes(),
        };
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}

fn training_files(folder: &TempDir) -> Files {
    Files::find(folder.path()).unwrap().split("train").unwrap()
}

fn lines(files: impl feedrail::formats::IntoFiles) -> JsonLines<u8> {
    JsonLines::open(files).unwrap()
}

#[test]
fn a_reader_goes_on_over_a_list_that_is_refused() {
    for (name, files) in [
        ("splits", "test.jsonl train.jsonl _temporary/a.jsonl"),
        ("half", "a-00000-of-00004.jsonl a-00002-of-00004.jsonl"),
        ("sets", "a-00000-of-00001.jsonl a-00000-of-00002.jsonl"),
        ("twins", "a.jsonl a.ndjson"),
        ("weak", "a.jsonl b.json c.jsonl"),
        ("delta", "_delta_log/0.json part-0.jsonl part-1.jsonl"),
    ] {
        let folder = folder_of(files, "");
        let reader = lines(folder.path()).epochs(2);
        assert_continues(&format!("files-{name}"), reader.pipeline());
    }
    let folder = folder_of("a/train.jsonl a/test.jsonl b/train.jsonl", TWO_CONFIGS);
    let reader = lines(training_files(&folder)).shuffle().repeat();
    assert_continues("files-configs", reader.pipeline());
}

#[test]
fn a_reader_goes_on_over_a_list_that_is_now_another() {
    let folder = folder_of("data/0.jsonl meta/info.json meta/tasks.jsonl", "");
    assert_continues("files-lerobot", lines(folder.path()).pipeline());
    let folder = folder_of("a/train.jsonl a/test.jsonl b/train.jsonl", WITH_DEFAULT);
    let reader = || lines(training_files(&folder)).shuffle();
    assert_continues("files-default", reader().repeat().pipeline());
    let lanes = feedrail::lanes(3, Rank::default(), |lane| {
        feedrail::ok(reader().lane(lane).pipeline())
    });
    assert_continues("files-default-lanes", lanes.unwrap());
}

#[test]
fn tensors_go_on_over_their_own_list() {
    for (name, readme) in [("refused", TWO_CONFIGS), ("default", WITH_DEFAULT)] {
        let folder = folder_of("a/train.csv a/test.csv b/train.csv", readme);
        let table = Csv::open(training_files(&folder)).unwrap().epochs(3);
        let batches = table.tensors(2, Select::<u8>::column("x")).unwrap();
        let name = format!("files-{name}-tensors");
        assert_continues(&name, batches.map(Tensor::into_vec));
    }
}

#[test]
fn records_go_on_over_their_own_list() {
    for (name, readme) in [("refused", TWO_CONFIGS), ("default", WITH_DEFAULT)] {
        let folder = folder_of("a/train.jsonl a/test.jsonl b/train.jsonl", readme);
        let indexed = lines(training_files(&folder)).indexed().unwrap();
        let (part, _) = indexed.map(u32::from).split(0.8, 7).unwrap();
        let plan = part.shuffle().repeat();
        assert_continues(&format!("files-{name}-indexed"), plan.pipeline());

        let loaded = lines(training_files(&folder)).loaded(1 << 20).unwrap();
        let loaded = std::sync::Arc::new(loaded);
        let lane = |lane| feedrail::ok(loaded.clone().lane(lane).shuffle().pipeline());
        let lanes = feedrail::lanes(2, Rank::default(), lane).unwrap();
        assert_continues(&format!("files-{name}-loaded"), lanes);
    }
}

#[test]
fn tokens_and_arrays_go_on_over_a_list_that_is_refused() {
    let folder = folder_of("train.bin val.bin", "");
    let tokens = Tokens::open(folder.path(), TokenWidth::U16).unwrap();
    let windows = tokens.windows::<u32>(2).unwrap().shuffle().repeat();
    assert_continues("files-tokens", windows.pipeline());

    let folder = folder_of("test.idx train.idx", "");
    let rows = Array::<u8>::open(folder.path()).unwrap().shuffle().repeat();
    assert_continues("files-array", rows.batches(2).map(Tensor::into_vec));
}
