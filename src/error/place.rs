//! The sample, or the part of a file, that an error or an item comes from.

use std::fmt;
use std::path::{Path, PathBuf};

use super::secrets::without_secrets;

/// Where an [`Error`](crate::Error) happened, or an item
/// [came from](crate::Pipeline::with_place): a sample, a file, or a part of a file.
///
/// Beside the file's [`path`](Self::path), a record has one of these:
///
/// | Source | Place in the file |
/// |---|---|
/// | JSON Lines, text or CSV | the [`line`](Self::line). A large file that is read in blocks gives the [`offset`](Self::offset) instead, as its lines cannot be counted |
/// | Parquet | the [`row`](Self::row) |
/// | token files, and `indexed` or `loaded` records | the `row`, which is the number of the document or window in its file |
/// | WebDataset | the [`key`](Self::key) |
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    index: Option<u64>,
    /// It is boxed, so that a place without it is cheap to move with each item.
    in_file: Option<Box<FilePlace>>,
}

/// A file, or a part of one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct FilePlace {
    pub(crate) path: Option<PathBuf>,
    pub(crate) line: Option<u64>,
    pub(crate) row: Option<u64>,
    pub(crate) key: Option<String>,
    pub(crate) offset: Option<u64>,
}

impl From<FilePlace> for Place {
    fn from(place: FilePlace) -> Self {
        Self {
            index: None,
            in_file: Some(Box::new(place)),
        }
    }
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
        self.in_file.as_ref()?.path.as_deref()
    }

    /// The line of a text file on which the record starts, from 1.
    pub fn line(&self) -> Option<u64> {
        self.in_file.as_ref()?.line
    }

    /// The row of a Parquet file, or the number of a data set's sample in its file, from 0.
    pub fn row(&self) -> Option<u64> {
        self.in_file.as_ref()?.row
    }

    /// The key of a WebDataset sample.
    pub fn key(&self) -> Option<&str> {
        self.in_file.as_ref()?.key.as_deref()
    }

    /// The offset in the file, in bytes after decompression.
    pub fn offset(&self) -> Option<u64> {
        self.in_file.as_ref()?.offset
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
            index: Some(index),
            ..path.map(Self::file).unwrap_or_default()
        }
    }

    pub(crate) fn in_row(mut self, row: Option<u64>) -> Self {
        if let Some(in_file) = &mut self.in_file {
            in_file.row = row;
        }
        self
    }

    /// The place of a whole file. A URL loses its user, its password and its query, so the place can
    /// be shown.
    ///
    /// ```
    /// let place = feedrail::Place::file("https://me:secret@host/a.jsonl?signature=1");
    /// assert_eq!(place.to_string(), "https://host/a.jsonl");
    /// ```
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = Some(without_secrets(path.into()));
        Self::from(FilePlace {
            path,
            ..FilePlace::default()
        })
    }

    /// Fills what `self` lacks from `other`.
    pub(crate) fn or(self, other: Self) -> Self {
        let in_file = match (self.in_file, other.in_file) {
            (Some(ours), Some(theirs)) => Some(Box::new(FilePlace {
                path: ours.path.or(theirs.path),
                line: ours.line.or(theirs.line),
                row: ours.row.or(theirs.row),
                key: ours.key.or(theirs.key),
                offset: ours.offset.or(theirs.offset),
            })),
            (ours, theirs) => ours.or(theirs),
        };
        let index = self.index.or(other.index);
        Self { index, in_file }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.index.map(|index| format!("sample {index}")),
            self.path().map(|path| path.display().to_string()),
            self.line().map(|line| format!("line {line}")),
            self.row().map(|row| format!("row {row}")),
            self.key().map(|key| format!("key {key:?}")),
            self.offset().map(|offset| format!("offset {offset}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        f.write_str(&parts.join(", "))
    }
}
