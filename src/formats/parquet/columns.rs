//! Opens a decoder on the chosen columns of one row group.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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
use super::group_decoder::GroupDecoder;
use super::guard::BatchGuard;
use super::leaves::Leaves;
use super::number_lists::ListColumn;
use super::pages::Pages;
use crate::error::Result;
use crate::formats::shards::{Access, OpenFile};
use crate::tensor::Buffers;

/// The chosen columns of one file.
pub(super) struct Columns {
    /// The leaves below the chosen columns.
    pub(super) leaves: Leaves,
    /// How the `parquet` crate decodes all of them.
    all: FieldLevels,
    /// It is set while there are lists of numbers that are decoded apart.
    apart: Option<Apart>,
    has_unusual_lists: Arc<AtomicBool>,
}

struct Apart {
    /// Each stands behind its place among the chosen columns, and its leaf.
    lists: Vec<(usize, usize, ListColumn)>,
    /// How the crate decodes the other columns.
    others: FieldLevels,
}

impl Columns {
    /// `chosen` has the indices of top-level columns, in order.
    pub(super) fn new(
        open_file: &OpenFile,
        footer: &Footer,
        chosen: &[usize],
        buffers: &Buffers,
        has_unusual_lists: &Arc<AtomicBool>,
    ) -> Result<Self> {
        let schema = footer.arrow.parquet_schema();
        // A writer may have stored the Arrow types that it meant.
        let pairs = footer.arrow.metadata().file_metadata().key_value_metadata();
        let has_types = (pairs.into_iter().flatten()).any(|pair| pair.key == ARROW_SCHEMA_META_KEY);
        let fields = footer.arrow.schema().fields();
        // Rows that are kept for long must not keep their pages.
        let is_passing = matches!(open_file.access, Access::Streamed) && !open_file.low_memory;
        let views = is_passing.then(|| with_views(fields)).flatten();
        let types = views.as_ref().or(has_types.then_some(fields));
        let levels = |leaves: &[usize]| {
            let mask = ProjectionMask::leaves(schema, leaves.iter().copied());
            parquet_to_arrow_field_levels(schema, mask, types).map_err(damaged)
        };

        // A group with no leaf has no field, and so puts the later ones out of step.
        let reads_lists = !has_unusual_lists.load(Relaxed)
            && fields.len() == schema.root_schema().get_fields().len();
        let mut groups = footer.arrow.metadata().row_groups().iter();
        let first_group = groups.find(|group| reads_lists && group.num_rows() > 0);
        let (mut leaves, mut lists, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for leaf in 0..schema.num_columns() {
            let root = schema.get_column_root_idx(leaf);
            let Ok(place) = chosen.binary_search(&root) else {
                continue;
            };
            leaves.push(leaf);
            match first_group.and_then(|group| ListColumn::of(&fields[root], group.column(leaf))) {
                Some(column) => lists.push((place, leaf, column)),
                None => others.push(leaf),
            }
        }
        let others = (!lists.is_empty()).then(|| levels(&others)).transpose()?;
        Ok(Self {
            all: levels(&leaves)?,
            apart: others.map(|others| Apart { lists, others }),
            has_unusual_lists: has_unusual_lists.clone(),
            leaves: Leaves::new(open_file, footer, leaves, buffers),
        })
    }

    /// Leaves every column to the `parquet` crate from now on.
    pub(super) fn give_up_lists(&mut self) {
        self.has_unusual_lists.store(true, Relaxed);
        self.apart = None;
    }

    /// Opens a decoder that skips the group's first `skip` rows, and then gives every row that the
    /// pages hold, whatever the footer says, unless the block ends before.
    pub(super) fn decoder(
        &self,
        group: usize,
        skip: u64,
        guard: &Arc<BatchGuard>,
    ) -> Result<GroupDecoder> {
        let (footer, indices) = (&*self.leaves.footer, self.leaves.indices.iter().copied());
        let pages = self.leaves.pages(group, skip, || guard.clone())?;
        let mut pages = HashMap::from_iter(indices.zip(pages));
        let (lists, levels) = match &self.apart {
            Some(Apart { lists, others }) => (&lists[..], others),
            None => (&[][..], &self.all),
        };
        let lists = lists.iter().filter_map(|(place, leaf, column)| {
            let described = footer.file_metadata().schema_descr().column(*leaf);
            Some((
                *place,
                column.open(pages.remove(leaf)?, described, skip as usize),
            ))
        });
        let lists = lists.collect();
        let end = self.leaves.end_in(group);
        let selection = (skip > 0 || end.is_some()).then(|| {
            let rest = RowSelector::select(end.map_or(usize::MAX / 4, |end| (end - skip) as usize));
            vec![RowSelector::skip(skip as usize), rest].into()
        });
        let opened = OpenGroup {
            footer,
            group,
            pages: pages.into(),
        };
        let others = ParquetRecordBatchReader::try_new_with_row_groups(
            levels, &opened, guard.rows, selection,
        );
        Ok(GroupDecoder {
            others: others.map_err(damaged)?,
            lists,
        })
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
