//! Epoch views, resets and lengths.

use std::sync::{Arc, Mutex};

use feedrail::ErrorKind;
use feedrail::prelude::*;

use crate::common::*;

#[test]
fn a_view_ends_at_the_boundary_and_batches_never_span_it() {
    let mut batches = numbers(5)
        .epochs(2)
        .pipeline()
        .filter(|_| true)
        .batch(2)
        .prefetch(8);
    for status in [Status::EpochEnd, Status::Finished] {
        let mut view = batches.epoch();
        let seen: Vec<_> = std::iter::from_fn(|| view.blocking_next())
            .flatten()
            .collect();
        assert_eq!(seen, [vec![0, 1], vec![2, 3], vec![4]]);
        assert!(view.blocking_next().is_none(), "a view stays ended");
        assert_eq!(batches.status(), status);
    }
    assert_eq!(batches.controller().epoch(), 2);
}

#[test]
fn a_cancelled_poll_does_not_use_up_an_epochs_end() {
    let latch = Latch::default();
    let epochs = Counting(1).pipeline().epochs(2);
    let mut pipeline = epochs.par_map(latch.hold(|n| n == 100));
    assert_eq!(take(&mut pipeline, 1), [0]);
    let before = pipeline.checkpoint();
    eventually(|| latch.arrivals.get() == 1);
    assert!(poll_once(pipeline.next()).is_pending());
    assert_eq!(pipeline.checkpoint(), before);

    latch.open();
    assert_eq!(pipeline.epoch().blocking().count(), 0);
    assert_eq!(drain(&mut pipeline), [100]);
}

#[test]
fn a_reset_gives_that_epoch_even_past_the_last() {
    let three = all(numbers(20).shuffle().epochs(3).pipeline());
    let build = || numbers(20).shuffle().pipeline().par_map(jitter).prefetch(4);
    let mut one = build();
    take(&mut one, 3);
    for epoch in [2, 0, 1] {
        one.reset(epoch as u64).unwrap();
        assert_eq!(one.remaining(), Some(20));
        let mut restored = build();
        restored.restore(&one.checkpoint()).unwrap();
        assert_eq!(drain(&mut one), three[20 * epoch..][..20]);
        assert_eq!(all(restored), three[20 * epoch..][..20]);
    }
}

#[test]
fn a_reset_clears_a_failure_and_does_not_wait_for_a_stuck_worker() {
    let (latch, calls) = (Latch::default(), Counter::default());
    let held = latch.clone();
    let mut pipeline = numbers(4)
        .pipeline()
        .try_par_map(move |n| match (n, n < 2 && calls.bump() < 2) {
            (0, true) => {
                eventually(|| held.arrivals.get() == 1);
                Err("once")
            }
            (_, true) => Ok(held.hold(|_| true)(n)),
            (_, false) => Ok(n),
        })
        .workers(2);
    until_error(&mut pipeline);
    pipeline.reset(0).unwrap();
    assert_eq!(drain(&mut pipeline), list(0..4));
    latch.open();
}

#[test]
fn a_stream_refuses_a_reset_and_carries_on() {
    let mut pipeline = (0..4).pipeline().prefetch(2);
    take(&mut pipeline, 1);
    assert_eq!(pipeline.reset(0).unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(drain(&mut pipeline), [1, 2, 3]);
}

#[test]
fn scratch_is_made_once_a_worker_and_the_hook_runs_once_an_epoch() {
    let (made, hooks) = (Counter::default(), Arc::new(Mutex::new(Vec::new())));
    let (make, log) = (made.clone(), hooks.clone());
    let pipeline = Counting(90).pipeline().epochs(4);
    let pipeline = pipeline
        .par_map_with(
            move || (make.bump(), 0),
            |state, n| (state.1, jitter(n) / 100),
        )
        .workers(3)
        .on_epoch(move |state, epoch| {
            state.1 = epoch;
            log.lock().unwrap().push(*state);
        });
    assert!(
        all(pipeline)
            .iter()
            .all(|(prepared, epoch)| prepared == epoch)
    );
    assert!((1..=3).contains(&made.get()));
    let mut hooks = hooks.lock().unwrap().clone();
    hooks.sort_unstable();
    assert!(hooks.windows(2).all(|pair| pair[0] != pair[1]), "{hooks:?}");
}

#[test]
fn lengths_are_exact_where_they_are_known() {
    let samples = || numbers(10).epochs(3).pipeline();
    assert_eq!(samples().batch(4).prefetch(2).remaining(), Some(9));
    assert_eq!(samples().batch(4).drop_last().remaining(), Some(6));
    assert_eq!(samples().take(25).batch(4).remaining(), Some(8));
    assert_eq!(samples().shuffle(3).remaining_in_epoch(), Some(10));
    assert_eq!(samples().epoch().take(4).remaining(), Some(4));
    assert_eq!(samples().by_ref().take(99).remaining(), Some(30));
    assert_eq!((0..7).pipeline().remaining(), Some(7));
    assert_eq!(samples().filter(|_| true).remaining(), None);

    let endless = || numbers(10).in_order().repeat().pipeline();
    assert_eq!(
        (endless().remaining(), endless().remaining_in_epoch()),
        (None, Some(10))
    );
    assert_eq!(endless().take(1234).remaining(), Some(1234));
}
