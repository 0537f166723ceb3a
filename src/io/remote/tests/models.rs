//! The files of a model: on the loopback hub, on mirrors, and in the cache of the hub's own client.

#[path = "../../../../tests/common/child.rs"]
#[allow(dead_code, reason = "memory is not measured here")]
mod child;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use child::{child, child_case, passes};
use serde_json::{Value, json};

use super::hub_server::Hub;
use super::server::{Reply, Request, Server};
use crate::error::Result;
use crate::io::{RemoteOptions, read_model_files};

const TOKEN: &str = "hf_dummy";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
/// The hub has the first in its storage, and the others in Git.
const FILES: [&str; 3] = ["tokenizer.json", "tokenizer_config.json", "more/a b.jinja"];

fn options(server: &Server) -> RemoteOptions {
    let options = RemoteOptions::new().hub_offline(false);
    options.hub_endpoint(&server.url).hub_token(TOKEN)
}

/// The text of each of `FILES`, with a dash for one that the model lacks.
fn read(name: &str, options: &RemoteOptions) -> Result<[String; 3]> {
    let text = |bytes: bytes::Bytes| String::from_utf8(bytes.into()).unwrap();
    Ok(read_model_files(name, FILES, options)?.map(|file| file.map_or("-".into(), text)))
}

#[track_caller]
fn assert_fails(read: Result<[String; 3]>, words: &[&str]) {
    let error = read.unwrap_err().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
    assert!(
        !error.contains("hf_") && !error.contains("data set"),
        "{error}"
    );
}

fn private_hub() -> (Hub, String) {
    let hub = Hub::start();
    hub.state().token = Some(TOKEN);
    let commit = hub.commit("main", [(FILES[0], "words"), (FILES[1], "config")]);
    (hub, commit)
}

