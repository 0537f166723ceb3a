//! Records that have been found in a file, and wait to be decoded on any thread.

use std::collections::VecDeque;

use super::record::Record;
use crate::error::Result;

/// Some consecutive records of one block.
pub trait Frames: Send + 'static {
    type Item;

    /// Whether decoding is worth a worker's time. If not, the consumer does it.
    const NEED_DECODING: bool = true;

    /// Whether a chunk ends after one call of `Reader::frame`, which adds enough.
    const HOLD_ONE: bool = false;

    /// How many records have been added, and about how much memory they take.
    fn size(&self) -> (usize, usize);

    /// Decodes the next record, or several. Returns `false` if none was left.
    fn decode_next(&mut self, into: &mut VecDeque<Record<Self::Item>>) -> bool;
}

/// Turns one record's bytes into an item.
pub trait Decode: Send + 'static {
    type Item;

    /// Whether it costs the consumer less than freeing an item that a worker has allocated.
    const IS_TRIVIAL: bool = false;

    fn decode(&mut self, record: &[u8]) -> Result<Self::Item>;
}

/// Records that are runs of bytes.
pub struct ByteFrames<D> {
    pub(in crate::formats) decoder: D,
    /// The records, end to end. A reader appends to it, and then calls `push`.
    pub(in crate::formats) bytes: Vec<u8>,
    /// Each record's length, or what is known to be wrong with it.
    records: VecDeque<Record<usize>>,
    /// How many of the bytes have been decoded.
    decoded: usize,
}

impl<D> ByteFrames<D> {
    pub(in crate::formats) fn new(decoder: D, bytes: usize) -> Self {
        Self {
            decoder,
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
            self.decoder
                .decode(&self.bytes[self.decoded - len..self.decoded])
        });
        into.push_back(Record { item, at, after });
        true
    }
}

/// Records that were whole once they had been found.
pub struct Finished<T> {
    pub(in crate::formats) records: VecDeque<Record<T>>,
    pub(in crate::formats) bytes: usize,
}

impl<T: Send + 'static> Frames for Finished<T> {
    type Item = T;

    const NEED_DECODING: bool = false;

    fn size(&self) -> (usize, usize) {
        (self.records.len(), self.bytes)
    }

    fn decode_next(&mut self, into: &mut VecDeque<Record<T>>) -> bool {
        let had_any = !self.records.is_empty();
        into.append(&mut self.records);
        had_any
    }
}
