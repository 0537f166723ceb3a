//! Arrow IPC streams and files, with one batch in memory at a time.

mod batches;
mod head;
mod index;
mod mapped;
mod message;
mod outline;
pub(super) mod schema;
mod slices;
mod words;

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::Schema;
use serde::de::DeserializeOwned;

use super::FileFormat;
use super::columnar::{Fields, RowReader};
use super::fields::Schemas;
use super::shards::{FileOffset, Format, OpenFile, Shards};
use crate::error::Result;
use crate::io::DataFile;
use batches::ArrowBatches;
use index::Indexes;

/// Arrow IPC streams and files, as one `T` a row. That covers Feather, and the folders that Hugging
/// Face's `save_to_disk` writes.
///
/// Columns are matched to `T` as they are in Parquet. Batches may be compressed with LZ4 or zstd.
/// Each open block holds one batch, whose size the writer chose. [`memory_mapped`](Self::memory_mapped) gives
/// random access, and [`tensors`](Shards::tensors) gives columns.
///
/// ```
/// use feedrail::formats::{Arrow, Files};
///
/// #[derive(serde::Deserialize)]
/// struct Review { text: String, label: u8 }
///
/// # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/fixtures/saved");
/// let mut reviews = Arrow::<Review>::open(Files::find(folder)?.split("train")?)?.pipeline();
/// let first = reviews.blocking_next().unwrap()?;
/// assert_eq!((&*first.text, first.label), ("review 0", 0));
/// # Ok::<(), feedrail::BoxError>(())
/// ```
pub type Arrow<T> = Shards<ArrowFormat<T>>;

impl<T> Arrow<T> {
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
    pub fn class_names(&self, column: &str) -> Result<Vec<String>> {
        self.format.schemas.class_names(column, &outline::load)
    }
}

pub struct ArrowFormat<T> {
    columns: Option<Vec<String>>,
    indexes: Arc<Indexes>,
    schemas: Schemas,
    row: PhantomData<fn() -> T>,
}

impl<T> Default for ArrowFormat<T> {
    fn default() -> Self {
        Self {
            columns: None,
            indexes: Arc::default(),
            schemas: Schemas::default(),
            row: PhantomData,
        }
    }
}

impl<T> Clone for ArrowFormat<T> {
    fn clone(&self) -> Self {
        Self {
            columns: self.columns.clone(),
            indexes: self.indexes.clone(),
            schemas: self.schemas.clone(),
            row: PhantomData,
        }
    }
}

impl<T: DeserializeOwned> ArrowFormat<T> {
    fn fields(&self, file: &Arc<DataFile>, schema: &Schema, has_rows: bool) -> Result<Fields> {
        let (own, listed) = ((file, outline::of(schema)), self.columns.as_deref());
        Fields::new::<T>(own, listed, has_rows, (&self.schemas, &outline::load))
    }
}

impl<T> fmt::Debug for ArrowFormat<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ArrowFormat").field(&self.columns).finish()
    }
}

impl<T: DeserializeOwned + Send + 'static> Format for ArrowFormat<T> {
    type Item = T;
    type Reader = RowReader<T, ArrowBatches>;

    const NAME: &str = "Arrow";
    const MAX_RECORD_BYTES: usize = 2 << 30;
    const IS_SEQUENTIAL: bool = false;

    fn set_files(&mut self, files: &Arc<[Arc<DataFile>]>) {
        self.schemas = Schemas::of(files);
    }

    fn fits_name(path: &Path) -> bool {
        FileFormat::of_name(path) == Some(FileFormat::Arrow)
    }

    fn block_sizes(&self, _: usize) -> Option<RangeInclusive<u64>> {
        Some(1 << 10..=32 << 20)
    }

    fn groups(&self, open_file: &OpenFile) -> Result<Vec<FileOffset>> {
        self.indexes.ends_of_batches(&open_file.file)
    }

    fn open(&self, open_file: OpenFile) -> Result<Self::Reader> {
        let (mut batches, rows) = ArrowBatches::open(&open_file, &self.indexes)?;
        let schema = batches.schema();
        let fields = self.fields(&open_file.file, schema, !schema.fields().is_empty())?;
        batches.choose(fields.indices());
        Ok(RowReader::new(&open_file, batches, fields, rows))
    }
}
