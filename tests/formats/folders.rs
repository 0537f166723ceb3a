//! Folders as other tools leave them: markers, descriptions, splits and partitions.

use std::collections::BTreeMap;

use arrow_array::{Float64Array, Int64Array};
use feedrail::formats::{
    Arrow, Csv, FileFormat, Files, IntoFiles, JsonLines, Parquet, Select, TextLines, TokenWidth,
    TokenWriter, Tokens,
};
use serde_json::{Value, json, value::RawValue};

use crate::common::*;
use crate::samples::*;

/// A folder in which each file holds its own name, as a line of JSON.
pub fn folder_of(names: &str) -> Folder {
    let folder = Folder::new();
    for name in names.split(' ') {
        let line = format!("{name:?}\n");
        folder.put(
            name,
            if name.ends_with(".gz") {
                gzip(line)
            } else {
                line.into()
            },
        );
    }
    folder
}

/// A list is refused only when it is read, if a checkpoint may go on over it.
pub fn refusal(files: impl IntoFiles) -> feedrail::Error {
    JsonLines::<String>::open(files).map_or_else(|error| error, |rows| error_of(rows.pipeline()))
}

pub fn read(files: impl IntoFiles) -> String {
    all(JsonLines::<String>::open(files).unwrap().pipeline()).join(" ")
}

#[test]
fn a_folder_gives_its_data_and_only_that() {
    for (data, others) in [
        (
            "_extra/_1.jsonl part-0.jsonl",
            "_SUCCESS _temporary/0/part-0.jsonl",
        ),
        (
            "part-00000",
            "_SUCCESS _committed_7 _started_7 _common_metadata x_$folder$ README.md",
        ),
        (
            "a/0.json.gz a/1.json.gz b/0.jsonl",
            "dataset_info.json metadata.json",
        ),
        (
            "0.json 1.json.gz",
            "dataset_infos.json 00000_stats.json manifest.json",
        ),
        ("state.json", "_SUCCESS"),
    ] {
        let folder = folder_of(&format!("{data} {others}"));
        assert_eq!(read(folder.path()), data);
    }
    let folder = folder_of("_SUCCESS _temporary/a.jsonl b.jsonl README.md LICENSE _metadata");
    assert_eq!(
        Files::find(folder.path()).unwrap().format().unwrap(),
        FileFormat::JsonLines
    );
    assert_eq!(read(folder.path().join("**/*.jsonl")), "b.jsonl");
    assert_eq!(read(folder.path().join("_temporary")), "_temporary/a.jsonl");
    let empty = TextLines::open(folder_of("_SUCCESS").path());
    assert_mentions(&empty.unwrap_err(), &["_SUCCESS", "no data"]);
}

#[test]
fn a_table_whose_log_says_which_files_count_is_refused() {
    for (log, name) in [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ] {
        let folder = folder_of(&format!("part-0.jsonl {log}"));
        assert_mentions(&refusal(folder.path()), &[name, "Files::from_paths"]);
        assert_eq!(read(folder.path().join("part-0.jsonl")), "part-0.jsonl");
    }
}

#[test]
fn a_checkpoint_goes_on_over_a_list_that_had_a_scratch_file() {
    let folder = folder_of("_temporary/a.jsonl b.jsonl");
    let old = || {
        Files::from_paths(["_temporary/a.jsonl", "b.jsonl"].map(|name| folder.path().join(name)))
    };
    let open = |files: feedrail::Result<Files>| {
        JsonLines::<String>::open(files.unwrap())
            .unwrap()
            .pipeline()
    };
    let mut first = open(old());
    take(&mut first, 1);
    let refusal = open(Files::find(folder.path())).restore(&first.checkpoint());
    assert_mentions(&refusal.unwrap_err(), &["Files::from_paths"]);
    let mut second = open(old());
    second.restore(&first.checkpoint()).unwrap();
    assert_eq!(all(second), ["b.jsonl"]);
}

