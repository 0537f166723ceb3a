//! Files on a plain HTTP server.

use std::sync::{Arc, Mutex};

use feedrail::formats::Files;

use crate::common::*;
use crate::proxy::{KEYS, store};
use crate::s3::{numbers_in, padded};
use crate::samples::{gzip, numbered};
use crate::server::{Reply, Server};

#[test]
fn a_url_that_is_signed_for_get_reaches_the_server_unchanged() {
    const TARGET: &str = "/o/data%2Fa%2Bb+c%20%c3%a9.jsonl?sig=x%2Fy%2Bz%3D";
    let body = padded(5000);
    let server = Server::start(move |request| match (&*request.method, &*request.target) {
        ("GET", TARGET) => Reply::file(request, body.as_bytes()),
        _ => Reply::status(403),
    });
    let files = Files::find(format!("{}{TARGET}", server.url)).unwrap();
    assert_eq!(all(numbers_in(&files)), list(0..5000));
    // Checkpoints hold the name without its escapes.
    let path = files.paths().next().unwrap().to_str().unwrap();
    assert_eq!(path, format!("{}/o/data/a+b+c é.jsonl", server.url));
}

#[test]
fn the_size_is_found_for_an_empty_file_and_one_that_is_sent_with_no_length() {
    let server = Server::start(|request| match (&*request.method, request.path()) {
        (_, "/empty") => Reply::file(request, b""),
        ("HEAD", "/unsized") => Reply::new(200, "1\n2\n"),
        _ => Reply::new(200, "1\n2\n").without("content-length"),
    });
    let files = Files::find(format!("{}/{{empty,unsized}}", server.url)).unwrap();
    assert_eq!(all(numbers_in(&files)), [1, 2]);
    let error = Files::find(format!("{}/endless", server.url)).unwrap_err();
    assert_mentions(&error, &["endless", "how long"]);
}

#[test]
fn a_file_that_changes_is_an_error() {
    let content = Arc::new(Mutex::new(""));
    let served = content.clone();
    let server = Server::start(
        move |request| match (request.path(), *served.lock().unwrap()) {
            ("/tagged", content) => Reply::file(request, content.as_bytes()),
            (_, content) => Reply::range(request, content.as_bytes()),
        },
    );
    for (name, changed) in [("tagged", "34"), ("untagged", "345"), ("untagged", "")] {
        *content.lock().unwrap() = "12";
        let files = Files::find(format!("{}/{name}", server.url)).unwrap();
        *content.lock().unwrap() = changed;
        assert_mentions(
            &error_of(numbers_in(&files).skip_errors(9)),
            &[name, "has changed"],
        );
    }
}

#[test]
fn a_password_does_not_follow_a_redirect_and_a_loop_is_an_error() {
    let other = Server::start(|request| Reply::file(request, b"7"));
    let location = format!("{}/a?sig=hush", other.url);
    let server = Server::start(move |request| match request.path() {
        "/away" => Reply::status(302).header("location", &location),
        _ => Reply::status(302).header("location", "/loop?sig=hush"),
    });
    let find = |name: &str| Files::find(format!("http://me:hush@{}/{name}", server.address));
    assert_eq!(all(numbers_in(&find("away").unwrap())), [7]);
    let (asked, sent_on) = (server.take_requests(), other.take_requests());
    // The second asks for a redirect that is good for any range.
    assert!(asked.len() == 2 && asked[1].header("authorization").is_some());
    assert!(
        sent_on
            .iter()
            .all(|request| request.header("authorization").is_none())
    );
    let error = find("loop").unwrap_err().to_string();
    assert!(
        error.contains("redirects") && !error.contains("hush"),
        "{error}"
    );
}

