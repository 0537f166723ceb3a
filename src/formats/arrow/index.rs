//! Where a file's batches lie, and which rows each has.
//!
//! Only a batch's own header gives its number of rows, so the index is built by going from one
//! header to the next. That is done once for each file, and only as far as is needed.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_schema::Schema;

use super::head::{Head, Scattered};
use super::message::{Content, Dictionaries, Message, ReadAt, damaged};
use crate::error::Result;
use crate::formats::shards::{FileOffset, scale};
use crate::io::DataFile;

/// How many times its size a compressed batch is taken to have. Its header does not say.
const UNPACKED: u64 = 3;

#[derive(Clone, Debug)]
pub(super) struct Batch {
    pub(super) bytes: Range<u64>,
    pub(super) rows: Range<u64>,
    /// About its size once it is unpacked.
    unpacked: u64,
}

#[derive(Default)]
pub(super) struct Index {
    /// The batches that have rows.
    pub(super) batches: Vec<Batch>,
    /// Each dictionary's offset and id, and whether it extends an earlier one.
    dictionaries: Vec<(u64, i64, bool)>,
    /// The offset of the first message that has not been seen.
    pub(super) next: u64,
    /// Whether there is no whole message at `next`.
    pub(super) is_complete: bool,
    /// Whether any column has to be unpacked or joined, and so cannot be used where it lies.
    pub(super) needs_copies: bool,
}

impl Index {
    pub(super) fn rows(&self) -> u64 {
        self.batches.last().map_or(0, |last| last.rows.end)
    }

    /// Reads headers until `has_enough`, or to the end. A file that is cut short ends before the cut,
    /// and the reader that gets there reports it.
    pub(super) fn extend(
        &mut self,
        head: &Head,
        bytes: &mut dyn ReadAt,
        has_enough: impl Fn(&Self) -> bool,
    ) -> Result<()> {
        self.next = self.next.max(head.messages.start);
        while !self.is_complete && !has_enough(self) {
            let message = match head.message(bytes, self.next) {
                Ok(Some(message)) => message,
                Err(error) if !error.is_skippable() => return Err(error),
                _ => {
                    self.is_complete = true;
                    break;
                }
            };
            let is_compressed = message.is_compressed()?;
            self.needs_copies |= is_compressed;
            match message.content {
                Content::Rows(0) | Content::Schema => {}
                Content::Rows(rows) => self.batches.push(Batch {
                    bytes: self.next..message.end,
                    rows: self.rows()..self.rows() + rows,
                    unpacked: (message.end - self.next) * if is_compressed { UNPACKED } else { 1 },
                }),
                Content::Dictionary { id, is_delta } => {
                    self.dictionaries.push((self.next, id, is_delta));
                    self.needs_copies |= is_delta;
                }
            }
            self.next = message.end;
        }
        Ok(())
    }

    /// The row at `offset`, if a batch's rows lie evenly on its bytes, and the first row of the next
    /// batch that starts there or later. The index must reach past `offset`.
    pub(super) fn row_at(&self, offset: u64) -> (u64, u64) {
        let before = self
            .batches
            .partition_point(|batch| batch.bytes.end <= offset);
        match self.batches.get(before) {
            Some(Batch { bytes, rows, .. }) if offset > bytes.start => {
                let within = scale(
                    rows.end - rows.start,
                    offset - bytes.start,
                    bytes.end - bytes.start,
                );
                (rows.start + within, rows.end)
            }
            Some(batch) => (batch.rows.start, batch.rows.start),
            None => (self.rows(), self.rows()),
        }
    }

    /// The place among the batches of the one that has `row`, or else their number.
    pub(super) fn place_of(&self, row: u64) -> usize {
        // Most writers give every batch but the last as many rows as the first.
        let usual = self.batches.first().map_or(1, |first| first.rows.end);
        match self.batches.get((row / usual) as usize) {
            Some(batch) if batch.rows.contains(&row) => (row / usual) as usize,
            _ => self.batches.partition_point(|batch| batch.rows.end <= row),
        }
    }

