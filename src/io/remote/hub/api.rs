//! The files of one commit of a repository, as the hub's server gives them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryFutureExt;
use reqwest::Response;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use url::Url;

use super::address::{HubUrl, Kind, is_hash};
use super::settings;
use crate::error::Result;
use crate::io::remote::fault::{Fault, Outcome, header};
use crate::io::remote::link::{Client, Link, Request, escape, range_reply, successful};
use crate::io::remote::options::RemoteOptions;
use crate::io::remote::site::Site;
use crate::io::remote::source::{Entry, Level, Reply, Source, Stamp, Tree, join, parent};

const MOST_JSON_BYTES: usize = 256 << 20;

pub(in crate::io) struct Hub {
    pub(super) client: Client,
    pub(super) site: Site,
    /// The hub's address, with no slash at its end.
    endpoint: String,
    kind: &'static Kind,
    repository: String,
    pub(super) commit: String,
    /// Each folder that has been listed, sorted. So a thousand names in it cost no more requests.
    levels: Mutex<HashMap<String, Arc<[Listed]>>>,
}

#[derive(Deserialize)]
struct Revision {
    sha: String,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    size: Option<u64>,
    /// Git's hash of the content.
    #[serde(default)]
    oid: String,
}

impl Hub {
    /// Asks which commit the URL's revision stands for. All later requests name that commit.
    pub(in crate::io) async fn open(
        url: &HubUrl<'_>,
        client: Client,
        options: &RemoteOptions,
    ) -> Result<Self> {
        let hub = Self::new(url, client, options)?;
        let Revision { sha } = hub.describe(&url.revision).await?;
        Ok(hub.pin(url, sha)?)
    }

    /// A hub that has yet to be [pinned](Self::pin) to a commit.
    pub(super) fn new(url: &HubUrl<'_>, client: Client, options: &RemoteOptions) -> Result<Self> {
        let endpoint = settings::endpoint(options)?;
        Ok(Self {
            client: client.with_token(endpoint.origin(), settings::token(options)),
            site: Site::new(url.root, options.deadline),
            endpoint: endpoint.as_str().trim_end_matches('/').to_owned(),
            kind: url.kind,
            repository: url.repository.clone(),
            commit: String::new(),
            levels: Mutex::default(),
        })
    }

    pub(super) fn pin(self, url: &HubUrl<'_>, commit: String) -> Outcome<Self> {
        if !is_hash(&commit) {
            return Err(Fault::unusable(
                "the hub's reply names no commit; check HF_ENDPOINT",
            ));
        }
        tracing::info!(target: "feedrail", commit, "opened {}", url.root);
        Ok(Self { commit, ..self })
    }

    /// What the hub's API says of a revision.
    pub(super) async fn describe<T: DeserializeOwned>(&self, revision: &str) -> Outcome<T> {
        let url = self.api(&format!("revision/{}", escape(revision)))?;
        Ok(self.site.persist(|| self.page(&url)).await?.0)
    }

    fn url(&self, path: &str) -> Outcome<Url> {
        Url::parse(&format!("{}/{path}", self.endpoint))
            .map_err(|cause| Fault::unusable(format!("the URL is malformed: {cause}")))
    }

    fn api(&self, path: &str) -> Outcome<Url> {
        let (kind, repository) = (self.kind.name, &self.repository);
        self.url(&format!("api/{kind}s/{repository}/{path}"))
    }

    pub(super) fn file_url(&self, revision: &str, path: &str) -> Outcome<Url> {
        let (prefix, repository, revision) = (self.kind.prefix, &self.repository, escape(revision));
        let path = Vec::from_iter(path.split('/').map(escape)).join("/");
        self.url(&format!("{prefix}{repository}/resolve/{revision}/{path}"))
    }

    /// Fails with advice, if the hub has refused for one of its own reasons.
    pub(super) fn explain_refusal(&self, reply: Response) -> Outcome<Response> {
        let (status, noun) = (reply.status(), self.kind.noun);
        let log_in = "run `hf auth login` or set HF_TOKEN";
        let advice = match (header(reply.headers(), "x-error-code"), status.as_u16()) {
            (Some("RevisionNotFound"), _) => format!("the {noun} has no such revision"),
            (Some("GatedRepo"), _) => {
                format!("the {noun} is gated: accept its terms, and {log_in}")
            }
            (Some("RepoNotFound"), _) | (_, 401) => format!(
                "there is no such {noun}, or it is private, or the token has expired: {log_in}"
            ),
            _ => return Ok(reply),
        };
        Err(Fault {
            message: format!("{advice} ({})", status.as_u16()),
            ..Fault::of_status(status)
        })
    }

    /// Makes one attempt at a page of JSON. It also returns the address of the next page.
    async fn page<T: DeserializeOwned>(&self, url: &Url) -> Outcome<(T, Option<Url>)> {
        let request = Request::default();
        let reply = self.site.hear(self.client.send(url, &request)).await?;
        let (mut reply, mut body) = (successful(self.explain_refusal(reply)?, "")?, Vec::new());
        let next = next_page(&reply)?;
        while let Some(piece) = self.site.hear(reply.chunk().err_into()).await? {
            if body.len() + piece.len() > MOST_JSON_BYTES {
                return Err(Fault::unusable("the hub's reply is longer than 256 MiB"));
            }
            body.extend_from_slice(&piece);
        }
        let page = serde_json::from_slice(&body).map_err(|cause| {
            Fault::unusable(format!(
                "this is no hub's reply; check HF_ENDPOINT: {cause}"
            ))
        })?;
        Ok((page, next))
    }

