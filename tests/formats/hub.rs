//! `hf://` data sets, on a loopback stand-in for the hub.

use std::process::Command;

use feedrail::ErrorKind;
use feedrail::formats::{Files, JsonLines, Parquet, RemoteOptions};
use serde_json::{Value, json};

use crate::cargo::succeeded;
use crate::common::child::{child_case, passes};
use crate::common::corpus::needs;
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::hub_server::Hub;
use crate::s3::{child_without_variables, numbers_in, padded};
use crate::samples::*;
use crate::server::{Reply, Server};

pub const SET: &str = "hf://datasets/me/set";
const TOKEN: &str = "hf_dummy";
const FILES: [(&str, &str); 6] = [
    (".gitattributes", "*"),
    ("README.md", "9\n"),
    ("data/a/0.jsonl", "0\n1\n2\n"),
    ("data/a/1 é+%#.jsonl", "3\n"),
    ("data/b/2.jsonl", "4\n"),
    ("data/b/notes.txt", "5\n"),
];

pub fn options(api: &Server) -> RemoteOptions {
    let options = RemoteOptions::new().hub_offline(false);
    options.hub_endpoint(&api.url).hub_token(TOKEN)
}

pub fn find(hub: &Hub, rest: &str) -> Files {
    options(&hub.api).find(format!("{SET}{rest}")).unwrap()
}

/// A private data set, whose listings have several pages.
fn private_hub() -> (Hub, String) {
    let hub = Hub::start();
    hub.state().token = Some(TOKEN);
    hub.state().page_len = 2;
    hub.commit("refs/convert/parquet", [("c.jsonl", "6\n")]);
    let commit = hub.commit("main", FILES);
    (hub, commit)
}

#[test]
#[ignore = "needs FEEDRAIL_PYTHON, a Python with huggingface_hub"]
fn the_hubs_own_client_lists_and_downloads_from_the_stand_in() {
    let python = needs("FEEDRAIL_PYTHON");
    let ((hub, commit), home) = (private_hub(), Folder::new());
    let mut client = Command::new(python);
    client
        .arg(fixture("hub_client.py"))
        .env_clear()
        .env("HF_HOME", home.path());
    client.envs([
        ("HF_ENDPOINT", &*hub.api.url),
        ("HF_TOKEN", TOKEN),
        ("HF_HUB_DISABLE_TELEMETRY", "1"),
    ]);
    let found: Value = serde_json::from_str(&succeeded(client.output().unwrap())).unwrap();
    let files = find(&hub, "/data/*/*.jsonl");
    let ours = Vec::from_iter(
        files
            .paths()
            .map(|path| &path.to_str().unwrap()["hf://".len()..]),
    );
    let expected = json!({
        "commit": commit,
        "files": Value::from_iter(FILES),
        "level": [FILES[2].0, FILES[3].0],
        "glob": ours,
        "part": "1\n",
        "converted": "6\n",
        "refusals": ["RepositoryNotFoundError", "RevisionNotFoundError", "RemoteEntryNotFoundError"],
    });
    assert_eq!(found, expected);
}

#[test]
fn every_form_of_url_finds_its_files_and_restores() {
    let (hub, commit) = private_hub();
    hub.commit("my/branch", [("7.jsonl", "7"), ("[v2] set/8.jsonl", "8")]);
    for (rest, expected) in [
        ("", 0..5),
        ("/data/", 0..5),
        ("/data/a", 0..4),
        ("/data/*/*.jsonl", 0..5),
        ("@main/**/*.jsonl", 0..5),
        ("/data/{a/*,b/2.jsonl}", 0..5),
        ("/data/b/notes.txt", 5..6),
        (&format!("@{commit}/data/a/1 é+%#.jsonl"), 3..4),
        ("@refs/convert/parquet", 6..7),
        ("@refs/convert/parquet/c.jsonl", 6..7),
        ("@my%2Fbranch/*.jsonl", 7..8),
        ("@my%2Fbranch/[v2] set/*.jsonl", 8..9),
    ] {
        let files = find(&hub, rest);
        let read = assert_resumes_everywhere(|| numbers_in(&files));
        assert_eq!(read, list(expected), "{rest}");
    }
    hub.commit("main", [("a.parquet", crate::parquet::shard(0..7, false))]);
    let rows = || {
        Parquet::<Value>::open(find(&hub, "/*.parquet"))
            .unwrap()
            .columns(["ids"])
            .pipeline()
    };
    assert_eq!(assert_resumes_everywhere(rows).len(), 7);
}

#[test]
fn the_commit_is_pinned_once_for_a_whole_pattern() {
    let hub = Hub::start();
    let commit = hub.commit(
        "main",
        (0..1500).map(|n| (format!("d/{n:04}.jsonl"), n.to_string())),
    );
    let files = find(&hub, "/d/{0000..1499}.jsonl");
    // One asks for the commit, and two for the pages of the folder.
    assert_eq!((files.paths().len(), hub.take_requests().len()), (1500, 3));
    let first = find(&hub, "/d/000[0-2].jsonl");
    hub.commit("main", [("d/0001.jsonl", "9")]);
    hub.take_requests();
    assert_eq!(all(numbers_in(&first)), [0, 1, 2]);
    assert!(
        hub.api
            .take_requests()
            .iter()
            .all(|request| request.target.contains(&commit))
    );
    assert_eq!(all(numbers_in(&find(&hub, "/d/000[0-2].jsonl"))), [0, 9, 2]);
}

