//! Records that wait in a window, from which they are taken in any order and on any thread.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, PoisonError};

use super::record::{Record, RecordPlace};
use crate::error::{Error, Result, bad_sample};
use crate::tensor::leftovers::{self, Block};
use crate::tensor::prefetch::{prefetch, prefetch_all};

/// Decoded records, each with where a person would look for it.
pub type Unpacked<T> = VecDeque<(RecordPlace, Result<T>)>;

/// Some consecutive records of one file.
pub trait Held: Any + Send + Sync {
    fn count(&self) -> usize;

    /// Says that only `rows` will be taken. It may free the others, and then numbers `rows` anew.
    fn narrow(&mut self, _rows: &mut [u32]) -> Result<()> {
        Ok(())
    }
}

/// Turns one record's bytes into an item.
pub trait Decode: Send + Sync + 'static {
    type Item;
    /// Memory that is reused from one record to the next.
    type Scratch: Default + Send;

    /// Whether it costs the consumer less than freeing an item that a worker has allocated.
    const IS_TRIVIAL: bool = false;

    fn decode(&self, record: &[u8], scratch: &mut Self::Scratch) -> Result<Self::Item>;
}

/// What is wrong with some of a window's records, by their numbers. Each error is taken once.
#[derive(Default)]
pub(in crate::formats) struct Faults(Option<Box<Mutex<HashMap<u32, Error>>>>);

impl Faults {
    pub(in crate::formats) fn add(&mut self, row: usize, error: Error) {
        let faults = self.0.get_or_insert_default().get_mut();
        (faults.unwrap_or_else(PoisonError::into_inner)).insert(row as u32, error);
    }

    pub(in crate::formats) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub(in crate::formats) fn take(&self, row: u32) -> Option<Error> {
        let faults = self.0.as_ref()?.lock();
        faults.unwrap_or_else(PoisonError::into_inner).remove(&row)
    }
}

/// Records that are runs of bytes.
pub struct HeldBytes<D> {
    decoder: D,
    /// The next window takes it over, and so need not fault its memory in.
    bytes: Block,
    /// Where each record starts, and the number in its place. One more entry has the last one's end.
    starts: Vec<(usize, u64)>,
    /// The first record's place, from which the others differ only in their numbers.
    first: RecordPlace,
    faults: Faults,
}

impl<D: Decode> HeldBytes<D> {
    /// `records` has the length of each record in `bytes`.
    pub(super) fn new(decoder: D, bytes: &[u8], records: VecDeque<Record<usize>>) -> Option<Self> {
        let first = records.front()?.at.clone();
        let (mut starts, mut start) = (Vec::with_capacity(records.len() + 1), 0);
        let mut faults = Faults::default();
        for (row, record) in records.into_iter().enumerate() {
            starts.push((start, record.at.number().unwrap_or(0)));
            match record.item {
                Ok(len) => start += len,
                Err(error) => faults.add(row, error),
            }
        }
        starts.push((start, 0));
        let words = leftovers::rounded(bytes.len()).div_ceil(size_of::<u64>());
        let mut block = leftovers::block(words).expect("there is memory for a window");
        bytemuck::cast_slice_mut(&mut block)[..bytes.len()].copy_from_slice(bytes);
        Some(Self {
            decoder,
            bytes: block,
            starts,
            first,
            faults,
        })
    }

    #[inline]
    fn record(&self, row: u32) -> &[u8] {
        &bytemuck::cast_slice(&self.bytes)
            [self.starts[row as usize].0..self.starts[row as usize + 1].0]
    }

    #[inline]
    pub(super) fn unpack(picks: &[(&Self, u32)], into: &mut Unpacked<D::Item>) {
        let mut scratch = D::Scratch::default();
        for (index, &(held, row)) in picks.iter().enumerate() {
            // Shuffled records lie all over a window, which no cache holds.
            if let Some(&(later, row)) = picks.get(index + 8) {
                prefetch(later.starts.as_ptr().wrapping_add(row as usize));
            }
            if let Some(&(later, row)) = picks.get(index + 4) {
                prefetch_all(later.record(row));
            }
            let item = match held.faults.take(row) {
                Some(error) => Err(error),
                None => held.decoder.decode(held.record(row), &mut scratch),
            };
            into.push_back((held.first.with_number(held.starts[row as usize].1), item));
        }
    }
}

impl<D> Drop for HeldBytes<D> {
    fn drop(&mut self) {
        leftovers::leave(std::mem::take(&mut self.bytes));
    }
}

impl<D: Decode> Held for HeldBytes<D> {
    fn count(&self) -> usize {
        self.starts.len() - 1
    }
}

/// Records that were whole once they had been found. Each is freed as it is taken.
pub struct HeldItems<T>(Vec<(RecordPlace, Mutex<Option<Result<T>>>)>);

impl<T> HeldItems<T> {
    pub(super) fn new(records: VecDeque<Record<T>>) -> Option<Self> {
        let slot = |record: Record<T>| (record.at, Mutex::new(Some(record.item)));
        (!records.is_empty()).then(|| Self(records.into_iter().map(slot).collect()))
    }

    pub(super) fn take(&self, row: u32) -> (RecordPlace, Result<T>) {
        let (at, slot) = &self.0[row as usize];
        let item = slot.lock().unwrap_or_else(PoisonError::into_inner).take();
        let gone = || Err(bad_sample("the record has been taken already"));
        (at.clone(), item.unwrap_or_else(gone))
    }
}

impl<T: Send + 'static> Held for HeldItems<T> {
    fn count(&self) -> usize {
        self.0.len()
    }
}
