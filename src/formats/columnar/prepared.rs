//! A batch that is kept, to take single rows from. Looking its types up costs as much as many rows.

use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::de::DeserializeOwned;

use super::Fields;
use crate::error::Result;
use crate::formats::fields::{Lessons, Rows};

self_cell::self_cell!(
    struct Cell {
        owner: (RecordBatch, Arc<Fields>),
        #[not_covariant]
        dependent: Rows,
    }
);

pub(in crate::formats) struct Prepared(Cell);

impl Prepared {
    pub(in crate::formats) fn new(batch: RecordBatch, fields: Arc<Fields>) -> Result<Self> {
        Cell::try_new((batch, fields), |(batch, fields)| fields.prepare(batch)).map(Self)
    }

    pub(in crate::formats) fn prefetch_offsets(&self, index: usize) {
        self.0
            .with_dependent(|_, rows| rows.prefetch_offsets(index));
    }

    pub(in crate::formats) fn prefetch(&self, index: usize) {
        self.0.with_dependent(|_, rows| rows.prefetch(index));
    }

    #[inline]
    pub(in crate::formats) fn row<T: DeserializeOwned>(&self, index: usize) -> Result<T> {
        self.row_with(index, &Lessons::default())
    }

    /// The same, with what the rows before it have shown about `T`.
    #[inline]
    pub(super) fn row_with<T: DeserializeOwned>(
        &self,
        index: usize,
        lessons: &Lessons,
    ) -> Result<T> {
        (self.0).with_dependent(|(_, fields), rows| fields.row(rows, index, lessons))
    }
}
