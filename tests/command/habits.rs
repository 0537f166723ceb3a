//! What every subcommand does about pipes, terminals, exit codes and secrets.

use std::io::Read;
use std::process::{Output, Stdio};

use serde_json::json;

use crate::cargo::succeeded;
use crate::common::*;
use crate::run::*;
use crate::samples::*;
use crate::server::{Reply, Server};

const READERS: [&str; 4] = ["inspect", "info", "check", "stats"];

fn all_of(output: &Output) -> String {
    String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap()
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = Folder::new();
    let good = folder.put("a.txt", "a line of some length\n".repeat(50_000));
    let bad = folder.put("b.jsonl", "1\n2\n".to_owned() + &"x\n".repeat(50_000));
    for (subcommand, data, code) in [("inspect", good, 0), ("check", bad, 1)] {
        let mut command = command(subcommand, data, &[]);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), all_of(&output)),
            (Some(code), String::new())
        );
    }
}

#[test]
fn a_pipe_gets_no_progress_bar() {
    let folder = Folder::new();
    let data = folder.put("a.txt", numbered(0..100));
    for subcommand in READERS {
        let output = run(subcommand, &data, &[]);
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{output:?}"
        );
    }
}

#[test]
fn a_wrong_call_exits_with_2_and_names_the_flag_that_settles_it() {
    let folder = Folder::new();
    folder.put("splits/train.txt", "a");
    folder.put("splits/test.txt", "b");
    let (splits, table) = (
        folder.path().join("splits"),
        folder.put("a.csv", "5.1,3.5,setosa\n4.9,3.0,setosa\n"),
    );
    assert_mentions(&refused(run("stats", &splits, &[])), &["--split NAME"]);
    assert_mentions(
        &refused(run("check", &splits, &["--split", "val"])),
        &["\"train\""],
    );
    assert_mentions(
        &refused(run("info", folder.path().join("absent"), &[])),
        &["absent"],
    );
    assert_mentions(
        &refused(run("info", folder.put("a", "?"), &[])),
        &["--format"],
    );
    assert_mentions(
        &refused(run("info", &splits, &["--row-names"])),
        &["--row-names", "Csv"],
    );
    assert_mentions(
        &refused(run("info", &splits, &["--nonsense"])),
        &["--nonsense"],
    );
    for subcommand in READERS {
        assert_mentions(
            &all_of(&run(subcommand, &table, &[])),
            &["--without-header"],
        );
        succeeded(run(subcommand, &table, &["--without-header", "a,b,kind"]));
    }
}

#[test]
fn no_control_code_of_the_data_reaches_the_terminal() {
    const CODES: &str = "\u{1b}[2J\u{7}\r\u{7f}\u{9b}\u{202e}";
    let (folder, record) = (Folder::new(), json!({ CODES: CODES, "label": CODES }));
    folder.put(
        format!("{CODES}.jsonl"),
        lines([record.clone(), record.clone()]) + CODES,
    );
    folder.put(
        format!("{CODES}.xyz"),
        "A reader warns that it leaves this out.",
    );
    for (subcommand, flags) in READERS
        .into_iter()
        .flat_map(|it| [(it, &[][..]), (it, &["--json"])])
    {
        let printed = all_of(&run(subcommand, folder.path(), flags));
        assert!(
            !printed.contains(|it| CODES.contains(it) && !"[2J".contains(it)),
            "{printed:?}"
        );
        assert_mentions(&printed, &["warning: ", "[2J"]);
    }
    let lines = run("inspect", folder.path(), &["--limit", "1"]).stdout;
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&lines).unwrap(),
        record
    );
}

#[test]
fn it_reads_a_url_and_shows_none_of_its_secrets() {
    let server = Server::start(|request| match request.path() {
        "/a.jsonl" => Reply::file(request, b"{\"a\": 1}\n{\"a\": 1}\n{\n"),
        _ => Reply::status(404),
    });
    let url = |name: &str| {
        format!(
            "{}/{name}?signature=secret",
            server.url.replace("://", "://me:secret@")
        )
    };
    let (good, absent) = (url("a.jsonl"), url("b.jsonl"));
    assert_eq!(report("check", &good, &[], 1)["records"], 2);
    for subcommand in READERS.into_iter().chain(["checkpoint"]) {
        for (data, flags) in [
            (&good, &[][..]),
            (&good, &["--json"]),
            (&absent, &[]),
            (&good, &[&*absent]),
        ] {
            let printed = all_of(&run(subcommand, data, flags));
            assert!(
                printed.contains(".jsonl") && !printed.contains("secret"),
                "{printed}"
            );
        }
    }
}

#[test]
fn it_completes_its_subcommands_and_flags() {
    for shell in ["bash", "fish", "zsh"] {
        assert_mentions(
            &succeeded(run("completions", shell, &[])),
            &["tokenize", "shard-bytes"],
        );
    }
}

#[test]
fn it_takes_the_paths_that_a_shell_makes_of_a_pattern() {
    let folder = Folder::new();
    let first = folder.put("train.jsonl", "{\"a\": 1}\n{\"a\": 2}\n");
    let second = folder.put("test.jsonl", "{\"a\": 2}\n");
    let more = [second.to_str().unwrap()];
    let found = report("check", &first, &more, 0);
    assert_eq!(
        (&found["records"], &found["shared"][0]["records"]),
        (&json!(3), &json!(1))
    );
    assert_eq!(inspect(&first, &more), [1, 2, 2].map(|a| json!({ "a": a })));
    assert_mentions(
        &succeeded(run("info", &first, &more)),
        &[&format!("Files::from_paths([{first:?}, {second:?}])")],
    );

    folder.put("cats/a.jpg", jpeg(0));
    folder.put("cats/Thumbs.db", "no image");
    folder.put("dogs/a.jpg", jpeg(9));
    let [cats, dogs] = ["cats", "dogs"].map(|name| folder.path().join(name));
    assert_eq!(
        report("check", cats, &[dogs.to_str().unwrap()], 0)["images"],
        2
    );
}

#[test]
fn a_field_that_cannot_be_meant_is_a_wrong_call() {
    let folder = Folder::new();
    let json = folder.put(
        "a.jsonl",
        lines([1, 2].map(|n| json!({ "text": "a", "n": n }))),
    );
    for data in [&json, &folder.put("a.csv", "text,n\na,1\nb,2\n")] {
        for subcommand in ["check", "stats"] {
            assert_mentions(
                &refused(run(subcommand, data, &["--field", "text"])),
                &["not a column"],
            );
        }
    }
    let out = folder.path().join("out");
    let flags = [
        "--field",
        "n",
        "--tokenizer",
        TOKENIZER,
        "--out",
        out.to_str().unwrap(),
    ];
    assert_mentions(&refused(run("tokenize", &json, &flags)), &["\"n\" has i64"]);
}
