//! Stages of a user's own, groups, windows, and packing by a cost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use feedrail::prelude::*;
use feedrail::{BatchedDataset, BoxError, Combinator, ErrorKind, Held, ResumablePipeline};

use crate::common::resume::{assert_resumes_everywhere, through_json};
use crate::common::*;
use crate::released::assert_continues;

type Step = fn(&mut Held<u64, u64>, &mut u64) -> Result<(), BoxError>;

/// A combinator from its two methods.
pub struct Steps(pub Step, pub Step);

impl Combinator<u64> for Steps {
    type Out = u64;
    type State = u64;

    fn on_item(&self, held: &mut Held<u64, u64>, state: &mut u64) -> Result<(), BoxError> {
        (self.0)(held, state)
    }

    fn on_epoch_end(&self, held: &mut Held<u64, u64>, state: &mut u64) -> Result<(), BoxError> {
        (self.1)(held, state)
    }
}

/// Pairs items that are equal modulo 5, and gives two items for each pair. It leaves holes among the
/// held items, reorders them, and counts the pairs.
pub const PAIRS: Steps = Steps(
    |held, pairs| {
        let last = held.len() - 1;
        if held[last] % 7 == 0 {
            held.discard(last..);
        } else if let Some(partner) = held[..last].iter().position(|n| n % 5 == held[last] % 5) {
            let sum = held.take_one(last) + held.take_one(partner);
            *pairs += 1;
            held.give(sum);
            held.give(*pairs);
            if *pairs % 2 == 0 {
                held.reorder(&Vec::from_iter((0..held.len()).rev()));
            }
        }
        Ok(())
    },
    |held, _| {
        while !held.is_empty() {
            let single = held.take_one(0);
            held.give(single);
        }
        Ok(())
    },
);

const NOTHING: Step = |_, _| Ok(());

fn counting(len: u64, epochs: u64) -> ResumablePipeline<u64> {
    numbers(len).epochs(epochs).pipeline().boxed_resumable()
}

#[test]
fn every_group_comes_whole_and_the_last_is_flushed() {
    let groups = assert_resumes_everywhere(|| counting(29, 2).group_by(|n| n / 3));
    let epoch = Vec::from_iter(list(0..29).chunks(3).map(<[_]>::to_vec));
    assert_eq!(groups, [&epoch[..], &epoch].concat());
    assert!(all(counting(0, 2).group_by(|n| n / 3)).is_empty());
}

#[test]
fn windows_of_every_size_and_stride_stay_inside_their_groups() {
    let episode = |n: &u64| n.isqrt();
    for (size, stride) in (1..6).flat_map(|size| (1..7).map(move |stride| (size, stride))) {
        let windows = || counting(30, 2).windows(size).stride(stride);
        let of = |items: &[u64]| Vec::from_iter(items.windows(size).step_by(stride).map(Vec::from));
        let epoch = of(&list(0..30));
        assert_eq!(
            assert_resumes_everywhere(windows),
            [&epoch[..], &epoch].concat()
        );
        let items = list(0..30);
        let epoch = Vec::from_iter(items.chunk_by(|a, b| episode(a) == episode(b)).flat_map(of));
        let within = assert_resumes_everywhere(|| windows().within(episode));
        assert_eq!(within, [&epoch[..], &epoch].concat());
    }
}

#[test]
fn a_window_names_its_samples_and_has_randomness_of_its_own() {
    let mut windows = counting(9, 2).windows(3).with_places().with_rng();
    let mut draws = Vec::new();
    for ((window, places), mut rng) in drain(&mut windows) {
        assert!(places.iter().map(|place| place.index().unwrap()).eq(window));
        draws.push(rng.next_u64());
    }
    draws.sort_unstable();
    draws.dedup();
    assert_eq!(draws.len(), 14);
}

