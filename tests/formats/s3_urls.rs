//! `s3://` URLs. Each is read in a child process, whose variables lead only to loopback servers.

use std::path::Path;
use std::process::Command;

use feedrail::formats::{Files, RemoteOptions};

use crate::common::child::{child_case, passes};
use crate::common::*;
use crate::proxy::{BUCKET, Fault, KEYS, store};
use crate::s3::{Bucket, child_without_variables, numbers_in};
use crate::samples::{Folder, gzip};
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

#[test]
fn an_encoding_is_an_error_unless_the_object_was_stored_with_it() {
    if child_case().is_some() {
        let read = |key| numbers_in(&Files::find(format!("s3://b/{key}")).unwrap());
        assert_eq!(all(read("stored")), [7]);
        return assert_mentions(&error_of(read("proxied")), &["Content-Encoding: gzip"]);
    }
    let server = Server::start(|request| {
        match (&*request.method, request.path()) {
            (_, "/b/stored") => Reply::file(request, &gzip("7")),
            ("HEAD", _) => return Reply::new(200, "7"),
            _ => Reply::new(206, gzip("7")).header("content-range", "bytes 0-0/1"),
        }
        .header("content-encoding", "gzip")
    });
    passes(&mut child_of(&server, ""));
}

/// A bucket that lists two keys or folders to a page. Each object holds the number 7.
fn bucket_of(keys: &'static [&str]) -> Server {
    Server::start(move |request| {
        if request.query("list-type").is_none() {
            return Reply::range(request, b"7");
        }
        let prefix = unescape(request.query("prefix").unwrap_or(""));
        let entry = |key: &&str| {
            let slash = key.strip_prefix(&prefix)?.find('/');
            Some(
                match slash.filter(|_| request.query("delimiter").is_some()) {
                    Some(slash) => format!(
                        "<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>",
                        &key[..=prefix.len() + slash]
                    ),
                    None => format!(
                        "<Contents><Key>{key}</Key><Size>1</Size>\
                     <LastModified>2024-01-01T00:00:00.500Z</LastModified></Contents>"
                    ),
                },
            )
        };
        let entries = Vec::from_iter(keys.iter().filter_map(entry));
        let page = request.query("continuation-token");
        let page = page.map_or(0, |page| page.parse().unwrap());
        let mut xml = entries.chunks(2).nth(page).unwrap_or(&[]).concat();
        if 2 * (page + 1) < entries.len() {
            xml += &format!(
                "<NextContinuationToken>{}</NextContinuationToken>",
                page + 1
            );
        }
        Reply::new(200, format!("<ListBucketResult>{xml}</ListBucketResult>"))
    })
}

#[test]
fn a_key_that_cannot_be_read_is_left_out_unless_it_may_be_data() {
    let assert_named = |found: feedrail::Result<Files>, key: &str| {
        assert_mentions(&found.unwrap_err(), &[key, "rename it", "in braces"]);
    };
    if child_case().is_some() {
        let find = |pattern| Files::find(format!("s3://b/{pattern}"));
        for pattern in ["d/", "d/*.jsonl", "d/**/*.jsonl", "e/*.jsonl"] {
            assert_eq!(all(numbers_in(&find(pattern).unwrap())), [7, 7]);
        }
        assert_named(find("e/"), "e//c.jsonl");
        return assert_named(find("f/"), "f//a.jsonl");
    }
    let server = bucket_of(&[
        "d/./run.sh",
        "d//",
        "d/Icon&#13;",
        "d/a.jsonl",
        "d/b&amp;c.jsonl",
        "d/logs//1.log",
        "e//c.jsonl",
        "e/a.jsonl",
        "e/b.jsonl",
        "f//a.jsonl",
    ]);
    passes(&mut child_of(&server, ""));
    let own = store(server.address, KEYS[1], PATIENCE);
    assert_named(Files::in_store(own, "e/"), "e//c.jsonl");
}

#[test]
#[cfg(unix)]
fn a_profile_gives_what_the_variables_do_not() {
    if child_case().is_some() {
        let files = Files::find("s3://b/a.jsonl").unwrap();
        return assert_eq!(all(numbers_in(&files)), [7]);
    }
    let (server, home) = (Server::start(|it| Reply::file(it, b"7")), Folder::new());
    // Whatever the profile fails to set leads here, and not off this machine.
    let elsewhere = Server::start(|_| Reply::status(403));
    let keys = |id: &str, year: u32| {
        let keys = serde_json::json!({
            "Version": 1,
            "AccessKeyId": id,
            "SecretAccessKey": "dummy",
            "Expiration": format!("{year}-01-01T00:00:00Z"),
        });
        keys.to_string()
    };
    home.put("next.json", keys("expired", 2001));
    home.put("renewed.json", keys("renewed", 2999));
    home.put(
        "keys.sh",
        "/bin/cat next.json; /bin/cp renewed.json next.json",
    );
    let endpoint = format!("endpoint_url = {}", server.url);
    let config = format!(
        "[default]\nregion = eu-west-1\n{endpoint}\n[profile work]\nregion = ap-south-1\n{endpoint}\n\
         [profile tool]\ncredential_process = /bin/sh keys.sh\n{endpoint}\n"
    );
    home.put(".aws/config", config);
    let section =
        |name| format!("[{name}]\naws_access_key_id={name}\naws_secret_access_key=dummy\n");
    home.put(".aws/credentials", section("default") + &section("work"));
    let own = [
        ("AWS_PROFILE", "work"),
        ("AWS_ACCESS_KEY_ID", "own"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_REGION", "us-west-2"),
    ];
    for (variables, signer) in [
        (&own[..0], ["=default/", "/eu-west-1/"]),
        (&own[..1], ["=work/", "/ap-south-1/"]),
        (&own[..3], ["=own/", "/ap-south-1/"]),
        (&own[..], ["=own/", "/us-west-2/"]),
        (&[("AWS_PROFILE", "tool")], ["=renewed/", "/us-east-1/"]),
    ] {
        let mut child = child_without_variables("");
        child.current_dir(home.path()).env("HOME", home.path());
        child.envs(["AWS_METADATA_ENDPOINT", "HTTPS_PROXY"].map(|name| (name, &elsewhere.url)));
        passes(child.envs(variables.iter().copied()));
        for request in server.take_requests() {
            assert_mentions(&request.header("authorization").unwrap(), &signer);
        }
    }
    assert!(elsewhere.take_requests().is_empty());
}
