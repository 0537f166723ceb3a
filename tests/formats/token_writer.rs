//! Writing token shards. `.ci/megatron` runs the test that needs Megatron itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use feedrail::formats::{Megatron, TokenWidth, TokenWriter};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Rng};

use crate::cargo::succeeded;
use crate::common::child::{child, child_case, passes, peak_mib};
use crate::common::corpus::needs;
use crate::common::*;
use crate::megatron::{DOCUMENTS, documents, made};
use crate::samples::*;

/// Each width that the format has, with its size and its highest id.
const WIDTHS: [(TokenWidth, u64, u32); 5] = [
    (TokenWidth::U8, 1, 255),
    (TokenWidth::U16, 2, 65_535),
    (TokenWidth::I16, 2, 32_767),
    (TokenWidth::I32, 4, i32::MAX as u32),
    (TokenWidth::I64, 8, u32::MAX),
];

fn names(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let name = |entry: std::io::Result<std::fs::DirEntry>| entry.unwrap().file_name();
    let mut names = Vec::from_iter(entries.map(name).map(|name| name.into_string().unwrap()));
    names.sort();
    names
}

/// Writes random documents in shards of 100 bytes, and returns them and the shards' indices.
fn write_random(folder: &Path, width: TokenWidth, highest: u32) -> (Vec<Vec<u32>>, Vec<PathBuf>) {
    let mut rng = Rng::new(highest.into());
    let mut written = vec![vec![], vec![highest; 101], vec![]];
    for _ in 0..60 {
        written.push(
            (0..rng.range(0..9))
                .map(|_| rng.range(0..=highest))
                .collect(),
        );
    }
    written.push(vec![]);
    let writer = TokenWriter::create(folder.join("new/train"), width);
    let mut writer = writer.unwrap().shard_bytes(100);
    written.iter().for_each(|ids| writer.write(ids).unwrap());
    (written, writer.finish().unwrap())
}

#[test]
fn a_shard_has_the_bytes_that_megatrons_builder_writes() {
    let folder = Folder::new();
    let mut writer = TokenWriter::create(folder.path().join("a.v1"), TokenWidth::I32).unwrap();
    DOCUMENTS.iter().for_each(|ids| writer.write(ids).unwrap());
    assert_eq!(
        writer.finish().unwrap(),
        [folder.path().join("a.v1-00000.idx")]
    );
    assert_eq!(names(folder.path()), ["a.v1-00000.bin", "a.v1-00000.idx"]);
    for end in ["bin", "idx"] {
        let ours = std::fs::read(folder.path().join(format!("a.v1-00000.{end}")));
        assert_eq!(ours.unwrap(), made(&format!("megatron/unsplit.{end}")));
    }
}

#[test]
fn shards_fill_up_to_their_size_and_read_back() {
    for (width, size, highest) in WIDTHS {
        let folder = Folder::new();
        let (written, indices) = write_random(folder.path(), width, highest);
        assert_eq!(documents(folder.path()), written);
        let bytes = |index: &PathBuf| index.with_extension("bin").metadata().unwrap().len();
        assert_eq!(bytes(&indices[0]), 101 * size);
        for pair in indices[1..].windows(2) {
            let next = documents(&pair[1])[0].len() as u64 * size;
            assert!(bytes(&pair[0]) <= 100 && bytes(&pair[0]) + next > 100);
        }
    }
}

#[test]
#[ignore = "needs FEEDRAIL_MEGATRON, which `.ci/megatron` sets"]
fn megatron_reads_the_shards_back() {
    let python = needs("FEEDRAIL_MEGATRON");
    let (folder, mut written, mut reader) = (Folder::new(), Vec::new(), Command::new(python));
    reader.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/formats/read_back.py"
    ));
    for (width, _, highest) in WIDTHS {
        let folder = folder.path().join(format!("{width:?}"));
        let (documents, indices) = write_random(&folder, width, highest);
        written.extend(documents);
        reader.args(indices);
    }
    let chats = crate::token_masks::chats(1, 60);
    written.extend(chats.iter().map(|chat| chat.tokens().to_vec()));
    reader.args(crate::token_masks::write(&folder, "chats", &chats, 300));
    let output = succeeded(reader.output().unwrap());
    let read: [Vec<Vec<u32>>; 2] = serde_json::from_str(output.lines().last().unwrap()).unwrap();
    assert_eq!(read, [written.clone(), written]);
}

#[test]
fn a_bad_document_is_refused_whole_and_the_writer_goes_on() {
    for (width, _, highest) in WIDTHS {
        let folder = Folder::new();
        let mut writer = TokenWriter::create(folder.path().join("a"), width).unwrap();
        writer.write(&[1]).unwrap();
        for (number, bad) in [
            (1, -1.0),
            (2, f64::from(highest) + 1.0),
            (3, 0.5),
            (4, f64::NAN),
        ] {
            let error = writer.write(&[2.0, bad]).unwrap_err();
            assert_mentions(&error, &[&format!("sample {number}"), "token 1"]);
            assert_eq!(error.kind(), ErrorKind::BadSample);
        }
        writer.write(&[3]).unwrap();
        writer.finish().unwrap();
        assert_eq!(documents(folder.path()), [[1], [3]]);
    }
}

