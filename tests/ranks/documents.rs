//! What packing carries along with the tokens.

use feedrail::prelude::*;
use feedrail::{Document, Packed, PackedBatch, TooLong};

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;

/// Document `d` counts up from `10 * d + 1`. Its odd tokens are learned, and each has half its id
/// as a value.
fn documents(lens: &[u32]) -> InMemory<Document<u32>> {
    let document = |(d, len): (u32, &u32)| {
        let tokens = Vec::from_iter((1..=*len).map(|n| 10 * d + n));
        let mask = tokens.iter().map(|id| id % 2 == 1).collect();
        let values = tokens.iter().map(|&id| id as f32 / 2.0).collect();
        let tagged = Document::new(tokens).with_tag(d.into());
        tagged.with_loss_mask(mask)?.with_values(values)
    };
    let documents = (0..).zip(lens).map(document);
    documents.collect::<feedrail::Result<_>>().unwrap()
}

fn one_batch(rows: Pipeline<impl Stage<Item = Packed<u32>>>) -> PackedBatch<Tensor<u32>> {
    all(rows.batch(99).collate()).remove(0)
}

#[test]
fn a_batch_has_each_tokens_mask_and_each_segments_end() {
    let rows = documents(&[3, 0, 6]).pipeline().pack(5, 0);
    let batch = one_batch(rows.when_too_long(TooLong::Split));
    assert_eq!(*batch.tokens, [1, 2, 3, 21, 22, 23, 24, 25, 26, 0]);
    assert_eq!(*batch.loss_mask, [0., 0., 1., 0., 0., 0., 0., 1., 0., 0.]);
    let no = -100;
    assert_eq!(*batch.labels, [no, no, 3, no, no, no, no, 25, no, no]);
    assert_eq!(*batch.positions, [0, 1, 2, 0, 1, 0, 1, 2, 3, 0]);
    let halves = Vec::from_iter(batch.tokens.iter().map(|&id| id as f32 / 2.0));
    assert_eq!((batch.values.len(), &*batch.values[0]), (1, &*halves));
    assert_eq!(*batch.cumulative_lengths, [0, 3, 5, 9, 10]);
    assert_eq!((&*batch.tags, batch.max_length), (&[0, 2, 2, -1][..], 4));
}

#[test]
fn plain_tokens_give_the_batch_that_bare_documents_do() {
    let tokens = || InMemory::new(vec![vec![1u32, 2, 3], vec![], vec![4; 6]]).pipeline();
    let plain = one_batch(tokens().pack(5, 0));
    assert_eq!(*plain.loss_mask, [0., 1., 1., 0., 1., 0., 1., 1., 1., 0.]);
    assert_eq!(*plain.lengths, [3, 2, 4, 0]);
    assert_eq!(*plain.cumulative_lengths, [0, 3, 5, 9, 10]);
    assert_eq!(*plain.tags, [0, 0, 0, -1]);
    assert_eq!(plain, one_batch(tokens().map(Document::new).pack(5, 0)));
    assert_eq!(
        one_batch(tokens().pack_whole(5, 0)),
        one_batch(tokens().map(Document::new).pack_whole(5, 0))
    );
}

#[test]
fn a_long_document_is_split_truncated_or_dropped_and_counted() {
    for (rule, kept) in [
        (
            TooLong::Split,
            &[1, 2, 11, 12, 13, 14, 15, 16, 21, 22, 23, 24][..],
        ),
        (TooLong::Truncate, &[1, 2, 11, 12, 13, 14, 21, 22, 23, 24]),
        (TooLong::Drop, &[1, 2, 21, 22, 23, 24]),
    ] {
        let build = || {
            let rows = documents(&[2, 6, 4]).pipeline().pack_whole(4, 0);
            rows.when_too_long(rule).group_size(2)
        };
        assert_resumes_everywhere(build);
        let batch = one_batch(build());
        let mut tokens = Vec::from_iter(batch.tokens.iter().copied().filter(|&id| id > 0));
        tokens.sort();
        assert_eq!(tokens, kept);
        let mut values = batch.tokens.iter().zip(batch.values[0].iter());
        assert!(values.all(|(&id, &value)| value == id as f32 / 2.0));

        let mut counted = build();
        drain(&mut counted);
        assert_eq!(counted.too_long(), 1);
    }
}

