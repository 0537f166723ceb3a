//! Drives a future for each of a window's items.
//!
//! The futures have a thread apart from the window's driver, so they keep
//! moving while the upstream blocks.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use futures::StreamExt;
use futures::future::BoxFuture;
use futures_buffered::FuturesUnordered;
use pin_project::pin_project;

use crate::control::Permit;
use crate::error::{Result, catch_panic};
use crate::exec::busy::BusyTimer;
use crate::exec::retry::Retry;
use crate::exec::runtime::{self, Timer};
use crate::exec::window::{Done, Job, ResultSender, Weigh, Work};
use crate::protocol::{Event, Name, RunGate, Scope, Tag};
use crate::sync::Idle;
use crate::sync::{Mutex, store_waker, wake};

/// Makes the future for an item, and reads what it resolves to.
pub(crate) struct AsyncFn<In, F: Future, Out> {
    pub(crate) call: Arc<dyn Fn(In) -> F + Send + Sync>,
    pub(crate) finish: fn(F::Output) -> Result<Out>,
    pub(crate) weigh: Option<Weigh<Out>>,
}

impl<In, F: Future, Out> AsyncFn<In, F, Out> {
    /// Starts on `item`. A panic, now or in any poll, becomes the result.
    pub(crate) fn start(&self, item: In) -> Result<CatchPanic<F, Out>> {
        let future = catch_panic(|| Ok(Some((self.call)(item))))?;
        let finish = self.finish;
        Ok(CatchPanic { future, finish })
    }
}

impl<In, F, Out> AsyncFn<In, F, Out>
where
    In: Clone + Send + 'static,
    F: Future + Send + 'static,
    Out: Send + 'static,
{
    pub(crate) fn retrying(self, policy: Retry) -> AsyncFn<In, Retried<Out>, Out> {
        let (weigh, shared) = (self.weigh.clone(), Arc::new((self, policy)));
        let call = move |item: In| {
            let shared = shared.clone();
            let attempts = async move {
                let (function, policy) = &*shared;
                let attempt = move || {
                    let item = item.clone();
                    async move { function.start(item)?.await }
                };
                policy.run(Timer::ambient, attempt).await
            };
            Box::pin(attempts) as Retried<Out>
        };
        AsyncFn {
            call: Arc::new(call),
            finish: std::convert::identity,
            weigh,
        }
    }
}

/// All the attempts at one item.
pub(crate) type Retried<Out> = BoxFuture<'static, Result<Out>>;

impl<In, F: Future, Out> Clone for AsyncFn<In, F, Out> {
    fn clone(&self) -> Self {
        Self {
            call: self.call.clone(),
            finish: self.finish,
            weigh: self.weigh.clone(),
        }
    }
}

#[pin_project]
pub(crate) struct CatchPanic<F: Future, Out> {
    #[pin]
    future: Option<F>,
    finish: fn(F::Output) -> Result<Out>,
}

impl<F: Future, Out> Future for CatchPanic<F, Out> {
    type Output = Result<Out>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<Out>> {
        let mut this = self.project();
        let future = this.future.as_mut().as_pin_mut();
        let future = future.expect("polled after completion");
        let polled = catch_panic(|| Ok(future.poll(cx).map(this.finish)));
        let result = ready!(polled.unwrap_or_else(|panic| Poll::Ready(Err(panic))));
        // Its destructor is user code too.
        Poll::Ready(catch_panic(|| {
            this.future.set(None);
            result
        }))
    }
}

/// A future, with what the window needs to put its result in the right slot.
#[pin_project]
struct JobFuture<F, P> {
    #[pin]
    future: F,
    label: Option<(u64, Tag, P)>,
}

impl<F: Future, P> Future for JobFuture<F, P> {
    type Output = ((u64, Tag, P), F::Output);

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let output = ready!(this.future.poll(cx));
        Poll::Ready((this.label.take().expect("polled after completion"), output))
    }
}

struct Inbox<In, P> {
    jobs: Vec<Job<In, P>>,
    driver: Option<Waker>,
}

/// The window driver's handle on the futures of one stage.
pub(crate) struct AsyncMap<In, P>(Arc<Mutex<Inbox<In, P>>>);

