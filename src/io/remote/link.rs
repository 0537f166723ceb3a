//! Makes HTTP requests, follows their redirects, and remembers where those led.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::{StreamExt, TryStreamExt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT_ENCODING, IF_MATCH, RANGE};
use reqwest::{Method, Response, StatusCode, redirect};
use tokio::sync::Mutex;
use url::{Origin, Url};

use super::fault::{Fault, FaultKind, Outcome, header};
use super::source::{ETag, Reply};
use crate::error::{Error, Result};

const MOST_REDIRECTS: usize = 10;

#[derive(Clone)]
pub(in crate::io) struct Client {
    http: reqwest::Client,
    /// A token, behind the only scheme, host and port that may see it.
    token: Option<(Origin, String)>,
}

/// What a request asks for, wherever it is sent.
#[derive(Clone, Default)]
pub(super) struct Request<'a> {
    pub(super) method: Method,
    pub(super) range: Option<Range<u64>>,
    pub(super) if_match: Option<&'a str>,
}

impl Client {
    pub(in crate::io) fn new() -> Result<Self> {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("feedrail/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5))
            // Ranges come faster over several connections than over one.
            .http1_only()
            // Another crate in the program may have turned these on, and they would move offsets.
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate();
        let http = (builder.build()).map_err(|cause| Error::config(Fault::from(cause).message))?;
        Ok(Self { http, token: None })
    }

    pub(super) fn with_token(self, origin: Origin, token: Option<String>) -> Self {
        let token = token.map(|token| (origin, token));
        Self { token, ..self }
    }

    /// Returns the first reply that is no redirect, whatever its status.
    pub(super) async fn send(&self, url: &Url, request: &Request<'_>) -> Outcome<Response> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut next = (self.http.request(request.method.clone(), url.clone()))
                .header(ACCEPT_ENCODING, "identity");
            if let Some(range) = &request.range {
                next = next.header(RANGE, format!("bytes={}-{}", range.start, range.end - 1));
            }
            if let Some(tag) = request.if_match {
                next = next.header(IF_MATCH, tag);
            }
            if let Some((origin, token)) = &self.token
                && *origin == url.origin()
            {
                next = next.bearer_auth(token);
            }
            let reply = next.send().await?;
            let location = header(reply.headers(), "location");
            let Some(location) = location.filter(|_| reply.status().is_redirection()) else {
                return Ok(reply);
            };
            url = (url.join(location))
                .map_err(|cause| Fault::unusable(format!("a redirect is malformed: {cause}")))?;
        }
        Err(Fault::unusable(format!(
            "the server redirects more than {MOST_REDIRECTS} times"
        )))
    }
}

/// The URL of a file, and the one that it last led to.
pub(super) struct Link {
    pub(super) url: Url,
    /// It stays locked while the redirect is followed, so that only one request does that.
    target: Mutex<Option<Box<Target>>>,
}

struct Target {
    url: Url,
    expires: Option<SystemTime>,
}

impl Link {
    pub(super) fn new(url: Url) -> Self {
        let target = Mutex::new(None);
        Self { url, target }
    }

    /// Sends `request` to where the link last led, unless that has expired or no longer works.
    pub(super) async fn send(&self, client: &Client, request: &Request<'_>) -> Outcome<Response> {
        let mut failed = None;
        loop {
            let mut target = self.target.lock().await;
            target.take_if(|target| {
                let has_expired = target.expires.is_some_and(|at| at <= SystemTime::now());
                has_expired || failed.as_ref() == Some(&target.url)
            });
            let Some(url) = target.as_ref().map(|target| target.url.clone()) else {
                let reply = client.send(&self.url, request).await?;
                if reply.status().is_success() {
                    let is_redirected = reply.url().origin() != self.url.origin()
                        || reply.url().path() != self.url.path();
                    let url = if is_redirected {
                        reply.url()
                    } else {
                        &self.url
                    }
                    .clone();
                    let expires = expiry(&url);
                    *target = Some(Box::new(Target { url, expires }));
                }
                return Ok(reply);
            };
            drop(target);
            let reply = client.send(&url, request).await;
            let is_stale = match &reply {
                Ok(reply) => matches!(reply.status().as_u16(), 400..=404 | 410),
                Err(fault) => fault.kind == FaultKind::Unreachable,
            };
            if !is_stale || url == self.url || failed.is_some() {
                return reply;
            }
            failed = Some(url);
        }
    }
}

/// When to stop using a URL that was just signed: after nine tenths of the life that it states.
fn expiry(url: &Url) -> Option<SystemTime> {
    let now = SystemTime::now();
    let lives = url.query_pairs().filter_map(|(name, value)| {
        let seconds = Duration::from_secs(value.parse::<u32>().ok()?.into());
        match &*name {
            "Expires" => (UNIX_EPOCH + seconds).duration_since(now).ok(),
            "X-Amz-Expires" | "X-Goog-Expires" => Some(seconds),
            _ => None,
        }
    });
    Some(now + lives.min()? * 9 / 10)
}

/// Escapes all of `name` that could mean something in a URL, slashes included.
pub(super) fn escape(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(name, RESERVED).to_string()
}

pub(super) fn successful(reply: Response) -> Outcome<Response> {
    match reply.status().is_success() {
        true => Ok(reply),
        false => Err(Fault::of_reply(reply.status(), reply.headers())),
    }
}

/// The size of the whole file, if the reply gives it.
pub(super) fn file_size(reply: &Response) -> Option<u64> {
    let size = match reply.status() {
        StatusCode::OK => header(reply.headers(), "content-length")?,
        _ => {
            header(reply.headers(), "content-range")?
                .rsplit_once('/')?
                .1
        }
    };
    size.parse().ok()
}

/// Takes the reply to a request for a range that the file had when it was listed.
pub(super) fn range_reply(reply: Response, tag: &ETag) -> Outcome<Reply> {
    if reply.status() == StatusCode::RANGE_NOT_SATISFIABLE {
        return Err(Fault::changed());
    }
    let reply = successful(reply)?;
    tag.check(header(reply.headers(), "etag"))?;
    let is_whole = reply.status() == StatusCode::OK;
    let start = || {
        let range = header(reply.headers(), "content-range")?.strip_prefix("bytes ")?;
        range.split_once('-')?.0.parse().ok()
    };
    let offset = if is_whole { Some(0) } else { start() };
    Ok(Reply {
        offset: offset.ok_or_else(|| Fault::unusable("the reply has no valid Content-Range"))?,
        size: file_size(&reply),
        is_whole,
        body: reply.bytes_stream().err_into().boxed(),
    })
}
