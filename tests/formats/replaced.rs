//! Files that are replaced by others of the same size, between a save and a restore.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use feedrail::formats::{
    Array, Arrow, Files, JsonLines, Megatron, TokenWidth, TokenWriter, Tokens,
};
use feedrail::prelude::*;
use feedrail::vision::{ImageCache, ImageFolder, ImageList};
use feedrail::{ErrorKind, Rank, ResumablePipeline};

use crate::common::*;
use crate::samples::*;
use crate::server::{Reply, Server};

type Open = fn(&Path) -> ResumablePipeline<()>;

fn of(data: impl Dataset) -> ResumablePipeline<()> {
    let data: Box<dyn Dataset<Item = ()>> = Box::new(data.map(drop));
    data.shuffle().repeat().pipeline().boxed_resumable()
}

fn lines(files: impl feedrail::formats::IntoFiles) -> JsonLines<u64> {
    JsonLines::open(files).unwrap()
}

fn array(files: impl feedrail::formats::IntoFiles) -> Array<u8> {
    Array::open(files).unwrap()
}

fn two_rows(first: u8) -> Vec<u8> {
    npy(1, "'|u1'", false, "(2,)", &[first, 2])
}

fn saved(mut pipeline: ResumablePipeline<()>) -> Checkpoint {
    take(&mut pipeline, 1);
    serde_json::from_value(serde_json::json!(pipeline.checkpoint())).unwrap()
}

/// A copy in another folder restores, and the same file with one other bit does not.
#[track_caller]
fn assert_is_noticed(name: &str, mut bytes: Vec<u8>, from_end: usize, open: Open) {
    let (folder, other) = (Folder::new(), Folder::new());
    let checkpoint = saved(open(&folder.put(name, &bytes)));
    open(&other.put(name, &bytes)).restore(&checkpoint).unwrap();

    let at = bytes.len() - from_end;
    bytes[at] ^= 1;
    let mut changed = open(&folder.put(name, &bytes));
    let error = changed.restore(&checkpoint).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
    assert_mentions(&error, &[name, "another content", "allow_sample_change"]);
    changed.restore(&checkpoint.allow_sample_change()).unwrap();
    take(&mut changed, 1);
    let later = changed.checkpoint();
    let refusal = open(&other.path().join(name)).restore(&later).unwrap_err();
    assert_mentions(&refusal, &["another content"]);
}

#[test]
fn streamed_readers_and_their_data_sets_notice() {
    let readers: [Open; 4] = [
        |path| lines(path).pipeline().map(drop).boxed_resumable(),
        |path| {
            let lane = |lane| feedrail::ok(lines(path).lane(lane).pipeline());
            let lanes = feedrail::lanes(4, Rank::default(), lane).unwrap();
            lanes.map(drop).boxed_resumable()
        },
        |path| of(lines(path).indexed().unwrap()),
        |path| of(lines(path).loaded(1 << 24).unwrap()),
    ];
    for open in readers {
        // This file is too large to be its own sample.
        assert_is_noticed("a.jsonl", numbered(0..20_000).into(), 2, open);
    }
}

#[test]
fn arrays_tokens_and_tables_notice_through_every_wrapper() {
    let arrays: [Open; 4] = [
        |path| of(array(path)),
        |path| of(numbers(2).zip(Arc::new(array(path))).unwrap()),
        |path| of(numbers(2).map(drop).concat(array(path).map(drop))),
        |path| of(array(path).split(0.5, 0).unwrap().0),
    ];
    for open in arrays {
        assert_is_noticed("a.npy", two_rows(1), 1, open);
    }
    fn tokens(path: &Path) -> Tokens {
        Tokens::open(path, TokenWidth::U8).unwrap()
    }
    let tokens: [Open; 2] = [
        |path| of(tokens(path).windows::<u8>(2).unwrap()),
        |path| of(tokens(path).documents::<u8>(9).unwrap()),
    ];
    for open in tokens {
        assert_is_noticed("a.bin", vec![5, 9, 6, 9], 2, open);
    }
    let table = fs::read(fixture("arrow/plain.feather")).unwrap();
    let text = table.windows(6).position(|text| text == b"row 17").unwrap();
    assert_is_noticed("a.feather", table.clone(), table.len() - text, |path| {
        let ids = Arrow::<(u32,)>::open(path).unwrap().columns(["id"]);
        of(ids.memory_mapped().unwrap())
    });
}

