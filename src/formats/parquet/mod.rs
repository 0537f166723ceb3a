//! Parquet, with a few pages of each column in memory at a time.

mod batches;
mod codec;
mod column_bytes;
mod columns;
mod faults;
mod footer;
mod group_decoder;
mod guard;
mod int96;
mod leaves;
mod marks;
mod number_lists;
mod outline;
mod page_map;
mod pages;
mod slices;
mod sought;
mod streamed;
mod thrift;

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::de::DeserializeOwned;

use super::FileFormat;
use super::columnar::{ColumnHeader, Fields, RowReader};
use super::fields::Schemas;
use super::shards::{Cut, FileOffset, Format, OpenFile, PageLength, Shards, Share};
use crate::error::Result;
use crate::io::DataFile;
use crate::tensor::Buffers;
use batches::ParquetBatches;
use columns::Columns;
use footer::{Footers, KEPT_FOOTERS};

/// Parquet files, as one `T` a row.
///
/// Columns are found by name in each file, by the [module's rules](super#filling-a-struct). If `T`
/// is a struct, only those that it names are read. Take a binary column as [`Bytes`](crate::Bytes),
/// and a list as a `Vec`. [`Arrow`](super::Arrow#types-of-columns) lists the other types of
/// columns, and says how files may differ. Page checksums are verified where the file has them.
///
/// ```no_run
/// #[derive(serde::Deserialize)]
/// struct Document { input_ids: Vec<u32> }
///
/// let documents = feedrail::formats::Parquet::<Document>::open("data/*.parquet")?
///     .shuffle().pipeline();
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # Memory
///
/// An open file holds its footer, one batch of rows, and the dictionary and one page of each chosen
/// column. So the size of its row groups does not matter. The writer chose the size of the pages,
/// which is commonly 1 MiB. If fewer local files are open than there are cores, each has its next
/// pages of Snappy, gzip or Zstandard unpacked ahead: about 12 MiB for each of its cores, up to 16,
/// and as much again for those pages as they are stored.
///
/// A batch has about 256 KiB, or 1,024 rows if that is less. Uneven rows, or long values in a
/// dictionary, can make it much larger. If it could pass 32 MiB, it is read again with fewer rows.
/// For prefix-coded text, that bound is 256 MiB a column. A few very long values can escape the
/// bound if they share a page with many short ones, and are lists of repeated numbers or
/// prefix-coded text.
///
/// Each row has its own copy of its values. So a row that waits to be delivered counts as at least
/// the longest value of each dictionary.
///
/// # Checkpoints
///
/// In each column, a restore decodes only the page that holds the next row. It finds that page by
/// the file's page index, or else by the pages' headers. Without an index, the earlier pages of a
/// remote file are downloaded. Those of a list column must also be unpacked to count their rows,
/// unless they are version 2 pages.
pub type Parquet<T> = Shards<ParquetFormat<T>>;

impl<T> Parquet<T> {
    /// Reads only these columns, in this order, for a `T` that is a map or a tuple. Each file must
    /// have them all.
    pub fn columns(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.format.columns = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// The names that the numbers of a label stand for, as Hugging Face's `datasets` stores them for
    /// a `ClassLabel`. A field of a struct goes by its path, such as `objects.category`.
    ///
    /// It blocks to read the first file that has them. A file whose names differ from those is an
    /// error when its column is read.
    ///
    /// # Errors
    ///
    /// If no file has names for the column, or a file cannot be read.
    pub fn classes(&self, column: &str) -> Result<Vec<String>> {
        self.format
            .schemas
            .class_names(column, &outline::loader(self.max_record_bytes))
    }
}

impl<T: DeserializeOwned + Send + 'static> Parquet<T> {
    /// Counts the rows of one epoch, or those in the share of the lane or rank if one is set.
    /// A lane's share may be a row larger or smaller in another pass.
    ///
    /// It reads the footer of each such file, and blocks meanwhile.
    ///
    /// # Errors
    ///
    /// If a footer cannot be read.
    pub fn count_rows(&self) -> Result<u64> {
        self.count_share(|file, cut: Option<&Cut>, share| {
            let file = &self.files.0[file];
            let whole = OpenFile::whole(file, FileOffset::default(), self.max_record_bytes);
            let footer = self.format.footers.get(&whole);
            let rows = footer
                .map_err(|error| file.annotate(error))?
                .rows_of(cut, file.size);
            Ok(match share {
                Share::All => rows.end - rows.start,
                share => rows.filter(|&row| share.has(row)).count() as u64,
            })
        })
    }
}

