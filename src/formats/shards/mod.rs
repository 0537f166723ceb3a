//! Streams records from many files, in an order that timing cannot change.

mod chosen;
mod earlier;
mod format;
mod frames;
mod held;
mod indexed;
mod kept;
mod key;
mod loaded;
mod memo;
mod position;
mod reading;
mod record;
mod settings;
mod share;
mod source;
mod stage;
mod streamed;
mod windowed;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

pub use format::Format;
pub(super) use format::{
    Access, OpenFile, PageLength, Reader, Reopener, USUAL_RECORD_BYTES, most_parts,
};
pub(super) use frames::{ByteFrames, Finished, Frames};
pub(super) use held::{Decode, Faults, Held, Unpacked};
pub(super) use kept::Kept;
use key::Key;
use memo::Memo;
pub(super) use position::ShardsPosition;
pub(super) use record::{FileOffset, Record, RecordPlace};
use settings::{Settings, Split};
#[cfg(feature = "parquet")]
pub(super) use share::Cut;
pub(super) use share::Share;
pub(super) use share::scale;
pub(super) use source::{Route, Source};
pub(super) use stage::Streamed;
pub(super) use windowed::{Delivery, Feed, Pick, Progress, Window, misplaced_cut};

use crate::error::{Error, Result};
use crate::formats::folder::{Files, IntoFiles};
use crate::protocol::Remaining;
use crate::rank::{Lane, Rank};

/// Files of one streamed format, and the order in which to read them.
///
/// Name it by its format, such as [`JsonLines`](super::JsonLines). By default it reads one epoch,
/// file after file. It can be [shuffled](Self::shuffle), [split](Self::split) and
/// [shared among ranks](Self::shard) as a data set can, however its records lie in its files.
///
/// Workers read ahead and decode on every core, in chunks of 1,024 records or 256 KiB, whatever
/// limit the controller has set. They hold three chunks for each open file or, if that is more,
/// two for each core, within 32 MiB a core. A shuffle also holds two windows.
///
/// # Checkpoints
///
/// A restore seeks in each open file, or reads one window again. A compressed or UTF-16 file is
/// read again from its start. The files must still have the same sizes and content, and the same
/// names below the folder that they share. More may be
/// [appended](crate::Checkpoint::allow_appended_files).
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
    pub(super) settings: Settings,
    memo: Arc<Memo>,
    pub(super) max_record_bytes: usize,
}

impl<F: Format> Shards<F> {
    /// Lists the files, and reads no record yet. See [`Files`] for the patterns.
    ///
    /// # Errors
    ///
    /// If there is no such file. A list that mixes splits, repeats rows or lacks a shard is refused
    /// when it is read, as a stored checkpoint may go on over it.
    pub fn open(files: impl IntoFiles) -> Result<Self> {
        let files = files.into_files()?.keep_named(F::fits_name)?;
        let mut format = F::default();
        format.set_files(&files.0);
        Ok(Self {
            format,
            identity: files.identity(),
            files,
            settings: Settings {
                epochs: 1,
                ..Settings::default()
            },
            memo: Arc::default(),
            max_record_bytes: F::MAX_RECORD_BYTES,
        })
    }

