//! Folders and wildcards that would give held-out rows, too few rows, or rows twice.

use std::sync::Arc;

use arrow_array::Int64Array;
use feedrail::formats::object_store::{ObjectStoreExt, memory::InMemory};
use feedrail::formats::{
    Array, Arrow, Files, JsonLines, Parquet, Select, TextLines, TokenWidth, Tokens,
};
use feedrail::{Dataset, Rank, Rng};

use crate::common::effort::rounds;
use crate::common::*;
use crate::folders::{folder_of, read, refusal};
use crate::samples::*;

pub fn table(value: i64) -> Vec<u8> {
    parquet(vec![("x", column(Int64Array::from(vec![value])))], 9)
}

#[test]
fn a_folder_is_refused_with_the_cause_and_its_files_can_still_be_named() {
    let revisions = |cache: &str, digits| {
        let [old, new] = ["a", "b"].map(|digit| digit.repeat(digits));
        format!("{cache}/{old}/0.jsonl {cache}/{new}/0.jsonl")
    };
    for (names, causes) in [
        (
            "test.jsonl train.jsonl",
            &["\"test\", \"train\"", "Files::split"][..],
        ),
        ("testset.jsonl trainData.jsonl", &["\"test\", \"train\""]),
        (
            "corpus.jsonl my_corpus_val.jsonl",
            &["\"validation\"", "in none"],
        ),
        ("0.jsonl holdout/0.jsonl", &["\"test\"", "in none"]),
        ("a.jsonl a.jsonl.gz", &["a.jsonl.gz", "repeated"]),
        ("a.jsonl a.snappy.jsonl", &["a.snappy", "repeated"]),
        ("a.json.gz a.jsonl", &["a.json.gz", "repeated"]),
        ("a.jsonl b.json", &["b.json", "*.jsonl`"]),
        (
            "player_stats.json teams.json",
            &["player_stats.json", "*.json`"],
        ),
        ("0.jsonl split=test/0.jsonl", &["\"test\"", "in none"]),
        ("data/0.jsonl metadata/0.jsonl", &["metadata", "describe"]),
        (&revisions("snapshots", 40), &["two revisions"]),
        (&revisions("default/0.0.0", 16), &["two revisions"]),
        (
            "my-data-00000-of-00001.jsonl my-data-00000-of-00002.jsonl my-data-00001-of-00002.jsonl",
            &["two saved sets"],
        ),
        (
            "a-00000-of-00001-0123456789abcdef.jsonl a-00000-of-00001-fedcba9876543210.jsonl",
            &["two saved sets"],
        ),
        (
            "train-00000-of-00004.jsonl train-00002-of-00004.jsonl",
            &[
                "missing",
                "train-00001-of-00004.jsonl, train-00003-of-00004.jsonl;",
            ],
        ),
        (
            "c4.00000-of-01024.json.gz",
            &["c4.00001-of-01024.json.gz", "and more"],
        ),
        ("a_1_of_3.jsonl a_3_of_3.jsonl", &["a_2_of_3.jsonl;"]),
    ] {
        let folder = folder_of(names);
        assert_mentions(&refusal(folder.path()), causes);
        let named = names.split(' ').map(|name| folder.path().join(name));
        assert_eq!(read(Files::from_paths(named).unwrap()), names);
    }
    let folder = folder_of("a.txt b.md");
    let text = TextLines::open(folder.path()).unwrap().pipeline();
    assert_mentions(&error_of(text), &["b.md"]);
}

#[test]
fn data_of_another_format_is_not_left_out() {
    let folder = Folder::new();
    folder.put("a.parquet", table(1));
    for name in [
        "a.csv.gz",
        "labels.json",
        "metadata.csv",
        "notes.txt",
        "plot.png",
    ] {
        folder.put(name, "");
    }
    let rows = |pattern| {
        Parquet::<(i64,)>::open(folder.path().join(pattern))
            .unwrap()
            .pipeline()
    };
    assert_eq!(all(rows("")), [(1,)]);
    for name in ["b.csv", "b.jsonl", "b.json.gz", "more/a.arrow"] {
        let path = folder.put(name, "");
        assert_mentions(&error_of(rows("")), &[name, "/*.parquet`"]);
        assert_eq!(all(rows("**/*.parquet")), [(1,)]);
        std::fs::remove_file(path).unwrap();
    }
    folder.put("a.npy", npy(1, "'u1'", false, "(1,)", &[7]));
    let row = || Array::<u8>::open(folder.path()).unwrap().load(0);
    assert_eq!(*row().unwrap(), [7]);
    folder.put("b.npz", "");
    assert_mentions(&row().unwrap_err(), &["b.npz", "/*.npy`"]);
}

