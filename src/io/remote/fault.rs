//! Says why a request failed and whether another may succeed, without quoting any credentials.

use std::error::Error as StdError;
use std::time::{Duration, SystemTime};
use std::{fmt, iter};

use object_store::Error as StoreError;
use object_store::client::HttpError;
use object_store::path::Error as PathError;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::error::{Error, ErrorKind, unreadable};

/// What a store says of a server that answers but is no store, such as a web console.
const FOREIGN_REPLIES: [&str; 2] = ["invalid list response", "non-partial response"];

pub(super) type Outcome<T> = Result<T, Fault>;

#[derive(Clone, Debug)]
pub(in crate::io) struct Fault {
    pub(super) kind: FaultKind,
    pub(super) message: String,
    /// How long the server has asked us to wait.
    pub(super) wait: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FaultKind {
    /// The server is there, but is busy, broken or silent.
    Passing,
    /// Nothing shows that there is a server. This is an outage only if it has answered before.
    Unreachable,
    /// The server has answered with this status, and would do so again.
    Refused(StatusCode),
    /// The reply cannot be used.
    Unusable,
}

impl Fault {
    pub(super) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            wait: None,
        }
    }

    pub(super) fn unusable(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Unusable, message)
    }

    pub(super) fn changed() -> Self {
        Self::unusable(
            "the object has changed since it was listed: its ETag, its size or its time of last \
             change differs",
        )
    }

    pub(super) fn odd_key(key: &str) -> Self {
        Self::unusable(format!(
            "the key {key:?} cannot be read, as it has `//`, `/./` or a control character; rename \
             it, list a folder that does not hold it, or name the files in braces, as in \
             `part-{{000..146}}.tar`"
        ))
    }

    pub(super) fn is_missing(&self) -> bool {
        self.kind == FaultKind::Refused(StatusCode::NOT_FOUND)
    }

    pub(super) fn is_refusal(&self) -> bool {
        matches!(self.kind, FaultKind::Refused(_))
    }

    /// Adds a remark to the end of the message.
    pub(super) fn with(mut self, remark: impl fmt::Display) -> Self {
        self.message = format!("{}; {remark}", self.message);
        self
    }

    pub(super) fn of_status(status: StatusCode) -> Self {
        let kind = match status.as_u16() {
            412 => return Self::changed(),
            408 | 429 | 500 | 502..=504 | 507.. => FaultKind::Passing,
            _ => FaultKind::Refused(status),
        };
        match status.as_u16() {
            401 => Self::new(kind, "the credentials are missing or wrong (401)"),
            403 => Self::new(kind, "access is denied (403); check the credentials"),
            404 => Self::new(kind, "there is no such object (404)"),
            _ => Self::new(kind, format!("the server answered {status}")),
        }
    }

    pub(super) fn of_reply(status: StatusCode, headers: &HeaderMap) -> Self {
        let wait = retry_after(headers)
            .or_else(|| rate_limit_reset(headers).filter(|_| status.as_u16() == 429));
        Self {
            wait,
            ..Self::of_status(status)
        }
    }

    /// The fault of a request that got no reply, or only a part of one.
    fn of_transport(cause: &(dyn StdError + 'static)) -> Self {
        let client: Option<&reqwest::Error> = chain(cause).find_map(|cause| cause.downcast_ref());
        let root = redact(&chain(cause).last().unwrap_or(cause).to_string());
        match client {
            Some(error) if error.is_builder() || error.is_redirect() => Self::unusable(root),
            // The second is a server that speaks another protocol.
            Some(error) if error.is_connect() || root.starts_with("invalid HTTP") => {
                Self::new(FaultKind::Unreachable, format!("cannot connect: {root}"))
            }
            _ => Self::new(FaultKind::Passing, format!("the request failed: {root}")),
        }
    }

    /// Sorts the errors that a store has no variant for.
    fn of_generic(cause: &StoreError) -> Self {
        if let Some(ours) = chain(cause).find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        if chain(cause).any(|cause| cause.is::<HttpError>()) {
            return Self::of_transport(cause);
        }
        // The type that holds the status is private, so the message is all that there is.
        let text = cause.to_string();
        let status = (text.split_once("status code: "))
            .and_then(|(_, rest)| StatusCode::from_bytes(rest.as_bytes().get(..3)?).ok());
        match (status.map(Self::of_status), error_code(&text)) {
            (Some(fault), Some(code)) => fault.with(format_args!("the store says {code}")),
            (Some(fault), None) => fault,
            (None, _) if FOREIGN_REPLIES.iter().any(|words| text.contains(words)) => {
                Self::unusable(redact(&text)).with("check that the endpoint is the store's own")
            }
            (None, _) => Self::new(FaultKind::Unreachable, redact(&text)),
        }
    }
}

impl From<reqwest::Error> for Fault {
    fn from(cause: reqwest::Error) -> Self {
        Self::of_transport(&cause.without_url())
    }
}

impl From<StoreError> for Fault {
    fn from(cause: StoreError) -> Self {
        match cause {
            StoreError::NotFound { .. } => Self::of_status(StatusCode::NOT_FOUND),
            StoreError::PermissionDenied { .. } => Self::of_status(StatusCode::FORBIDDEN),
            StoreError::Unauthenticated { .. } => Self::of_status(StatusCode::UNAUTHORIZED),
            StoreError::Precondition { .. } => Self::changed(),
            StoreError::InvalidPath {
                source: PathError::EmptySegment { path } | PathError::BadSegment { path, .. },
            } => Self::odd_key(&path),
            StoreError::Generic { .. } => Self::of_generic(&cause),
            _ => Self::unusable(redact(&cause.to_string())),
        }
    }
}

/// A fault gets here only once its retries are over.
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault.kind {
            FaultKind::Passing | FaultKind::Unreachable => {
                Error::new(ErrorKind::Io, fault.message).given_up()
            }
            FaultKind::Refused(_) | FaultKind::Unusable => unreadable(fault.message),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Fault {}

fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Reads seconds or a date. A date is compared with the server's own clock, if the reply has that.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let date = |name| httpdate::parse_http_date(header(headers, name)?).ok();
    if let Ok(seconds) = header(headers, "retry-after")?.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let now = date("date").unwrap_or_else(SystemTime::now);
    date("retry-after")?.duration_since(now).ok()
}

/// Reads the seconds in `RateLimit: "api";r=0;t=55`, which the hub sends with a 429.
fn rate_limit_reset(headers: &HeaderMap) -> Option<Duration> {
    let mut fields = header(headers, "ratelimit")?.split([';', ',']);
    let seconds = fields.find_map(|field| field.trim().strip_prefix("t=")?.parse().ok());
    seconds.map(Duration::from_secs)
}

/// The code of an XML error. S3 quotes keys in the rest of it.
fn error_code(message: &str) -> Option<&str> {
    message.split_once("<Code>")?.1.split('<').next()
}

/// Removes the user and query from each URL in `message`, and all but the code of an XML reply.
fn redact(message: &str) -> String {
    let text = message.split('<').next().unwrap_or_default();
    let clean = |word: &str| match word.split_once("://") {
        Some((scheme, rest)) => {
            let rest = rest.split('?').next().unwrap_or_default();
            let host = rest
                .split('/')
                .next()
                .and_then(|site| site.rfind('@'))
                .map_or(0, |at| at + 1);
            format!("{scheme}://{}", &rest[host..])
        }
        None => word.to_owned(),
    };
    let words = text.split_whitespace().chain(error_code(message));
    Vec::from_iter(words.map(clean)).join(" ")
}