impl<In: Send + 'static, P: Send + 'static> AsyncMap<In, P> {
    pub(crate) fn start<F, Out>(
        name: &Name,
        function: &AsyncFn<In, F, Out>,
        results: ResultSender<Out, P>,
        concurrency: usize,
        scope: &Scope,
    ) -> Result<Self>
    where
        F: Future + Send + 'static,
        Out: Send + 'static,
    {
        let inbox = Arc::new(Mutex::new(Inbox {
            jobs: Vec::new(),
            driver: None,
        }));
        let driver = FutureDriver {
            name: name.clone(),
            function: function.clone(),
            inbox: inbox.clone(),
            jobs: Vec::new(),
            unfinished: FuturesUnordered::new(),
            finished: Vec::new(),
            concurrency,
            busy: 0,
            moves_by_itself: !scope.threads.are_forbidden(),
            timer: BusyTimer::new(scope),
            results,
        };
        let task: BoxFuture<'static, ()> = Box::pin(driver.run(scope.gate.clone()));
        match scope.threads.executor(|threads| &threads.futures) {
            Some(executor) => executor.spawn(task),
            None => runtime::spawn(name, Idle::Sleep, task)?,
        }
        Ok(Self(inbox))
    }
}

impl<In: Send + 'static, Out, P: Send + 'static> Work<In, Out, P> for AsyncMap<In, P> {
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>> {
        let mut inbox = self.0.lock();
        inbox.jobs.push(job);
        let driver = inbox.driver.take();
        drop(inbox);
        wake(driver);
        None
    }
}

/// The window has been cancelled by now, which the `FutureDriver` must notice.
impl<In, P> Drop for AsyncMap<In, P> {
    fn drop(&mut self) {
        let driver = self.0.lock().driver.take();
        wake(driver);
    }
}

struct FutureDriver<In, F: Future, Out, P> {
    name: Name,
    function: AsyncFn<In, F, Out>,
    inbox: Arc<Mutex<Inbox<In, P>>>,
    jobs: Vec<Job<In, P>>,
    unfinished: FuturesUnordered<JobFuture<CatchPanic<F, Out>, P>>,
    /// Holds each result while it is handed over.
    finished: Vec<Done<Out, P>>,
    concurrency: usize,
    /// How many futures `timer` counts as busy.
    busy: usize,
    /// If not, futures stand still between the consumer's polls, and `quiet` cannot wait for them.
    moves_by_itself: bool,
    timer: BusyTimer,
    results: ResultSender<Out, P>,
}

impl<In, F: Future, Out: 'static, P: 'static> FutureDriver<In, F, Out, P> {
    async fn run(mut self, gate: RunGate) {
        let (mut permit, timer) = (None, self.timer.clone());
        let poll = poll_fn(|cx| {
            let _trace = timer.trace();
            self.poll(cx, &gate, &mut permit)
        });
        poll.await;
        self.set_unfinished(0);
    }

    /// Each unfinished future counts as a busy worker.
    fn set_unfinished(&mut self, futures: usize) {
        let change = futures as f64 - std::mem::replace(&mut self.busy, futures) as f64;
        self.timer.add_load(change / self.concurrency as f64);
    }

    /// `permit` is held for as long as any future is unfinished.
    fn poll<'a>(
        &mut self,
        cx: &mut Context<'_>,
        gate: &'a RunGate,
        permit: &mut Option<Permit<'a>>,
    ) -> Poll<()> {
        let mut inbox = self.inbox.lock();
        store_waker(&mut inbox.driver, cx.waker());
        if !inbox.jobs.is_empty()
            && let Poll::Ready(admitted) = gate.pause.poll_enter(cx)
        {
            std::mem::swap(&mut self.jobs, &mut inbox.jobs);
            *permit = Some(admitted);
        }
        drop(inbox);
        if gate.is_cancelled() {
            return Poll::Ready(());
        }
        self.set_unfinished(self.unfinished.len() + self.jobs.len());
        let mut finish = |(ticket, tag, position), result| {
            let event = Event::of(&self.name, tag, result);
            let done = Done::new(ticket, event, position);
            (self.finished).push(done.weighed(&self.name, self.function.weigh.as_ref()));
            self.results.complete(&mut self.finished);
        };
        for job in self.jobs.drain(..) {
            let label = (job.ticket, job.tag, job.position);
            match self.function.start(job.item) {
                Ok(future) => self.unfinished.push(JobFuture {
                    future,
                    label: Some(label),
                }),
                Err(panic) => finish(label, Err(panic)),
            }
        }
        while let Poll::Ready(Some((label, result))) = self.unfinished.poll_next_unpin(cx) {
            finish(label, result);
        }
        self.set_unfinished(self.unfinished.len());
        if self.unfinished.is_empty() || !self.moves_by_itself {
            *permit = None;
        }
        Poll::Pending
    }
}
