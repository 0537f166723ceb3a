//! Catches panics in user code, so that they do not end the crate's own threads.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Error, Result};

/// Runs user code, and turns a panic into an error.
///
/// A panic ends the pipeline, so nothing observes what it left half done.
#[inline(always)]
pub(crate) fn catch_panic<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result,
        Err(panic) => Err(Error::from_panic(panic)),
    }
}

/// Drops a user's value on a thread that must outlive a panic in its destructor.
pub(crate) fn drop_catching_panic<T>(value: T) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(value)));
}