#[test]
fn parted_neighbours_are_refused_with_the_call_that_parted_them() {
    let lane = |lane| Ok::<_, feedrail::Error>(numbers(40).lane(lane).pipeline());
    let half = Rank::new(0, 2).unwrap();
    let cases = [
        ("shuffle", numbers(40).shuffle().pipeline().boxed()),
        ("shuffle", counting(40, 1).shuffle(4).boxed()),
        (
            "shuffle",
            counting(40, 1).shuffle(4).filter_map(Some).boxed(),
        ),
        (
            "split",
            numbers(40)
                .split(0.5, 0)
                .unwrap()
                .0
                .map(|n| n)
                .pipeline()
                .boxed(),
        ),
        (
            "shard",
            numbers(40)
                .in_order()
                .shard_exactly_once(half)
                .pipeline()
                .boxed(),
        ),
        (
            "lanes",
            feedrail::lanes(2, Rank::default(), lane).unwrap().boxed(),
        ),
        (
            "unordered",
            counting(40, 1).par_map(|n| n).unordered().boxed(),
        ),
        (
            "interleave",
            feedrail::interleave([counting(4, 1), counting(4, 1)]).boxed(),
        ),
    ];
    for (call, pipeline) in cases {
        let error = error_of(pipeline.group_by(|n| n / 4));
        assert_eq!(error.kind(), ErrorKind::Config);
        assert_mentions(&error, &[&format!("`{call}` has parted"), "keep_groups"]);
    }
    let own = || counting(40, 1).shuffle(4).through(PAIRS);
    assert_mentions(&error_of(own()), &["`through`", "in_any_order"]);
    let after_own = own().in_any_order().boxed().group_by(|n| n / 4);
    assert_mentions(
        &error_of(after_own),
        &["`group_by`", "`shuffle` has parted"],
    );
    let in_lane = |share| Ok::<_, feedrail::Error>(lane(share)?.windows(2));
    let lanes = feedrail::lanes(2, Rank::default(), in_lane).unwrap();
    assert_mentions(&error_of(lanes), &["`lane` has parted"]);
    let shuffled = counting(40, 1).shuffle(4).boxed();
    assert_eq!(all(shuffled.group_by(|n| n / 4).in_any_order()).len(), 10);
}

#[test]
fn shuffled_groups_may_be_flattened_and_cut_into_windows_within_them() {
    let frames = || {
        let episodes = numbers(6).shuffle().pipeline();
        episodes.flat_map(|n| 10 * n..10 * n + 4).boxed_resumable()
    };
    assert_mentions(&error_of(frames().windows(2)), &["within(key)"]);
    let mut windows = all(frames().windows(2).within(|n| n / 10));
    windows.sort();
    let starts = (0..60).filter(|n| n % 10 < 3);
    assert_eq!(windows, Vec::from_iter(starts.map(|n| vec![n, n + 1])));
}

#[test]
fn a_stage_that_picks_reorders_and_counts_resumes_everywhere() {
    let shuffled = || numbers(60).shuffle().epochs(2).pipeline();
    let flaky = || shuffled().try_map(failing(|n| n % 11 == 3));
    let items = assert_resumes_everywhere(|| {
        flaky()
            .through(PAIRS)
            .in_any_order()
            .skip_errors(99)
            .with_rng()
            .map(|(n, mut rng)| (n, rng.next_u64()))
    });
    assert_eq!((items.len(), items[1].0, items[3].0), (92, 1, 2));
}

#[test]
fn items_that_are_held_for_long_resume_everywhere() {
    // The first item stays to the end, and every hundredth for a while.
    let hoard: Step = |held, _| {
        let newest = held[held.len() - 1];
        if newest % 100 != 0 {
            held.discard(held.len() - 1..);
        } else if held.len() > 3 {
            held.discard(1..2);
        }
        if newest % 37 == 0 {
            held.give(held.iter().sum());
        }
        Ok(())
    };
    let sums = assert_resumes_everywhere(|| counting(1000, 1).through(Steps(hoard, PAIRS.1)));
    assert_eq!(sums[sums.len() - 4..], [1700, 0, 800, 900]);
    let windows = assert_resumes_everywhere(|| counting(400, 2).windows(150).stride(7));
    assert_eq!(windows[35], list(245..395));
}

