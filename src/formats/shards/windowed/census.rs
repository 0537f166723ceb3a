//! Counts the records of files, and notes where some of them lie.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::store::Store;
use crate::error::{Error, Result, catch_panic};
use crate::exec::cores;
use crate::formats::shards::reading::{Goal, Reading};
use crate::formats::shards::{Access, FileOffset, Kept};
use crate::io::DataFile;

/// A file has about this many marks, if their distance allows.
const MARKS: u64 = 1024;
const DISTANCES: (u64, u64) = (4 << 10, 320 << 10);
/// How many remote files are read at a time, whatever the cores.
pub(super) const REMOTE_READERS: usize = 16;

/// How a reader gets to a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Seek {
    /// It reads on from the file's start.
    Start,
    /// It reads on from the mark before it.
    Marks,
    /// It is opened there.
    Rows,
}

#[derive(Debug)]
pub(super) struct Census {
    /// Positions from the file's start to its end. A cut that hides the rest counts as one record.
    pub(super) marks: Vec<FileOffset>,
    pub(super) seek: Seek,
}

impl Census {
    pub(super) fn end(&self) -> FileOffset {
        self.marks[self.marks.len() - 1]
    }

    /// The index of the last mark at or before `record`.
    pub(super) fn mark_before(&self, record: u64) -> usize {
        self.marks.partition_point(|mark| mark.records <= record) - 1
    }

    pub(super) fn of_columns(
        reading: &Reading,
        file: &Arc<DataFile>,
        kept: &Arc<Kept>,
    ) -> Result<Self> {
        let (kept, end) = (kept.clone(), u64::MAX);
        let groups = reading
            .format
            .groups(&reading.whole(file, Access::Scattered { kept, end }))?;
        Ok(Self {
            marks: [FileOffset::default()].into_iter().chain(groups).collect(),
            seek: Seek::Rows,
        })
    }

    fn scan(reading: &Reading, file: &Arc<DataFile>) -> Result<Self> {
        let mut marks = vec![FileOffset::default()];
        let (mut seek, mut end) = (Seek::Start, FileOffset::default());
        let distance = (file.size / MARKS).clamp(DISTANCES.0, DISTANCES.1);
        let opened = reading.format.open(reading.whole(file, Access::Counting));
        let scanned = opened.and_then(|mut reader| {
            seek = if reader.can_seek() {
                Seek::Marks
            } else {
                Seek::Start
            };
            let mut due = distance;
            loop {
                let goal = Goal {
                    record: end.records + 1024,
                    offset: due,
                    kept_bytes: None,
                };
                let has_more = reader.frame(goal).1;
                end = reader.cursor();
                if !has_more? {
                    return Ok(());
                }
                if end.offset >= due {
                    due = end.offset + distance;
                    marks.extend((seek == Seek::Marks).then_some(end));
                }
            }
        });
        match scanned {
            Err(error) if error.is_skippable() => end.records += 1,
            other => other?,
        }
        marks.pop_if(|last| last.records == end.records && end.records > 0);
        marks.push(end);
        Ok(Self { marks, seek })
    }
}

/// Counts some of a reader's files. With `is_inline`, it starts no thread.
pub(super) fn take(
    reading: &Reading,
    files: Range<usize>,
    kept: &Arc<Kept>,
    is_inline: bool,
) -> Result<Vec<Census>> {
    let files = &reading.files.0[files];
    let store = Store::for_list(reading, files);
    let count = |file: &Arc<DataFile>| match (reading.traits.is_sequential, &store) {
        (false, _) => Census::of_columns(reading, file, kept),
        (true, Some(store)) => store.get_or_scan(file, || Census::scan(reading, file)),
        (true, None) => Census::scan(reading, file),
    };
    // Ranks that share a store start at different files, and so divide the work.
    let rank = reading.settings.sharded.unwrap_or_default();
    let first = files.len() * rank.index() / rank.world_size();
    let turned = Vec::from_iter(files[first..].iter().chain(&files[..first]));
    let mut all = in_parallel(reading, &turned, is_inline, |file| {
        count(file).map_err(|error| file.annotate(error))
    })?;
    all.rotate_right(first);
    Ok(all)
}

/// Does `work` on each of `inputs`, and returns the results in order, or the first one's error.
pub(super) fn in_parallel<A: Sync, B: Send>(
    reading: &Reading,
    inputs: &[A],
    is_inline: bool,
    work: impl Fn(&A) -> Result<B> + Sync,
) -> Result<Vec<B>> {
    let threads = match reading.files.is_local() {
        _ if is_inline => 1,
        true => cores(),
        false => REMOTE_READERS,
    };
    let next = AtomicUsize::new(0);
    let serve = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(input) = inputs.get(index) else {
                return results;
            };
            let result = catch_panic(|| work(input));
            if result.is_err() {
                next.store(inputs.len(), Relaxed);
            }
            results.push((index, result));
        }
    };
    let mut results = std::thread::scope(|scope| {
        let start = |_| {
            std::thread::Builder::new()
                .name("feedrail-count".to_owned())
                .spawn_scoped(scope, serve)
                .ok()
        };
        let helpers = Vec::from_iter((1..threads.min(inputs.len())).filter_map(start));
        let mut results = serve();
        for helper in helpers {
            results.extend(helper.join().map_err(Error::from_panic)?);
        }
        Ok::<_, Error>(results)
    })?;
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