#[test]
fn nothing_is_replaced_and_nothing_unfinished_is_left() {
    let folder = Folder::new();
    let create = |name: &str, width| TokenWriter::create(folder.path().join(name), width);
    assert_mentions(&create("a", TokenWidth::U32).unwrap_err(), &["I32"]);
    assert_mentions(&create("out/", TokenWidth::U8).unwrap_err(), &["name"]);
    let mut dropped = create("dropped", TokenWidth::U8).unwrap();
    dropped.write(&[1]).unwrap();
    drop(dropped);
    assert_mentions(&feedrail::warnings().join("\n"), &["dropped-00000.bin"]);
    assert!(
        create("a", TokenWidth::U8)
            .unwrap()
            .finish()
            .unwrap()
            .is_empty()
    );
    assert!(names(folder.path()).is_empty());

    let mut writer = create("a", TokenWidth::U8).unwrap().shard_bytes(1);
    writer.write(&[1]).unwrap();
    let theirs = folder.put("a-00000.bin", [9]);
    assert_mentions(&writer.write(&[2]).unwrap_err(), &["a-00000.bin"]);
    assert_mentions(&writer.finish().unwrap_err(), &["earlier write failed"]);
    assert_eq!(names(folder.path()), ["a-00000.bin"]);
    assert_eq!(std::fs::read(theirs).unwrap(), [9]);
    assert_mentions(
        &create("a", TokenWidth::U8).unwrap_err(),
        &["a-00000.bin", "exists"],
    );
}

#[test]
fn a_last_shard_with_no_index_is_left_out_only_after_a_kill() {
    let folder = Folder::new();
    let mut writer = TokenWriter::create(folder.path().join("a"), TokenWidth::U8).unwrap();
    writer.write(&[7u8]).unwrap();
    writer.finish().unwrap();
    folder.put("z.bin", [8]);
    assert_mentions(&Megatron::open(folder.path()).unwrap_err(), &["z.bin"]);
    folder.put(".feedrail-index", "");
    let corpus = Megatron::open(folder.path()).unwrap();
    assert_eq!(corpus.documents::<u8>().unwrap().len(), 1);
}

#[test]
fn a_kill_leaves_only_whole_shards() {
    let document = |number: u32| vec![number; 1000];
    if let Some(folder) = child_case() {
        let writer = TokenWriter::create(Path::new(&folder).join("a"), TokenWidth::I32);
        let mut writer = writer.unwrap().shard_bytes(2_000_000);
        (0..100_000).for_each(|number| writer.write(&document(number)).unwrap());
        return;
    }
    for shards in 1..=4 {
        let folder = Folder::new();
        let mut writer = child(folder.path().to_str().unwrap()).spawn().unwrap();
        eventually(|| folder.path().join(format!("a-0000{shards}.bin")).exists());
        writer.kill().unwrap();
        writer.wait().unwrap();
        for name in names(folder.path())
            .iter()
            .filter(|name| name.ends_with(".bin"))
        {
            assert_eq!(
                folder.path().join(name).metadata().unwrap().len(),
                2_000_000
            );
        }
        let read = Megatron::open(folder.path())
            .unwrap()
            .documents::<u32>()
            .unwrap();
        assert!(read.len() >= 500 * shards && read.len().is_multiple_of(500));
        assert_eq!(
            read.load(read.len() - 1).unwrap(),
            document(read.len() as u32 - 1)
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn neither_writing_nor_opening_holds_the_index() {
    if child_case().is_none() {
        passes(&mut child("alone"));
        return;
    }
    let folder = Folder::new();
    let write_and_open = |name: &str, documents: u32| {
        let mut writer = TokenWriter::create(folder.path().join(name), TokenWidth::U8).unwrap();
        (0..documents).for_each(|number| writer.write(&[number as u8]).unwrap());
        Megatron::open(&writer.finish().unwrap()[0]).unwrap()
    };
    // A first run brings the code itself into memory.
    write_and_open("first", 1);
    let before = peak_mib();
    let corpus = write_and_open("a", 3_000_000);
    // The index has 57 MiB, of which the lengths are 11.
    assert!(peak_mib() - before < 10, "{before} to {}", peak_mib());
    let read = corpus.documents::<u8>().unwrap();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(maps.contains("a-00000.idx") && read.len() == 3_000_000);
    assert_eq!(read.load(2_999_999).unwrap(), [2_999_999u32 as u8]);
}