pub(super) fn columns_in(file: &DataFile) -> Result<Vec<ColumnHeader>> {
    outline::columns_in(file, ParquetFormat::<()>::MAX_RECORD_BYTES)
}

pub struct ParquetFormat<T> {
    columns: Option<Vec<String>>,
    footers: Arc<Footers>,
    schemas: Schemas,
    /// The memory of pages, which goes from file to file.
    buffers: Buffers,
    /// Set once a block's lists had to be read again, which spares the later blocks that.
    has_unusual_lists: Arc<AtomicBool>,
    row: PhantomData<fn() -> T>,
}

impl<T> Default for ParquetFormat<T> {
    fn default() -> Self {
        let (columns, footers, schemas, buffers, has_unusual_lists, row) = Default::default();
        Self {
            columns,
            footers,
            schemas,
            buffers,
            has_unusual_lists,
            row,
        }
    }
}

impl<T> Clone for ParquetFormat<T> {
    fn clone(&self) -> Self {
        Self {
            columns: self.columns.clone(),
            footers: self.footers.clone(),
            schemas: self.schemas.clone(),
            buffers: self.buffers.clone(),
            has_unusual_lists: self.has_unusual_lists.clone(),
            row: PhantomData,
        }
    }
}

impl<T> fmt::Debug for ParquetFormat<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ParquetFormat").field(&self.columns).finish()
    }
}

impl<T: DeserializeOwned + Send + 'static> Format for ParquetFormat<T> {
    type Item = T;
    type Reader = RowReader<T, ParquetBatches>;

    const NAME: &str = "Parquet";
    const MAX_RECORD_BYTES: usize = 2 << 30;
    const IS_SEQUENTIAL: bool = false;

    fn set_files(&mut self, files: &Arc<[Arc<DataFile>]>) {
        self.schemas = Schemas::of(files);
    }

    fn fits_name(path: &Path) -> bool {
        FileFormat::of_name(path) == Some(FileFormat::Parquet)
    }

    /// Every block needs its file's footer, which costs a read unless all the footers are kept.
    fn block_sizes(&self, files: usize) -> Option<RangeInclusive<u64>> {
        let least = if files <= KEPT_FOOTERS {
            1 << 10
        } else {
            1 << 20
        };
        Some(least..=32 << 20)
    }

    fn groups(&self, open_file: &OpenFile) -> Result<Vec<FileOffset>> {
        let (file, footer) = (&open_file.file, self.footers.get(open_file)?);
        let find = || marks::marks(file, footer.arrow.metadata(), open_file.max_record_bytes);
        let Some(kept) = open_file.access.kept() else {
            return find();
        };
        let marks = kept.get_or_make(file, 0, || {
            let marks = find()?;
            let bytes = size_of_val(&*marks);
            Ok((marks, bytes))
        })?;
        Ok(Vec::clone(&marks))
    }

    fn page_length(&self, open_file: &OpenFile) -> Result<Option<PageLength>> {
        page_map::page_length(open_file, self.footers.get(open_file)?.arrow.metadata())
    }

    fn open(&self, open_file: OpenFile) -> Result<Self::Reader> {
        let (OpenFile { file, cut, .. }, footer) = (&open_file, self.footers.get(&open_file)?);
        let rows = footer.rows_of(cut.as_ref(), file.size);
        let rows = rows.start..rows.end.min(open_file.access.end());
        let all = footer.rows_of(None, file.size);
        let (own, listed) = ((file, outline::of(&footer)), self.columns.as_deref());
        let load = outline::loader(open_file.max_record_bytes);
        let fields = Fields::new::<T>(own, listed, !all.is_empty(), (&self.schemas, &load))?;
        let columns = Columns::new(
            &open_file,
            &footer,
            &fields.indices(),
            &self.buffers,
            &self.has_unusual_lists,
        )?;
        let first = open_file.start.records.max(rows.start);
        // The last block reads on, to see that the file has no more rows than it says.
        let is_last = rows.end == all.end && !rows.is_empty();
        let rows = first..if is_last { u64::MAX } else { rows.end };
        Ok(RowReader::new(
            &open_file,
            ParquetBatches::new(columns, first),
            fields,
            rows,
        ))
    }
}
