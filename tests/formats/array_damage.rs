//! Megatron's files and named arrays, cut at every offset and changed at random.

use std::path::Path;

use feedrail::formats::{Arrays, Megatron, WebDataset};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Result, Rng};

use crate::common::effort::rounds;
use crate::common::*;
use crate::megatron::made;
use crate::samples::*;

type Read = fn(&Path) -> Result<Vec<Vec<f64>>>;

/// Loads on this thread, so that a panic fails the test.
fn load_all<D: Dataset>(dataset: D) -> Result<Vec<D::Item>> {
    let load = |index| dataset.load(index).map_err(Into::into);
    (0..dataset.len().min(99)).map(load).collect()
}

const MEGATRON: Read = |path| {
    let corpus = Megatron::open(path)?;
    let mut read = load_all(corpus.sequences()?)?;
    read.extend(load_all(corpus.documents()?)?);
    Ok(read)
};

const NAMED: Read = |path| {
    let arrays = Arrays::open(path)?;
    let mut rows = load_all(arrays.get::<f64>("x")?)?;
    rows.extend(load_all(arrays.get("y")?)?);
    Ok(rows.iter().map(|row| row.to_vec()).collect())
};

/// Each file, its reader, and whether every change to it is either harmless or noticed.
const FILES: [(&str, Read, bool); 6] = [
    ("megatron/int32.idx", MEGATRON, false),
    ("megatron/int32.bin", MEGATRON, false),
    ("named/two.safetensors", NAMED, false),
    ("named/stored.npz", NAMED, true),
    ("named/zip64.npz", NAMED, true),
    ("named/deflated.npz", NAMED, true),
];

/// Reads `bytes` in place of the file. An error must name a file.
fn read_as(folder: &Folder, name: &str, bytes: &[u8], read: Read) -> Option<Vec<Vec<f64>>> {
    let path = folder.put(name, bytes);
    set_modified(&path, 1);
    let named = |error: &feedrail::Error| {
        let path = error.place().and_then(|place| place.path());
        assert!(
            path.is_some_and(|path| path.starts_with(folder.path())),
            "{error}"
        );
    };
    read(&path).inspect_err(named).ok()
}

fn with_both_of_the_pair() -> Folder {
    let folder = Folder::new();
    for (name, ..) in &FILES[..2] {
        set_modified(&folder.put(name, made(name)), 1);
    }
    folder
}

#[test]
fn every_cut_is_an_error() {
    for (name, read, _) in FILES {
        let (folder, bytes) = (with_both_of_the_pair(), made(name));
        assert!(read_as(&folder, name, &bytes, read).unwrap().len() >= 8);
        for len in 0..bytes.len() {
            let found = read_as(&folder, name, &bytes[..len], read);
            assert_eq!(found, None, "{name}, cut at {len}");
        }
    }
}

fn changed(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.range(1..4) {
        let at = rng.range(0..bytes.len());
        let end = bytes.len().min(at + [1, 1, 4, 8][rng.range(0..4)]);
        bytes[at..end].fill([rng.range(0..=255), 0, 1, b'9', 0x7f, 0xff][rng.range(0..6)]);
    }
    bytes
}

#[test]
fn changed_bytes_give_values_or_an_error_and_never_a_panic() {
    let mut rng = Rng::new(5);
    for (name, read, is_guarded) in FILES {
        let (folder, bytes) = (with_both_of_the_pair(), made(name));
        let whole = read_as(&folder, name, &bytes, read);
        for _ in 0..rounds(1500) {
            let found = read_as(&folder, name, &changed(&bytes, &mut rng), read);
            assert!(!is_guarded || found.is_none() || found == whole, "{name}");
        }
    }
}

#[test]
fn a_changed_length_or_pointer_in_an_index_is_noticed() {
    let (folder, name) = (with_both_of_the_pair(), FILES[0].0);
    let (header, sequences) = (34, 6);
    for at in header..header + 12 * sequences {
        let mut bytes = made(name);
        bytes[at] ^= 4;
        assert_eq!(read_as(&folder, name, &bytes, MEGATRON), None, "{at}");
    }
}

#[test]
fn a_cut_or_changed_npy_member_is_a_bad_sample() {
    let (folder, mut rng) = (Folder::new(), Rng::new(6));
    let whole = npy(1, "'<u2'", true, "(2, 3)", &[7; 12]);
    let cuts = (0..whole.len()).map(|len| whole[..len].to_vec());
    let members = cuts.chain((0..2000).map(|_| changed(&whole, &mut rng)));
    let shard = tar(members
        .enumerate()
        .map(|(key, bytes)| (format!("{key}.npy"), bytes)));
    let samples = all(WebDataset::open(folder.put("a.tar", shard))
        .unwrap()
        .pipeline());
    assert_eq!(samples.len(), whole.len() + 2000);
    for (key, sample) in samples.iter().enumerate() {
        match sample.array::<f32>("npy") {
            Ok(tensor) => assert!(key >= whole.len() && tensor.len() <= 12, "{key}"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::BadSample, "{error}"),
        }
    }
}
