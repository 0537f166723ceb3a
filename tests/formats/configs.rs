//! The configs and splits in a data set's README.

use std::collections::BTreeMap;

use feedrail::formats::{FileFormat, Files, IntoFiles, JsonLines, RemoteOptions, TextLines};
use feedrail::{ErrorKind, Rng};

use crate::common::effort::{offsets, rounds};
use crate::common::*;
use crate::folders::{folder_of, read, refusal};
use crate::hub_server::Hub;
use crate::samples::*;

const README: &str = "---
configs:
- config_name: plain
  data_files: &files
  - split: train
    path: [plain/train-*]
  - {split: test, path: \"plain/test-*\"}
- config_name: hinté # 2
  data_dir: hinted
---
# Title
";
const FILES: &str = "hinted/test.jsonl hinted/train.jsonl plain/test-0.jsonl plain/train-0.jsonl";

fn data_set(readme: &str, names: &str) -> (Folder, Files) {
    let folder = folder_of(names);
    folder.put("README.md", readme);
    let files = Files::find(folder.path()).unwrap();
    (folder, files)
}

fn try_read(files: feedrail::Result<impl IntoFiles>) -> feedrail::Result<String> {
    let mut names = JsonLines::<String>::open(files?)?.pipeline();
    Ok(names.blocking().collect::<Result<Vec<_>, _>>()?.join(" "))
}

/// What `fixtures/layouts.py` saw `datasets` read.
#[derive(serde::Deserialize)]
struct Layout {
    title: String,
    readme: String,
    files: String,
    /// Each config, or none, and the files of its splits unless it was refused.
    read: Vec<(Option<String>, Option<Splits>)>,
}

type Splits = BTreeMap<String, String>;

fn layouts() -> Vec<Layout> {
    serde_json::from_slice(&std::fs::read(fixture("layouts.json")).unwrap()).unwrap()
}

fn assert_agrees(layout: &Layout, listed: &Files) {
    for (config, splits) in &layout.read {
        let case = format!("{}, {config:?}", layout.title);
        let files = config
            .as_ref()
            .map(|name| listed.config(name).expect(&case));
        let files = files.unwrap_or_else(|| listed.clone());
        let Some(splits) = splits else {
            for files in [files.split("train"), Ok(files)] {
                assert_mentions(&try_read(files).expect_err(&case), &["Files::config"]);
            }
            continue;
        };
        for (split, expected) in splits {
            let names = try_read(files.split(split)).expect(&case);
            assert_eq!(names, *expected, "{case}, {split}");
        }
        if !splits.keys().any(|split| split.contains("train")) {
            assert!(try_read(files.split("train")).is_err(), "{case}");
        }
        match Vec::from_iter(splits.values())[..] {
            [only] => assert_eq!(try_read(Ok(files)).expect(&case), *only, "{case}"),
            _ => assert_mentions(&refusal(files), &["Files::split"]),
        }
    }
}

#[test]
fn a_folder_gives_the_files_that_datasets_reads() {
    for layout in layouts() {
        let (_folder, files) = data_set(&layout.readme, &layout.files);
        assert_agrees(&layout, &files);
    }
}

#[test]
fn the_hub_gives_them_too() {
    for layout in &layouts()[..2] {
        let hub = Hub::start();
        let names = layout.files.split(' ');
        hub.commit("main", names.map(|name| (name, format!("{name:?}\n"))));
        hub.commit("main", [("README.md", &layout.readme)]);
        let options = RemoteOptions::new().hub_endpoint(&hub.api.url);
        let files = options.hub_token("hf_dummy").find("hf://datasets/me/set");
        assert_agrees(layout, &files.unwrap());
    }
}

#[test]
fn an_error_lists_the_configs_or_the_splits() {
    let (folder, files) = data_set(README, FILES);
    let open = files.split("train").unwrap();
    let count = std::panic::AssertUnwindSafe(|| open.paths().len());
    let cause = std::panic::catch_unwind(count).unwrap_err();
    assert_mentions(
        &cause.downcast::<String>().unwrap(),
        &["plain", "Files::config"],
    );
    for error in [
        open.for_format(FileFormat::JsonLines).unwrap_err(),
        open.splits().unwrap_err(),
        refusal(open.clone()),
        refusal(open.slice(0..1)),
    ] {
        assert_mentions(&error, &["README.md", "plain", "hinté", "Files::config"]);
    }
    assert_eq!(read(open.config("hinté").unwrap()), "hinted/train.jsonl");
    assert_mentions(&files.config("x").unwrap_err(), &["plain", "hinté"]);
    let plain = files.config("plain").unwrap();
    assert_mentions(&plain.split("val").unwrap_err(), &["\"train\", \"test\""]);
    let matched = Files::find(folder.path().join("*/*.jsonl")).unwrap();
    assert_mentions(&matched.config("plain").unwrap_err(), &["no wildcard"]);
}

#[test]
fn a_program_may_choose_without_the_readme() {
    let (folder, files) = data_set(README, &format!("{FILES} notes.txt"));
    let by_folder = files.split("plain").unwrap().split("train").unwrap();
    assert_eq!(read(by_folder), "plain/train-0.jsonl");
    let matched = read(folder.path().join("*/train*"));
    assert_eq!(matched, "hinted/train.jsonl plain/train-0.jsonl");
    let notes = TextLines::open(files).unwrap().pipeline();
    assert_eq!(all(notes), ["\"notes.txt\""]);
}

#[test]
fn a_readme_is_read_as_windows_saves_it_and_in_a_cache() {
    let readme = "\u{feff}---\r\nconfigs:\r\n- config_name: 7\r\n  data_files: b/*\r\n---";
    let (_folder, files) = data_set(readme, "a/0.csv a/1.csv a/2.jsonl b/0.jsonl");
    assert_eq!(files.format().unwrap(), FileFormat::JsonLines);
    assert_eq!(read(files.config("7").unwrap()), "b/0.jsonl");

    let revision = format!("snapshots/{}", "a".repeat(40));
    let folder = folder_of(&format!("blobs/1 refs/main {revision}/a/0 {revision}/b/0"));
    assert_eq!(
        read(folder.path()),
        format!("{revision}/a/0 {revision}/b/0")
    );
    let folder = folder_of(&format!("{revision}/a/0.jsonl {revision}/b/0.jsonl"));
    folder.put(format!("{revision}/README.md"), readme);
    assert_eq!(read(folder.path()), format!("{revision}/b/0.jsonl"));
}

#[test]
fn a_download_in_part_gives_its_whole_splits_only() {
    let (_folder, files) = data_set(README, "plain/train-0.jsonl");
    let plain = files.config("plain").unwrap();
    assert_mentions(&plain.split("test").unwrap_err(), &["no file", "\"test\""]);
    assert_eq!(read(plain), "plain/train-0.jsonl");

    let (_folder, files) = data_set(README, "plain/train-00001-of-00002.jsonl");
    let half = refusal(files.config("plain").unwrap());
    assert_mentions(&half, &["missing", "train-00000-of-00002.jsonl"]);
    let readme = "---\nconfigs: [{config_name: a, data_files: [a.jsonl, b.jsonl]}]\n---\n";
    let (_folder, files) = data_set(readme, "a.jsonl");
    assert_mentions(&refusal(files), &["missing", "b.jsonl"]);
}

#[test]
fn configs_that_cannot_be_read_are_an_error() {
    let many = format!("[{}]", vec!["*long"; 300].join(","));
    let many = format!(
        "[{{x: &long {}, config_name: a, data_files: {many}}}]",
        "a".repeat(60_000)
    );
    for (configs, cause) in [
        ("[a", "mend it"),
        ("[en, de]", "config_name"),
        ("[{config_name: a, data_files: [{path: a}]}]", "`split`"),
        ("[{config_name: a, data_files: a**}]", "a**"),
        (&many, "bytes"),
    ] {
        let (_folder, files) = data_set(&format!("---\nconfigs: {configs}\n---\n"), "a.jsonl");
        assert_mentions(&refusal(files), &["README.md", cause]);
    }
    let (_folder, files) = data_set("---\ntags: [a\n---\nconfigs: none", "a.jsonl");
    assert_eq!(read(files), "a.jsonl");
}

#[test]
fn aliases_may_nest_deeper_than_a_stack() {
    let links = (0..30_000).map(|n| format!("&a{} [*a{n}],", n + 1));
    let links = String::from_iter(links);
    let readme = format!("---\nconfigs: []\nx: [&a0 x, {links}]\n---\n");
    let (_folder, files) = data_set(&readme, "a.jsonl");
    assert_eq!(read(files), "a.jsonl");
}

#[test]
fn a_readme_that_is_cut_or_changed_gives_listed_files_or_an_error() {
    let folder = folder_of(FILES);
    let train = |readme: &[u8]| {
        folder.put("README.md", readme);
        let files = Files::find(folder.path()).unwrap().config("plain");
        let files = files.and_then(|files| files.split("train"));
        let files = files.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Config));
        Some(Vec::from_iter(files.ok()?.paths().map(ToOwned::to_owned)))
    };
    let end = README.rfind("---").unwrap() + 3;
    for cut in offsets(0..README.len()) {
        let expected = (cut >= end).then(|| vec![folder.path().join("plain/train-0.jsonl")]);
        assert_eq!(train(&README.as_bytes()[..cut]), expected, "{cut}");
    }
    let (mut rng, mut kept) = (Rng::new(0), 0);
    for _ in 0..rounds(3000) {
        let mut readme = README.as_bytes().to_vec();
        for _ in 0..rng.range(1..4) {
            readme[rng.range(0..README.len())] = b"*&[]{}:-,\"'\n\t #!|>\xff\0"[rng.range(0..20)];
        }
        if let Some(paths) = train(&readme) {
            let is_once = |path| paths.iter().filter(|&other| other == path).count() == 1;
            assert!(!paths.is_empty() && paths.iter().all(is_once));
            kept += 1;
        }
    }
    assert!(kept > 0);
}

#[test]
fn configs_that_are_only_described_are_not_joined() {
    let readme = "---\ndataset_info:\n- config_name: en\n- config_name: all\n---\n";
    for (english, others) in [
        ("en/train.jsonl", "all/train.jsonl en.old/train.jsonl"),
        ("data/en/0.jsonl", "data/all/0.jsonl"),
        ("en.jsonl", "all.jsonl"),
    ] {
        let (_folder, files) = data_set(readme, &format!("{english} {others}"));
        assert_eq!(read(files.config("en").unwrap()), english);
        for files in [files.split("train"), Ok(files)] {
            let error = try_read(files).unwrap_err();
            assert_mentions(&error, &["\"en\", \"all\"", "Files::config"]);
        }
    }
    let (_folder, files) = data_set(readme, "a.jsonl b.jsonl");
    assert_eq!(read(files), "a.jsonl b.jsonl");
    let (_folder, files) = data_set(&readme.replace("all", "default"), "data/0.jsonl en/0.jsonl");
    assert_eq!(read(files), "data/0.jsonl");
}
