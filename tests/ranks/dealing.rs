//! A data set is dealt to the lanes anew for each pass.

use feedrail::prelude::*;
use feedrail::{Cache, Lane, lanes, ok};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

/// The fewest and the most times that one of `len` samples is among `seen`.
fn spread(seen: impl IntoIterator<Item = u64>, len: u64) -> (u64, u64) {
    let mut times = vec![0; len as usize];
    seen.into_iter().for_each(|n| times[n as usize] += 1);
    (*times.iter().min().unwrap(), *times.iter().max().unwrap())
}

fn in_lanes<S: Resume>(
    count: usize,
    build: impl Fn(Lane) -> Pipeline<S>,
) -> Pipeline<impl Resume<Item = S::Item>> {
    lanes(count, Rank::default(), |lane| ok(build(lane))).unwrap()
}

#[test]
fn ten_passes_show_each_sample_about_ten_times_though_the_lanes_differ_in_length() {
    for (len, count) in [(100, 64), (9, 8), (1001, 64), (64, 64)] {
        let mut shuffled = in_lanes(count, |lane| numbers(len).lane(lane).shuffle().pipeline());
        let mut in_order = in_lanes(count, |lane| numbers(len).lane(lane).pipeline());
        for seen in [take(&mut shuffled, 10 * len), take(&mut in_order, 10 * len)] {
            let (least, most) = spread(seen, len);
            assert!(least >= 9 && most <= 11, "{least} to {most} of {len}");
        }
    }
}

#[test]
fn long_documents_that_recur_with_the_number_of_lanes_keep_their_share_of_the_tokens() {
    let document = |n: u64| vec![n + 1; if n.is_multiple_of(8) { 70 } else { 10 }];
    let mut rows = in_lanes(8, |lane| {
        let documents = numbers(8000).lane(lane).map(document).shuffle();
        documents.pipeline().pack(70, 0)
    });
    // Half of the tokens are in long documents, and this is about half a pass.
    let tokens = take(&mut rows, 1000)
        .into_iter()
        .flat_map(|row| row.tokens().to_vec());
    let long = tokens.filter(|id| id % 8 == 1).count();
    assert!((31_000..36_000).contains(&long), "{long} of 70,000");
}

#[test]
fn each_pass_is_a_partition_of_samples_and_of_batches() {
    let numbered = |batch: (Vec<u64>, u64)| batch;
    let mut samples = in_lanes(4, |lane| {
        let plan = numbers(23).lane(lane).shuffle().repeat();
        plan.pipeline().batch(9).with_index().map(numbered)
    });
    let passes = take(&mut samples, 40);
    for pass in passes.chunks(4) {
        let seen = pass.iter().flat_map(|(batch, _)| batch.clone());
        assert_eq!(spread(seen, 23), (1, 1));
    }
    let mut batches = in_lanes(4, |lane| {
        let plan = numbers(23).lane(lane).shuffle().repeat();
        plan.batches(9).map(Tensor::into_vec)
    });
    let expected = Vec::from_iter(passes.into_iter().map(|(batch, _)| batch));
    assert_eq!(take(&mut batches, 40), expected);
}

#[test]
fn zipped_lanes_keep_their_partners() {
    let labels = || InMemory::from_iter(100..110u64);
    let mut of_pipelines = in_lanes(4, |lane| {
        let samples = numbers(10).lane(lane).pipeline();
        feedrail::zip(samples, labels().lane(lane).pipeline())
    });
    let mut of_data_sets = in_lanes(4, |lane| {
        let pairs = numbers(10).lane(lane).zip(labels().lane(lane)).unwrap();
        pairs.shuffle().pipeline()
    });
    for pairs in [take(&mut of_pipelines, 100), take(&mut of_data_sets, 100)] {
        assert!(pairs.iter().all(|(n, label)| n + 100 == *label));
        let (least, most) = spread(pairs.iter().map(|pair| pair.0), 10);
        assert!(least >= 9 && most <= 11, "{least} to {most}");
    }
}

#[test]
fn weights_and_a_cache_stay_with_the_samples_that_they_were_given_for() {
    let mut weighted = in_lanes(2, |lane| {
        let first_only = numbers(6).lane(lane).weighted([1.0, 0.0, 0.0]);
        first_only.unwrap().pipeline()
    });
    assert_eq!(take(&mut weighted, 20), [0, 1].repeat(10));
    let mut cached = in_lanes(2, |lane| {
        Cache::new(numbers(4).lane(lane), 1 << 20, |_| 8).pipeline()
    });
    assert_eq!(take(&mut cached, 12), [0, 1, 2, 3].repeat(3));
}

#[test]
fn dealt_lanes_resume_everywhere_and_replace_a_bad_sample_alike() {
    let build = || {
        let replaced = in_lanes(4, |lane| {
            let samples = numbers(18).lane(lane).shuffle().pipeline();
            samples.try_map(failing(|n| n == 5)).replace_errors(99)
        });
        replaced.take(60)
    };
    let seen = assert_resumes_everywhere(build);
    assert!(seen.len() == 60 && !seen.contains(&5));
}
