use std::process::Command;

use feedrail::prelude::*;

use crate::cargo::{example, succeeded};
use crate::common::*;

#[test]
fn live_feed_loses_no_reading_in_its_pause() {
    let output = succeeded(example("live_feed").output().unwrap());
    let batches = output
        .lines()
        .filter_map(|line| serde_json::from_str::<Vec<u64>>(line).ok());
    let readings: Vec<u64> = batches.flatten().collect();
    assert_eq!(readings, list(0..readings.len() as u64));
    assert_mentions(
        &output,
        &["[0", "paused", &format!("Stopped after {}", readings.len())],
    );
}

#[test]
fn background_receives_every_batch_that_its_checkpoint_counts() {
    let output = succeeded(example("background").output().unwrap());
    let batches = output.lines().count() - 1;
    assert!(batches >= 12);
    assert_mentions(
        &output,
        &[
            &format!("received {batches},"),
            &format!("step {batches}\n"),
        ],
    );
}

#[test]
fn combinator_gives_the_returns_of_both_episodes() {
    let output = succeeded(example("combinator").output().unwrap());
    assert_eq!(output.trim(), "[1.0, 1.5, 1.75, 1.0, 1.5]");
}

#[test]
fn replay_learns_to_balance_the_pole() {
    let output = succeeded(example("replay").output().unwrap());
    assert_mentions(&output, &["step 250: trial", "paused at"]);
    let score = output.lines().last().unwrap().strip_prefix("return ");
    assert!(score.unwrap().parse::<u32>().unwrap() >= 195, "{output}");
}

/// Runs itself as a child, which returns with a worker blocked for good.
#[test]
fn the_process_exits_with_a_worker_blocked() {
    const CHILD: &str = "FEEDRAIL_TEST_CHILD";
    if std::env::var_os(CHILD).is_some() {
        let entered = Counter::default();
        let stuck = numbers(1).pipeline().map(entered.tap()).par_map(|_| {
            loop {
                std::thread::park();
            }
        });
        let mut stuck: feedrail::BoxPipeline<()> = stuck.prefetch(1).boxed();
        stuck.start().unwrap();
        return eventually(|| entered.get() == 1);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .arg("the_process_exits_with_a_worker_blocked")
        .env(CHILD, "1");
    assert_mentions(&succeeded(command.output().unwrap()), &["1 passed"]);
}

#[test]
fn throughput_prints_a_rate() {
    let tokens = tempfile::Builder::new().suffix(".bin").tempfile().unwrap();
    std::fs::write(&tokens, [0; 1 << 16]).unwrap();
    let mut throughput = example("throughput");
    throughput
        .arg("tokens")
        .arg(tokens.path())
        .arg("--batches=9");
    let rates: serde_json::Value =
        serde_json::from_str(&succeeded(throughput.output().unwrap())).unwrap();
    assert!(rates["per_second"].as_f64() > Some(0.0));
}
