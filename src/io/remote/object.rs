//! Fetches ranges of one version of one remote file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use futures::future::{OptionFuture, RemoteHandle};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use super::cache::{CHUNK, Cache, CachedFile};
use super::fault::{Fault, FaultKind, Outcome};
use super::options::RemoteOptions;
use super::runs::Runs;
use super::site::Attempts;
use super::source::{Entry, Source};
use crate::checkpoint::Sample;
use crate::error::{Result, warning};
use crate::exec::runtime;
use crate::io::wait::wait;
use crate::rng::digest;

/// Ranges that are asked for together share a request, if no more than this lies between them.
const LARGEST_GAP: u64 = 32 << 10;
/// A request that is this long takes no more neighbours.
const FULL_SPAN: u64 = 16 << 20;

/// The pieces of a range, as they arrived. Dropping it cancels the request.
pub(super) type Download = RemoteHandle<Result<Vec<Bytes>>>;

/// What the files that were found together have in common.
pub(in crate::io) struct Shared {
    cache: Option<Arc<Cache>>,
    runs: Runs,
    objects: AtomicU64,
}

impl Shared {
    pub(in crate::io) fn new(options: &RemoteOptions) -> Arc<Self> {
        let cache = options.cache.as_ref();
        Arc::new(Self {
            cache: cache.map(|(folder, max_bytes)| Arc::new(Cache::open(folder, *max_bytes))),
            runs: Runs::default(),
            objects: AtomicU64::new(0),
        })
    }
}

pub(crate) struct Object {
    pub(in crate::io) size: u64,
    source: Box<dyn Source>,
    shared: Arc<Shared>,
    /// Its number among those that have the same `shared`.
    number: u64,
    cached: Option<CachedFile>,
    /// Whether the server last answered a range request with the whole object.
    ignores_ranges: AtomicBool,
}

impl Object {
    pub(in crate::io) fn new(entry: Entry, shared: &Arc<Shared>) -> Self {
        let Entry { size, source, .. } = entry;
        let cached = (shared.cache.as_ref().filter(|_| size > 0)).and_then(|cache| {
            let identity = source.identity();
            if identity.is_none() {
                warning!("files with no strong ETag are not cached, as a change would not show");
            }
            Some(CachedFile::new(cache, &identity?, size))
        });
        Self {
            size,
            source,
            shared: shared.clone(),
            number: shared.objects.fetch_add(1, Relaxed),
            cached,
            ignores_ranges: AtomicBool::new(false),
        }
    }

    /// The object of this name in the same folder, if there is one. It blocks.
    pub(crate) fn sibling(&self, name: &str) -> Result<Option<Self>> {
        let entry = wait(self.source.sibling(name).err_into())?;
        Ok(entry.map(|entry| Self::new(entry, &self.shared)))
    }

    /// What the listing said of the content. An ETag holds only at its own address.
    pub(in crate::io) fn sample(&self) -> Sample {
        let (address, tag) = self.source.version().unwrap_or_default();
        Sample {
            basis: digest(1, address.as_bytes()),
            sum: digest(0, tag.as_bytes()),
        }
    }

    pub(super) fn ignores_ranges(&self) -> bool {
        self.ignores_ranges.load(Relaxed)
    }

