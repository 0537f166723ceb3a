use bytes::Bytes;
use feedrail::prelude::*;
use feedrail::{Buffers, ErrorKind};

use crate::common::*;

fn stack<T: Collate>(samples: &[T]) -> feedrail::Result<T::Batch> {
    // The pool hands out memory that holds an earlier batch's values.
    let buffers = Buffers::new();
    (0..64).for_each(|len| buffers.tensor::<u8>(&[len]).unwrap().fill(9));
    T::collate(samples.iter(), &buffers)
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

#[test]
fn options_keep_their_rows_and_come_with_a_mask() {
    let (values, mask) = stack(&[None, Some(vec![1u8, 2]), None]).unwrap();
    assert_eq!(
        (values.shape(), &*values),
        (&[3, 2][..], &[0, 0, 1, 2, 0, 0][..])
    );
    assert_eq!(*mask, [0, 1, 0]);
    let (values, mask) = stack(&[None::<[f32; 3]>; 2]).unwrap();
    assert_eq!((values.shape(), &*mask), (&[2, 3][..], &[0, 0][..]));
    let texts = [Some("a".to_owned()), None];
    assert_eq!(stack(&texts).unwrap(), texts);
    let error = stack(&[None, Some(vec![1u8]), Some(vec![])]).unwrap_err();
    assert_mentions(
        &error,
        &["row 2 of the batch has shape [0]", "row 1 has [1]"],
    );
}

#[test]
fn padding_may_be_on_the_left_and_to_a_multiple() {
    let ids = [vec![1u8], vec![2, 3, 4]];
    let left = |ids| feedrail::Padded::new(ids, 7).multiple_of(4).on_left();
    let (ids, mask) = stack(&ids.map(left)).unwrap();
    assert_eq!(*ids, [7, 7, 7, 1, 7, 2, 3, 4]);
    assert_eq!(*mask, [0, 0, 0, 1, 0, 1, 1, 1]);
    let left = |rows| feedrail::PaddedRows::from_arrays(rows, 0).on_left();
    let (rows, lengths) = stack(&[vec![[1u8, 2]], vec![[3, 4], [5, 6]]].map(left)).unwrap();
    assert_eq!(
        (&*rows, &*lengths),
        (&[0, 0, 1, 2, 3, 4, 5, 6][..], &[1, 2][..])
    );
}

#[test]
fn uneven_tensors_lie_end_to_end_and_are_scattered_by_samples() {
    use feedrail::JaggedRows;
    let samples = [vec![[1u8, 2]], vec![], vec![[3, 4], [5, 6]], vec![[7, 8]]];
    let batch = stack(&samples.map(JaggedRows::from_arrays)).unwrap();
    assert_eq!(
        (batch.values.shape(), &*batch.offsets),
        (&[4, 2][..], &[0, 1, 1, 3, 4][..])
    );
    assert_eq!((batch.row(1), batch.row(2)), (&[][..], &[3, 4, 5, 6][..]));
    let devices = [Device::host(), Device::host()];
    let parts = all(std::iter::once(batch).pipeline().scatter(&devices)).remove(0);
    assert_eq!(parts[1].values.shape(), [3, 2]);
    assert_eq!(**parts[1].offsets.host().unwrap(), [0, 2, 3]);

    let of_width =
        |width| JaggedRows::new(Tensor::from_vec(vec![0u8; width], &[1, width]).unwrap());
    assert_mentions(
        &stack(&[2, 3].map(of_width)).unwrap_err(),
        &["row 1", "[1, 3]"],
    );
}
