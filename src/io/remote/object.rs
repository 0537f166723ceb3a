//! Fetches ranges of one version of one object.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures::future::{OptionFuture, RemoteHandle};
use futures::{FutureExt, TryStreamExt};
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::sync::Semaphore;

use super::redact::{changed, explain};
use crate::error::{Error, ErrorKind, Result, backoff};
use crate::exec::runtime;
use crate::sync;

/// The pieces of a range, as they arrived. Dropping it cancels the request.
pub(super) type Download = RemoteHandle<Result<Vec<Bytes>>>;

pub(crate) struct Object {
    store: Arc<dyn ObjectStore>,
    pub(crate) meta: ObjectMeta,
    /// Whether the server has been found to answer a range request with the whole object.
    ignores_ranges: AtomicBool,
}

impl Object {
    pub(crate) fn new(store: Arc<dyn ObjectStore>, meta: ObjectMeta) -> Self {
        Self {
            store,
            meta,
            ignores_ranges: AtomicBool::new(false),
        }
    }

    /// The object of this name in the same folder, if there is one. It blocks.
    pub(crate) fn sibling(&self, name: &str) -> Result<Option<Self>> {
        let location = self.meta.location.parent().unwrap_or_default().join(name);
        let _runtime = runtime::handle()?.enter();
        match sync::block_on(self.store.head(&location)) {
            Ok(meta) => Ok(Some(Self::new(self.store.clone(), meta))),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(explain(&cause)),
        }
    }

    pub(super) fn ignores_ranges(&self) -> bool {
        self.ignores_ranges.load(Ordering::Relaxed)
    }

    /// Starts fetching `range` in the background. The download goes on whether or not anyone polls
    /// it, so a paused pipeline cannot make it time out.
    ///
    /// With `turns`, it first waits for a permit from there.
    pub(super) fn download(
        self: &Arc<Self>,
        range: Range<u64>,
        turns: Option<Arc<Semaphore>>,
    ) -> Result<Download> {
        let object = self.clone();
        let fetch = async move {
            let _turn = OptionFuture::from(turns.map(Semaphore::acquire_owned)).await;
            object.fetch(range).await
        };
        let (task, download) = fetch.remote_handle();
        runtime::handle()?.spawn(task);
        Ok(download)
    }

    pub(crate) fn read_ranges(self: &Arc<Self>, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let mut all = Vec::new();
        for some in ranges.chunks(16) {
            let downloads: Vec<_> = some
                .iter()
                .map(|range| self.download(range.clone(), None))
                .collect::<Result<_>>()?;
            for download in downloads {
                all.push(sync::block_on(download)?.concat().into());
            }
        }
        Ok(all)
    }

    /// Fetches `range`, and resumes if the reply is cut short. It gives up after three retries in a
    /// row that bring no bytes.
    async fn fetch(self: Arc<Self>, mut range: Range<u64>) -> Result<Vec<Bytes>> {
        let (mut pieces, mut retries) = (Vec::new(), 0);
        while !range.is_empty() {
            let before = range.start;
            if let Err(error) = self.request(&mut range, &mut pieces).await {
                retries = if range.start > before { 0 } else { retries };
                tokio::time::sleep(backoff(&error, retries).ok_or(error)?).await;
                retries += 1;
            }
        }
        Ok(pieces)
    }

    /// Makes one request, adds what arrives to `pieces`, and moves the start of `range` past it.
    async fn request(&self, range: &mut Range<u64>, pieces: &mut Vec<Bytes>) -> Result<()> {
        let is_ranged = !self.ignores_ranges();
        let options = GetOptions {
            range: is_ranged.then(|| range.clone().into()),
            // A weak ETag never satisfies `If-Match`, so it is only compared below.
            if_match: self.meta.e_tag.clone().filter(|tag| tag.starts_with('"')),
            ..GetOptions::default()
        };
        let reply = match self.store.get_opts(&self.meta.location, options).await {
            Err(object_store::Error::NotSupported { .. }) if is_ranged => {
                self.ignores_ranges.store(true, Ordering::Relaxed);
                return Ok(());
            }
            reply => reply.map_err(|cause| explain(&cause))?,
        };
        let tag = |meta: &ObjectMeta| {
            Some(
                meta.e_tag
                    .as_ref()?
                    .trim_start_matches("W/")
                    .trim_matches('"')
                    .to_owned(),
            )
        };
        let tags = tag(&reply.meta).zip(tag(&self.meta));
        if reply.meta.size != self.meta.size || tags.is_some_and(|(now, then)| now != then) {
            return Err(changed());
        }
        let (mut offset, mut body) = (reply.range.start, reply.into_stream());
        while offset <= range.start && !range.is_empty() {
            let Some(piece) = body.try_next().await.map_err(|cause| explain(&cause))? else {
                break;
            };
            let within = |at: u64| (at - offset).min(piece.len() as u64) as usize;
            let wanted = piece.slice(within(range.start)..within(range.end));
            offset += piece.len() as u64;
            range.start += wanted.len() as u64;
            pieces.extend(Some(wanted).filter(|wanted| !wanted.is_empty()));
        }
        if !range.is_empty() {
            return Err(Error::new(ErrorKind::Io, "the reply ended early"));
        }
        // Reading to the end of the body lets the connection be reused.
        if is_ranged {
            let _ = body.try_next().await;
        }
        Ok(())
    }
}

/// Leaves the store out, because its own `Debug` may show its keys.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Object").field(&self.meta.location).finish()
    }
}
