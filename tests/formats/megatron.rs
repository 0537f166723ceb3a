//! Megatron's `.bin` and `.idx`, as its own builder writes them.

use std::path::PathBuf;
use std::sync::Arc;

use feedrail::formats::object_store::{ObjectStoreExt, memory::InMemory};
use feedrail::formats::{FileFormat, Files, IntoFiles, Megatron, TokenWidth, Tokens};
use feedrail::prelude::*;
use feedrail::{ErrorKind, Rng};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

pub const DOCUMENTS: [&[u32]; 4] = [&[1, 2, 3, 4, 5], &[], &[6], &[7, 8, 127]];
const SEQUENCES: [&[u32]; 6] = [&[1, 2, 3], &[4, 5], &[6], &[7, 8], &[], &[127]];

/// The bytes of a file from `fixtures/arrays/make.py`.
pub fn made(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("arrays/{name}"))).unwrap()
}

/// Copies a pair, and returns the prefix of the copy.
fn copy_pair(name: &str, folder: &Folder, to: &str) -> PathBuf {
    for end in ["bin", "idx"] {
        let bytes = made(&format!("megatron/{name}.{end}"));
        folder.put(format!("{to}.{end}"), bytes);
    }
    folder.path().join(to)
}

/// Puts the folder's files in a store, and finds `pattern` there.
pub fn in_store(folder: &Folder, pattern: &str) -> Files {
    let store = Arc::new(InMemory::new());
    for path in Files::find(folder.path()).unwrap().paths() {
        let key = format!("data/{}", path.file_name().unwrap().to_str().unwrap());
        let bytes = std::fs::read(path).unwrap();
        futures::executor::block_on(store.put(&key.into(), bytes.into())).unwrap();
    }
    Files::in_store(store, &format!("data/{pattern}")).unwrap()
}

pub fn documents(files: impl IntoFiles) -> Vec<Vec<u32>> {
    let corpus = Megatron::open(files).unwrap();
    all(corpus.documents().unwrap().pipeline())
}

fn ids(tokens: &Tokens) -> Vec<u32> {
    tokens.windows(tokens.len()).unwrap().load(0).unwrap()
}

#[test]
fn every_width_gives_its_documents_sequences_and_tokens() {
    for name in "uint8 int8 uint16 int16 int32 int64 float32 float64 multimodal".split(' ') {
        let folder = Folder::new();
        let local = Megatron::open(copy_pair(name, &folder, "a")).unwrap();
        let remote = Megatron::open(in_store(&folder, "a.idx")).unwrap();
        for corpus in [local.clone(), local.unmapped(), remote] {
            assert_eq!(
                all(corpus.documents::<u32>().unwrap().pipeline()),
                DOCUMENTS
            );
            assert_eq!(
                all(corpus.sequences::<u32>().unwrap().pipeline()),
                SEQUENCES
            );
            assert_eq!(ids(&corpus.tokens()), DOCUMENTS.concat());
            match corpus.modes() {
                Ok(modes) => assert_eq!(
                    (name, all(modes.pipeline().map(|mode| mode[0]))),
                    ("multimodal", vec![0, 1, 0, 0, 1, 2])
                ),
                Err(error) => {
                    assert_ne!(name, "multimodal");
                    assert_mentions(&error, &["a.idx", "not multimodal"]);
                }
            }
        }
    }
}

