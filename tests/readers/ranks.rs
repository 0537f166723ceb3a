//! `shard` and `split` on readers: exact epochs on any ranks, and a part that is held out.

use feedrail::formats::JsonLines;
use feedrail::prelude::*;

use crate::common::effort::some_of;
use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::data::*;
use crate::samples::*;

/// Each step's records on all ranks together. The ranks must know their steps, and have as many.
#[track_caller]
fn steps(ranks: Vec<Pipeline<impl Stage<Item = Vec<u64>>>>) -> Vec<Vec<u64>> {
    let promised = ranks[0].remaining().unwrap() as usize;
    let batches = Vec::from_iter(ranks.into_iter().map(all));
    assert!(
        batches
            .iter()
            .all(|ours| ours.len() == promised && ours.iter().all(|batch| !batch.is_empty()))
    );
    let step = |step: usize| {
        sorted(
            batches
                .iter()
                .flat_map(|ours: &Vec<Vec<u64>>| ours[step].clone())
                .collect(),
        )
    };
    (0..promised).map(step).collect()
}

#[test]
fn ranks_take_each_record_once_in_equal_steps_that_are_the_same_at_any_world_size() {
    for kind in some_of(ALL) {
        let data = Data::new(kind, &[150, 0, 3, 100], |n| n as usize);
        let window = Some(if kind == Kind::Tar { 200_000 } else { 9000 });
        for order in [Order::default(), shuffled(None), shuffled(window)] {
            let on = |ranks: usize| {
                let rank = |index| data.rows(order.times(2).on(index, ranks)).batch(24 / ranks);
                steps((0..ranks).map(rank).collect())
            };
            let alone = on(1);
            assert_eq!(alone.len(), 22);
            assert!(
                alone
                    .chunks(11)
                    .all(|epoch| sorted(epoch.concat()) == list(0..253))
            );
            assert_eq!(alone[..11] == alone[11..], !order.shuffle);
            for ranks in [3, 8] {
                assert_eq!(on(ranks), alone, "{kind:?} {order:?} on {ranks} ranks");
            }
        }
    }
}

#[test]
fn so_do_ranks_that_take_tensors_and_have_to_divide_the_last_steps() {
    for kind in TABLES {
        let data = Data::new(kind, &[60, 38], |_| 1);
        for order in [Order::default(), shuffled(Some(500))] {
            let seen = steps(
                (0..4)
                    .map(|index| data.tensors(order.times(2).on(index, 4), 4))
                    .collect(),
            );
            assert!(
                seen.len() == 14
                    && seen
                        .chunks(7)
                        .all(|epoch| sorted(epoch.concat()) == list(0..98))
            );
        }
        assert_resumes_everywhere(|| {
            data.tensors(shuffled(Some(500)).times(2).on(3, 4), 4)
                .without_threads()
        });
    }
}

#[test]
fn any_ranks_checkpoint_restores_on_another_world_size() {
    for kind in [Kind::Lines, Kind::Gzip, Kind::Parquet] {
        let data = Data::new(kind, &[70, 30], |_| 60);
        let on = |index, ranks| {
            data.rows(shuffled(Some(2000)).times(2).on(index, ranks))
                .batch(12 / ranks)
                .without_threads()
        };
        let whole = steps(vec![on(0, 1)]);
        assert_resumes_everywhere(|| on(2, 4));
        let mut last = on(3, 4);
        take(&mut last, 5);
        let restored = |index| {
            let mut rank = on(index, 3);
            rank.restore(&last.checkpoint()).unwrap();
            rank
        };
        assert_eq!(
            steps((0..3).map(restored).collect()),
            whole[5..],
            "{kind:?}"
        );
    }
}

#[test]
fn a_global_batch_of_sorted_data_has_most_classes_and_drop_last_drops_only_the_rest() {
    let data = Data::new(Kind::Lines, &[6003], |_| 200);
    let order = shuffled(Some(data.bytes() / 10)).times(2);
    let seen = steps(
        (0..8)
            .map(|index| data.rows(order.on(index, 8)).batch(32).drop_last())
            .collect(),
    );
    assert!(seen.len() == 46 && fewest_classes(&seen.concat(), 6003) >= 75);
    for epoch in seen.chunks(23) {
        assert!(
            sorted(epoch.concat())
                .windows(2)
                .all(|pair| pair[0] < pair[1])
        );
    }
}

#[test]
fn a_split_is_that_of_a_data_set_in_every_order() {
    let (train, held_out) = numbers(200).split(SPLIT.0, SPLIT.1).unwrap();
    let parts = [train, held_out].map(|part| sorted(all(part.pipeline())));
    for kind in some_of(ALL) {
        let data = Data::new(kind, &[130, 70], |_| 40);
        for (index, expected) in parts.iter().enumerate() {
            let part = Some(index);
            assert_eq!(
                &all(data.rows(Order {
                    part,
                    ..Order::default()
                })),
                expected,
                "{kind:?}"
            );
            let order = Order {
                part,
                ..shuffled(Some(data.bytes() / 3))
            };
            let ranks = (0..4).map(|index| data.rows(order.on(index, 4)).batch(5));
            assert_eq!(
                &sorted(steps(ranks.collect()).concat()),
                expected,
                "{kind:?}"
            );
            let lanes = lanes_of(3)
                .into_iter()
                .flat_map(|lane| all(data.rows(order.in_lane(lane))));
            assert_eq!(&sorted(lanes.collect()), expected, "{kind:?}");
            if TABLES.contains(&kind) {
                assert_eq!(
                    &sorted(all(data.tensors(order, 7)).concat()),
                    expected,
                    "{kind:?}"
                );
            }
        }
    }
}

#[test]
fn a_part_can_be_split_again_and_a_checkpoint_names_it() {
    let folder = Folder::new();
    let lines = JsonLines::<u64>::open(folder.put("a.jsonl", numbered(0..128))).unwrap();
    let (rest, test) = lines.clone().split(0.75, 1).unwrap();
    let (train, validation) = rest.split(0.75, 2).unwrap();
    let saved = train.clone().pipeline().checkpoint();
    assert_mentions(
        &validation.clone().pipeline().restore(&saved).unwrap_err(),
        &["split"],
    );
    assert_mentions(&test.clone().indexed().unwrap_err(), &["`indexed` first"]);
    let parts = [train, validation, test].map(|part| all(part.pipeline()));
    assert_eq!(
        (parts.each_ref().map(Vec::len), sorted(parts.concat())),
        ([72, 24, 32], list(0..128))
    );
    assert_mentions(&lines.split(90.0, 1).unwrap_err(), &["from 0 to 1"]);
}

#[test]
fn a_bad_record_is_replaced_so_that_ranks_stay_in_step() {
    feedrail::print_warnings(false);
    let folder = Folder::new();
    let lines = JsonLines::<u64>::open(folder.put("a.jsonl", numbered(0..19) + "x\n")).unwrap();
    let on = |index| {
        lines
            .clone()
            .shuffle()
            .shard(Rank::new(index, 2).unwrap())
            .pipeline()
    };
    assert_mentions(&error_of(on(0).skip_errors(1)), &["replace_errors"]);
    let mut seen = steps(
        (0..2)
            .map(|index| on(index).replace_errors(5).batch(5))
            .collect(),
    )
    .concat();
    assert_eq!(seen.len(), 20);
    seen = sorted(seen);
    seen.dedup();
    assert_eq!(seen, list(0..19));
}