#[test]
fn holding_items_takes_few_copies_of_an_earlier_state() {
    static LIVE: AtomicU64 = AtomicU64::new(0);

    #[derive(serde::Serialize, serde::Deserialize)]
    struct Large(u8);

    impl Clone for Large {
        fn clone(&self) -> Self {
            LIVE.fetch_add(1, Relaxed);
            Self(0)
        }

        fn clone_from(&mut self, _: &Self) {}
    }
    let stateful = counting(6400, 1).map_with_state(Large(0), |_, n| n);
    assert_eq!(all(stateful.boxed().group_by(|_| ())).len(), 1);
    assert!(LIVE.load(Relaxed) < 150);
}

#[test]
fn a_large_group_is_taken_apart_again_in_linear_time() {
    // With a pass over the group for each item, this would take hours.
    let items = counting(300_000, 1)
        .group_by(|_| ())
        .flat_map(|group| group);
    assert_eq!(all(items.boxed().shuffle(1000)).len(), 300_000);
    let each: Step = |held, _| {
        (0..held.len()).for_each(|index| held.give(held[index]));
        held.discard(..);
        Ok(())
    };
    assert_eq!(
        all(counting(300_000, 1).through(Steps(NOTHING, each))).len(),
        300_000
    );
}

#[test]
fn a_state_alone_can_give_a_summary_of_each_epoch() {
    let total = Steps(
        |held, total| {
            *total += held.take_one(0);
            Ok(())
        },
        |held, total| {
            held.give(*total);
            Ok(())
        },
    );
    let totals = || counting(5, 3).through(Steps(total.0, total.1)).with_rng();
    let totals = assert_resumes_everywhere(|| totals().map(|(n, mut rng)| (n, rng.next_u64())));
    assert_eq!(Vec::from_iter(totals.iter().map(|it| it.0)), [10, 20, 30]);
    assert_ne!(totals[0].1, totals[1].1);
}

#[test]
fn items_left_at_an_epochs_end_and_errors_cannot_be_skipped() {
    let run = |steps| error_of(counting(5, 1).through(steps).skip_errors(9));
    assert_mentions(&run(Steps(NOTHING, NOTHING)), &["left 5", "discard"]);
    let fails: Step = |held, _| match held.take_one(0) {
        3 => Err("no threes".into()),
        _ => Ok(()),
    };
    assert_mentions(
        &run(Steps(fails, NOTHING)),
        &["through", "sample 3", "no threes"],
    );
    let panics: Step = |held, _| {
        held.reorder(&vec![0; held.len()]);
        Ok(())
    };
    let error = run(Steps(panics, NOTHING));
    assert_eq!(error.kind(), ErrorKind::Panic);
    assert_mentions(&error, &["sample 1", "each index once"]);
}

#[test]
fn a_restore_notices_other_settings_and_other_held_items() {
    let is_broken = Arc::new(AtomicBool::new(false));
    let windows = |size| {
        let is_broken = is_broken.clone();
        let loads = failing(move |n| n == 4 && is_broken.load(Relaxed));
        let loaded = counting(20, 1).try_map(loads).skip_errors(9);
        loaded.windows(size)
    };
    let mut first = windows(4);
    take(&mut first, 3);
    let saved = through_json(&first.checkpoint());
    assert_mentions(
        &windows(5).restore(&saved).unwrap_err(),
        &["4 items", "5 items"],
    );
    is_broken.store(true, Relaxed);
    let mut second = windows(4);
    second.restore(&saved).unwrap();
    assert_mentions(&error_of(second), &["not those from before"]);
}