#[test]
fn names_that_only_look_like_those_are_read() {
    for names in [
        "a.jsonl the_test_of_time.jsonl",
        "a/0.jsonl b/0.jsonl.gz",
        "a-00001-of-00002.jsonl a-00002-of-00002.jsonl",
        "a-00000-of-00001.de.jsonl a-00000-of-00001.en.jsonl",
        "a/x-00000-of-00002.jsonl b/x-00001-of-00002.jsonl",
        "best-10-of-2020.jsonl top-10-of-50.jsonl",
        "meta/0.jsonl reviews/0.jsonl",
    ] {
        assert_eq!(read(folder_of(names).path()), names);
    }
    let folder = folder_of("a.txt CHANGELOG.md");
    let text = TextLines::open(folder.path()).unwrap().pipeline();
    assert_eq!(all(text), ["\"a.txt\""]);
}

#[test]
fn a_set_of_shards_is_read_only_if_it_is_whole_or_matched() {
    let mut rng = Rng::new(0);
    for _ in 0..rounds(300) {
        let (count, first) = (rng.range(2..7), rng.range(0..2));
        let start = ["data-", "a-b.", "x_"][rng.range(0..3)];
        let kept = (first..first + count).filter(|&number| number == 1 || rng.chance(0.8));
        let kept =
            Vec::from_iter(kept.map(|number| format!("{start}{number:05}-of-{count:05}.jsonl")));
        let (is_whole, names) = (kept.len() == count, kept.join(" "));
        let folder = folder_of(&names);
        assert_eq!(read(folder.path().join("*.jsonl")), names);
        match is_whole {
            true => assert_eq!(read(folder.path()), names),
            false => assert_mentions(&refusal(folder.path()), &["missing"]),
        }
    }
}

#[test]
fn a_saved_data_set_that_lacks_a_shard_is_refused() {
    let folder = Folder::new();
    for name in ["train/state.json", "train/data-00000-of-00002.arrow"] {
        folder.put(name, std::fs::read(fixture("saved").join(name)).unwrap());
    }
    let files = Files::find(folder.path()).unwrap().split("train").unwrap();
    let rows = || Arrow::<serde_json::Value>::open(files.clone()).unwrap();
    let sample = rows().memory_mapped().unwrap().load(0).unwrap_err();
    assert_mentions(&sample, &["data-00001-of-00002.arrow"]);
    assert_mentions(&error_of(rows().pipeline()), &["data-00001-of-00002.arrow"]);
}

#[test]
fn so_is_one_that_lacks_all_the_shards_of_a_split() {
    let (folder, saved) = (Folder::new(), fixture("saved/train"));
    for name in [
        "state.json",
        "data-00000-of-00002.arrow",
        "data-00001-of-00002.arrow",
    ] {
        folder.put(
            format!("test/{name}"),
            std::fs::read(saved.join(name)).unwrap(),
        );
    }
    folder.put("train/state.json", "{}");
    let rows = |files| Arrow::<serde_json::Value>::open(files).unwrap().pipeline();
    let files = Files::find(folder.path()).unwrap();
    assert!(!all(rows(files.split("test").unwrap())).is_empty());
    assert_mentions(&error_of(rows(files)), &["missing", "train"]);
}

#[test]
fn a_partition_is_no_split_for_its_value_alone() {
    let names = "env=dev/0.jsonl env=prod/0.jsonl";
    let folder = folder_of(names);
    assert_eq!(read(Files::find(folder.path()).unwrap()), names);
}

#[test]
fn data_with_no_split_in_any_name_is_train() {
    for (data, others) in [
        ("a.jsonl more/b.jsonl", "README.md train.py"),
        ("c4-00000-of-00001.jsonl", "stats.json"),
    ] {
        let folder = folder_of(&format!("{data} {others}"));
        let files = Files::find(folder.path()).unwrap();
        assert_eq!(read(files.split("train").unwrap()), data);
        assert_mentions(&files.split("test").unwrap_err(), &["no file"]);
    }
    for (names, named) in [
        ("a.jsonl test.jsonl", ""),
        ("data/extra-00000-of-00001.jsonl", ""),
        ("test/0.jsonl", "test"),
    ] {
        let folder = folder_of(names);
        let files = Files::find(folder.path().join(named)).unwrap();
        assert_mentions(&files.split("train").unwrap_err(), &["no file"]);
    }
}

#[test]
fn lerobots_descriptions_give_no_samples() {
    let folder = Folder::new();
    folder.put("data/chunk-000/file-000.parquet", table(1));
    folder.put("meta/episodes/chunk-000/file-000.parquet", table(2));
    folder.put("meta/tasks.parquet", table(3));
    folder.put("meta/info.json", "{}");
    for pattern in ["", "**/*.parquet"] {
        let rows = Parquet::<(i64,)>::open(folder.path().join(pattern)).unwrap();
        assert_eq!(all(rows.pipeline()), [(1,)]);
    }
}

