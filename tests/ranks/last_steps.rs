//! How ranks share the end of an epoch that does not fill a global batch.

use feedrail::ResumablePipeline;
use feedrail::prelude::*;

use crate::common::resume::{assert_resumes_everywhere, through_json};
use crate::common::*;
use crate::{global_steps, ranks};

type Batches = ResumablePipeline<Vec<u64>>;

fn samples(len: u64, rank: Rank) -> ResumablePipeline<u64> {
    let plan = numbers(len).shuffle().epochs(2).shard(rank);
    plan.pipeline().boxed_resumable()
}

fn batched(samples: ResumablePipeline<u64>, size: usize) -> Batches {
    samples.batch(size).boxed_resumable()
}

fn sorted(mut samples: Vec<u64>) -> Vec<u64> {
    samples.sort();
    samples
}

fn loader(len: u64, size: usize, rank: Rank, drop_last: bool) -> Batches {
    let loader = Loader::new(numbers(len)).shuffle(false).batch_size(size);
    let batches = loader.drop_last(drop_last).rank(rank).pipeline();
    batches.map(Tensor::into_vec).boxed_resumable()
}

#[test]
fn validation_on_eight_ranks_sees_every_sample_once() {
    for (len, last_two) in [(1000, [256, 232]), (1027, [128, 131]), (264, [256, 8])] {
        let shares = Vec::from_iter(ranks(8).map(|rank| all(loader(len, 32, rank, false))));
        assert!(shares.iter().flatten().all(|batch| !batch.is_empty()));
        let steps = global_steps(shares);
        assert_eq!(steps.concat(), list(0..len));
        assert!(steps[steps.len() - 2..].iter().map(Vec::len).eq(last_two));
    }
    let steps = global_steps(
        ranks(8)
            .map(|rank| all(loader(200, 32, rank, false)))
            .collect(),
    );
    assert_eq!(steps, [list(0..200)]);
    let steps = global_steps(
        ranks(8)
            .map(|rank| all(loader(1003, 32, rank, true)))
            .collect(),
    );
    assert_eq!(steps.concat(), list(0..768));
}

#[test]
fn every_length_gives_equal_steps_and_the_same_checkpoints_on_every_rank() {
    for (world_size, size, buffer) in [(3, 2, 0), (4, 3, 0), (3, 2, 3), (2, 4, 5)] {
        for len in world_size as u64..(2 * world_size * size + 3) as u64 {
            let build = |rank| match buffer {
                0 => batched(samples(len, rank), size),
                _ => batched(samples(len, rank).shuffle(buffer).boxed_resumable(), size),
            };
            let shares = ranks(world_size).map(|rank| assert_resumes_everywhere(|| build(rank)));
            let steps = global_steps(shares.collect());
            assert_eq!(steps.len(), 2 * (len as usize).div_ceil(world_size * size));
            for epoch in steps.chunks(steps.len() / 2) {
                assert_eq!(sorted(epoch.concat()), list(0..len));
            }
            let mut job = Vec::from_iter(ranks(world_size).map(build));
            for _ in &steps {
                assert!(job.iter_mut().all(|rank| take(rank, 1)[0].len() <= size));
                assert!(
                    job.iter()
                        .all(|rank| rank.checkpoint() == job[0].checkpoint())
                );
            }
        }
    }
}

#[test]
fn a_checkpoint_in_the_last_steps_restores_on_another_world_size() {
    for (len, before, after) in [(26, 4, 6), (26, 6, 1), (25, 3, 2), (31, 1, 6), (27, 4, 3)] {
        let build = |rank: Rank| batched(samples(len, rank), 12 / rank.world_size());
        let whole = all(build(Rank::default())).concat();
        for step in 0..=6 {
            let mut job = Vec::from_iter(ranks(before).map(build));
            let done = global_steps(job.iter_mut().map(|rank| take(rank, step)).collect());
            let saved = through_json(&job[before - 1].checkpoint());
            let rest = ranks(after).map(build).map(|mut rank| {
                rank.restore(&saved).unwrap();
                assert_eq!(rank.remaining(), Some(6 - step));
                all(rank)
            });
            assert_eq!(
                [done, global_steps(rest.collect())].concat().concat(),
                whole
            );
        }
    }
    let mut alone = batched(samples(26, Rank::default()), 12);
    take(&mut alone, 2);
    for rank in ranks(4) {
        let mut wider = batched(samples(26, rank), 3);
        wider.restore(&alone.checkpoint()).unwrap();
        assert_mentions(&wider.start().unwrap_err(), &["2 samples left", "`reset`"]);
    }
}

#[test]
fn skipping_steps_and_limits_keep_the_division() {
    for rank in ranks(3) {
        let whole = all(batched(samples(13, rank), 4));
        for count in 0..=4 {
            let skipped = batched(samples(13, rank), 4).skip_first(count).only_once();
            assert_eq!(all(skipped), whole[count as usize..]);
        }
        let ahead = samples(13, rank).prefetch(2).boxed_resumable();
        let mut limited = batched(ahead, 4);
        for batch in whole {
            limited.controller().limit(1);
            limited.controller().resume();
            assert_eq!(drain(&mut limited), [batch]);
        }
    }
}

#[test]
fn a_sampler_is_divided_in_each_epoch() {
    let build = |rank| {
        let growing = numbers(20).sampler(|epoch, _| (0..6 + epoch as usize).collect());
        let samples = growing.epochs(5).shard(rank).pipeline();
        batched(samples.boxed_resumable(), 2)
    };
    let shares = ranks(3).map(|rank| assert_resumes_everywhere(|| build(rank)));
    let expected = Vec::from_iter((6..11).flat_map(|len| 0..len));
    assert_eq!(global_steps(shares.collect()).concat(), expected);
}

#[test]
fn what_cannot_be_divided_is_refused_on_every_rank_before_the_first_step() {
    for rank in ranks(4) {
        let counted = || samples(9, rank).with_index().map(|(n, _)| n);
        for (refusal, cause) in [
            (samples(9, rank).start(), "add a `batch`"),
            (batched(samples(9, rank), 1).start(), "a batch of one"),
            (batched(samples(3, rank), 8).start(), "fewer ranks"),
            (
                batched(counted().boxed_resumable(), 2).start(),
                "with_index",
            ),
        ] {
            let remedies = [cause, "drop_last", "shard_padded", "shard_exactly_once"];
            assert_mentions(&refusal.unwrap_err(), &remedies);
        }
        assert_eq!(all(samples(8, rank)).len(), 4);
        assert_eq!(all(samples(9, rank).take(2)).len(), 2);
        assert_eq!(all(counted().batch(2).drop_last()).len(), 2);
    }
}

#[test]
fn an_endless_shuffle_that_is_read_straight_through_favours_no_sample() {
    let build = |rank| {
        let endless = numbers(9).shuffle().repeat().shard(rank).pipeline();
        let counted = endless.steps_per_epoch(450).epochs(1);
        all(batched(counted.boxed_resumable(), 2))
    };
    let seen = sorted(global_steps(ranks(2).map(build).collect()).concat());
    let counts = Vec::from_iter(seen.chunk_by(|a, b| a == b).map(<[_]>::len));
    assert!(counts.len() == 9 && counts.iter().all(|count| (90..=110).contains(count)));
}
