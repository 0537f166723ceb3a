//! Repeats the requests to one server until they succeed, or a deadline passes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::fault::{Fault, FaultKind, Outcome};
use crate::error::warning;

const FIRST_DELAY: Duration = Duration::from_millis(20);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// For how long a server that has never answered is tried, so that one lost packet ends no run.
const GRACE: Duration = Duration::from_millis(500);
/// A longer deadline is cut to this, so that no instant overflows.
const LONGEST_DEADLINE: Duration = Duration::from_secs(365 * 86_400);

/// What the requests to one server have in common.
pub(super) struct Site {
    /// The server's name in warnings.
    name: String,
    pub(super) deadline: Duration,
    /// Until it has answered, a failure to connect means that the address is wrong.
    has_answered: AtomicBool,
    /// The end of the wait that the server has asked for. It holds for every request.
    not_before: Mutex<Instant>,
}

impl Site {
    pub(super) fn new(name: impl Into<String>, deadline: Duration) -> Self {
        Self {
            name: name.into(),
            deadline: deadline.min(LONGEST_DEADLINE),
            has_answered: AtomicBool::new(false),
            not_before: Mutex::new(Instant::now()),
        }
    }

    fn not_before(&self) -> MutexGuard<'_, Instant> {
        (self.not_before.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    /// How long the server may send nothing.
    pub(super) fn silence(&self) -> Duration {
        (self.deadline / 2).clamp(Duration::from_secs(2), Duration::from_secs(30))
    }

    /// Waits for the next thing that the server sends, unless it stays silent.
    pub(super) async fn hear<T>(&self, reply: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        self.hear_within(self.silence(), reply).await
    }

    pub(super) async fn hear_within<T>(
        &self,
        limit: Duration,
        reply: impl Future<Output = Outcome<T>>,
    ) -> Outcome<T> {
        let heard = timeout(limit, reply).await.unwrap_or_else(|_| {
            let message = format!("the server sent nothing for {limit:?}");
            Err(Fault::new(FaultKind::Passing, message))
        });
        if !matches!(&heard, Err(fault) if fault.kind == FaultKind::Unreachable) {
            self.has_answered.store(true, Relaxed);
        }
        heard
    }

    /// Repeats `attempt`, which must look out for silence itself.
    pub(super) async fn persist<T, F>(&self, mut attempt: impl FnMut() -> F) -> Outcome<T>
    where
        F: Future<Output = Outcome<T>>,
    {
        let mut attempts = Attempts::begin(self).await;
        loop {
            match attempt().await {
                Ok(output) => return Ok(output),
                Err(fault) => attempts.failed(fault).await?,
            }
        }
    }

    /// Repeats a request whose reply is short.
    pub(super) async fn ask<T, F>(&self, mut request: impl FnMut() -> F) -> Outcome<T>
    where
        F: Future<Output = Outcome<T>>,
    {
        self.persist(|| self.hear(request())).await
    }

    async fn respect_wait(&self) {
        // The reply to another request may lengthen the wait meanwhile.
        loop {
            let not_before = *self.not_before();
            if not_before <= Instant::now() {
                return;
            }
            sleep_until(not_before).await;
        }
    }
}

/// The attempts at one request.
pub(super) struct Attempts<'a> {
    site: &'a Site,
    /// When the request began, or last brought bytes.
    since: Instant,
    delay: Duration,
}

impl<'a> Attempts<'a> {
    /// Returns once the first attempt may be made.
    pub(super) async fn begin(site: &'a Site) -> Self {
        site.respect_wait().await;
        Self {
            site,
            since: Instant::now(),
            delay: FIRST_DELAY,
        }
    }

    /// Starts the deadline again, because bytes have arrived.
    pub(super) fn progressed(&mut self) {
        (self.since, self.delay) = (Instant::now(), FIRST_DELAY);
    }

    /// Returns once the next attempt may be made, or returns the fault if there is to be none.
    pub(super) async fn failed(&mut self, fault: Fault) -> Outcome<()> {
        let (site, deadline) = (self.site, self.site.deadline);
        match fault.kind {
            FaultKind::Passing => {}
            FaultKind::Unreachable if site.has_answered.load(Relaxed) => {}
            FaultKind::Unreachable if self.since.elapsed() < GRACE.min(deadline) => {
                sleep(GRACE / 4).await;
                return Ok(());
            }
            _ => return Err(fault),
        }
        let (left, wait) = (
            deadline.saturating_sub(self.since.elapsed()),
            fault.wait.unwrap_or_default(),
        );
        if wait > left {
            return Err(fault.with(format_args!(
                "it asks for a wait of {wait:?}, past the {deadline:?} that `retry_for` allows"
            )));
        }
        if left.is_zero() {
            return Err(fault.with(format_args!(
                "gave up after the {deadline:?} that `retry_for` allows"
            )));
        }
        // It names no file, so that an outage is one warning and not one for each open file.
        warning!(
            "{}: {fault}; trying again for up to {deadline:?}",
            site.name
        );
        {
            let mut not_before = site.not_before();
            *not_before = (*not_before).max(Instant::now() + wait);
        }
        sleep(self.delay.min(left)).await;
        self.delay = LONGEST_DELAY.min(2 * self.delay);
        site.respect_wait().await;
        Ok(())
    }
}
