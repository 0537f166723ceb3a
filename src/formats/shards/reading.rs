//! A reader without the types of its format, so that the code for its order is compiled once.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::memo::Memo;
use crate::checkpoint::{Fingerprint, Kind, Part};
use crate::error::{Result, warning};
use crate::formats::detect::is_named_compressed;
use crate::formats::folder::Files;
use crate::formats::shards::settings::Settings;
use crate::formats::shards::{
    Access, FileOffset, Format, Frames, Held, OpenFile, PageLength, Reader, Shards,
};
use crate::io::DataFile;

/// A piece of a window ends at this many records or bytes.
const PIECE: (usize, usize) = (8192, 256 << 10);

#[derive(Clone)]
pub(super) struct Reading {
    pub(super) files: Files,
    pub(super) format: Arc<dyn AnyFormat>,
    pub(super) settings: Settings,
    pub(super) traits: Traits,
    pub(super) memo: Arc<Memo>,
    /// Equal for two readers that find the same records in a file.
    pub(super) framing: String,
    /// The list's identity, and the format's own settings, as a fingerprint has them.
    pub(super) identity: String,
    pub(super) options: Part,
    pub(super) limit: usize,
}

/// What [`Format`] says of itself.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub(super) name: &'static str,
    pub(super) has_earlier_framing: bool,
    pub(super) is_sequential: bool,
    pub(super) can_be_cut: bool,
    pub(super) lookahead: u64,
    pub(super) held_bytes: Option<u64>,
}

impl Reading {
    pub(super) fn new<F: Format>(shards: &Arc<Shards<F>>) -> Self {
        let (format, limit) = (&shards.format, shards.max_record_bytes);
        let options = format.describe(Part::new("shards"));
        Self {
            files: shards.files.clone(),
            format: shards.clone(),
            settings: shards.settings.clone(),
            traits: Traits {
                name: F::NAME,
                has_earlier_framing: format.earlier().is_some(),
                is_sequential: F::IS_SEQUENTIAL,
                can_be_cut: format.can_be_cut(),
                lookahead: F::LOOKAHEAD,
                held_bytes: format.held_bytes(),
            },
            memo: shards.memo.clone(),
            framing: framing(std::any::type_name::<F>(), &options, limit),
            identity: shards.identity.clone(),
            options,
            limit,
        }
    }

    /// This reader over `files`, which a restore may have chosen in place of its own.
    pub(super) fn over(self, files: &Files) -> Self {
        match Arc::ptr_eq(&files.0, &self.files.0) {
            true => self,
            false => Self {
                files: files.clone(),
                identity: files.identity(),
                memo: Arc::default(),
                ..self
            },
        }
    }

    /// This reader over the list that an earlier rule chose, if `saved` is of that one and not of ours.
    pub(super) fn over_saved_list(&self, saved: &Part) -> Option<Self> {
        let was = saved.setting(Kind::Files.setting());
        let was = was.filter(|&was| was != self.identity && self.files.count_in(was).is_none())?;
        let list = |files: Files| (files.identity(), files, Arc::<Memo>::default());
        let earlier = || Ok(Arc::new(self.files.earlier().map(list)));
        let earlier = self.memo.get("earlier list", earlier).ok()?;
        let (identity, files, memo) = Option::clone(&earlier)?;
        files.count_in(was)?;
        Some(Self {
            files,
            identity,
            memo,
            ..self.clone()
        })
    }

    /// What the fingerprint has under every order but that of `shard`.
    pub(super) fn part(&self) -> Part {
        let Settings { lane, rank, .. } = self.settings;
        (self.options.clone().with("format", self.traits.name))
            .with(Kind::Files.setting(), &self.identity)
            .with_some("lane", lane.map(|lane| lane.index))
            .with_some("share", rank.map(|rank| format!("exactly once, as {rank}")))
    }

    /// Whether its name shows that a file can be read only from its start.
    pub(super) fn is_stream(&self, file: &DataFile) -> bool {
        self.traits.is_sequential && (!self.traits.can_be_cut || is_named_compressed(&file.path))
    }

