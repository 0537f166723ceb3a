use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use feedrail::formats::Megatron;
use feedrail::prelude::*;
use feedrail::{Chat, Document, Tokenizer};
use serde_json::{Value, json};

use crate::cargo::{failed, succeeded};
use crate::common::*;
use crate::run::*;
use crate::samples::*;

fn tokenize(data: &Path, out: &Path, flags: &[&str]) -> Command {
    let mut command = command("tokenize", data, flags);
    if !flags.contains(&"--tokenizer") {
        command.args(["--tokenizer", TOKENIZER]);
    }
    command.arg("--json").arg("--out").arg(out.join("train"));
    command
}

#[track_caller]
fn finish(mut command: Command) -> Value {
    serde_json::from_str(&succeeded(command.output().unwrap())).unwrap()
}

fn written(out: &Path) -> Vec<Document<u32>> {
    let documents = Megatron::open(out).unwrap().masked_documents().unwrap();
    Vec::from_iter((0..documents.len()).map(|index| documents.load(index).unwrap()))
}

/// Each file of a folder, hidden or not.
fn files_of(folder: &Path) -> BTreeMap<OsString, Vec<u8>> {
    let entries = std::fs::read_dir(folder).unwrap().map(Result::unwrap);
    BTreeMap::from_iter(entries.map(|it| (it.file_name(), std::fs::read(it.path()).unwrap())))
}

/// Two files of texts, of which the second is gzipped.
fn corpus(folder: &Folder, len: usize) -> (PathBuf, Vec<String>) {
    let texts = Vec::from_iter((0..len).map(|n| format!("{n} to be, or not. ").repeat(n % 5)));
    let json =
        |texts: &[String]| lines(texts.iter().map(|text| json!({ "text": text, "id": "x" })));
    folder.put("data/a.jsonl", json(&texts[..len / 2]));
    folder.put("data/b.jsonl.gz", gzip(json(&texts[len / 2..])));
    (folder.path().join("data"), texts)
}

fn ids_of(texts: &[impl AsRef<str>], tokenizer: &Tokenizer) -> Vec<Document<u32>> {
    Vec::from_iter(
        texts
            .iter()
            .map(|it| Document::new(tokenizer.encode(it.as_ref()).unwrap())),
    )
}

#[test]
fn a_run_that_is_killed_again_and_again_writes_the_same_bytes() {
    let folder = Folder::new();
    let ((data, texts), flags) = (
        corpus(&folder, 3000),
        ["--end", "0", "--shard-bytes", "3000"],
    );
    let (whole, broken) = (folder.path().join("whole"), folder.path().join("broken"));
    let shards = finish(tokenize(&data, &whole, &flags))["shards"]
        .as_array()
        .unwrap()
        .len();
    assert_eq!(
        written(&whole),
        ids_of(&texts, &Tokenizer::open(TOKENIZER).unwrap().end_with(0))
    );

    for shard in [1, shards / 4, shards / 2 + 2] {
        let mut child = tokenize(&data, &broken, &flags)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let file = broken.join(format!(".train.unfinished/whole-{shard:05}.bin"));
        eventually(|| file.exists() || child.try_wait().unwrap().is_some());
        child.kill().unwrap();
        if !child.wait().unwrap().success() {
            assert!(
                Megatron::open(&broken).is_err(),
                "some shards look like all"
            );
        }
    }
    let last = finish(tokenize(&data, &broken, &flags));
    assert!(
        last["kept"].as_u64() > Some(1400) && last["documents"] == 3000,
        "{last}"
    );
    assert!(files_of(&broken) == files_of(&whole));

    // This is how a kill leaves it while the shards are moved into place.
    std::fs::create_dir(broken.join(".train.unfinished")).unwrap();
    std::fs::rename(
        broken.join("train-00003.idx"),
        broken.join(".train.unfinished/whole-00003.idx"),
    )
    .unwrap();
    assert!(Megatron::open(&broken).is_err());
    assert_eq!(finish(tokenize(&data, &broken, &flags))["kept"], 3000);
    assert!(files_of(&broken) == files_of(&whole));
}

#[test]
fn a_bad_record_stops_a_run_that_then_takes_no_other_settings_but_may_skip_it() {
    let folder = Folder::new();
    let ((data, texts), out) = (corpus(&folder, 40), folder.path().join("out"));
    folder.put("data/c.jsonl", "{\"text\": null}\n{\"text\": \"\"}\n");
    let attempt =
        |flags: &[&str]| tokenize(&data, &out, &[flags, &["--shard-bytes", "200"]].concat());
    let error = failed(attempt(&[]).output().unwrap());
    assert_mentions(&error, &["c.jsonl, line 1", "has no text", "--skip-errors"]);
    assert!(!error.contains("warning"), "{error}");
    for other in [["--end", "0"], ["--field", "id"]] {
        assert_mentions(
            &refused(attempt(&other).output().unwrap()),
            &["cannot go on", ".train.unfinished"],
        );
    }
    let last = finish(attempt(&["--skip-errors", "1"]));
    assert!(
        last["kept"].as_u64() > Some(20) && last["skipped"] == 1,
        "{last}"
    );
    let texts = [texts, vec![String::new()]].concat();
    assert_eq!(
        written(&out),
        ids_of(&texts, &Tokenizer::open(TOKENIZER).unwrap())
    );

    let before = files_of(&out);
    assert_mentions(
        &refused(attempt(&["--end", "0"]).output().unwrap()),
        &["exists already"],
    );
    assert!(files_of(&out) == before && before.values().all(|bytes| !bytes.is_empty()));
}

/// Copies a file or a folder.
fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        std::fs::create_dir_all(to).unwrap();
        for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
            copy(&entry.path(), &to.join(entry.file_name()));
        }
    } else {
        std::fs::copy(from, to).unwrap();
    }
}

