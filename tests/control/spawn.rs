//! Pipelines in the background.

use std::convert::Infallible;

use feedrail::ErrorKind;
use feedrail::prelude::*;
use futures::channel::mpsc;
use futures::{SinkExt, StreamExt, sink, stream};

use crate::common::*;

#[tokio::test]
async fn a_limit_holds_the_task_and_flushes_the_sink() {
    let (sender, mut receiver) = mpsc::unbounded();
    let pipeline = numbers(10).pipeline();
    pipeline.controller().limit(4);
    let mut task = pipeline.spawn(sender.buffer(100));
    assert_eq!(
        receiver.by_ref().take(4).collect::<Vec<_>>().await,
        list(0..4)
    );
    assert!(!task.is_done() && task.try_result().is_none());

    task.controller().resume();
    assert_eq!(
        receiver.by_ref().take(4).collect::<Vec<_>>().await,
        list(4..8)
    );
    task.controller().stop();
    assert_eq!(receiver.next().await, None);
    eventually(|| task.is_done());
    let pipeline = task.try_result().unwrap().unwrap();
    assert_eq!(
        (pipeline.status(), pipeline.checkpoint().step()),
        (Status::Stopped, 8)
    );
}

#[tokio::test]
async fn a_starved_pipeline_flushes_what_it_has() {
    let (sender, mut receiver) = mpsc::unbounded();
    let task = stream::iter([7])
        .chain(stream::pending())
        .pipeline()
        .spawn(sender.buffer(100));
    assert_eq!(receiver.next().await, Some(7));
    task.abort();
    assert_eq!(task.await.unwrap_err().kind(), ErrorKind::Aborted);
    assert_eq!(receiver.next().await, None);
}

#[test]
fn abort_reaches_a_task_that_never_waits() {
    let task = (0u64..).pipeline().spawn(sink::drain());
    eventually(|| task.controller().step() > 0);
    task.abort();
    assert_eq!(task.blocking_wait().unwrap_err().kind(), ErrorKind::Aborted);
}

#[tokio::test]
async fn failures_of_the_pipeline_and_of_the_sink_reach_the_handle() {
    let (sender, receiver) = mpsc::unbounded();
    let task = numbers(9)
        .pipeline()
        .try_map(failing(|n| n == 2))
        .spawn(sender.buffer(100));
    assert_mentions(&task.await.unwrap_err(), &["sample 2"]);
    assert_eq!(receiver.collect::<Vec<_>>().await, [0, 1]);

    let closed = mpsc::channel(1).0;
    assert_eq!(
        numbers(9)
            .pipeline()
            .spawn(closed)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Sink
    );

    let panics = sink::unfold((), |(), n: u64| async move {
        assert!(n < 3, "the sink is full");
        Ok::<_, Infallible>(())
    });
    let error = numbers(9).pipeline().spawn(panics).await.unwrap_err();
    assert_mentions(&error, &["panicked", "the sink is full"]);
}

#[tokio::test]
async fn a_task_runs_on_without_its_handle() {
    let (sender, receiver) = mpsc::channel(1);
    drop(numbers(50).pipeline().spawn(sender));
    assert_eq!(receiver.collect::<Vec<_>>().await, list(0..50));
}

#[test]
fn a_stop_ends_a_task_whose_sink_is_full() {
    let (sender, receiver) = futures::channel::mpsc::channel(2);
    let task = numbers(100).pipeline().spawn(sender);
    eventually(|| task.controller().step() == 3);
    task.controller().stop();
    assert_eq!(task.blocking_wait().unwrap().checkpoint().step(), 3);
    assert_eq!(futures::executor::block_on_stream(receiver).count(), 3);
}
