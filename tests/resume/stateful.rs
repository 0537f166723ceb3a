//! `with_index`, the adaptors with a state, `skip_first`, `rate_limit` and `with_place`.

use std::collections::BTreeSet;
use std::time::Duration;

use feedrail::ErrorKind;
use feedrail::prelude::*;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

#[test]
fn an_index_runs_over_all_epochs_and_starts_afresh_at_a_reset() {
    let build = || numbers(2).epochs(2).pipeline().with_index().prefetch(3);
    assert_eq!(build().remaining(), Some(4));
    assert_eq!(
        assert_resumes_everywhere(build),
        [(0, 0), (1, 1), (0, 2), (1, 3)]
    );
    let mut indexed = build();
    take(&mut indexed, 3);
    indexed.reset(1).unwrap();
    assert_eq!(drain(&mut indexed), [(0, 0), (1, 1)]);
}

#[test]
fn a_state_is_saved_as_of_the_last_delivery_whatever_was_read_ahead() {
    let total = |sum: &mut u64, n| std::mem::replace(sum, *sum + n);
    let totals = || numbers(4).epochs(2).pipeline().map_with_state(100, total);
    assert_eq!(totals().remaining(), Some(8));
    let expected = [100, 100, 101, 103, 106, 106, 107, 109];
    assert_eq!(assert_resumes_everywhere(|| totals().prefetch(8)), expected);
    assert_resumes_everywhere(|| totals().shuffle(3).batch(2));

    let unseen = || {
        let remainders = numbers(9).epochs(2).pipeline().map(|n| n * n % 7);
        remainders.filter_with_state(BTreeSet::new(), |seen, &n| seen.insert(n))
    };
    assert_eq!(unseen().remaining(), None);
    assert_eq!(
        assert_resumes_everywhere(|| unseen().prefetch(8)),
        [0, 1, 4, 2]
    );
}

#[test]
fn a_state_that_does_not_fit_is_a_clear_error() {
    let with = |state: f64| numbers(3).pipeline().map_with_state(state, |_, n| n);
    let mut other = numbers(3)
        .pipeline()
        .map_with_state(String::new(), |_, n| n);
    let refusal = other.restore(&with(0.5).checkpoint()).unwrap_err();
    assert_mentions(
        &refusal,
        &["the state of a stage does not fit", "Expected string"],
    );

    let panicking = numbers(3)
        .pipeline()
        .filter_with_state((), |(), n| 6 / (2 - n) > 0);
    let error = error_of(panicking);
    assert_eq!(
        (error.kind(), error.place().unwrap().index()),
        (ErrorKind::Panic, Some(2))
    );
}

#[test]
fn a_state_that_json_cannot_hold_comes_back_as_it_was() {
    let first = (f32::INFINITY, None, std::collections::BTreeMap::new());
    let build = || {
        numbers(4)
            .pipeline()
            .map_with_state(first.clone(), |state, n| {
                let before = format!("{state:?}");
                state.1 = Some([Some(f64::NAN), None, Some(-f64::INFINITY), Some(0.1)][n as usize]);
                state.2.insert((n, n), u128::MAX);
                before
            })
    };
    assert_mentions(
        &assert_resumes_everywhere(build)[1],
        &["(inf, Some(Some(NaN)), {(0, 0): 34"],
    );
}

#[test]
fn one_rank_cannot_take_the_state_of_another() {
    let build = |index| {
        let share = numbers(8).in_order().shard(Rank::new(index, 2).unwrap());
        share.pipeline().map_with_state(0, |sum, n| *sum += n)
    };
    let refusal = build(1).restore(&build(0).checkpoint()).unwrap_err();
    assert_mentions(&refusal, &["map_with_state", "the rank was 0 and is now 1"]);
}

#[test]
fn skipping_by_arithmetic_and_by_reading_give_the_same() {
    for (count, size) in (0..11).flat_map(|count| [(count, 1), (count, 2), (count * 3, 1)]) {
        let loads = Counter::default();
        let samples = || {
            let loaded = numbers(7).shuffle().epochs(3).pipeline().map(loads.tap());
            loaded
                .with_rng()
                .par_map(|(n, mut rng)| (n, rng.next_u64()))
        };
        let expected = Vec::from_iter(all(samples().batch(size)).into_iter().skip(count));
        let jumping = || {
            samples()
                .batch(size)
                .boxed_resumable()
                .skip_first(count as u64)
                .only_once()
        };
        let reading = || {
            samples()
                .take(99)
                .batch(size)
                .skip_first(count as u64)
                .only_once()
        };
        assert_eq!(jumping().remaining(), Some(expected.len() as u64));
        assert_eq!(reading().remaining(), Some(expected.len() as u64));
        assert_eq!(
            jumping().remaining_in_epoch(),
            reading().remaining_in_epoch()
        );

        let before = loads.get();
        assert_eq!(all(jumping()), expected);
        assert_eq!(loads.get() - before, expected.concat().len() as u64);
        assert_eq!(assert_resumes_everywhere(jumping), expected);
        assert_eq!(assert_resumes_everywhere(reading), expected);
    }
}

#[test]
fn skipping_crosses_many_epochs_of_an_endless_source() {
    let mut read = Counting(3).pipeline().repeat().skip_first(10);
    assert_eq!(
        (take(&mut read, 3), read.controller().epoch()),
        (vec![301, 302, 400], 1)
    );
    let empty = numbers(0).in_order().repeat().pipeline().skip_first(1);
    assert_mentions(&error_of(empty), &["gave no item"]);
}

#[test]
fn a_bad_sample_counts_as_one_of_those_skipped() {
    let bad = || failing(|n| n == 1);
    assert_eq!(
        all(numbers(5).pipeline().try_map(bad()).skip_first(3)),
        [3, 4]
    );
    assert_eq!(all((0..5).pipeline().try_map(bad()).skip_first(3)), [3, 4]);
    assert_mentions(
        &error_of((0..5).pipeline().try_map(bad()).skip_first(1)),
        &["1 is bad"],
    );
}

#[test]
fn ranks_that_skip_keep_equal_steps_and_resume() {
    for index in 0..3 {
        let plan = numbers(42)
            .shuffle()
            .epochs(2)
            .shard(Rank::new(index, 3).unwrap());
        let before = || plan.clone().pipeline().skip_first(2).only_once().batch(4);
        let rest = all(plan.clone().pipeline().batch(4)).concat().split_off(2);
        assert_eq!(assert_resumes_everywhere(before).concat(), rest);
        let after = || plan.clone().pipeline().batch(4).skip_first(4).only_once();
        assert_eq!(
            assert_resumes_everywhere(after),
            all(plan.clone().pipeline().batch(4))[4..]
        );
        let reading = || {
            plan.clone()
                .pipeline()
                .with_index()
                .skip_first(2)
                .only_once()
                .batch(4)
        };
        assert_eq!(
            assert_resumes_everywhere(reading).concat().len(),
            rest.len()
        );
    }
}

#[test]
fn a_rate_limit_and_places_change_neither_the_order_nor_the_checkpoint() {
    let plain = || numbers(5).shuffle().epochs(2).pipeline();
    let build = || {
        plain()
            .rate_limit(10, Duration::from_millis(1))
            .with_place()
    };
    for (n, place) in assert_resumes_everywhere(build) {
        assert_eq!(place.index(), Some(n));
    }
    assert_eq!(build().checkpoint(), plain().checkpoint());
}
