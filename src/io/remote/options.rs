//! `RemoteOptions`, the user's settings for remote files.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::without_secrets;

/// Finds [`Files`](crate::formats::Files) that are read with a disk cache, another deadline for
/// outages, or another hub. No option changes the data, its order or a checkpoint.
///
/// `docs/remote.md` has the rules and the limits.
///
/// ```no_run
/// use feedrail::formats::{JsonLines, RemoteOptions};
/// use std::time::Duration;
///
/// let files = RemoteOptions::new()
///     .cache("/scratch/cache", 200 << 30)
///     .retry_for(Duration::from_secs(3600))
///     .find("s3://bucket/corpus/*.jsonl.zst")?;
/// let documents = JsonLines::<serde_json::Value>::open(files)?;
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "options do nothing until they find files"]
pub struct RemoteOptions {
    pub(in crate::io) deadline: Duration,
    pub(super) cache: Option<(PathBuf, u64)>,
    pub(super) hub_endpoint: Option<String>,
    pub(super) hub_token: Option<String>,
    pub(super) hub_offline: Option<bool>,
}

impl RemoteOptions {
    /// The options that [`Files::find`](crate::formats::Files::find) uses.
    pub fn new() -> Self {
        Self {
            deadline: Duration::from_secs(600),
            cache: None,
            hub_endpoint: None,
            hub_token: None,
            hub_offline: None,
        }
    }

    /// Sets for how long a request that brings no bytes is tried again. The default is ten minutes.
    ///
    /// A server counts as silent after half of this time, but after 2 s at the least and 30 s at
    /// the most.
    pub fn retry_for(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Keeps up to `max_bytes` of what is downloaded below `folder`, which processes may share.
    ///
    /// Only its owner can read the cache, unless others may write to `folder` and that is not sticky.
    /// A cache that cannot be read or written is never an error: the bytes are downloaded.
    pub fn cache(self, folder: impl Into<PathBuf>, max_bytes: u64) -> Self {
        let cache = Some((without_secrets(folder.into()), max_bytes));
        Self { cache, ..self }
    }

    /// Sets the address of the hub for `hf://`, in place of `HF_ENDPOINT`.
    pub fn hub_endpoint(mut self, url: impl Into<String>) -> Self {
        self.hub_endpoint = Some(url.into());
        self
    }

    /// Sets the token for `hf://`, in place of `HF_TOKEN` or that of `hf auth login`. An empty one
    /// is not sent.
    pub fn hub_token(mut self, token: impl Into<String>) -> Self {
        self.hub_token = Some(token.into());
        self
    }

    /// Sets whether `hf://` names the files that `hf download` has left on this machine, in place
    /// of `HF_HUB_OFFLINE`. No request is then made.
    pub fn hub_offline(mut self, is_offline: bool) -> Self {
        self.hub_offline = Some(is_offline);
        self
    }
}

impl Default for RemoteOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Leaves out the hub's token, and its address, which may hold a password.
impl fmt::Debug for RemoteOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteOptions")
            .field("deadline", &self.deadline)
            .field("cache", &self.cache)
            .field("hub_offline", &self.hub_offline)
            .finish_non_exhaustive()
    }
}
