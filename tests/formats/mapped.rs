//! Mapped files that are rewritten or cut during a run.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use feedrail::formats::{Array, Arrow, Files, Megatron, TokenWidth, TokenWriter, Tokens};
use feedrail::prelude::*;
use feedrail::{Error, ErrorKind};

use crate::common::child::{child, child_case};
use crate::common::*;
use crate::samples::*;

const BYTES: usize = 1 << 18;

fn opened(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

/// Writes other values over the second half.
fn rewrite(path: &Path) {
    let half = fs::metadata(path).unwrap().len() / 2;
    (opened(path).write_all_at(&vec![2; half as usize], half)).unwrap();
    set_modified(path, 2000);
}

fn cut(path: &Path) {
    opened(path).set_len(0).unwrap();
}

fn is_mapped(path: &Path) -> bool {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    maps.contains(path.to_str().unwrap())
}

#[track_caller]
fn assert_fails_after_each_change(path: &Path, open: &dyn Fn() -> Box<dyn Dataset<Item = ()>>) {
    let bytes = fs::read(path).unwrap();
    for (change, cause) in [(rewrite as fn(&Path), "written to"), (cut, "now has 0")] {
        fs::write(path, &bytes).unwrap();
        set_modified(path, 1000);
        let data = open();
        let last = data.len() - 1;
        assert!(is_mapped(path) && data.load(last).is_ok());
        change(path);
        for _ in 0..2 {
            let error = data.load(last).unwrap_err().downcast::<Error>().unwrap();
            assert_eq!(error.kind(), ErrorKind::Source);
            assert_mentions(&error, &[path.to_str().unwrap(), cause]);
        }
    }
    fs::write(path, &bytes).unwrap();
}

#[test]
fn every_reader_fails_at_its_next_load() {
    let folder = Folder::new();
    let ids = folder.put("ids.bin", vec![1; BYTES]);
    let tokens = || Tokens::open(&ids, TokenWidth::U8).unwrap();
    assert_fails_after_each_change(&ids, &|| {
        Box::new(tokens().windows::<u8>(64).unwrap().map(drop))
    });
    for is_fortran in [false, true] {
        let array = npy(1, "'|u1'", is_fortran, "(4096, 64)", &vec![1; BYTES]);
        let path = folder.put("a.npy", array);
        assert_fails_after_each_change(&path, &|| {
            Box::new(Array::<u8>::open(&path).unwrap().map(drop))
        });
    }
    let mut writer = TokenWriter::create(folder.path().join("m/a"), TokenWidth::U16).unwrap();
    (0..1000).for_each(|_| writer.write(&[1; 9]).unwrap());
    writer.finish().unwrap();
    for name in ["m/a-00000.bin", "m/a-00000.idx"] {
        assert_fails_after_each_change(&folder.path().join(name), &|| {
            let corpus = Megatron::open(folder.path().join("m")).unwrap();
            Box::new(corpus.documents::<u32>().unwrap().map(drop))
        });
    }
    let table = folder.put(
        "a.feather",
        fs::read(fixture("arrow/plain.feather")).unwrap(),
    );
    assert_fails_after_each_change(&table, &|| {
        let texts = Arrow::<(String,)>::open(&table).unwrap().columns(["text"]);
        Box::new(texts.memory_mapped().unwrap().map(drop))
    });
}

#[test]
fn busy_workers_deliver_no_new_token() {
    // With 40 files, some are checked by their paths, and not through a descriptor.
    for (change, files) in [
        (rewrite as fn(&Path), 1),
        (cut, 1),
        (rewrite, 40),
        (cut, 40),
    ] {
        let folder = Folder::new();
        let paths = Vec::from_iter((0..files).map(|n| folder.put(format!("{n}"), vec![1; BYTES])));
        let tokens = Tokens::open(Files::from_paths(&paths).unwrap(), TokenWidth::U8).unwrap();
        let windows = tokens.windows::<u8>(512).unwrap();
        let mut batches = windows.shuffle().repeat().batches(8);
        take(&mut batches, 2);
        let (rest, error) = std::thread::scope(|scope| {
            scope.spawn(|| change(&paths[files - 1]));
            until_error(&mut batches)
        });
        assert!(rest.iter().all(|batch| **batch == [1; 8 * 512]));
        assert_mentions(&error, &[paths[files - 1].to_str().unwrap()]);
    }
}

#[test]
fn a_touch_or_a_removal_changes_no_token() {
    let folder = Folder::new();
    let path = folder.put("ids.bin", [1, 2, 3, 4]);
    let tokens = Tokens::open(&path, TokenWidth::U8).unwrap();
    let windows = tokens.windows::<u8>(2).unwrap();
    set_modified(&path, 1000);
    assert_eq!(windows.load(1).unwrap(), [3, 4]);
    fs::remove_file(&path).unwrap();
    assert_eq!(windows.load(0).unwrap(), [1, 2]);
}

#[test]
#[allow(unsafe_code, reason = "the program maps a file of its own")]
fn a_fault_in_the_programs_own_mapping_still_ends_it() {
    let Some(path) = child_case() else {
        let folder = Folder::new();
        let path = folder.put("ids.bin", vec![1; BYTES]);
        let mut command = child(path.to_str().unwrap());
        // Any core file goes with the folder.
        let ended = command.current_dir(folder.path()).output().unwrap();
        return assert_eq!(ended.status.signal(), Some(nix::libc::SIGBUS));
    };
    let _ours = Tokens::open(&path, TokenWidth::U8).unwrap();
    // SAFETY: the read below is meant to end this child process.
    let theirs = unsafe { memmap2::Mmap::map(&File::open(&path).unwrap()) }.unwrap();
    cut(path.as_ref());
    std::hint::black_box(theirs[0]);
}
