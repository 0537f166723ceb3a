use std::path::PathBuf;

use arrow_array::Int64Array;
use serde_json::json;

use crate::cargo::{failed, succeeded};
use crate::common::*;
use crate::run::*;
use crate::samples::*;

const DOCUMENTS: [&[u32]; 4] = [&[1, 2, 3, 4, 5], &[], &[6], &[7, 8, 127]];

fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

#[test]
fn it_prints_each_format_and_fails_on_bad_data() {
    let folder = Folder::new();
    let members = [
        ("a.jpg", &b"123"[..]),
        ("a.txt", b"a cat"),
        ("a.en.txt.gz", &gzip("a tom")),
        ("a.bin", b"\xff"),
        ("b.jpg", b""),
    ];
    assert_eq!(
        inspect(folder.put("a", tar(members)), &["--limit", "1"]),
        [
            json!({ "key": "a", "fields": { "jpg": 3, "txt": "a cat", "en.txt.gz": "a tom", "bin": 1 } })
        ]
    );
    assert_eq!(
        inspect(folder.put("a.CSV", "a\n007\n"), &[]),
        [json!({ "a": "007" })]
    );
    assert_eq!(
        inspect(folder.put("b", "x\n"), &["--format", "text"]),
        ["x"]
    );
    let tokens = folder.put("a.bin", [1, 0, 2, 0]);
    assert_eq!(
        inspect(&tokens, &["--dtype", "u16"]),
        [json!({ "shape": [2], "values": [1, 2] })]
    );
    assert_mentions(&refused(run("inspect", tokens, &[])), &["--dtype"]);
    let bad = run("inspect", folder.put("a.jsonl", "1\n{"), &[]);
    assert_eq!(bad.stdout, b"1\n");
    assert_mentions(&failed(bad), &["line 2"]);
}

#[test]
fn it_describes_images_and_clips() {
    let folder = Folder::new();
    folder.put("images/train/cat/a.ppm", "P3 1 1 255 9 9 9\n");
    folder.put("images/train/dog/a.ppm", "P3 1 1 255 9 9 9\n");
    let path = folder.put("images/val/dog/b.ppm", "P3 2 1 255 0 10 20 2 10 40\n");
    assert_eq!(
        inspect(folder.path().join("images"), &["--split", "val"]),
        [json!({ "path": path, "label": 1, "width": 2, "height": 1, "mean": [1.0, 10.0, 30.0] })]
    );
    let path = folder.put("a.wav", wav(4000));
    assert_eq!(
        inspect(&path, &[]),
        [json!({ "path": path, "label": null, "seconds": 0.5, "rate": 8000, "channels": 1 })]
    );
}

#[test]
fn it_prints_documents_windows_and_named_arrays() {
    let folder = Folder::new();
    let made = |name: &str| std::fs::read(fixture(&format!("arrays/megatron/{name}"))).unwrap();
    folder.put("a.idx", made("int32.idx"));
    let prefix = folder.put("a.bin", made("int32.bin")).with_extension("");
    let run = |path: PathBuf, flags: &[&str]| run("inspect", path, flags);
    let line = |ids: &[u32]| json!({ "shape": [ids.len()], "values": ids });
    let lines =
        |runs: &[&[u32]]| String::from_iter(runs.iter().map(|ids| format!("{}\n", line(ids))));
    for name in ["a.idx", "a.bin", "a", ""] {
        let output = run(folder.path().join(name), &[]);
        assert_eq!(succeeded(output), lines(&DOCUMENTS));
    }
    let windows = run(prefix, &["--dtype", "i32", "--window", "6"]);
    assert_eq!(
        succeeded(windows),
        lines(&[&[1, 2, 3, 4, 5, 6], &[7, 8, 127]])
    );
    let wide = folder.put("wide.bin", made("int64.bin"));
    let windows = run(wide, &["--dtype", "i64"]);
    assert_eq!(succeeded(windows), lines(&[&DOCUMENTS.concat()]));
    for name in ["two.safetensors", "deflated.npz"] {
        let path = || fixture(&format!("arrays/named/{name}"));
        let first = succeeded(run(path(), &["--array", "y", "--limit", "1"]));
        assert_eq!(first, "{\"shape\":[],\"values\":[3]}\n");
        assert_mentions(&refused(run(path(), &[])), &["\"x\"", "\"y\"", "--array"]);
        assert_mentions(
            &failed(run(path(), &["--dtype", "u16"])),
            &["not raw token"],
        );
    }
}

#[test]
fn it_shuffles_and_shares_every_format() {
    let folder = Folder::new();
    let files = [
        folder.put("a.jsonl", numbered(0..4000)),
        folder.put("a.jsonl.gz", gzip(numbered(0..4000))),
        folder.put("a.csv", "n\n".to_owned() + &numbered(0..4000)),
        folder.put(
            "a.parquet",
            parquet(
                vec![("n", column(Int64Array::from_iter_values(0..4000)))],
                4000,
            ),
        ),
        folder.put(
            "a.npy",
            npy(
                1,
                "'<u2'",
                false,
                "(4000,)",
                &Vec::from_iter((0..4000).flat_map(u16::to_le_bytes)),
            ),
        ),
    ];
    for file in files {
        let run = |flags: &[&str], rank: &str| {
            let output = command("inspect", &file, flags)
                .envs([("RANK", rank), ("WORLD_SIZE", "2")])
                .output();
            Vec::from_iter(succeeded(output.unwrap()).lines().map(str::to_owned))
        };
        let (plain, first) = (
            run(&[], "0"),
            run(&["--shuffle", "3", "--limit", "200"], "0"),
        );
        assert!(
            plain
                .chunks(400)
                .all(|tenth| first.iter().any(|line| tenth.contains(line))),
            "{file:?}"
        );
        for flags in [&["--share"][..], &["--share", "--shuffle", "3"]] {
            let shares = [run(flags, "0"), run(flags, "1")];
            assert!(shares[0].len() > 1500 && shares[1].len() > 1500);
            assert_eq!(sorted(shares.concat()), sorted(plain.clone()), "{file:?}");
        }
    }
}
