//! The traits that a streamed format implements.

use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use super::frames::Frames;
use super::record::FileOffset;
use super::share::{Cut, Share};
use crate::checkpoint::Part;
use crate::error::Result;
use crate::formats::shards::Kept;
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
    /// How far beyond a cut [`boundary`](Self::boundary) usually reads, besides a few records.
    #[doc(hidden)]
    const LOOKAHEAD: u64 = 0;
    /// Whether each record is a line, so that a blank line that is left out may have had a partner
    /// in another file.
    #[doc(hidden)]
    const PAIRS_BY_LINE: bool = false;

    /// Tells a format all its reader's files, if it reads one in the light of the others.
    #[doc(hidden)]
    fn set_files(&mut self, _files: &Arc<[Arc<DataFile>]>) {}

    /// Whether a file in a folder has the name of this format's files.
    #[doc(hidden)]
    fn fits_name(path: &Path) -> bool;

    /// The sizes of streamed blocks that are worth opening, in a list of so many `files`. It is
    /// `None` if a reader cannot start at any byte.
    #[doc(hidden)]
    fn block_sizes(&self, _files: usize) -> Option<RangeInclusive<u64>> {
        None
    }

    /// Whether a plain file can be cut, at any byte or else at a [`boundary`](Self::boundary).
    #[doc(hidden)]
    fn can_be_cut(&self) -> bool {
        self.block_sizes(1).is_some()
    }

    /// Where a block starts that is meant to start at `bytes.start`. It may give up, and return
    /// `None`, if the same answer holds for `bytes.end`.
    ///
    /// The answer may be a guess, if the reader of the block before then fails on a wrong one.
    #[doc(hidden)]
    fn boundary(&self, _open_file: OpenFile, bytes: Range<u64>) -> Result<Option<u64>> {
        Ok(Some(bytes.start))
    }

    /// For a file of columns: the end of each run of rows that is best read whole, with the unpacked
    /// bytes up to there as its offset.
    #[doc(hidden)]
    fn groups(&self, _open_file: &OpenFile) -> Result<Vec<FileOffset>> {
        Ok(Vec::new())
    }

    /// For a file of columns whose groups have several pages: their length in the largest column.
    #[doc(hidden)]
    fn page_length(&self, _open_file: &OpenFile) -> Result<Option<PageLength>> {
        Ok(None)
    }

    /// How much memory a record takes in a window, if that is not its size in the file.
    #[doc(hidden)]
    fn held_bytes(&self) -> Option<u64> {
        None
    }

    /// Adds to the fingerprint the options that decide where records lie. Those at their defaults
    /// are left out, so that a new option keeps old checkpoints valid.
    #[doc(hidden)]
    fn describe(&self, part: Part) -> Part {
        part
    }

    /// This format as it was when it found other records in some files. Only a restore reads by it.
    #[doc(hidden)]
    fn earlier(&self) -> Option<Self> {
        None
    }

    #[doc(hidden)]
    fn open(&self, open_file: OpenFile) -> Result<Self::Reader>;
}

#[derive(Clone, Copy, Debug)]
pub struct PageLength {
    pub(in crate::formats) rows: u64,
    /// Whether all pages have that many rows, so that cuts can fall between them.
    pub(in crate::formats) is_regular: bool,
}

/// Why a file is opened.
#[derive(Clone)]
pub(in crate::formats) enum Access {
    /// To read on to the end of the file or the block.
    Streamed,
    /// To find where its records lie, so that their content may be skipped.
    Counting,
    /// To read one of many small parts of it.
    Scattered {
        /// Where to leave what the other parts need too.
        kept: Arc<Kept>,
        /// In a file of columns, the row at which to stop.
        #[cfg_attr(not(feature = "arrow"), allow(dead_code))]
        end: u64,
    },
}

impl Access {
    pub(in crate::formats) fn kept(&self) -> Option<&Arc<Kept>> {
        match self {
            Self::Scattered { kept, .. } => Some(kept),
            Self::Streamed | Self::Counting => None,
        }
    }

    #[cfg(feature = "arrow")]
    pub(in crate::formats) fn end(&self) -> u64 {
        match self {
            Self::Scattered { end, .. } => *end,
            Self::Streamed | Self::Counting => u64::MAX,
        }
    }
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
    /// How many cores it may keep busy. Above one, it may work well ahead, as far as its `access` goes.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    pub(in crate::formats) cores: usize,
    pub(in crate::formats) access: Access,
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
            cores: 1,
            access: Access::Streamed,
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

    /// Has a reader that frames several records at a time stop before the one of this number.
    fn pause_at(&mut self, _record: u64) {}

    /// Where to open the file, to go on after the records that have been framed.
    fn cursor(&self) -> FileOffset;

    /// Whether it has met something that the [earlier](Format::earlier) format frames in another way.
    fn differs_from_earlier(&self) -> bool {
        false
    }

    /// Whether opening the file at a cursor reads nothing before that, but for a header.
    fn can_seek(&self) -> bool {
        self.reopener().is_some()
    }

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
