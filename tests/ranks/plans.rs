//! Sharded and weighted plans.

use std::collections::HashSet;

use feedrail::prelude::*;

use crate::common::resume::{assert_resumes_everywhere, through_json};
use crate::common::*;
use crate::{global_steps, ranks};

#[test]
fn any_ranks_checkpoint_gives_the_same_steps_on_any_world_size() {
    for (len, is_padded) in [(1023, false), (1025, false), (1023, true), (1025, true)] {
        let open = |rank: Rank| {
            let plan = numbers(len).shuffle().epochs(25);
            let samples = match is_padded {
                true => plan.shard_padded(rank).pipeline().boxed_resumable(),
                false => plan
                    .shard(rank)
                    .pipeline()
                    .map(|n| (n, false))
                    .boxed_resumable(),
            };
            samples
                .with_rng()
                .map(|(n, mut rng)| (n, rng.next_u64()))
                .batch(256 / rank.world_size())
                .drop_last()
                .prefetch(2)
        };
        let unbroken = global_steps(ranks(4).map(open).map(all).collect());
        assert_eq!(
            unbroken.len() as u64,
            25 * if is_padded {
                len.div_ceil(256)
            } else {
                len / 256
            }
        );
        assert_eq!(
            open(Rank::default()).remaining(),
            Some(unbroken.len() as u64)
        );
        let draws: HashSet<u64> = unbroken.iter().flatten().map(|(_, draw)| *draw).collect();
        assert_eq!(draws.len(), 256 * unbroken.len());

        let mut last = open(Rank::new(3, 4).unwrap());
        take(&mut last, 50);
        let saved = through_json(&last.checkpoint());
        for world_size in [2, 8, 1] {
            let rest = ranks(world_size)
                .map(open)
                .map(|mut rank| rank.restore(&saved).map(|()| all(rank)).unwrap());
            assert!(
                global_steps(rest.collect()) == unbroken[50..],
                "{len} on {world_size}"
            );
        }
    }
}

#[test]
fn each_way_to_end_an_epoch_gives_its_steps() {
    let steps = |rank| {
        assert_resumes_everywhere(|| numbers(5).epochs(2).shard(rank).pipeline().batch(2)).len()
    };
    assert!(ranks(2).map(steps).eq([4, 4]));
    let padded = |len, batch| {
        move |rank| {
            assert_resumes_everywhere(|| {
                numbers(len)
                    .in_order()
                    .shard_padded(rank)
                    .pipeline()
                    .batch(batch)
            })
        }
    };
    assert!(
        ranks(2)
            .map(padded(5, 2))
            .map(|steps| steps.len())
            .eq([2, 2])
    );
    let samples = global_steps(ranks(4).map(padded(10, 1)).collect()).concat();
    assert_eq!(
        samples,
        Vec::from_iter((0..12).map(|place| (place % 10, place >= 10)))
    );
    assert_eq!(padded(1, 3)(Rank::new(1, 2).unwrap()), [[(0, true); 3]]);

    let once = |len| {
        move |rank| {
            assert_resumes_everywhere(|| numbers(len).shuffle().shard_exactly_once(rank).pipeline())
        }
    };
    assert!(
        ranks(4)
            .map(once(10))
            .map(|share| share.len())
            .eq([3, 3, 2, 2])
    );
    let mut together = Vec::from_iter(
        ranks(3).flat_map(|rank| all(numbers(1000).shuffle().shard_exactly_once(rank).pipeline())),
    );
    together.sort();
    assert_eq!(together, list(0..1000));
}

#[test]
fn a_restore_does_not_move_the_end_of_a_share() {
    let share = |rank| numbers(26).epochs(2).shard(rank).pipeline();
    for rank in ranks(2) {
        let shuffled = assert_resumes_everywhere(|| share(rank).shuffle(5).batch(4));
        assert_eq!(shuffled.concat().len(), 26);
        let padded = || numbers(26).in_order().shard_padded(rank).pipeline();
        assert_eq!(
            assert_resumes_everywhere(|| padded().shuffle(5).batch(4))
                .concat()
                .len(),
            16
        );
    }
    // One rank may drop and add items after `shard`.
    let alone = || share(Rank::default());
    let without_3 = [list(0..3), list(4..26)].concat().repeat(2);
    let filtered = assert_resumes_everywhere(|| alone().filter(|&n| n != 3).batch(4));
    assert_eq!(filtered.concat(), without_3);
    let skipped =
        assert_resumes_everywhere(|| alone().try_map(failing(|n| n == 3)).skip_errors(9).batch(4));
    assert_eq!(skipped.concat(), without_3);
    let doubled = assert_resumes_everywhere(|| alone().flat_map(|n| [n, n]).batch(4));
    assert_eq!(doubled.concat().len(), 104);
}

#[test]
fn a_substitute_for_a_pad_is_a_pad() {
    let plan = numbers(3).in_order().shard_padded(Rank::new(1, 2).unwrap());
    let marks = plan
        .pipeline()
        .try_map(|(n, is_pad)| failing(|n| n == 0)(n).map(|_| is_pad));
    assert_eq!(all(marks.replace_errors(99)), [false, true]);
}

#[test]
fn unequal_steps_are_refused_with_the_remedies() {
    let open = |rank| numbers(9).in_order().shard(rank).pipeline();
    let rank = Rank::new(0, 2).unwrap();
    for (error, stage) in [
        (error_of(open(rank).filter(|_| true)), "filter"),
        (error_of(open(rank).batch(2).skip_errors(1)), "skip_errors"),
        (error_of(open(rank).flat_map(|n| [n])), "flat_map"),
        (error_of(open(rank).map(|n| vec![n]).pack(2, 0)), "pack"),
        (
            error_of(open(rank).batch_by_tokens(2, |_| 1)),
            "batch_by_tokens",
        ),
    ] {
        assert_mentions(
            &error,
            &[stage, "lanes", "replace_errors", "shard_exactly_once"],
        );
    }
    assert_eq!(all(open(Rank::default()).filter(|n| *n < 2)), [0, 1]);
}

