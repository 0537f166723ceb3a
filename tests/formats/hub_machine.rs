//! What `hf://` takes from the machine: the saved token, and the cache of the hub's own client.
//!
//! Each case runs in a child process, with only the variables that it is given.

use std::process::Command;

use feedrail::formats::{Files, RemoteOptions};
use feedrail::prelude::*;
use serde_json::json;

use crate::cargo::succeeded;
use crate::common::child::{child_case, passes};
use crate::common::corpus::needs;
use crate::common::*;
use crate::hub::{SET, find};
use crate::hub_server::Hub;
use crate::s3::{child_without_variables, numbers_in};
use crate::samples::*;

/// A child that has `home` for its home and its working folder, and `hub` for its hub.
pub fn child_in(home: &Folder, hub: &Hub, case: &str) -> Command {
    let mut child = child_without_variables(case);
    child.current_dir(home.path()).env("HOME", home.path());
    child.env("HF_ENDPOINT", &hub.api.url);
    child
}

#[test]
fn the_saved_token_is_found_where_the_hubs_client_keeps_it() {
    match child_case().as_deref() {
        Some("") => return drop(Files::find(SET).unwrap()),
        Some(token) => return drop(RemoteOptions::new().hub_token(token).find(SET).unwrap()),
        None => {}
    }
    let (hub, home) = (Hub::start(), Folder::new());
    hub.commit("main", [("a.jsonl", "1")]);
    home.put(".cache/huggingface/token", "hf_saved\r\n");
    home.put("xdg/huggingface/token", "hf_xdg");
    home.put("moved/token", "hf_moved");
    home.put("secret", "hf_path");
    let sent = |given: &str, variables: &[(&str, &str)]| {
        passes(child_in(&home, &hub, given).envs(variables.iter().copied()));
        let requests = hub.take_requests();
        requests[0].header("authorization").unwrap_or("").to_owned()
    };
    // Each of these overrules those before it.
    let variables = [
        ("HF_TOKEN", ""),
        ("XDG_CACHE_HOME", "xdg"),
        ("HF_HOME", "~/moved"),
        ("HF_TOKEN_PATH", "secret"),
        ("HF_TOKEN", "hf_set"),
    ];
    for (last, name) in ["saved", "xdg", "moved", "path", "set"].iter().enumerate() {
        assert_eq!(sent("", &variables[..=last]), format!("Bearer hf_{name}"));
    }
    assert_eq!(sent("hf_given", &variables), "Bearer hf_given");
    assert_eq!(sent(" ", &variables), "");
    assert_eq!(sent("", &[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]), "");
    assert_eq!(sent("", &[("HF_HOME", "empty")]), "");
}

const FILES: [(&str, &str); 4] = [
    ("README.md", "A data set.\n"),
    ("data/a/0.jsonl", "0\n1\n"),
    ("data/a/1 é.jsonl", "2\n"),
    ("data/b/2.jsonl", "3\n"),
];
const ROOT: &str = ".cache/huggingface/hub/datasets--me--set";

/// In a child, reads what the case names, and checks the numbers or the error that follow `=>`.
fn is_child() -> bool {
    let Some(cases) = child_case() else {
        return false;
    };
    for (rest, expected) in cases.lines().filter_map(|case| case.split_once(" => ")) {
        let found = Files::find(format!("hf://datasets/me/{rest}"));
        let read = found.map(|files| format!("{:?}", all(numbers_in(&files))));
        assert_mentions(&read.unwrap_or_else(|error| error.to_string()), &[expected]);
    }
    true
}

fn assert_offline(home: &Folder, hub: &Hub, cases: &[&str]) {
    hub.take_requests();
    let variables = [("HF_HUB_OFFLINE", "1"), ("HF_TOKEN", "hf_dummy")];
    passes(child_in(home, hub, &cases.join("\n")).envs(variables));
    assert!(hub.take_requests().is_empty());
}

fn fill_cache(home: &Folder, revision: &str, commit: &str, files: &[(&str, &str)]) {
    home.put(format!("{ROOT}/refs/{revision}"), commit);
    for (path, text) in files {
        home.put(format!("{ROOT}/snapshots/{commit}/{path}"), text);
    }
}