#[test]
fn a_tables_log_is_found_from_any_pattern() {
    for (kind, log, data, patterns) in [
        (
            "Delta",
            "t/_delta_log/00.json",
            "t/part-0.parquet",
            "t t/*.parquet */*.parquet",
        ),
        (
            "Delta",
            "t/_delta_log/00.json",
            "t/y=1/part-0.parquet",
            "t/y=1 t/*/*.parquet",
        ),
        (
            "Iceberg",
            "t/metadata/00001-a.metadata.json",
            "t/data/y=1/00000-0-0f8fad5b-d9cb-469f-a165-70867728950e.parquet",
            "t t/data t/**/*.parquet t/data/y=1/*.parquet",
        ),
        (
            "Hudi",
            "t/.hoodie/hoodie.properties",
            "t/part-0.parquet",
            "t/*.parquet",
        ),
    ] {
        let (folder, store) = (Folder::new(), Arc::new(InMemory::new()));
        for name in [log, data, "other/part-0.parquet"] {
            folder.put(name, table(1));
            futures::executor::block_on(store.put(&name.into(), table(1).into())).unwrap();
        }
        let both = |pattern| {
            let local = Files::find(folder.path().join(pattern));
            let files = [local, Files::in_store(store.clone(), pattern)];
            files.map(|files| Parquet::<(i64,)>::open(files.unwrap()).unwrap().pipeline())
        };
        for rows in patterns.split(' ').flat_map(both) {
            assert_mentions(&error_of(rows), &[kind, "Files::from_paths"]);
        }
        for rows in [data, "other/*.parquet"].into_iter().flat_map(both) {
            assert_eq!(all(rows), [(1,)]);
        }
    }
}

#[test]
fn nothing_gives_a_sample_of_a_refused_list() {
    let folder = Folder::new();
    for split in ["train", "val"] {
        folder.put(format!("{split}.parquet"), table(1));
        folder.put(format!("{split}.jsonl"), "1\n");
        folder.put(format!("tokens/{split}.bin"), [7, 0]);
        folder.put(format!("{split}.npy"), npy(1, "'u1'", false, "(1,)", &[7]));
    }
    let rows = || Parquet::<(i64,)>::open(folder.path()).unwrap();
    let lines = || JsonLines::<u8>::open(folder.path()).unwrap();
    let tensors = |name| {
        Parquet::open(folder.path())
            .unwrap()
            .tensors(1, Select::<i64>::column(name))
    };
    let tokens = Tokens::open(folder.path().join("tokens"), TokenWidth::U16).unwrap();
    let array = Array::<u8>::open(folder.path()).unwrap();
    let errors = [
        error_of(rows().shuffle().pipeline()).into(),
        error_of(rows().shard(Rank::default()).pipeline()).into(),
        error_of(tensors("x").unwrap()).into(),
        tensors("y").err().unwrap().into(),
        rows().count_rows().unwrap_err().into(),
        rows().indexed().unwrap_err().into(),
        lines().indexed().unwrap().load(0).unwrap_err(),
        lines().loaded(99).unwrap().load(0).unwrap_err(),
        tokens.windows::<u32>(1).unwrap().load(0).unwrap_err(),
        tokens.documents::<u32>(7).unwrap().load(0).unwrap_err(),
        error_of(tokens.windows::<u32>(1).unwrap().in_order().batches(2)).into(),
        array.load(0).unwrap_err(),
        error_of(array.pipeline().skip_errors(9)).into(),
    ];
    for error in errors {
        assert_mentions(&error, &["\"train\", \"validation\""]);
    }
}

#[test]
fn only_a_run_that_has_read_the_whole_list_lifts_a_refusal() {
    let folder = folder_of("train.jsonl");
    let open = || JsonLines::<String>::open(folder.path()).unwrap().pipeline();
    let before = open().checkpoint().allow_appended_files();
    folder.put("val.jsonl", "\"val\"\n");
    for checkpoint in [before, open().checkpoint()] {
        let mut pipeline = open();
        assert!(pipeline.restore(&checkpoint).is_err());
        assert_mentions(&error_of(pipeline), &["mix the splits"]);
    }
    let named = Files::from_paths(Files::find(folder.path()).unwrap().paths()).unwrap();
    let named = JsonLines::<String>::open(named).unwrap().pipeline();
    let mut pipeline = open();
    pipeline.restore(&named.checkpoint()).unwrap();
    assert_eq!(all(pipeline), ["train.jsonl", "val"]);
    assert!(warned(&["files that it began with", "mix the splits"]));
}
