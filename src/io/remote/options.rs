//! `RemoteOptions`, the user's settings for remote files.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::without_secrets;

/// Finds [`Files`](crate::formats::Files) that are read with a disk cache, another deadline for
/// outages, or another hub. No option changes the data, its order or a checkpoint.
///
/// The rules on this page hold for every URL that a reader opens, with or without these options.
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
///
/// # Versions and credentials
///
/// A run reads the version of each file that it listed. A download that finds another size or ETag
/// is an error, and so is another `Last-Modified` where there is no ETag. On a server that gives
/// neither, a change that keeps the size goes unseen.
///
/// Errors and checkpoints hold no credentials, and URLs are shown without their user and query.
/// That also holds for a URL that is given where only a local path will do. An `s3://` or `hf://`
/// URL with a query is refused, so pass a signed URL in its `https://` form.
///
/// # S3 and other stores
///
/// `s3://` takes its keys, region and endpoint from the `AWS_*` variables. What those leave open
/// comes from the profile in `~/.aws` that `AWS_PROFILE` names, or else from `default`. With no
/// keys from either, it uses the role of the machine or container. For a public bucket, set
/// `AWS_SKIP_SIGNATURE=true`.
///
/// A bucket in another region is an error that names the right `AWS_REGION`. `AWS_TIMEOUT` has no
/// effect, as a request may take any time so long as bytes arrive.
///
/// | A profile with | Result |
/// |---|---|
/// | keys, `region` or `endpoint_url` | they are used |
/// | `credential_process` | it is run, and run again two minutes before its keys expire |
/// | `role_arn`, or single sign-on | the `reqsign` crate gets and renews the keys. **The tests do not cover these**, as they need AWS |
/// | `services` | an error, unless `AWS_ENDPOINT_URL` is set |
/// | a name other than `default`, and neither keys nor a region | an error, unless the variables have keys |
///
/// A wildcard is listed one level at a time, and only in the folders that match:
/// `2024-*/train/*.gz` never looks below `2024-01/images`. `**` and a folder's name list all that
/// lies below. `s3://` also lists only the names that start as the pattern does. Brackets that
/// match nothing are taken as part of a name, as in `[v2] set/*.jsonl`.
///
/// A key with `//`, `/./`, `/../` or a control character cannot be read. `s3://` leaves it out of a
/// listing, unless it may be data. So `logs//1.log` is left out, but `data//2.jsonl` beside
/// `data/1.jsonl` is an error, and so is such a key with no other file. In a store of your own, any
/// such key is an error. To get past it, rename the key, list a folder that does not hold it, or
/// name the files in braces.
///
/// # The Hugging Face hub
///
/// **The tests do not reach the real hub.** They use a loopback server that follows the hub's API.
/// The `huggingface_hub` Python client (2.8.0) lists and downloads from that same server.
///
/// The revision is `main`, unless the URL names a branch, a tag or a commit after an `@`. Write
/// `refs/convert/parquet` and `refs/pr/1` as they are. In any other revision, write a slash as
/// `%2F`.
///
/// The revision becomes a commit when the files are found, so a push during a run changes nothing.
/// A later run asks again, and its restore fails if the checkpoint's sample of the files has
/// changed. To keep the same data, put the commit in the URL.
///
/// Finding files takes one request for the commit, and one for each page of a listing. If a pattern
/// has a slash after its first wildcard, all that lies below that wildcard's folder is listed, as
/// this takes fewer requests than one for each folder.
///
/// See also [`hub_token`](Self::hub_token) and [`hub_offline`](Self::hub_offline).
///
/// # HTTP
///
/// An `http(s)://` URL may have braces, but no wildcard. Escapes such as `%2F` and `%2B` reach the
/// server as they were written.
///
/// A file's size and version come from a GET of its first byte, so a URL that is signed for GET
/// alone works. HEAD is sent only if that reply has no length. A server that ignores ranges is read
/// in parts of 256 MiB.
///
/// A reply with a `Content-Encoding` is an error, as its lengths and offsets are not the file's.
/// But a `.gz`, `.tgz` or `.zst` file may be labelled with its own compression, and an `s3://`
/// object with the encoding that it was stored with.
///
/// Storage may sign a redirect for the `Range` of the request that asked for it, and answer any
/// other range with 403. So a redirect is asked for with no range, and the range is added on the
/// next hop. For each file, that takes one request to the hub, or two to any other server that
/// redirects.
///
/// The address that a redirect gives is reused for nine tenths of the life that it states. If it is
/// refused, the first address is asked again. If the new one is refused too, each range gets a
/// redirect of its own.
///
/// # Requests
///
/// The hub allows about 3,000 requests in five minutes, so ranges grow while a file is read in
/// order.
///
/// | Read | First range | Grows to | Ranges ahead |
/// |---|---|---|---|
/// | a streamed file | 2 MiB | what has been read so far, up to 32 MiB | 4, and 2 of the next file |
/// | the same in a lane | 256 KiB | the same | 1 |
/// | a long Parquet column | its share of 8 MiB, at least 256 KiB | half of what has been read, up to 32 MiB | 2 |
/// | the same in a lane | its share of 1 MiB, at least 64 KiB | an eighth of what has been read | 1 |
/// | short Parquet columns, and a data set's samples | what is asked for | that, and a quarter of what was read in order, up to 16 MiB | none |
///
/// A column is short if it fits in three first ranges, and short neighbours share a request. An
/// open Parquet file has at most 16 requests under way for its long columns, and 16 for its short
/// ones.
///
/// All streamed files and long columns in a process share 512 MiB for growing their ranges, so many
/// readers get smaller ones. Short columns and samples share 256 MiB for each list of files, which
/// is freed with the list.
///
/// These counts include the listing and the redirect. They are from the loopback hub, by
/// `cargo test --all-features --test formats requests:: -- --show-output`:
///
/// | Read | Requests | Fetched |
/// |---|---|---|
/// | 256 MiB of lines, in order | 22 | 256 MiB |
/// | the same in 128 shuffled blocks | 146 | 285 MiB |
/// | Parquet, 1,000 row groups of 128 KiB in four columns | 33 | 127 MiB |
/// | one rank's quarter of that | 27 | 37 MiB |
/// | one narrow column of that | 1,005 | 0.7 MiB |
/// | 8,192 samples of 4 KiB, in order | 40 | 32 MiB |
/// | 500 of them, shuffled | 498 | 2 MiB |
///
/// So a data set's shuffled sample still takes a request, and so does each row group if most of its
/// bytes are left out. On the hub, those go to the storage that the redirect named. Each file takes
/// at least one request to the hub itself.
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
    /// | What happens | Result |
    /// |---|---|
    /// | 408, 429, or a 5xx other than 501, 505 and 506 | it is tried again until the deadline |
    /// | the server hangs up, cuts a reply short, or is silent | the same, from the first byte that is missing |
    /// | no connection, to a server that has answered before | the same |
    /// | no connection, to a server that has never answered | an error after half a second, or after the 5 s that connecting may take |
    /// | any other status, such as 401, 403 or 404 | an error at once |
    /// | a web page from a store's endpoint | an error at once |
    ///
    /// A server counts as silent after half of the deadline, but after 2 s at the least and 30 s at
    /// the most. The deadline starts again whenever bytes arrive. The delay between tries doubles
    /// from 20 ms to 5 s, and each retry raises a warning that names the server and the cause.
    ///
    /// Past the deadline the error has the kind [`Io`](crate::ErrorKind::Io), and cannot be
    /// skipped. Neither a data set's load nor a [`Retry`](crate::Retry) then tries again.
    ///
    /// `Retry-After`, and the hub's `RateLimit`, hold back all requests to that server for these
    /// files. A wait that would pass the deadline is an error at once. A store of your own first
    /// makes its own retries, and does not pass on `Retry-After`.
    ///
    /// Downloads finish while a pipeline is paused, so a pause cannot make them time out. Dropping
    /// the pipeline ends them and their retries.
    pub fn retry_for(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Keeps up to `max_bytes` of what is downloaded below `folder`. By default there is no cache.
    ///
    /// Give each rank of a machine the same folder, on a local disk, as the processes share a file
    /// lock. What one has downloaded, none downloads again, in any order and in any later run.
    /// Finding the files still asks the server, which is how a changed file is noticed.
    ///
    /// An entry is an aligned chunk of 1 MiB, so a short read downloads its whole chunk the first
    /// time. Entries lie unencrypted in `folder/feedrail-1`, under hashes of the file's address and
    /// version. Nothing else in `folder` is touched, and the cache may be deleted at any time.
    ///
    /// A cache that cannot be read or written is never an error: the bytes are downloaded.
    ///
    /// | Case | Result |
    /// |---|---|
    /// | a damaged entry, or one that a killed process left half written | its checksum fails, and it is fetched again |
    /// | a full disk, or a folder that cannot be written | a warning, and no new entries for five minutes |
    /// | the cache is full | the entries that were used longest ago make room, but none that was used since the files were found |
    /// | the data is larger than the cache | the part that fits stays, and the rest is fetched in each epoch |
    /// | a file has changed before it is listed | the new version has entries of its own |
    /// | a file changes during a run | the run goes on with the version that it listed, and fails if it must download any of that |
    /// | a new commit on the hub | only the files that it changed are fetched |
    /// | a file with no ETag, or a weak one | a warning, and it is not cached |
    /// | a URL with another query, as when it is signed again | it counts as another file |
    /// | two ranks miss the same chunk at once | both fetch it |
    ///
    /// # Permissions
    ///
    /// Only its owner can read the cache, unless others may write to `folder` and that is not
    /// sticky.
    ///
    /// | The mode of `folder` | New folders | New files |
    /// |---|---|---|
    /// | missing, `755`, or sticky as `/tmp` is | `700` | `600` |
    /// | `2775` or `2770`, for a team | `2770` | `660`, in the folder's group |
    /// | `777` | `777` | `666` |
    pub fn cache(self, folder: impl Into<PathBuf>, max_bytes: u64) -> Self {
        let cache = Some((without_secrets(folder.into()), max_bytes));
        Self { cache, ..self }
    }

    /// Sets the address of the hub for `hf://`, in place of `HF_ENDPOINT` or else the public hub.
    pub fn hub_endpoint(mut self, url: impl Into<String>) -> Self {
        self.hub_endpoint = Some(url.into());
        self
    }

    /// Sets the token for `hf://`, in place of `HF_TOKEN` or that of `hf auth login`. An empty one
    /// is not sent.
    ///
    /// The token goes only to the endpoint's own scheme, host and port. So it is not sent to the
    /// storage that a redirect leads to, or to a listing's next page if that lies elsewhere.
    ///
    /// `hf auth login` saves its token in `HF_TOKEN_PATH`, or else in `HF_HOME/token`. `HF_HOME` is
    /// `~/.cache/huggingface`, unless it or `XDG_CACHE_HOME` is set.
    /// `HF_HUB_DISABLE_IMPLICIT_TOKEN=1` leaves that file unread. `HF_PROFILE` is not read, and a
    /// token that has expired is not renewed.
    pub fn hub_token(mut self, token: impl Into<String>) -> Self {
        self.hub_token = Some(token.into());
        self
    }

    /// Sets whether `hf://` names the files that `hf download` has left on this machine, in place
    /// of `HF_HUB_OFFLINE`. No request is then made.
    ///
    /// `hf download OWNER/NAME --repo-type dataset` leaves them in `HF_HUB_CACHE`, which is
    /// `HF_HOME/hub` unless it is set. They are read as local files, and errors show their local
    /// paths. A branch stands for the commit that was last downloaded. A checkpoint that was saved
    /// online goes on offline.
    ///
    /// | That folder | Result |
    /// |---|---|
    /// | lacks the data set or the revision | an error with the command that downloads it |
    /// | has the commit's list of files, as `huggingface_hub` 2.9 saves it, but lacks a file that the URL matches | an error that names the file |
    /// | has no such list, and has an `.incomplete` download | an error, unless the URL names single files |
    /// | has neither | the files that are there are read, as nothing shows whether the hub has more |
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
