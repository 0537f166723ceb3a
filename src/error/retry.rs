//! Retries, with growing delays, after a transient I/O error.

use std::fmt;
use std::time::Duration;

use super::{Error, ErrorKind, Result, warning};

/// The cause of an I/O error that has had all its retries.
#[derive(Debug)]
#[cfg_attr(not(feature = "remote"), allow(dead_code))]
struct GivenUp(String);

impl fmt::Display for GivenUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for GivenUp {}

/// An I/O error that [`backoff`] takes as final, so that a deadline is not waited out again.
#[cfg(feature = "remote")]
pub(crate) fn given_up(message: String) -> Error {
    Error::new(ErrorKind::Io, GivenUp(message))
}

/// Whether `error` has had all its retries.
pub(crate) fn is_given_up(error: &Error) -> bool {
    error.get_ref().is::<GivenUp>()
}

/// How long to wait before another try, or `None` if `error` is final.
pub(crate) fn backoff(error: &Error, retries_so_far: u32) -> Option<Duration> {
    const DELAYS_MS: [u64; 3] = [10, 100, 1000];
    let delay = DELAYS_MS.get(retries_so_far as usize)?;
    (error.kind() == ErrorKind::Io && !is_given_up(error)).then(|| {
        warning!("trying again in {delay} ms: {error}");
        Duration::from_millis(*delay)
    })
}

/// Calls `load`, and retries it after a transient error. The thread sleeps between tries.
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
