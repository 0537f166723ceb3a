//! The errors of an image that cannot be decoded.

use std::fmt::Display;

use crate::error::{Error, Result, bad_sample, catch_panic};

/// Runs `decode`, and turns a panic into a bad sample, since the same bytes would panic again.
pub(in crate::vision) fn contained<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(decode).map_err(|error| {
        if error.is_panic() {
            damaged(error)
        } else {
            error
        }
    })
}

pub(super) fn damaged(cause: impl Display) -> Error {
    bad_sample(format!(
        "the image is damaged or cut short: {}",
        cause.to_string().trim()
    ))
}

/// The error for a valid image that cannot be decoded.
pub(super) fn unsupported(kind: impl Display) -> Error {
    bad_sample(format!("this kind of image is not supported: {kind}"))
}

pub(super) fn cut() -> Error {
    bad_sample("the image is cut short")
}
