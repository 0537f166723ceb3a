//! Remote files. `FEEDRAIL_S3` is the address of the server that `.ci/s3` starts.

use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::Command;
use std::time::Duration;

use feedrail::ErrorKind;
use feedrail::formats::object_store::ObjectStoreExt;
use feedrail::formats::{Array, Files, JsonLines, Parquet, RemoteOptions};
use feedrail::prelude::*;
use futures::{StreamExt, stream};

use crate::common::child::child;
use crate::common::corpus::needs;
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::proxy::*;
use crate::samples::*;

pub struct Bucket {
    server: SocketAddr,
    pub proxy: Proxy,
}

impl Bucket {
    pub fn new() -> Self {
        let server = needs("FEEDRAIL_S3").parse().unwrap();
        Self {
            server,
            proxy: Proxy::start(server),
        }
    }

    pub fn put(&self, objects: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Vec<u8>>)>) {
        let store = &store(self.server, KEYS[1], PATIENCE);
        let put = async |(key, bytes): (_, _)| {
            _ = store
                .put(
                    &feedrail::formats::object_store::path::Path::parse(key).unwrap(),
                    Into::<Vec<u8>>::into(bytes).into(),
                )
                .await
                .unwrap()
        };
        tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(stream::iter(objects).for_each_concurrent(8, put));
    }

    pub fn find(&self, pattern: &str) -> Files {
        self.find_with(&RemoteOptions::new(), pattern)
    }

    pub fn find_with(&self, options: &RemoteOptions, pattern: &str) -> Files {
        let store = store(self.proxy.address, KEYS[1], PATIENCE);
        options.in_store(store, pattern).unwrap()
    }

    /// A child of the calling test, whose `s3://` URLs lead to the proxy.
    pub fn child(&self, case: &str) -> Command {
        let mut command = child_without_variables(case);
        command.env("AWS_ENDPOINT", format!("http://{}", self.proxy.address));
        command.envs([
            ("AWS_ACCESS_KEY_ID", KEYS[0]),
            ("AWS_SECRET_ACCESS_KEY", KEYS[1]),
        ]);
        command
    }
}

/// With no `HOME` at all, the user's own would be looked up.
pub const NO_HOME: (&str, &str) = ("HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-home"));

/// A child of the calling test that has no keys, token, proxy or home of the user's.
pub fn child_without_variables(case: &str) -> Command {
    let mut command = child(case);
    let own = Vec::from_iter(
        command
            .get_envs()
            .map(|(name, value)| (name.to_owned(), value.unwrap().to_owned())),
    );
    command.env_clear().envs([NO_HOME]).envs(own);
    command
}

pub fn numbers_in(files: &Files) -> Pipeline<impl Resume<Item = u64> + use<>> {
    JsonLines::open(files.clone()).unwrap().pipeline()
}

