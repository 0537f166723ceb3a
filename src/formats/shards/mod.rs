//! Streams records from many files, in an order that timing cannot change.

mod block;
mod deal;
mod format;
mod frames;
mod indexed;
mod layout;
mod loaded;
mod position;
mod record;
mod sequence;
mod stage;

use std::fmt;

pub(super) use block::Share;
#[cfg(feature = "arrow")]
pub(super) use block::scale;
#[cfg(feature = "parquet")]
pub(super) use block::{Block, Cut};
pub use format::Format;
pub(super) use format::{OpenFile, Reader, Reopener, USUAL_RECORD_BYTES, most_parts};
pub(super) use frames::{ByteFrames, Decode, Finished, Frames};
pub(super) use record::{FileOffset, Record, RecordPlace};
pub(super) use stage::FromShards;

use crate::error::{Error, Result};
use crate::io::{Files, IntoFiles};
use crate::protocol::Remaining;
use crate::rank::{Lane, Rank};

/// Files of one streamed format, and the order in which to read them.
///
/// Name it by its format, such as [`JsonLines`](super::JsonLines). By default it
/// reads one epoch, file after file. To shuffle it or share it out, start with
/// [`blocks`](Self::blocks).
///
/// Workers read ahead and decode on every core, in chunks of 1,024 records or 256 KiB, whatever
/// limit the controller has set. They hold three chunks for each open file or, if that is more,
/// two for each core, within 32 MiB a core.
///
/// # Checkpoints
///
/// A restore seeks in each open file, but reads a compressed or UTF-16 file again from its start.
/// The files must still have the same sizes, and the same names below the folder that they share.
/// More may be [appended](crate::Checkpoint::allow_appended_files).
///
/// # Errors
///
/// A bad record, or a file that is cut short, is a bad sample that `skip_errors` can skip. Damage
/// that hides the rest of a file is fatal, as is a failed read, and a file that has been removed,
/// replaced or written to since it was listed.
#[derive(Clone)]
#[must_use = "shards do nothing until they are made a pipeline"]
pub struct Shards<F> {
    pub(super) format: F,
    pub(super) files: Files,
    identity: String,
    pub(super) shuffle: bool,
    is_in_blocks: bool,
    block_bytes: Option<u64>,
    interleave: Option<usize>,
    epochs: u64,
    pub(super) lane: Option<Lane>,
    rank: Option<Rank>,
    pub(super) max_record_bytes: usize,
}

impl<F: Format> Shards<F> {
    /// Lists the files, and reads nothing yet. See [`Files`] for the patterns.
    ///
    /// # Errors
    ///
    /// If there is no such file.
    pub fn open(files: impl IntoFiles) -> Result<Self> {
        let files = files.into_files()?.keep_named(F::fits_name)?;
        Ok(Self {
            format: F::default(),
            identity: files.identity(),
            files,
            shuffle: false,
            is_in_blocks: false,
            block_bytes: None,
            interleave: None,
            epochs: 1,
            lane: None,
            rank: None,
            max_record_bytes: F::MAX_RECORD_BYTES,
        })
    }

