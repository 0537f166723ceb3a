//! Threads, dropping and closing.

use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{BoxPipeline, ErrorKind};
use futures::{StreamExt, stream};

use crate::common::*;

/// Each item, and each closure, holds a reference to `token`.
fn holding(token: &Arc<()>, source: BoxPipeline<u64>) -> BoxPipeline<Vec<Arc<()>>> {
    let token = token.clone();
    let items = source
        .par_map(move |_| token.clone())
        .map_async(4, |item| async { item });
    items.shuffle(3).batch(2).prefetch(4).boxed()
}

#[test]
fn all_is_freed_after_a_drop_in_any_state() {
    let states: [fn(&Controller); 4] = [
        |_| {},
        Controller::pause,
        |control| control.limit(0),
        Controller::stop,
    ];
    for enter in states {
        for is_starved in [false, true] {
            let token = Arc::new(());
            let source =
                stream::iter(0..if is_starved { 9 } else { 9999 }).chain(stream::pending());
            let mut pipeline = holding(&token, source.pipeline().boxed());
            take(&mut pipeline, 1);
            let control = pipeline.controller();
            enter(&control);
            drop(pipeline);
            eventually(|| Arc::strong_count(&token) == 1);
            assert_eq!(control.status(), Status::Stopped);
            control.blocking_quiet();
        }
    }
}

#[tokio::test]
async fn close_returns_only_when_all_is_freed() {
    for _ in 0..200 {
        let token = Arc::new(());
        let mut pipeline = holding(&token, (0..).pipeline().boxed());
        pipeline.next().await;
        pipeline.close().await;
        assert_eq!(Arc::strong_count(&token), 1);
    }
}

#[tokio::test]
async fn a_drop_does_not_wait_for_a_blocked_worker_but_close_does() {
    let latch = Latch::default();
    let blocked = || {
        let mut pipeline = numbers(1).pipeline().par_map(latch.hold(|_| true));
        let before = latch.arrivals.get();
        pipeline.start().unwrap();
        eventually(|| latch.arrivals.get() > before);
        pipeline
    };
    drop(blocked());
    let mut closing = Box::pin(blocked().close());
    assert!(poll_once(&mut closing).is_pending());
    latch.open();
    closing.await;
}

/// The consumer never yields its thread, so only a thread of our own can read the next item.
#[tokio::test(flavor = "current_thread")]
async fn reading_overlaps_with_a_consumer_that_blocks_its_runtime() {
    let reads = Counter::default();
    let mut pipeline = (0..50).pipeline().map(reads.tap()).prefetch(1);
    let consumer = tokio::spawn(async move {
        while let Some(n) = pipeline.try_next().await.unwrap() {
            eventually(|| reads.get() == (n + 2).min(50));
        }
    });
    consumer.await.unwrap();
}

#[test]
fn more_workers_than_cores_run_at_once() {
    let together = Arc::new(Barrier::new(64));
    let pipeline = numbers(64)
        .pipeline()
        .par_map(move |_| together.wait().is_leader());
    assert_eq!(
        all(pipeline.workers(64))
            .into_iter()
            .filter(|&leader| leader)
            .count(),
        1
    );
}

#[test]
fn an_item_is_delivered_while_the_source_blocks_on_the_next() {
    let (sender, receiver) = mpsc::channel();
    let slow = |n: u64| async move {
        tokio::time::sleep(Duration::from_millis(1)).await;
        n
    };
    let mut echo = receiver
        .into_iter()
        .pipeline()
        .map_async(8, slow)
        .par_map(jitter)
        .prefetch(8);
    for n in 0..20 {
        sender.send(n).unwrap();
        assert_eq!(take(&mut echo, 1), [n]);
    }
}

#[test]
fn a_pipeline_inside_a_parallel_closure_runs_inline() {
    let thread = || std::thread::current().id();
    let outer = numbers(8).pipeline().par_map(move |_| {
        let inner = numbers(8).pipeline().par_map(move |_| thread()).prefetch(2);
        all(inner) == [thread(); 8]
    });
    assert_eq!(all(outer), [true; 8]);
}

#[tokio::test]
async fn blocking_works_inside_a_runtime() {
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    (0..1000).for_each(|n| sender.send(n).unwrap());
    drop(sender);
    let source = tokio_stream::wrappers::UnboundedReceiverStream::new(receiver);
    assert_eq!(all(source.pipeline()), list(0..1000));
}

#[tokio::test(start_paused = true)]
async fn a_quiet_feed_gives_a_short_batch_at_the_deadline() {
    let (sender, receiver) = mpsc::channel();
    (0..5).for_each(|n| sender.send(n).unwrap());
    let wait = Duration::from_millis(300);
    let mut batches = receiver.into_iter().pipeline().batch(8).deadline(wait);
    let began = std::time::Instant::now();
    assert_eq!(batches.try_next().await.unwrap(), Some(list(0..5)));
    assert!(began.elapsed() >= wait, "the paused clock was not used");

    (5..14).for_each(|n| sender.send(n).unwrap());
    drop(sender);
    assert_eq!(drain(&mut batches), [list(5..13), list(13..14)]);
}

#[test]
fn an_adaptor_on_a_running_pipeline_carries_on_or_refuses() {
    let mut seekable = numbers(6).pipeline().prefetch(4);
    take(&mut seekable, 2);
    assert_eq!(all(seekable.batch(3).boxed()), [list(2..5), list(5..6)]);

    let mut stream = (0..6).pipeline().prefetch(4);
    take(&mut stream, 2);
    assert_eq!(error_of(stream.batch(3)).kind(), ErrorKind::Config);

    let mut reseeded = numbers(6).shuffle().pipeline();
    take(&mut reseeded, 2);
    assert_mentions(&error_of(reseeded.seed(1)), &["seed"]);
}
