//! The objects in an `object_store` store.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ListResult, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::fault::{Fault, Outcome};
use super::odd_keys::OddKeys;
use super::site::Site;
use super::source::{Entry, Level, Reply, Source, Stamp, Tree, join, parent};

pub(in crate::io) struct Store {
    objects: Arc<dyn ObjectStore>,
    /// The same store, if it is a bucket that we set up. That can be listed a page at a time, and
    /// by the start of a name.
    bucket: Option<Arc<AmazonS3>>,
    /// Tells this store's objects from others in the cache.
    address: String,
    site: Site,
}

impl Store {
    pub(in crate::io) fn of_user(objects: Arc<dyn ObjectStore>, deadline: Duration) -> Self {
        Self {
            address: objects.to_string(),
            objects,
            bucket: None,
            // A store's own name may be a URL with a password.
            site: Site::new("the object store", deadline),
        }
    }

    pub(super) fn of_bucket(bucket: AmazonS3, address: String, site: Site) -> Self {
        let bucket = Arc::new(bucket);
        Self {
            objects: bucket.clone(),
            bucket: Some(bucket),
            address,
            site,
        }
    }

    fn entry(self: &Arc<Self>, meta: ObjectMeta) -> Entry {
        Entry {
            key: meta.location.to_string(),
            size: meta.size,
            source: Box::new(Stored {
                store: self.clone(),
                stamp: stamp_of(&meta),
                location: meta.location,
                modified: meta.last_modified.timestamp_micros(),
                refuses_ranges: AtomicBool::new(false),
            }),
        }
    }

    fn add(self: &Arc<Self>, listed: ListResult, level: &mut Level) {
        let files = listed.objects.into_iter().map(|meta| self.entry(meta));
        level.files.extend(files);
        (level.folders).extend(listed.common_prefixes.into_iter().map(String::from));
    }

    /// Lists the keys that start with `prefix`, and repeats only the page that fails.
    async fn pages(
        self: &Arc<Self>,
        bucket: &AmazonS3,
        prefix: &str,
        delimiter: Option<&'static str>,
    ) -> Outcome<Level> {
        let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
        let (mut level, mut odd) = (Level::default(), OddKeys::default());
        let mut options = PaginatedListOptions {
            delimiter: delimiter.map(Into::into),
            ..PaginatedListOptions::default()
        };
        loop {
            let request = || bucket.list_paginated(prefix, options.clone()).err_into();
            let mut page = self.site.ask(request).await?;
            let OddKeys(keys) = page.result.extensions.remove().unwrap_or_default();
            odd.0.extend(keys);
            self.add(page.result, &mut level);
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            if options.page_token.is_none() {
                return odd.check_unlike(&level.files).map(|()| level);
            }
        }
    }
}

fn stamp_of(meta: &ObjectMeta) -> Stamp {
    // A store gives 1970 for a reply that has no time.
    let modified = meta.last_modified.timestamp().try_into().ok();
    Stamp {
        etag: meta.e_tag.clone(),
        modified: modified.filter(|&seconds| seconds > 0),
    }
}

fn path(key: &str) -> Outcome<Path> {
    Path::parse(key).map_err(|cause| Fault::unusable(cause.to_string()))
}

#[async_trait]
impl Tree for Store {
    fn is_cheap_to_walk(&self) -> bool {
        true
    }

    async fn file(self: Arc<Self>, key: &str) -> Outcome<Option<Entry>> {
        let path = path(key)?;
        match self.site.ask(|| self.objects.head(&path).err_into()).await {
            Ok(meta) => Ok(Some(self.entry(meta))),
            Err(fault) if fault.is_missing() => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    async fn level(self: Arc<Self>, folder: &str, stem: &str) -> Outcome<Level> {
        if let Some(bucket) = &self.bucket {
            return self.pages(bucket, &join(folder, stem), Some("/")).await;
        }
        let (folder, mut level) = (path(folder)?, Level::default());
        // All the pages come as one, so a long wait need not be silence.
        let limit = self.site.deadline.max(self.site.silence());
        let attempt = || {
            let listing = self.objects.list_with_delimiter(Some(&folder));
            self.site.hear_within(limit, listing.err_into())
        };
        self.add(self.site.persist(attempt).await?, &mut level);
        Ok(level)
    }

    async fn all(self: Arc<Self>, folder: &str, stem: &str) -> Outcome<Vec<Entry>> {
        if let Some(bucket) = &self.bucket {
            return Ok(self.pages(bucket, &join(folder, stem), None).await?.files);
        }
        let folder = path(folder)?;
        let attempt = || async {
            let (mut listing, mut files) = (self.objects.list(Some(&folder)), Vec::new());
            while let Some(meta) = self.site.hear(listing.try_next().err_into()).await? {
                files.push(self.entry(meta));
            }
            Ok(files)
        };
        self.site.persist(attempt).await
    }
}

struct Stored {
    store: Arc<Store>,
    location: Path,
    stamp: Stamp,
    /// The time of the last change, in microseconds.
    modified: i64,
    refuses_ranges: AtomicBool,
}

#[async_trait]
impl Source for Stored {
    fn site(&self) -> &Site {
        &self.store.site
    }

    fn identity(&self) -> Option<String> {
        // Two stores of a user's may have the same name, and ETags that are only counters.
        let modified = self.store.bucket.is_none().then_some(self.modified);
        let (address, key) = (&self.store.address, self.location.as_ref());
        Some(format!(
            "{:?}",
            (address, key, self.stamp.strong()?, modified)
        ))
    }

    fn version(&self) -> Option<(String, &str)> {
        let address = format!("{} {}", self.store.address, self.location);
        Some((address, self.stamp.strong()?))
    }

    async fn get(&self, range: Range<u64>) -> Outcome<Reply> {
        let is_whole = self.refuses_ranges.load(Relaxed);
        let options = GetOptions {
            range: (!is_whole).then(|| range.clone().into()),
            if_match: self.stamp.condition().map(str::to_owned),
            ..GetOptions::default()
        };
        let reply = match self.store.objects.get_opts(&self.location, options).await {
            Err(object_store::Error::NotSupported { .. }) if !is_whole => {
                self.refuses_ranges.store(true, Relaxed);
                return self.get(range).await;
            }
            reply => reply?,
        };
        self.stamp.check(&stamp_of(&reply.meta))?;
        Ok(Reply {
            offset: reply.range.start,
            size: Some(reply.meta.size),
            is_whole,
            body: reply.into_stream().err_into().boxed(),
        })
    }

    async fn sibling(&self, name: &str) -> Outcome<Option<Entry>> {
        let key = join(parent(self.location.as_ref()), name);
        match self.store.clone().file(&key).await {
            // S3 answers 403 for a missing object, to those who may not list the bucket.
            Err(fault) if fault.is_refusal() => Ok(None),
            found => found,
        }
    }
}
