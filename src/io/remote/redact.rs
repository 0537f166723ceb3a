//! Turns a store's errors into ours, without the credentials that they may quote.

use object_store::Error as StoreError;

use crate::error::{Error, ErrorKind, unreadable};

pub(super) fn changed() -> Error {
    unreadable("the object has changed since it was listed: its ETag or its size differs")
}

/// Converts a store's error. Only those that are worth retrying get the kind `Io`.
pub(crate) fn explain(cause: &StoreError) -> Error {
    match cause {
        StoreError::NotFound { .. } => unreadable("there is no such object (404)"),
        StoreError::PermissionDenied { .. } => {
            unreadable("access is denied (403); check the credentials")
        }
        StoreError::Unauthenticated { .. } => {
            unreadable("the credentials are missing or wrong (401)")
        }
        StoreError::Precondition { .. } => changed(),
        StoreError::Generic { .. } => Error::new(ErrorKind::Io, redact(&cause.to_string())),
        _ => unreadable(redact(&cause.to_string())),
    }
}

/// Removes the user and query from each URL in `message`. Of an XML reply it keeps only the error
/// code, because S3 quotes keys in the rest.
fn redact(message: &str) -> String {
    let (text, reply) = message.split_once('<').unwrap_or((message, ""));
    let code = reply
        .split_once("<Code>")
        .and_then(|(_, rest)| rest.split('<').next());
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
    Vec::from_iter(text.split_whitespace().chain(code).map(clean)).join(" ")
}
