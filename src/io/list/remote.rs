//! Finds objects in a store.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientConfigKey, ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt,
    RetryConfig,
};
use url::Url;

use super::braces::expand;
use super::wildcard::{Wildcard, no_match};
use crate::error::{Error, Place, Result};
use crate::exec::runtime;
use crate::io::file::{Backing, DataFile, Found};
use crate::io::remote::{Object, explain};

/// The store retries a request five times, and [`Object`] tries again on top of that.
fn retries() -> RetryConfig {
    let backoff = BackoffConfig {
        max_backoff: Duration::from_secs(5),
        ..BackoffConfig::default()
    };
    RetryConfig {
        backoff,
        max_retries: 5,
        ..RetryConfig::default()
    }
}

fn s3(bucket: &str) -> object_store::Result<Arc<dyn ObjectStore>> {
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_retry(retries());
    let endpoints = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
    if endpoints
        .iter()
        .filter_map(|key| builder.get_config_value(key))
        .any(|url| url.starts_with("http://"))
    {
        builder = builder.with_config(
            AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp),
            "true",
        );
    }
    Ok(Arc::new(builder.build()?))
}

fn http(site: &str) -> object_store::Result<Arc<dyn ObjectStore>> {
    let options = ClientOptions::new()
        .with_allow_http(true)
        .with_timeout_disabled();
    let builder = HttpBuilder::new().with_url(site).with_retry(retries());
    Ok(Arc::new(
        builder
            .with_client_options(options.with_read_timeout(Duration::from_secs(30)))
            .build()?,
    ))
}

pub(super) fn find(urls: &[String]) -> Result<Vec<DataFile>> {
    let (mut stores, mut queries) = (HashMap::<String, Arc<dyn ObjectStore>>::new(), Vec::new());
    for url in urls {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let is_s3 = matches!(scheme, "s3" | "s3a");
        let (site, root, key) = if is_s3 {
            let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
            if bucket.contains([':', '@']) {
                return Err(Error::config(
                    "an S3 URL takes no credentials; set the AWS_* variables",
                ));
            }
            (bucket.to_owned(), format!("s3://{bucket}/"), key.to_owned())
        } else if matches!(scheme, "http" | "https") {
            let mut url = Url::parse(url)
                .map_err(|cause| Error::config(format!("the URL is malformed: {cause}")))?;
            let key = Path::from_url_path(url.path()).map_err(Error::config)?;
            url.set_path("");
            (
                url.to_string(),
                format!("{}/", url.origin().ascii_serialization()),
                key.into(),
            )
        } else {
            return Err(Error::config(format!(
                "for {scheme}:// pass a store to `Files::in_store`"
            )));
        };
        let store = match stores.get(&site) {
            Some(store) => store.clone(),
            None => if is_s3 { s3(&site) } else { http(&site) }.map_err(|cause| explain(&cause))?,
        };
        stores.insert(site, store.clone());
        queries.push(Query {
            store,
            root,
            key,
            can_list: is_s3,
        });
    }
    run_all(queries)
}

/// Lists what `pattern` names in a store that the user has set up.
pub(super) fn find_in_store(store: &Arc<dyn ObjectStore>, pattern: &str) -> Result<Vec<DataFile>> {
    let query = |key| Query {
        store: store.clone(),
        root: String::new(),
        key,
        can_list: true,
    };
    run_all(expand(pattern)?.into_iter().map(query).collect())
}

/// A name with no braces, in one store.
struct Query {
    store: Arc<dyn ObjectStore>,
    /// What comes before a key in messages.
    root: String,
    key: String,
    can_list: bool,
}

fn run_all(queries: Vec<Query>) -> Result<Vec<DataFile>> {
    let _runtime = runtime::handle()?.enter();
    let found = stream::iter(queries).map(Query::run).buffered(32);
    crate::sync::block_on(found.try_concat())
}

impl Query {
    async fn run(self) -> Result<Vec<DataFile>> {
        let name = format!("{}{}", self.root, self.key);
        let found = self
            .search()
            .await
            .map_err(|error| error.at(Place::file(&name)))?;
        if found.is_empty() {
            Err(no_match(name))
        } else {
            Ok(found)
        }
    }

    async fn search(&self) -> Result<Vec<DataFile>> {
        let wildcard = if self.can_list {
            Wildcard::parse(&self.key)?
        } else {
            None
        };
        let path = Path::parse(
            wildcard
                .as_ref()
                .map_or(&*self.key, |wildcard| wildcard.folder),
        )
        .map_err(Error::config)?;
        let is_folder = self.can_list && (self.key.is_empty() || self.key.ends_with('/'));
        if wildcard.is_none() && !is_folder {
            match self.store.head(&path).await {
                // Some servers answer for a folder as for an empty object.
                Ok(meta) if meta.size == 0 && self.can_list => {
                    let below = self.list(&path, None).await?;
                    return Ok(if below.is_empty() {
                        vec![self.describe(meta, Found::ByName)]
                    } else {
                        below
                    });
                }
                Ok(meta) => return Ok(vec![self.describe(meta, Found::ByName)]),
                Err(object_store::Error::NotFound { .. }) if self.can_list => {}
                Err(cause) => return Err(explain(&cause)),
            }
        }
        self.list(&path, wildcard.as_ref()).await
    }

    async fn list(&self, folder: &Path, wildcard: Option<&Wildcard<'_>>) -> Result<Vec<DataFile>> {
        let listed = self.store.list(Some(folder)).try_collect().await;
        let mut listed: Vec<ObjectMeta> = listed.map_err(|cause| explain(&cause))?;
        listed.sort_by(|a, b| a.location.parts().cmp(b.location.parts()));
        // A folder made in a web console is an empty object that sorts just before the folder's
        // contents. Leave it out.
        listed.dedup_by(|next, folder| {
            let is_marker = folder.size == 0 && next.location.prefix_matches(&folder.location);
            is_marker && {
                std::mem::swap(next, folder);
                true
            }
        });
        listed.retain(|meta| {
            let below = meta.location.as_ref()[folder.as_ref().len()..].trim_start_matches('/');
            let is_hidden = below
                .split('/')
                .any(|part| part.is_empty() || part.starts_with('.'));
            !is_hidden && wildcard.is_none_or(|wildcard| wildcard.matches(below))
        });
        Ok(listed
            .into_iter()
            .map(|meta| {
                let depth = meta.location.parts().count() - folder.parts().count();
                let found = wildcard.map_or(Found::InFolder(depth), |_| Found::ByWildcard(depth));
                self.describe(meta, found)
            })
            .collect())
    }

    fn describe(&self, meta: ObjectMeta, found: Found) -> DataFile {
        DataFile {
            path: format!("{}{}", self.root, meta.location).into(),
            size: meta.size,
            found,
            backing: Backing::Remote(Arc::new(Object::new(self.store.clone(), meta))),
        }
    }
}