#[test]
fn a_pair_opens_by_any_name_and_its_index_is_never_tokens() {
    let folder = Folder::new();
    copy_pair("uint16", &folder, "web.v1_text");
    folder.put("README.md", "about");
    let order = npy(1, "'<u2'", false, "(1,)", &[9, 9]);
    folder.put("web.v1_text_train_indexmap_doc_idx.npy", order);
    let identity = |files| {
        let documents = Megatron::open(files).unwrap().documents::<u32>();
        documents.unwrap().identity()
    };
    let first = identity(Files::find(folder.path()).unwrap());
    for name in [
        "web.v1_text.idx",
        "web.v1_text.bin",
        "",
        "w*",
        "*.bin",
        "*.idx",
    ] {
        let local = Files::find(folder.path().join(name)).unwrap();
        for files in [local, in_store(&folder, name)] {
            assert_eq!(documents(files.clone()), DOCUMENTS, "{name}");
            assert_eq!(identity(files.clone()), first, "{name}");
            let format = match name.ends_with(".bin") {
                true => FileFormat::Tokens,
                false => FileFormat::Megatron,
            };
            assert_eq!(files.format().unwrap(), format, "{name}");
            let tokens = Tokens::open(files.clone(), TokenWidth::U16).unwrap();
            assert_eq!(ids(&tokens), DOCUMENTS.concat(), "{name}");
            assert_mentions(
                &Tokens::open(files, TokenWidth::U8).unwrap_err(),
                &["web.v1_text.bin", "index says u16", "TokenWidth::U16"],
            );
        }
    }
    assert_eq!(documents(folder.path().join("web.v1_text")), DOCUMENTS);
    copy_pair("int64", &folder, "code.v1_text");
    let both = folder.path().join("{web,code}.v1_text");
    assert_eq!(documents(both), DOCUMENTS.repeat(2));
    let missing = Megatron::open(folder.path().join("none")).unwrap_err();
    assert!(missing.place().unwrap().path().unwrap().ends_with("none"));
}

#[test]
fn a_bin_keeps_the_identity_that_it_has_without_an_index() {
    let folder = Folder::new();
    let open = || Tokens::open(folder.path().join("a.bin"), TokenWidth::U32).unwrap();
    let identity = || open().windows::<u32>(2).unwrap().identity();
    folder.put("a.bin", made("megatron/int32.bin"));
    let alone = identity();
    assert!(alone.starts_with("windows of 2 every 2, 4-byte ids in 1 with 36 bytes"));
    for index in [made("megatron/int32.idx"), b"of another tool".into()] {
        folder.put("a.idx", index);
        assert_eq!(
            (identity(), ids(&open())),
            (alone.clone(), DOCUMENTS.concat())
        );
    }
}

#[test]
fn what_is_no_whole_pair_is_named() {
    let folder = Folder::new();
    let error = |name: &str| Megatron::open(folder.path().join(name)).unwrap_err();
    let index = folder.put("a.idx", made("megatron/uint16.idx"));
    assert_mentions(&error("a.idx"), &["a.bin", "missing"]);
    let as_tokens = Tokens::open(index, TokenWidth::U16).unwrap_err();
    assert_mentions(&as_tokens, &["Megatron index", "a.bin"]);
    folder.put("a.bin", made("megatron/int32.bin"));
    assert_mentions(&error("a"), &["a.bin", "36 bytes", "a.idx describes 18"]);
    folder.put("a.idx", b"TNTIDX\0\0\x01\0");
    assert_mentions(&error("a"), &["a.idx", "TNTIDX"]);
    let legacy = Tokens::open(folder.path(), TokenWidth::I32).unwrap_err();
    assert_mentions(&legacy, &["a.idx", "TNTIDX", "`*.bin`"]);

    copy_pair("uint16", &folder, "a");
    folder.put("stray.bin", [1, 0]);
    assert_mentions(&error("*.bin"), &["stray.bin", "`Tokens`"]);
    assert_mentions(&error(""), &["stray.bin", "`*.idx`"]);
    assert_eq!(documents(folder.path().join("*.idx")), DOCUMENTS);

    let corpus = Megatron::open(copy_pair("no_documents", &folder, "b")).unwrap();
    assert_mentions(
        &corpus.documents::<u32>().unwrap_err(),
        &["b.idx", "0..0 of 6", "`sequences`"],
    );
    assert_eq!(
        all(corpus.sequences::<u32>().unwrap().pipeline()),
        SEQUENCES
    );
}