    /// Warns if the shares of so many `files` together read them too many `times`.
    pub(super) fn warn_if_read_often(&self, files: usize, times: f64) {
        if times > 1.3 {
            warning!(
                "{} shares of {files} {} files that cannot be cut read the data {times:.1} times; \
                 store it in more files, or as plain JSON Lines or Parquet",
                self.settings.share().count,
                self.traits.name,
            );
        }
    }

    /// All the records of `file`.
    pub(super) fn whole(&self, file: &Arc<DataFile>, access: Access) -> OpenFile {
        let whole = OpenFile::whole(file, FileOffset::default(), self.limit);
        OpenFile { access, ..whole }
    }
}

fn framing(kind: &str, options: &Part, limit: usize) -> String {
    let mut all = Fingerprint::default();
    all.push(options.clone());
    format!("{kind} {:x} {limit}", all.digest())
}

/// The methods of [`Format`] that say where records lie.
pub(super) trait AnyFormat: Send + Sync {
    fn block_sizes(&self, files: usize) -> Option<RangeInclusive<u64>>;
    fn open(&self, open_file: OpenFile) -> Result<Box<dyn Framer>>;
    fn boundary(&self, open_file: OpenFile, bytes: Range<u64>) -> Result<Option<u64>>;
    fn groups(&self, open_file: &OpenFile) -> Result<Vec<FileOffset>>;
    fn page_length(&self, open_file: &OpenFile) -> Result<Option<PageLength>>;
}

impl<F: Format> AnyFormat for Shards<F> {
    fn block_sizes(&self, files: usize) -> Option<RangeInclusive<u64>> {
        self.format.block_sizes(files)
    }

    fn open(&self, open_file: OpenFile) -> Result<Box<dyn Framer>> {
        Ok(Box::new(Framing::<F>(self.format.open(open_file)?)))
    }

    fn boundary(&self, open_file: OpenFile, bytes: Range<u64>) -> Result<Option<u64>> {
        self.format.boundary(open_file, bytes)
    }

    fn groups(&self, open_file: &OpenFile) -> Result<Vec<FileOffset>> {
        self.format.groups(open_file)
    }

    fn page_length(&self, open_file: &OpenFile) -> Result<Option<PageLength>> {
        self.format.page_length(open_file)
    }
}

/// A [`Reader`] that gives a piece of a window at a time.
pub(super) trait Framer: Send {
    fn cursor(&self) -> FileOffset;

    fn can_seek(&self) -> bool;

    /// Frames one piece, or less if the cursor reaches the record or the offset of `goal`. Also
    /// returns whether more may follow. The records that come with an error are those before it.
    fn frame(&mut self, goal: Goal) -> (Option<Box<dyn Held>>, Result<bool>);
}

#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub(super) record: u64,
    pub(super) offset: u64,
    /// About how many bytes will be kept, unless the records are only passed over.
    pub(super) kept_bytes: Option<u64>,
}

struct Framing<F: Format>(F::Reader);

impl<F: Format> Framer for Framing<F> {
    fn cursor(&self) -> FileOffset {
        self.0.cursor()
    }

    fn can_seek(&self) -> bool {
        self.0.can_seek()
    }

    fn frame(&mut self, goal: Goal) -> (Option<Box<dyn Held>>, Result<bool>) {
        let takes_one = !F::IS_SEQUENTIAL || <F::Reader as Reader>::Frames::HOLD_ONE;
        let room = goal.kept_bytes.unwrap_or(16 << 10).min(PIECE.1 as u64) as usize;
        let mut frames = self.0.frames(room + room / 8);
        self.0.pause_at(goal.record);
        let has_more = loop {
            let has_more = self.0.frame(&mut frames);
            let (at, (records, bytes)) = (self.0.cursor(), frames.size());
            let is_there = at.records >= goal.record || at.offset >= goal.offset;
            let is_full = takes_one || records >= PIECE.0 || bytes >= PIECE.1;
            if is_there || is_full || !matches!(has_more, Ok(true)) {
                break has_more;
            }
        };
        match goal.kept_bytes.map(|_| frames.hold()) {
            Some(Err(error)) => (None, Err(error)),
            Some(Ok(Some(held))) => (Some(Box::new(held)), has_more),
            Some(Ok(None)) | None => (None, has_more),
        }
    }
}
