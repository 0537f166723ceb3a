use bytes::Bytes;
use feedrail::prelude::*;
use feedrail::{Buffers, ErrorKind};

use crate::common::*;

fn stack<T: Collate>(samples: &[T]) -> feedrail::Result<T::Batch> {
    T::collate(samples.iter(), &Buffers::new())
}

fn tensor<T: feedrail::Element>(values: &[T], shape: &[usize]) -> Tensor<T> {
    Tensor::from_vec(values.to_vec(), shape).unwrap()
}

#[test]
fn every_kind_of_sample_stacks() {
    assert_eq!(stack(&[1.5f64, 2.5]).unwrap(), tensor(&[1.5, 2.5], &[2]));
    assert_eq!(stack(&[[true, false]]).unwrap(), tensor(&[1u8, 0], &[1, 2]));
    let nested = [vec![[1i16, 2], [3, 4]], vec![[5, 6], [7, 8]]];
    assert_eq!(
        stack(&nested).unwrap(),
        tensor(&[1, 2, 3, 4, 5, 6, 7, 8], &[2, 2, 2])
    );
    assert_eq!(
        stack(&[tensor(&[1u8, 2], &[2, 1])]).unwrap(),
        tensor(&[1, 2], &[1, 2, 1])
    );
    assert_eq!(
        stack(&[Vec::<u8>::new(), Vec::new()]).unwrap().shape(),
        [2, 0]
    );
    assert_eq!(stack::<[u8; 3]>(&[]).unwrap().shape(), [0, 3]);

    let (names, (blobs, labels)) = stack(&[("a".to_owned(), (Bytes::from("b"), 3u8))]).unwrap();
    assert_eq!(
        (names[0].as_str(), &blobs[0][..], labels[0]),
        ("a", &b"b"[..], 3)
    );
}

#[test]
fn a_ragged_batch_names_the_sample_and_cannot_be_skipped() {
    let rows =
        || InMemory::from_iter((0..12).map(|n| (0u8, vec![0f32; if n == 6 { 2 } else { 3 }])));
    for error in [
        error_of(rows().pipeline().batch(4).collate().skip_errors(9)),
        error_of(rows().pipeline().batch(4).boxed().collate()),
        error_of(rows().in_order().batches(4).skip_errors(9)),
    ] {
        assert_eq!(error.kind(), ErrorKind::BadBatch);
        assert_mentions(&error, &["sample 6", "shape [2]", "row 0 has [3]"]);
    }
}

#[test]
fn raggedness_is_found_at_any_depth() {
    assert_mentions(
        &stack(&[vec![vec![1u8], vec![2, 3]]]).unwrap_err(),
        &["different lengths"],
    );
    let turned = [tensor(&[1u8, 2], &[2, 1]), tensor(&[1, 2], &[1, 2])];
    assert_mentions(&stack(&turned).unwrap_err(), &["[1, 2]", "[2, 1]"]);
}

#[test]
fn a_dropped_batch_is_reused_and_a_kept_one_is_not() {
    let mut batches = numbers(4000).pipeline().batch(4).collate();
    let address = take(&mut batches, 1)[0].as_ptr();
    let kept = drain(&mut batches);
    assert_eq!(kept[0].as_ptr(), address);
    assert!(kept.into_iter().flat_map(Tensor::into_vec).eq(4..4000));
}

#[test]
fn impossible_shapes_are_errors() {
    assert_mentions(
        &Tensor::from_vec(vec![1u8; 5], &[2, 3]).unwrap_err(),
        &["5 values", "[2, 3]"],
    );
    assert!(
        Tensor::from(vec![1u8; 6])
            .reshape(&[usize::MAX, 2])
            .is_err()
    );
    assert_mentions(
        &Buffers::new()
            .tensor::<f32>(&[1 << 30, 1 << 30])
            .unwrap_err(),
        &["out of memory"],
    );
}

#[test]
fn a_ragged_sample_is_named_across_other_stages() {
    let rows = InMemory::from_iter((0..9).map(|index| vec![0u8; 2 + usize::from(index == 7)]));
    let batches = rows
        .pipeline()
        .batch(3)
        .prefetch(2)
        .take(3)
        .par_map(|batch| batch);
    let error = error_of(batches.collate());
    assert_eq!(error.place().unwrap().index(), Some(7));
}

#[test]
fn rows_are_filled_in_place_again_after_a_sample_is_dropped() {
    let (skipped, filtered) = (|n| n == 7 || n == 301, |n| n == 150 || n == 151);
    let rows = numbers(403)
        .epochs(2)
        .pipeline()
        .par_fill(&[2], move |n, row: &mut [u64]| {
            row.fill(n);
            failing(skipped)(n).map(|n| (n, row.as_ptr().addr() as u64))
        })
        .depth(8)
        .skip_errors(4)
        .filter(move |(_, (n, _))| !filtered(*n));
    let mut seen = Vec::new();
    for (rows, (labels, addresses)) in all(rows.batch(5).collate()) {
        assert!(rows.rows().eq(labels.iter().map(|&n| [n; 2])));
        seen.extend_from_slice(&labels);
        if matches!(labels[0], 50..140 | 200..290 | 350..390) {
            assert_eq!(rows.as_ptr().addr() as u64, addresses[0], "{labels:?}");
        }
    }
    let kept = (0..403).filter(|&n| !skipped(n) && !filtered(n));
    assert!(seen.into_iter().eq(kept.clone().chain(kept)));
}
