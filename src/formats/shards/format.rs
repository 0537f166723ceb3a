//! The traits that a streamed format implements, and the types that they use.

#![allow(
    missing_debug_implementations,
    reason = "these types cannot be named outside the crate"
)]

use std::sync::Arc;

use super::deal::Share;
use crate::checkpoint::Part;
use crate::error::{Error, FilePlace, Place, Result};
use crate::formats::FileFormat;
use crate::io::{ByteSource, DataFile};

/// The format of [`Shards`](super::Shards), for code that is generic over it.
///
/// This trait is sealed, and its hidden items are not part of the API.
pub trait Format: Default + Send + Sync + 'static {
    /// One record.
    type Item: Send + 'static;
    #[doc(hidden)]
    type Reader: Reader<Item = Self::Item>;

    #[doc(hidden)]
    const KIND: FileFormat;
    /// The format's name in checkpoints, which must therefore never change.
    #[doc(hidden)]
    const NAME: &str;
    #[doc(hidden)]
    const MAX_RECORD_BYTES: usize = USUAL_RECORD_BYTES;
    /// Whether the reader uses [`OpenFile::bytes`]. If so, they are worth fetching ahead.
    #[doc(hidden)]
    const IS_SEQUENTIAL: bool = true;

    /// Adds to the fingerprint the options that decide where records lie. Those at their defaults
    /// are left out, so that a new option keeps old checkpoints valid.
    #[doc(hidden)]
    fn describe(&self, part: Part) -> Part {
        part
    }

    #[doc(hidden)]
    fn open(&self, open_file: OpenFile) -> Result<Self::Reader>;
}

/// What a format needs to open a reader: the file, where to start, and which records to keep.
pub struct OpenFile {
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    pub(in crate::formats) file: Arc<DataFile>,
    /// The file's raw bytes, from its start.
    pub(in crate::formats) bytes: Box<dyn ByteSource>,
    pub(in crate::formats) start: FileOffset,
    pub(in crate::formats) share: Share,
    pub(in crate::formats) max_record_bytes: usize,
    /// Whether there may be thousands of readers, so that each should read less far ahead.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    pub(in crate::formats) low_memory: bool,
}

/// Reads the records of one open file.
pub trait Reader: Send + 'static {
    type Item;

    /// Returns the next record in the reader's share. After an error here, the file is closed.
    fn next(&mut self) -> Result<Option<Record<Self::Item>>>;
}

pub struct Record<T> {
    /// The record, or what is wrong with it. The reader can go on after such an error.
    pub(in crate::formats) item: Result<T>,
    pub(in crate::formats) at: RecordPlace,
    /// About how much memory the item takes.
    pub(in crate::formats) bytes: usize,
    /// Where to open the file, to go on after this record.
    pub(in crate::formats) after: FileOffset,
}

/// A position between two records of a file. The default is the start of the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileOffset {
    pub(in crate::formats) offset: u64,
    pub(in crate::formats) lines: u64,
    pub(in crate::formats) records: u64,
    /// Whether the last record was refused before its end, so that its rest must still be skipped.
    pub(in crate::formats) is_partway: bool,
}

impl FileOffset {
    /// Packs this for a checkpoint, behind `done`, which is the number of files finished.
    #[inline]
    pub(super) fn pack(self, done: u64) -> [u64; 4] {
        [
            done,
            self.offset,
            self.lines,
            self.records << 1 | u64::from(self.is_partway),
        ]
    }

    pub(super) fn unpack([done, offset, lines, records]: [u64; 4]) -> (u64, Self) {
        (
            done,
            Self {
                offset,
                lines,
                records: records >> 1,
                is_partway: records & 1 == 1,
            },
        )
    }

    /// Counts a record, and returns whether it is in `share`.
    #[inline]
    pub(in crate::formats) fn claim(&mut self, share: Share) -> bool {
        self.records += 1;
        share.has(self.records - 1)
    }
}

/// Where a person would look for a record.
pub(in crate::formats) enum RecordPlace {
    Line(u64),
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    Row(u64),
    Key(String),
}

impl RecordPlace {
    pub(in crate::formats) fn place(&self) -> Place {
        let mut place = FilePlace::default();
        match self {
            Self::Line(line) => place.line = Some(*line),
            Self::Row(row) => place.row = Some(*row),
            Self::Key(key) => place.key = Some(key.clone()),
        }
        place.into()
    }

    pub(in crate::formats) fn annotate(&self, error: Error) -> Error {
        error.at(self.place())
    }
}

/// The default of `max_record_bytes`, unless a format has its own.
pub(in crate::formats) const USUAL_RECORD_BYTES: usize = 256 << 20;

/// How many parts, such as cells, a record may have. It is `parts` up to the `default` of
/// `max_record_bytes`, and grows in proportion as `limit` goes beyond that.
pub(in crate::formats) fn most_parts(parts: usize, default: usize, limit: usize) -> usize {
    parts.max((parts as u128 * limit as u128 / default as u128) as usize)
}
