//! `zip`, `chain`, `interleave` and `merge`.

use feedrail::prelude::*;
use feedrail::{ErrorKind, ResumablePipeline, chain, interleave, merge, zip};
use futures::{StreamExt, stream};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

/// `len` numbers from `first` on, `epochs` times.
fn run(first: u64, len: u64, epochs: u64) -> ResumablePipeline<u64> {
    let numbers = InMemory::from_iter(first..first + len);
    numbers.epochs(epochs).pipeline().boxed_resumable()
}

fn by_epoch<S: Stage>(pipeline: &mut Pipeline<S>) -> Vec<Vec<S::Item>> {
    let mut epochs = Vec::new();
    while !pipeline.status().is_over() {
        epochs.push(pipeline.epoch().blocking().map(Result::unwrap).collect());
    }
    epochs
}

#[test]
fn a_zip_gives_what_its_futures_twin_does_and_knows_its_length() {
    for (first, second) in [(3, 3), (3, 2), (2, 7), (0, 3), (3, 0)] {
        let build =
            || zip(run(0, first, 2).prefetch(2), run(10, second, 3).batch(2)).until_one_ends();
        let expected = all(run(0, first, 2)).into_iter();
        let expected = Vec::from_iter(expected.zip(all(run(10, second, 3).batch(2))));
        assert_eq!(build().remaining(), Some(expected.len() as u64));
        assert_eq!(assert_resumes_everywhere(build), expected);
    }
}

#[test]
fn a_zip_has_the_epochs_of_its_first_input_and_can_be_reset() {
    let mut pairs = zip(run(0, 3, 2), run(10, 2, u64::MAX));
    assert_eq!(pairs.remaining_in_epoch(), Some(3));
    let expected = [[(0, 10), (1, 11), (2, 10)], [(0, 11), (1, 10), (2, 11)]];
    assert_eq!(by_epoch(&mut pairs), expected);

    let shuffled = || numbers(9).shuffle().epochs(2).pipeline();
    let mut pairs = zip(shuffled(), shuffled()).in_any_order();
    let epochs = by_epoch(&mut pairs);
    assert!(
        epochs[0].iter().any(|(a, b)| a != b),
        "each has its own seed"
    );
    pairs.reset(1).unwrap();
    assert_eq!(drain(&mut pairs), epochs[1]);
}

#[test]
fn a_bad_sample_takes_its_partner_with_it() {
    let side = |bad: [u64; 3]| {
        let source = Counting(6).pipeline().epochs(2);
        source.try_map(failing(move |n| bad.contains(&n))).batch(1)
    };
    let build = || zip(side([1, 3, 102]), side([3, 4, 5])).skip_errors(9);
    let expected = [0, 2, 100, 101, 103, 104, 105].map(|n| (vec![n], vec![n]));
    assert_eq!(assert_resumes_everywhere(build), expected);
}

#[test]
fn a_zip_ends_with_a_live_second_input_while_the_first_is_silent() {
    let mut pairs = zip(stream::pending::<u8>().pipeline(), (0..0).pipeline());
    assert_eq!(drain(&mut pairs), []);
}

#[test]
fn a_chain_and_an_interleave_read_through_their_inputs_epochs() {
    let inputs = || [run(0, 3, 2), run(10, 0, 1), run(20, 1, 3), run(30, 2, 1)];
    let chained = [0, 1, 2, 0, 1, 2, 20, 20, 20, 30, 31];
    let turns = [0, 20, 30, 1, 20, 31, 2, 20, 0, 1, 2];
    for (join, epoch) in [(chain as fn(_) -> _, chained), (interleave, turns)] {
        let build = || join(inputs()).epochs(2);
        let mut whole = build();
        assert_eq!(
            (whole.remaining(), whole.remaining_in_epoch()),
            (Some(22), Some(11))
        );
        assert_eq!(by_epoch(&mut whole), [epoch; 2]);
        assert_eq!(assert_resumes_everywhere(build), epoch.repeat(2));
    }
    assert_resumes_everywhere(|| chain(inputs()).epochs(2).batch(4).shuffle(2));
}

