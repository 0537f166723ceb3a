//! Pausing with work under way, and what counts as work.

use std::time::Duration;

use feedrail::prelude::*;
use futures::channel::mpsc;
use futures::stream;
use tokio::sync::watch;

use crate::common::*;

#[test]
fn quiet_waits_for_running_closures_and_keeps_their_results() {
    let latch = Latch::default();
    let source = numbers(40)
        .pipeline()
        .par_map(latch.hold(|n| n >= 2))
        .workers(2);
    let mut pipeline = source.prefetch(2);
    let control = pipeline.controller();
    pipeline.start().unwrap();
    eventually(|| latch.arrivals.get() > 0);

    control.pause();
    assert!(poll_once(control.quiet()).is_pending());
    latch.open();
    control.blocking_quiet();
    assert!(latch.arrivals.get() <= 2, "no new work began");
    control.resume();
    assert_eq!(drain(&mut pipeline), list(0..40));
    assert_eq!(latch.arrivals.get(), 38, "none was done twice");
}

#[test]
fn quiet_waits_for_the_consumers_own_closure_whose_item_is_then_held() {
    let latch = Latch::default();
    let mut pipeline = numbers(3).pipeline().map(latch.hold(|n| n == 1));
    let control = pipeline.controller();
    let consumer = std::thread::spawn(move || drain(&mut pipeline));
    eventually(|| latch.arrivals.get() == 1);

    control.pause();
    assert!(poll_once(control.quiet()).is_pending());
    latch.open();
    control.blocking_quiet();
    assert_eq!(control.step(), 1);
    control.resume();
    assert_eq!(consumer.join().unwrap(), [0, 1, 2]);
}

#[test]
fn a_running_pipeline_is_never_quiet_and_a_pending_source_is_not_work() {
    let mut pipeline = stream::pending::<u64>()
        .pipeline()
        .par_map(jitter)
        .prefetch(2);
    let control = pipeline.controller();
    assert!(poll_once(pipeline.next()).is_pending());
    assert!(poll_once(control.quiet()).is_pending());
    control.pause();
    control.blocking_quiet();
}

#[test]
fn a_pause_gets_through_stages_that_loop() {
    for mut pipeline in [
        (0u64..).pipeline().filter(|_| false).prefetch(1).boxed(),
        (0u64..)
            .pipeline()
            .prefetch(4)
            .filter(|_| false)
            .prefetch(1)
            .boxed(),
        (0..1)
            .pipeline()
            .flat_map(|_| 0u64..)
            .filter(|_| false)
            .prefetch(1)
            .boxed(),
    ] {
        let control = pipeline.controller();
        assert!(poll_once(pipeline.next()).is_pending());
        control.pause();
        control.blocking_quiet();
        control.resume();
        pipeline.blocking_close();
    }
}

#[test]
fn requests_in_flight_finish_during_a_pause() {
    let (started, finished) = (Counter::default(), Counter::default());
    let (release, released) = watch::channel(false);
    let (on_start, on_finish) = (started.clone(), finished.clone());
    let mut replies = numbers(10).pipeline().map_async(4, move |n| {
        let (mut released, on_finish) = (released.clone(), on_finish.clone());
        on_start.bump();
        async move {
            released.wait_for(|&released| released).await.unwrap();
            tokio::time::sleep(Duration::from_millis(1)).await;
            on_finish.tap()(n)
        }
    });
    let control = replies.controller();
    replies.start().unwrap();
    eventually(|| started.get() == 4);

    control.pause();
    assert!(poll_once(control.quiet()).is_pending());
    release.send_replace(true);
    control.blocking_quiet();
    assert_eq!((started.get(), finished.get()), (4, 4));
    control.resume();
    assert_eq!(drain(&mut replies), list(0..10));
}

#[tokio::test]
async fn stop_and_resume_wake_a_waiting_consumer() {
    let (sender, receiver) = mpsc::unbounded();
    let mut feed = receiver.pipeline();
    let control = feed.controller();
    control.pause();
    sender.unbounded_send(1).unwrap();
    let consumer = tokio::spawn(async move { (feed.try_next().await, feed.try_next().await) });
    tokio::task::yield_now().await;
    control.resume();
    while control.step() == 0 {
        tokio::task::yield_now().await;
    }
    control.stop();
    let (first, second) = consumer.await.unwrap();
    assert_eq!((first.unwrap(), second.unwrap()), (Some(1), None));
}
