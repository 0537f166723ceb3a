//! Counts the records of a file, and notes where some of them lie.

use std::sync::Arc;

use crate::error::Result;
use crate::formats::shards::reading::{Goal, Reading};
use crate::formats::shards::{Access, FileOffset, Kept};
use crate::io::DataFile;

/// A file has about this many marks, if their distance allows.
const MARKS: u64 = 1024;
const DISTANCES: (u64, u64) = (4 << 10, 320 << 10);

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

    pub(super) fn scan(reading: &Reading, file: &Arc<DataFile>) -> Result<Self> {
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
