//! Reads some records of one file into a window.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::census::{Census, Seek};
use super::counted::{Counted, Span};
use super::excerpt::Excerpt;
use super::sizes::Grain;
use crate::error::{Error, Result, unreadable};
use crate::formats::shards::reading::{Framer, Goal, Reading};
use crate::formats::shards::share::Cut;
use crate::formats::shards::{Access, FileOffset, Held, Kept, OpenFile, Share, scale};
use crate::io::{ByteSource, DataFile};

/// How far around its records a reader looks, at the least.
const MARGIN: u64 = 2560;
/// A larger part of a file is streamed, and not read in one go.
const LARGEST_EXCERPT: u64 = 24 << 20;

pub(super) enum Job {
    Stretch(Stretch),
    Records(Wanted),
    /// One of the blocks of about `size` into which a file of columns is cut.
    Rows {
        number: u64,
        of: u64,
        size: u64,
        grain: Grain,
    },
}

/// The records that start in some bytes, however many they are.
pub(super) struct Stretch {
    pub(super) bytes: Range<u64>,
    /// How much is likely to be read after them.
    pub(super) slack: u64,
    pub(super) share: Share,
    pub(super) start: FileOffset,
    /// It stops after so many unpacked bytes, and leaves the rest to the next window.
    pub(super) quota: u64,
}

impl Stretch {
    pub(super) fn of(bytes: Range<u64>, slack: u64) -> Self {
        Self {
            bytes,
            slack,
            share: Share::All,
            start: FileOffset::default(),
            quota: u64::MAX,
        }
    }
}

/// Records by their numbers in the file.
pub(super) struct Wanted {
    /// They are in order, and lose their starts as they are read.
    ranges: VecDeque<Range<u64>>,
    /// The counts, and the file's index there. A file of columns that was cut by size has none.
    counted: Option<(Arc<Counted>, usize)>,
    /// How many records the file has.
    all: u64,
    pub(super) bytes: u64,
}

impl Wanted {
    pub(super) fn of(span: &Span) -> Self {
        Self {
            ranges: [span.records.clone()].into(),
            counted: Some((span.counted.clone(), span.file)),
            all: span.census().end().records,
            bytes: span.bytes,
        }
    }

    pub(super) fn add(&mut self, span: &Span) {
        self.bytes += span.bytes;
        match self
            .ranges
            .back_mut()
            .filter(|last| last.end == span.records.start)
        {
            Some(last) => last.end = span.records.end,
            None => self.ranges.push_back(span.records.clone()),
        }
    }

    pub(super) fn start(&self) -> u64 {
        self.ranges.front().map_or(0, |first| first.start)
    }

    pub(super) fn end(&self) -> u64 {
        self.ranges.back().map_or(0, |last| last.end)
    }

    fn census(&self) -> Option<&Census> {
        self.counted
            .as_ref()
            .map(|(counted, file)| &counted.files[*file])
    }

    /// Crosses off `read`, and returns those of them that are wanted, counted from the first.
    fn claim(&mut self, read: Range<u64>) -> Vec<u32> {
        let is_member = |&record: &u64| match &self.counted {
            Some((counted, file)) => counted.members.has(counted.records_before(*file) + record),
            None => true,
        };
        let mut rows = Vec::new();
        while let Some(next) = self.ranges.front_mut().filter(|next| next.start < read.end) {
            let ours = next.start..next.end.min(read.end);
            next.start = ours.end;
            rows.extend(
                ours.filter(is_member)
                    .map(|record| (record - read.start) as u32),
            );
            if next.is_empty() {
                self.ranges.pop_front();
            }
        }
        rows
    }
}

/// One record: the index of its piece, and its number there.
#[derive(Clone, Copy)]
pub(in crate::formats) struct Pick {
    pub(in crate::formats) piece: u32,
    pub(in crate::formats) row: u32,
}

impl Pick {
    /// The piece of a bad record that stands for the rest of a file which is cut short.
    pub(in crate::formats) const CUT_SHORT: u32 = u32::MAX;
}

