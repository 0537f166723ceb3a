//! Files that are removed, replaced or written to during a run.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use feedrail::formats::{
    Array, Csv, JsonLines, Parquet, TextLines, TokenWidth, Tokens, WebDataset,
};
use feedrail::prelude::*;
use feedrail::{BoxPipeline, ErrorKind, Rank};

use crate::common::child::{child, child_case, passes};
use crate::common::*;
use crate::samples::*;

/// Gives a file a time long past, so that any later write changes it, however coarse the clock.
fn backdate(path: &Path) {
    set_modified(path, 1000);
    outlast_change_time(path);
}

fn overwrite(path: &Path, bytes: &[u8]) {
    let mut file = File::options().write(true).open(path).unwrap();
    file.write_all(bytes).unwrap();
}

/// Puts another file in this one's place, with the same time, as `rsync --times` may.
fn replace(path: &Path, bytes: &[u8]) {
    let other = path.with_file_name("other");
    fs::write(&other, bytes).unwrap();
    backdate(&other);
    fs::rename(other, path).unwrap();
}

/// Waits until the file system's clock, which may be coarse, has passed the file's last change.
fn outlast_change_time(path: &Path) {
    use std::os::unix::fs::MetadataExt;
    let changed = |path: &Path| fs::metadata(path).map(|file| (file.ctime(), file.ctime_nsec()));
    let probe = path.with_file_name("probe");
    eventually(|| {
        fs::write(&probe, "now").unwrap();
        changed(&probe).unwrap() > changed(path).unwrap()
    });
}

type Open = fn(&Path) -> BoxPipeline<()>;

fn readers() -> Vec<(Vec<u8>, Open)> {
    macro_rules! endless {
        ($path:ident => $source:expr) => {
            |$path| $source.repeat().pipeline().map(drop).boxed()
        };
    }
    vec![
        (
            b"1\n2\n".into(),
            endless!(path => TextLines::open(path).unwrap()),
        ),
        (
            gzip("1\n2\n"),
            endless!(path => JsonLines::<u8>::open(path).unwrap()),
        ),
        (
            b"a\n1\n".into(),
            endless!(path => Csv::<(u8,)>::open(path).unwrap()),
        ),
        (
            tar([("a.x", "1")]),
            endless!(path => WebDataset::open(path).unwrap()),
        ),
        (
            crate::pages::blobs(2),
            endless!(path => Parquet::<crate::pages::Blob>::open(path).unwrap()),
        ),
        (
            npy(1, "'|u1'", false, "(2,)", &[1, 2]),
            endless!(path => Array::<u8>::open(path).unwrap().unmapped().in_order()),
        ),
        (
            vec![1, 0, 2, 0],
            endless!(path => {
                let tokens = Tokens::open(path, TokenWidth::U16).unwrap().unmapped();
                tokens.windows::<u16>(1).unwrap().in_order()
            }),
        ),
    ]
}

#[test]
fn every_reader_fails_on_a_file_that_changes_between_epochs() {
    let keep_time: fn(&Path, &[u8]) = |path, bytes| {
        overwrite(path, bytes);
        backdate(path);
    };
    for (bytes, open) in readers() {
        for change in [overwrite, replace, keep_time] {
            let folder = Folder::new();
            let path = folder.put("data", &bytes);
            backdate(&path);
            let mut items = open(&path).skip_errors(9);
            take(&mut items, 5);
            let mut other = bytes.clone();
            *other.last_mut().unwrap() ^= 1;
            change(&path, &other);
            let error = error_of(items.take(20_000));
            assert_mentions(&error, &["data", "replaced or written to"]);
            assert_eq!(error.kind(), ErrorKind::Source);
        }
    }
}

#[test]
fn no_reader_takes_a_missing_file_for_a_bad_sample() {
    // Each reader waits between its retries, so they run side by side.
    std::thread::scope(|scope| {
        for (bytes, open) in readers() {
            scope.spawn(move || {
                let folder = Folder::new();
                let path = folder.put("data", bytes);
                let items = open(&path).skip_errors(9);
                fs::remove_file(&path).unwrap();
                let error = error_of(items);
                assert_eq!(error.kind(), ErrorKind::Io, "{error}");
                assert_eq!(error.place().unwrap().path(), Some(&*path));
            });
        }
    });
}