#[test]
fn offline_a_name_is_one_revision_in_the_cache() {
    if is_child() {
        return;
    }
    let (hub, home, old) = (Hub::start(), Folder::new(), "b".repeat(40));
    fill_cache(&home, "main", &"a".repeat(40), &FILES);
    fill_cache(&home, "refs/convert/parquet", &old, &[("c.jsonl", "9")]);
    let cases = [
        "set => [0, 1, 2, 3]",
        "set@main/data/a => [0, 1, 2]",
        "set/data/{b,a}/*.jsonl => [3, 0, 1, 2]",
        "set/data/b/2.jsonl => [3]",
        "set@refs/convert/parquet => [9]",
        &format!("set@{old}/c.jsonl => [9]"),
        "set/*.csv => no file matches",
        "set@v9 => does not have this revision",
        "other => hf download me/other --repo-type dataset",
    ];
    assert_offline(&home, &hub, &cases);

    std::fs::rename(
        home.path().join(ROOT),
        home.path().join("datasets--me--set"),
    )
    .unwrap();
    let variables = [("HF_HUB_OFFLINE", "True"), ("HF_HUB_CACHE", "~")];
    passes(child_in(&home, &hub, cases[0]).envs(variables));
}

#[test]
fn offline_a_download_that_lacks_files_is_an_error() {
    if is_child() {
        return;
    }
    let (hub, home, commit) = (Hub::start(), Folder::new(), "a".repeat(40));
    fill_cache(&home, "main", &commit, &FILES[..3]);
    home.put(format!("{ROOT}/blobs/1f.incomplete"), "");
    let cases = ["set/data => 1f.incomplete", "set/data/a/0.jsonl => [0, 1]"];
    assert_offline(&home, &hub, &cases);

    let files = serde_json::Value::from_iter(FILES.map(|(path, _)| (path, json!({"size": 1}))));
    let listing = json!({"format_version": 1, "files": files});
    home.put(format!("{ROOT}/trees/{commit}.json"), listing.to_string());
    let cases = [
        "set => lacks 1 of these files, such as data/b/2.jsonl",
        "set/data/ => lacks 1",
        "set/**/*.jsonl => lacks 1",
        "set/data/*/2.jsonl => lacks 1",
        "set/data/b/2.jsonl => lacks 1",
        "set/data/a => [0, 1, 2]",
        "set/data/*/0* => [0, 1]",
    ];
    assert_offline(&home, &hub, &cases);
}

#[test]
fn a_checkpoint_from_the_hub_goes_on_offline() {
    if child_case().is_some() {
        let files = RemoteOptions::new().hub_offline(true).find(SET).unwrap();
        let mut numbers = numbers_in(&files);
        numbers
            .restore(&Checkpoint::load("saved").unwrap())
            .unwrap();
        return assert_eq!(all(numbers), [1, 2, 3]);
    }
    let (hub, home) = (Hub::start(), Folder::new());
    fill_cache(&home, "main", &hub.commit("main", FILES), &FILES);
    let mut numbers = numbers_in(&find(&hub, ""));
    assert_eq!(take(&mut numbers, 1), [0]);
    numbers
        .checkpoint()
        .save(home.path().join("saved"))
        .unwrap();
    passes(&mut child_in(&home, &hub, ""));
}

#[test]
#[ignore = "needs FEEDRAIL_PYTHON, a Python with huggingface_hub"]
fn the_cache_that_the_hubs_own_client_fills_is_read() {
    if is_child() {
        return;
    }
    let (hub, home) = (Hub::start(), Folder::new());
    hub.commit("main", FILES);
    let download = |pattern: &str| {
        let mut client = Command::new(needs("FEEDRAIL_PYTHON"));
        client.arg(fixture("hub_client.py")).arg(pattern);
        client.env_clear().env("HOME", home.path()).envs([
            ("HF_ENDPOINT", &*hub.api.url),
            ("HF_TOKEN", "hf_dummy"),
            ("HF_HUB_DISABLE_TELEMETRY", "1"),
        ]);
        succeeded(client.output().unwrap());
    };
    download("data/a/*");
    assert_offline(&home, &hub, &["set/data/a => [0, 1, 2]", "set => lacks 2"]);
    download("*");
    assert_offline(&home, &hub, &["set => [0, 1, 2, 3]"]);
}