/// A mirror that sends the first two files itself, except where `answer` has another reply.
fn mirror(answer: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Server {
    Server::start(move |request| {
        answer(request).unwrap_or_else(|| {
            let reply = match request.path().rsplit('/').next().unwrap() {
                "tokenizer.json" => Reply::file(request, b"words"),
                "tokenizer_config.json" => Reply::file(request, b"config"),
                _ => Reply::status(404).header("x-error-code", "EntryNotFound"),
            };
            reply.header("x-repo-commit", COMMIT)
        })
    })
}

fn is_for(request: &Request, ending: &str) -> bool {
    request.path().ends_with(ending)
}

#[test]
fn every_form_of_name_reads_its_revision() {
    let (hub, first) = private_hub();
    hub.commit("main", [(FILES[0], "new"), (FILES[2], "")]);
    hub.commit("refs/pr/1", [(FILES[2], "pull")]);
    hub.commit("my/branch", [(FILES[1], "mine")]);
    for (name, expected) in [
        ("me/model", ["new", "config", ""]),
        ("hf://me/model@main/", ["new", "config", ""]),
        ("old", ["new", "config", ""]),
        (&format!("hf://old@{first}"), ["words", "config", "-"]),
        ("old@refs/pr/1", ["-", "-", "pull"]),
        ("me/model@my%2Fbranch", ["-", "mine", "-"]),
    ] {
        assert_eq!(read(name, &options(&hub.api)).unwrap(), expected, "{name}");
    }
}

#[tokio::test]
async fn it_blocks_in_a_runtime_makes_few_requests_and_keeps_the_token_from_the_storage() {
    let ((hub, commit), cache) = (private_hub(), tempfile::tempdir().unwrap());
    let options = options(&hub.api).cache(cache.path(), 8 << 20);
    assert_eq!(
        read("me/model", &options).unwrap(),
        ["words", "config", "-"]
    );
    let (api, storage) = (hub.api.take_requests(), hub.storage.take_requests());
    assert_eq!((api.len(), storage.len()), (5, 1));
    assert!(
        api[1..]
            .iter()
            .all(|request| request.path().contains(&commit))
    );
    assert_eq!(storage[0].header("authorization"), None);

    // The disk cache has the files that a new commit leaves as they were.
    hub.commit("main", [(FILES[2], "new")]);
    assert_eq!(
        read("me/model", &options).unwrap(),
        ["words", "config", "new"]
    );
    let mut downloads = hub.take_requests();
    downloads.retain(|request| request.method == "GET");
    assert!(matches!(&downloads[..], [only] if is_for(only, ".jinja")));
}

#[test]
fn a_push_after_the_first_reply_changes_nothing() {
    let server = mirror(|request| {
        let is_late = request.method == "GET" || !is_for(request, FILES[0]);
        (is_late && request.path().contains("/main/")).then(|| Reply::file(request, b"later"))
    });
    let read = read("me/model", &options(&server));
    assert_eq!(read.unwrap(), ["words", "config", "-"]);
}

#[test]
fn a_refusal_names_the_model_and_its_cause_but_no_secret() {
    let (hub, _) = private_hub();
    let with = |token| options(&hub.api).hub_token(token);
    for (token, name, cause) in [
        ("", "me/model", "no such model, or it is private"),
        ("hf_wrong", "me/model", "HF_TOKEN"),
        (TOKEN, "me/other", "no such model"),
        (TOKEN, "old@v9", "the model has no such revision"),
    ] {
        assert_fails(read(name, &with(token)), &[name, cause]);
    }
    hub.state().is_gated = true;
    assert_fails(read("me/model", &with("")), &["the model is gated"]);
    hub.take_requests();
    for name in [
        "",
        "./model",
        "/models/bert",
        "me/model@",
        "me/model/tokenizer.json",
        "hf://datasets/me/set",
        "hf://hf_secret@me/model",
        "me/model?token=hf_secret",
        "me/model@main?token=hf_secret",
        "https://me:hf_secret@127.0.0.1/me/model",
    ] {
        assert_fails(read(name, &with(TOKEN)), &["OWNER/NAME[@REVISION]"]);
    }
    assert!(hub.take_requests().is_empty());
}

#[test]
fn no_failure_passes_for_a_file_that_the_model_lacks() {
    for (status, code, commit, cause) in [
        (403, "", COMMIT, "denied"),
        (401, "GatedRepo", COMMIT, "gated"),
        (404, "RevisionNotFound", COMMIT, "no such revision"),
        (404, "RepoNotFound", COMMIT, "no such model"),
        (404, "", COMMIT, "gives no reason"),
        (404, "EntryNotFound", "other", "not of commit"),
        (200, "", "other", "not of commit"),
        (503, "", COMMIT, "gave up"),
    ] {
        let server = mirror(move |request| {
            let reply = Reply::status(status).header("x-error-code", code);
            is_for(request, ".jinja").then(|| reply.header("x-repo-commit", commit))
        });
        let options = options(&server).retry_for(Duration::ZERO);
        assert_fails(read("me/model", &options), &["me/model/more/a b", cause]);
    }
}

#[test]
fn the_list_of_files_settles_a_404_that_gives_no_reason() {
    let read_with = |listed: &'static [&str]| {
        let server = mirror(move |request| {
            let files = Value::from_iter(listed.iter().map(|path| json!({"rfilename": path})));
            match is_for(request, &format!("/api/models/me/model/revision/{COMMIT}")) {
                true => Some(Reply::new(200, json!({"siblings": files}).to_string())),
                false => (!is_for(request, FILES[0])).then(|| Reply::status(404)),
            }
        });
        (read("me/model", &options(&server)), server.take_requests())
    };
    let (read, requests) = read_with(&FILES[..1]);
    assert_eq!(read.unwrap(), ["words", "-", "-"]);
    assert_eq!(requests.len(), 5);
    assert_fails(read_with(&FILES[..2]).0, &[FILES[1], "has this file"]);
}