/// What a task has read.
#[derive(Default)]
pub(super) struct Loaded {
    pub(super) pieces: Vec<Box<dyn Held>>,
    pub(super) picks: Vec<Pick>,
    /// The error of the pick that is [`CUT_SHORT`](Pick::CUT_SHORT), if there is one.
    pub(super) cut_short: Option<Error>,
    /// The reader, if a later window may go on with it.
    pub(super) rest: Option<Box<dyn Framer>>,
}

pub(super) struct Task {
    reading: Arc<Reading>,
    kept: Arc<Kept>,
    file: Arc<DataFile>,
    job: Job,
    excerpt: Option<Excerpt>,
    reader: Option<Box<dyn Framer>>,
    /// Whether there may be thousands of tasks, so that each should read less far ahead.
    low_memory: bool,
    /// Its share of the cores.
    pub(super) cores: usize,
    /// Whether the last of the file's records is wanted.
    reads_on: bool,
    loaded: Loaded,
}

impl Task {
    /// `reader` is one that an earlier window has left in the same file.
    pub(super) fn new(
        reading: &Arc<Reading>,
        kept: &Arc<Kept>,
        file: usize,
        job: Job,
        reader: Option<Box<dyn Framer>>,
        low_memory: bool,
    ) -> Self {
        let file = reading.files.0[file].clone();
        let (reader, range) = match &job {
            Job::Stretch(Stretch { bytes, slack, .. }) => {
                let before = if reading.traits.lookahead > 0 {
                    MARGIN
                } else {
                    2
                };
                let after = reading.traits.lookahead + MARGIN.max(*slack);
                (
                    reader,
                    Some(bytes.start.saturating_sub(before)..bytes.end + after)
                        .filter(|_| !reading.is_stream(&file)),
                )
            }
            Job::Records(wanted) => {
                let census = wanted.census().filter(|census| census.seek == Seek::Marks);
                let range = census.map(|census| {
                    let (first, last) = (
                        census.mark_before(wanted.start()),
                        census.mark_before(wanted.end() - 1),
                    );
                    census.marks[first].offset.saturating_sub(2)
                        ..census.marks[last + 1].offset + MARGIN
                });
                (
                    reader.filter(|reader| reader.cursor().records <= wanted.start()),
                    range,
                )
            }
            Job::Rows { .. } => (None, None),
        };
        let is_needed = |range: &Range<u64>| {
            let is_whole = range.start == 0 && range.end >= file.size;
            reader.is_none() && !(is_whole && (file.is_local() || file.size > LARGEST_EXCERPT))
        };
        let bounded = |range: Range<u64>| range.start..range.end.min(range.start + LARGEST_EXCERPT);
        Self {
            reading: reading.clone(),
            kept: kept.clone(),
            excerpt: (range.filter(is_needed))
                .map(|range| Excerpt::new(&file, bounded(range), kept)),
            low_memory: low_memory && file.size > LARGEST_EXCERPT,
            file,
            job,
            reader,
            cores: 1,
            reads_on: false,
            loaded: Loaded::default(),
        }
    }

    /// Starts to download a remote file's bytes.
    pub(super) fn start_fetching(&mut self) {
        self.excerpt.iter_mut().for_each(Excerpt::start_fetching);
    }

    pub(super) fn finish(mut self) -> Result<Loaded> {
        loop {
            if let Some(loaded) = self.step()? {
                return Ok(loaded);
            }
        }
    }

    /// Reads one piece, and returns all that has been read once that was the last.
    pub(super) fn step(&mut self) -> Result<Option<Loaded>> {
        let has_more = match self.job {
            Job::Stretch(_) => self.step_in_stretch(),
            Job::Records(_) => self.step_in_records(),
            Job::Rows {
                number,
                of,
                size,
                grain,
            } => self.find_rows(number, of, size, grain),
        };
        let has_more = has_more.map_err(|error| self.file.annotate(error))?;
        Ok((!has_more).then(|| self.take_loaded()))
    }

    /// Takes what has been read so far.
    pub(super) fn take_loaded(&mut self) -> Loaded {
        std::mem::take(&mut self.loaded)
    }

