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
use crate::tensor::Buffers;
use batches::ArrowBatches;
use index::Indexes;
pub(super) use outline::columns_in;

/// Arrow IPC streams and files, as one `T` a row. That covers Feather version 2, and the folders
/// that Hugging Face's `save_to_disk` writes.
///
/// Columns are found by name in each file, by the [module's rules](super#filling-a-struct).
/// [`memory_mapped`](Self::memory_mapped) gives random access, and [`tensors`](Shards::tensors)
/// gives columns.
///
/// Batches may be compressed with LZ4 or zstd, but a file that is gzipped as a whole is refused. A
/// stream that lacks its end marker counts as cut short.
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
///
/// # Memory and requests
///
/// An open file or block holds the dictionaries, and one batch with all its columns. The writer
/// chose the size of the batches.
///
/// Only a batch's header says how many rows it has. So a shuffle and a restore go from header to
/// header, once for each file in a process, and keep 32 bytes for each batch. On a remote file,
/// that takes a small request for each batch. Reading a file from its start needs none of those.
///
/// # Types of columns
///
/// This section and the next hold for Parquet too.
///
/// | Column | Read it as |
/// |---|---|
/// | a decimal | any number, or a `String` |
/// | a time, a date or a duration | its count of units, from 1970 in UTC; or a `String`, in UTC |
/// | `INT96`, as Spark and Impala write times | the same, in nanoseconds. A time outside the years 1678 to 2261 is a fatal error |
/// | JSON, as `datasets` and DuckDB write it | any type. A `String` gets the content of a JSON string, and the JSON of any other value |
/// | a UUID | its text as a `String`, or its 16 `Bytes` |
/// | a `ClassLabel` of `datasets` | its number, or its name as a `String`. A number with no name, such as -1, is then a bad sample |
/// | an `Image` or `Audio` of `datasets` | a struct of `bytes` and `path`. A row that has only the path is a bad sample, unless `bytes` is an `Option` |
/// | an `Array2D` to `Array5D` of `datasets` | nested lists or arrays |
/// | a dictionary, or runs | its values |
/// | a union | an enum |
///
/// An interval, a list view and Polars' `Int128` in Parquet cannot be read. To ask for one is a
/// fatal error that names the type. The file's other columns can still be read.
///
/// # Files that differ
///
/// A time is counted in the unit of the first listed file that has its column, in whichever order
/// the files are read. A value that this unit cannot hold exactly is a bad sample. So put the file
/// with the finest unit first, or read the column as a `String`. It is a fatal error if a column
/// has times in the first file and plain numbers in another, or the reverse.
///
/// A `ClassLabel` must have the same names in every file that stores them, or reading its column is
/// a fatal error. [`classes`](#method.classes) returns them.
///
/// For both checks, a reader looks at the first such file once in a process.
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
    pub fn classes(&self, column: &str) -> Result<Vec<String>> {
        self.format.schemas.class_names(column, &outline::load)
    }
}

pub struct ArrowFormat<T> {
    columns: Option<Vec<String>>,
    indexes: Arc<Indexes>,
    buffers: Buffers,
    schemas: Schemas,
    row: PhantomData<fn() -> T>,
}

impl<T> Default for ArrowFormat<T> {
    fn default() -> Self {
        Self {
            columns: None,
            indexes: Arc::default(),
            buffers: Buffers::new(),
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
            buffers: self.buffers.clone(),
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
        let (mut batches, rows) = ArrowBatches::open(&open_file, &self.indexes, &self.buffers)?;
        let schema = batches.schema();
        let fields = self.fields(&open_file.file, schema, !schema.fields().is_empty())?;
        batches.choose(fields.indices());
        Ok(RowReader::new(&open_file, batches, fields, rows))
    }
}
