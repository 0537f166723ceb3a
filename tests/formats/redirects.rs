//! Redirects whose signature covers a range, or that work only once.

use std::collections::HashSet;
use std::sync::Mutex;

use feedrail::formats::Files;
use serde_json::json;

use crate::common::*;
use crate::hub::{SET, find, options};
use crate::hub_server::Hub;
use crate::s3::{numbers_in, padded};
use crate::server::{Reply, Request, Server};

/// Enough lines for three ranges.
const LINES: u64 = 5000;

/// Whether a request may use a URL, given its range and the one that was signed for.
type Rule = fn(&str, &str) -> bool;

const ANY_IF_NONE: Rule = |asked, signed| signed.is_empty() || asked == signed;

/// A server whose file is two redirects away. It is a hub too.
fn signing_server(rule: Rule, is_single_use: bool) -> Server {
    let (body, serial, used) = (
        padded(LINES),
        Counter::default(),
        Mutex::new(HashSet::new()),
    );
    Server::start(move |request| {
        let range = request.header("range").unwrap_or("");
        match request.path() {
            path if path.contains("/revision/") => {
                Reply::new(200, json!({"sha": "a".repeat(40)}).to_string())
            }
            path if path.contains("/tree/") => {
                let file = json!({"type": "file", "path": "a.jsonl", "size": body.len()});
                Reply::new(200, json!([file]).to_string())
            }
            "/renamed" => {
                let location = format!("/storage?range={range}&n={}", serial.bump());
                Reply::status(302).header("location", location)
            }
            "/storage" => {
                let is_new = used.lock().unwrap().insert(request.target.clone());
                match rule(range, request.query("range").unwrap()) && (is_new || !is_single_use) {
                    true => Reply::range(request, body.as_bytes()),
                    false => Reply::new(403, "Auth failed: invalid range"),
                }
            }
            _ => Reply::status(307).header("location", "/renamed"),
        }
    })
}

fn as_web_and_as_hub(server: &Server) -> [Files; 2] {
    let found = Files::find(format!("{}/a.jsonl", server.url));
    [found, options(server).find(SET)].map(Result::unwrap)
}

#[test]
fn the_hub_is_asked_for_no_range_and_only_once() {
    let hub = Hub::start();
    hub.commit("main", [("a.jsonl", padded(LINES))]);
    let files = find(&hub, "");
    hub.take_requests();
    assert_eq!(all(numbers_in(&files)), list(0..LINES));
    let ranges =
        |server: &Server| Vec::from_iter(server.take_requests().iter().map(Request::range));
    assert_eq!(ranges(&hub.api), [None]);
    let downloads = ranges(&hub.storage);
    assert!(downloads.len() == 3 && !downloads.contains(&None));
}

#[test]
fn a_redirect_at_any_hop_is_signed_for_no_range_and_is_reused() {
    let server = signing_server(ANY_IF_NONE, false);
    for files in as_web_and_as_hub(&server) {
        assert_eq!(all(numbers_in(&files)), list(0..LINES));
    }
    let requests = server.take_requests();
    let downloads = Vec::from_iter(requests.iter().filter(|it| it.path() == "/storage"));
    assert!(downloads.iter().all(|it| it.query("range") == Some("")));
    let addresses = HashSet::<_>::from_iter(downloads.iter().map(|it| &it.target));
    assert_eq!(addresses.len(), 2);
}

#[test]
fn after_a_403_the_first_address_is_asked_again() {
    let exact: Rule = |asked, signed| asked == signed;
    for (rule, is_single_use) in [(exact, false), (ANY_IF_NONE, true), (exact, true)] {
        let server = signing_server(rule, is_single_use);
        for files in as_web_and_as_hub(&server) {
            assert_eq!(all(numbers_in(&files)), list(0..LINES));
        }
    }
    let server = signing_server(|_, _| false, false);
    let error = Files::find(format!("{}/a.jsonl", server.url)).unwrap_err();
    assert_mentions(&error, &["403"]);
    assert!(server.take_requests().len() < 10);
}