#[test]
fn a_megatron_index_counts_too() {
    let write = |documents: [&[u32]; 2]| {
        let folder = Folder::new();
        let mut writer = TokenWriter::create(folder.path().join("a"), TokenWidth::U16).unwrap();
        for document in documents {
            writer.write(document).unwrap();
        }
        writer.finish().unwrap();
        let corpus = Megatron::open(folder.path()).unwrap();
        (of(corpus.documents::<u32>().unwrap()), folder)
    };
    let ((before, _first), (mut after, _second)) = (write([&[1], &[2, 3]]), write([&[1, 2], &[3]]));
    assert_mentions(&after.restore(&saved(before)).unwrap_err(), &[".idx"]);
}

#[test]
fn images_notice() {
    let images: [Open; 3] = [
        |path| of(ImageFolder::unlabelled(path.ancestors().nth(2).unwrap()).unwrap()),
        |path| of(ImageList::new(path.parent().unwrap(), [("a.ppm", 0)]).unwrap()),
        |path| {
            let files = ImageFolder::unlabelled(path.parent().unwrap()).unwrap();
            of(ImageCache::new(files, 99))
        },
    ];
    for open in images {
        assert_is_noticed("cat/a.ppm", b"P6 1 1 255 abc".into(), 1, open);
    }
}

#[test]
fn appending_files_excuses_no_change_to_the_old_ones() {
    let folder = Folder::new();
    let open = || {
        let tokens = Tokens::open(folder.path(), TokenWidth::U8).unwrap();
        of(tokens.windows::<u8>(1).unwrap())
    };
    folder.put("a.bin", [1, 2]);
    let checkpoint = saved(open()).allow_appended_files();
    folder.put("b.bin", [3, 4]);
    open().restore(&checkpoint).unwrap();
    folder.put("a.bin", [2, 1]);
    assert_mentions(&open().restore(&checkpoint).unwrap_err(), &["a.bin"]);
}

#[test]
fn a_checkpoint_with_no_digest_is_written_back_so_and_its_run_then_gains_one() {
    let text = fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/resume/fixtures/version-1-array.json"
    ));
    let stored: serde_json::Value = serde_json::from_str(&text.unwrap()).unwrap();
    let labels = "tests/resume/fixtures/data/labels-idx1-ubyte";
    let labels = array(Path::new(env!("CARGO_MANIFEST_DIR")).join(labels));
    let mut pipeline = labels.shuffle().pipeline();
    let checkpoint = serde_json::from_value(stored["checkpoint"].clone()).unwrap();
    pipeline.restore(&checkpoint).unwrap();
    assert_eq!(
        serde_json::json!(pipeline.checkpoint()),
        stored["checkpoint"]
    );
    take(&mut pipeline, 1);
    assert!(serde_json::json!(pipeline.checkpoint())["contents"]["content"].is_array());
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_list_is_sampled_once_within_a_bound() {
    let reads = || {
        let figures = fs::read_to_string("/proc/thread-self/io").unwrap();
        let (_, rest) = figures.split_once("syscr:").unwrap();
        let count: u64 = rest.split_whitespace().next().unwrap().parse().unwrap();
        count
    };
    let folder = Folder::new();
    folder.put("a.png", "first");
    let open = || of(ImageList::new(folder.path(), vec![("a.png", ()); 100_000]).unwrap());
    let (pipeline, before) = (open(), reads());
    let checkpoint = pipeline.checkpoint();
    assert_eq!(checkpoint, pipeline.checkpoint());
    assert!((256..300).contains(&(reads() - before)));
    assert!(serde_json::to_string(&checkpoint).unwrap().len() < 1000);
    folder.put("a.png", "other");
    assert_mentions(&open().restore(&checkpoint).unwrap_err(), &["a file from"]);
}

#[test]
fn a_remote_file_is_known_by_its_etag_and_may_move() {
    let content = Arc::new(Mutex::new(two_rows(1)));
    let served = content.clone();
    let server = Server::start(move |request| Reply::file(request, &served.lock().unwrap()));
    let open = |name: &str| {
        let url = PathBuf::from(format!("{}/{name}", server.url));
        of(array(Files::find(url).unwrap()))
    };
    let first = open("a.npy?signature=1");
    let mut again = open("a.npy?signature=2");
    server.take_requests();
    let checkpoint = first.checkpoint();
    again.restore(&checkpoint).unwrap();
    assert!(server.take_requests().is_empty());

    let folder = Folder::new();
    let mut local = of(array(folder.put("a.npy", two_rows(1))));
    local.restore(&checkpoint).unwrap();
    open("copy/a.npy").restore(&local.checkpoint()).unwrap();

    *content.lock().unwrap() = two_rows(7);
    let error = open("a.npy?signature=3").restore(&checkpoint).unwrap_err();
    assert_mentions(&error, &["a.npy", "ETag"]);
}
