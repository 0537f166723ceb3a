//! Runs a pipeline in the background, into a channel, and stops it early.

mod common;

use std::process::ExitCode;

use feedrail::prelude::*;
use futures::StreamExt;
use futures::channel::mpsc;

#[tokio::main]
async fn main() -> ExitCode {
    common::report(run().await)
}

async fn run() -> common::Result {
    let (sender, mut receiver) = mpsc::channel(2);
    let task = InMemory::from_iter(0..1000u64)
        .shuffle()
        .repeat()
        .pipeline()
        .par_map(|n| n * n)
        .batch(100)
        .spawn(sender);

    // The channel closes once the task has stopped, and every batch sent has come out.
    let mut received = 0;
    while let Some(batch) = receiver.next().await {
        received += 1;
        common::say(format!(
            "batch {received} sums to {}",
            batch.iter().sum::<u64>()
        ))?;
        if received == 12 {
            task.controller().stop();
        }
    }

    let checkpoint = task.await?.checkpoint();
    common::say(format!(
        "received {received}, and a restore would go on from step {}",
        checkpoint.step()
    ))
}