#[test]
fn the_helper_catches_a_stage_that_keeps_a_secret() {
    struct Secretive(AtomicU64);

    impl Combinator<u64> for Secretive {
        type Out = u64;
        type State = ();

        fn on_item(&self, held: &mut Held<u64, u64>, (): &mut ()) -> Result<(), BoxError> {
            held.discard(..);
            held.give(self.0.fetch_add(1, Relaxed));
            Ok(())
        }

        fn on_epoch_end(&self, _: &mut Held<u64, u64>, (): &mut ()) -> Result<(), BoxError> {
            Ok(())
        }
    }
    let check = || assert_resumes_everywhere(|| counting(3, 1).through(Secretive(0.into())));
    let panic = std::panic::catch_unwind(check).unwrap_err();
    assert_mentions(
        &panic.downcast::<String>().unwrap(),
        &["restored at step 1"],
    );
    let endless = || assert_resumes_everywhere(|| numbers(3).in_order().repeat().pipeline());
    assert!(std::panic::catch_unwind(endless).is_err());
}

#[test]
fn new_weights_hold_only_after_the_items_that_a_window_holds() {
    let source = |name, first: u64, weight| {
        let numbers = InMemory::from_iter(first..first + 99).in_order().repeat();
        (name, numbers.pipeline(), weight)
    };
    let windows = |a, b| {
        let mixed = feedrail::mix([source("a", 0, a), source("b", 100, b)]);
        mixed.windows(3).in_any_order()
    };
    let mut first = windows(1.0, 0.0);
    assert_eq!(take(&mut first, 5)[4], [4, 5, 6]);
    let mut second = windows(0.0, 1.0);
    let saved = through_json(&first.checkpoint()).allow_mix_change();
    second.restore(&saved).unwrap();
    assert_eq!(take(&mut second, 2), [[5, 6, 100], [6, 100, 101]]);
}

#[test]
fn a_stage_shows_what_it_holds_and_a_drain_flushes_a_live_one() {
    let (sender, receiver) = tokio::sync::mpsc::channel(9);
    (0..5u64).for_each(|n| sender.try_send(n).unwrap());
    let mut groups = Pipeline::from(receiver).group_by(|n| n / 3);
    assert_eq!(take(&mut groups, 1), [[0, 1, 2]]);
    groups.controller().drain();
    assert_eq!(drain(&mut groups), [[3, 4]]);
    let stats = groups.stats();
    assert_eq!(stats.stage("group_by").unwrap().items, 2);
}

fn cost(n: &u64) -> usize {
    (n * n % 41) as usize
}

/// Checks that `batches` hold each of `len` items once, and keep to the budget.
fn assert_within(batches: &[Vec<u64>], len: u64, budget: usize, is_padded: bool) {
    let mut items = batches.concat();
    items.sort_unstable();
    assert_eq!(items, list(0..len));
    for batch in batches {
        let spent = match is_padded {
            true => batch.len() * batch.iter().map(cost).max().unwrap(),
            false => batch.iter().map(cost).sum(),
        };
        assert!(spent <= budget || batch.len() == 1, "{batch:?}");
    }
}

#[test]
fn any_item_is_packed_by_its_cost() {
    for budget in [1, 30, 100, usize::MAX] {
        let packs = || counting(100, 1).pack_by(budget, cost).group_size(32);
        assert_within(&assert_resumes_everywhere(packs), 100, budget, false);
    }
    let total: usize = list(0..5000).iter().map(cost).sum();
    let packs = all(counting(5000, 1).pack_by(100, cost).with_places());
    assert!(packs.len() * 100 < total * 102 / 100, "{}", packs.len());
    for (pack, places) in packs {
        assert!(places.iter().map(|place| place.index().unwrap()).eq(pack));
    }
    assert_mentions(&error_of(counting(3, 1).pack_by(0, cost)), &["budget"]);
}

