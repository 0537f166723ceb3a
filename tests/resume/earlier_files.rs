//! Checkpoints over lists of files that today's rule would refuse or change.
//!
//! The earlier rule's own code wrote the fixtures. Never change one, its data, or its pipeline.

use feedrail::PackedDataset;
use feedrail::formats::{
    Array, Csv, Files, JsonLines, Megatron, Select, TokenWidth, TokenWriter, Tokens,
};
use feedrail::prelude::*;
use tempfile::TempDir;

use crate::common::*;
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

#[test]
fn tokens_and_arrays_go_on_over_a_list_that_is_now_another() {
    let folder = folder_of("a/train.bin b/train.bin b/val.bin", WITH_DEFAULT);
    let tokens = Tokens::open(training_files(&folder), TokenWidth::U16).unwrap();
    let windows = tokens.vocabulary(99).unwrap().windows_every::<u32>(2, 1);
    let (part, _) = windows.unwrap().split(0.8, 7).unwrap();
    let lane = |lane| feedrail::ok(part.clone().lane(lane).shuffle().pipeline());
    let lanes = feedrail::lanes(2, Rank::default(), lane).unwrap();
    assert_continues("files-default-windows", lanes);

    let tokens = Tokens::open(training_files(&folder), TokenWidth::U16).unwrap();
    let documents = tokens.unmapped().documents::<u32>(25).unwrap();
    assert_continues(
        "files-default-documents",
        documents.shuffle().repeat().pipeline(),
    );

    let folder = folder_of("a/train.idx b/train.idx b/test.idx", WITH_DEFAULT);
    let rows = Array::<u8>::open(training_files(&folder))
        .unwrap()
        .unmapped();
    let batches = rows.shuffle().repeat().batches(2);
    assert_continues("files-default-array", batches.map(Tensor::into_vec));
}

#[test]
fn so_do_megatrons_documents_and_the_rows_that_are_packed_from_them() {
    let folder = folder_of("a/LICENSE b/LICENSE", WITH_DEFAULT);
    for (name, first) in [("a/train", 0), ("b/train", 50)] {
        let mut writer = TokenWriter::create(folder.path().join(name), TokenWidth::U16).unwrap();
        for n in 0..9 {
            writer.write(&vec![first + n; 1 + n as usize % 4]).unwrap();
        }
        writer.finish().unwrap();
    }
    let corpus = Megatron::open(folder.path())
        .unwrap()
        .vocabulary(99)
        .unwrap();
    let windows = corpus.tokens().windows::<u32>(3).unwrap();
    assert_continues(
        "files-default-megatron",
        windows.shuffle().repeat().pipeline(),
    );

    let documents = corpus.documents::<u32>().unwrap();
    let lengths = Vec::from_iter((0..documents.len()).map(|n| documents.load(n).unwrap().len()));
    let rows = PackedDataset::new(documents, lengths, 5, 99).unwrap();
    let rows = rows.global_batch(2).shuffle().repeat().pipeline();
    assert_continues(
        "files-default-packed",
        rows.map(|row| row.tokens().to_vec()),
    );
}

#[test]
fn a_run_goes_on_with_the_extensions_that_it_knew() {
    for (name, files) in [
        ("zip", "0.jsonl.zip a.jsonl"),
        ("zip-twins", "a.jsonl a.jsonl.zip"),
    ] {
        let folder = folder_of(files, "");
        assert_continues(
            &format!("files-{name}"),
            lines(folder.path()).epochs(3).pipeline(),
        );
    }
    let folder = folder_of("a.ds", "");
    std::fs::write(folder.path().join("a.ds.index"), 13u64.to_le_bytes()).unwrap();
    let tokens = Tokens::open(folder.path(), TokenWidth::U16).unwrap();
    let windows = tokens.windows::<u32>(2).unwrap().shuffle().repeat();
    assert_continues("files-datatrove", windows.pipeline());
}