    /// Shuffles and deals blocks in place of files, so that one file serves as well as many.
    ///
    /// A block is a range of bytes in plain JSON Lines, text or unquoted CSV, and some row groups
    /// in Parquet. Any other file is one block. Lanes get equal bytes, and read little besides
    /// their own. The blocks follow from the files' names and sizes, so nothing is read to find
    /// them. In a block that is not at its file's start, a record's place is its offset, and not
    /// its line.
    ///
    /// ```
    /// use feedrail::formats::JsonLines;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("sorted.jsonl");
    /// std::fs::write(&path, String::from_iter((0..200_000).map(|n| format!("{n}\n"))))?;
    /// let mut numbers = JsonLines::<u32>::open(&path)?.blocks().shuffle().pipeline().take(16);
    /// let first = numbers.blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert!(first.iter().any(|&n| n < 70_000) && first.iter().any(|&n| n > 130_000));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn blocks(mut self) -> Self {
        self.is_in_blocks = true;
        self
    }

    /// Reads [`blocks`](Self::blocks), and sets the size of those that are shuffled.
    ///
    /// The default is 1/128 of the lane's share, but from 64 KiB to 4 MiB for lines. Smaller blocks
    /// mix better, and take more reads.
    pub fn block_bytes(mut self, bytes: u64) -> Self {
        self.block_bytes = Some(bytes);
        self.blocks()
    }

    /// Puts the blocks, or else the files, in a new random order for each epoch, and interleaves
    /// several.
    ///
    /// To mix the records further, follow with [`Pipeline::shuffle`](crate::Pipeline::shuffle).
    pub fn shuffle(mut self) -> Self {
        self.shuffle = true;
        self
    }

    /// Keeps this many blocks or files open, and takes a record from each in turn.
    ///
    /// They are read and unpacked in parallel. The default is 1, or 8 for shuffled files. For
    /// shuffled blocks it is 16, or 8 in Parquet, divided by the number of lanes.
    pub fn interleave(mut self, files: usize) -> Self {
        self.interleave = Some(files);
        self
    }

    /// Runs the epochs `0..epochs`.
    pub fn epochs(mut self, epochs: u64) -> Self {
        self.epochs = epochs;
        self
    }

    /// Runs epoch after epoch without end. An epoch that yields nothing is an error.
    pub fn repeat(self) -> Self {
        self.epochs(Remaining::ENDLESS)
    }

    /// Keeps only this lane's share of the records.
    ///
    /// With [`blocks`](Self::blocks), every lane gets the same number of bytes. Without, it gets
    /// the same number of whole files. The files left over, which is all of them if there are fewer
    /// files than lanes, are then shared record by record, and a lane scans at most two of those.
    pub fn lane(mut self, lane: Lane) -> Self {
        self.lane = Some(lane);
        self
    }

    /// Keeps only this rank's share, for evaluation. Every record is in exactly one rank's.
    ///
    /// It reads [`blocks`](Self::blocks), and ranks get equal bytes. Their numbers of records
    /// differ, so they must not wait for each other at each step. A checkpoint restores only on the
    /// same rank and world size.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.txt");
    /// std::fs::write(&path, "a\nb\nc\nd\n")?;
    /// let rank = feedrail::Rank::new(1, 2)?;
    /// let mut share = feedrail::formats::TextLines::open(&path)?.shard_exactly_once(rank).pipeline();
    /// assert_eq!(share.blocking().collect::<Result<Vec<_>, _>>()?, ["c", "d"]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn shard_exactly_once(mut self, rank: Rank) -> Self {
        self.rank = Some(rank);
        self.blocks()
    }

    /// Sets the size above which a record is refused.
    ///
    /// The default is 256 MiB for a line or a CSV row. It is 2 GiB for a tar sample with all its
    /// members, and for a Parquet page, footer or average row.
    ///
    /// Raising it also raises, in proportion, the limits of 1,000,000 cells in a CSV row and of
    /// 100,000 members in a tar sample.
    pub fn max_record_bytes(mut self, bytes: usize) -> Self {
        self.max_record_bytes = bytes;
        self
    }

    /// The same files and settings, read in another format.
    pub(super) fn map_format<G>(self, change: impl FnOnce(F) -> G) -> Shards<G> {
        Shards {
            format: change(self.format),
            files: self.files,
            identity: self.identity,
            shuffle: self.shuffle,
            is_in_blocks: self.is_in_blocks,
            block_bytes: self.block_bytes,
            interleave: self.interleave,
            epochs: self.epochs,
            lane: self.lane,
            rank: self.rank,
            max_record_bytes: self.max_record_bytes,
        }
    }

    /// It is the same whether the records are indexed or loaded.
    pub(super) fn dataset_identity(&self) -> String {
        format!("{} records of {}", F::NAME, self.identity)
    }

    /// Fails if the order or the share has been set, which a data set's own methods do.
    pub(super) fn check_is_whole(&self, method: &str) -> Result<()> {
        let is_ordered = self.shuffle || self.epochs != 1 || self.interleave.is_some();
        match is_ordered || self.lane.is_some() || self.rank.is_some() {
            true => Err(Error::config(format!(
                "call `{method}` first, and then shuffle, repeat or share the data set"
            ))),
            false => Ok(()),
        }
    }
}

impl<F: Format> fmt::Debug for Shards<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shards")
            .field("format", &F::NAME)
            .field("files", &self.files)
            .field("shuffle", &self.shuffle)
            .field("interleave", &self.width())
            .finish_non_exhaustive()
    }
}
