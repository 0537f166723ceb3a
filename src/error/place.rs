//! The sample, or the part of a file, that an error or an item comes from.

use std::fmt;
use std::path::{Path, PathBuf};

/// Where an [`Error`](crate::Error) happened, or an item
/// [came from](crate::Pipeline::with_place): a sample, a file, or a part of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub(crate) index: Option<u64>,
    pub(crate) path: Option<PathBuf>,
    pub(crate) line: Option<u64>,
    pub(crate) row: Option<u64>,
    pub(crate) key: Option<String>,
    pub(crate) offset: Option<u64>,
}

impl Place {
    /// The sample's index in its data set, or its number in a stream's epoch, from 0.
    ///
    /// In a subset or a split, it is the index in that part.
    pub fn index(&self) -> Option<u64> {
        self.index
    }

    /// The file, or the URL without its credentials.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The line of a text file on which the record starts, from 1.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// The row of a Parquet file, from 0.
    pub fn row(&self) -> Option<u64> {
        self.row
    }

    /// The key of a WebDataset sample.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// The offset in the file, in bytes after decompression.
    pub fn offset(&self) -> Option<u64> {
        self.offset
    }

    #[inline]
    pub(crate) fn sample(index: u64) -> Self {
        Self {
            index: Some(index),
            ..Self::default()
        }
    }

    pub(crate) fn sample_in(index: u64, path: Option<PathBuf>) -> Self {
        Self {
            path,
            ..Self::sample(index)
        }
    }

    pub(crate) fn file(path: impl Into<PathBuf>) -> Self {
        Self {
            path: Some(path.into()),
            ..Self::default()
        }
    }

    /// Fills what `self` lacks from `other`.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            index: self.index.or(other.index),
            path: self.path.or(other.path),
            line: self.line.or(other.line),
            row: self.row.or(other.row),
            key: self.key.or(other.key),
            offset: self.offset.or(other.offset),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.index.map(|index| format!("sample {index}")),
            self.path().map(|path| path.display().to_string()),
            self.line.map(|line| format!("line {line}")),
            self.row.map(|row| format!("row {row}")),
            self.key().map(|key| format!("key {key:?}")),
            self.offset.map(|offset| format!("offset {offset}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        f.write_str(&parts.join(", "))
    }
}