    fn open_file(&self, end: u64) -> OpenFile {
        let kept = self.kept.clone();
        OpenFile {
            bytes: match &self.excerpt {
                Some(excerpt) => Box::new(excerpt.clone()),
                None => self.file.stream(self.low_memory || self.file.is_local()),
            },
            low_memory: self.low_memory,
            cores: self.cores,
            ..self
                .reading
                .whole(&self.file, Access::Scattered { kept, end })
        }
    }

    fn add(&mut self, mut held: Box<dyn Held>, mut rows: Vec<u32>) -> Result<()> {
        if !rows.is_empty() {
            held.narrow(&mut rows)?;
            let piece = self.loaded.pieces.len() as u32;
            (self.loaded.picks).extend(rows.into_iter().map(|row| Pick { piece, row }));
            self.loaded.pieces.push(held);
        }
        Ok(())
    }

    fn note_cut(&mut self, error: Error) {
        self.loaded.cut_short = Some(self.file.annotate(error));
        self.loaded.picks.push(Pick {
            piece: Pick::CUT_SHORT,
            row: 0,
        });
    }

    /// It is `None` if no record starts in the stretch.
    fn open_stretch(&self, stretch: &Stretch) -> Result<Option<Box<dyn Framer>>> {
        let (format, size) = (&self.reading.format, self.file.size);
        let boundary = |bytes: Range<u64>| match bytes.start {
            start if start == 0 || start == size => Ok(Some(start)),
            _ => format.boundary(self.open_file(u64::MAX), bytes),
        };
        let Some(start) = boundary(stretch.bytes.clone())? else {
            return Ok(None);
        };
        let bytes = start..boundary(stretch.bytes.end..size)?.unwrap_or(size);
        if bytes.start > bytes.end {
            return Err(misplaced_cut());
        }
        let open_file = OpenFile {
            start: stretch.start,
            share: stretch.share,
            cut: (bytes != (0..size)).then(|| Cut {
                bytes: bytes.clone(),
                piece: 0..size,
            }),
            ..self.open_file(u64::MAX)
        };
        (!bytes.is_empty() || size == 0)
            .then(|| format.open(open_file))
            .transpose()
    }

    fn step_in_stretch(&mut self) -> Result<bool> {
        let Job::Stretch(stretch) = &self.job else {
            return Ok(false);
        };
        let (start, bytes) = (stretch.start, stretch.bytes.clone());
        let goal = Goal {
            record: u64::MAX,
            offset: start.offset.max(bytes.start).saturating_add(stretch.quota),
            kept_bytes: Some(stretch.quota.min(2 * (bytes.end - bytes.start))),
        };
        let opened = self
            .reader
            .take()
            .map_or_else(|| self.open_stretch(stretch), |reader| Ok(Some(reader)));
        let has_more = match opened {
            Ok(None) => Ok(false),
            // The file was readable up to `start` before. To skip it now would lose samples.
            Err(error) if error.is_skippable() && start != FileOffset::default() => Err(changed()),
            Err(error) => Err(error),
            Ok(Some(mut reader)) => {
                let (held, has_more) = reader.frame(goal);
                if let Some(held) = held {
                    let rows = (0..held.count() as u32).collect();
                    self.add(held, rows)?;
                }
                match has_more {
                    Ok(true) if reader.cursor().offset >= goal.offset => {
                        self.loaded.rest = Some(reader)
                    }
                    Ok(true) => self.reader = Some(reader),
                    _ => {}
                }
                has_more.map(|_| self.reader.is_some())
            }
        };
        match has_more {
            Err(error) if error.is_skippable() => self.note_cut(error),
            other => return other,
        }
        Ok(false)
    }