    /// Consecutive requests should meet at a multiple of this, or both fetch the bytes around it.
    pub(super) fn alignment(&self) -> u64 {
        if self.cached.is_some() { CHUNK } else { 1 }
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
            Ok(object.fetch(range).await?)
        };
        let (task, download) = fetch.remote_handle();
        runtime::handle()?.spawn(task);
        Ok(download)
    }

    pub(crate) fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let spans = merge(ranges);
        let reads = stream::iter(&spans).map(|span| self.read(span));
        let read: Vec<Bytes> = wait(reads.buffered(16).try_collect().err_into())?;
        let cut = |range: &Range<u64>| match range.is_empty() {
            true => Bytes::new(),
            false => {
                let index = spans.partition_point(|span| span.end < range.end);
                overlap(&read[index], spans[index].start, range)
            }
        };
        Ok(ranges.iter().map(cut).collect())
    }

    /// Reads `range` as a part of a run, if it goes on with one.
    async fn read(&self, range: &Range<u64>) -> Outcome<Bytes> {
        let windows = self.shared.runs.plan(self.number, self.size, range);
        // A window may reach into bytes that nobody wants, and that the cache therefore lacks.
        if let Some(cached) = &self.cached
            && windows.iter().any(|window| !window.bytes.initialized())
            && let Some(bytes) = cached.read_all(range.clone()).await
        {
            return Ok(bytes);
        }
        let mut pieces = Vec::new();
        for window in &windows {
            let fetch = || async { Ok(self.fetch(window.range.clone()).await?.concat().into()) };
            let bytes = window.bytes.get_or_init(fetch).await.clone()?;
            if window.range == *range {
                return Ok(bytes);
            }
            pieces.push(overlap(&bytes, window.range.start, range));
        }
        // This copies, so that a short range does not keep a long window alive.
        Ok(pieces.concat().into())
    }

    /// Takes what it can of `range` from the cache, and downloads the rest.
    async fn fetch(&self, range: Range<u64>) -> Outcome<Vec<Bytes>> {
        let Some(cached) = &self.cached else {
            return self.transfer(range).await;
        };
        let (parts, mut pieces) = (cached.read(range).await, Vec::new());
        for alike in parts.chunk_by(|a, b| a.bytes.is_some() == b.bytes.is_some()) {
            let range = alike[0].range.start..alike[alike.len() - 1].range.end;
            if alike[0].bytes.is_some() {
                pieces.extend(alike.iter().filter_map(|part| part.bytes.clone()));
            } else if let Some(chunks) = cached.chunks_to_store(&range) {
                let bytes = Bytes::from(self.transfer(chunks.clone()).await?.concat());
                cached.write(chunks.start, bytes.clone()).await;
                pieces.push(overlap(&bytes, chunks.start, &range));
            } else {
                pieces.extend(self.transfer(range).await?);
            }
        }
        Ok(pieces)
    }

    /// Downloads `range`, and resumes if the reply is cut short.
    async fn transfer(&self, mut range: Range<u64>) -> Outcome<Vec<Bytes>> {
        let (mut pieces, mut attempts) = (Vec::new(), Attempts::begin(self.source.site()).await);
        while let Err(fault) = self.request(&mut range, &mut pieces, &mut attempts).await {
            attempts.failed(fault).await?;
        }
        Ok(pieces)
    }

    /// Makes one request, adds what arrives to `pieces`, and moves the start of `range` past it.
    async fn request(
        &self,
        range: &mut Range<u64>,
        pieces: &mut Vec<Bytes>,
        attempts: &mut Attempts<'_>,
    ) -> Outcome<()> {
        let site = self.source.site();
        let mut reply = site.hear(self.source.get(range.clone())).await?;
        if reply.size.is_some_and(|size| size != self.size) {
            return Err(Fault::changed());
        }
        if reply.offset > range.start {
            return Err(Fault::unusable(
                "the reply has another range than was asked for",
            ));
        }
        self.ignores_ranges.store(reply.is_whole, Relaxed);
        while !range.is_empty() {
            let Some(piece) = site.hear(reply.body.try_next()).await? else {
                return Err(Fault::new(FaultKind::Passing, "the reply ended early"));
            };
            let wanted = overlap(&piece, reply.offset, range);
            reply.offset += piece.len() as u64;
            if reply.offset > self.size {
                return Err(Fault::changed());
            }
            if !wanted.is_empty() {
                range.start += wanted.len() as u64;
                pieces.push(wanted);
                attempts.progressed();
            }
        }
        // Reading to the end of the body lets the connection be reused.
        if !reply.is_whole {
            let _ = site.hear(reply.body.try_next()).await;
        }
        Ok(())
    }
}

/// Leaves the source out, because it may hold keys.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object").finish_non_exhaustive()
    }
}

/// Those of `bytes`, which the file has at `offset`, that lie in `range`.
fn overlap(bytes: &Bytes, offset: u64, range: &Range<u64>) -> Bytes {
    let within = |at: u64| at.saturating_sub(offset).min(bytes.len() as u64) as usize;
    bytes.slice(within(range.start)..within(range.end))
}

/// Covers `ranges` with spans that are sorted and do not overlap.
fn merge(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut spans = Vec::from_iter(ranges.iter().filter(|range| !range.is_empty()).cloned());
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, span| {
        let gap = next.start.checked_sub(span.end);
        let is_near = gap.is_none_or(|gap| gap <= LARGEST_GAP && span.end - span.start < FULL_SPAN);
        if is_near {
            span.end = span.end.max(next.end);
        }
        is_near
    });
    spans
}
