//! The check that a pipeline resumes exactly, for tests.

use std::fmt::Debug;

use super::Pipeline;
use crate::checkpoint::Checkpoint;
use crate::control::Status;
use crate::protocol::Resume;

/// What a consumer can observe: an item or an epoch's end, and the counters after it.
#[derive(Debug, PartialEq)]
struct Seen<T> {
    item: Option<T>,
    step: u64,
    epoch: u64,
    status: Status,
    remaining: Option<u64>,
    bad_samples: u64,
}

#[track_caller]
fn observe<S: Resume>(pipeline: &mut Pipeline<S>) -> Seen<S::Item> {
    let next = pipeline.epoch().blocking_next().transpose();
    let control = pipeline.controller();
    Seen {
        item: next.expect("the pipeline has failed"),
        step: control.step(),
        epoch: control.epoch(),
        status: control.status(),
        remaining: pipeline.remaining(),
        bad_samples: pipeline.bad_samples(),
    }
}

#[track_caller]
fn as_if_stored(checkpoint: &Checkpoint) -> Checkpoint {
    let stored = serde_json::to_string(checkpoint).expect("the checkpoint cannot be saved");
    serde_json::from_str(&stored).expect("the checkpoint cannot be loaded")
}

/// Tests that the pipeline which `build` makes resumes exactly, wherever it is stopped.
///
/// It runs one to its end, and saves it before and after every item and every epoch's end. Then it
/// restores a new one from each checkpoint, which must give the rest of that run. The time grows
/// with the square of the number of items, so give it a few hundred at most.
///
/// It returns the items, for you to check.
///
/// # Panics
///
/// If a restored pipeline differs in an item, a count or a checkpoint, if one fails, or if the
/// pipeline has no end.
///
/// ```
/// use feedrail::prelude::*;
///
/// let pairs = || InMemory::from_iter(0..5).epochs(2).pipeline().batch(2);
/// assert_eq!(feedrail::assert_resumes_everywhere(pairs).len(), 6);
/// ```
#[track_caller]
pub fn assert_resumes_everywhere<S>(build: impl Fn() -> Pipeline<S>) -> Vec<S::Item>
where
    S: Resume<Item: Debug + PartialEq>,
{
    let mut unbroken = build();
    let has_no_end = unbroken.remaining_epochs().has_no_end();
    assert!(!has_no_end, "the pipeline has no end: give it a `take`");
    let promised = unbroken.remaining();
    let (mut seen, mut checkpoints) = (Vec::new(), vec![unbroken.checkpoint()]);
    while !unbroken.status().is_over() {
        seen.push(observe(&mut unbroken));
        checkpoints.push(unbroken.checkpoint());
    }
    assert_eq!(unbroken.status(), Status::Finished);
    let total = unbroken.controller().step();
    let promises = seen.iter().map(|seen| (seen.step, seen.remaining));
    for (step, left) in promises.chain([(0, promised)]) {
        assert!(
            left.is_none_or(|left| step + left == total),
            "`remaining` was {left:?} at step {step} of {total}"
        );
    }

    for (start, checkpoint) in checkpoints.iter().enumerate() {
        let (mut resumed, step) = (build(), checkpoint.step());
        let restored = resumed.restore(&as_if_stored(checkpoint));
        restored.expect("a new pipeline has refused the checkpoint");
        assert_eq!(
            &resumed.checkpoint(),
            checkpoint,
            "saved straight after a restore at step {step}"
        );
        for (expected, next) in seen[start..].iter().zip(&checkpoints[start + 1..]) {
            assert_eq!(&observe(&mut resumed), expected, "restored at step {step}");
            assert_eq!(&resumed.checkpoint(), next, "restored at step {step}");
        }
        let goes_on = resumed.blocking_next().is_some();
        assert!(!goes_on, "restored at step {step}, it goes past the end");
        assert_eq!(resumed.status(), Status::Finished);
    }
    seen.into_iter().filter_map(|seen| seen.item).collect()
}