/// Never change the fixture. Its `unfinished` folder is of a run that stopped at the bad record.
#[test]
fn a_run_of_version_1_goes_on_or_is_known_to_have_finished() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/command/fixtures/version-1");
    let (folder, out, finished) = (Folder::new(), Folder::new(), Folder::new());
    let data = folder.path().join("a.jsonl");
    copy(&stored.join("a.jsonl"), &data);
    set_modified(&data, 1_700_000_000);
    let flags = ["--end", "0", "--shard-bytes", "60", "--skip-errors", "1"];

    copy(
        &stored.join("unfinished"),
        &out.path().join(".train.unfinished"),
    );
    let report = finish(tokenize(&data, out.path(), &flags));
    assert_eq!([&report["kept"], &report["documents"]], [4, 9]);
    assert_eq!(written(out.path()), written(&stored.join("shards")));

    copy(&stored.join("shards"), finished.path());
    copy(
        &stored.join("finished.json"),
        &finished.path().join(".train.finished"),
    );
    assert_eq!(finish(tokenize(&data, finished.path(), &flags))["kept"], 9);
}

#[test]
fn it_finds_the_text_or_says_which_flag_does() {
    let folder = Folder::new();
    let expected = ids_of(&["To be", "12"], &Tokenizer::open(TOKENIZER).unwrap());
    let cases: [(_, &[&str]); 5] = [
        (folder.put("a.txt", "To be\n12\n"), &[]),
        (folder.put("a.csv", "n,Body\n1,To be\n2,12\n"), &[]),
        (
            folder.put("a.tar", tar([("0.txt", "To be"), ("1.txt", "12")])),
            &[],
        ),
        (
            folder.put("a.json", r#"{"data": [{"a": "To be"}, {"a": "12"}]}"#),
            &["--field", "data"],
        ),
        (
            folder.put(
                "b.json",
                r#"{"data": [{"a": {"b": "To be"}}, {"a": {"b": "12"}}]}"#,
            ),
            &["--field", "data", "--field", "a.b"],
        ),
    ];
    for (data, flags) in cases {
        let out = Folder::new();
        finish(tokenize(&data, out.path(), flags));
        assert_eq!(written(out.path()), expected, "{data:?}");
    }
    let out = Folder::new();
    let error = |text: &str| {
        tokenize(&folder.put("c.jsonl", text), out.path(), &[])
            .output()
            .unwrap()
    };
    assert_mentions(
        &refused(error(r#"{"a": "x", "b": "y"}"#)),
        &["--field NAME", "\"a\", \"b\""],
    );
    assert_mentions(
        &refused(error(r#"{"text": "x", "prompt": "a", "completion": "b"}"#)),
        &["--chats", "--field text"],
    );
    assert_mentions(
        &failed(error(r#"{"text": "a <|endoftext|>"}"#)),
        &["line 1", "--special-tokens-as-text"],
    );
    assert!(files_of(out.path()).is_empty());
}

#[test]
fn chats_keep_their_masks() {
    let folder = Folder::new();
    let model = chat_model(&folder);
    let turns = [("user", "To be?"), ("assistant", "Not <|im_end|>.")];
    let expected = Tokenizer::open(&model)
        .unwrap()
        .encode_chat(&Chat::new(turns).unwrap())
        .unwrap();
    let messages = turns.map(|(role, content)| json!({ "role": role, "content": content }));
    for (field, flags) in [("messages", &[][..]), ("dialog", &["--field", "dialog"])] {
        let (data, out) = (
            folder.put("a.jsonl", lines([json!({ field: messages })])),
            Folder::new(),
        );
        let flags = [flags, &["--tokenizer", &model]].concat();
        finish(tokenize(&data, out.path(), &flags));
        assert_eq!(written(out.path()), std::slice::from_ref(&expected));
        let with_end = tokenize(&data, out.path(), &flags).arg("--end=0").output();
        assert_mentions(&refused(with_end.unwrap()), &["chats", "--end"]);
    }
}

#[test]
fn the_other_subcommands_take_the_prefix_that_it_was_given() {
    let (folder, out) = (Folder::new(), Folder::new());
    let (data, _) = corpus(&folder, 40);
    finish(tokenize(&data, out.path(), &["--shard-bytes", "200"]));
    assert_eq!(
        report("check", out.path().join("train"), &[], 0)["records"],
        40
    );
}

#[test]
fn old_shards_do_not_pass_for_those_of_an_edited_file() {
    let (folder, out) = (Folder::new(), Folder::new());
    let mut text = "to be, or not to be\n".repeat(5000).into_bytes();
    let data = folder.put("a.txt", &text);
    finish(tokenize(&data, out.path(), &[]));
    // The size stays, and the byte lies between the blocks that a checkpoint samples.
    text[10_000] = b'n';
    folder.put("a.txt", &text);
    assert_mentions(
        &refused(tokenize(&data, out.path(), &[]).output().unwrap()),
        &["modified", "--out"],
    );
}

#[test]
fn info_counts_the_bytes_of_the_tokens_beside_an_index() {
    let (folder, out) = (Folder::new(), Folder::new());
    finish(tokenize(&corpus(&folder, 40).0, out.path(), &[]));
    let files = files_of(out.path());
    let bytes =
        ["bin", "idx"].map(|end| files[&OsString::from(format!("train-00000.{end}"))].len());
    for name in ["train", "train-00000.idx", "train-*"] {
        let found = report("info", out.path().join(name), &[], 0);
        assert_eq!(
            (&found["files"], &found["bytes"]),
            (&json!(2), &json!(bytes[0] + bytes[1]))
        );
    }
}
