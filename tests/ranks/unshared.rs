//! Data that every rank or lane would read alike.

use feedrail::prelude::*;

use crate::common::child::{child, child_case, passes};
use crate::common::*;
use crate::ranks;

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

#[test]
fn lanes_that_read_the_same_data_are_refused_on_every_rank() {
    for rank in [1, 2, 4].into_iter().flat_map(ranks) {
        let forgotten =
            || feedrail::lanes(4, rank, |_| feedrail::ok(numbers(8).shuffle().pipeline())).unwrap();
        let parts = ["the same data", ".lane(lane)", "allow_overlap"];
        assert_mentions(&forgotten().start().unwrap_err(), &parts);
        assert_eq!(take(&mut forgotten().allow_overlap(), 9).len(), 9);
    }
    let by_hand = feedrail::lanes(2, Rank::default(), |lane| {
        let start = 2 * lane.index() as u64;
        feedrail::ok(InMemory::from_iter(start..start + 2).pipeline())
    });
    assert_eq!(take(&mut by_hand.unwrap(), 4), [0, 2, 1, 3]);
}

#[cfg(feature = "formats")]
#[test]
fn a_program_may_give_each_lane_its_own_files() {
    use feedrail::formats::{Array, TextLines};

    let folder = tempfile::tempdir().unwrap();
    let path = |part: usize, name: &str| folder.path().join(format!("{part}/{name}"));
    for part in 0..2 {
        std::fs::create_dir(path(part, "")).unwrap();
        std::fs::write(path(part, "a.txt"), format!("{part}\n")).unwrap();
        std::fs::write(
            path(part, "a-idx1-ubyte"),
            [0, 0, 8, 1, 0, 0, 0, 1, part as u8],
        )
        .unwrap();
    }
    let arrays = |count| {
        let lanes = feedrail::lanes(count, Rank::default(), |lane| {
            let own = Array::<u8>::open(path(lane.index() % 2, "a-idx1-ubyte"))?;
            feedrail::ok(own.pipeline().map(|row| row[0]))
        });
        lanes.unwrap()
    };
    assert_eq!(take(&mut arrays(2), 3), [0, 1, 0]);
    assert_mentions(
        &arrays(4).start().unwrap_err(),
        &["lanes 0 and 2", "a-idx1-ubyte"],
    );
    let own = feedrail::lanes(2, Rank::default(), |lane| {
        TextLines::open(path(lane.index(), "a.txt")).map(TextLines::pipeline)
    });
    assert_eq!(take(&mut own.unwrap(), 3), ["0", "1", "0"]);
}

#[test]
fn a_number_of_epochs_in_a_lane_is_refused() {
    let open = |epochs| {
        let lanes = feedrail::lanes(2, Rank::default(), |lane| {
            feedrail::ok(numbers(8).lane(lane).epochs(epochs).pipeline())
        });
        lanes.unwrap().start()
    };
    assert_mentions(
        &open(2).unwrap_err(),
        &["epochs(2)", "steps_per_epoch", "shard"],
    );
    open(1).unwrap();
    // One pass of a chain reads all the epochs of its inputs.
    let chained = feedrail::lanes(1, Rank::default(), |_| {
        feedrail::ok(feedrail::chain(
            [2, 1].map(|len| numbers(len).epochs(len).pipeline()),
        ))
    });
    assert_eq!(take(&mut chained.unwrap(), 6), [0, 1, 0, 1, 0, 0]);
}
