//! Streams records from many files, in an order that timing cannot change.

mod deal;
mod format;
mod sequence;
mod stage;

use std::fmt;

pub(super) use deal::Share;
pub use format::Format;
pub(super) use format::{FileOffset, OpenFile, Reader, Record, RecordPlace};

use crate::error::Result;
use crate::io::{Files, IntoFiles};
use crate::protocol::Remaining;
use crate::rank::Lane;

/// Files of one streamed format, and the order in which to read them.
///
/// Name it by its format, such as [`JsonLines`](super::JsonLines). By default it
/// reads one epoch, file after file.
///
/// Each open file is read and decoded ahead on a worker, by up to four chunks of
/// 1,024 records or 256 KiB, whatever the controller's limit.
///
/// # Checkpoints
///
/// A restore seeks in each open file. A compressed or UTF-16 one is read again from
/// its own start. The files' sizes, and their names below the folder that they
/// share, must be the same.
///
/// # Errors
///
/// A bad record, or the cut at the end of a file, is a bad sample that `skip_errors`
/// can skip. Damage that hides the rest of a file is fatal, as is a failed read.
#[derive(Clone)]
#[must_use = "shards do nothing until they are made a pipeline"]
pub struct Shards<F> {
    pub(super) format: F,
    files: Files,
    identity: String,
    shuffle: bool,
    interleave: Option<usize>,
    epochs: u64,
    lane: Option<Lane>,
    max_record_bytes: usize,
}

impl<F: Format> Shards<F> {
    /// Lists the files, and reads nothing yet. See [`Files`] for the patterns.
    ///
    /// # Errors
    ///
    /// If there is no such file.
    pub fn open(files: impl IntoFiles) -> Result<Self> {
        let files = files.into_files()?.keep_formats(&[F::KIND]);
        Ok(Self {
            format: F::default(),
            identity: files.identity(),
            files,
            shuffle: false,
            interleave: None,
            epochs: 1,
            lane: None,
            max_record_bytes: F::MAX_RECORD_BYTES,
        })
    }

    /// Puts the files in a new random order for each epoch, and interleaves eight.
    ///
    /// To mix the records further, follow with [`Pipeline::shuffle`].
    pub fn shuffle(mut self) -> Self {
        self.shuffle = true;
        self
    }

    /// Keeps `files` open, and takes a record from each in turn.
    ///
    /// They are decoded in parallel, so this also sets how many cores can be used.
    pub fn interleave(mut self, files: usize) -> Self {
        self.interleave = Some(files);
        self
    }

    /// Runs the epochs `0..epochs`.
    pub fn epochs(mut self, epochs: u64) -> Self {
        self.epochs = epochs;
        self
    }

    /// Runs epoch after epoch without end. One that yields nothing is an error.
    pub fn repeat(self) -> Self {
        self.epochs(Remaining::ENDLESS)
    }

    /// Keeps only this lane's share of the records.
    ///
    /// Lanes get the same number of whole files. Those left over, or all if they are
    /// fewer than the lanes, are shared record by record; a lane scans two at most.
    pub fn lane(mut self, lane: Lane) -> Self {
        self.lane = Some(lane);
        self
    }

    /// Refuses a line or a CSV row over `bytes`, in place of 256 MiB; or a tar member,
    /// or the chosen columns of a Parquet row group, in place of 2 GiB.
    pub fn max_record_bytes(mut self, bytes: usize) -> Self {
        self.max_record_bytes = bytes;
        self
    }

    fn width(&self) -> usize {
        self.interleave.unwrap_or(if self.shuffle { 8 } else { 1 })
    }
}

impl<F: Format> fmt::Debug for Shards<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shards")
            .field("format", &F::KIND)
            .field("files", &self.files)
            .field("shuffle", &self.shuffle)
            .field("interleave", &self.width())
            .finish_non_exhaustive()
    }
}