#[test]
fn each_epoch_of_a_join_is_shuffled_anew_and_can_be_reset_to() {
    let shuffled = || numbers(9).shuffle().pipeline();
    let mut whole = interleave([shuffled(), shuffled()]).epochs(2);
    let epochs = by_epoch(&mut whole);
    assert_ne!(epochs[0], epochs[1]);
    whole.reset(1).unwrap();
    assert_eq!(drain(&mut whole), epochs[1]);
    whole.reset(7).unwrap();
    assert_eq!(drain(&mut whole).len(), 18);
}

#[test]
fn an_input_that_repeats_holds_up_no_other() {
    let endless = |first| run(first, 2, u64::MAX);
    let warm_up = endless(0).take(5).boxed_resumable();
    let mut whole = chain([warm_up, endless(10)]);
    assert_eq!(whole.remaining(), None);
    assert_eq!(take(&mut whole, 8), [0, 1, 0, 1, 0, 10, 11, 10]);

    let turns = || interleave([run(100, 4, 1), endless(0)]).take(9);
    assert_eq!(turns().remaining(), Some(9));
    assert_eq!(
        assert_resumes_everywhere(turns),
        [100, 0, 101, 1, 102, 0, 103, 1, 0]
    );

    let (_sender, silent) = tokio::sync::mpsc::unbounded_channel();
    let mut feeds = merge([Pipeline::from(silent).boxed(), endless(0).boxed()]);
    assert_eq!(take(&mut feeds, 5), [0, 1, 0, 1, 0]);
}

#[test]
fn bad_samples_are_counted_once_in_an_interleave() {
    let input = || Counting(5).pipeline().try_map(failing(|n| n % 2 == 1));
    let build = || interleave([input(), input()]).skip_errors(4);
    assert_eq!(assert_resumes_everywhere(build), [0, 0, 2, 2, 4, 4]);
}

#[test]
fn a_chain_opens_an_input_when_it_gets_there() {
    let reads = Counter::default();
    let input = || numbers(3).pipeline().map(reads.tap()).prefetch(8);
    let mut whole = chain([input(), input()]);
    whole.start().unwrap();
    eventually(|| reads.get() == 3);
    assert_eq!(take(&mut whole, 3), [0, 1, 2]);
    assert_eq!(
        whole
            .stats()
            .stages
            .iter()
            .filter(|row| row.name == "prefetch")
            .count(),
        1
    );
    assert_eq!(drain(&mut whole), [0, 1, 2]);
    assert_eq!(whole.stats().stage("chain").unwrap().items, 6);
}

#[test]
fn sharded_joins_restore_at_another_world_size() {
    let build = |rank: Rank| {
        let share = |len| numbers(len).shuffle().epochs(2).shard(rank).pipeline();
        zip(chain([share(20), share(14)]), share(68))
            .until_one_ends()
            .in_any_order()
            .batch(4 / rank.world_size())
    };
    let mut alone = build(Rank::default());
    take(&mut alone, 3);
    let mut pair = [0, 1].map(|index| build(Rank::new(index, 2).unwrap()));
    for rank in &mut pair {
        rank.restore(&alone.checkpoint()).unwrap();
    }
    let [even, odd] = pair.map(all);
    let steps = even
        .iter()
        .zip(&odd)
        .map(|(a, b)| vec![a[0], b[0], a[1], b[1]]);
    assert_eq!(Vec::from_iter(steps), all(alone));
    assert_eq!((even.len(), odd.len()), (14, 14));
}