    /// The offsets of the dictionaries that the message at `offset` needs.
    pub(super) fn dictionaries_at(&self, head: &Head, offset: u64) -> Vec<u64> {
        if let Some(all) = &head.dictionaries {
            return all.clone();
        }
        let earlier = self
            .dictionaries
            .iter()
            .take_while(|entry| entry.0 < offset);
        let replaced = earlier.clone().filter(|(.., is_delta)| !is_delta);
        let replaced: HashMap<i64, u64> = replaced.map(|&(at, id, _)| (id, at)).collect();
        let current = earlier.filter(|(at, id, _)| replaced.get(id).is_none_or(|from| at >= from));
        current.map(|&(at, ..)| at).collect()
    }
}

/// Decodes the dictionaries at `offsets`, in a file of `size` bytes.
pub(super) fn read_dictionaries(
    head: &Head,
    (bytes, size): (&mut dyn ReadAt, u64),
    offsets: &[u64],
    limit: usize,
) -> Result<Dictionaries> {
    let mut dictionaries = Dictionaries::new();
    for &offset in offsets {
        let message = Message::read(bytes, offset, size)?;
        let message = message.ok_or_else(|| damaged("a dictionary is missing"))?;
        message.add_to(bytes, &head.schema, &mut dictionaries, limit)?;
    }
    Ok(dictionaries)
}

/// What is known of one file.
pub(super) struct Known {
    pub(super) head: Head,
    index: Mutex<Index>,
    /// Keeps the address that this is filed under from being reused.
    _file: Arc<DataFile>,
}

impl Known {
    fn new(file: &Arc<DataFile>, head: Head) -> Self {
        Self {
            head,
            index: Mutex::default(),
            _file: file.clone(),
        }
    }

    /// Stands for a file that has no schema to read.
    pub(super) fn empty(file: &Arc<DataFile>) -> Self {
        let schema = Arc::new(Schema::empty());
        Self::new(
            file,
            Head {
                schema,
                messages: 0..0,
                dictionaries: Some(Vec::new()),
                listed: Vec::new(),
            },
        )
    }

    pub(super) fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The files that have been opened in blocks. Clones of a reader, as in lanes, share them.
#[derive(Default)]
pub(super) struct Indexes(Mutex<HashMap<usize, Arc<Known>>>);

impl Indexes {
    /// The row after each batch, and the bytes up to there. A cut counts as a batch of one row.
    pub(super) fn ends_of_batches(&self, file: &Arc<DataFile>) -> Result<Vec<FileOffset>> {
        let mut ends = Vec::new();
        let read = self.get(file, true).and_then(|known| {
            let (mut index, mut bytes) = (known.index(), Scattered::new(file));
            index.extend(&known.head, &mut bytes, |_| false)?;
            let mut offset = 0;
            ends.extend(index.batches.iter().map(|batch| {
                offset += batch.unpacked;
                FileOffset {
                    offset,
                    ..FileOffset::at_row(batch.rows.end)
                }
            }));
            known.head.message(&mut bytes, index.next).map(drop)
        });
        match read {
            Err(error) if error.is_skippable() => {
                let last = ends.last().copied().unwrap_or_default();
                ends.push(FileOffset {
                    records: last.records + 1,
                    ..last
                });
            }
            other => other?,
        }
        Ok(ends)
    }

    /// Returns what is known of `file`, and remembers it if `is_kept`.
    pub(super) fn get(&self, file: &Arc<DataFile>, is_kept: bool) -> Result<Arc<Known>> {
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = Arc::as_ptr(file).addr();
        if let Some(known) = all().get(&key) {
            return Ok(known.clone());
        }
        let known = Arc::new(Known::new(file, Head::read(file)?));
        Ok(match is_kept {
            true => all().entry(key).or_insert(known).clone(),
            false => known,
        })
    }
}
