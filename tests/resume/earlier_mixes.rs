//! Runs whose checkpoints name an earlier rule for the end of a mix.

use std::collections::BTreeSet;

use feedrail::prelude::*;

use crate::common::resume::through_json;
use crate::common::*;
use crate::released::saved;

/// Lanes of a small source and a large one, neither of which repeats.
pub fn unequal_lanes() -> Pipeline<impl Resume<Item = u64>> {
    let lanes = feedrail::lanes(2, Rank::default(), |lane| {
        let source = |first: u64, len| {
            let share = InMemory::from_iter(first..first + len).lane(lane);
            (share.shuffle().pipeline(), 1.0)
        };
        feedrail::ok(feedrail::mix([source(0, 8), source(1000, 400)]).shuffle(3))
    });
    lanes.unwrap()
}

pub fn finite_sources() -> [(Pipeline<impl Resume<Item = u64>>, f64); 2] {
    [0..9, 100..150].map(|items| (InMemory::from_iter(items).shuffle().pipeline(), 1.0))
}

fn restored(checkpoint: &Checkpoint) -> Pipeline<impl Resume<Item = u64> + use<>> {
    let mut lanes = unequal_lanes();
    lanes.restore(&through_json(checkpoint)).unwrap();
    lanes
}

#[test]
fn lanes_that_restart_all_sources_warn_until_they_are_upgraded() {
    let distinct = |items: &[u64]| BTreeSet::from_iter(items).len();
    let saved = saved("mix-restarting-all");
    let kept = take(&mut restored(&saved), 900);
    assert!(distinct(&kept) < 350, "{}", distinct(&kept));
    assert!(warned(&["all sources start again", "upgrade_order"]));

    let upgraded = || {
        let mut lanes = unequal_lanes();
        lanes.restore(&saved.clone().upgrade_order()).unwrap();
        lanes
    };
    let whole = take(&mut upgraded(), 900);
    assert_eq!((distinct(&whole), &whole[..8]), (408, &kept[..8]));
    for step in 0..40 {
        let mut first = upgraded();
        take(&mut first, step);
        let rest = take(&mut restored(&first.checkpoint()), 60);
        assert_eq!(rest, whole[step as usize..][..60], "step {step}");
    }
}

#[test]
fn a_mix_that_ends_with_its_first_source_warns_and_keeps_its_weights() {
    let saved = saved("mix-first");
    let (mut unchosen, mut chosen) = (
        feedrail::mix(finite_sources()),
        feedrail::mix(finite_sources()).until_one_ends(),
    );
    unchosen.restore(&saved).unwrap();
    chosen.restore(&saved).unwrap();
    assert_eq!(all(unchosen), all(chosen));
    assert!(warned(&["ends when a source runs out", "until_one_ends"]));

    let saved = saved.allow_mix_change();
    let mut doubled = feedrail::mix(finite_sources().map(|(source, _)| (source, 2.0)));
    assert_mentions(&doubled.restore(&saved).unwrap_err(), &["1:1", "2:2"]);
    let mut weighed = feedrail::mix(finite_sources()).weigh_by(|_| 2);
    assert_mentions(&weighed.restore(&saved).unwrap_err(), &["fixed weights"]);
}
