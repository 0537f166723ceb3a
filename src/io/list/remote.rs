//! Finds the files that URLs name.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStore;
use url::Url;

use super::braces::expand;
use super::local;
use super::tree::search;
use super::wildcard::{Wildcard, no_match};
use crate::error::{Error, Place, Result, without_secrets};
use crate::io::file::{Backing, DataFile, Found};
use crate::io::remote::{
    Client, Hub, HubUrl, Object, RemoteOptions, Shared, Snapshot, Store, Tree, WebServer, below,
    open_bucket,
};
use crate::io::wait::wait;

/// Finds the remote files of one pattern. It opens each server once, so that all the names in one
/// hub data set get the same commit.
pub(super) struct Finder<'a> {
    options: &'a RemoteOptions,
    /// These are made when they are first needed, as the pattern may be local.
    shared: Option<Arc<Shared>>,
    client: Option<Client>,
    /// The servers that are open, by their roots.
    trees: HashMap<String, Arc<dyn Tree>>,
    web_servers: HashMap<String, Arc<WebServer>>,
    snapshots: HashMap<String, Arc<Snapshot>>,
}

/// A name with no braces, on one server.
struct Query {
    /// What comes before a key in messages.
    root: String,
    key: String,
    target: Target,
}

enum Target {
    Tree(Arc<dyn Tree>),
    Web(Arc<WebServer>, Url),
    Snapshot(Arc<Snapshot>),
}

impl<'a> Finder<'a> {
    pub(super) fn new(options: &'a RemoteOptions) -> Self {
        Self {
            options,
            shared: None,
            client: None,
            trees: HashMap::new(),
            web_servers: HashMap::new(),
            snapshots: HashMap::new(),
        }
    }

    pub(super) fn find(&mut self, urls: &[String]) -> Result<Vec<DataFile>> {
        let queries = urls.iter().map(|url| self.query(url));
        let queries = queries.collect::<Result<_>>()?;
        self.run_all(queries)
    }

    /// Lists what `pattern` names in a store that the user has set up.
    pub(super) fn find_in_store(
        &mut self,
        store: Arc<dyn ObjectStore>,
        pattern: &str,
    ) -> Result<Vec<DataFile>> {
        let store = Arc::new(Store::of_user(store, self.options.deadline));
        let query = |key| Query {
            root: String::new(),
            key,
            target: Target::Tree(store.clone()),
        };
        self.run_all(expand(pattern)?.into_iter().map(query).collect())
    }

