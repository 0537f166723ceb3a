//! The crate's own tokio runtime, which drives timers and sockets for background stages.
//!
//! No stage runs *on* it. Each has a thread of its own, which enters the runtime's context, so a
//! stage that blocks holds up neither the others nor the trainer.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::runtime::{Builder, EnterGuard, Handle, Runtime};
use tokio::time::Sleep;

use super::machine::cores;
use super::pool::spawn_named;
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::Scope;
use crate::sync::PerProcess;
use crate::sync::{self, Idle};

pub(crate) fn handle() -> Result<&'static Handle> {
    static RUNTIME: PerProcess<io::Result<Runtime>> = PerProcess::new();
    let build = || {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(cores().div_ceil(4).min(4));
        builder.thread_name("feedrail-io").enable_all().build()
    };
    match RUNTIME.get_or_init(build) {
        Ok(runtime) => Ok(runtime.handle()),
        Err(cause) => Err(cannot_start(cause)),
    }
}

/// Lets code on this thread use our timers and sockets, until the guard is dropped.
///
/// If the runtime cannot start, this does nothing, and the stage that needs it reports why.
pub(super) fn enter() -> Option<EnterGuard<'static>> {
    // Loom runs all its threads on one real thread, where the guards would not nest.
    if cfg!(all(test, loom)) {
        return None;
    }
    handle().ok().map(Handle::enter)
}

fn cannot_start(cause: &io::Error) -> Error {
    Error::new(
        ErrorKind::Io,
        format!("cannot start a background thread: {cause}"),
    )
}

/// Runs `task` to its end on a thread of its own.
pub(crate) fn spawn(
    name: &str,
    idle: Idle,
    task: impl Future<Output = ()> + Send + 'static,
) -> Result<()> {
    let handle = handle()?;
    let spawned = spawn_named(format!("feedrail-{}", name.replace('\0', "")), move || {
        let _runtime = handle.enter();
        sync::block_on_with(task, idle);
    });
    spawned.map_err(|cause| cannot_start(&cause))
}

/// Runs `task` on a new thread, and cancels it if the returned future is dropped.
pub(crate) async fn detach<T: Send + 'static>(
    task: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (remote, result) = task.remote_handle();
    spawn("task", Idle::Sleep, remote)?;
    result.await
}

/// Runs `task` on this thread, in the context of the crate's runtime.
pub(crate) fn block_on<F: Future>(task: F) -> F::Output {
    let _runtime = enter();
    sync::block_on(task)
}

/// A reusable timer.
#[derive(Debug)]
pub(crate) struct Timer {
    sleep: Pin<Box<Sleep>>,
    /// It is on the clock of the runtime that polls it, which a test may have paused.
    is_ambient: bool,
}

impl Timer {
    /// Longer waits are cut to this, so that no deadline overflows.
    const FOREVER: Duration = Duration::from_secs(30 * 365 * 86_400);

    /// A timer on the real clock, whatever runtime polls it.
    pub(crate) fn new() -> Result<Self> {
        let _runtime = handle()?.enter();
        Ok(Self::on_current_runtime(false))
    }

    /// A timer of the runtime that this thread is in or, if there is none, on the real clock.
    pub(crate) fn ambient() -> Result<Self> {
        match Handle::try_current() {
            Ok(_) => Ok(Self::on_current_runtime(true)),
            Err(_) => Self::new(),
        }
    }

    /// A timer for a stage.
    pub(crate) fn of(scope: &Scope) -> Result<Self> {
        Self::maker(scope)()
    }

    /// Makes a stage's timers. Only a pipeline without threads follows its caller's clock.
    pub(crate) fn maker(scope: &Scope) -> fn() -> Result<Self> {
        match scope.threads.are_forbidden() {
            true => Self::ambient,
            false => Self::new,
        }
    }

    fn on_current_runtime(is_ambient: bool) -> Self {
        let sleep = Box::pin(tokio::time::sleep(Duration::ZERO));
        Self { sleep, is_ambient }
    }

    pub(crate) fn now(&self) -> Instant {
        match self.is_ambient {
            true => tokio::time::Instant::now().into_std(),
            false => Instant::now(),
        }
    }

    pub(crate) fn set(&mut self, delay: Duration) {
        let deadline = self.now() + delay.min(Self::FOREVER);
        self.sleep.as_mut().reset(deadline.into());
    }

    pub(crate) async fn sleep(mut self, delay: Duration) {
        self.set(delay);
        poll_fn(|cx| self.poll(cx)).await;
    }

    /// It ignores the caller's cooperative budget, which the pipeline as a whole looks after.
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        tokio::task::unconstrained(self.sleep.as_mut()).poll_unpin(cx)
    }
}
