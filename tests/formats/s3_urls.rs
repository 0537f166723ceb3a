//! `s3://` URLs. Each is read in a child process, whose variables lead only to loopback servers.

use std::path::Path;
use std::process::Command;

use feedrail::formats::{Files, RemoteOptions};

use crate::common::child::{child_case, passes};
use crate::common::*;
use crate::proxy::{BUCKET, Fault};
use crate::s3::{Bucket, child_without_variables, numbers_in};
use crate::server::{Reply, Server, unescape};

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn an_s3_url_outlasts_faults_and_heeds_retry_after() {
    let find = || Files::find(format!("s3://{BUCKET}/busy/*"));
    match child_case().as_deref() {
        Some("outlasts") => return assert_eq!(all(numbers_in(&find().unwrap())), [7]),
        Some(_) => return assert_mentions(&find().unwrap_err(), &["503", "a wait of 3600s"]),
        None => {}
    }
    let bucket = Bucket::new();
    bucket.put([("busy/a.jsonl", "7")]);
    let faults = [
        Fault::Status(500),
        Fault::Cut(9),
        Fault::None,
        Fault::Busy(1),
        Fault::Cut(0),
    ];
    let mut faults = faults.into_iter();
    bucket
        .proxy
        .set(move |_| faults.next().unwrap_or(Fault::None));
    let warnings = passes(&mut bucket.child("outlasts"));
    assert_mentions(
        &warnings,
        &["s3://feedrail: the server answered 503", "for up to 600s"],
    );
    assert_eq!(bucket.proxy.requests().len(), 6);
    bucket.proxy.set(|_| Fault::Busy(3600));
    passes(&mut bucket.child("gives up"));
    assert_eq!(bucket.proxy.requests().len(), 1);
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_wildcard_lists_no_deeper_than_it_must() {
    let names = |files: Files| {
        let name = |path: &Path| {
            path.to_str()
                .unwrap()
                .split_once("wild/")
                .unwrap()
                .1
                .to_owned()
        };
        Vec::from_iter(files.paths().map(name)).join(",")
    };
    if let Some(case) = child_case() {
        let (pattern, expected) = case.split_once('=').unwrap();
        let files = Files::find(format!("s3://{BUCKET}/wild/{pattern}"));
        return assert_eq!(names(files.unwrap()), expected);
    }
    let bucket = Bucket::new();
    let keys = "a.txt,.a.txt,b.csv,de/t/1.txt,de/u/2.txt,de-x/t/3.txt,en/t/4.txt,en/t/deep/5.txt,[v2] set/6.txt";
    bucket.put(keys.split(',').map(|key| (format!("wild/{key}"), "1")));
    // Each listing is its prefix below `wild/`, with a `!` if it has no delimiter.
    for (pattern, expected, listings) in [
        ("*.txt", "a.txt", &[""][..]),
        ("b*", "b.csv", &["b"]),
        (
            "de*/t/*",
            "de/t/1.txt,de-x/t/3.txt",
            &["de", "de-x/t/", "de/t/"],
        ),
        ("e?/**/*.txt", "en/t/4.txt,en/t/deep/5.txt", &["e", "en/!"]),
        ("[v2] set/*.txt", "[v2] set/6.txt", &["", "[v2] set/"]),
    ] {
        let listed = || {
            let listing = |head: &String| {
                let target = head.split(' ').nth(1).unwrap();
                let prefix = target
                    .split_once("prefix=")
                    .unwrap()
                    .1
                    .split('&')
                    .next()
                    .unwrap();
                let prefix = unescape(&prefix.replace('+', " ")).replace("wild/", "");
                prefix
                    + if target.contains("delimiter=") {
                        ""
                    } else {
                        "!"
                    }
            };
            let mut listed = Vec::from_iter(bucket.proxy.requests().iter().map(listing));
            listed.sort();
            listed
        };
        bucket.proxy.set(|_| Fault::None);
        passes(&mut bucket.child(&format!("{pattern}={expected}")));
        assert_eq!(listed(), listings, "{pattern}");
        // A user's store cannot list by the start of a name.
        bucket.proxy.set(|_| Fault::None);
        assert_eq!(names(bucket.find(&format!("wild/{pattern}"))), expected);
        let folder = |listing: &&str| if listing.contains('/') { *listing } else { "" }.to_owned();
        assert_eq!(
            listed(),
            Vec::from_iter(listings.iter().map(folder)),
            "{pattern}"
        );
    }
}

/// A child whose `s3://` URLs lead to `server`, with dummy keys.
fn child_of(server: &Server, case: &str) -> Command {
    let mut child = child_without_variables(case);
    child.envs([
        ("AWS_ENDPOINT", &*server.url),
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
    ]);
    child
}

#[test]
fn a_public_bucket_is_read_with_no_signature() {
    if child_case().is_some() {
        let files = Files::find("s3://public/a.jsonl").unwrap();
        return assert_eq!(all(numbers_in(&files)), [7]);
    }
    let public = Server::start(|request| match request.header("authorization") {
        Some(_) => Reply::status(403),
        None => Reply::file(request, b"7"),
    });
    passes(child_of(&public, "").env("AWS_SKIP_SIGNATURE", "true"));
}

#[test]
fn a_malformed_setting_or_a_server_that_is_no_store_fails_at_once() {
    if let Some(case) = child_case() {
        let (url, cause) = case.split_once(" gives ").unwrap();
        let found = RemoteOptions::new().retry_for(PATIENCE).find(url);
        let error = found.map_or_else(|error| error, |files| error_of(numbers_in(&files)));
        return assert_mentions(&error, &[cause]);
    }
    let server = Server::start(|request| match (&*request.method, request.path()) {
        (_, "/moved/a") => Reply::status(301).header("x-amz-bucket-region", "eu-west-1"),
        ("HEAD", "/console/folder") => Reply::status(404),
        _ => Reply::new(200, "<html><p>Sign in</html>"),
    });
    let (bare, with_return) = (server.address.to_string(), format!("{}\r", server.url));
    for (case, variable) in [
        (
            "s3://b/a gives no http(s) URL",
            Some(("AWS_ENDPOINT", &*bare)),
        ),
        (
            "s3://b/a gives no http(s) URL",
            Some(("AWS_ENDPOINT", &with_return)),
        ),
        (
            "s3://b/a gives AWS_REGION",
            Some(("AWS_REGION", "eu-west-1\r")),
        ),
        (
            "s3://b/a gives line break",
            Some(("AWS_ACCESS_KEY_ID", "dummy\n")),
        ),
        (
            "s3://b/a gives line break",
            Some(("AWS_SESSION_TOKEN", "dummy\r")),
        ),
        ("s3://my bucket/a gives the bucket's name", None),
        ("s3://moved/a gives AWS_REGION=eu-west-1", None),
        ("s3://console/a gives check that the endpoint", None),
        ("s3://console/folder gives check that the endpoint", None),
    ] {
        let warnings = passes(child_of(&server, case).envs(variable));
        assert!(!warnings.contains("trying again"), "{warnings}");
    }
}
