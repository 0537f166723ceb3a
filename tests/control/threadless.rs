//! `without_threads`, and every kind of wait under tokio's paused clock.

use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{ErrorKind, Retry};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep};

use crate::common::*;

const MINUTE: Duration = Duration::from_secs(60);

/// Each item, with the minute in which it came.
async fn timed<S: Stage>(pipeline: Pipeline<S>) -> Vec<(S::Item, u64)> {
    let began = Instant::now();
    let stamp = |item| (item, began.elapsed().as_secs() / 60);
    let items = pipeline.without_threads().map_ok(stamp);
    items.try_collect().await.unwrap()
}

/// Gives each number after waiting for that many minutes.
fn after_minutes<const N: usize>(waits: [u32; N]) -> Pipeline<impl Stage<Item = u32>> {
    stream::iter(waits).then(wait).pipeline()
}

async fn wait(minutes: u32) -> u32 {
    sleep(MINUTE * minutes).await;
    minutes
}

#[tokio::test(start_paused = true)]
async fn a_deadline_counts_from_the_first_item_of_its_batch() {
    let batches = after_minutes([1, 2, 9, 0, 0, 20])
        .batch(3)
        .deadline(MINUTE * 5);
    let expected = [(vec![1, 2], 6), (vec![9, 0, 0], 12), (vec![20], 32)];
    assert_eq!(timed(batches.prefetch(2)).await, expected);
}

#[tokio::test(start_paused = true)]
async fn futures_overlap_up_to_their_concurrency() {
    let replies = [5, 1, 2, 4].into_iter().pipeline().map_async(3, wait);
    assert_eq!(timed(replies).await, [(5, 5), (1, 5), (2, 5), (4, 9)]);
    let replies = [5, 1, 2, 3].into_iter().pipeline().map_async(3, wait);
    assert_eq!(
        timed(replies.unordered()).await,
        [(1, 1), (2, 2), (3, 4), (5, 5)]
    );
}

#[tokio::test(start_paused = true)]
async fn both_sides_of_a_zip_or_a_merge_wait_at_once() {
    let pairs = feedrail::zip(after_minutes([3, 1]), after_minutes([2, 4]));
    assert_eq!(timed(pairs).await, [((3, 2), 3), ((1, 4), 7)]);
    let feeds = feedrail::merge([after_minutes([3, 1]), after_minutes([2, 4])]);
    assert_eq!(timed(feeds).await, [(2, 2), (3, 3), (1, 4), (4, 6)]);
}

#[tokio::test(start_paused = true)]
async fn a_stall_is_caught_on_time() {
    let mut watched = after_minutes([1, 99])
        .stall_timeout(MINUTE * 10)
        .without_threads();
    let began = Instant::now();
    assert_eq!(watched.try_next().await.unwrap(), Some(1));
    assert_eq!(
        watched.try_next().await.unwrap_err().kind(),
        ErrorKind::Stalled
    );
    assert_eq!(began.elapsed(), MINUTE * 11);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_spaces_items_and_gives_no_burst_after_a_lull() {
    let paced = after_minutes([0, 0, 0, 30, 0]).rate_limit(3, MINUTE * 6);
    assert_eq!(
        timed(paced).await,
        [(0, 0), (0, 2), (0, 4), (30, 34), (0, 36)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_rate_finer_than_the_timer_is_kept() {
    let began = Instant::now();
    let paced = (0..=30_000)
        .pipeline()
        .rate_limit(300_000, Duration::from_secs(1));
    assert_eq!(timed(paced).await.len(), 30_001);
    assert_eq!(began.elapsed(), Duration::from_millis(100));
}

#[tokio::test(start_paused = true)]
async fn retries_back_off_on_the_paused_clock_in_every_kind_of_map() {
    let policy = || Retry::when(|_| true).backoff(MINUTE, MINUTE * 5);
    let flaky = || {
        let calls = Counter::default();
        move |n: u8| (calls.bump() >= 4).then_some(n).ok_or("busy")
    };
    let (one, in_future) = (|| std::iter::once(7).pipeline(), flaky());
    for pipeline in [
        one().try_map(flaky()).retry(policy()).boxed(),
        one()
            .try_par_map(flaky())
            .workers(3)
            .retry(policy())
            .boxed(),
        one()
            .try_map_async(2, move |n| std::future::ready(in_future(n)))
            .retry(policy())
            .boxed(),
    ] {
        assert_eq!(timed(pipeline).await, [(7, 1 + 2 + 4 + 5)]);
    }
}

#[tokio::test(start_paused = true)]
async fn quiet_and_close_do_not_wait_for_futures_that_nobody_polls() {
    let mut replies = (1..9).pipeline().map_async(4, wait).without_threads();
    assert_eq!(replies.try_next().await.unwrap(), Some(1));
    let (control, began) = (replies.controller(), Instant::now());
    control.pause();
    control.quiet().await;
    control.resume();
    assert_eq!(replies.try_next().await.unwrap(), Some(2));
    replies.close().await;
    assert_eq!(began.elapsed(), MINUTE);
}

#[tokio::test]
async fn a_source_that_uses_up_its_time_slice_is_polled_again() {
    let rare = (0..300_000).pipeline().filter(|n| n % 100_000 == 99_999);
    let replies = rare.map_async(2, std::future::ready).without_threads();
    assert_eq!(replies.try_collect::<Vec<_>>().await.unwrap().len(), 3);
}
