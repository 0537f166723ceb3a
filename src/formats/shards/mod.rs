//! Streams records from many files, in an order that timing cannot change.

mod deal;
mod format;
mod sequence;
mod stage;

use std::fmt;

pub(super) use deal::Share;
pub use format::Format;
pub(super) use format::{FileOffset, OpenFile, Reader, Record, RecordPlace};
pub(super) use format::{USUAL_RECORD_BYTES, most_parts};

use crate::error::Result;
use crate::io::{Files, IntoFiles};
use crate::protocol::Remaining;
use crate::rank::Lane;

/// Files of one streamed format, and the order in which to read them.
///
/// Name it by its format, such as [`JsonLines`](super::JsonLines). By default it
/// reads one epoch, file after file.
///
/// Each open file is read and decoded ahead on a worker, by up to four chunks of 1,024 records or
/// 256 KiB, whatever limit the controller has set.
///
/// # Checkpoints
///
/// A restore seeks in each open file, but reads a compressed or UTF-16 file again from its start.
/// The files must still have the same sizes, and the same names below the folder that they share.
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

    /// Puts the files in a new random order for each epoch, and by default interleaves eight.
    ///
    /// To mix the records further, follow with [`Pipeline::shuffle`](crate::Pipeline::shuffle).
    pub fn shuffle(mut self) -> Self {
        self.shuffle = true;
        self
    }

    /// Keeps this many files open, and takes a record from each in turn.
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

    /// Runs epoch after epoch without end. An epoch that yields nothing is an error.
    pub fn repeat(self) -> Self {
        self.epochs(Remaining::ENDLESS)
    }

    /// Keeps only this lane's share of the records.
    ///
    /// Every lane gets the same number of whole files. The files left over, which is all of them if
    /// there are fewer files than lanes, are shared record by record. A lane scans at most two such
    /// files.
    pub fn lane(mut self, lane: Lane) -> Self {
        self.lane = Some(lane);
        self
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