    async fn list(&self, folder: &str, is_recursive: bool) -> Outcome<Vec<Listed>> {
        let path = join(&format!("tree/{}", self.commit), &escape(folder));
        let path = path.trim_end_matches('/');
        let mut next = Some(self.api(&format!("{path}?recursive={is_recursive}&expand=false"))?);
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        while let Some(url) = next {
            if !seen.insert(url.clone()) {
                return Err(Fault::unusable("the pages of the listing go in a circle"));
            }
            let page: Vec<Listed>;
            (page, next) = match self.site.persist(|| self.page(&url)).await {
                Err(fault) if fault.is_missing() && seen.len() == 1 => break,
                page => page?,
            };
            all.extend(page);
        }
        all.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(all)
    }

    async fn listed_in(&self, folder: &str) -> Outcome<Arc<[Listed]>> {
        let mut levels = self.levels.lock().await;
        if !levels.contains_key(folder) {
            levels.insert(folder.to_owned(), self.list(folder, false).await?.into());
        }
        Ok(levels[folder].clone())
    }

    /// `hash` is that of the content, if the hub has given one.
    pub(super) fn entry(self: &Arc<Self>, path: &str, size: u64, hash: &str, link: Link) -> Entry {
        Entry {
            key: path.to_owned(),
            size,
            source: Box::new(HubFile {
                hub: self.clone(),
                key: path.to_owned(),
                version: if is_hash(hash) { hash } else { &self.commit }.to_owned(),
                link,
            }),
        }
    }

    fn entries<'a>(
        self: &Arc<Self>,
        listed: impl IntoIterator<Item = &'a Listed>,
    ) -> Outcome<Vec<Entry>> {
        let entry = |Listed {
                         path, size, oid, ..
                     }: &Listed| {
            let size = size.ok_or_else(|| Fault::unusable(format!("{path} has no size")))?;
            let link = Link::to_redirect(self.file_url(&self.commit, path)?);
            Ok(self.entry(path, size, oid, link))
        };
        let files = listed.into_iter().filter(|listed| listed.kind == "file");
        files.map(entry).collect()
    }
}

#[async_trait]
impl Tree for Hub {
    /// The hub counts requests, and one page holds a thousand names from any number of folders.
    fn is_cheap_to_walk(&self) -> bool {
        false
    }

    async fn file(self: Arc<Self>, key: &str) -> Outcome<Option<Entry>> {
        let listed = self.listed_in(parent(key)).await?;
        let index = listed.binary_search_by(|listed| (*listed.path).cmp(key));
        Ok(self.entries(index.map(|index| &listed[index]))?.pop())
    }

    async fn level(self: Arc<Self>, folder: &str, stem: &str) -> Outcome<Level> {
        let (listed, start) = (self.listed_in(folder).await?, join(folder, stem));
        let named = listed
            .iter()
            .filter(|listed| listed.path.starts_with(&start));
        let folders = named.clone().filter(|listed| listed.kind == "directory");
        Ok(Level {
            folders: folders.map(|folder| folder.path.clone()).collect(),
            files: self.entries(named)?,
        })
    }

    async fn all(self: Arc<Self>, folder: &str, _: &str) -> Outcome<Vec<Entry>> {
        self.entries(&self.list(folder, true).await?)
    }
}

struct HubFile {
    hub: Arc<Hub>,
    key: String,
    version: String,
    link: Link,
}

#[async_trait]
impl Source for HubFile {
    fn site(&self) -> &Site {
        &self.hub.site
    }

    fn identity(&self) -> Option<String> {
        let (endpoint, repository) = (&self.hub.endpoint, &self.hub.repository);
        Some(format!(
            "{endpoint} {repository} {} {}",
            self.version, self.key
        ))
    }

    fn version(&self) -> Option<(String, &str)> {
        // A commit stands in for a missing hash, and says nothing of this file.
        let address = format!("{} {}", self.hub.repository, self.key);
        (self.version != self.hub.commit).then_some((address, &self.version))
    }

    async fn get(&self, range: Range<u64>) -> Outcome<Reply> {
        let request = Request {
            range: Some(range),
            ..Request::default()
        };
        let reply = self.link.send(&self.hub.client, &request).await?;
        // The commit in the URL fixes the content, so no ETag is needed.
        range_reply(
            self.hub.explain_refusal(reply)?,
            &self.key,
            &Stamp::default(),
        )
    }

    async fn sibling(&self, name: &str) -> Outcome<Option<Entry>> {
        self.hub.clone().file(&join(parent(&self.key), name)).await
    }
}

/// Reads `Link: <URL>; rel="next"`.
fn next_page(reply: &Response) -> Outcome<Option<Url>> {
    let values = reply.headers().get_all("link").iter();
    let mut links = (values.filter_map(|value| value.to_str().ok()))
        .flat_map(|value| value.split('<'))
        .filter_map(|link| link.split_once('>'));
    let next = links.find(|(_, fields)| {
        let mut fields = fields.split([';', ',']).map(str::trim);
        fields.any(|field| matches!(field, "rel=\"next\"" | "rel=next"))
    });
    let next = next.map(|(url, _)| reply.url().join(url)).transpose();
    next.map_err(|cause| Fault::unusable(format!("the next page's URL is malformed: {cause}")))
}