#[test]
fn joins_go_from_pass_to_pass_inside_lanes() {
    assert_resumes_everywhere(|| {
        let lanes = feedrail::lanes(2, Rank::default(), |lane| {
            let share = |len| numbers(len).lane(lane).shuffle().pipeline();
            let turns = interleave([share(4), share(2)]).skip_first(1).only_once();
            feedrail::ok(
                zip(turns, chain([share(6), share(4)]))
                    .until_one_ends()
                    .in_any_order()
                    .with_index(),
            )
        });
        lanes.unwrap().take(20)
    });
}

#[test]
fn a_merge_takes_whichever_is_ready_in_turns() {
    let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    let ready = |items: std::ops::Range<u64>| items.pipeline();
    let mut feeds = merge([Pipeline::from(receiver), ready(0..2), ready(10..13)]);
    assert_eq!(take(&mut feeds, 3), [0, 10, 1]);
    sender.send(99).unwrap();
    assert_eq!(take(&mut feeds, 3), [11, 99, 12]);
    assert!(poll_once(feeds.next()).is_pending());
    std::thread::spawn(move || sender.send(100));
    assert_eq!(all(feeds), [100]);

    let mut known = merge([ready(0..2), ready(0..3)]);
    take(&mut known, 1);
    assert_eq!(known.remaining(), Some(4));
}

#[test]
fn a_failure_on_one_side_ends_the_whole() {
    let broken = || {
        let cause = std::io::Error::from(std::io::ErrorKind::ConnectionReset);
        stream::iter([Err::<u8, _>(cause)]).try_pipeline()
    };
    let silent = || stream::pending::<u8>().boxed().pipeline();
    assert_eq!(error_of(merge([silent(), broken()])).kind(), ErrorKind::Io);
    assert_eq!(error_of(zip(silent(), broken())).kind(), ErrorKind::Io);
}

#[test]
fn wrong_joins_are_refused_by_name() {
    assert_mentions(
        &error_of(chain(Vec::<ResumablePipeline<u8>>::new())),
        &["chain", "zero"],
    );
    assert_mentions(
        &error_of(zip(run(0, 1, 1).seed(3), run(0, 1, 1))),
        &["seed"],
    );
    let sharded = numbers(8).in_order().shard(Rank::new(0, 2).unwrap());
    assert_mentions(
        &error_of(zip(sharded.pipeline(), run(0, 8, 1))),
        &["zip", "alike"],
    );
    for (first, second) in [(0, 3), (3, 0)] {
        let endless = zip(run(0, first, u64::MAX), run(0, second, u64::MAX));
        assert_mentions(&error_of(endless), &["gave no item"]);
    }
    assert_mentions(&error_of(chain([run(0, 0, u64::MAX)])), &["gave no item"]);
    assert_mentions(
        &error_of(chain([(0..3).pipeline()]).epochs(2)),
        &["only once"],
    );
    let saved = chain([run(0, 2, 1), run(0, 2, 1)]).checkpoint();
    let refusal = interleave([run(0, 2, 1), run(0, 2, 1)]).restore(&saved);
    assert_mentions(&refusal.unwrap_err(), &["chain", "interleave"]);
}

#[test]
fn a_take_ends_endless_epochs_of_unknown_length_for_the_stages_after_it() {
    let five = || {
        let endless = numbers(4).in_order().repeat().pipeline();
        endless.filter(|n| n % 2 == 0).take(5).boxed_resumable()
    };
    let many = || numbers(9).pipeline().boxed_resumable();
    // The helper also compares each `remaining()` with what then comes.
    assert_eq!(assert_resumes_everywhere(five).len(), 5);
    let zipped = || feedrail::zip(many(), five()).until_one_ends();
    assert_eq!(assert_resumes_everywhere(zipped).len(), 5);
    let chained = || feedrail::chain([five(), many()]).take(99);
    assert_eq!(assert_resumes_everywhere(chained).len(), 14);
    let counted = || five().steps_per_epoch(4).epochs(3);
    assert_eq!(assert_resumes_everywhere(counted).len(), 5);
}