#[test]
fn a_reader_in_the_middle_of_a_file_never_delivers_the_new_bytes() {
    let lines = |digit: &str| format!("{}\n", digit.repeat(999)).repeat(8000).into_bytes();
    let text = |path: &Path| TextLines::open(path).unwrap();
    let in_lanes = |path: &Path| {
        let lane = |lane| feedrail::ok(text(path).lane(lane).pipeline());
        feedrail::lanes(2, Rank::default(), lane).unwrap().boxed()
    };
    for (change, is_in_lanes) in [
        (replace as fn(&Path, &[u8]), true),
        (overwrite, true),
        (overwrite, false),
    ] {
        let folder = Folder::new();
        let path = folder.put("a.txt", lines("1"));
        backdate(&path);
        let mut items = match is_in_lanes {
            true => in_lanes(&path),
            false => text(&path).pipeline().boxed(),
        };
        take(&mut items, 4);
        // The two ends stay as they were, so only the blocks between them can tell.
        let mut other = lines("2");
        other[..5000].copy_from_slice(&lines("1")[..5000]);
        other[7_995_000..].copy_from_slice(&lines("1")[..5000]);
        change(&path, &other);
        let (rest, error) = until_error(&mut items.take(8000));
        assert!(!rest.iter().any(|line| line.contains('2')));
        assert_mentions(&error, &["a.txt", "replaced or written to"]);
    }
}

#[test]
fn parquet_notices_a_change_between_two_pages() {
    let (folder, bytes) = (Folder::new(), crate::pages::blobs(2000));
    let path = folder.put("a.parquet", &bytes);
    backdate(&path);
    let mut rows = Parquet::<crate::pages::Blob>::open(&path)
        .unwrap()
        .pipeline();
    take(&mut rows, 1);
    overwrite(&path, &Vec::from_iter(bytes.iter().map(|byte| !byte)));
    let error = error_of(rows);
    assert_mentions(&error, &["a.parquet, row", "replaced or written to"]);
    assert!(!error.to_string().contains("damaged"), "{error}");
}

#[test]
fn a_new_link_or_mode_is_no_change_and_a_checkpoint_outlives_a_copy() {
    let folder = Folder::new();
    let path = folder.put("a.jsonl", numbered(0..3));
    let open = || JsonLines::<u64>::open(&path).unwrap().epochs(3).pipeline();
    let mut first = open();
    take(&mut first, 2);
    let saved = first.checkpoint();
    fs::hard_link(&path, folder.path().join("link")).unwrap();
    let mut mode = fs::metadata(&path).unwrap().permissions();
    mode.set_readonly(true);
    fs::set_permissions(&path, mode).unwrap();
    let rest = all(first);
    assert_eq!(rest, [2, 0, 1, 2, 0, 1, 2]);

    replace(&path, numbered(0..3).as_bytes());
    let mut second = open();
    second.restore(&saved).unwrap();
    assert_eq!(all(second), rest);
}

fn touch(path: &Path, _: &[u8]) {
    set_modified(path, 2000);
}

#[test]
fn every_reader_goes_on_after_a_touch_or_an_identical_copy_with_one_warning() {
    if child_case().is_none() {
        let printed = passes(&mut child("touch"));
        assert_eq!(printed.matches("warning:").count(), 1, "{printed}");
        return assert_mentions(&printed, &["data was touched", "is unchanged"]);
    }
    let mut readers = readers();
    // This file is too large to be its own sample.
    readers.push((
        format!("{}\n", "1".repeat(999)).repeat(300).into(),
        readers[0].1,
    ));
    for (bytes, open) in readers {
        for change in [touch, replace] {
            let folder = Folder::new();
            let path = folder.put("data", &bytes);
            backdate(&path);
            let mut items = open(&path);
            take(&mut items, 5);
            change(&path, &bytes);
            assert_eq!(take(&mut items, 2000).len(), 2000);
            // A read that is still under way would warn that the folder has gone.
            let control = items.controller();
            control.pause();
            control.blocking_quiet();
        }
    }
}

#[test]
fn a_file_counts_as_it_is_when_first_read_and_a_small_one_is_compared_whole() {
    let (folder, mut bytes) = (Folder::new(), b"1\n".repeat(30_000));
    let path = folder.put("a.txt", &bytes);
    backdate(&path);
    let lines = TextLines::open(&path).unwrap();
    bytes[0] = b'2';
    replace(&path, &bytes);
    assert_eq!(all(lines.clone().pipeline())[0], "2");
    assert_mentions(&feedrail::warnings().concat(), &["had not been read yet"]);
    bytes[12_346] = b'2';
    replace(&path, &bytes);
    assert_mentions(&error_of(lines.pipeline()), &["replaced or written to"]);
}
