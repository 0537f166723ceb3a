//! The default policy for transient errors, and the rule that only one policy tries a read again.
//!
//! Reads nest: a `Retry` may cover a data set's load, which reads a file. If each layer made its
//! own attempts, they would multiply. So an error says whether a layer has used up its attempts,
//! and the default policy stands down while a `Retry` is making one.

use std::cell::Cell;
use std::error::Error as StdError;
use std::time::Duration;
use std::{io, iter};

use super::{Error, ErrorKind, Result, Retries, warning};

const DELAYS_MS: [u64; 3] = [10, 100, 1000];

thread_local! {
    /// Whether this thread is in an attempt that a `Retry` makes.
    static IS_IN_ATTEMPT: Cell<bool> = const { Cell::new(false) };
}

/// Marks one of the attempts of a `Retry`, within which nothing is tried again, until it is dropped.
pub(crate) struct Attempt {
    was_in_one: bool,
}

impl Attempt {
    #[inline]
    pub(crate) fn begin() -> Self {
        let was_in_one = IS_IN_ATTEMPT.replace(true);
        Self { was_in_one }
    }
}

impl Drop for Attempt {
    #[inline]
    fn drop(&mut self) {
        IS_IN_ATTEMPT.set(self.was_in_one);
    }
}

/// Runs `attempt` as an [`Attempt`].
#[inline]
pub(crate) fn as_attempt<T>(attempt: impl FnOnce() -> T) -> T {
    let _attempt = Attempt::begin();
    attempt()
}

impl Error {
    /// Notes that this error has had all its retries.
    pub(crate) fn given_up(mut self) -> Self {
        self.0.retries = Retries::UsedUp;
        self
    }

    /// Whether this error says so, or one of ours that a user's code has wrapped in it.
    fn has_retries(&self, retries: Retries) -> bool {
        let causes = iter::successors(Some(self as &(dyn StdError + 'static)), |&error| {
            // The `source` of both of these passes over the error that they wrap.
            match (
                error.downcast_ref::<Self>(),
                error.downcast_ref::<io::Error>(),
            ) {
                (Some(ours), _) => Some(ours.get_ref()),
                (_, Some(io)) => io.get_ref().map(|inner| inner as _),
                _ => error.source(),
            }
        });
        (causes.filter_map(|cause| cause.downcast_ref::<Self>()))
            .any(|ours| ours.0.retries == retries)
    }
}

/// Whether `error` has had all its retries.
pub(crate) fn is_given_up(error: &Error) -> bool {
    error.has_retries(Retries::UsedUp)
}

/// How long the default policy waits before another try, or `None` if there is to be none.
pub(crate) fn backoff(error: &mut Error, retries_so_far: u32) -> Option<Duration> {
    if error.kind() != ErrorKind::Io || is_given_up(error) {
        return None;
    }
    if IS_IN_ATTEMPT.get() {
        error.0.retries = Retries::Deferred;
        return None;
    }
    let Some(&delay) = DELAYS_MS.get(retries_so_far as usize) else {
        error.0.retries = Retries::UsedUp;
        return None;
    };
    warning!("trying again in {delay} ms: {error}");
    Some(Duration::from_millis(delay))
}

/// The same, for an error that was left to a `Retry` which does not cover it.
pub(crate) fn deferred_backoff(error: &mut Error, retries_so_far: u32) -> Option<Duration> {
    match error.has_retries(Retries::Deferred) {
        true => backoff(error, retries_so_far),
        false => None,
    }
}

/// Calls `load`, and retries it after a transient error. The thread sleeps between tries.
#[inline]
pub(crate) fn retrying<T>(mut load: impl FnMut() -> Result<T>) -> Result<T> {
    let mut retries = 0;
    loop {
        let mut result = load();
        match (result.as_mut().err()).and_then(|error| backoff(error, retries)) {
            Some(delay) => std::thread::sleep(delay),
            None => return result,
        }
        retries += 1;
    }
}