#[test]
fn a_redirect_is_reused_until_it_expires_and_gets_no_token() {
    let (hub, _) = private_hub();
    hub.commit("main", [("large.jsonl", padded(9000))]);
    let files = find(&hub, "/large.jsonl");
    hub.take_requests();
    let redirects_in_an_epoch = || {
        assert_eq!(all(numbers_in(&files)), list(0..9000));
        let downloads = hub.storage.take_requests();
        assert!(
            downloads
                .iter()
                .all(|request| request.header("authorization").is_none())
        );
        (hub.api.take_requests().len(), downloads.len())
    };
    assert_eq!(redirects_in_an_epoch(), (1, 5));
    assert_eq!(redirects_in_an_epoch(), (0, 5));
    // The storage refuses the old URL, which said that it had time left.
    hub.state().signature += 1;
    assert_eq!(redirects_in_an_epoch().0, 1);
    hub.state().signature += 1;
    hub.state().stated_life = 0;
    redirects_in_an_epoch();
    assert_eq!(redirects_in_an_epoch(), (5, 5));
}

#[test]
fn a_listing_gets_neither_the_token_nor_a_file_to_another_place() {
    let file = |path: &str| json!({"type": "file", "path": path, "size": 1, "oid": "../../oid"});
    let page = json!([
        file("d/ok.jsonl"),
        file("d/../../up.jsonl"),
        file("/root.jsonl"),
        file("d//x.jsonl"),
        file("e/x.jsonl")
    ]);
    let other = Server::start(move |_| Reply::new(200, page.to_string()));
    let next = format!("<{}/page>; rel=\"next\"", other.url);
    let api = Server::start(move |request| match request.path() {
        path if path.contains("/revision/") => {
            Reply::new(200, json!({"sha": "a".repeat(40)}).to_string())
        }
        path if path.contains("/tree/") => Reply::new(200, "[]").header("link", &next),
        _ => Reply::file(request, b"7"),
    });
    let folder = Folder::new();
    let options = options(&api).cache(folder.path().join("in/cache"), 1 << 20);
    let files = options.find(format!("{SET}/d/")).unwrap();
    assert_eq!(all(numbers_in(&files)), [7]);
    assert_eq!(other.take_requests()[0].header("authorization"), None);
    assert_eq!(
        api.take_requests()[0].header("authorization"),
        Some("Bearer hf_dummy")
    );
    let written = Files::find(folder.path()).unwrap();
    let inside = folder.path().join("in/cache/feedrail-1");
    assert!(
        written.paths().len() == 2 && written.paths().all(|path| path.parent() == Some(&inside))
    );
}

#[test]
fn the_variables_give_the_address_and_the_token() {
    if child_case().is_some() {
        let lines = JsonLines::<u64>::open(format!("{SET}/data")).unwrap();
        return assert_eq!(all(lines.pipeline()), list(0..5));
    }
    let (hub, _) = private_hub();
    let variables = [
        ("HF_ENDPOINT", format!("{}/", hub.api.url)),
        ("HF_TOKEN", format!("{TOKEN}\n")),
    ];
    passes(child_without_variables("").envs(variables));
}

#[test]
fn a_refusal_names_its_cause_and_never_the_token() {
    let (hub, _) = private_hub();
    let refusal = |token: &str, url: &str| {
        let options = options(&hub.api).hub_token(token);
        let error = options
            .find(url)
            .map_or_else(|error| error, |files| error_of(numbers_in(&files)));
        assert!(!format!("{error} {options:?}").contains("hf_"), "{error}");
        error
    };
    for (token, url, cause) in [
        ("", SET, "HF_TOKEN"),
        ("hf_wrong", SET, "HF_TOKEN"),
        ("hf_two\nlines", SET, "header"),
        (TOKEN, "hf://datasets/me/other", "no such data set"),
        (TOKEN, "hf://datasets/me/set@v9", "no such revision"),
        (TOKEN, "hf://datasets/me/set/nothing/*", "no file matches"),
        (
            TOKEN,
            "hf://datasets/me/set/data/9.jsonl",
            "no file matches",
        ),
    ] {
        assert_mentions(&refusal(token, url), &[url, cause]);
    }
    for url in [
        "hf://me/model/a.bin",
        "hf://datasets/set",
        "hf://datasets/me/set@/a",
        "hf://datasets/../set",
    ] {
        let error = refusal(TOKEN, url);
        assert_mentions(&error, &["hf://datasets/OWNER/NAME"]);
        assert_eq!(error.kind(), ErrorKind::Config);
    }
    hub.state().is_gated = true;
    assert_mentions(&refusal("", SET), &["README.md", "gated", "403"]);
}

#[test]
fn a_server_that_is_no_hub_is_an_error() {
    let commit = json!({"sha": "a".repeat(40)}).to_string();
    for (revision, cause) in [
        ("<html>", "HF_ENDPOINT"),
        ("{\"sha\": \"../x\"}", "no commit"),
        (&commit, "circle"),
    ] {
        let revision = revision.to_owned();
        let api = Server::start(move |request| match request.path().contains("/revision/") {
            true => Reply::new(200, revision.clone()),
            false => Reply::new(200, "[]").header("link", "</tree>; rel=\"next\""),
        });
        assert_mentions(&options(&api).find(SET).unwrap_err(), &[cause]);
    }
}
