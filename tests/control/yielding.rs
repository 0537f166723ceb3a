//! A pipeline that is always ready lets other tasks run.

use std::time::Duration;

use feedrail::prelude::*;
use tokio::time::timeout;

use crate::common::*;

const MOMENT: Duration = Duration::from_millis(5);

/// It is long enough to outlast any of these tests, but a test that never yields does end.
fn long() -> Pipeline<impl Stage<Item = u64>> {
    (0..200_000_000).pipeline()
}

async fn count(mut pipeline: Pipeline<impl Stage>) -> u64 {
    while pipeline.try_next().await.unwrap().is_some() {}
    pipeline.controller().step()
}

#[tokio::test]
async fn another_task_can_stop_it() {
    let pipeline = long();
    let control = pipeline.controller();
    tokio::spawn(async move { control.stop() });
    assert!(count(pipeline).await <= 128);
}

#[tokio::test]
async fn a_time_out_fires_around_a_loop_and_around_one_item() {
    assert!(timeout(MOMENT, count(long())).await.is_err());
    let spawned = tokio::spawn(timeout(MOMENT, count(long().filter(|_| false))));
    assert!(spawned.await.unwrap().is_err());
    assert!(
        timeout(MOMENT, long().flat_map(|_| None::<u8>).next())
            .await
            .is_err()
    );
    assert!(
        timeout(MOMENT, long().map(drop).batch(usize::MAX).next())
            .await
            .is_err()
    );
    let repeated = (0..1)
        .pipeline()
        .flat_map(|_| 0..200_000_000)
        .filter(|_| false);
    assert!(timeout(MOMENT, count(repeated)).await.is_err());
}

#[test]
fn one_poll_is_bounded_with_no_runtime_and_loses_nothing() {
    let mut rare = (0..3_000_000)
        .pipeline()
        .filter(|n| n % 1_000_000 == 999_999);
    assert!(poll_once(rare.next()).is_pending());
    let rest = futures::executor::block_on(futures::TryStreamExt::try_collect::<Vec<_>>(rare));
    assert_eq!(rest.unwrap(), [999_999, 1_999_999, 2_999_999]);
}

#[tokio::test]
async fn another_executor_inside_a_tokio_task_does_not_hang() {
    let sparse = || (0..500_000).pipeline().filter(|n| n % 100 == 0);
    assert_eq!(futures::executor::block_on(count(sparse())), 5000);
    assert_eq!(sparse().blocking().count(), 5000);
    let inner = move |_| futures::executor::block_on(count(sparse()));
    assert_eq!(count((0..2).pipeline().map(inner)).await, 2);
}

#[tokio::test]
async fn slow_items_in_a_spawned_task_delay_a_timer_by_about_one_budget() {
    let pipeline = long().map(|_| std::thread::sleep(Duration::from_micros(200)));
    let control = pipeline.controller();
    assert!(
        tokio::spawn(timeout(MOMENT, count(pipeline)))
            .await
            .unwrap()
            .is_err()
    );
    assert!(control.step() <= 4 * 128, "{}", control.step());
}

#[tokio::test]
async fn a_shuffle_buffer_that_drains_yields_too() {
    let seen = Counter::default();
    let reject = |_: &u64| {
        std::thread::sleep(MOMENT);
        false
    };
    let mut pipeline = (0..2000)
        .pipeline()
        .shuffle(2000)
        .map(seen.tap())
        .filter(reject);
    while seen.get() == 0 {
        assert!(timeout(MOMENT, pipeline.next()).await.is_err());
    }
    assert!(seen.get() < 200, "{}", seen.get());
}

#[tokio::test]
async fn a_yield_is_no_stall() {
    let watched = (0..600)
        .pipeline()
        .stall_timeout(Duration::from_millis(500));
    let slow = watched.shuffle(300).map(|_| std::thread::sleep(MOMENT / 2));
    assert_eq!(count(slow.batch(300)).await, 2);
}
