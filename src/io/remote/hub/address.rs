//! The URL of a data set on the hub, or the name of a model.

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};
use crate::io::remote::link::escape;

/// A kind of repository.
pub(super) struct Kind {
    /// Its name in messages.
    pub(super) noun: &'static str,
    /// Its name in the hub's API and in the cache, which put an `s` after it.
    pub(super) name: &'static str,
    /// What comes before the repository in the path of a file.
    pub(super) prefix: &'static str,
}

const DATA_SET: Kind = Kind {
    noun: "data set",
    name: "dataset",
    prefix: "datasets/",
};

#[cfg(feature = "tokenize")]
const MODEL: Kind = Kind {
    noun: "model",
    name: "model",
    prefix: "",
};

/// The parts of `hf://datasets/OWNER/NAME[@REVISION]/PATTERN`, or of a model's name.
pub(in crate::io) struct HubUrl<'a> {
    /// All that comes before the pattern, as it was written, without the slash.
    pub(in crate::io) root: &'a str,
    pub(in crate::io) pattern: &'a str,
    pub(super) kind: &'static Kind,
    /// The owner, if there is one, and the name. They need no escapes.
    pub(super) repository: String,
    pub(super) revision: String,
}

impl<'a> HubUrl<'a> {
    pub(in crate::io) fn parse(url: &'a str) -> Result<Self> {
        let split = || {
            let path = url.strip_prefix("hf://datasets/")?;
            Self::split(url, path, path.find('/')? + 1, &DATA_SET)
        };
        split().ok_or_else(|| {
            Error::config("a hub URL has the form hf://datasets/OWNER/NAME[@REVISION]/PATTERN")
        })
    }

    /// Reads `[hf://][OWNER/]NAME[@REVISION]`. Anything else may hold a secret, so is not quoted.
    #[cfg(feature = "tokenize")]
    pub(super) fn of_model(name: &'a str) -> Result<Self> {
        // The root leaves out the scheme, after which `gpt2@` would be hidden as a URL's user.
        let name = name.strip_prefix("hf://").unwrap_or(name);
        let slash = name.split('@').next().and_then(|name| name.find('/'));
        Self::split(name, name, slash.map_or(0, |at| at + 1), &MODEL)
            .filter(|url| url.pattern.is_empty() && !url.revision.contains('?'))
            .ok_or_else(|| Error::config("a model's name has the form OWNER/NAME[@REVISION]"))
    }

    /// `path` is the end of `url` from the repository on, whose own name is at `start` in it.
    fn split(url: &'a str, path: &'a str, start: usize, kind: &'static Kind) -> Option<Self> {
        let end = path[start..].find(['@', '/']);
        let (repository, rest) = path.split_at(end.map_or(path.len(), |end| start + end));
        // These revisions are written with their slashes. Any other has `%2F` for each.
        let is_special = rest.starts_with("@refs/convert/") || rest.starts_with("@refs/pr/");
        let slash = rest.match_indices('/').nth(if is_special { 2 } else { 0 });
        let (revision, pattern) = rest.split_at(slash.map_or(rest.len(), |(at, _)| at));
        let revision = percent_decode_str(revision.strip_prefix('@').unwrap_or("main"));
        let revision = revision.decode_utf8().ok()?;
        let is_name = |name: &str| !name.trim_matches('.').is_empty() && escape(name) == name;
        let has_names = repository.split('/').all(is_name);
        (has_names && !revision.trim_matches('.').is_empty()).then(|| Self {
            root: &url[..url.len() - pattern.len()],
            pattern: pattern.trim_start_matches('/'),
            kind,
            repository: repository.to_owned(),
            revision: revision.into_owned(),
        })
    }
}

/// Whether `text` is one of Git's hashes, as a commit is.
pub(super) fn is_hash(text: &str) -> bool {
    text.len() >= 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