#[test]
fn a_number_that_is_no_id_is_a_bad_sample() {
    let folder = Folder::new();
    for (name, bad, cause) in [
        ("int32", (-1i32).to_le_bytes(), "-1 is negative"),
        ("float32", 2.5f32.to_le_bytes(), "2.5 is not a whole"),
        ("int32", 200i32.to_le_bytes(), "200 is outside"),
    ] {
        let mut bytes = made(&format!("megatron/{name}.bin"));
        let prefix = copy_pair(name, &folder, "a");
        bytes[20..24].copy_from_slice(&bad);
        folder.put("a.bin", bytes);
        let corpus = Megatron::open(prefix).unwrap();
        let error = match cause.contains("outside") {
            true => corpus.vocabulary(128).unwrap_err(),
            false => {
                let documents = corpus.documents::<i64>().unwrap();
                assert_eq!(all(documents.clone().pipeline().skip_errors(1)).len(), 3);
                let error = error_of(documents.pipeline());
                assert_eq!(error.kind(), ErrorKind::BadSample);
                assert_eq!(error.place().unwrap().index(), Some(2));
                error
            }
        };
        assert_mentions(&error, &["a.bin", "offset 20", cause]);
    }
}

#[test]
fn documents_resume_and_are_shared_among_lanes() {
    let folder = Folder::new();
    copy_pair("uint16", &folder, "a");
    copy_pair("multimodal", &folder, "b");
    for files in [Files::find(folder.path()).unwrap(), in_store(&folder, "")] {
        let corpus = Megatron::open(files).unwrap();
        let documents = corpus.documents::<u32>().unwrap();
        let mut read = assert_resumes_everywhere(|| {
            let lane = |lane| feedrail::ok(documents.clone().lane(lane).shuffle().pipeline());
            let lanes = feedrail::lanes(2, Rank::default(), lane);
            lanes.unwrap().take(8)
        });
        let mut expected = DOCUMENTS.repeat(2);
        read.sort();
        expected.sort();
        assert_eq!(read, expected);
        let sequences = corpus.sequences::<u32>().unwrap();
        assert_ne!(documents.identity(), sequences.identity());
    }
}

#[test]
fn random_indices_give_the_documents_that_they_describe() {
    let (folder, mut rng) = (Folder::new(), Rng::new(15));
    for round in 0..40 {
        let (code, size) = [(1, 1), (8, 2), (4, 4), (5, 8)][rng.range(0..4)];
        let (mut tokens, mut lengths, mut pointers) = (Vec::new(), Vec::new(), Vec::new());
        let (mut bounds, mut expected) = (vec![0], Vec::new());
        for _ in 0..rng.range(0..6) {
            let mut document = Vec::new();
            for _ in 0..rng.range(0..4) {
                lengths.push(rng.range(0..5i32));
                pointers.push(tokens.len() as u64);
                for _ in 0..lengths[lengths.len() - 1] {
                    let id = rng.range(0..256u64);
                    tokens.extend(&id.to_le_bytes()[..size]);
                    document.push(id as u32);
                }
            }
            bounds.push(lengths.len() as u64);
            expected.push(document);
        }
        let mut index = [&b"MMIDIDX\0\0\x01\0\0\0\0\0\0\0"[..], &[code]].concat();
        index.extend(
            [lengths.len(), bounds.len()]
                .map(|n| (n as u64).to_le_bytes())
                .concat(),
        );
        index.extend(lengths.iter().flat_map(|n| n.to_le_bytes()));
        index.extend(pointers.iter().chain(&bounds).flat_map(|n| n.to_le_bytes()));
        folder.put("a.bin", tokens);
        let path = folder.put("a.idx", index);
        set_modified(&path, round);
        set_modified(&path.with_extension("bin"), round);
        assert_eq!(documents(path), expected, "round {round}");
        assert_eq!(documents(in_store(&folder, "a.bin")), expected);
    }
}
