//! Opens a decoder on the chosen columns of one row group.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::arrow::{
    ARROW_SCHEMA_META_KEY, FieldLevels, ProjectionMask, parquet_to_arrow_field_levels,
};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::faults::damaged;
use super::footer::Footer;
use super::guard::BatchGuard;
use super::leaves::Leaves;
use super::pages::Pages;
use crate::error::Result;
use crate::formats::shards::{Access, OpenFile};
use crate::tensor::Buffers;

/// The chosen columns of one file.
pub(super) struct Columns {
    /// The leaves below the chosen columns.
    pub(super) leaves: Leaves,
    levels: FieldLevels,
}

impl Columns {
    /// `chosen` has the indices of top-level columns.
    pub(super) fn new(
        open_file: &OpenFile,
        footer: &Footer,
        chosen: impl IntoIterator<Item = usize>,
        buffers: &Buffers,
    ) -> Result<Self> {
        let schema = footer.arrow.parquet_schema();
        let mask = ProjectionMask::roots(schema, chosen);
        let leaves = (0..schema.num_columns()).filter(|&leaf| mask.leaf_included(leaf));
        let leaves = leaves.collect();
        // A writer may have stored the Arrow types that it meant.
        let pairs = footer.arrow.metadata().file_metadata().key_value_metadata();
        let has_types = (pairs.into_iter().flatten()).any(|pair| pair.key == ARROW_SCHEMA_META_KEY);
        let fields = footer.arrow.schema().fields();
        // Rows that are kept for long must not keep their pages.
        let is_passing = matches!(open_file.access, Access::Streamed) && !open_file.low_memory;
        let views = is_passing.then(|| with_views(fields)).flatten();
        let types = views.as_ref().or(has_types.then_some(fields));
        Ok(Self {
            leaves: Leaves::new(open_file, footer, leaves, buffers),
            levels: parquet_to_arrow_field_levels(schema, mask, types).map_err(damaged)?,
        })
    }

    /// Opens a decoder that skips the group's first `skip` rows, and then gives every row that the
    /// pages hold, whatever the footer says, unless the block ends before.
    pub(super) fn decoder(
        &self,
        group: usize,
        skip: u64,
        guard: &Arc<BatchGuard>,
    ) -> Result<ParquetRecordBatchReader> {
        let pages = self.leaves.pages(group, skip, || guard.clone())?;
        let opened = OpenGroup {
            footer: &self.leaves.footer,
            group,
            pages: RefCell::new(self.leaves.indices.iter().copied().zip(pages).collect()),
        };
        let end = self.leaves.end_in(group);
        let selection = (skip > 0 || end.is_some()).then(|| {
            let rest = RowSelector::select(end.map_or(usize::MAX / 4, |end| (end - skip) as usize));
            vec![RowSelector::skip(skip as usize), rest].into()
        });
        ParquetRecordBatchReader::try_new_with_row_groups(
            &self.levels,
            &opened,
            guard.rows,
            selection,
        )
        .map_err(damaged)
    }
}

/// `fields`, with their texts as views into the pages, which saves a copy. It is `None` if there is no text.
fn with_views(fields: &Fields) -> Option<Fields> {
    let is_text =
        |field: &FieldRef| matches!(field.data_type(), DataType::Utf8 | DataType::LargeUtf8);
    let retype = |field: &FieldRef| match is_text(field) {
        true => Arc::new(Field::clone(field).with_data_type(DataType::Utf8View)),
        false => field.clone(),
    };
    (fields.iter().any(is_text)).then(|| fields.iter().map(retype).collect())
}

/// Hands each leaf's pages to the decoder as it is built.
struct OpenGroup<'a> {
    footer: &'a ParquetMetaData,
    group: usize,
    pages: RefCell<HashMap<usize, Pages>>,
}

impl RowGroups for OpenGroup<'_> {
    fn num_rows(&self) -> usize {
        self.footer.row_group(self.group).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(self.pages.borrow_mut().remove(&leaf))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.footer.row_group(self.group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.footer
    }
}

struct OneChunk(Option<Pages>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

impl PageIterator for OneChunk {}
