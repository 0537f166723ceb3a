//! The format whose records are slices of a table.

use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use super::column::Column;
use super::slice::{Slice, Slicer};
use crate::checkpoint::Part;
use crate::error::Result;
use crate::formats::shards::{FileOffset, Format, OpenFile, PageLength, Pick, Reader};

/// A format that can be read by columns.
#[diagnostic::on_unimplemented(
    message = "these files cannot be read as tensors",
    note = "`tensors` needs `Parquet::open(..)`, `Arrow::open(..)` or `Csv::open(..)`, with no type for the rows"
)]
pub trait Tabular: Format {
    type SliceReader: Reader<Item = Slice>;

    /// The size of a slice that is not shuffled, if it should be larger than usual.
    const ORDERED_SLICE_BYTES: Option<u64> = None;

    /// Tells the format which columns are selected, before it opens a file.
    fn expect(&mut self, _names: &mut dyn Iterator<Item = &String>) {}

    /// Describes a file's columns, unless it has no rows.
    fn schema(&self, open_file: OpenFile) -> Result<Option<Vec<Column>>>;

    fn open_slices(&self, open_file: OpenFile, slicer: &Arc<Slicer>) -> Result<Self::SliceReader>;
}

#[derive(Default)]
pub struct Slices<F> {
    pub(super) format: F,
    pub(super) slicer: Arc<Slicer>,
    /// About how much memory a row takes.
    pub(super) row_bytes: u64,
}

impl<F: Tabular> Format for Slices<F> {
    type Item = Slice;
    type Reader = F::SliceReader;

    const NAME: &str = F::NAME;
    const IS_SEQUENTIAL: bool = F::IS_SEQUENTIAL;
    const LOOKAHEAD: u64 = F::LOOKAHEAD;

    fn fits_name(path: &Path) -> bool {
        F::fits_name(path)
    }

    fn block_sizes(&self, files: usize) -> Option<RangeInclusive<u64>> {
        self.format.block_sizes(files)
    }

    fn can_be_cut(&self) -> bool {
        self.format.can_be_cut()
    }

    fn boundary(&self, open_file: OpenFile, bytes: Range<u64>) -> Result<Option<u64>> {
        self.format.boundary(open_file, bytes)
    }

    fn groups(&self, open_file: &OpenFile) -> Result<Vec<FileOffset>> {
        self.format.groups(open_file)
    }

    fn page_length(&self, open_file: &OpenFile) -> Result<Option<PageLength>> {
        self.format.page_length(open_file)
    }

    fn held_bytes(&self) -> Option<u64> {
        Some(self.row_bytes + size_of::<Pick>() as u64)
    }

    fn describe(&self, part: Part) -> Part {
        self.format
            .describe(part)
            .with("selection of columns", self.slicer.plan.identity())
            .with_some("empty rows", self.slicer.is_split.then_some("left out"))
    }

    fn open(&self, open_file: OpenFile) -> Result<F::SliceReader> {
        self.format.open_slices(open_file, &self.slicer)
    }
}
