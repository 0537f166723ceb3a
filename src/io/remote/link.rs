//! Makes HTTP requests, follows their redirects, and remembers where those led.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures::{StreamExt, TryStreamExt};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderMap, IF_MATCH, RANGE};
use reqwest::{Method, Response, StatusCode, redirect};
use tokio::sync::Mutex;
use url::{Origin, Url};

use super::fault::{Fault, FaultKind, Outcome, header};
use super::source::{Reply, Stamp};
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
        self.send_until(url, request, |_| false).await
    }

    /// Shows each reply to `is_enough`, and follows no redirect of which that is true.
    pub(super) async fn send_until(
        &self,
        url: &Url,
        request: &Request<'_>,
        mut is_enough: impl FnMut(&Response) -> bool,
    ) -> Outcome<Response> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.send_once(&url, request).await?;
            if is_enough(&reply) {
                return Ok(reply);
            }
            match location(&url, &reply)? {
                Some(next) => url = next,
                None => return Ok(reply),
            }
        }
        Err(too_many_redirects())
    }

    async fn send_once(&self, url: &Url, request: &Request<'_>) -> Outcome<Response> {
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
        Ok(next.send().await?)
    }
}

/// Where the reply from `url` leads, if it is a redirect.
pub(super) fn location(url: &Url, reply: &Response) -> Outcome<Option<Url>> {
    let location = header(reply.headers(), "location").filter(|_| reply.status().is_redirection());
    (location.map(|location| url.join(location)).transpose())
        .map_err(|cause| Fault::unusable(format!("a redirect is malformed: {cause}")))
}

fn too_many_redirects() -> Fault {
    Fault::unusable(format!(
        "the server redirects more than {MOST_REDIRECTS} times"
    ))
}

/// The URL of a file, and the one that it last led to.
pub(super) struct Link {
    pub(super) url: Url,
    expects_redirect: bool,
    /// It stays locked while the redirect is followed, so that only one request does that.
    target: Mutex<Option<Box<Target>>>,
}

struct Target {
    url: Url,
    expires: Option<SystemTime>,
}

impl Target {
    fn new(url: Url) -> Box<Self> {
        let expires = expiry(&url);
        Box::new(Self { url, expires })
    }
}

impl Link {
    pub(super) fn new(url: Url) -> Self {
        Self {
            url,
            expects_redirect: false,
            target: Mutex::new(None),
        }
    }

    /// A link whose own server is not expected to send the file. Knowing that saves a request.
    pub(super) fn to_redirect(url: Url) -> Self {
        Self {
            expects_redirect: true,
            ..Self::new(url)
        }
    }

    /// A link that has just been seen to lead to `target`, if there is one.
    #[cfg(feature = "tokenize")]
    pub(super) fn leading_to(url: Url, target: Option<Url>) -> Self {
        Self {
            target: Mutex::new(target.map(Target::new)),
            ..Self::new(url)
        }
    }

    /// Sends `request` to where the link last led, unless that has expired or no longer works.
    pub(super) async fn send(&self, client: &Client, request: &Request<'_>) -> Outcome<Response> {
        let mut refused = Vec::new();
        loop {
            let mut target = self.target.lock().await;
            // An address that another request has just found is worth one try, but no more.
            target.take_if(|target| {
                let has_expired = target.expires.is_some_and(|at| at <= SystemTime::now());
                has_expired || refused.contains(&target.url) || refused.len() > 1
            });
            let Some(url) = target.as_ref().map(|target| target.url.clone()) else {
                let (reply, url) = self.resolve(client, request).await?;
                if reply.status().is_success() {
                    *target = Some(Target::new(url));
                }
                return Ok(reply);
            };
            drop(target);
            let reply = client.send(&url, request).await;
            let is_stale = match &reply {
                Ok(reply) => matches!(reply.status().as_u16(), 400..=404 | 410),
                Err(fault) => fault.kind == FaultKind::Unreachable,
            };
            if !is_stale || url == self.url {
                return reply;
            }
            refused.push(url);
        }
    }

