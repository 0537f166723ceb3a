//! The files on a plain HTTP server.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use reqwest::{Method, StatusCode};
use url::Url;

use super::fault::{Fault, Outcome};
use super::link::{Client, Link, Request, escape, file_size, range_reply, stamp_of, successful};
use super::site::Site;
use super::source::{Entry, Reply, Source, Stamp};

pub(in crate::io) struct WebServer {
    client: Client,
    site: Site,
}

impl WebServer {
    pub(in crate::io) fn new(name: &str, client: Client, deadline: Duration) -> Self {
        let site = Site::new(name, deadline);
        Self { client, site }
    }

    /// The path of `url` as messages and checkpoints have it. Requests keep the URL's own escapes.
    pub(in crate::io) fn key(url: &Url) -> String {
        let path = percent_decode_str(url.path()).decode_utf8_lossy();
        path.trim_matches('/').to_owned()
    }

    pub(in crate::io) async fn file(self: Arc<Self>, url: Url) -> Outcome<Entry> {
        let link = Link::new(url);
        let (size, stamp) = self.site.ask(|| probe(&self.client, &link)).await?;
        Ok(Entry {
            key: Self::key(&link.url),
            size,
            source: Box::new(WebFile {
                server: self,
                link,
                stamp,
            }),
        })
    }
}

/// Learns a file's size and stamp by asking for its first byte, as a URL may be signed for GET
/// alone.
pub(super) async fn probe(client: &Client, link: &Link) -> Outcome<(u64, Stamp)> {
    let first_byte = Request {
        range: Some(0..1),
        ..Request::default()
    };
    let mut reply = link.send(client, &first_byte).await?;
    if reply.status() == StatusCode::RANGE_NOT_SATISFIABLE {
        return Ok((0, Stamp::default()));
    }
    reply = successful(reply, link.url.path())?;
    // A server that sends the body in chunks may give the length only for HEAD.
    if file_size(&reply).is_none() {
        let head = Request {
            method: Method::HEAD,
            ..Request::default()
        };
        reply = successful(link.send(client, &head).await?, link.url.path())?;
    }
    let size = file_size(&reply)
        .ok_or_else(|| Fault::unusable("the server does not say how long the file is"))?;
    let stamp = stamp_of(&reply);
    // Taking the byte lets the connection be reused.
    if reply.status() == StatusCode::PARTIAL_CONTENT {
        let _ = reply.chunk().await;
    }
    Ok((size, stamp))
}

struct WebFile {
    server: Arc<WebServer>,
    link: Link,
    stamp: Stamp,
}

#[async_trait]
impl Source for WebFile {
    fn site(&self) -> &Site {
        &self.server.site
    }

    /// The query counts, as it may be all that tells two files apart.
    fn identity(&self) -> Option<String> {
        Some(format!("{} {}", self.link.url, self.stamp.strong()?))
    }

    fn version(&self) -> Option<(String, &str)> {
        let url = &self.link.url;
        let address = url.origin().ascii_serialization() + url.path();
        Some((address, self.stamp.strong()?))
    }

    async fn get(&self, range: Range<u64>) -> Outcome<Reply> {
        let request = Request {
            range: Some(range),
            if_match: self.stamp.condition(),
            ..Request::default()
        };
        let reply = self.link.send(&self.server.client, &request).await?;
        range_reply(reply, self.link.url.path(), &self.stamp)
    }

    async fn sibling(&self, name: &str) -> Outcome<Option<Entry>> {
        let (mut url, path) = (self.link.url.clone(), self.link.url.path());
        let after_slash = path.rfind('/').map(|at| at + 1);
        let after_escaped = path.to_ascii_uppercase().rfind("%2F").map(|at| at + 3);
        let folder = &path[..after_slash.max(after_escaped).unwrap_or(0)];
        url.set_path(&format!("{folder}{}", escape(name)));
        match self.server.clone().file(url).await {
            // A URL that is signed for one file is refused for any other, whether or not it exists.
            Err(fault) if fault.is_refusal() => Ok(None),
            found => found.map(Some),
        }
    }
}
