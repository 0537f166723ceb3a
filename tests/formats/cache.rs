//! The disk cache, mostly on the S3 server.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use feedrail::Rank;
use feedrail::formats::object_store::{ObjectStoreExt, memory::InMemory};
use feedrail::formats::{Array, Files, JsonLines, Parquet, RemoteOptions};
use feedrail::prelude::*;

use crate::common::child::{child_case, passes};
use crate::common::*;
use crate::hub_server::Hub;
use crate::proxy::{BUCKET, Fault};
use crate::s3::{Bucket, numbers_in, padded};
use crate::samples::*;
use crate::server::{Reply, Server};

const MIB: u64 = 1 << 20;

fn cached(folder: &Folder, max_bytes: u64) -> RemoteOptions {
    RemoteOptions::new().cache(folder.path(), max_bytes)
}

/// The bytes that were asked of the server since the last call.
fn fetched(bucket: &Bucket) -> u64 {
    let len = |head: &String| {
        let (first, last) = head
            .split_once("bytes=")?
            .1
            .lines()
            .next()?
            .split_once('-')?;
        Some(last.parse::<u64>().ok()? + 1 - first.parse::<u64>().ok()?)
    };
    let bytes = bucket.proxy.requests().iter().filter_map(len).sum();
    bucket.proxy.set(|_| Fault::None);
    bytes
}

fn entries(folder: &Folder) -> Vec<PathBuf> {
    let listed = fs::read_dir(folder.path().join("feedrail-1"))
        .into_iter()
        .flatten();
    let mut paths = Vec::from_iter(listed.map(|entry| entry.unwrap().path()));
    paths.retain(|path| !path.ends_with("ledger"));
    paths.sort();
    paths
}

fn bytes_held(folder: &Folder) -> u64 {
    let sizes = entries(folder)
        .into_iter()
        .filter_map(|path| path.metadata().ok());
    sizes.map(|found| found.len()).sum()
}

/// In a child, reads the lines of one `s3://` object through a cache.
fn is_reading_child() -> bool {
    let Some(case) = child_case() else {
        return false;
    };
    let (key, lines, folder, max_bytes): (String, u64, PathBuf, u64) =
        serde_json::from_str(&case).unwrap();
    let files = RemoteOptions::new()
        .cache(folder, max_bytes)
        .find(format!("s3://{BUCKET}/{key}"));
    assert!(all(numbers_in(&files.unwrap())) == list(0..lines));
    true
}

