//! Trying a fallible map again. [`Retry`] has the rules.

use std::sync::Arc;

use super::Pipeline;
use crate::exec::{Retried, Retry};
use crate::protocol::Stage;
use crate::stages::{Map, MapAsync, ParMap};

impl<S: Stage> Pipeline<S> {
    pub(super) fn refusing_retry(mut self) -> Self {
        self.settings.refuses_retry = true;
        self
    }

    fn check_retry(self, policy: &Retry) -> Self {
        let is_allowed = !self.settings.refuses_retry;
        self.nonzero(policy.attempts, "the number of attempts")
            .require(is_allowed, || {
                "`retry` covers only the stage before it, which must be a map that can fail, such as \
                 `try_map`, and have no other `retry`"
                    .to_owned()
            })
    }
}

/// # After `try_map`
impl<S: Stage<Item: Clone>, U: Send + 'static> Pipeline<Map<S, S::Item, U>> {
    /// Tries an item again, as `policy` says. While it waits, the stage is `Pending`, and blocks no
    /// thread.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use feedrail::{ErrorKind, Retry};
    ///
    /// let on_time_outs = Retry::when(|error| error.kind() == ErrorKind::Io);
    /// let mut files = ["Cargo.toml"].into_iter().pipeline().try_map(std::fs::read).retry(on_time_outs);
    /// assert!(files.blocking_next().unwrap()?.starts_with(b"[package]"));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn retry(self, policy: Retry) -> Pipeline<ParMap<S, U>> {
        self.check_retry(&policy)
            .then(Map::into_par_map)
            .retry(policy)
    }
}

/// # After `try_par_map`
impl<S, U, W, O> Pipeline<ParMap<S, U, W, O>>
where
    S: Stage<Item: Clone>,
    U: Send + 'static,
    W: Send + 'static,
    O: 'static,
{
    /// Tries an item again, as `policy` says. Its worker sleeps meanwhile, and the others go on.
    pub fn retry(self, policy: Retry) -> Self {
        self.check_retry(&policy)
            .adjust(|map| map.retrying = Some(Arc::new(policy)))
            .refusing_retry()
    }
}

/// # After `try_map_async`
impl<S, Fut, U, O> Pipeline<MapAsync<S, Fut, U, O>>
where
    S: Stage<Item: Clone>,
    Fut: Future + Send + 'static,
    U: Send + 'static,
    O: 'static,
{
    /// Tries an item again, as `policy` says. It keeps its slot of the concurrency meanwhile.
    pub fn retry(self, policy: Retry) -> Pipeline<MapAsync<S, Retried<U>, U, O>> {
        self.check_retry(&policy)
            .then(|map| map.with_function(|function| function.retrying(policy)))
            .refusing_retry()
    }
}
