//! What a shuffle reads, counted in bytes.

use arrow_array::{BinaryArray, Int64Array};
use feedrail::formats::{JsonLines, Parquet};
use feedrail::prelude::*;
use parquet::file::properties::WriterProperties;

use crate::common::child::{child, child_case, passes};
use crate::common::*;
use crate::data::*;
use crate::samples::{Folder, column, parquet_with};

/// The bytes that this process reads from files during `work`.
fn bytes_read(work: impl FnOnce()) -> u64 {
    let so_far = || -> u64 {
        let io = std::fs::read_to_string("/proc/self/io").unwrap();
        io.lines().next().unwrap()["rchar: ".len()..]
            .parse()
            .unwrap()
    };
    let before = so_far();
    work();
    so_far() - before
}

/// Runs the test again in a process of its own, with an empty cache. Returns whether this is that.
fn is_alone() -> bool {
    if child_case().is_none() {
        passes(child("").env("XDG_CACHE_HOME", Folder::new().path()));
    }
    child_case().is_some()
}

#[cfg(target_os = "linux")]
#[test]
fn ranks_count_once_read_their_own_parts_and_restore_in_one_window() {
    if !is_alone() {
        return;
    }
    for kind in [Kind::Lines, Kind::Parquet] {
        let mut data = Data::new(kind, &[], |_| 0);
        let path = data.append(5000, &|_| 4000);
        let (bytes, order) = (data.bytes(), shuffled(Some(data.bytes() / 3)));
        let counting = bytes_read(|| drop(data.rows(order.on(0, 4))));
        assert_eq!(counting >= bytes, kind == Kind::Lines);
        let rank = |index| data.rows(order.on(index, 4)).without_threads();
        let epoch =
            bytes_read(|| assert_eq!((0..4).flat_map(|index| all(rank(index))).count(), 5000));
        assert!(epoch < bytes * 3 / 2, "{kind:?}: {epoch} of {bytes}");

        let (mut first, mut second) = (rank(0), rank(0));
        take(&mut first, 1200);
        second.restore(&first.checkpoint()).unwrap();
        let again = bytes_read(|| drop(take(&mut second, 1)));
        assert!(again < bytes / 6, "{kind:?}: {again} of {bytes}");

        // The same size with other records must not be taken for the file that was counted.
        if kind == Kind::Lines {
            std::fs::write(
                &path,
                "1\n"
                    .repeat(bytes as usize / 2 / 1000)
                    .replace('1', &format!("{:<1999}", 1)),
            )
            .unwrap();
            let lines = JsonLines::<u64>::open(&path)
                .unwrap()
                .shard(Rank::default());
            assert_eq!(lines.pipeline().remaining(), Some(bytes / 2000));
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn blocks_follow_pages_of_uneven_rows_where_the_file_has_an_index_of_them() {
    if !is_alone() {
        return;
    }
    // The writer ends a page once it has a MiB, and these rows differ in size.
    let photos = (0..2400).map(|n| vec![n as u8; 5000 + n * 7919 % 15_000]);
    let columns = vec![
        ("n", column(Int64Array::from_iter_values(0..2400))),
        ("photo", column(BinaryArray::from_iter_values(photos))),
    ];
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_write_batch_size(1);
    let (folder, file) = (Folder::new(), parquet_with(columns, properties));
    let rows = Parquet::<(u64, feedrail::Bytes)>::open(folder.put("a.parquet", &file)).unwrap();
    let rows = rows.shuffle().window_bytes(8 << 20).block_bytes(1 << 20);
    let checked = |(n, photo): (u64, feedrail::Bytes)| {
        assert_eq!(
            (photo[0], photo.len() as u64),
            (n as u8, 5000 + n * 7919 % 15_000)
        );
        n
    };
    let mut seen = Vec::new();
    let read = bytes_read(|| seen = all(rows.pipeline().map(checked)));
    assert_eq!(sorted(seen), list(0..2400));
    assert!(
        read < file.len() as u64 * 11 / 10,
        "{read} of {}",
        file.len()
    );
}

#[cfg(unix)]
#[test]
fn kept_counts_are_private_and_a_stale_or_damaged_one_is_made_again() {
    use std::os::unix::fs::PermissionsExt;
    if !is_alone() {
        return;
    }
    let folder = Folder::new();
    let count = || {
        JsonLines::<u64>::open(folder.path())
            .unwrap()
            .shard(Rank::default())
            .pipeline()
            .remaining()
    };
    folder.put("a.jsonl", format!("{:<4095}\n", 1).repeat(4096));
    assert_eq!(count(), Some(4096));
    folder.put("a.jsonl", format!("{:<8191}\n", 1).repeat(2048));
    assert_eq!(count(), Some(2048));

    let cache = std::path::PathBuf::from(std::env::var_os("XDG_CACHE_HOME").unwrap())
        .join("feedrail/counts");
    let entry = std::fs::read_dir(&cache)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert!(
        [&cache, &entry]
            .iter()
            .all(|path| path.metadata().unwrap().permissions().mode() & 0o77 == 0)
    );
    let mut bytes = std::fs::read(&entry).unwrap();
    let last_count = bytes.len() - 16;
    bytes[last_count] ^= 4;
    std::fs::write(&entry, bytes).unwrap();
    assert_eq!(count(), Some(2048));
}

/// A later release must not misread what an earlier one has kept. So if the entry for this file
/// changes, raise the store's `VERSION`, and compare with a fixture of that name.
#[test]
fn kept_counts_have_the_form_of_version_2() {
    if !is_alone() {
        return;
    }
    let folder = Folder::new();
    let line = |n: usize| format!("{n:<0$}\n", 4000 + n % 200);
    let path = folder.put("a.jsonl", String::from_iter((0..4200).map(line)));
    set_modified(&path, 1_700_000_000);
    let order = || {
        let lines = JsonLines::<u64>::open(&path).unwrap().shuffle();
        all(lines
            .window_bytes(1 << 20)
            .shard(Rank::default())
            .pipeline())
    };
    let scanned = order();

    let cache = std::path::PathBuf::from(std::env::var_os("XDG_CACHE_HOME").unwrap());
    let mut entries = std::fs::read_dir(cache.join("feedrail/counts")).unwrap();
    let entry = entries.next().unwrap().unwrap().path();
    let stored = include_bytes!("fixtures/counts-version-2");
    assert!(std::fs::read(&entry).unwrap() == stored);
    set_modified(&entry, 1);
    assert_eq!(order(), scanned);
    let modified = entry.metadata().unwrap().modified().unwrap();
    assert_eq!(
        modified,
        std::time::UNIX_EPOCH + std::time::Duration::from_secs(1),
        "it was made again"
    );
}