#[test]
fn a_reply_with_a_garbled_range_gives_the_right_bytes_or_an_error() {
    let claim = Arc::new(Mutex::new(String::new()));
    let served = claim.clone();
    let server = Server::start(move |request| {
        let reply = Reply::file(request, b"1\n2\n");
        match request.range() == Some(0..1) {
            true => reply,
            false => reply
                .without("content-range")
                .header("content-range", served.lock().unwrap()),
        }
    });
    let files = Files::find(format!("{}/a", server.url)).unwrap();
    let (mut rng, mut outcomes) = (feedrail::Rng::new(3), [0, 0]);
    let words = [
        "",
        "1",
        "*",
        "-",
        "/",
        " ",
        "é",
        "18446744073709551615",
        "99999999999999999999",
    ];
    for _ in 0..200 {
        let mut parts = ["bytes ", "0", "-", "3", "/", "4"];
        parts[rng.range(0..6)] = words[rng.range(0..words.len())];
        *claim.lock().unwrap() = parts.concat();
        let read: feedrail::Result<Vec<u64>> = numbers_in(&files).blocking().collect();
        outcomes[usize::from(read.is_ok())] += 1;
        assert!(read.ok().is_none_or(|read| read == [1, 2]), "{parts:?}");
    }
    assert!(!outcomes.contains(&0), "{outcomes:?}");
}

#[test]
fn with_no_etag_the_time_of_the_last_change_tells_versions_apart() {
    let changes = Counter::default();
    let version = changes.clone();
    let server = Server::start(move |request| {
        let date = format!("Sun, 06 Nov 1994 08:00:0{} GMT", version.get());
        let body = if version.get() == 0 { b"12" } else { b"34" };
        match request.path() {
            "/touched" => Reply::file(request, b"12"),
            "/unranged" => Reply::new(200, *body),
            _ => Reply::range(request, body),
        }
        .header("last-modified", date)
    });
    let find = |name| Files::find(format!("{}/{name}", server.url)).unwrap();
    let [touched, ranged, unranged] = ["touched", "ranged", "unranged"].map(find);
    let store = store(server.address, KEYS[1], PATIENCE);
    let changed = [ranged, unranged, Files::in_store(store, "a").unwrap()];
    assert!(changed.iter().all(|files| all(numbers_in(files)) == [12]));
    changes.bump();
    assert_eq!(all(numbers_in(&touched)), [12]);
    for files in changed {
        assert_mentions(
            &error_of(numbers_in(&files).skip_errors(9)),
            &["has changed"],
        );
    }
}

#[test]
fn an_encoding_that_was_not_asked_for_is_an_error() {
    let (plain, packed) = (numbered(0..600), gzip(numbered(0..600)));
    let server = Server::start(move |request| {
        let is_probe = request.range() == Some(0..1);
        let encoded = |coding| Reply::range(request, &packed).header("content-encoding", coding);
        match (request.path(), is_probe) {
            ("/always" | "/a.jsonl.gz", _) | ("/first", true) | ("/later", false) => {
                encoded("gzip")
            }
            ("/twice.gz", _) => encoded("gzip, br"),
            ("/longer", true) => Reply::range(request, &plain.as_bytes()[..20]),
            ("/longer", false) => Reply::new(200, &*plain).without("content-length"),
            _ => Reply::range(request, plain.as_bytes()).header("content-encoding", "Identity"),
        }
    });
    let find = |name| Files::find(format!("{}/{name}", server.url));
    for (name, cause) in [
        ("always", "Content-Encoding: gzip"),
        ("first", "Content-Encoding: gzip"),
        ("later", "Content-Encoding: gzip"),
        ("twice.gz", "Content-Encoding: gzip, br"),
        ("longer", "has changed"),
    ] {
        let read = |files| error_of(numbers_in(&files).skip_errors(9));
        assert_mentions(&find(name).map_or_else(|error| error, read), &[name, cause]);
    }
    for name in ["a.jsonl.gz", "plain"] {
        assert_eq!(all(numbers_in(&find(name).unwrap())), list(0..600));
    }
}
