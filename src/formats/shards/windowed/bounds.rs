//! Decodes every record once, to find where the groups of `keep_groups` start.

use std::sync::Arc;

use super::census::Seek;
use super::counted::{Counted, Span};
use super::counting::in_parallel;
use super::spans::tasks_of;
use super::task::{Loaded, Pick, Task};
use crate::error::{Error, Place, Result, unreadable};
use crate::formats::grouping::{Apart, Grouping};
use crate::formats::shards::Kept;
use crate::formats::shards::key::Key;
use crate::formats::shards::reading::Reading;

/// A thread takes about this much of a file at a time, if that can be cut.
const PART: u64 = 4 << 20;

pub(super) struct Scan<'a> {
    pub(super) reading: &'a Arc<Reading>,
    pub(super) kept: &'a Arc<Kept>,
    pub(super) counted: &'a Arc<Counted>,
    pub(super) key: &'a Key,
}

/// The groups that start in some consecutive records.
#[derive(Default)]
struct Found {
    grouping: Grouping,
    /// The hash of each one's key, and its first record.
    starts: Vec<(u64, u64)>,
}

impl Scan<'_> {
    /// The first record of each group, and then the number of all records.
    pub(super) fn bounds(&self, is_inline: bool) -> Result<Vec<u64>> {
        let (len, mut spans) = (self.counted.len(), Vec::new());
        if len == 0 {
            return Ok(vec![0]);
        }
        self.counted.cut(self.reading, 0..len, PART, &mut spans);
        let are_joined = |a: &Span, b: &Span| a.file == b.file && a.census().seek == Seek::Start;
        let parts = Vec::from_iter(spans.chunk_by(are_joined));
        let parts = in_parallel(self.reading, &parts, is_inline, |part| self.read(part))?;
        let (mut grouping, mut bounds) = (Grouping::default(), vec![0]);
        // Bad records at the very start belong to the first group.
        for (number, (key, record)) in parts.into_iter().flatten().enumerate() {
            let is_first = grouping.note(key, record);
            if is_first.map_err(|records| self.apart(records))? && number > 0 {
                bounds.push(record);
            }
        }
        bounds.push(len);
        bounds.shrink_to_fit();
        Ok(bounds)
    }

    /// Reads a piece at a time, and so holds little however large the part is.
    fn read(&self, part: &[Span]) -> Result<Vec<(u64, u64)>> {
        let (mut found, mut next) = (Found::default(), part[0].members().start);
        for (file, job) in tasks_of(part).0 {
            let mut task = Task::new(self.reading, self.kept, file, job, None, false);
            let mut is_done = false;
            while !is_done {
                let last = task.step()?;
                is_done = last.is_some();
                let loaded = last.unwrap_or_else(|| task.take_loaded());
                (self.note(&loaded, next, &mut found))
                    .map_err(|error| self.reading.files.0[file].annotate(error))?;
                next += loaded.picks.len() as u64;
            }
        }
        Ok(found.starts)
    }

    /// A bad record has no key, and so stays in the group before it.
    fn note(&self, loaded: &Loaded, first: u64, found: &mut Found) -> Result<()> {
        let pieces = loaded.picks.chunk_by(|a, b| a.piece == b.piece);
        let whole = pieces.filter(|picks| picks[0].piece != Pick::CUT_SHORT);
        let keys = whole.flat_map(|picks| {
            let rows = Vec::from_iter(picks.iter().map(|pick| pick.row));
            (self.key).hashes(&*loaded.pieces[picks[0].piece as usize], &rows)
        });
        for (key, record) in keys.zip(first..) {
            let key = match key {
                Err(error) if error.is_skippable() => continue,
                key => key?,
            };
            if (found.grouping.note(key, record)).map_err(|records| self.apart(records))? {
                found.starts.push((key, record));
            }
        }
        Ok(())
    }

    #[cold]
    fn apart(&self, Apart(records): Apart) -> Error {
        let [(first, first_file), (again, file)] = records.map(|record| {
            let file = self.counted.file_of(record);
            let number = record - self.counted.records_before(file);
            (number, &self.reading.files.0[file])
        });
        let first_file = Place::file(&first_file.path);
        file.annotate(unreadable(format!(
            "record {again} has the key of record {first} of {first_file}, counted from 0, with \
             other keys between them, so a new order could join the two groups; sort the data by \
             the key, or give `keep_groups` a key that tells them apart"
        )))
    }
}