#[test]
fn a_position_that_holds_for_one_world_is_refused_in_another() {
    let [two, four] = [2, 4].map(|size| Rank::new(0, size).unwrap());
    let shuffled = |rank| numbers(9).in_order().shard(rank).pipeline().shuffle(2);
    assert_mentions(
        &shuffled(four)
            .restore(&shuffled(two).checkpoint())
            .unwrap_err(),
        &["world size"],
    );
    let batched = |rank| numbers(9).in_order().shard(rank).batches(2);
    assert_mentions(
        &batched(four)
            .restore(&batched(two).checkpoint())
            .unwrap_err(),
        &["global batch was 4 and is now 8"],
    );
    let once = |rank| numbers(9).in_order().shard_exactly_once(rank).pipeline();
    assert_mentions(
        &once(Rank::new(1, 2).unwrap())
            .restore(&once(two).checkpoint())
            .unwrap_err(),
        &["rank 0 of 2"],
    );
}

#[test]
fn weights_balance_classes() {
    let weights = (0..10_000)
        .map(|n| [0.0, 1.0 / 99.0, 1.0 / 9900.0][usize::from(n > 0) + usize::from(n >= 100)]);
    let drawn = all(numbers(10_000)
        .weighted(weights)
        .unwrap()
        .epochs(4)
        .pipeline());
    let rare = drawn.iter().filter(|&&n| n < 100).count();
    assert!(rare.abs_diff(20_000) < 400 && !drawn.contains(&0), "{rare}");
    assert_resumes_everywhere(|| {
        numbers(3)
            .weighted([1.0, 2.0, 3.0])
            .unwrap()
            .epochs(2)
            .pipeline()
    });
    for (weights, cause) in [
        (vec![1.0], "one weight"),
        (vec![1.0, -1.0], "sample 1"),
        (vec![0.0; 2], "add up to 0"),
    ] {
        assert_mentions(&numbers(2).weighted(weights).unwrap_err(), &[cause]);
    }
}

#[test]
fn repeated_samples_keep_the_length_and_equal_steps_on_every_rank() {
    let plan = || {
        InMemory::from_iter(0..50u32)
            .shuffle()
            .repeat_samples(3)
            .epochs(2)
    };
    let share = |rank, size| {
        let samples = plan().shard(Rank::new(rank, size).unwrap()).pipeline();
        samples
            .with_rng()
            .map(|(n, mut rng)| (n, rng.next_u64()))
            .batch(12 / size)
    };
    let whole = all(share(0, 1));
    let (first, second) = (whole[..5].concat(), whole[5..].concat());
    let copies = |n: u32| first.iter().filter(|other| other.0 == n).count();
    let mut counts = Vec::from_iter((0..50).map(copies).filter(|&count| count > 0));
    counts.sort();
    assert_eq!(counts, [vec![2], vec![3; 16]].concat());
    assert_eq!(
        first
            .iter()
            .map(|copy| copy.1)
            .collect::<HashSet<_>>()
            .len(),
        50
    );
    assert!(second.iter().any(|&(n, _)| copies(n) == 0));
    let shared = global_steps((0..4).map(|rank| all(share(rank, 4))).collect());
    assert_eq!(shared.concat(), whole.concat());
    for rank in 0..4 {
        assert_eq!(share(rank, 4).remaining(), Some(10));
        let samples = plan().shard(Rank::new(rank, 4).unwrap()).pipeline();
        let parted = samples.shuffle(5).batch(3);
        assert_eq!((parted.remaining(), all(parted).len()), (Some(10), 10));
    }
    let mut plain = InMemory::from_iter(0..50u32).shuffle().pipeline();
    assert_mentions(
        &plain.restore(&plan().pipeline().checkpoint()).unwrap_err(),
        &["repeats"],
    );
    for wrong in [
        InMemory::from_iter(0..9u32).in_order().repeat_samples(2),
        plan().repeat_samples(0),
    ] {
        assert_mentions(&error_of(wrong.pipeline()), &["repeat_samples"]);
    }
}

#[test]
fn repeated_samples_are_seldom_neighbours_in_a_batch_on_any_ranks() {
    const LEN: usize = 12_000;
    for times in [2, 3, 8] {
        let order = all(numbers(LEN as u64)
            .shuffle()
            .repeat_samples(times)
            .pipeline());
        let mut sorted = order.clone();
        sorted.sort();
        let counts = sorted.chunk_by(|a, b| a == b).map(<[_]>::len);
        assert!(counts.eq(vec![times as usize; LEN / times as usize]));
        for (world_size, batch) in [
            (1, 32),
            (1, 256),
            (2, 8),
            (3, 128),
            (8, 16),
            (64, 4),
            (128, 8),
        ] {
            // MixUp mixes each row with the one before it, and the first with the last.
            let own_copies = |rank: usize| -> usize {
                let share = Vec::from_iter(order[rank..].iter().step_by(world_size));
                let pairs = |rows: &[&u64]| {
                    let before = rows.iter().cycle().skip(rows.len() - 1);
                    rows.iter().zip(before).filter(|(a, b)| a == b).count()
                };
                share.chunks_exact(batch).map(pairs).sum()
            };
            let mixed: usize = (0..world_size).map(own_copies).sum();
            assert!(
                mixed < LEN / 100,
                "{mixed} of {times} copies on {world_size} x {batch}"
            );
        }
    }
}
