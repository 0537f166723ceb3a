use std::fmt;
use std::path::{Path, PathBuf};

/// Where an [`Error`](crate::Error) happened: a sample, a file, or a sample in a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub(crate) index: Option<u64>,
    pub(crate) path: Option<PathBuf>,
}

impl Place {
    /// The sample's index in its data set, or its number in a stream's epoch, from 0.
    pub fn index(&self) -> Option<u64> {
        self.index
    }

    /// The file.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(crate) fn sample(index: u64) -> Self {
        Self {
            index: Some(index),
            ..Self::default()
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
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.index.map(|index| format!("sample {index}")),
            self.path().map(|path| path.display().to_string()),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        f.write_str(&parts.join(", "))
    }
}
