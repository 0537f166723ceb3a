//! The traits that a streamed format implements.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use super::block::{Cut, Share};
use super::frames::Frames;
use super::record::FileOffset;
use crate::checkpoint::Part;
use crate::error::Result;
use crate::io::{ByteSource, DataFile};

/// The format of [`Shards`](super::Shards), for code that is generic over it.
///
/// This trait is sealed, and its hidden items are not part of the API. For a format of your own,
/// implement [`RecordFormat`](crate::formats::RecordFormat).
pub trait Format: Default + Send + Sync + 'static {
    /// One record.
    type Item: Send + 'static;
    #[doc(hidden)]
    type Reader: Reader<Item = Self::Item>;

    /// The format's name in checkpoints, which must therefore never change.
    #[doc(hidden)]
    const NAME: &str;
    #[doc(hidden)]
    const MAX_RECORD_BYTES: usize = USUAL_RECORD_BYTES;
    /// Whether the reader uses [`OpenFile::bytes`]. If so, they are worth fetching ahead, and a
    /// file that is compressed as a whole cannot be cut.
    #[doc(hidden)]
    const IS_SEQUENTIAL: bool = true;
    /// How many shuffled blocks all lanes together interleave, unless told otherwise.
    #[doc(hidden)]
    const OPEN_BLOCKS: usize = 16;

    /// Whether a stage after it shuffles the rows in any case.
    #[doc(hidden)]
    const SHUFFLES_ROWS: bool = false;

    /// Whether a file in a folder has the name of this format's files.
    #[doc(hidden)]
    fn fits_name(path: &Path) -> bool;

    /// The sizes of blocks that are worth opening, in a list of so many `files`. It is `None` if a
    /// reader cannot start at any byte.
    #[doc(hidden)]
    fn block_sizes(&self, _files: usize) -> Option<RangeInclusive<u64>> {
        None
    }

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
    pub(in crate::formats) file: Arc<DataFile>,
    /// The file's raw bytes, from its start.
    pub(in crate::formats) bytes: Box<dyn ByteSource>,
    pub(in crate::formats) start: FileOffset,
    pub(in crate::formats) share: Share,
    /// The block to read, unless that is the whole file.
    pub(in crate::formats) cut: Option<Cut>,
    pub(in crate::formats) max_record_bytes: usize,
    /// Whether there may be thousands of readers, so that each should read less far ahead.
    pub(in crate::formats) low_memory: bool,
}

impl OpenFile {
    /// All the records of `file`, from `start` on.
    pub(in crate::formats) fn whole(
        file: &Arc<DataFile>,
        start: FileOffset,
        max_record_bytes: usize,
    ) -> Self {
        Self {
            file: file.clone(),
            bytes: file.stream(false),
            start,
            share: Share::All,
            cut: None,
            max_record_bytes,
            low_memory: false,
        }
    }
}

/// Finds the records of one open block. That is serial, so it leaves all that it can to `Frames`.
pub trait Reader: Send + Sized + 'static {
    type Item;
    type Frames: Frames<Item = Self::Item>;

    /// Returns no frames, with room for about `bytes` of them.
    fn frames(&self, bytes: usize) -> Self::Frames;

    /// Adds the next record of the reader's share, or several. Returns `false` at the end. After an
    /// error here, the block is closed.
    fn frame(&mut self, into: &mut Self::Frames) -> Result<bool>;

    /// Where to open the file, to go on after the records that have been framed.
    fn cursor(&self) -> FileOffset;

    /// A way to read single records, if their offsets are those in the file.
    fn reopener(&self) -> Option<Reopener<Self>> {
        None
    }
}

/// Opens a reader on the bytes between two of a file's offsets, given the first of the two.
pub(in crate::formats) type Reopener<R> = Box<dyn Fn(Vec<u8>, FileOffset) -> R + Send + Sync>;

/// The default of `max_record_bytes`, unless a format has its own.
pub(in crate::formats) const USUAL_RECORD_BYTES: usize = 256 << 20;

/// How many parts, such as cells, a record may have. It is `parts` up to the `default` of
/// `max_record_bytes`, and grows in proportion as `limit` goes beyond that.
pub(in crate::formats) fn most_parts(parts: usize, default: usize, limit: usize) -> usize {
    parts.max((parts as u128 * limit as u128 / default as u128) as usize)
}
