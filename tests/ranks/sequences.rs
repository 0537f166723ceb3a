//! Packing, and batching by a token budget.

use feedrail::prelude::*;
use feedrail::{Packed, Padded, Rng};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

/// Document `d` counts up from `100 * d + 1`.
fn documents(lens: &[u32]) -> InMemory<Vec<u32>> {
    (0..)
        .zip(lens)
        .map(|(d, len)| (1..=*len).map(|n| 100 * d + n).collect())
        .collect()
}

const LENS: [u32; 12] = [3, 0, 5, 13, 1, 1, 0, 0, 0, 4, 2, 7];

fn real_tokens(rows: &[Packed<u32>], len: usize) -> Vec<u32> {
    let real = |row: &Packed<u32>| {
        let (real, padding) = row.tokens().split_at(row.lengths().iter().sum());
        assert!(row.tokens().len() == len && padding.iter().all(|&token| token == 0));
        real.to_vec()
    };
    rows.iter().flat_map(real).collect()
}

#[test]
fn joined_rows_lose_no_token_at_any_checkpoint() {
    let source = || documents(&LENS).shuffle().epochs(2).pipeline();
    let spoilt = || source().try_map(|ids| if ids.len() == 1 { Err("bad") } else { Ok(ids) });
    for len in [1, 4, 5, 36, 99] {
        let rows = assert_resumes_everywhere(|| source().prefetch(3).pack(len, 0));
        assert_eq!(real_tokens(&rows, len), all(source()).concat());
        assert_eq!(rows.len(), 2 * 36usize.div_ceil(len));
        let rows = assert_resumes_everywhere(|| spoilt().pack(len, 0).skip_errors(4));
        assert_eq!(
            real_tokens(&rows, len),
            all(spoilt().skip_errors(4)).concat()
        );
    }
    let draws = all(source()
        .pack(2, 0)
        .with_rng()
        .map(|(_, mut rng)| rng.next_u64()));
    assert_eq!(
        std::collections::HashSet::<&u64>::from_iter(&draws).len(),
        draws.len()
    );
}

#[test]
fn whole_documents_stay_whole_unless_they_are_longer_than_a_row() {
    for group in [1, 3, 99] {
        let rows = assert_resumes_everywhere(|| {
            documents(&LENS)
                .epochs(2)
                .pipeline()
                .pack_whole(7, 0)
                .group_size(group)
        });
        let (mut tokens, mut expected) = (
            real_tokens(&rows, 7),
            all(documents(&LENS).epochs(2).pipeline()).concat(),
        );
        let mut lens = Vec::from_iter(
            rows[..rows.len() / 2]
                .iter()
                .flat_map(Packed::lengths)
                .copied(),
        );
        tokens.sort();
        expected.sort();
        lens.sort();
        assert_eq!((tokens, lens), (expected, vec![1, 1, 2, 3, 4, 5, 6, 7, 7]));
    }
}

#[test]
fn best_fit_wastes_under_two_percent() {
    let shapes: [fn(&mut Rng) -> f64; 3] = [
        |rng| rng.range(1.0..1000.0),
        |rng| -500.0 * (1.0 - rng.f64()).ln(),
        |rng| (rng.normal() + 5.715).exp(),
    ];
    for shape in shapes {
        let mut rng = Rng::new(1);
        let lens = Vec::from_iter((0..20_000).map(|_| shape(&mut rng) as usize));
        let total: usize = lens.iter().sum();
        assert!((total / lens.len()).abs_diff(500) < 15);
        let rows = all(InMemory::new(lens)
            .pipeline()
            .map(|len| vec![1u8; len])
            .pack_whole(2048, 0)
            .map(drop))
        .len();
        let waste = 1.0 - total as f64 / (rows * 2048) as f64;
        println!("waste {waste:.4}");
        assert!(waste < 0.02, "{waste}");
    }
}

#[test]
fn batches_keep_to_their_budget_in_buckets() {
    let padded = || {
        documents(&LENS)
            .epochs(2)
            .pipeline()
            .map(|ids| Padded::new(ids, 0).multiple_of(2))
    };
    let batches = assert_resumes_everywhere(|| {
        padded()
            .batch_by_tokens(12, Padded::padded_len)
            .group_size(8)
            .collate()
    });
    let mut tokens: Vec<u32> = Vec::new();
    for (ids, mask) in batches {
        assert!((ids.len() <= 12 || ids.shape() == [1, 14]) && ids.shape()[1] % 2 == 0);
        assert!(
            ids.iter()
                .zip(mask.iter())
                .all(|(&id, &is_real)| (id > 0) == (is_real == 1))
        );
        tokens.extend(ids.iter().filter(|&&id| id > 0));
    }
    let mut expected: Vec<u32> = all(documents(&LENS).epochs(2).pipeline()).concat();
    tokens.sort();
    expected.sort();
    assert_eq!(expected, tokens);
}

#[test]
fn sizes_of_zero_are_refused() {
    let source = || documents(&LENS).pipeline();
    assert_mentions(&error_of(source().pack(0, 0)), &["row"]);
    assert_mentions(&error_of(source().pack_whole(0, 0)), &["row"]);
    assert_mentions(
        &error_of(source().pack_whole(1, 0).group_size(0)),
        &["group"],
    );
    assert_mentions(
        &error_of(source().batch_by_tokens(0, Vec::len)),
        &["budget"],
    );
}

#[test]
fn rows_are_padded_along_the_first_dimension() {
    let frames = |len: usize, width: usize| {
        let values = Tensor::from_vec(Vec::from_iter(1..=(len * width) as i32), &[len, width]);
        feedrail::PaddedRows::new(values.unwrap(), -1)
    };
    let collate = |samples: Vec<_>| samples.into_iter().pipeline().batch(3).collate();
    let (values, lengths) = all(collate(vec![
        frames(1, 2),
        frames(0, 2),
        frames(2, 2).multiple_of(3),
    ]))
    .remove(0);
    assert_eq!(
        (values.shape(), &*lengths),
        (&[3, 3, 2][..], &[1, 0, 2][..])
    );
    assert!(
        values
            .rows()
            .eq([[1, 2, -1, -1, -1, -1], [-1; 6], [1, 2, 3, 4, -1, -1]])
    );
    assert_eq!(all(collate(vec![frames(0, 4); 2]))[0].0.shape(), [2, 0, 4]);
    assert_mentions(
        &error_of(collate(vec![frames(1, 2), frames(2, 3)])),
        &["sample 1", "[2, 3]"],
    );
}
