//! `s3://` URLs. Each is read in a child process, whose variables lead only to loopback servers.

use std::path::Path;

use feedrail::formats::Files;

use crate::common::child::{child_case, passes};
use crate::common::*;
use crate::proxy::{BUCKET, Fault};
use crate::s3::{Bucket, child_without_variables, numbers_in};
use crate::server::{Reply, Server, unescape};

#[test]
fn an_s3_url_outlasts_faults_and_heeds_retry_after() {
    let find = || Files::find(format!("s3://{BUCKET}/busy/*"));
    match child_case().as_deref() {
        Some("outlasts") => return assert_eq!(all(numbers_in(&find().unwrap())), [7]),
        Some(_) => return assert_mentions(&find().unwrap_err(), &["503", "a wait of 3600s"]),
        None => {}
    }
    let Some(bucket) = Bucket::new() else { return };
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
    let Some(bucket) = Bucket::new() else { return };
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

#[test]
fn without_credentials_the_error_says_how_to_read_a_public_bucket() {
    let find = || Files::find("s3://public/a.jsonl");
    match child_case().as_deref() {
        Some("unsigned") => return assert_eq!(all(numbers_in(&find().unwrap())), [7]),
        Some(_) => {
            let advice = ["AWS_SKIP_SIGNATURE=true", "AWS profiles", "are not read"];
            return assert_mentions(&find().unwrap_err(), &advice);
        }
        None => {}
    }
    let no_role = Server::start(|_| Reply::status(404));
    let public = Server::start(|request| {
        Reply::file(request, b"7").header("last-modified", "Sun, 06 Nov 1994 08:49:37 GMT")
    });
    let run = |case: &str, skips_signature: &str| {
        let mut child = child_without_variables(case);
        child.env("AWS_METADATA_ENDPOINT", &no_role.url);
        child.env("AWS_ENDPOINT", &public.url);
        passes(child.env("AWS_SKIP_SIGNATURE", skips_signature));
    };
    run("unsigned", "true");
    assert!(no_role.take_requests().is_empty() && !public.take_requests().is_empty());
    run("signed", "false");
    assert!(!no_role.take_requests().is_empty() && public.take_requests().is_empty());
}