    /// Puts the records in a new random order for each epoch.
    ///
    /// It fills a [window](Self::window_bytes) with some 200 blocks from all over the data, and
    /// shuffles their records before it decodes them. So data that fits in the window gets a true
    /// shuffle, and sorted data of any size comes out well mixed. A compressed file cannot be cut
    /// into blocks, so those are mixed only by the window and by [`interleave`](Self::interleave).
    ///
    /// ```
    /// use feedrail::formats::JsonLines;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("sorted.jsonl");
    /// std::fs::write(&path, String::from_iter((0..3000).map(|n| format!("{n}\n"))))?;
    /// let mut numbers = JsonLines::<u32>::open(&path)?.shuffle().pipeline().take(32);
    /// let first = numbers.blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert!(first.iter().any(|&n| n < 1000) && first.iter().any(|&n| n > 2000));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn shuffle(mut self) -> Self {
        self.settings.shuffle = true;
        self
    }

    /// Keeps each run of neighbours that have one `key` whole and in order, for a later
    /// [`group_by`](crate::Pipeline::group_by) or [`windows`](crate::Pipeline::windows).
    ///
    /// [`shuffle`](Self::shuffle) then shuffles groups, and [`split`](Self::split),
    /// [`lane`](Self::lane) and [`shard_exactly_once`](Self::shard_exactly_once) divide them by their
    /// number. A group may go on into the next file. A bad record stays in the group before it.
    ///
    /// Each start or restore first decodes every record, to find the groups. That is done on all
    /// cores, but on one for each compressed file. Lanes share the work if `key` captures nothing, or
    /// if they clone one reader. Besides its two windows, which have at least one group each, the
    /// reader keeps 8 bytes for each group, and some 70 while it finds them.
    ///
    /// ```
    /// use feedrail::formats::JsonLines;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.jsonl");
    /// std::fs::write(&path, String::from_iter((0..1000).map(|n| format!("{n}\n"))))?;
    /// let mut tens = JsonLines::<u32>::open(&path)?.shuffle().keep_groups(|n| n / 10).pipeline();
    /// let numbers = tens.blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert!(!numbers.is_sorted() && numbers.chunks(10).all(|ten| ten[9] == ten[0] + 9));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Checkpoints
    ///
    /// A restore needs the same groups, and files cannot be appended.
    ///
    /// # Errors
    ///
    /// The pipeline fails before its first item if a key comes back after another, as a shuffle could
    /// join the two groups. It also fails after [`shard`](Self::shard) on several ranks, whose equal
    /// steps would cut groups: use [`lanes`](crate::lanes). And it fails if `split` came first, as the
    /// other part may be divided by records.
    pub fn keep_groups<K: Hash + Eq>(
        mut self,
        key: impl Fn(&F::Item) -> K + Send + Sync + 'static,
    ) -> Self {
        self.settings.was_split_ungrouped |= !self.settings.splits.is_empty();
        self.settings.groups = Some(Key::new::<<F::Reader as Reader>::Frames, K, _>(key));
        self
    }

    /// Sets how many bytes of unpacked records are shuffled together.
    ///
    /// The default is 256 MiB, or up to 1 GiB where records, pages or batches are so large that
    /// fewer than 128 blocks would fit. Lanes, ranks and the sources of a mix divide it. It is part
    /// of the order, so a checkpoint needs the same.
    pub fn window_bytes(mut self, bytes: u64) -> Self {
        self.settings.window_bytes = Some(bytes);
        self
    }

    /// Has [`shuffle`](Self::shuffle) reorder whole blocks, with no window, for a program that has
    /// a buffer of its own.
    ///
    /// It takes a record from each of [several](Self::interleave) blocks in turn, and holds only
    /// those. Records keep their order within a block, so sorted data is not well mixed.
    pub fn blocks(mut self) -> Self {
        (self.settings.is_in_blocks, self.settings.keeps_blocks) = (true, true);
        self
    }

    /// Reads [`blocks`](Self::blocks), and sets their size.
    ///
    /// The default is 1.25 MiB, or less in data of under a gigabyte. Smaller blocks mix better, and
    /// take more reads.
    pub fn block_bytes(mut self, bytes: u64) -> Self {
        self.settings.block_bytes = Some(bytes);
        self.blocks()
    }

    /// Keeps this many files or [`blocks`](Self::blocks) open, and reads them in parallel.
    ///
    /// With no shuffle, or with `blocks`, it takes a record from each in turn. The default is then
    /// 1, or 16 for shuffled blocks. In a shuffle, it is how many compressed files feed a window,
    /// and the default is 64. Lanes divide both defaults.
    pub fn interleave(mut self, files: usize) -> Self {
        self.settings.interleave = Some(files);
        self
    }

    /// Runs the epochs `0..epochs`.
    pub fn epochs(mut self, epochs: u64) -> Self {
        self.settings.epochs = epochs;
        self
    }

    /// Runs epoch after epoch without end. An epoch that yields nothing is an error.
    pub fn repeat(self) -> Self {
        self.epochs(Remaining::ENDLESS)
    }

    /// Divides the records at random into two parts, with `fraction` of them in the first.
    ///
    /// The parts are those that [`Dataset::split`](crate::Dataset::split) makes of the same records
    /// with the same `seed`, and no epoch or pipeline's seed changes them. Each part counts the
    /// records as [`shard`](Self::shard) does, keeps a bit for each, and reads past the other's.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.txt");
    /// std::fs::write(&path, "line\n".repeat(100))?;
    /// let (train, held_out) = feedrail::formats::TextLines::open(&path)?.split(0.9, 7)?;
    /// assert_eq!(train.shuffle().epochs(3).pipeline().blocking().count(), 270);
    /// assert_eq!(held_out.pipeline().blocking().count(), 10);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless `fraction` is from 0 to 1.
    pub fn split(self, fraction: f64, seed: u64) -> Result<(Self, Self)>
    where
        F: Clone,
    {
        if !(0.0..=1.0).contains(&fraction) {
            let message = format!("split: the fraction must be from 0 to 1, not {fraction}");
            return Err(Error::config(message));
        }
        let part = |is_first| {
            let mut part = self.clone();
            part.settings.splits.push(Split {
                fraction,
                seed,
                is_first,
            });
            part
        };
        Ok((part(true), part(false)))
    }

    /// Keeps this rank's share, as [`Plan::shard`](crate::Plan::shard) does for a data set.
    ///
    /// Every record comes once an epoch, all ranks take the same number of steps, and the length is
    /// known. Any rank's checkpoint restores on any world size that divides the global batch.
    ///
    /// [`pipeline`](Self::pipeline) blocks to count the records. Parquet and Arrow say how many they
    /// have. Other files are read once, and the counts of a large list are kept in the user's cache
    /// folder. In a shuffle of more than a window, each rank reads only its own part of the data if
    /// the world size is a power of two. Otherwise ranks read what others read too, as they do in a
    /// file that is compressed as a whole.
    ///
    /// ```
    /// use feedrail::formats::TextLines;
    /// use feedrail::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.txt");
    /// std::fs::write(&path, "line\n".repeat(1000))?;
    /// let lines = TextLines::open(&path)?.shuffle().epochs(3).shard(Rank::new(5, 8)?);
    /// assert_eq!(lines.pipeline().batch(32).remaining(), Some(12));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn shard(mut self, rank: Rank) -> Self {
        self.settings.sharded = Some(rank);
        self
    }

    /// Keeps only this lane's share of the records.
    ///
    /// Each pass deals the data anew, a block from each stretch of it to each lane. So every lane
    /// holds the same blend, and the lanes' passes together have each record once.
    pub fn lane(mut self, lane: Lane) -> Self {
        self.settings.lane = Some(lane);
        self
    }

    /// Keeps only this rank's share, for evaluation. Every record is in exactly one rank's.
    ///
    /// Nothing has to be counted, and ranks get about equal bytes. Their numbers of records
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
        (self.settings.rank, self.settings.is_in_blocks) = (Some(rank), true);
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

    /// The same files and settings, read in another format.
    pub(super) fn map_format<G>(self, change: impl FnOnce(F) -> G) -> Shards<G> {
        Shards {
            format: change(self.format),
            files: self.files,
            identity: self.identity,
            settings: self.settings,
            memo: self.memo,
            max_record_bytes: self.max_record_bytes,
        }
    }

    /// This reader, in the [earlier](Format::earlier) format if it `is_earlier` and there is one.
    fn framing_as_earlier(self: &Arc<Self>, is_earlier: bool) -> Arc<Self> {
        let Some(format) = self.format.earlier().filter(|_| is_earlier) else {
            return self.clone();
        };
        Arc::new(Self {
            format,
            files: self.files.clone(),
            identity: self.identity.clone(),
            settings: self.settings.clone(),
            memo: Arc::default(),
            max_record_bytes: self.max_record_bytes,
        })
    }

    /// It is the same whether the records are indexed or loaded. `is_reframed` says whether the
    /// [earlier](Format::earlier) format would find others.
    pub(super) fn dataset_identity(files: &Files, is_reframed: bool) -> String {
        let mark = if is_reframed { earlier::REFRAMED } else { "" };
        dataset_identity(&format!("{}{mark}", F::NAME), &files.identity())
    }

    /// Fails if the order or the share has been set, which a data set's own methods do.
    pub(super) fn check_is_whole(&self, method: &str) -> Result<()> {
        let settings = &self.settings;
        let is_ordered = settings.epochs != 1 || settings.interleave.is_some();
        match is_ordered || settings.needs_windows() || settings.rank.is_some() {
            true => Err(Error::config(format!(
                "call `{method}` first, and then shuffle, split, repeat or share the data set"
            ))),
            false => Ok(()),
        }
    }
}

fn dataset_identity(format: &str, files: &str) -> String {
    format!("{format} records of {files}")
}

impl<F: Format> fmt::Debug for Shards<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shards")
            .field("format", &F::NAME)
            .field("files", &self.files)
            .field("shuffle", &self.settings.shuffle)
            .finish_non_exhaustive()
    }
}
