//! Files beside the data, and the advice for those that may be data too.

use feedrail::formats::{Files, Parquet, RemoteOptions, TextLines};

use crate::common::*;
use crate::folders::{folder_of, read, refusal};
use crate::hub_server::Hub;
use crate::refused_lists::table;
use crate::samples::*;

/// The wildcards that an error says to open.
fn advice(error: &feedrail::Error) -> Vec<String> {
    let text = error.to_string();
    let quoted = text.split('`').skip(1).step_by(2);
    Vec::from_iter(quoted.filter(|part| part.contains('*')).map(str::to_owned))
}

#[test]
fn a_wildcard_that_an_error_advises_gives_the_data_and_no_more() {
    let configs = "[{config_name: default, data_dir: en}, {config_name: fr, data_dir: fr}]";
    for (names, expected) in [
        ("en/a.jsonl en/b.csv fr/a.jsonl", &["en/a.jsonl"][..]),
        (
            "a.jsonl b.json dataset_info.json",
            &["a.jsonl", "b.json a.jsonl"],
        ),
        ("a.jsonl b.json metadata.json", &["a.jsonl"]),
        ("a/0.jsonl b/0.jsonl part-00000", &["a/0.jsonl b/0.jsonl"]),
    ] {
        let folder = folder_of(names);
        folder.put("README.md", format!("---\nconfigs: {configs}\n---\n"));
        let wildcards = advice(&refusal(folder.path()));
        assert_eq!(Vec::from_iter(wildcards.iter().map(read)), expected);
    }
    let folder = folder_of("test.jsonl train.jsonl train_2.csv");
    let error = refusal(Files::find(folder.path()).unwrap().split("train").unwrap());
    assert_mentions(&error, &["train_2.csv", "Files::from_paths"]);
    assert!(advice(&error).is_empty());

    let folder = folder_of("README.md a.txt notes.md requirements.txt");
    let lines = |files: &str| TextLines::open(files).unwrap().pipeline();
    let wildcards = advice(&error_of(lines(folder.path().to_str().unwrap())));
    assert_eq!(wildcards.len(), 1);
    assert_eq!(all(lines(&wildcards[0])), ["\"a.txt\""]);
}

#[test]
fn on_the_hub_it_keeps_the_revision() {
    let hub = Hub::start();
    hub.commit("main", [("a.jsonl", "\"main\"\n")]);
    hub.commit("v1", [("a.jsonl", "\"v1\"\n"), ("b.csv", "x\n")]);
    let options = RemoteOptions::new().hub_endpoint(&hub.api.url);
    let options = options.hub_token("hf_dummy");
    let error = refusal(options.find("hf://datasets/me/set@v1").unwrap());
    assert_eq!(read(options.find(&advice(&error)[0]).unwrap()), "v1");
}

#[test]
fn a_table_under_another_name_is_read_or_refused() {
    let folder = Folder::new();
    for (name, value) in [("a.parquet", 1), ("a.parquet.bak", 1), ("c.parq", 2)] {
        folder.put(name, table(value));
    }
    folder.put("Makefile", "all:");
    let rows = || Parquet::<(i64,)>::open(folder.path()).unwrap().pipeline();
    assert_eq!(all(rows()), [(1,), (2,)]);
    for name in ["000001_0", "more", "b.snappy", "b.orc"] {
        let path = folder.put(name, table(3));
        assert_mentions(&error_of(rows()), &[name]);
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn a_spreadsheet_or_another_year_beside_a_table_is_refused() {
    let folder = Folder::new();
    folder.put("sales_2020.parquet", table(1));
    for name in ["sales_2020.xlsx", "DataDictionary.xlsx", "run_2021.txt"] {
        folder.put(name, "x");
    }
    let rows = || Parquet::<(i64,)>::open(folder.path()).unwrap().pipeline();
    assert_eq!(all(rows()), [(1,)]);
    for name in ["more.xlsx", "sales_2021.txt", "sales_2022.dat"] {
        let path = folder.put(name, "x");
        assert_mentions(&error_of(rows()), &[name, "*.parquet"]);
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn what_shows_that_it_is_no_data_is_left_out() {
    for (data, others) in [
        ("data.jsonl", "data_dictionary.csv Codebook.tsv"),
        ("train.json", "DataDictionary.json"),
        (
            "data/train-00000-of-00001.jsonl",
            "raw/source.csv stats.csv scripts/make.py",
        ),
    ] {
        assert_eq!(read(folder_of(&format!("{data} {others}")).path()), data);
    }
    assert_eq!(read(folder_of("codebook.json").path()), "codebook.json");
    let folder = folder_of("a-00000-of-00001.jsonl b-00000-of-00001.csv");
    assert_mentions(&refusal(folder.path()), &["b-00000-of-00001.csv"]);
}
