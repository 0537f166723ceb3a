//! Records that have been found in a file, and wait to be decoded on any thread.

use std::collections::VecDeque;

use super::held::{Decode, Held, HeldBytes, HeldItems, Unpacked};
use super::record::Record;
use crate::error::Result;
use crate::tensor::prefetch::prefetch_all;

/// Some consecutive records of one block.
pub trait Frames: Send + 'static {
    type Item;
    type Held: Held;

    /// Whether decoding is worth a worker's time. If not, the consumer does it.
    const NEED_DECODING: bool = true;

    /// Whether a chunk ends after one call of `Reader::frame`, which adds enough.
    const HOLD_ONE: bool = false;

    /// How many records have been added, and about how much memory they take.
    fn size(&self) -> (usize, usize);

    /// Decodes the next record, or several. Returns `false` if none was left.
    fn decode_next(&mut self, into: &mut VecDeque<Record<Self::Item>>) -> bool;

    /// Turns the records, if there are any, into a form that gives them in any order.
    fn hold(self) -> Result<Option<Self::Held>>;

    /// Decodes the given records, each at most once, in the given order.
    fn unpack(picks: &[(&Self::Held, u32)], into: &mut Unpacked<Self::Item>);
}

/// Records that are runs of bytes.
pub struct ByteFrames<D: Decode> {
    decoder: D,
    scratch: D::Scratch,
    /// The records, end to end. A reader appends to it, and then calls `push`.
    pub(in crate::formats) bytes: Vec<u8>,
    /// Each record's length, or what is known to be wrong with it.
    records: VecDeque<Record<usize>>,
    /// How many of the bytes have been decoded.
    decoded: usize,
}

impl<D: Decode> ByteFrames<D> {
    pub(in crate::formats) fn new(decoder: D, bytes: usize) -> Self {
        Self {
            decoder,
            scratch: D::Scratch::default(),
            bytes: Vec::with_capacity(bytes),
            records: VecDeque::with_capacity(bytes / 256),
            decoded: 0,
        }
    }

    /// Adds the record that a reader has found, if it found one, and returns whether it did.
    #[inline]
    pub(in crate::formats) fn push(&mut self, record: Option<Record<usize>>) -> bool {
        record
            .map(|record| self.records.push_back(record))
            .is_some()
    }
}

impl<D: Decode> Frames for ByteFrames<D> {
    type Item = D::Item;
    type Held = HeldBytes<D>;

    const NEED_DECODING: bool = !D::IS_TRIVIAL;

    #[inline]
    fn size(&self) -> (usize, usize) {
        (self.records.len(), self.bytes.len())
    }

    #[inline]
    fn decode_next(&mut self, into: &mut VecDeque<Record<D::Item>>) -> bool {
        let Some(Record { item, at, after }) = self.records.pop_front() else {
            return false;
        };
        let item = item.and_then(|len| {
            self.decoded += len;
            // Another core may have read the bytes, so ask for about the next record's.
            let rest = &self.bytes[self.decoded..];
            prefetch_all(&rest[..len.min(rest.len())]);
            let record = &self.bytes[self.decoded - len..self.decoded];
            self.decoder.decode(record, &mut self.scratch)
        });
        into.push_back(Record { item, at, after });
        true
    }

    fn hold(self) -> Result<Option<HeldBytes<D>>> {
        Ok(HeldBytes::new(self.decoder, &self.bytes, self.records))
    }

    #[inline]
    fn unpack(picks: &[(&HeldBytes<D>, u32)], into: &mut Unpacked<D::Item>) {
        HeldBytes::unpack(picks, into);
    }
}

/// Records that were whole once they had been found.
pub struct Finished<T> {
    pub(in crate::formats) records: VecDeque<Record<T>>,
    pub(in crate::formats) bytes: usize,
}

impl<T: Send + 'static> Frames for Finished<T> {
    type Item = T;
    type Held = HeldItems<T>;

    const NEED_DECODING: bool = false;

    fn size(&self) -> (usize, usize) {
        (self.records.len(), self.bytes)
    }

    fn decode_next(&mut self, into: &mut VecDeque<Record<T>>) -> bool {
        let had_any = !self.records.is_empty();
        into.append(&mut self.records);
        had_any
    }

    fn hold(self) -> Result<Option<HeldItems<T>>> {
        Ok(HeldItems::new(self.records))
    }

    fn unpack(picks: &[(&HeldItems<T>, u32)], into: &mut Unpacked<T>) {
        into.extend(picks.iter().map(|&(held, row)| held.take(row)));
    }
}