#[test]
fn an_index_counts_as_tokens_only_in_a_list_that_is_taken_as_it_is() {
    let folder = Folder::new();
    let mut writer = TokenWriter::create(folder.path().join("a"), TokenWidth::U16).unwrap();
    writer.write(&[1, 2, 3]).unwrap();
    let index = writer.finish().unwrap().remove(0);
    let listed = Tokens::open_as_listed(folder.path(), TokenWidth::U16).unwrap();
    assert_eq!(listed.len() as u64, 3 + index.metadata().unwrap().len() / 2);
    assert_eq!(
        Tokens::open(folder.path(), TokenWidth::U16).unwrap().len(),
        3
    );
}

#[test]
fn a_folder_that_exists_is_not_a_pattern() {
    let folder = folder_of("[v2]/[a]/x.jsonl v/a/y.jsonl");
    assert_eq!(
        read(folder.path().join("[v2]/[a]/*.jsonl")),
        "[v2]/[a]/x.jsonl"
    );
    assert_eq!(read(folder.path().join("[uv]/[a]/*.jsonl")), "v/a/y.jsonl");
}

#[test]
fn splits_go_by_the_names_of_the_hub_and_nanogpt() {
    for (split, chosen, others) in [
        (
            "train",
            "data/train-00000-of-00002.jsonl data/train-00001-of-00002.jsonl",
            "data/test-00000-of-00001.jsonl",
        ),
        (
            "val",
            "data/validation-00000-of-00001.jsonl",
            "data/train-00000-of-00001.jsonl",
        ),
        (
            "validation",
            "dev/a.jsonl web_val_01.jsonl",
            "train.jsonl device.jsonl interval.jsonl",
        ),
        (
            "train",
            "train/test_tube.jsonl",
            "test/train_ticket.jsonl contraint.jsonl",
        ),
        (
            "train",
            "en/c4-train.00000-of-00001.json.gz",
            "en/c4-validation.00000-of-00001.json.gz",
        ),
        (
            "train_sft",
            "train_sft-00000-of-00001.jsonl",
            "train_gen-00000-of-00001.jsonl",
        ),
        (
            "train",
            "train-00000-of-00001.jsonl",
            "train_gen-00000-of-00001.jsonl",
        ),
        (
            "unsupervised",
            "unsupervised-00000-of-00001.jsonl",
            "train-00000-of-00001.jsonl",
        ),
        (
            "train",
            "train_test_split/train.jsonl",
            "train_test_split/test.jsonl",
        ),
        (
            "val",
            "training/web_val_0.jsonl",
            "training/web_train_0.jsonl training/prepare.py",
        ),
        ("train", "training/train/0.jsonl", "training/val/0.jsonl"),
        (
            "train",
            "train/train-00000-of-00001.jsonl",
            "test/train-00000-of-00001.jsonl",
        ),
        (
            "train",
            "dev/train-00000-of-00001.jsonl",
            "dev/test-00000-of-00001.jsonl",
        ),
        (
            "val",
            "val/test_tube/0.jsonl val/train/0.jsonl",
            "train/test_tube/0.jsonl train/train/0.jsonl",
        ),
        (
            "train",
            "train_sft-00000-of-00001.jsonl",
            "train_stats.json",
        ),
        ("test", "split=test/0.jsonl", "split=train/0.jsonl"),
        ("extra", "extra/0.jsonl", "train/0.jsonl extra/_SUCCESS"),
    ] {
        let folder = folder_of(&format!("{chosen} {others}"));
        let files = Files::find(folder.path()).unwrap();
        assert_eq!(read(files.split(split).unwrap()), chosen);
    }
    let folder = folder_of("en/train.jsonl en/test.jsonl de/train.jsonl");
    let english = Files::find(folder.path()).unwrap().split("en").unwrap();
    let mixed = refusal(english);
    assert_mentions(&mixed, &["mix the splits", "\"test\", \"train\""]);
    let folder = folder_of("test/train.jsonl test/val.jsonl");
    let files = Files::find(folder.path().join("test")).unwrap();
    assert_mentions(
        &files.split("test").unwrap_err(),
        &["\"train\", \"validation\""],
    );
    let named = Files::from_paths(files.paths()).unwrap();
    assert_eq!(read(named), "test/train.jsonl test/val.jsonl");
    let mixed = refusal(files);
    assert_mentions(&mixed, &["Files::split", "Files::from_paths"]);
}

