//! Batches by aspect ratio.

use feedrail::prelude::*;
use feedrail::vision::{AspectBuckets, BoxFormat, Decoder, ImageFolder, Transform};
use feedrail::{BatchedDataset, ErrorKind, Rng};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::{blank, folder_of, image};

#[test]
fn an_image_gets_the_bucket_that_crops_it_least() {
    let buckets = AspectBuckets::around(512, 64).unwrap();
    let tall = [[1024, 256], [768, 320], [640, 384], [576, 448], [512, 512]];
    assert_eq!(
        (buckets.sizes().len(), &buckets.sizes()[..5]),
        (9, &tall[..])
    );
    assert_eq!(buckets.nearest(9000, 1), [1024, 256]);
    assert_eq!(buckets.nearest(375, 500), [448, 576]);

    // The border between 1:1 and 4:1 is 2:1.
    let two = AspectBuckets::new([[8, 32], [8, 8]]).unwrap();
    assert_eq!(
        [19, 21].map(|width| two.nearest(10, width)),
        [[8, 8], [8, 32]]
    );
    for (buckets, cause) in [
        (AspectBuckets::new([]), "one bucket"),
        (AspectBuckets::new([[0, 8]]), "each side"),
        (AspectBuckets::new([[8, 8], [4, 4]]), "one aspect ratio"),
        (AspectBuckets::around(500, 64), "multiple"),
        (AspectBuckets::around(512, 0), "multiple"),
    ] {
        assert_mentions(&buckets.unwrap_err(), &[cause]);
    }
}

#[test]
fn a_cover_keeps_the_aspect_and_pads_nothing() {
    let photo = image(40, 10, |x, _| [1 + x, 9, 9]);
    let left_of = |transform: Transform, seed| {
        let pixels = transform.apply::<u8>(&photo, &mut Rng::new(seed)).unwrap();
        assert!(!pixels.contains(&0));
        pixels[0]
    };
    assert_eq!(left_of(Transform::cover(10, 20), 0), 11);
    let lefts = Vec::from_iter((0..99).map(|seed| left_of(Transform::random_cover(10, 36), seed)));
    assert_eq!(
        (lefts.iter().min(), lefts.iter().max()),
        (Some(&1), Some(&5))
    );

    let geometry = Transform::cover(5, 10).geometry(&photo, &mut Rng::new(0));
    let moved = (geometry.unwrap()).bounding_box([12.0, 2.0, 4.0, 4.0], BoxFormat::Xywh);
    assert_eq!(moved.unwrap(), Some([1.0, 1.0, 2.0, 2.0]));
}

/// One key is rare.
fn key(number: &u64) -> u64 {
    if number % 17 == 3 { 9 } else { number % 3 }
}

#[test]
fn batches_by_key_lose_nothing_and_resume_everywhere() {
    for wait in [1, 8, 99] {
        let batches = assert_resumes_everywhere(|| {
            let samples = numbers(40).shuffle().epochs(2).pipeline();
            let sound = samples
                .try_map(failing(|number| number == 39))
                .skip_errors(2);
            sound.batch_by_key(4, key).max_wait(wait)
        });
        assert!(
            (batches.iter()).all(|it| it.len() <= 4 && it.iter().all(|n| key(n) == key(&it[0])))
        );
        let mut seen = batches.concat();
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter((0..78).map(|number| number / 2)));
    }
}

#[test]
fn a_rare_key_waits_no_longer_than_it_may() {
    let batches = all(numbers(9)
        .pipeline()
        .batch_by_key(3, |&n| n == 1)
        .max_wait(4));
    assert_eq!(batches, [&[0, 2, 3][..], &[1], &[4, 5, 6], &[7, 8]]);
    let error = error_of(numbers(9).pipeline().batch_by_key(0, key));
    assert_eq!(error.kind(), ErrorKind::Config);
}

#[test]
fn lanes_batch_a_stream_alike_on_any_ranks() {
    let batches = |rank, ranks, count| {
        let lanes = feedrail::lanes(2, Rank::new(rank, ranks).unwrap(), |lane| {
            feedrail::ok(
                numbers(60)
                    .lane(lane)
                    .shuffle()
                    .pipeline()
                    .batch_by_key(4, key),
            )
        });
        take(&mut lanes.unwrap(), count)
    };
    let halves = batches(0, 2, 9).into_iter().zip(batches(1, 2, 9));
    assert_eq!(
        Vec::from_iter(halves.flat_map(|(a, b)| [a, b])),
        batches(0, 1, 18)
    );
}

#[test]
fn a_data_set_by_key_gives_each_sample_once_in_equal_steps() {
    let planned = |size| BatchedDataset::by_key(numbers(50), list(0..50).iter().map(key), size);
    let batches = planned(4).unwrap().global_batch(6);
    for ranks in [1, 2, 3] {
        let of_rank = |rank| {
            let share = || {
                batches
                    .clone()
                    .shuffle()
                    .shard(Rank::new(rank, ranks).unwrap())
            };
            let own = assert_resumes_everywhere(|| share().pipeline());
            assert_eq!(own.len(), 18 / ranks);
            own
        };
        let epoch = Vec::from_iter((0..ranks).flat_map(of_rank));
        assert!((epoch.iter()).all(|it| it.iter().all(|n| key(n) == key(&it[0]))));
        let mut seen = epoch.concat();
        seen.sort_unstable();
        assert_eq!(seen, list(0..50));
    }
    assert_ne!(
        planned(4).unwrap().identity(),
        planned(5).unwrap().identity()
    );
    assert_mentions(&planned(0).unwrap_err(), &["size"]);
    let few = BatchedDataset::by_key(numbers(3), [0], 2);
    assert_mentions(&few.unwrap_err(), &["3 samples have 1 keys"]);
}

#[test]
fn an_image_that_fails_after_it_was_batched_is_named() {
    let (wide, tall) = (blank(16, 8), blank(8, 16));
    let folder = folder_of(&[
        ("0.pbm", &wide),
        ("1.pbm", &tall),
        ("2.pbm", &wide),
        ("3.pbm", &tall[..9]),
    ]);
    let buckets = AspectBuckets::new([[2, 4], [4, 2]]).unwrap();
    let mut batches = (ImageFolder::unlabelled(&folder).unwrap().pipeline())
        .try_map(move |(photo, _)| {
            let header = Decoder::new().header(&photo)?;
            feedrail::ok((buckets.nearest(header.height, header.width), photo))
        })
        .batch_by_key(2, |sample| sample.0)
        .try_par_map_each(|([height, width], photo), rng| {
            Transform::cover(height, width).apply::<u8>(&photo, rng)
        })
        .collate();
    let (good, error) = until_error(&mut batches);
    assert_eq!(good[0].shape(), [2, 3, 2, 4]);
    assert_mentions(&error, &["sample 3", "3.pbm"]);

    let planned = BatchedDataset::by_key(numbers(2), [0, 0], 2).unwrap();
    let failed = planned
        .pipeline()
        .try_par_map_each(|_, _| "x".parse::<u8>());
    assert_mentions(&error_of(failed), &["row 0 of the batch"]);
}
