//! The `train` example. It is built without optimisation here, so the runs are short.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::cargo::{example, failed, succeeded};
use crate::common::*;

fn train(folder: &Path, flags: &str) -> Command {
    let mut command = example("train");
    command
        .current_dir(folder)
        .args(["--checkpoint", "run.json", "--log", "log.jsonl"]);
    command.args(flags.split_whitespace());
    command
}

fn files(folder: &Path) -> [String; 2] {
    ["log.jsonl", "run.json"].map(|name| fs::read_to_string(folder.join(name)).unwrap())
}

#[cfg(unix)]
#[test]
fn stops_and_signals_leave_the_same_run_bit_for_bit() {
    let (whole, broken) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (whole, broken) = (whole.path(), broken.path());
    let expected = succeeded(train(whole, "--epochs 4").output().unwrap());
    let accuracy = expected
        .lines()
        .last()
        .unwrap()
        .strip_prefix("accuracy ")
        .unwrap();
    assert!(accuracy.parse::<f64>().unwrap() > 0.9);

    let steps = || {
        fs::read_to_string(broken.join("log.jsonl"))
            .unwrap()
            .lines()
            .count()
    };
    for (flags, total) in [
        ("7 --workers 1", 7),
        ("0", 7),
        ("38 --mini-epoch 5 --workers 7", 45),
    ] {
        succeeded(
            train(broken, &format!("--epochs 4 --stop-after {flags}"))
                .output()
                .unwrap(),
        );
        assert_eq!(steps(), total);
    }
    for signal in ["-INT", "-TERM"] {
        let before = steps();
        let child = train(broken, "--epochs 9999")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        eventually(|| steps() > before);
        let kill = format!("kill {signal} {}", child.id());
        succeeded(Command::new("sh").args(["-c", &kill]).output().unwrap());
        let output = succeeded(child.wait_with_output().unwrap());
        assert_eq!(output, format!("stopped at step {}\n", steps()));
    }
    for _ in 0..2 {
        assert_eq!(
            succeeded(train(broken, "--epochs 4").output().unwrap()),
            expected
        );
        assert!(files(broken) == files(whole));
    }

    let lines: Vec<Value> = files(whole)[0]
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    let first_epoch = lines.iter().filter(|line| line["epoch"] == 0);
    let samples = first_epoch.flat_map(|line| line["samples"].as_array().unwrap());
    assert_eq!(
        samples.collect::<std::collections::HashSet<_>>().len(),
        1438
    );
    assert_eq!(lines[179]["step"], 180);
}

#[test]
fn bad_input_is_reported_and_the_checkpoint_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    succeeded(train(folder, "--stop-after 1").output().unwrap());
    let before = files(folder);
    for (flags, cause) in [
        ("--seed 1", "seed was 0"),
        ("--batch 8", "batch was 32"),
        ("--batch 0", "batch size"),
        ("--workers 0", "workers"),
        ("--epochs 0", "epochs"),
        ("--mini-epoch 0", "--mini-epoch"),
        ("--speed 9", "--speed"),
    ] {
        assert_mentions(&failed(train(folder, flags).output().unwrap()), &[cause]);
        assert!(files(folder) == before);
    }
    fs::write(folder.join("run.json"), &before[1][..999]).unwrap();
    assert_mentions(
        &failed(train(folder, "").output().unwrap()),
        &["run.json", "cannot restore"],
    );
}

#[test]
fn stats_and_a_trace_are_written_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let flags = "--stop-after 20 --stats --trace trace.json";
    let output = train(folder.path(), flags).output().unwrap();
    let table = String::from_utf8(output.stderr.clone()).unwrap();
    assert_eq!(succeeded(output), "stopped at step 20\n");
    assert_mentions(&table, &["\naugment ", "\nBottleneck: "]);
    let trace = fs::read(folder.path().join("trace.json")).unwrap();
    let events: Vec<Value> = serde_json::from_slice(&trace).unwrap();
    assert!(events.iter().any(|event| event["name"] == "augment"));

    let output = train(folder.path(), "--trace no/trace.json")
        .output()
        .unwrap();
    assert_mentions(&failed(output), &["no/trace.json"]);
}