    /// Sends `request` by way of the link's own address. Also returns the address for later ones.
    ///
    /// A server may sign a redirect for the range of the request that asked for it, so that it is
    /// good for no other. So each redirect that is followed has been asked for with no range.
    async fn resolve(&self, client: &Client, request: &Request<'_>) -> Outcome<(Response, Url)> {
        let whole = Request {
            method: request.method.clone(),
            ..Request::default()
        };
        let mut url = self.url.clone();
        if self.expects_redirect {
            let reply = client.send_once(&url, &whole).await?;
            match location(&url, &reply)? {
                Some(next) => url = next,
                // The server has the file itself, so it is asked again for the range.
                None if reply.status().is_success() => {}
                None => return Ok((reply, url)),
            }
        }
        for _ in 0..=MOST_REDIRECTS {
            let reply = client.send_once(&url, request).await?;
            url = match location(&url, &reply)? {
                Some(next) if request.range.is_none() => next,
                Some(next) => {
                    let again = client.send_once(&url, &whole).await?;
                    location(&url, &again)?.unwrap_or(next)
                }
                // A signature for no range may allow none. Then each range needs its own redirect.
                None if reply.status() == StatusCode::FORBIDDEN && url != self.url => {
                    return Ok((client.send(&self.url, request).await?, self.url.clone()));
                }
                None => return Ok((reply, url)),
            };
        }
        Err(too_many_redirects())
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

/// Fails unless the reply's body is the bytes that were asked for.
pub(super) fn successful(reply: Response, name: &str) -> Outcome<Response> {
    match reply.status().is_success() {
        true => check_encoding(reply.headers(), name).map(|()| reply),
        false => Err(Fault::of_reply(reply.status(), reply.headers())),
    }
}

/// Fails if the file of this `name` has been encoded for the way, so that lengths and offsets are
/// not its own.
pub(super) fn check_encoding(headers: &HeaderMap, name: &str) -> Outcome<()> {
    let values = Vec::from_iter(headers.get_all(CONTENT_ENCODING).iter().map(AsRef::as_ref));
    let encoding = String::from_utf8_lossy(&values.join(&b',')).to_lowercase();
    // Uploaders leave the last two on objects whose bytes are plain.
    let is_plain = |part: &&str| ["", "identity", "aws-chunked", "utf-8"].contains(part);
    let parts = encoding.split(',').map(str::trim);
    // Many servers give a compressed file's own compression as its encoding.
    match Vec::from_iter(parts.filter(|part| !is_plain(part)))[..] {
        [] => Ok(()),
        ["gzip" | "x-gzip"] if name.ends_with(".gz") || name.ends_with(".tgz") => Ok(()),
        ["zstd"] if name.ends_with(".zst") => Ok(()),
        _ => Err(Fault::unusable(format!(
            "the reply has `Content-Encoding: {encoding}`, which was not asked for, so its bytes \
             are not the file's; turn off compression in the server or its proxy, or download \
             the file"
        ))),
    }
}

pub(super) fn stamp_of(reply: &Response) -> Stamp {
    let modified = header(reply.headers(), "last-modified").and_then(|date| {
        let date = httpdate::parse_http_date(date).ok()?;
        Some(date.duration_since(UNIX_EPOCH).ok()?.as_secs())
    });
    let etag = header(reply.headers(), "etag").map(str::to_owned);
    Stamp { etag, modified }
}

/// The part of the file that a reply holds, if it says so.
pub(super) fn content_range(headers: &HeaderMap) -> Option<Range<u64>> {
    let range = header(headers, "content-range")?.strip_prefix("bytes ")?;
    let (first, last) = range.split('/').next()?.split_once('-')?;
    Some(first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?)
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
pub(super) fn range_reply(reply: Response, name: &str, stamp: &Stamp) -> Outcome<Reply> {
    if reply.status() == StatusCode::RANGE_NOT_SATISFIABLE {
        return Err(Fault::changed());
    }
    let reply = successful(reply, name)?;
    stamp.check(&stamp_of(&reply))?;
    let is_whole = reply.status() == StatusCode::OK;
    let start = || content_range(reply.headers()).map(|range| range.start);
    let offset = if is_whole { Some(0) } else { start() };
    Ok(Reply {
        offset: offset.ok_or_else(|| Fault::unusable("the reply has no valid Content-Range"))?,
        size: file_size(&reply),
        is_whole,
        body: reply.bytes_stream().err_into().boxed(),
    })
}