#[test]
fn the_splits_of_saved_data_sets_go_by_their_shards() {
    for (split, chosen, others) in [
        ("test", "test_ood", "train extra"),
        ("train", "train/a train/b", "test/a"),
        ("train", "train/a", "extra"),
        ("train", "en/train", "en/train_small en/test"),
    ] {
        let shard = |folder: &str| format!("{folder}/data-00000-of-00001.arrow");
        let saved = chosen.split(' ').chain(others.split(' '));
        let names = saved.map(|folder| format!("{} {folder}/state.json", shard(folder)));
        let folder = folder_of(&Vec::from_iter(names).join(" "));
        let files = Files::find(folder.path()).unwrap().split(split).unwrap();
        let expected = chosen
            .split(' ')
            .map(|name| folder.path().join(shard(name)));
        assert_eq!(Vec::from_iter(files.paths()), Vec::from_iter(expected));
    }
}

#[test]
fn the_shards_of_an_earlier_save_are_left_out_or_refused() {
    let saved = |name: &str| std::fs::read(fixture("saved").join(name)).unwrap();
    let folder = Folder::new();
    folder.put(
        "data-00000-of-00001.arrow",
        saved("test/data-00000-of-00001.arrow"),
    );
    for name in ["data-00000-of-00002.arrow", "data-00001-of-00002.arrow"] {
        folder.put(name, saved(&format!("train/{name}")));
    }
    let count = || all(Arrow::<Value>::open(folder.path()).unwrap().pipeline()).len();
    for (split, rows) in [("train", 30), ("test", 5)] {
        folder.put("state.json", saved(&format!("{split}/state.json")));
        assert_eq!(count(), rows);
    }
    std::fs::remove_file(folder.path().join("state.json")).unwrap();
    let twice = error_of(Arrow::<Value>::open(folder.path()).unwrap().pipeline());
    assert_mentions(&twice, &["repeated", "wildcard"]);

    let names = "a-00000-of-00001.jsonl b-00000-of-00002.jsonl c/a-00000-of-00003.jsonl";
    let folder = folder_of(names);
    assert_eq!(read(folder.path().join("**/*.jsonl")), names);
}

