//! Every resumable adaptor, restored at every position.

use feedrail::prelude::*;

use crate::common::resume::assert_resumes_everywhere as resumes;
use crate::common::*;

fn samples() -> feedrail::ResumablePipeline<u64> {
    numbers(11)
        .shuffle()
        .epochs(2)
        .pipeline()
        .seed(3)
        .boxed_resumable()
}

#[test]
fn sources() {
    assert_eq!(
        resumes(|| numbers(3).epochs(2).pipeline()),
        [0, 1, 2, 0, 1, 2]
    );
    assert_eq!(resumes(|| numbers(0).epochs(2).pipeline()), [0; 0]);
    assert_eq!(
        resumes(|| Counting(2).pipeline().epochs(2)),
        [0, 1, 100, 101]
    );
    assert_eq!(
        resumes(|| numbers(9)
            .split(0.5, 1)
            .unwrap()
            .0
            .shuffle()
            .epochs(2)
            .pipeline())
        .len(),
        10
    );
    let growing = || {
        numbers(9)
            .sampler(|epoch, _| vec![8; epoch as usize])
            .epochs(3)
            .pipeline()
    };
    assert_eq!(resumes(growing), [8, 8, 8]);
}

#[test]
fn one_to_one_stages() {
    let plain = all(samples());
    assert_eq!(resumes(|| samples().map(jitter)), plain);
    assert_eq!(resumes(|| samples().par_map(jitter).workers(3)), plain);
    assert_eq!(
        resumes(|| samples().map_async(3, |n| async move { n })),
        plain
    );
    assert_eq!(resumes(|| samples().prefetch(8)), plain);
    assert_eq!(resumes(|| samples().stall_timeout(PATIENCE)), plain);
    assert_eq!(resumes(|| samples().with_rng()).len(), 22);
}

#[test]
fn filter_flat_map_and_take() {
    assert_eq!(
        resumes(|| samples().filter(|n| n % 3 == 0).prefetch(4)).len(),
        8
    );
    assert_eq!(
        resumes(|| samples().flat_map(|n| 0..n % 3).with_rng().prefetch(4)).len(),
        20
    );
    for count in [0, 5, 11, 13, 22, 99] {
        assert_eq!(
            resumes(|| samples().prefetch(4).take(count)).len() as u64,
            count.min(22)
        );
        resumes(|| samples().take(count).batch(4).prefetch(2));
    }
}

#[test]
fn batches() {
    for size in [1, 4, 11, 12] {
        let collated = resumes(|| samples().batch(size).collate().prefetch(3));
        assert_eq!(
            resumes(|| numbers(11).shuffle().epochs(2).batches(size).seed(3)),
            collated
        );
        assert_eq!(
            resumes(|| samples().batch(size).drop_last()).len(),
            2 * (11 / size)
        );
    }
    resumes(|| {
        samples()
            .batch(3)
            .batch(3)
            .flat_map(|batches| batches)
            .prefetch(2)
    });
}

#[test]
fn shuffle_buffers() {
    let mut seen = resumes(|| numbers(200).pipeline().shuffle(16));
    assert_ne!(seen, list(0..200));
    seen.sort_unstable();
    assert_eq!(seen, list(0..200));
    for size in [1, 4, 11, 50] {
        resumes(|| {
            samples()
                .prefetch(2)
                .shuffle(size)
                .batch(3)
                .shuffle(2)
                .prefetch(2)
        });
    }
}

#[test]
fn error_policies_keep_their_count() {
    let bad = || samples().try_par_map(failing(|n| n % 4 == 0));
    assert_eq!(resumes(|| bad().skip_errors(6).prefetch(4)).len(), 16);
    let kept = resumes(|| bad().keep_errors().map(Result::ok).shuffle(3));
    assert_eq!((kept.len(), kept.iter().flatten().count()), (22, 16));
    assert_eq!(resumes(|| bad().shuffle(3).skip_errors(6)).len(), 16);
    assert_eq!(
        resumes(|| bad().flat_map(|n| [n, n]).skip_errors(6)).len(),
        32
    );
    assert_eq!(
        resumes(|| bad().batch(3).prefetch(2).skip_errors(6))
            .concat()
            .len(),
        16
    );
    let plan = || {
        numbers(11)
            .epochs(2)
            .pipeline()
            .try_par_map(failing(|n| n % 4 == 0))
    };
    assert_eq!(resumes(|| plan().replace_errors(99).prefetch(4)).len(), 22);
}

#[test]
fn read_ahead_is_not_counted_as_delivered() {
    let reads = Counter::default();
    let mut first = numbers(99).pipeline().map(reads.tap()).prefetch(8);
    take(&mut first, 3);
    eventually(|| reads.get() >= 10);
    first.controller().stop();
    let mut second = numbers(99).pipeline();
    second.restore(&first.checkpoint()).unwrap();
    assert_eq!(take(&mut second, 1), [3]);
}

#[test]
fn a_running_pipeline_restores_again_and_again() {
    let mut pipeline = numbers(99).pipeline().par_map(jitter).prefetch(8);
    for count in [30, 10] {
        take(&mut pipeline, count);
        let checkpoint = pipeline.checkpoint();
        take(&mut pipeline, 5);
        pipeline.controller().pause();
        pipeline.restore(&checkpoint).unwrap();
    }
    assert_eq!(
        (take(&mut pipeline, 1), pipeline.controller().step()),
        (vec![40], 41)
    );
}

#[test]
fn a_restore_loads_one_group_again_and_no_more() {
    let loads = Counter::default();
    let build = || numbers(10_000).pipeline().map(loads.tap()).shuffle(100);
    let mut first = build();
    take(&mut first, 9_050);
    let (mut second, before) = (build(), loads.get());
    second.restore(&first.checkpoint()).unwrap();
    take(&mut second, 1);
    assert!((100..=102).contains(&(loads.get() - before)));
}

#[test]
fn a_billion_indices_restore_near_their_end() {
    // Far too many to store or to walk through: this returns only if neither is done.
    const LEN: usize = 1_000_000_000;
    let build = || feedrail::from_fn(LEN, feedrail::ok).shuffle().pipeline();
    let near_the_end = Checkpoint::load(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/resume/fixtures/billion.json"
    ));
    let mut pipeline = build();
    pipeline.restore(&near_the_end.unwrap()).unwrap();
    assert_eq!(pipeline.remaining(), Some(3));
    assert_eq!(all(pipeline), [218_713_419, 142_768_827, 780_535_320]);
}

#[test]
fn a_run_can_add_stages_and_epochs() {
    let longer = || numbers(5).shuffle().epochs(3).pipeline().batch(2);
    let expected = all(longer());
    for done in 0..=3 {
        let mut short = numbers(5).shuffle().pipeline().batch(2);
        take(&mut short, done);
        let mut resumed = longer().par_map(|batch| batch).skip_errors(1).prefetch(2);
        resumed.restore(&short.checkpoint()).unwrap();
        assert_eq!(all(resumed), expected[done as usize..]);
    }
}
