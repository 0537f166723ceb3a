//! Token shards that keep loss masks and tags.

use std::path::PathBuf;

use feedrail::formats::{IntoFiles, MaskedDocuments, Megatron, TokenWidth, TokenWriter, Tokens};
use feedrail::prelude::*;
use feedrail::{Document, ErrorKind, PackedDataset, Rng};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::megatron::{DOCUMENTS, in_store, made};
use crate::samples::*;

fn chat(tokens: &[u32], mask: &str) -> Document<u32> {
    let mask = mask.chars().map(|flag| flag == '1').collect();
    Document::new(tokens.to_vec()).with_loss_mask(mask).unwrap()
}

/// Documents of up to 20 tokens. Some have no mask, no tag or no tokens.
pub fn chats(seed: u64, count: usize) -> Vec<Document<u32>> {
    let mut rng = Rng::new(seed);
    let one = |_| {
        let len = rng.range(0..=20usize);
        let mut chat = Document::new(Vec::from_iter((0..len).map(|_| rng.range(0..50_000u32))));
        if rng.range(0..2) == 0 {
            let mask = (0..len).map(|_| rng.range(0..2) == 0).collect();
            chat = chat.with_loss_mask(mask).unwrap();
        }
        match rng.range(0..4) {
            0 => chat.with_tag(rng.next_u64() as i64),
            _ => chat,
        }
    };
    (0..count).map(one).collect()
}

pub fn write(folder: &Folder, name: &str, chats: &[Document<u32>], bytes: u64) -> Vec<PathBuf> {
    let writer = TokenWriter::create(folder.path().join(name), TokenWidth::U16);
    let mut writer = writer.unwrap().shard_bytes(bytes);
    (chats.iter()).for_each(|chat| writer.write_document(chat).unwrap());
    writer.finish().unwrap()
}

fn open(files: impl IntoFiles) -> MaskedDocuments<u32> {
    Megatron::open(files).unwrap().masked_documents().unwrap()
}

/// What `fixtures/arrays/masked` holds, in version 1 of the masks. Those files never change.
fn stored() -> [Document<u32>; 4] {
    [
        Document::new(vec![1, 2, 3]),
        chat(&[4, 5, 6, 7, 8, 9, 50_000], "0011001").with_tag(-2),
        chat(&[], ""),
        Document::new(vec![10]).with_tag(7),
    ]
}

