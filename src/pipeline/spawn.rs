//! Running a whole pipeline in the background.

use std::fmt;
use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures::future::{AbortHandle, Abortable};
use futures::{FutureExt, Sink, SinkExt};

use super::Pipeline;
use super::fork::FORKED;
use crate::control::Controller;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::exec::runtime;
use crate::protocol::Stage;
use crate::sync::{self, Idle};
use crate::sync::{Mutex, Process, store_waker, wake};

/// # In the background
impl<S: Stage> Pipeline<S> {
    /// Sends every item to `sink`, on a thread of its own.
    ///
    /// An item is pulled only when the sink is ready for it. The sink is flushed
    /// whenever the pipeline keeps it waiting, and closed when the pipeline
    /// finishes, is drained or is stopped. A limit holds the task until it is resumed.
    /// For a tokio channel, use [`ChannelSink`](crate::ChannelSink).
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use futures::{StreamExt, channel::mpsc};
    ///
    /// # #[tokio::main] async fn main() -> feedrail::Result<()> {
    /// let (sender, receiver) = mpsc::channel(2);
    /// let task = (0..5).pipeline().par_map(|n| n * 2).spawn(sender);
    /// assert_eq!(receiver.collect::<Vec<i32>>().await, [0, 2, 4, 6, 8]);
    /// assert_eq!(task.await?.status(), Status::Finished);
    /// # Ok(()) }
    /// ```
    pub fn spawn<K>(mut self, sink: K) -> Task<S>
    where
        K: Sink<S::Item, Error: Into<BoxError>> + Send + 'static,
    {
        if self.settings.control.is_inherited() {
            self.leave_parent();
        }
        self.settings.control.claim();
        let (abort, registration) = AbortHandle::new_pair();
        let task = Task {
            controller: self.controller(),
            abort,
            owner: Process::current(),
            outcome: Arc::new(Outcome(Mutex::new(Progress::Running(None)))),
            failed: Arc::default(),
        };
        let (outcome, failed) = (task.outcome.clone(), task.failed.clone());
        let spawned = runtime::spawn("spawn", Idle::Sleep, async move {
            let sending = AssertUnwindSafe(self.send_to(sink)).catch_unwind();
            let result = match Abortable::new(sending, registration).await {
                Ok(Ok(sent)) => sent,
                Ok(Err(panic)) => Err(Error::from_panic(panic).context("sink")),
                Err(_) => Err(Error::new(
                    ErrorKind::Aborted,
                    "the pipeline's task was aborted",
                )),
            };
            outcome.settle(match result {
                Ok(()) => Ok(self),
                Err(error) => {
                    self.open_run = None;
                    *failed.lock() = (error.kind() != ErrorKind::Aborted).then_some(self);
                    Err(error)
                }
            });
        });
        if let Err(error) = spawned {
            task.outcome.settle(Err(error));
        }
        task
    }

    async fn send_to<K: Sink<S::Item, Error: Into<BoxError>>>(&mut self, sink: K) -> Result<()> {
        let refused = |cause: K::Error| Error::new(ErrorKind::Sink, cause).context("sink");
        let mut sink = pin!(sink.sink_map_err(refused));
        let control = self.settings.control.clone();
        let or_stopped = |polled: Poll<Result<()>>, cx: &mut Context<'_>| match polled {
            Poll::Pending => control.poll_stopped(cx).map(Ok),
            ready => ready,
        };
        loop {
            poll_fn(|cx| or_stopped(sink.as_mut().poll_ready(cx), cx)).await?;
            let next = poll_fn(|cx| match self.next().poll_unpin(cx) {
                Poll::Ready(next) => Poll::Ready(Ok(next)),
                Poll::Pending => match sink.as_mut().poll_flush(cx) {
                    Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
                    _ => Poll::Pending,
                },
            });
            let next: Option<Result<S::Item>> = next.await?;
            match next {
                Some(Ok(item)) => sink.as_mut().start_send(item)?,
                Some(Err(error)) => {
                    // Keep what was delivered. The pipeline's error is the one to report.
                    let _ = poll_fn(|cx| or_stopped(sink.as_mut().poll_flush(cx), cx)).await;
                    return Err(error);
                }
                None if self.status().is_over() => return sink.close().await,
                None => {
                    poll_fn(|cx| or_stopped(sink.as_mut().poll_flush(cx), cx)).await?;
                    self.controller().resumed().await;
                }
            }
        }
    }
}

