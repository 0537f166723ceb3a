//! A pattern with `*`, `?` or `[..]`, as a folder to list and a test for what is in it.

use std::path::PathBuf;

use glob::{MatchOptions, Pattern};

use crate::error::{Error, Place, Result};

pub(super) struct Wildcard<'a> {
    /// The folder to list. It is either empty or ends with a slash.
    pub(super) folder: &'a str,
    /// How many levels below the folder a match may lie.
    pub(super) depth: usize,
    rest: Pattern,
}

impl<'a> Wildcard<'a> {
    /// Returns `None` for a plain name.
    #[cfg(feature = "remote")]
    pub(super) fn parse(pattern: &'a str) -> Result<Option<Self>> {
        Self::parse_after(pattern, 0)
    }

    /// The same, for a pattern whose first `literal` bytes hold no wildcard.
    pub(super) fn parse_after(pattern: &'a str, literal: usize) -> Result<Option<Self>> {
        let Some(first) = pattern[literal..].find(['*', '?', '[']) else {
            return Ok(None);
        };
        let slash = pattern[..literal + first].rfind(std::path::is_separator);
        let (folder, rest) = pattern.split_at(slash.map_or(0, |slash| slash + 1));
        Ok(Some(Self {
            folder,
            depth: if rest.contains("**") {
                usize::MAX
            } else {
                rest.split(std::path::is_separator).count()
            },
            rest: Pattern::new(rest)
                .map_err(|cause| Error::config(cause.msg).at(Place::file(pattern)))?,
        }))
    }

    pub(super) fn matches(&self, below_folder: &str) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        self.rest.matches_with(below_folder, options)
    }
}

pub(super) fn no_match(pattern: impl Into<PathBuf>) -> Error {
    Error::config("no file matches").at(Place::file(pattern))
}