#[test]
fn files_may_be_appended_to_a_list_that_is_refused_or_now_another() {
    type Build = fn(Files) -> feedrail::ResumablePipeline<u8>;
    let sources: [(&str, Build); 3] = [
        ("jsonl", |files| {
            lines(files).epochs(2).pipeline().boxed_resumable()
        }),
        ("jsonl", |files| {
            let records = lines(files).indexed().unwrap();
            records.shuffle().epochs(2).pipeline().boxed_resumable()
        }),
        ("bin", |files| {
            let windows = Tokens::open(files, TokenWidth::U16)
                .unwrap()
                .windows::<u8>(1);
            let ids = windows.unwrap().map(|ids| ids[0]);
            ids.shuffle().epochs(2).pipeline().boxed_resumable()
        }),
    ];
    for (end, build) in sources {
        for readme in [TWO_CONFIGS, WITH_DEFAULT] {
            let names = ["a/0", "b/0", "b/1"].map(|name| format!("{name}.{end}"));
            let folder = folder_of(&names.join(" "), readme);
            let paths = names.map(|name| folder.path().join(name));
            let named = |count| build(Files::from_paths(&paths[..count]).unwrap());
            let listed = || build(Files::find(folder.path()).unwrap());
            let (mut first, mut expected, mut second, mut third) =
                (named(2), named(3), listed(), listed());
            take(&mut first, 7);
            let refusal = second.restore(&first.checkpoint()).unwrap_err();
            assert_mentions(&refusal, &["allow_appended_files"]);
            let saved = first.checkpoint().allow_appended_files();
            expected.restore(&saved).unwrap();
            second.restore(&saved).unwrap();
            assert_eq!(take(&mut second, 20), take(&mut expected, 20));
            third.restore(&second.checkpoint()).unwrap();
            let rest = all(third);
            assert_eq!((rest.len(), rest), (2 * 36 - 27, all(expected)));
        }
    }
}

#[test]
fn weights_and_indices_for_todays_list_are_not_applied_to_another() {
    let folder = folder_of("a/train.jsonl b/train.jsonl", WITH_DEFAULT);
    let named = Files::from_paths(["a", "b"].map(|name| folder.path().join(name))).unwrap();
    for is_weighted in [false, true] {
        let build = |files: Files| {
            let records = lines(files).indexed().unwrap();
            let len = records.len();
            match is_weighted {
                true => records.weighted(vec![1.0; len]).unwrap().pipeline(),
                false => records
                    .sampler(move |_, _| (0..len).rev().collect())
                    .pipeline(),
            }
        };
        let saved = build(named.clone()).checkpoint();
        let refusal = build(training_files(&folder)).restore(&saved).unwrap_err();
        assert_mentions(&refusal, &["Files::from_paths"]);
    }
}

#[test]
fn a_run_goes_on_over_the_files_that_their_names_once_gave_it() {
    for (names, split, today) in [
        ("fraudTest.jsonl fraudTrain.jsonl", None, None),
        ("sample_submission.jsonl train.jsonl", None, None),
        ("a_train.jsonl train_on_dev.jsonl", Some("train"), None),
        ("a.json data_dictionary.json", None, Some(12)),
        (
            "training_data.jsonl training_data_test.jsonl",
            Some("train"),
            Some(12),
        ),
    ] {
        let folder = folder_of(names, "");
        // A list's identity has only its names and sizes, so this is the stored run's.
        let named = Files::from_paths(names.split(' ').map(|name| folder.path().join(name)));
        let mut stored = lines(named.unwrap()).shuffle().pipeline();
        take(&mut stored, 7);
        let open = || {
            let files = Files::find(folder.path()).unwrap();
            let files = split.map_or(files.clone(), |name| files.split(name).unwrap());
            lines(files).shuffle().pipeline()
        };
        let fresh = open().blocking().collect::<Result<Vec<_>, _>>();
        assert_eq!(fresh.ok().map(|rows| rows.len()), today, "{names}");
        let mut restored = open();
        restored.restore(&stored.checkpoint()).unwrap();
        assert_eq!(all(restored), all(stored), "{names}");
    }
}