    /// Turns a block of a file of columns into its rows.
    fn find_rows(&mut self, number: u64, of: u64, size: u64, grain: Grain) -> Result<bool> {
        let census = Census::of_columns(&self.reading, &self.file, &self.kept)?;
        let all = census.end();
        let row_at = |number: u64| {
            let row = scale(all.records, number, of);
            let Some([from, to]) = census.marks[census.mark_before(row)..].first_chunk() else {
                return row;
            };
            let rows = to.records - from.records;
            let bytes = self.reading.weigh(rows, to.offset - from.offset);
            row - (row - from.records) % grain.step(rows, bytes, size)
        };
        let rows = row_at(number)..row_at(number + 1);
        self.job = Job::Records(Wanted {
            ranges: [rows.clone()].into(),
            counted: None,
            all: all.records,
            bytes: size,
        });
        Ok(!rows.is_empty())
    }

    fn open_records(&self, wanted: &Wanted) -> Result<Box<dyn Framer>> {
        let start = match wanted.census().map(|census| (census.seek, census)) {
            Some((Seek::Start, _)) => FileOffset::default(),
            Some((Seek::Marks, census)) => census.marks[census.mark_before(wanted.start())],
            Some((Seek::Rows, _)) | None => FileOffset::at_row(wanted.start()),
        };
        // The last block of columns reads on, to see that the file has no more rows than it says.
        let end = if wanted.end() < wanted.all {
            wanted.end()
        } else {
            u64::MAX
        };
        self.reading.format.open(OpenFile {
            start,
            ..self.open_file(end)
        })
    }

    fn step_in_records(&mut self) -> Result<bool> {
        let Job::Records(wanted) = &self.job else {
            return Ok(false);
        };
        let is_sequential = self.reading.traits.is_sequential;
        let is_stream = wanted
            .census()
            .is_some_and(|census| census.seek == Seek::Start);
        self.reads_on |= wanted.end() == wanted.all;
        let (next, all) = (
            wanted.ranges.front().cloned().unwrap_or(u64::MAX..u64::MAX),
            wanted.all,
        );
        let bytes = wanted.bytes;
        let mut reader = match self
            .reader
            .take()
            .map_or_else(|| self.open_records(wanted), Ok)
        {
            Ok(reader) => reader,
            Err(error) => return self.end_early(error, next.start),
        };
        let from = reader.cursor().records;
        let is_passing = is_sequential && from < next.start;
        let (held, has_more) = reader.frame(Goal {
            record: if is_passing { next.start } else { next.end },
            offset: u64::MAX,
            kept_bytes: (!is_passing).then_some(bytes),
        });
        let Job::Records(wanted) = &mut self.job else {
            return Ok(false);
        };
        let rows = held
            .as_ref()
            .map(|held| wanted.claim(from..from + held.count() as u64));
        let is_done = wanted.ranges.is_empty();
        if let Some((held, rows)) = held.zip(rows) {
            self.add(held, rows)?;
        }
        match has_more {
            Err(error) if !(is_done && error.is_skippable()) => {
                return self.end_early(error, reader.cursor().records);
            }
            Ok(false) if !is_done => return Err(changed()),
            Ok(true) if reader.cursor().records > all => return Err(changed()),
            Ok(true) if !is_done || (self.reads_on && !is_sequential) => self.reader = Some(reader),
            Ok(true) if is_stream && !self.reads_on => self.loaded.rest = Some(reader),
            _ => {}
        }
        Ok(self.reader.is_some())
    }

    /// A cut is expected where it was counted, which is at the file's last record.
    fn end_early(&mut self, error: Error, record: u64) -> Result<bool> {
        let Job::Records(wanted) = &mut self.job else {
            return Err(error);
        };
        match error.is_skippable() {
            false => return Err(error),
            true if record + 1 != wanted.all => return Err(changed()),
            true if wanted.claim(record..record + 1).is_empty() => {}
            true => self.note_cut(error),
        }
        Ok(false)
    }
}

fn changed() -> Error {
    unreadable("the file has changed since its records were counted, or since the checkpoint")
}

/// The error of a reader that finds the next block to start inside a record.
pub(in crate::formats) fn misplaced_cut() -> Error {
    unreadable(
        "a record here holds what looks like other records, so the file cannot be cut without \
         reading all of it first; use `shard(rank)`, or `indexed()`, which do",
    )
}