#[test]
fn each_part_of_a_scatter_counts_its_lengths_from_zero() {
    let rows = documents(&[3, 2, 1, 1]).pipeline().pack(4, 0);
    let rows = rows.when_too_long(TooLong::Split);
    let parts = feedrail::scatter(one_batch(rows), &[Device::host(), Device::host()]).unwrap();
    assert_eq!(**parts[0].cumulative_lengths.host().unwrap(), [0, 3, 4]);
    assert_eq!(
        **parts[1].cumulative_lengths.host().unwrap(),
        [0, 1, 2, 3, 4]
    );
    assert_eq!(**parts[1].lengths.host().unwrap(), [1, 1, 1]);
    assert_eq!(**parts[1].tags.host().unwrap(), [1, 2, 3, -1]);
}

#[test]
fn fixed_shapes_hold_for_every_batch_and_part_and_leave_checkpoints_alone() {
    let rows = || {
        let rows = documents(&[3, 2, 1, 1, 9]).pipeline().pack(4, 0);
        rows.when_too_long(TooLong::Split)
    };
    let mut fixed = rows().fixed_shapes(4).batch(2).collate();
    let first = take(&mut fixed, 1).remove(0);
    assert_eq!(*first.cumulative_lengths, [0, 3, 4, 4, 4, 4, 5, 6, 7, 8, 8]);
    let mut plain = rows().batch(2).collate();
    plain.restore(&fixed.checkpoint()).unwrap();
    let (second, expected) = (drain(&mut fixed).remove(0), drain(&mut plain).remove(0));
    assert_eq!(second.labels, expected.labels);
    assert_eq!(
        *second.cumulative_lengths,
        [0, 4, 4, 4, 4, 4, 8, 8, 8, 8, 8]
    );
    assert_eq!(*second.lengths, [4, 0, 0, 0, 4, 0, 0, 0]);
    assert_eq!((first.max_length, first.lengths.shape()), (4, &[2, 4][..]));

    let parts = feedrail::scatter(first, &[Device::host(), Device::host()]).unwrap();
    assert_eq!(**parts[0].tags.host().unwrap(), [0, 1, -1, -1, -1]);
    assert_eq!(**parts[1].tags.host().unwrap(), [1, 2, 3, 4, -1]);
    let ends = parts[1].cumulative_lengths.host().unwrap();
    assert_eq!(**ends, [0, 1, 2, 3, 4, 4]);

    let error = error_of(rows().fixed_shapes(3).skip_errors(9));
    assert_mentions(&error, &["a row has 4 sequences", "room for 3"]);
}

#[test]
fn a_row_that_only_fills_a_step_has_the_lists_of_values_too() {
    let rows = feedrail::PackedDataset::new(documents(&[3]), [3], 4, 0).unwrap();
    let batches = all(rows.global_batch(2).in_order().batches(1));
    let filler = batches.iter().find(|batch| batch.lengths.is_empty());
    assert_eq!(*filler.unwrap().values[0], [0.0; 4]);
}

#[test]
fn a_mask_of_another_length_is_refused() {
    let refusal = Document::new(vec![1u32; 3]).with_loss_mask(vec![true; 2]);
    assert_mentions(&refusal.unwrap_err(), &["3 tokens", "loss mask is 2"]);
}

#[cfg(feature = "formats")]
#[test]
fn a_step_names_the_file_and_line_of_each_of_its_documents() {
    let folder = tempfile::tempdir().unwrap();
    for file in 0..2 {
        let lines = String::from_iter((1..=40).map(|line| format!("{}\n", 100 * file + line)));
        std::fs::write(folder.path().join(format!("{file}.jsonl")), lines).unwrap();
    }
    let build = || {
        let lanes = feedrail::lanes(2, Rank::default(), |lane| {
            let lines = feedrail::formats::JsonLines::<u32>::open(folder.path())?;
            let source = ("only", lines.lane(lane).repeat().pipeline(), 1.0);
            let documents = feedrail::mix([source]).shuffle(7);
            feedrail::ok(documents.map(|n| vec![n; 1 + n as usize % 5]).pack(6, 0))
        });
        lanes.unwrap().batch(4).collate().prefetch(2)
    };
    let (mut first, mut second) = (build(), build().with_places());
    take(&mut first, 3);
    second.restore(&first.checkpoint()).unwrap();
    for (batch, places) in take(&mut second, 9) {
        let starts = batch.tokens.iter().zip(batch.positions.iter());
        let starts = starts.filter(|(_, position)| **position == 0);
        let expected = starts.map(|(id, _)| {
            let path = folder.path().join(format!("{}.jsonl", id / 100));
            (path, u64::from(id % 100))
        });
        let found = places
            .iter()
            .map(|place| (place.path().unwrap().to_owned(), place.line().unwrap()));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
    }
}
