//! The index of JPEGs, in memory and on disk.

use std::fs;
use std::path::{Path, PathBuf};

use feedrail::Rng;
use feedrail::formats::WebDataset;
use feedrail::prelude::*;
use feedrail::vision::{ImageFolder, JpegIndex, Transform};

use crate::common::*;
use crate::{image, jpeg};

/// Files of the same size in pixels, so that one's marks would fit another.
fn photos() -> Vec<Vec<u8>> {
    let photo = |n: usize| image(160, 96, |x, y| [x * y * n, x * x + n, (y * 7) ^ x]);
    Vec::from_iter((1..=4).map(|n| jpeg(&photo(n), |_| {})))
}

fn crop() -> Transform {
    Transform::random_resized_crop(16)
}

#[track_caller]
fn assert_changes_no_pixel(index: &JpegIndex, photos: &[Vec<u8>]) {
    for (photo, seed) in photos.iter().cycle().zip(0..2 * photos.len() as u64) {
        let [plain, indexed] = [crop(), crop().jpeg_index(index.clone())]
            .map(|transform| transform.apply::<u8>(photo, &mut Rng::new(seed)).unwrap());
        assert!(plain == indexed, "seed {seed}");
    }
}

/// The files of an index on disk: its keys, and its marks.
fn files_of(folder: &Path) -> [PathBuf; 2] {
    ["keys", "marks"].map(|end| folder.join(format!("feedrail-jpeg-1.{end}")))
}

#[test]
fn an_index_takes_three_in_a_hundred_bytes_and_keeps_to_its_budget() {
    let photos = photos();
    let total = photos.iter().map(Vec::len).sum::<usize>() as u64;
    for is_on_disk in [false, true] {
        let used = |budget| {
            let folder = tempfile::tempdir().unwrap();
            let index = match is_on_disk {
                true => JpegIndex::on_disk(&folder, budget).unwrap(),
                false => JpegIndex::new(budget),
            };
            assert_changes_no_pixel(&index, &photos);
            index.cached_bytes()
        };
        let full = used(u64::MAX);
        assert!(
            (total / 100..=total * 3 / 100).contains(&full),
            "{full} of {total}"
        );
        assert!((1..=full / 2).contains(&used(full / 2)));
        assert_eq!(used(0), 0);
    }
}

#[test]
fn a_file_that_is_too_small_for_its_share_gets_no_entry() {
    let index = JpegIndex::new(u64::MAX);
    assert_changes_no_pixel(&index, &[jpeg(&crate::slope(32, 32), |_| {})]);
    assert_eq!(index.cached_bytes(), 0);
}

#[test]
fn a_folder_and_its_shard_share_their_entries() {
    let (folder, index) = (tempfile::tempdir().unwrap(), JpegIndex::new(1 << 20));
    let mut shard = tar::Builder::new(Vec::new());
    for (n, photo) in photos().iter().enumerate() {
        let name = format!("{n}.jpg");
        fs::write(folder.path().join(&name), photo).unwrap();
        shard
            .append_path_with_name(folder.path().join(&name), name)
            .unwrap();
    }
    let transform = crop().jpeg_index(index.clone());
    let files = ImageFolder::unlabelled(folder.path()).unwrap().pipeline();
    assert_eq!(all(files.augment::<u8>(transform.clone())).len(), 4);
    let filled = index.cached_bytes();

    let path = folder.path().join("photos.tar");
    fs::write(&path, shard.into_inner().unwrap()).unwrap();
    let batch = |transform: Transform| {
        let samples = WebDataset::open(&path).unwrap().pipeline();
        let photos = samples.try_map(|sample| feedrail::ok((sample.field("jpg")?.clone(), 0u32)));
        all(photos.augment::<u8>(transform).batch(4).collate())
    };
    assert!(batch(transform) == batch(crop()));
    assert!(filled > 0 && index.cached_bytes() == filled);
}

#[test]
fn an_index_on_disk_is_shared_and_starts_warm() {
    let (folder, photos) = (tempfile::tempdir().unwrap(), photos());
    let open = || JpegIndex::on_disk(folder.path().join("new"), 1 << 20).unwrap();
    let (first, second) = (open(), open());
    std::thread::scope(|threads| {
        threads.spawn(|| assert_changes_no_pixel(&first, &photos[..2]));
        assert_changes_no_pixel(&second, &photos[2..]);
    });
    let filled = first.cached_bytes();
    for index in [first, second, open()] {
        assert_changes_no_pixel(&index, &photos);
        assert_eq!(index.cached_bytes(), filled);
    }
}

#[test]
fn a_damaged_or_foreign_entry_is_made_again() {
    let (photos, rng) = (photos(), &mut Rng::new(0));
    for round in 0..24 {
        let folder = tempfile::tempdir().unwrap();
        let open = || JpegIndex::on_disk(&folder, 1 << 20).unwrap();
        assert_changes_no_pixel(&open(), &photos[..2]);
        let path = &files_of(folder.path())[round % 2];
        let mut bytes = fs::read(path).unwrap();
        let (at, half) = (rng.range(0..bytes.len()), bytes.len() / 2);
        match round / 2 % 4 {
            0 => bytes[at] ^= 1 << rng.range(0..8),
            1 => bytes.truncate(at),
            2 => bytes.fill_with(|| rng.range(0..=255)),
            // Each of the two keys then leads to the other's marks.
            _ if round % 2 == 0 => {
                let (first, second) = bytes.split_at_mut(half);
                first[..16].swap_with_slice(&mut second[..16]);
            }
            _ => bytes.rotate_left(half),
        }
        fs::write(path, bytes).unwrap();
        let damaged = open().cached_bytes();
        assert_changes_no_pixel(&open(), &photos[..2]);
        let mended = open().cached_bytes();
        assert_changes_no_pixel(&open(), &photos[..2]);
        assert!(
            damaged < mended && mended == open().cached_bytes(),
            "round {round}"
        );
    }
}

#[test]
fn a_folder_that_cannot_hold_an_index_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = JpegIndex::on_disk(file.path(), 1).unwrap_err();
    assert_mentions(&error, &["JPEG index", file.path().to_str().unwrap()]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_costs_only_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/dev/full", &files_of(folder.path())[1]).unwrap();
    assert_changes_no_pixel(&JpegIndex::on_disk(&folder, 1 << 20).unwrap(), &photos());
    let name = folder.path().to_str().unwrap();
    assert!(warned(&[name]));
}
