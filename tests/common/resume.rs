//! The one check that every resumable pipeline goes through.

use std::fmt::Debug;

use feedrail::prelude::*;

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

fn observe<S: Resume>(pipeline: &mut Pipeline<S>) -> Seen<S::Item> {
    let item = pipeline.epoch().blocking_next().map(Result::unwrap);
    let control = pipeline.controller();
    Seen {
        item,
        step: control.step(),
        epoch: control.epoch(),
        status: control.status(),
        remaining: pipeline.remaining(),
        bad_samples: pipeline.bad_samples(),
    }
}

pub fn through_json(checkpoint: &Checkpoint) -> Checkpoint {
    serde_json::from_str(&serde_json::to_string(checkpoint).unwrap()).unwrap()
}

/// Saves before and after every item and epoch end. Each checkpoint must give a new
/// pipeline the rest of the unbroken run, and the same checkpoints along the way.
///
/// Returns the items, for the caller to check.
#[track_caller]
pub fn assert_resumes_everywhere<S>(build: impl Fn() -> Pipeline<S>) -> Vec<S::Item>
where
    S: Resume<Item: Debug + PartialEq>,
{
    let mut unbroken = build();
    let promised = unbroken.remaining();
    let (mut seen, mut checkpoints) = (Vec::new(), vec![unbroken.checkpoint()]);
    while !unbroken.status().is_over() {
        seen.push(observe(&mut unbroken));
        checkpoints.push(unbroken.checkpoint());
    }
    assert_eq!(unbroken.status(), Status::Finished);
    let total = unbroken.controller().step();
    assert!(
        promised.is_none_or(|promised| promised == total),
        "{promised:?} of {total}"
    );
    for seen in &seen {
        assert!(
            seen.remaining.is_none_or(|left| seen.step + left == total),
            "{seen:?} of {total}"
        );
    }

    for (start, checkpoint) in checkpoints.iter().enumerate() {
        let mut resumed = build();
        resumed.restore(&through_json(checkpoint)).unwrap();
        assert_eq!(
            &resumed.checkpoint(),
            checkpoint,
            "saved straight after a restore"
        );
        for (expected, next) in seen[start..].iter().zip(&checkpoints[start + 1..]) {
            assert_eq!(&observe(&mut resumed), expected, "restored at {start}");
            assert_eq!(&resumed.checkpoint(), next, "restored at {start}");
        }
        assert!(resumed.blocking_next().is_none());
        assert_eq!(resumed.status(), Status::Finished);
    }
    seen.into_iter().filter_map(|seen| seen.item).collect()
}
