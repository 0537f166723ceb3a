//! `Retry`, the user's policy for transient errors, and the loop that follows it.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use super::runtime::Timer;
use crate::error::{
    Error, ErrorKind, Result, as_attempt, catch_panic, deferred_backoff, is_given_up, warning,
};

/// Which errors of a fallible map are worth another attempt, how often, and after how long.
///
/// Give it to `retry`, straight after [`try_map`](crate::Pipeline::try_map),
/// [`try_par_map`](crate::Pipeline::try_par_map),
/// [`try_map_async`](crate::Pipeline::try_map_async) or the loading of a data set. Each attempt
/// gets a clone of the item, and each retry raises a [warning](crate::warnings). The order of the
/// items and the checkpoints do not change.
///
/// When the attempts are used up, the error has the kind [`Io`](ErrorKind::Io) and ends the
/// pipeline. It cannot be skipped, as the sample is not at fault. Panics are never retried.
///
/// An item that waits on a worker or in `map_async` is work under way, so
/// [`quiet`](crate::Controller::quiet) waits for it. Dropping the pipeline ends the wait.
///
/// ```
/// use feedrail::Retry;
/// use feedrail::prelude::*;
/// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
/// use std::time::Duration;
///
/// #[derive(Debug)]
/// struct HttpStatus(u16);
/// # impl std::fmt::Display for HttpStatus {
/// #     fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result { self.0.fmt(f) }
/// # }
/// # impl std::error::Error for HttpStatus {}
///
/// static REQUESTS: AtomicU32 = AtomicU32::new(0);
/// async fn fetch(id: u32) -> Result<u32, HttpStatus> {
///     if REQUESTS.fetch_add(1, Relaxed) == 1 { Err(HttpStatus(503)) } else { Ok(id) }
/// }
///
/// let busy = Retry::when(|error| matches!(error.get_ref().downcast_ref(), Some(HttpStatus(503))))
///     .attempts(10)
///     .backoff(Duration::from_millis(5), Duration::from_secs(30));
/// let mut replies = (0..3).pipeline().try_map_async(8, fetch).retry(busy);
/// assert_eq!(replies.blocking().collect::<Result<Vec<_>, _>>()?, [0, 1, 2]);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a policy does nothing until it is given to `retry`"]
pub struct Retry {
    is_transient: Arc<dyn Fn(&Error) -> bool + Send + Sync>,
    pub(crate) attempts: u32,
    first_delay: Duration,
    longest_delay: Duration,
}

impl Retry {
    /// Retries the errors for which `is_transient` is true.
    ///
    /// [`Error::get_ref`] gives the closure's own error. Time-outs and lost connections have the
    /// [kind](Error::kind) `Io`. By default there are 6 attempts, with waits of 0.1 s, 0.2 s and so
    /// on, up to 10 s.
    pub fn when(is_transient: impl Fn(&Error) -> bool + Send + Sync + 'static) -> Self {
        Self {
            is_transient: Arc::new(is_transient),
            attempts: 6,
            first_delay: Duration::from_millis(100),
            longest_delay: Duration::from_secs(10),
        }
    }

    /// Sets how often an item is tried in all, the first time included.
    ///
    /// Retries never nest. These attempts take the place of the four that a data set's load or a
    /// local file's read makes after an I/O error; one that the policy does not cover still gets
    /// those. A remote read is not tried again once its own deadline, `retry_for`, has passed.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Waits for `first` before the first retry, and twice as long each time, up to `longest`.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self {
            first_delay: first,
            longest_delay: longest,
            ..self
        }
    }

    /// Calls `attempt` until it succeeds, or the policy gives up. `timer` chooses the clock.
    pub(crate) async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        timer: fn() -> Result<Timer>,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let mut made = 0;
        loop {
            let mut next = pin!(as_attempt(&mut attempt));
            let error = match poll_fn(|cx| as_attempt(|| next.as_mut().poll(cx))).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            made += 1;
            self.wait_after(made, error, timer).await?;
        }
    }

    /// Waits for the next attempt, once `made` have failed, or returns the error to give up with.
    async fn wait_after(
        &self,
        made: u32,
        mut error: Error,
        timer: fn() -> Result<Timer>,
    ) -> Result<()> {
        if error.is_panic() || is_given_up(&error) {
            return Err(error);
        }
        if !catch_panic(|| Ok((self.is_transient)(&error)))? {
            let delay = deferred_backoff(&mut error, made - 1).ok_or(error)?;
            timer()?.sleep(delay).await;
            return Ok(());
        }
        if made >= self.attempts {
            let context = format!("gave up after attempt {made}");
            return Err(error.with_kind(ErrorKind::Io).context(context).given_up());
        }
        // Any delay but zero has saturated after 128 doublings.
        let doubled = (1..made.min(128)).fold(self.first_delay, |delay, _| delay.saturating_mul(2));
        let delay = doubled.min(self.longest_delay);
        warning!("trying again in {} ms: {error}", delay.as_millis());
        timer()?.sleep(delay).await;
        Ok(())
    }
}

impl fmt::Debug for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry")
            .field("attempts", &self.attempts)
            .field("first_delay", &self.first_delay)
            .field("longest_delay", &self.longest_delay)
            .finish_non_exhaustive()
    }
}
