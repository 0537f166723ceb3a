//! Damage to an index on disk changes no pixel, and marks with a forged checksum do no other harm.
//!
//! The first byte of the input picks a file of `seeds/`, and the rest is the damage.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use feedrail::Rng;
use feedrail::vision::{JpegIndex, Transform};
use twox_hash::XxHash3_64;

static PHOTOS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let seeds = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds")).unwrap();
    let mut photos = Vec::from_iter(seeds.map(|entry| fs::read(entry.unwrap().path()).unwrap()));
    photos.sort();
    photos
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [photo, seed, keys_len, damage @ ..] = input else {
        return;
    };
    let (photo, folder) = (
        &PHOTOS[usize::from(*photo) % PHOTOS.len()],
        tempfile::tempdir().unwrap(),
    );
    let plain = Transform::random_resized_crop(17);
    let render = |transform: &Transform| {
        transform
            .apply::<u8>(photo, &mut Rng::new((*seed).into()))
            .unwrap()
    };
    let indexed = || {
        render(
            &plain
                .clone()
                .jpeg_index(JpegIndex::on_disk(&folder, 1 << 20).unwrap()),
        )
    };
    let expected = indexed();

    let paths = ["keys", "marks"].map(|end| folder.path().join(format!("feedrail-jpeg-1.{end}")));
    let [keys, marks] = paths.each_ref().map(|path| fs::read(path).unwrap());
    let write = |files: [&[u8]; 2]| (0..2).for_each(|at| fs::write(&paths[at], files[at]).unwrap());
    let (of_keys, of_marks) = damage.split_at(damage.len().min((*keys_len).into()));
    let spoilt_marks = spoil(&marks, of_marks);
    write([&spoil(&keys, of_keys), &spoilt_marks]);
    assert!(indexed() == expected);

    if let Some(key) = keys.get(..16) {
        let entry = &spoilt_marks[..marks.len()];
        let checksum = XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(key), entry);
        write([&[&keys[..24], &checksum.to_le_bytes()].concat(), entry]);
        indexed();
    }
    assert!(render(&plain) == expected);
});

/// Flips the bits that `damage` has, and appends what is left of it.
fn spoil(bytes: &[u8], damage: &[u8]) -> Vec<u8> {
    let at = |all: &[u8], at: usize| all.get(at).copied().unwrap_or(0);
    Vec::from_iter((0..bytes.len().max(damage.len())).map(|n| at(bytes, n) ^ at(damage, n)))
}
