//! Packs whole documents by best fit, longest first.

use std::collections::BTreeSet;

use super::Packed;
use crate::checkpoint::Part;
use crate::protocol::Tag;
use crate::rng::Purpose;
use crate::stages::Arrange;
use crate::tensor::Element;

#[derive(Clone)]
pub struct BestFit<T> {
    pub(super) len: usize,
    pub(super) pad: T,
}

impl<T: Element> Arrange<Vec<T>> for BestFit<T> {
    type Out = Packed<T>;

    const NAME: &str = "pack_whole";

    fn describe(&self, part: Part) -> Part {
        part.with("row length", self.len)
    }

    fn arrange(&self, group: &mut Vec<(Tag, Vec<T>)>, rows: &mut Vec<(Tag, Packed<T>)>) {
        let pieces = group.iter().flat_map(|(tag, document)| {
            document
                .chunks(self.len)
                .zip(0..)
                .map(move |(piece, n)| (piece, tag, n))
        });
        let mut pieces = Vec::from_iter(pieces);
        pieces.sort_by_key(|(piece, ..)| std::cmp::Reverse(piece.len()));
        // Each row's free space, and its index.
        let mut gaps = BTreeSet::new();
        for (piece, tag, n) in pieces {
            let (gap, row) = gaps
                .range((piece.len(), 0)..)
                .next()
                .copied()
                .unwrap_or_else(|| {
                    rows.push((
                        tag.rekeyed(Purpose::Group.key(tag.key, n)),
                        Packed::with_capacity(self.len),
                    ));
                    (self.len, rows.len() - 1)
                });
            gaps.remove(&(gap, row));
            gaps.insert((gap - piece.len(), row));
            rows[row].1.push(piece);
        }
        rows.iter_mut()
            .for_each(|(_, row)| row.tokens.resize(self.len, self.pad));
        group.clear();
    }
}
