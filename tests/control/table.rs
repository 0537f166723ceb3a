//! The table in the docs of `Controller`, on the items `0..10`, through each kind of stage.

use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{AsyncDataset, BoxPipeline};

use crate::common::*;

fn part(items: impl IntoIterator<Item = u64>) -> Pipeline<impl Stage<Item = u64>> {
    InMemory::from_iter(items).pipeline()
}

fn shapes() -> Vec<BoxPipeline<u64>> {
    let ten = || numbers(10).pipeline();
    vec![
        ten().boxed(),
        ten().prefetch(1).boxed(),
        ten().par_map(jitter).prefetch(8).boxed(),
        ten().map_async(4, |n| async move { n }).boxed(),
        ten().stall_timeout(PATIENCE).boxed(),
        ten()
            .map(|n| vec![n])
            .to_device(&Device::host())
            .map(|n| n[0])
            .boxed(),
        feedrail::mix([(ten().prefetch(2), 1.0)]).take(10).boxed(),
        feedrail::lanes(2, Rank::default(), |lane| {
            feedrail::ok(numbers(10).lane(lane).pipeline())
        })
        .unwrap()
        .take(10)
        .boxed(),
        Counting(10).pipeline().prefetch(3).boxed(),
        feedrail::zip(ten(), ten().prefetch(2))
            .map(|(_, n)| n)
            .boxed(),
        feedrail::chain([0..4, 4..10].map(part)).boxed(),
        feedrail::interleave([vec![0, 2, 4], vec![1, 3, 5, 6, 7, 8, 9]].map(part)).boxed(),
        feedrail::merge([0..0, 0..10].map(part)).boxed(),
        ten()
            .with_index()
            .map_with_state((), |(), (_, index)| index)
            .boxed(),
        numbers(12).pipeline().skip_first(2).map(|n| n - 2).boxed(),
        ten().rate_limit(5, Duration::from_millis(1)).boxed(),
        Remote(10).in_order().pipeline_async(4).boxed(),
        Remote(10)
            .in_order()
            .pipeline_async(4)
            .without_threads()
            .boxed(),
    ]
}

fn on_each(row: impl Fn(&mut BoxPipeline<u64>, Controller)) {
    for mut pipeline in shapes() {
        let control = pipeline.controller();
        row(&mut pipeline, control);
    }
}

#[test]
fn a_limit_repeats_at_each_resume() {
    on_each(|ten, control| {
        control.limit(3);
        for expected in [0..3, 3..6, 6..9] {
            assert_eq!(drain(ten), list(expected));
            assert_eq!(control.status(), Status::LimitReached);
            assert_eq!(drain(ten), [0; 0], "`None` repeats");
            control.resume();
        }
        assert_eq!(drain(ten), [9]);
        assert_eq!((control.status(), control.step()), (Status::Finished, 10));
    });
}

#[test]
fn a_cleared_limit_lets_the_rest_through() {
    on_each(|ten, control| {
        control.limit(3);
        assert_eq!(drain(ten), list(0..3));
        control.resume();
        assert_eq!(drain(ten), list(3..6));
        control.clear_limit();
        control.resume();
        assert_eq!(drain(ten), list(6..10));
    });
}

#[test]
fn each_limit_replaces_the_last() {
    on_each(|ten, control| {
        for (limit, total) in [(3, 3), (4, 7), (2, 9)] {
            control.limit(100);
            control.limit(limit);
            control.resume();
            drain(ten);
            assert_eq!(control.step(), total);
        }
    });
}

#[test]
fn a_limit_counts_from_the_call() {
    on_each(|ten, control| {
        take(ten, 2);
        control.limit(3);
        assert_eq!(drain(ten), [2, 3, 4]);
    });
}

#[test]
fn neither_limit_nor_clear_limit_resumes() {
    on_each(|ten, control| {
        control.limit(3);
        drain(ten);
        control.clear_limit();
        assert_eq!(drain(ten), [0; 0]);
        control.limit(5);
        assert_eq!(drain(ten), [0; 0]);
    });
}

#[test]
fn an_early_resume_grants_nothing() {
    on_each(|ten, control| {
        control.limit(3);
        take(ten, 1);
        control.resume();
        assert_eq!(drain(ten), [1, 2]);
    });
}

#[test]
fn a_pause_keeps_the_count() {
    on_each(|ten, control| {
        control.limit(3);
        take(ten, 1);
        control.pause();
        control.resume();
        assert_eq!(drain(ten), [1, 2]);
    });
}

#[test]
fn the_consumer_sees_a_limit_that_another_thread_resumed() {
    on_each(|ten, control| {
        control.limit(3);
        take(ten, 3);
        std::thread::spawn(move || control.resume()).join().unwrap();
        assert_eq!(drain(ten), [0; 0]);
        assert_eq!(drain(ten), [3, 4, 5]);
    });
}

#[test]
fn lifting_a_pause_does_not_lift_the_limit() {
    on_each(|ten, control| {
        control.limit(3);
        drain(ten);
        control.pause();
        control.resume();
        assert_eq!(control.status(), Status::LimitReached);
        assert_eq!(drain(ten), [0; 0]);
    });
}

#[test]
fn limits_of_zero_the_length_and_more() {
    for (limit, items, status) in [
        (0, 0, Status::LimitReached),
        (10, 10, Status::Finished),
        (20, 10, Status::Finished),
    ] {
        on_each(|ten, control| {
            control.limit(limit);
            assert_eq!(drain(ten), list(0..items));
            assert_eq!(control.status(), status);
            assert_eq!(control.epoch(), items / 10);
        });
    }
}

#[test]
fn a_limit_of_an_unknown_length_leaves_an_empty_mini_epoch() {
    let mut ten = numbers(10).pipeline().filter(|_| true).prefetch(2);
    let control = ten.controller();
    control.limit(10);
    assert_eq!(
        (drain(&mut ten).len(), control.status()),
        (10, Status::LimitReached)
    );
    control.resume();
    assert_eq!(
        (drain(&mut ten).len(), control.status()),
        (0, Status::Finished)
    );
}

#[test]
fn a_pause_delivers_nothing_and_loses_nothing() {
    on_each(|ten, control| {
        take(ten, 3);
        control.pause();
        control.blocking_quiet();
        assert!(poll_once(ten.next()).is_pending());
        assert_eq!((control.status(), control.step()), (Status::Paused, 3));
        control.resume();
        assert_eq!(drain(ten), list(3..10));
    });
}

#[test]
fn no_limit_or_pause_leaks_through_a_reset() {
    on_each(|ten, control| {
        control.limit(3);
        drain(ten);
        control.pause();
        ten.reset(0).unwrap();
        assert_eq!(drain(ten), list(0..10));
        assert_eq!(control.status(), Status::Finished);
    });
}

#[test]
fn a_stop_is_for_good() {
    on_each(|ten, control| {
        take(ten, 2);
        control.stop();
        control.resume();
        ten.reset(0).unwrap();
        assert_eq!((drain(ten), control.status()), (vec![], Status::Stopped));
        control.blocking_quiet();
    });
}
