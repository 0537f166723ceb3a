//! Data that every rank would read alike.

use feedrail::prelude::*;

use crate::common::child::{child, child_case, passes};
use crate::common::*;

#[test]
fn shuffled_data_with_no_share_is_refused_in_a_job() {
    if child_case().is_none() {
        for vars in [
            &[("RANK", "1"), ("WORLD_SIZE", "2")][..],
            &[("OMPI_COMM_WORLD_RANK", "0"), ("OMPI_COMM_WORLD_SIZE", "2")],
            &[("WORLD_SIZE", "2")],
        ] {
            passes(child("job").envs(vars.iter().copied()));
        }
        return;
    }
    let loader = || Loader::new(numbers(8)).batch_size(2);
    for refusal in [
        loader().pipeline().start(),
        loader().drop_last(true).pipeline().start(),
        numbers(8).shuffle().pipeline().start(),
        numbers(8).pipeline().shuffle(4).start(),
    ] {
        let parts = [
            "one of 2 ranks",
            "shard(Rank::from_env()?)",
            "Rank::default()",
        ];
        assert_mentions(&refusal.unwrap_err(), &parts);
    }
    let (alone, second) = (Rank::default(), Rank::new(1, 2).unwrap());
    assert_eq!(all(loader().rank(alone).pipeline()).len(), 4);
    assert_eq!(all(loader().rank(second).pipeline()).len(), 2);
    assert_eq!(all(loader().shuffle(false).pipeline()).len(), 4);
    assert_eq!(all(numbers(8).shuffle().shard(alone).pipeline()).len(), 8);
    assert_eq!(all(Counting(8).pipeline().shuffle(4)).len(), 8);
    let lanes = feedrail::lanes(2, second, |lane| {
        feedrail::ok(numbers(8).lane(lane).shuffle().pipeline())
    });
    assert_eq!(take(&mut lanes.unwrap().shuffle(4), 9).len(), 9);
}

#[test]
fn saying_that_a_process_reads_everything_keeps_its_checkpoints() {
    let plan = || numbers(9).shuffle();
    let mut before = plan().pipeline().shuffle(4).batch(2);
    take(&mut before, 1);
    let mut after = plan().shard(Rank::default()).pipeline().shuffle(4).batch(2);
    after.restore(&before.checkpoint()).unwrap();
    assert_eq!(all(after), all(before));
}