fn planned(len: u64, budget: usize, is_padded: bool) -> BatchedDataset<InMemory<u64>> {
    let costs = (0..len).map(|n| cost(&n));
    match is_padded {
        true => BatchedDataset::by_tokens(numbers(len), costs, budget).unwrap(),
        false => BatchedDataset::packed(numbers(len), costs, budget).unwrap(),
    }
}

#[test]
fn known_costs_give_exact_epochs_in_equal_steps_on_any_ranks() {
    for (budget, is_padded) in [(90, false), (200, true), (1 << 40, false), (1 << 40, true)] {
        for world in [1, 2, 3, 4, 6, 12] {
            let batches = planned(333, budget, is_padded).global_batch(12);
            let steps = batches.steps_per_epoch() * 12 / world as u64;
            let mut seen = Vec::new();
            for rank in (0..world).map(|index| Rank::new(index, world).unwrap()) {
                let pipeline = batches.clone().shuffle().shard(rank).pipeline();
                assert_eq!(pipeline.remaining(), Some(steps));
                seen.extend(all(pipeline));
            }
            assert_eq!(seen.len() as u64, steps * world as u64);
            assert_within(&seen, 333, budget, is_padded);
        }
    }
    assert_resumes_everywhere(|| planned(60, 90, false).shuffle().epochs(2).pipeline());
}

#[test]
fn a_narrow_band_of_large_costs_is_packed_tightly() {
    let cost = |n: &u64| 300_000 + (n * n % 1009) as usize * 100;
    let batches = BatchedDataset::packed(numbers(900), (0..900).map(|n| cost(&n)), 1_024_000);
    let batches = all(batches.unwrap().pipeline());
    assert!(
        batches
            .iter()
            .all(|batch| batch.iter().map(cost).sum::<usize>() <= 1_024_000)
    );
    assert_eq!(batches.concat().len(), 900);
    assert!(batches.len() < 345, "{}", batches.len());
}

#[test]
fn wrong_settings_of_planned_batches_are_errors() {
    let first_error = |batches: BatchedDataset<_>| error_of(batches.pipeline().skip_errors(99));
    assert_mentions(
        &first_error(planned(9, 90, true).global_batch(0)),
        &["zero"],
    );
    assert_mentions(
        &first_error(planned(7, 1, true).global_batch(4)),
        &["7 batches"],
    );
    assert!(BatchedDataset::packed(numbers(3), [1, 2], 9).is_err());
    assert!(BatchedDataset::packed(numbers(1), [1], 0).is_err());
    assert!(all(planned(0, 9, false).global_batch(4).pipeline()).is_empty());

    let unequal = planned(7, 1, true)
        .in_order()
        .shard(Rank::new(0, 2).unwrap());
    assert_mentions(&error_of(unequal.pipeline()), &["global_batch"]);
    let broken = numbers(9).try_map(failing(|n| n == 6));
    let batches = BatchedDataset::packed(broken, [1; 9], 9).unwrap();
    assert_mentions(&error_of(batches.pipeline()), &["sample 6"]);

    let documents = InMemory::new(vec![vec![1u32]]);
    let rows = feedrail::PackedDataset::new(documents, [1], 4, 0).unwrap();
    let error = error_of(rows.global_batch(0).pipeline().skip_errors(9));
    assert_eq!(error.kind(), ErrorKind::Config);
}

#[test]
fn stored_positions_go_on() {
    assert_continues("groups", counting(99, 2).group_by(|n| n / 3));
    assert_continues(
        "sliding-windows",
        counting(99, 1).windows(4).within(|n| n / 9),
    );
    assert_continues(
        "through",
        counting(99, 1).shuffle(30).through(PAIRS).in_any_order(),
    );
    assert_continues("pack-by", counting(199, 1).pack_by(70, cost).group_size(40));
    for (name, is_padded) in [("batched-by-sums", false), ("batched-in-buckets", true)] {
        let batches = planned(199, 90, is_padded).global_batch(8);
        assert_continues(name, batches.shuffle().pipeline());
    }
}
