//! One record of a file, and where it lies.

use std::sync::Arc;

use super::share::Share;
use crate::error::{Error, FilePlace, Place, Result};
use crate::io::DataFile;
use crate::protocol::Origin;

pub struct Record<T> {
    /// The record, or what is wrong with it. The reader can go on after such an error.
    pub(in crate::formats) item: Result<T>,
    pub(in crate::formats) at: RecordPlace,
    /// Where to open the file, to go on after this record.
    pub(in crate::formats) after: FileOffset,
}

/// A position between two records of a file. The default is the start of the block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileOffset {
    pub(in crate::formats) offset: u64,
    pub(in crate::formats) lines: u64,
    pub(in crate::formats) records: u64,
    /// Whether the last record was refused before its end, so that its rest must still be skipped.
    pub(in crate::formats) is_partway: bool,
}

impl FileOffset {
    /// The position before a row of a file of columns.
    pub(in crate::formats) fn at_row(records: u64) -> Self {
        Self {
            records,
            ..Self::default()
        }
    }

    /// Packs this for a checkpoint, behind `done`, which is the number of files finished.
    #[inline]
    pub(super) fn pack(self, done: u64) -> [u64; 4] {
        [
            done,
            self.offset,
            self.lines,
            self.records << 1 | u64::from(self.is_partway),
        ]
    }

    pub(super) fn unpack([done, offset, lines, records]: [u64; 4]) -> (u64, Self) {
        (
            done,
            Self {
                offset,
                lines,
                records: records >> 1,
                is_partway: records & 1 == 1,
            },
        )
    }

    /// Counts a record, and returns whether it is in `share`.
    #[inline]
    pub(in crate::formats) fn claim(&mut self, share: Share) -> bool {
        self.records += 1;
        share.has(self.records - 1)
    }
}

/// Where a person would look for a record.
#[derive(Clone)]
pub enum RecordPlace {
    Line(u64),
    #[cfg_attr(not(feature = "arrow"), allow(dead_code))]
    Row(u64),
    /// The first byte of a record in a block that does not know its lines' numbers.
    Offset(u64),
    Key(String),
}

impl RecordPlace {
    pub(in crate::formats) fn place(&self) -> Place {
        let mut place = FilePlace::default();
        match self {
            Self::Line(line) => place.line = Some(*line),
            Self::Row(row) => place.row = Some(*row),
            Self::Offset(offset) => place.offset = Some(*offset),
            Self::Key(key) => place.key = Some(key.clone()),
        }
        place.into()
    }

    /// The number in it, if the places of a file's records differ in nothing else.
    #[inline]
    pub(super) fn number(&self) -> Option<u64> {
        match *self {
            Self::Line(number) | Self::Row(number) | Self::Offset(number) => Some(number),
            Self::Key(_) => None,
        }
    }

    pub(super) fn with_number(&self, number: u64) -> Self {
        match self {
            Self::Line(_) => Self::Line(number),
            Self::Row(_) => Self::Row(number),
            Self::Offset(_) => Self::Offset(number),
            Self::Key(_) => self.clone(),
        }
    }

    pub(in crate::formats) fn annotate(&self, error: Error) -> Error {
        error.at(self.place())
    }
}

/// Turns a record's number or key into the `Place` that an error reports.
pub(super) struct InFile(pub(super) Arc<DataFile>, pub(super) RecordPlace);

impl Origin for InFile {
    fn place(&self, index: u64) -> Place {
        self.1
            .with_number(index)
            .place()
            .or(Place::file(&self.0.path))
    }
}
