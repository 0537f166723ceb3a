//! What a kind of server must offer: ranges of a file and, if it can, the files in a folder.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;

use super::fault::{Fault, Outcome};
use super::site::Site;

/// One version of one file, as a listing or a look-up found it.
pub(in crate::io) struct Entry {
    /// Its path on the server, with no slash in front.
    pub(in crate::io) key: String,
    pub(in crate::io) size: u64,
    pub(super) source: Box<dyn Source>,
}

#[async_trait]
pub(super) trait Source: Send + Sync {
    fn site(&self) -> &Site;

    /// Text that no other file, and no other version of this one, has. It is `None` if the server
    /// gives nothing that is sure to change with the content.
    fn identity(&self) -> Option<String>;

    /// The file's address without any credentials, and a tag that changes with the content there.
    fn version(&self) -> Option<(String, &str)>;

    /// Makes one attempt at a request. It fails if the reply is of another version.
    async fn get(&self, range: Range<u64>) -> Outcome<Reply>;

    /// Looks up the file of this name in the same folder, with retries.
    async fn sibling(&self, name: &str) -> Outcome<Option<Entry>>;
}

pub(super) struct Reply {
    /// The offset of the body in the file, and the size of the whole file if the reply gives it.
    pub(super) offset: u64,
    pub(super) size: Option<u64>,
    /// Whether the server has ignored the range, and sends the whole file.
    pub(super) is_whole: bool,
    pub(super) body: BoxStream<'static, Outcome<Bytes>>,
}

/// What lies directly in a folder. Each has its whole path.
#[derive(Default)]
pub(in crate::io) struct Level {
    pub(in crate::io) files: Vec<Entry>,
    pub(in crate::io) folders: Vec<String>,
}

/// A server with folders. Each method retries, and takes a missing folder for an empty one.
#[async_trait]
pub(in crate::io) trait Tree: Send + Sync {
    /// Whether one request for each folder costs less than listing all that lies below them.
    fn is_cheap_to_walk(&self) -> bool;

    async fn file(self: Arc<Self>, key: &str) -> Outcome<Option<Entry>>;

    /// Lists at least those names in `folder` that start with `stem`.
    async fn level(self: Arc<Self>, folder: &str, stem: &str) -> Outcome<Level>;

    /// Lists the files at any depth below `folder`, at least those whose path there starts with
    /// `stem`.
    async fn all(self: Arc<Self>, folder: &str, stem: &str) -> Outcome<Vec<Entry>>;
}

pub(in crate::io) fn join(folder: &str, name: &str) -> String {
    match folder.is_empty() {
        true => name.to_owned(),
        false => format!("{folder}/{name}"),
    }
}

pub(super) fn parent(key: &str) -> &str {
    key.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The part of `key` below `folder`, unless it lies elsewhere or is hidden. `..` counts as hidden.
pub(in crate::io) fn below<'a>(folder: &str, key: &'a str) -> Option<&'a str> {
    let rest = key.strip_prefix(&join(folder, ""))?;
    let is_hidden = |part: &str| part.is_empty() || part.starts_with('.');
    (!rest.split('/').any(is_hidden)).then_some(rest)
}

/// What a server says of a file that changes with its content.
#[derive(Default)]
pub(super) struct Stamp {
    /// As the server sent it.
    pub(super) etag: Option<String>,
    /// The time of the last change, in whole seconds since 1970, as a header has no more.
    pub(super) modified: Option<u64>,
}

impl Stamp {
    fn bare(tag: &str) -> &str {
        tag.trim_start_matches("W/").trim_matches('"')
    }

    /// The value for `If-Match`, which a weak ETag never satisfies.
    pub(super) fn condition(&self) -> Option<&str> {
        self.etag.as_deref().filter(|tag| tag.starts_with('"'))
    }

    /// The ETag without its quotes, if it vouches for every byte.
    pub(super) fn strong(&self) -> Option<&str> {
        let tag = self.etag.as_deref().filter(|tag| !tag.starts_with("W/"))?;
        Some(Self::bare(tag)).filter(|tag| !tag.is_empty())
    }

    /// Fails if a reply has another ETag or, where one of the two has none, another time.
    pub(super) fn check(&self, reply: &Self) -> Outcome<()> {
        let has_changed = match (&self.etag, &reply.etag) {
            (Some(then), Some(now)) => Self::bare(then) != Self::bare(now),
            _ => (self.modified.zip(reply.modified)).is_some_and(|(then, now)| then != now),
        };
        match has_changed {
            true => Err(Fault::changed()),
            false => Ok(()),
        }
    }
}