    fn query(&mut self, url: &str) -> Result<Query> {
        let options = self.options;
        match url.split_once("://").unwrap_or_default() {
            ("s3" | "s3a", rest) => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                if bucket.contains([':', '@']) {
                    return Err(Error::config(
                        "an S3 URL takes no credentials; set the AWS_* variables",
                    ));
                }
                refuse_query(url)?;
                let open = open_bucket(bucket, options.deadline);
                self.in_tree(&format!("s3://{bucket}"), key, open)
            }
            ("hf", _) => {
                refuse_query(url)?;
                let url = HubUrl::parse(url)?;
                if Snapshot::is_wanted(options) {
                    return self.in_snapshot(&url);
                }
                let open = Hub::open(&url, self.client()?, options);
                self.in_tree(url.root, url.pattern, open)
            }
            ("http" | "https", _) => self.on_web(url),
            (scheme, _) => Err(Error::config(format!(
                "for {scheme}:// pass a store to `Files::in_store`"
            ))),
        }
    }

    fn client(&mut self) -> Result<Client> {
        let client = self.client.take().map_or_else(Client::new, Ok)?;
        Ok(self.client.insert(client).clone())
    }

    fn in_tree(
        &mut self,
        root: &str,
        key: &str,
        open: impl Future<Output = Result<impl Tree + 'static>>,
    ) -> Result<Query> {
        if !self.trees.contains_key(root) {
            let tree = wait(open).map_err(|error| error.at(Place::file(root)))?;
            self.trees.insert(root.to_owned(), Arc::new(tree));
        }
        Ok(Query {
            root: format!("{root}/"),
            key: key.to_owned(),
            target: Target::Tree(self.trees[root].clone()),
        })
    }

    fn in_snapshot(&mut self, url: &HubUrl<'_>) -> Result<Query> {
        let root = url.root;
        if !self.snapshots.contains_key(root) {
            let snapshot = Snapshot::open(url, &[]).map_err(|error| error.at(Place::file(root)))?;
            self.snapshots.insert(root.to_owned(), Arc::new(snapshot));
        }
        Ok(Query {
            root: format!("{root}/"),
            key: url.pattern.to_owned(),
            target: Target::Snapshot(self.snapshots[root].clone()),
        })
    }

    fn on_web(&mut self, url: &str) -> Result<Query> {
        let url = Url::parse(url)
            .map_err(|cause| Error::config(format!("the URL is malformed: {cause}")))?;
        let (root, client) = (url.origin().ascii_serialization(), self.client()?);
        let server = (self.web_servers.entry(root.clone()))
            .or_insert_with(|| Arc::new(WebServer::new(&root, client, self.options.deadline)));
        Ok(Query {
            root: format!("{root}/"),
            key: WebServer::key(&url),
            target: Target::Web(server.clone(), url),
        })
    }

    fn run_all(&mut self, queries: Vec<Query>) -> Result<Vec<DataFile>> {
        let shared = &*self.shared.get_or_insert_with(|| Shared::new(self.options));
        let found = stream::iter(queries).map(|query| query.run(shared));
        wait(found.buffered(32).try_concat())
    }
}

/// A query would be taken for a part of the key, and so be sent on and quoted.
fn refuse_query(url: &str) -> Result<()> {
    if !url.contains('?') || without_secrets(url.into()).as_os_str() == url {
        return Ok(());
    }
    let cause = "this URL takes no query; pass a signed URL in its https:// form, or set the \
                 AWS_* variables or HF_TOKEN";
    Err(Error::config(cause).at(Place::file(url)))
}

/// The files are local ones, so they are mapped and read as fast as any others.
fn find_in_snapshot(snapshot: &Snapshot, pattern: &str) -> Result<Vec<DataFile>> {
    let wildcard = Wildcard::parse(pattern).unwrap_or(None);
    snapshot.require(pattern, |path| {
        let by_wildcard = wildcard.as_ref().is_some_and(|wildcard| {
            let rest = below(wildcard.folder.trim_end_matches('/'), path);
            rest.is_some_and(|rest| wildcard.matches(rest))
        });
        by_wildcard || path == pattern || below(pattern.trim_end_matches('/'), path).is_some()
    })?;
    let (path, mut files) = (snapshot.folder.join(pattern), Vec::new());
    let not_text = || Error::config("the path of the hub's cache is not UTF-8");
    local::find(path.to_str().ok_or_else(not_text)?, &mut files)?;
    Ok(files)
}

impl Query {
    async fn run(self, shared: &Arc<Shared>) -> Result<Vec<DataFile>> {
        let name = format!("{}{}", self.root, self.key);
        let found = match self.target {
            Target::Tree(tree) => search(&tree, &self.key).await,
            Target::Snapshot(snapshot) => {
                let found = find_in_snapshot(&snapshot, &self.key);
                return found.map_err(|error| error.at(Place::file(name)));
            }
            Target::Web(server, url) => match server.file(url).await {
                Ok(entry) => Ok(vec![(entry, Found::ByName)]),
                Err(fault) => Err(fault.into()),
            },
        };
        let found = found.map_err(|error| error.at(Place::file(&name)))?;
        if found.is_empty() {
            return Err(no_match(name));
        }
        let files = found.into_iter().map(|(entry, found)| DataFile {
            path: format!("{}{}", self.root, entry.key).into(),
            size: entry.size,
            found,
            backing: Backing::Remote(Arc::new(Object::new(entry, shared))),
        });
        Ok(files.collect())
    }
}