#[test]
fn a_server_that_is_no_hub_or_has_another_commit_is_an_error() {
    let pinned = format!("me/model@{}", "b".repeat(40));
    for (status, name, cause) in [
        (200, "me/model", "names no commit; check HF_ENDPOINT"),
        (200, &pinned, "not of commit"),
        (404, "me/model", "no such model or revision"),
    ] {
        let server = Server::start(move |_| Reply::new(status, "<html>"));
        assert_fails(read(name, &options(&server)), &[cause]);
    }
    let server = mirror(|_| None);
    assert_fails(read(&pinned, &options(&server)), &["not of commit"]);
}

#[test]
fn a_busy_mirror_that_gives_no_lengths_is_read() {
    let count = AtomicUsize::new(0);
    let server = mirror(move |request| {
        let headers = Reply::status(200).without("content-length");
        match count.fetch_add(1, SeqCst) {
            0 | 2 | 6 => Some(Reply::status(429)),
            _ => (request.method == "HEAD" && is_for(request, ".json"))
                .then(|| headers.header("x-repo-commit", COMMIT)),
        }
    });
    let read = read("me/model", &options(&server));
    assert_eq!(read.unwrap(), ["words", "config", "-"]);
}

#[test]
fn a_file_over_the_limit_is_refused_before_any_download() {
    for (status, name) in [(200, "content-length"), (302, "x-linked-size")] {
        let server = mirror(move |request| {
            let reply = Reply::status(status).without(name);
            let reply = reply
                .header(name, (256 << 20) + 1)
                .header("location", "/large");
            is_for(request, FILES[1]).then(|| reply.header("x-repo-commit", COMMIT))
        });
        assert_fails(read("me/model", &options(&server)), &[FILES[1], "256 MiB"]);
        let requests = server.take_requests();
        assert!(requests.iter().all(|request| request.method == "HEAD"));
    }
}

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn offline_a_file_is_absent_only_if_the_cache_shows_it() {
    let Some(cache) = child_case().map(PathBuf::from) else {
        let cache = tempfile::tempdir().unwrap();
        passes(child(cache.path().to_str().unwrap()).env("HF_HUB_CACHE", cache.path()));
        return;
    };
    let hub = Hub::start();
    let options = options(&hub.api).hub_offline(true);
    let read = |name| read(name, &options);
    let advice = format!(
        "`hf download me/model {} --repo-type model",
        FILES.join(" ")
    );
    assert_fails(read("me/model"), &["does not have this model", &advice]);

    let root = cache.join("models--me--model");
    let stored = |file| root.join("snapshots").join(COMMIT).join(file);
    put(&root.join("refs/main"), COMMIT);
    put(&stored(FILES[0]), "words");
    put(&stored(FILES[1]), "config");
    put(
        &root.join(".no_exist").join("b".repeat(40)).join(FILES[2]),
        "",
    );
    assert_fails(read("me/model@v9"), &["this revision", "--revision v9"]);
    assert_fails(read("me/model"), &["me/model/more/a b", "neither", &advice]);
    put(&root.join(".no_exist").join(COMMIT).join(FILES[2]), "");
    assert_eq!(read("me/model").unwrap(), ["words", "config", "-"]);

    fs::remove_dir_all(root.join(".no_exist")).unwrap();
    let listing = json!({"format_version": 1, "files": {FILES[0]: {}, FILES[1]: {}}});
    put(
        &root.join(format!("trees/{COMMIT}.json")),
        &listing.to_string(),
    );
    assert_eq!(read("me/model").unwrap(), ["words", "config", "-"]);
    let large = File::create(stored(FILES[1])).unwrap();
    large.set_len((256 << 20) + 1).unwrap();
    assert_fails(read("me/model"), &[FILES[1], "256 MiB"]);
    fs::remove_file(stored(FILES[1])).unwrap();
    assert_fails(read("me/model"), &["has not been downloaded", &advice]);

    put(&stored(FILES[1]), "");
    fs::rename(&root, cache.join("models--old")).unwrap();
    assert_eq!(read("old").unwrap(), ["words", "", "-"]);
    assert!(hub.take_requests().is_empty());
}