#[test]
fn the_formats_of_other_loaders_are_refused_by_name() {
    for (names, format) in [
        ("index.json shard.00000.mds", "MDS"),
        ("0/index.json 0/shard.00000.mds.zstd", "MDS"),
        ("index.json chunk-0-0.bin chunk-0-1.bin", "LitData"),
        ("index.json chunk-0-0.zstd.bin", "LitData"),
        (
            "_deletions/0-1-2.arrow _transactions/0.txn _versions/1.manifest data/01.lance",
            "Lance",
        ),
    ] {
        let folder = folder_of(names);
        folder.put("index.json", r#"{"chunks": [{"chunk_bytes": 9}]}"#);
        for error in [
            Files::find(folder.path()).unwrap().format().unwrap_err(),
            JsonLines::<Value>::open(folder.path()).unwrap_err(),
            Tokens::open(folder.path(), TokenWidth::U16).unwrap_err(),
        ] {
            assert_mentions(&error, &[format]);
        }
    }
    let folder = Folder::new();
    let tokens = Tokens::open(folder.put("chunk-0-0.bin", [7, 0]), TokenWidth::U16);
    assert_eq!(tokens.unwrap().len(), 1);
}

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Sale {
    x: f32,
    label: Option<i64>,
    city: String,
    month: u8,
    seed: String,
}

#[test]
fn partitions_fill_their_columns_in_every_format() {
    let folder = Folder::new();
    for (x, path) in [
        (0.5, "label=0/city=007/month=07"),
        (
            1.5,
            "label=__HIVE_DEFAULT_PARTITION__/city=S%C3%A3o%2FP/month=12",
        ),
    ] {
        let columns = vec![("x", column(Float64Array::from(vec![x])))];
        folder.put(format!("seed=3/{path}/a.parquet"), parquet(columns, 9));
        folder.put(
            format!("seed=3/{path}/a.jsonl"),
            format!("{{\"x\": {x}}}\n"),
        );
        folder.put(format!("seed=3/{path}/a.csv"), format!("x\n{x}\n"));
    }
    let files = || Files::find(folder.path().join("seed=3")).unwrap();
    let sale = |x, label, city: &str, month| Sale {
        x,
        label,
        city: city.into(),
        month,
        seed: "3".into(),
    };
    let expected = [sale(0.5, Some(0), "007", 7), sale(1.5, None, "São/P", 12)];
    assert_eq!(
        all(Parquet::<Sale>::open(files()).unwrap().pipeline()),
        expected
    );
    assert_eq!(
        all(JsonLines::<Sale>::open(files()).unwrap().pipeline()),
        expected
    );
    assert_eq!(
        all(Csv::<Sale>::open(files()).unwrap().pipeline()),
        expected
    );

    let maps = all(Parquet::<Value>::open(files()).unwrap().pipeline());
    assert_eq!(
        maps[0],
        json!({ "x": 0.5, "label": 0, "city": "007", "month": "07" })
    );
    assert_eq!(
        all(Parquet::<(f32,)>::open(files()).unwrap().pipeline()),
        [(0.5,), (1.5,)]
    );
    let tuples = Parquet::<(u8, f32)>::open(files())
        .unwrap()
        .columns(["month", "x"]);
    assert_eq!(all(tuples.pipeline()), [(7, 0.5), (12, 1.5)]);
    let months = Parquet::<(u8,)>::open(files()).unwrap().columns(["month"]);
    assert_eq!(all(months.pipeline()), [(7,), (12,)]);
    let cities = Parquet::<(u8,)>::open(files()).unwrap().columns(["city"]);
    assert_mentions(
        &error_of(cities.pipeline()),
        &["partition \"city\"", "São/P"],
    );

    let columns = Select::<f32>::matrix(["label", "*", "month"]).nulls(-1.0);
    let of_parquet = Parquet::open(files()).unwrap().tensors(2, columns.clone());
    let of_csv = Csv::open(files()).unwrap().tensors(2, columns);
    for batches in [all(of_parquet.unwrap()), all(of_csv.unwrap())] {
        assert_eq!(*batches[0], [0.0, 0.5, 7.0, -1.0, 1.5, 12.0]);
    }
    let months = Parquet::open(files())
        .unwrap()
        .tensors(2, Select::<u8>::column("month"));
    assert_eq!(*all(months.unwrap())[0], [7, 12]);
}

#[test]
fn a_row_that_takes_no_partition_is_read_as_it_is() {
    let folder = Folder::new();
    let path = folder.put("seed=3/a.jsonl", "{\"1\": 2}\n");
    let maps = all(JsonLines::<BTreeMap<u8, u8>>::open(&path)
        .unwrap()
        .pipeline());
    assert_eq!(maps, [BTreeMap::from([(1, 2)])]);
    let raw = all(JsonLines::<Box<RawValue>>::open(&path).unwrap().pipeline());
    assert_eq!(raw[0].get(), "{\"1\": 2}");
}

#[test]
fn a_stored_column_comes_before_a_partition() {
    let folder = Folder::new();
    let columns = vec![("label", column(Int64Array::from(vec![5])))];
    folder.put("label=0/a.parquet", parquet(columns, 9));
    folder.put("label=0/a.jsonl", "{\"label\": 5}\n[1]\n");
    let rows = all(Parquet::<Value>::open(folder.path()).unwrap().pipeline());
    assert_eq!(rows, [json!({ "label": 5 })]);
    let rows = all(JsonLines::<Value>::open(folder.path()).unwrap().pipeline());
    assert_eq!(rows, [json!({ "label": 5 }), json!([1])]);
}
