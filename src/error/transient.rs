//! Tells a fault in the data from one that may not happen again.
//!
//! Only the first may be skipped. A sample that is skipped once and read on
//! replay would shift everything after it.

use std::error::Error as StdError;
use std::io;
use std::time::Duration;

use super::{Error, ErrorKind, Result};

/// The kind of a user's error, from the first cause in its chain that tells.
pub(super) fn classify(error: &(dyn StdError + 'static)) -> ErrorKind {
    if let Some(ours) = error.downcast_ref::<Error>() {
        return ours.kind();
    }
    if error.is::<tokio::time::error::Elapsed>() {
        return ErrorKind::Io;
    }
    let next: Option<&(dyn StdError + 'static)> = match error.downcast_ref::<io::Error>() {
        Some(io) if is_transient(io) => return ErrorKind::Io,
        // `io::Error::source` passes over the error that it wraps.
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    };
    next.map_or(ErrorKind::BadSample, classify)
}

fn is_transient(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    // EIO, ENFILE and EMFILE have no `io::ErrorKind` of their own.
    let by_number = cfg!(unix) && matches!(error.raw_os_error(), Some(5 | 23 | 24));
    by_number
        || matches!(
            error.kind(),
            BrokenPipe
                | ConnectionAborted
                | ConnectionRefused
                | ConnectionReset
                | HostUnreachable
                | Interrupted
                | NetworkDown
                | NetworkUnreachable
                | NotConnected
                | OutOfMemory
                | ResourceBusy
                | StaleNetworkFileHandle
                | TimedOut
                | WouldBlock
        )
}

/// How long to wait before another try, or `None` if `error` is final.
pub(crate) fn backoff(error: &Error, retries_so_far: u32) -> Option<Duration> {
    const DELAYS_MS: [u64; 3] = [10, 100, 1000];
    let delay = DELAYS_MS.get(retries_so_far as usize)?;
    (error.kind() == ErrorKind::Io).then(|| {
        tracing::warn!(target: "feedrail", "trying again in {delay} ms: {error}");
        Duration::from_millis(*delay)
    })
}

/// Tries again after a transient error. It blocks.
#[inline]
pub(crate) fn retrying<T>(mut load: impl FnMut() -> Result<T>) -> Result<T> {
    let mut retries = 0;
    loop {
        let result = load();
        match result
            .as_ref()
            .err()
            .and_then(|error| backoff(error, retries))
        {
            Some(delay) => std::thread::sleep(delay),
            None => return result,
        }
        retries += 1;
    }
}
