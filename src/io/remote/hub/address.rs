//! The URL of a data set on the hub.

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};
use crate::io::remote::link::escape;

/// The parts of `hf://datasets/OWNER/NAME[@REVISION]/PATTERN`.
pub(in crate::io) struct HubUrl<'a> {
    /// All that comes before the pattern, as it was written, without the slash.
    pub(in crate::io) root: &'a str,
    pub(in crate::io) pattern: &'a str,
    /// The owner and the name, escaped.
    pub(super) repository: String,
    pub(super) revision: String,
}

impl<'a> HubUrl<'a> {
    pub(in crate::io) fn parse(url: &'a str) -> Result<Self> {
        Self::split(url).ok_or_else(|| {
            Error::config("a hub URL has the form hf://datasets/OWNER/NAME[@REVISION]/PATTERN")
        })
    }

    fn split(url: &'a str) -> Option<Self> {
        let (owner, rest) = url.strip_prefix("hf://datasets/")?.split_once('/')?;
        let (name, rest) = rest.split_at(rest.find(['@', '/']).unwrap_or(rest.len()));
        // These revisions are written with their slashes. Any other has `%2F` for each.
        let is_special = rest.starts_with("@refs/convert/") || rest.starts_with("@refs/pr/");
        let slash = rest.match_indices('/').nth(if is_special { 2 } else { 0 });
        let (revision, pattern) = rest.split_at(slash.map_or(rest.len(), |(at, _)| at));
        let revision = percent_decode_str(revision.strip_prefix('@').unwrap_or("main"));
        let revision = revision.decode_utf8().ok()?;
        let is_name = |name: &str| !name.trim_matches('.').is_empty() && escape(name) == name;
        (is_name(owner) && is_name(name) && !revision.trim_matches('.').is_empty()).then(|| Self {
            root: &url[..url.len() - pattern.len()],
            pattern: pattern.trim_start_matches('/'),
            repository: format!("{owner}/{name}"),
            revision: revision.into_owned(),
        })
    }
}

/// Whether `text` is one of Git's hashes, as a commit is.
pub(super) fn is_hash(text: &str) -> bool {
    text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