#[test]
fn the_stored_form_opens_and_is_what_is_written() {
    assert_eq!(all(open(fixture("arrays/masked")).pipeline()), stored());
    let folder = Folder::new();
    write(&folder, "chats", &stored(), 100);
    for name in ["chats-00000.bin", "chats-00000.idx"] {
        let ours = std::fs::read(folder.path().join(name)).unwrap();
        assert_eq!(ours, made(&format!("masked/{name}")));
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn documents_come_back_as_they_were_written() {
    // In small shards, some have no mask at all, and others have their first one late.
    for bytes in [1, 100, 1 << 20] {
        let (folder, written) = (Folder::new(), chats(bytes, 40));
        write(&folder, "a", &written, bytes);
        let local = Megatron::open(folder.path()).unwrap();
        let remote = Megatron::open(in_store(&folder, "*.bin")).unwrap();
        for corpus in [local.clone(), local.unmapped(), remote] {
            let read = corpus.masked_documents::<u32>().unwrap();
            let lengths = Vec::from_iter(written.iter().map(|chat| chat.tokens().len()));
            assert_eq!(read.lengths().unwrap(), lengths);
            assert_eq!(all(read.pipeline()), written);
        }
    }
}

#[test]
fn a_shard_with_no_mask_and_no_tag_is_megatrons_own() {
    let (folder, plain) = (
        Folder::new(),
        DOCUMENTS.map(|ids| Document::new(ids.into())),
    );
    let mut writer = TokenWriter::create(folder.path().join("a"), TokenWidth::I32).unwrap();
    (plain.iter()).for_each(|plain| writer.write_document(plain).unwrap());
    let index = writer.finish().unwrap().remove(0);
    assert_eq!(std::fs::read(&index).unwrap(), made("megatron/unsplit.idx"));
    let ids = Megatron::open(&index).unwrap().documents::<u32>().unwrap();
    assert_eq!(open(&index).identity(), ids.identity());
    for index in [index, fixture("arrays/megatron/multimodal.idx")] {
        assert_eq!(all(open(index).pipeline()), plain);
    }
}

#[test]
fn packed_shards_give_the_batches_that_the_chats_give() {
    let (folder, written) = (Folder::new(), chats(1, 100));
    write(&folder, "a", &written, 500);
    let (read, kept) = (open(folder.path()), InMemory::new(written));
    let lengths = read.lengths().unwrap();
    let rows = PackedDataset::new(read.clone(), lengths.clone(), 32, 0).unwrap();
    let expected = PackedDataset::new(kept.clone(), lengths, 32, 0).unwrap();
    assert_eq!(all(rows.pipeline()), all(expected.pipeline()));
    assert_eq!(
        all(read.pipeline().pack_whole(32, 0)),
        all(kept.pipeline().pack_whole(32, 0))
    );
    let rows = open(fixture("arrays/masked")).pipeline().pack(12, 0);
    assert_eq!(
        *all(rows.batch(1).collate())[0].labels,
        [-100, 2, 3, -100, -100, 6, 7, -100, -100, 50_000, -100, -100]
    );
}

#[test]
fn plain_ids_are_refused_until_they_are_asked_for() {
    let tagged = Document::new(vec![3, 4]).with_tag(1);
    for last in [chat(&[3, 4], "01"), tagged] {
        let folder = Folder::new();
        write(&folder, "a", &[Document::new(vec![1, 2]), last], 1);
        let corpus = Megatron::open(folder.path()).unwrap();
        let mut errors = vec![
            corpus.documents::<u32>().unwrap_err(),
            corpus.sequences::<u32>().unwrap_err(),
        ];
        let mut ways = vec![corpus.clone().unmapped().tokens()];
        for name in ["", "*.bin", "a-00001.bin", "a-00001.idx", "a-00001"] {
            ways.push(Tokens::open(folder.path().join(name), TokenWidth::U16).unwrap());
        }
        ways.push(Tokens::open(in_store(&folder, "*.bin"), TokenWidth::U16).unwrap());
        for tokens in ways {
            errors.push(tokens.windows::<u32>(2).unwrap_err());
            errors.push(tokens.documents::<u32>(4).unwrap_err());
        }
        for error in errors {
            assert_mentions(&error, &["a-00001.idx", "masked_documents", "ids_only"]);
            assert_eq!(error.kind(), ErrorKind::Config);
        }
        let (corpus, ids) = (corpus.ids_only(), [[1, 2], [3, 4]]);
        assert_eq!(all(corpus.documents::<u32>().unwrap().pipeline()), ids);
        let windows = corpus.tokens().windows::<u32>(2).unwrap();
        assert_eq!(all(windows.pipeline()), ids);
    }
}

#[test]
fn values_are_refused_and_the_writer_goes_on() {
    let (folder, good) = (Folder::new(), chat(&[1, 2, 3], "011"));
    let mut writer = TokenWriter::create(folder.path().join("a"), TokenWidth::U8).unwrap();
    writer.write(&[9]).unwrap();
    let weighed = good.clone().with_values(vec![0.5; 3]).unwrap();
    for (bad, parts) in [
        (weighed, ["sample 1", "with_values"]),
        (chat(&[1, 256], "00"), ["sample 2", "token 1"]),
    ] {
        let error = writer.write_document(&bad).unwrap_err();
        assert_mentions(&error, &parts);
        assert_eq!(error.kind(), ErrorKind::BadSample);
    }
    writer.write_document(&good).unwrap();
    writer.write(&[8]).unwrap();
    writer.finish().unwrap();
    assert_eq!(
        all(open(folder.path()).pipeline()),
        [Document::new(vec![9]), good, Document::new(vec![8])]
    );
}

/// Where Megatron's tables end in the index of [`stored`].
const TABLES: usize = 34 + 4 * 12 + 5 * 8;

#[test]
fn masks_that_are_cut_short_or_damaged_are_an_error() {
    let (folder, whole) = (Folder::new(), made("masked/chats-00000.idx"));
    let tokens = folder.put("a.bin", made("masked/chats-00000.bin"));
    let check = |index: &[u8], part: &str| {
        folder.put("a.idx", index);
        assert_mentions(&Megatron::open(&tokens).unwrap_err(), &["a.idx", part]);
        let raw = Tokens::open(&tokens, TokenWidth::U16);
        assert_mentions(&raw.unwrap_err(), &["a.idx", part]);
    };
    // One of these has the size of a multimodal index.
    (TABLES + 1..whole.len()).for_each(|len| check(&whole[..len], "cut short"));
    check(&[&whole[..], &[0]].concat(), "damaged");
    let changed = |at: usize| {
        let mut index = whole.clone();
        index[TABLES + at] = 2;
        index
    };
    check(&changed(8), "version 2");
    folder.put("a.idx", changed(24 + 9 + 8));
    let error = error_of(open(&tokens).pipeline());
    assert_mentions(&error, &["a.idx", "damaged", "document 1"]);
}

#[test]
fn the_masks_of_another_shard_of_the_same_size_are_an_error() {
    for differing in [0, 4999] {
        let (folder, mut ids) = (Folder::new(), vec![7; 5000]);
        let first = chat(&ids, &"01".repeat(2500));
        ids[differing] = 8;
        let indices = write(&folder, "a", &[first, chat(&ids, &"10".repeat(2500))], 1);
        std::fs::copy(&indices[0], &indices[1]).unwrap();
        let error = Megatron::open(folder.path()).unwrap_err();
        assert_mentions(&error, &["a-00001.idx", "a-00001.bin", "not a pair"]);
    }
}

#[test]
fn a_run_resumes_on_its_own_masks_only() {
    let (folder, other) = (Folder::new(), Folder::new());
    write(&folder, "a", &[chat(&[1, 2], "01"), chat(&[3], "1")], 1);
    write(&other, "a", &[chat(&[1, 2], "11"), chat(&[3], "1")], 1);
    let build = |folder: &Folder| open(folder.path()).shuffle().epochs(2).pipeline();
    assert_eq!(assert_resumes_everywhere(|| build(&folder)).len(), 4);
    let mut run = build(&folder);
    take(&mut run, 1);
    let error = build(&other).restore(&run.checkpoint()).unwrap_err();
    assert_mentions(&error, &["a-00000.idx"]);
}

#[test]
fn every_kind_of_documents_has_lengths() {
    let corpus = Megatron::open(fixture("arrays/megatron/multimodal.idx")).unwrap();
    let folder = Folder::new();
    let raw = folder.put("a.ds", [1u16, 9, 2, 3, 9, 4].map(u16::to_le_bytes).concat());
    folder.put("a.ds.index", [1u64, 6].map(u64::to_le_bytes).concat());
    let raw = Tokens::open(raw, TokenWidth::U16).unwrap();
    for (documents, lengths) in [
        (corpus.documents::<u32>(), &[5, 0, 1, 3][..]),
        (corpus.sequences(), &[3, 2, 1, 2, 0, 1]),
        (raw.documents(9), &[2, 3, 1]),
        (raw.indexed_documents(), &[1, 5]),
    ] {
        assert_eq!(documents.unwrap().lengths().unwrap(), lengths);
    }
}
