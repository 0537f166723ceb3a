//! Makes the slices of one file, some of whose columns may stand in its path.

use std::sync::Arc;

use super::cast::{Cast, NULL};
use super::plan::{Column, Shape, Source};
use super::slice::{Slice, Slicer};
use super::words::Words;
use crate::error::{Error, Result};
use crate::formats::csv;
use crate::formats::folder::Partitions;
use crate::formats::shards::RecordPlace;
use crate::formats::spelling::Decimals;
use crate::io::DataFile;

/// A column of the plan that the file holds itself.
pub(in crate::formats) struct Stored {
    /// Its place in the file's schema.
    pub(in crate::formats) index: usize,
    pub(in crate::formats) cast: Cast,
    pub(in crate::formats) shape: Shape,
}

pub(in crate::formats) struct FileSlicer {
    slicer: Arc<Slicer>,
    pub(in crate::formats) stored: Vec<Stored>,
    /// The partitions, by their places in the plan. Each has a word, or else a reason for none.
    constants: Vec<(usize, Result<u64, String>)>,
}

impl Slicer {
    /// Finds the plan's columns in a file. One that has no rows needs no `schema`.
    pub(in crate::formats) fn for_file(
        self: &Arc<Self>,
        file: &DataFile,
        schema: Option<&[Column]>,
    ) -> Result<FileSlicer> {
        let (partitions, mut stored, mut constants) =
            (Partitions::of(file), Vec::new(), Vec::new());
        let sources = schema
            .map(|schema| self.plan.locate(schema, &partitions))
            .transpose()?;
        let columns = sources.into_iter().flatten().zip(self.plan.columns());
        for (place, (source, (_, output))) in columns.enumerate() {
            let (cast, shape) = (output.cast, output.shape);
            match source {
                Source::Stored(index) => stored.push(Stored { index, cast, shape }),
                Source::Partition(None) => {
                    constants.push((place, cast.null.ok_or(NULL.to_owned())))
                }
                Source::Partition(Some(text)) => {
                    constants.push((place, csv::word(text.as_bytes(), &cast, Decimals::Point)))
                }
            }
        }
        Ok(FileSlicer {
            slicer: self.clone(),
            stored,
            constants,
        })
    }
}

impl FileSlicer {
    /// About how many bytes of words a slice should have.
    pub(in crate::formats) fn slice_bytes(&self) -> usize {
        self.slicer.plan.slice_bytes as usize
    }

    pub(in crate::formats) fn is_split(&self) -> bool {
        self.slicer.is_split
    }

    /// How many rows a slice has, if the stored columns have so many values in each.
    pub(in crate::formats) fn rows_for(&self, values_per_row: u64) -> u64 {
        self.slicer
            .rows_for(values_per_row.saturating_add(self.constants.len() as u64))
    }

    /// Words for each stored column. They may hold those of an earlier slice.
    pub(in crate::formats) fn columns(&self) -> Vec<Words> {
        let mut columns = self.slicer.columns();
        for &(place, _) in self.constants.iter().rev() {
            columns.remove(place);
        }
        columns
    }

    /// Makes a slice of the stored `columns`. `faults` has the rows that are bad as a whole.
    pub(in crate::formats) fn assemble(
        &self,
        mut columns: Vec<Words>,
        rows: usize,
        faults: Vec<(usize, Error)>,
        place: impl Fn(usize) -> RecordPlace,
    ) -> Result<Slice> {
        for (index, word) in &self.constants {
            let cause = word.as_ref().err().into_iter();
            let column = Words {
                words: vec![*word.as_ref().unwrap_or(&0); rows],
                starts: Vec::new(),
                faults: cause
                    .flat_map(|cause| (0..rows).map(|row| (row, cause.clone())))
                    .collect(),
            };
            columns.insert(*index, column);
        }
        self.slicer.assemble(columns, rows, faults, place)
    }
}