/// A pipeline that runs in the background. See [`Pipeline::spawn`].
///
/// Awaiting it gives the pipeline back, for its status or a checkpoint, or else
/// the error that ended it. If the handle is dropped the pipeline runs on, and
/// an error is logged.
pub struct Task<S: Stage> {
    controller: Controller,
    abort: AbortHandle,
    /// A forked child has no thread that runs the task, and must not wait for its locks.
    owner: Process,
    outcome: Arc<Outcome<Pipeline<S>>>,
    failed: Arc<Mutex<Option<Pipeline<S>>>>,
}

struct Outcome<T>(Mutex<Progress<T>>);

enum Progress<T> {
    Running(Option<Waker>),
    Done(Option<Result<T>>),
}

impl<T> Outcome<T> {
    fn settle(&self, result: Result<T>) {
        let before = std::mem::replace(&mut *self.0.lock(), Progress::Done(Some(result)));
        if let Progress::Running(waker) = before {
            wake(waker);
        }
    }
}

impl<T> Drop for Outcome<T> {
    fn drop(&mut self) {
        if let Progress::Done(Some(Err(unseen))) = &*self.0.lock()
            && unseen.kind() != ErrorKind::Aborted
        {
            tracing::error!(target: "feedrail", "a background pipeline failed: {unseen}");
        }
    }
}

impl<S: Stage> Task<S> {
    /// The pipeline's controller. Its `stop` ends the task cleanly.
    pub fn controller(&self) -> Controller {
        self.controller.clone()
    }

    /// Whether the task has ended.
    pub fn is_done(&self) -> bool {
        self.owner.is_parent() || matches!(*self.outcome.0.lock(), Progress::Done(_))
    }

    /// Takes the result without waiting, if the task has ended. It can be taken once.
    pub fn try_result(&mut self) -> Option<Result<Pipeline<S>>> {
        if self.owner.is_parent() {
            return Some(Err(Error::config(FORKED)));
        }
        match &mut *self.outcome.0.lock() {
            Progress::Running(_) => None,
            Progress::Done(result) => result.take(),
        }
    }

    /// The pipeline of a task that has failed, for its checkpoint. Await `&mut task` first.
    ///
    /// If it was the sink that failed, the item that it refused counts as delivered.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// # #[tokio::main] async fn main() {
    /// let numbers = InMemory::new(vec!["1", "2", "x"]).pipeline().try_map(str::parse::<u8>);
    /// let mut task = numbers.spawn(futures::sink::drain());
    /// assert!((&mut task).await.is_err());
    /// assert_eq!(task.into_failed().unwrap().checkpoint().step(), 2);
    /// # }
    /// ```
    pub fn into_failed(self) -> Option<Pipeline<S>> {
        (!self.owner.is_parent()).then(|| self.failed.lock().take())?
    }

    /// Blocks the thread until the task has ended.
    pub fn blocking_wait(self) -> Result<Pipeline<S>> {
        sync::block_on(self)
    }

    /// Drops the pipeline and the sink, unflushed. The result is then
    /// [`Aborted`](ErrorKind::Aborted), unless the task had already ended.
    pub fn abort(&self) {
        if self.owner.is_parent() {
            return;
        }
        self.abort.abort();
        // An abort takes effect only between polls, so the pause makes a task that never waits
        // yield.
        self.controller.pause();
    }
}

impl<S: Stage> Future for Task<S> {
    type Output = Result<Pipeline<S>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if self.owner.is_parent() {
            return Poll::Ready(Err(Error::config(FORKED)));
        }
        match &mut *self.outcome.0.lock() {
            Progress::Running(waker) => {
                store_waker(waker, cx.waker());
                Poll::Pending
            }
            Progress::Done(result) => {
                let taken = || Err(Error::config("the task's result was already taken"));
                Poll::Ready(result.take().unwrap_or_else(taken))
            }
        }
    }
}

impl<S: Stage> fmt::Debug for Task<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("controller", &self.controller)
            .field("is_done", &self.is_done())
            .finish()
    }
}