fn reader(bucket: &Bucket, key: &str, lines: u64, folder: &Path, max_bytes: u64) -> Command {
    bucket.child(&serde_json::to_string(&(key, lines, folder, max_bytes)).unwrap())
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_second_epoch_in_another_order_or_on_another_rank_fetches_nothing() {
    let bucket = Bucket::new();
    let values = Vec::from_iter((0..3000u32).flat_map(|n| n.to_le_bytes().repeat(250)));
    bucket.put([
        ("epochs/a.jsonl", padded(9000).into_bytes()),
        ("epochs/b.jsonl.gz", gzip(numbered(9000..9100))),
        ("epochs/c.parquet", crate::pages::blobs(2000)),
        (
            "epochs/d.npy",
            npy(1, "'<u4'", false, "(3000, 250)", &values),
        ),
    ]);
    let epoch = |options: &RemoteOptions, seed: u64, ranks: usize| {
        let find = |name: &str| bucket.find_with(options, &format!("epochs/{name}"));
        let mut read = Vec::new();
        for rank in (0..ranks).map(|rank| Rank::new(rank, ranks).unwrap()) {
            let lines = JsonLines::<u64>::open(find("*.jsonl*"))
                .unwrap()
                .shard_exactly_once(rank);
            read.extend(all(lines
                .block_bytes(300_000)
                .shuffle()
                .pipeline()
                .seed(seed)));
            let rows = Parquet::open(find("c.parquet"))
                .unwrap()
                .shard_exactly_once(rank);
            read.extend(all(rows.pipeline().map(crate::pages::number)));
        }
        let array = Array::<u32>::open(find("d.npy")).unwrap().shuffle();
        read.extend(all(array
            .pipeline()
            .seed(seed)
            .map(|row| u64::from(row[249]))));
        read
    };
    let folder = Folder::new();
    let first = epoch(&cached(&folder, 99 * MIB), 1, 2);
    assert!(fetched(&bucket) > 19_000_000);
    let second = epoch(&cached(&folder, 99 * MIB), 2, 3);
    assert_eq!(fetched(&bucket), 0);
    assert!(first != second && second == epoch(&RemoteOptions::new(), 2, 3));
    let sorted = |mut numbers: Vec<u64>| {
        numbers.sort_unstable();
        numbers
    };
    assert!(sorted(first) == sorted(second));
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn the_first_epoch_takes_no_more_requests_than_without_it() {
    let bucket = Bucket::new();
    bucket.put([("first.jsonl", padded(9000))]);
    let folder = Folder::new();
    for options in [RemoteOptions::new(), cached(&folder, 99 * MIB)] {
        assert_eq!(
            all(numbers_in(&bucket.find_with(&options, "first.jsonl"))),
            list(0..9000)
        );
        assert_eq!(
            (bucket.proxy.requests().len(), fetched(&bucket)),
            (6, 9_000_000)
        );
    }
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_changed_object_is_fetched_again() {
    let bucket = Bucket::new();
    let folder = Folder::new();
    for number in [1, 2, 1] {
        bucket.put([("replaced.jsonl", number.to_string())]);
        let files = bucket.find_with(&cached(&folder, MIB), "replaced.jsonl");
        assert_eq!(all(numbers_in(&files)), [number]);
    }
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn two_versions_of_an_object_are_never_mixed() {
    let bucket = Bucket::new();
    bucket.put([("mixed.jsonl", padded(3000))]);
    let folder = Folder::new();
    let find = || bucket.find_with(&cached(&folder, 9 * MIB), "mixed.jsonl");
    let old = find();
    assert_eq!(all(numbers_in(&old)), list(0..3000));
    fs::remove_file(&entries(&folder)[1]).unwrap();
    bucket.put([("mixed.jsonl", format!("{:<999}\n", 7).repeat(3000))]);
    assert_eq!(all(numbers_in(&find())), [7; 3000]);
    assert_mentions(&error_of(numbers_in(&old)), &["mixed.jsonl", "has changed"]);
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_damaged_entry_costs_one_fetch() {
    let bucket = Bucket::new();
    bucket.put([("damaged.jsonl", padded(5000))]);
    let folder = Folder::new();
    let epoch = || {
        let files = bucket.find_with(&cached(&folder, 6 * MIB), "damaged.jsonl");
        assert_eq!(all(numbers_in(&files)), list(0..5000));
        fetched(&bucket)
    };
    assert_eq!(epoch(), 5_000_000);
    let paths = entries(&folder);
    let [other, sound] = [0, 1].map(|index| fs::read(&paths[index]).unwrap());
    let flipped = |at: usize| [&sound[..at], &[sound[at] ^ 1], &sound[at + 1..]].concat();
    let half_written = [&sound[..500_000], &vec![0; sound.len() - 500_000]].concat();
    let (last, cut) = (sound.len() - 1, sound[..70_000].to_vec());
    for damaged in [
        flipped(0),
        flipped(700_000),
        flipped(last),
        cut,
        vec![],
        half_written,
        other,
    ] {
        fs::write(&paths[1], damaged).unwrap();
        assert_eq!([epoch(), epoch()], [MIB, 0]);
    }
    fs::write(folder.path().join("feedrail-1/ledger"), [0; 16]).unwrap();
    assert_eq!(epoch(), 0);
    fs::remove_dir_all(folder.path().join("feedrail-1")).unwrap();
    assert_eq!([epoch(), epoch()], [5_000_000, 0]);
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn processes_share_one_bound_and_old_entries_make_room() {
    if is_reading_child() {
        return;
    }
    let bucket = Bucket::new();
    let (folder, keys) = (Folder::new(), ["bound/0", "bound/1", "bound/2"]);
    let users = folder.put("notes.txt", "not the cache's");
    bucket.put(keys.map(|key| (key, padded(12_000))));
    let read = |key: &str, max_bytes: u64| reader(&bucket, key, 12_000, folder.path(), max_bytes);
    let spawn = |key| read(key, 8 * MIB).stdout(Stdio::null()).spawn().unwrap();
    for mut child in keys.map(spawn) {
        assert!(child.wait().unwrap().success());
    }
    assert!((5 * MIB..=8 * MIB).contains(&bytes_held(&folder)));

    // A file that is larger than the cache takes it over, and then keeps what it has there.
    bucket.put([("bound/3", padded(12_000))]);
    passes(&mut read("bound/3", 8 * MIB));
    fetched(&bucket);
    let files = bucket.find_with(&cached(&folder, 8 * MIB), "bound/3");
    assert_eq!(all(numbers_in(&files)), list(0..12_000));
    fetched(&bucket);
    assert_eq!(all(numbers_in(&files)), list(0..12_000));
    assert!((1..=12_000_000 - 6 * MIB).contains(&fetched(&bucket)));
    assert!(bytes_held(&folder) <= 8 * MIB);

    passes(&mut read("bound/3", 3 * MIB));
    assert!(bytes_held(&folder) <= 3 * MIB && users.exists());
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_kill_in_mid_write_costs_only_a_fetch() {
    if is_reading_child() {
        return;
    }
    let bucket = Bucket::new();
    bucket.put([("killed.jsonl", padded(30_000))]);
    let folder = Folder::new();
    let read = || reader(&bucket, "killed.jsonl", 30_000, folder.path(), 30 * MIB);
    // An entry has its length from the start, and its last checksum is written last.
    let is_torn = |path: &PathBuf| fs::read(path).is_ok_and(|bytes| bytes.ends_with(&[0; 8]));
    eventually(|| {
        entries(&folder)
            .iter()
            .for_each(|path| fs::remove_file(path).unwrap());
        let mut child = read().stdout(Stdio::null()).spawn().unwrap();
        eventually(|| entries(&folder).len() >= 3);
        child.kill().unwrap();
        child.wait().unwrap();
        entries(&folder).iter().any(is_torn)
    });
    passes(&mut read());
    fetched(&bucket);
    passes(&mut read());
    assert_eq!(fetched(&bucket), 0);
    assert!(bytes_held(&folder) <= 30 * MIB);
}

#[test]
#[ignore = "needs FEEDRAIL_S3, which `.ci/s3` sets"]
fn a_full_disk_or_an_unusable_folder_costs_only_a_warning() {
    if is_reading_child() {
        return;
    }
    let bucket = Bucket::new();
    bucket.put([("full.jsonl", padded(9000))]);
    let folder = Folder::new();
    let read = |folder: &Path| reader(&bucket, "full.jsonl", 9000, folder, 99 * MIB);
    let warnings = passes(&mut read(&folder.put("a file", "")));
    assert_mentions(&warnings, &["a file", "cannot be written"]);

    // A disk of 2.5 MiB, which only the child can see.
    let on_small_disk = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c"]);
        command
            .arg("mount -t tmpfs -o size=2560k none \"$0\" && exec \"$@\"")
            .arg(folder.path());
        command
    };
    if !on_small_disk()
        .arg("true")
        .status()
        .is_ok_and(|status| status.success())
    {
        return drop(writeln!(
            std::io::stderr(),
            "skipped the full disk: `unshare` cannot mount one"
        ));
    }
    let (inner, mut outer) = (read(folder.path()), on_small_disk());
    outer.arg(inner.get_program()).args(inner.get_args());
    outer
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    outer.envs(
        inner
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    assert_mentions(&passes(&mut outer), &["cannot be written", "No space left"]);
}

#[test]
fn only_files_whose_changes_would_show_are_cached() {
    let server = Server::start(|request| {
        let reply = Reply::range(request, request.query("id").unwrap().as_bytes());
        match request.path() {
            "/strong" => reply.header("etag", "\"same\""),
            "/weak" => reply.header("etag", "W/\"same\""),
            _ => reply.header("last-modified", "Sun, 06 Nov 1994 08:49:37 GMT"),
        }
    });
    let folder = Folder::new();
    for (name, id, downloads) in [
        ("weak", 1, 2),
        ("dated", 1, 2),
        ("strong", 1, 1),
        ("strong", 2, 1),
    ] {
        let files = cached(&folder, MIB)
            .find(format!("{}/{name}?id={id}", server.url))
            .unwrap();
        server.take_requests();
        assert_eq!(
            [all(numbers_in(&files)), all(numbers_in(&files))],
            [[id]; 2]
        );
        assert_eq!(server.take_requests().len(), downloads, "{name}");
    }
    // These two have the same name, key, size and ETag.
    for number in [3, 4] {
        let store = std::sync::Arc::new(InMemory::new());
        futures::executor::block_on(store.put(&"a".into(), number.to_string().into())).unwrap();
        let files: Files = cached(&folder, MIB).in_store(store, "a").unwrap();
        assert_eq!(all(numbers_in(&files)), [number]);
    }
}

#[test]
fn a_new_commit_on_the_hub_costs_only_the_files_that_it_changed() {
    let (hub, folder) = (Hub::start(), Folder::new());
    let options = crate::hub::options(&hub.api).cache(folder.path(), MIB);
    let epoch = || {
        let read = all(numbers_in(&options.find(crate::hub::SET).unwrap()));
        (read, hub.storage.take_requests().len())
    };
    hub.commit("main", [("a.jsonl", "1"), ("b.jsonl", "2")]);
    assert_eq!([epoch(), epoch()], [(vec![1, 2], 2), (vec![1, 2], 0)]);
    hub.commit("main", [("b.jsonl", "3")]);
    assert_eq!(epoch(), (vec![1, 3], 1));
}
