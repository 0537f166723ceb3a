//! Arrow's columns as a source, for Parquet and Arrow files.
//!
//! `serde_arrow` cannot serve, as it has rules of its own: 1e300 is an infinite `f32`, a null struct
//! is whatever lies beneath it, and it knows no JSON or UUID.

mod arrays;
mod value;

use arrow_array::RecordBatch;
use serde::de::DeserializeOwned;

use super::field::Field;
use super::lessons::Lessons;
use super::outline::{Meaning, Outline};
use super::partitioned::filled;
use crate::error::{Result, bad_sample, unreadable};
use crate::formats::folder::Partitions;
use arrays::{Column, Struct, Values};
use value::Value;

/// The rows of a batch.
pub(in crate::formats) struct Rows<'a> {
    row: Column<'a>,
}

impl<'a> Rows<'a> {
    /// `outline` has a part for each of the batch's columns.
    pub(in crate::formats) fn new(batch: &'a RecordBatch, outline: &'a Outline) -> Result<Self> {
        let fields = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns = fields.zip(&outline.parts).map(|((field, array), outline)| {
            let column = Column::new(array, outline).ok_or_else(|| {
                let kind = match outline.meaning {
                    Some(Meaning::Int128) => "Int128".to_owned(),
                    _ => field.data_type().to_string(),
                };
                unreadable(format!(
                    "the column {:?} has the type {kind}, which cannot be read; leave it out",
                    outline.name
                ))
            })?;
            Ok((&**field.name(), column))
        });
        let row = Column {
            nulls: None,
            classes: None,
            values: Values::Struct(Struct::new(columns.collect::<Result<_>>()?)),
        };
        Ok(Self { row })
    }

    pub(in crate::formats) fn prefetch_offsets(&self, index: usize) {
        self.row.prefetch_offsets(index);
    }

    pub(in crate::formats) fn prefetch(&self, index: usize) {
        self.row.prefetch(index..index + 1);
    }

    /// Reads a row. A field with no column would fail every row, so that is fatal, and its error
    /// lists `all_columns`.
    #[inline]
    pub(in crate::formats) fn get<T: DeserializeOwned>(
        &self,
        index: usize,
        partitions: &Partitions,
        listed: Option<&[String]>,
        all_columns: &[String],
        lessons: &Lessons,
    ) -> Result<T> {
        let row = Value {
            column: &self.row,
            index,
            lessons,
        };
        let read = lessons.settle(|| filled(Field(row), partitions, listed, lessons));
        read.map_err(
            |misfit| match (misfit.explain("column"), misfit.is_missing_field()) {
                (cause, true) => unreadable(format!("{cause}; the columns are {all_columns:?}")),
                (cause, false) => bad_sample(cause),
            },
        )
    }
}