/// Lines of 1,000 bytes.
pub fn padded(lines: u64) -> String {
    (0..lines).map(|n| format!("{n:<999}\n")).collect()
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn every_kind_of_file_reads_and_restores() {
    let bucket = Bucket::new();
    bucket.put([
        ("kinds/n/0.jsonl", numbered(0..3).into_bytes()),
        ("kinds/n/1 é.jsonl.gz", gzip(numbered(3..6))),
        ("kinds/n/.hidden", vec![0]),
        ("kinds/a.parquet", crate::parquet::shard(0..7, false)),
        ("kinds/a.npy", npy(1, "'|u1'", false, "(2,)", &[8, 9])),
    ]);
    for pattern in [
        "kinds/n",
        "kinds/n/",
        "kinds/*/*.jsonl*",
        "kinds/n/{0.jsonl,1 é.jsonl.gz}",
    ] {
        let files = bucket.find(pattern);
        assert_eq!(
            assert_resumes_everywhere(|| numbers_in(&files)),
            list(0..6),
            "{pattern}"
        );
    }
    let rows = || {
        Parquet::<serde_json::Value>::open(bucket.find("kinds/a.parquet"))
            .unwrap()
            .columns(["ids"])
            .pipeline()
    };
    assert_eq!(assert_resumes_everywhere(rows).len(), 7);
    assert_eq!(
        *Array::<u8>::open(bucket.find("kinds/a.npy"))
            .unwrap()
            .load(1)
            .unwrap(),
        [9]
    );
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn parquet_is_fetched_in_parts_of_many_pages() {
    use crate::pages::{blobs, number};
    let bucket = Bucket::new();
    // One row group of 48 MiB, in 1,536 pages.
    bucket.put([("pages.parquet", blobs(12_288))]);
    let files = bucket.find("pages.parquet");
    let open = || Parquet::open(files.clone()).unwrap().pipeline().map(number);
    let requested = || {
        let len = |head: &String| {
            let range = head.split("bytes=").nth(1)?.lines().next()?;
            let (first, last) = range.split_once('-')?;
            Some(last.parse::<u64>().ok()? + 1 - first.parse::<u64>().ok()?)
        };
        Vec::from_iter(bucket.proxy.requests().iter().filter_map(len))
    };
    let mut first = open();
    assert_eq!(take(&mut first, 12_000), list(0..12_000));
    let saved = first.checkpoint();
    assert_eq!(all(first), list(12_000..12_288));
    let lens = requested();
    assert!(
        lens.len() < 10 && lens.iter().all(|&len| len <= 16 << 20),
        "{lens:?}"
    );

    bucket.proxy.set(|_| Fault::None);
    let mut second = open();
    second.restore(&saved).unwrap();
    assert_eq!(all(second), list(12_000..12_288));
    assert!(
        requested().iter().sum::<u64>() < 20 << 20,
        "{:?}",
        requested()
    );
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_listing_is_paged() {
    let bucket = Bucket::new();
    bucket.put((0..1100).map(|n| (format!("paged/{n:04}.jsonl"), n.to_string())));
    let files = bucket.find("paged/*");
    assert!(
        bucket
            .proxy
            .requests()
            .iter()
            .any(|request| request.contains("continuation-token"))
    );
    assert_eq!(all(numbers_in(&files)), list(0..1100));
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_body_cut_at_any_byte_goes_on_with_a_range_and_the_etag() {
    let bucket = Bucket::new();
    bucket.put([("cut.jsonl", numbered(0..12))]);
    let files = bucket.find("cut.jsonl");
    for at in 0..26 {
        let mut faults = std::iter::once(Fault::Cut(at));
        bucket
            .proxy
            .set(move |_| faults.next().unwrap_or(Fault::None));
        assert_eq!(all(numbers_in(&files)), list(0..12));
        assert_mentions(
            &bucket.proxy.requests()[1],
            &[&format!("range: bytes={at}-25"), "if-match: \""],
        );
    }
    bucket.proxy.set(|_| Fault::Cut(1));
    assert_eq!(all(numbers_in(&files)), list(0..12));
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn retries_end_at_the_deadline_and_that_is_no_end_of_file() {
    let bucket = Bucket::new();
    bucket.put([("retried.jsonl", "1")]);
    let files = bucket.find("retried.jsonl");
    let mut faults = [503, 500, 429].repeat(4).into_iter();
    bucket
        .proxy
        .set(move |_| faults.next().map_or(Fault::None, Fault::Status));
    assert_eq!(all(numbers_in(&files)), [1]);
    let files = bucket.find_with(
        &RemoteOptions::new().retry_for(Duration::ZERO),
        "retried.jsonl",
    );
    // The store itself makes two requests for a 503.
    for (code, kind, requests) in [
        (503, ErrorKind::Io, 2),
        (400, ErrorKind::Source, 1),
        (403, ErrorKind::Source, 1),
        (404, ErrorKind::Source, 1),
    ] {
        bucket.proxy.set(move |_| Fault::Status(code));
        let error = error_of(numbers_in(&files).skip_errors(9));
        assert_mentions(&error, &["retried.jsonl", &code.to_string()]);
        assert_eq!(
            (error.kind(), bucket.proxy.requests().len()),
            (kind, requests)
        );
    }
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_changed_object_is_an_error() {
    let bucket = Bucket::new();
    bucket.put([("changed.jsonl", "1")]);
    let files = bucket.find("changed.jsonl");
    bucket.put([("changed.jsonl", "2")]);
    assert_mentions(
        &error_of(numbers_in(&files).skip_errors(9)),
        &["changed.jsonl", "ETag"],
    );
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_restore_seeks_and_a_pause_or_a_slow_reply_outlasts_the_time_out() {
    let bucket = Bucket::new();
    bucket.put([("large.jsonl", padded(20_000))]);
    let timeout = Duration::from_secs(1);
    let files =
        Files::in_store(store(bucket.proxy.address, KEYS[1], timeout), "large.jsonl").unwrap();
    let mut faults = std::iter::once(Fault::Delay(2 * timeout));
    bucket
        .proxy
        .set(move |_| faults.next().unwrap_or(Fault::None));
    let mut first = numbers_in(&files);
    assert_eq!(take(&mut first, 10), list(0..10));
    first.controller().pause();
    // Here, the passing of time is the input.
    std::thread::sleep(2 * timeout);
    first.controller().resume();
    assert_eq!(take(&mut first, 18_990), list(10..19_000));
    let saved = first.checkpoint();
    first.blocking_close();

    bucket.proxy.set(|_| Fault::None);
    let mut second = numbers_in(&files);
    second.restore(&saved).unwrap();
    assert_eq!(all(second), list(19_000..20_000));
    let starts = bucket
        .proxy
        .requests()
        .into_iter()
        .map(|head| head.split("bytes=").nth(1)?.split('-').next()?.parse().ok());
    assert!(
        starts
            .map(Option::unwrap)
            .all(|start: u64| !(5 << 20..18_000_000).contains(&start))
    );
}

#[cfg(feature = "cli")]
#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn s3_urls_take_the_environment_and_never_show_its_keys() {
    use crate::cargo::{failed, succeeded};

    let bucket = Bucket::new();
    bucket.put([("url/a.jsonl", "7")]);
    let inspect = |secret: &str| {
        let mut program = Command::new(env!("CARGO_BIN_EXE_feedrail"));
        program
            .arg("inspect")
            .arg(format!("s3://{BUCKET}/url/*"))
            .env_clear()
            .envs([NO_HOME])
            .env("AWS_ENDPOINT", format!("http://{}", bucket.server));
        program
            .envs([
                ("AWS_ACCESS_KEY_ID", KEYS[0]),
                ("AWS_SECRET_ACCESS_KEY", secret),
            ])
            .output()
            .unwrap()
    };
    assert_eq!(succeeded(inspect(KEYS[1])), "7\n");
    let error = failed(inspect("wrongsecret"));
    assert!(
        error.contains("403") && !error.contains(KEYS[0]) && !error.contains("wrongsecret"),
        "{error}"
    );
}

#[test]
fn a_plain_http_server_needs_no_ranges_and_a_urls_secrets_stay_hidden() {
    let (listener, body) = (TcpListener::bind("127.0.0.1:0").unwrap(), padded(5000));
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let request = read_head(&mut BufReader::new(&client)).unwrap_or_default();
            let status = if request.contains("/d/a.jsonl?token=hush ") {
                200
            } else {
                400
            };
            let (len, body) = (
                body.len(),
                if request.starts_with("GET") {
                    &*body
                } else {
                    ""
                },
            );
            let _ = write!(
                client,
                "HTTP/1.1 {status} X\r\ncontent-length: {len}\r\nconnection: close\r\n\r\n{body}"
            );
        }
    });
    let files = Files::find(format!("http://me:hush@{address}/d/a.jsonl?token=hush")).unwrap();
    assert_eq!(all(numbers_in(&files)), list(0..5000));
    let error = Files::find(format!("http://me:hush@{address}/b.jsonl?token=hush")).unwrap_err();
    let shown = format!("{error} {files:?} {:?}", numbers_in(&files).checkpoint());
    assert!(
        shown.contains("400") && shown.contains("/b.jsonl") && !shown.contains("hush"),
        "{shown}"
    );
}
