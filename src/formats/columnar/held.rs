//! Rows that wait in a window, as the columns that they were read in.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_select::interleave::interleave_record_batch;
use arrow_select::take::take_record_batch;
use serde::de::DeserializeOwned;

use super::Fields;
use crate::error::{Result, unreadable};
use crate::formats::shards::{Held, RecordPlace, Unpacked};

pub struct HeldRows {
    batch: RecordBatch,
    /// The number in the file of the batch's first row and, once it is narrowed, of each row that
    /// is left, counted from there.
    first: u64,
    kept: Vec<u32>,
    fields: Arc<Fields>,
    /// Equal for batches that can be joined, and read with each other's `fields`.
    kind: u64,
    shares_memory: bool,
}

impl HeldRows {
    pub(super) fn new(
        batch: RecordBatch,
        first: u64,
        fields: Arc<Fields>,
        shares_memory: bool,
    ) -> Self {
        let mut kind = DefaultHasher::new();
        (batch.schema_ref().fields(), fields.kind).hash(&mut kind);
        Self {
            batch,
            first,
            kept: Vec::new(),
            fields,
            kind: kind.finish(),
            shares_memory,
        }
    }

    fn place(&self, row: u32) -> RecordPlace {
        RecordPlace::Row(self.first + u64::from(*self.kept.get(row as usize).unwrap_or(&row)))
    }

    /// A decoder costs as much as many rows. So the rows of each kind are first joined in one batch.
    pub(super) fn unpack<T: DeserializeOwned>(picks: &[(&Self, u32)], into: &mut Unpacked<T>) {
        let joined = join(picks);
        let rows = joined
            .batches
            .iter()
            .map(|(fields, batch)| fields.rows::<T>(batch));
        let mut rows = Vec::from_iter(rows);
        for (&(held, row), (batch, index)) in picks.iter().zip(joined.places) {
            let item = match &mut rows[batch] {
                Ok(row_at) => row_at(index),
                Err(error) => Err(unreadable(error.get_ref().to_string())),
            };
            into.push_back((held.place(row), item));
        }
    }
}

struct Joined<'a> {
    batches: Vec<(&'a Fields, RecordBatch)>,
    /// For each pick, the index of its batch, and its row there.
    places: Vec<(usize, usize)>,
}

fn join<'a>(picks: &[(&'a HeldRows, u32)]) -> Joined<'a> {
    let mut order = Vec::from_iter(0..picks.len());
    order.sort_by_key(|&pick| picks[pick].0.kind);
    let (mut batches, mut places) = (Vec::new(), vec![(0, 0); picks.len()]);
    for alike in order.chunk_by(|&a, &b| picks[a].0.kind == picks[b].0.kind) {
        let (mut sources, mut known) = (Vec::new(), HashMap::with_capacity(alike.len()));
        let source_of = |&pick: &usize| {
            let (held, row) = picks[pick];
            let source = known.entry(std::ptr::from_ref(held)).or_insert_with(|| {
                sources.push(&held.batch);
                sources.len() - 1
            });
            (*source, row as usize)
        };
        let rows = Vec::from_iter(alike.iter().map(source_of));
        let fields = &*picks[alike[0]].0.fields;
        // Columns cannot be joined if their dictionaries together outgrow the type of the keys.
        let is_worth_it = sources.len() > 1 && sources[0].num_columns() > 0;
        match is_worth_it.then(|| interleave_record_batch(&sources, &rows)) {
            Some(Ok(batch)) => {
                (alike.iter().enumerate())
                    .for_each(|(row, &pick)| places[pick] = (batches.len(), row));
                batches.push((fields, batch));
            }
            _ => {
                (alike.iter().zip(rows)).for_each(|(&pick, (source, row))| {
                    places[pick] = (batches.len() + source, row)
                });
                batches.extend(sources.into_iter().map(|source| (fields, source.clone())));
            }
        }
    }
    Joined { batches, places }
}

impl Held for HeldRows {
    fn count(&self) -> usize {
        self.batch.num_rows()
    }

    fn narrow(&mut self, rows: &mut [u32]) -> Result<()> {
        if self.batch.num_columns() > 0 && (self.shares_memory || 2 * rows.len() < self.count()) {
            self.kept = rows.to_vec();
            self.batch = take_record_batch(&self.batch, &UInt32Array::from(self.kept.clone()))
                .map_err(unreadable)?;
            (rows.iter_mut().zip(0..)).for_each(|(row, number)| *row = number);
        }
        Ok(())
    }
}
