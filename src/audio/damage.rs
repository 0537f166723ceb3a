//! The errors of a clip that cannot be decoded.

use std::fmt::Display;

use crate::error::{Error, Result, bad_sample, catch_panic};

/// Runs `decode`, and turns a panic into a bad sample, since the same bytes would panic again.
pub(super) fn contained<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(decode).map_err(|error| match error.is_panic() {
        true => damaged(error),
        false => error,
    })
}

pub(super) fn damaged(cause: impl Display) -> Error {
    bad_sample(format!("the clip is damaged: {cause}"))
}

pub(super) fn cut(cause: impl Display) -> Error {
    bad_sample(format!("the clip is cut short: {cause}"))
}

/// The error of a file that ends as one does which was cut between two frames.
pub(super) fn cut_or_copied(cause: impl Display) -> Error {
    cut(format!(
        "{cause}. FFmpeg's `segment` and `-c copy` leave such files: if its sound is whole, \
         encode it again, as by `ffmpeg -i FILE FILE.flac`"
    ))
}

/// The error for valid sound that cannot be decoded.
pub(super) fn unsupported(kind: impl Display) -> Error {
    bad_sample(format!(
        "{kind} is not supported: convert it to FLAC, as by `ffmpeg -i FILE FILE.flac`"
    ))
}
