//! `IntoFiles`, which lets a reader take a pattern in place of a list.

use std::path::Path;

use super::files::Files;
use crate::error::Result;

/// What a reader can open: [`Files`], or a path or pattern for [`Files::find`].
pub trait IntoFiles {
    /// Lists the files.
    fn into_files(self) -> Result<Files>;

    /// The path or pattern, for a format whose files are also named by their shared prefix.
    /// This is not part of the API.
    #[doc(hidden)]
    fn as_pattern(&self) -> Option<&Path> {
        None
    }
}

impl IntoFiles for Files {
    fn into_files(self) -> Result<Files> {
        Ok(self)
    }
}

impl<P: AsRef<Path>> IntoFiles for P {
    fn into_files(self) -> Result<Files> {
        Files::find(self)
    }

    fn as_pattern(&self) -> Option<&Path> {
        Some(self.as_ref())
    }
}
