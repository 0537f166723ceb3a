//! Drives a future for each of a window's items.
//!
//! The futures have a thread apart from the window's driver, so they keep
//! moving while the upstream blocks.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use futures::StreamExt;
use futures_buffered::FuturesUnordered;
use pin_project::pin_project;

use super::budget::Charge;
use super::{Done, Job, Outlet, Work, runtime};
use crate::control::Permit;
use crate::error::{Result, guard};
use crate::park::Idle;
use crate::stage::{Event, Name, Scope, Tag, Valve};
use crate::stats::{Activity, Shift};
use crate::sync::{Mutex, remember, wake};

/// Makes the future for an item, and reads what it resolves to.
pub(crate) struct Launcher<In, F: Future, Out> {
    pub(crate) launch: Arc<dyn Fn(In) -> F + Send + Sync>,
    pub(crate) land: fn(F::Output) -> Result<Out>,
}

impl<In, F: Future, Out> Launcher<In, F, Out> {
    /// Starts on `item`. A panic, now or in any poll, becomes the result.
    pub(crate) fn start(&self, item: In) -> Result<Guarded<F, Out>> {
        let future = guard(|| Ok(Some((self.launch)(item))))?;
        let land = self.land;
        Ok(Guarded { future, land })
    }
}

impl<In, F: Future, Out> Clone for Launcher<In, F, Out> {
    fn clone(&self) -> Self {
        Self {
            launch: self.launch.clone(),
            land: self.land,
        }
    }
}

#[pin_project]
pub(crate) struct Guarded<F: Future, Out> {
    #[pin]
    future: Option<F>,
    land: fn(F::Output) -> Result<Out>,
}

impl<F: Future, Out> Future for Guarded<F, Out> {
    type Output = Result<Out>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<Out>> {
        let mut this = self.project();
        let future = this.future.as_mut().as_pin_mut();
        let future = future.expect("polled after completion");
        let polled = guard(|| Ok(future.poll(cx).map(this.land)));
        let result = ready!(polled.unwrap_or_else(|panic| Poll::Ready(Err(panic))));
        // Its destructor is user code too.
        Poll::Ready(guard(|| {
            this.future.set(None);
            result
        }))
    }
}

/// A future, with what the window needs to file its result.
#[pin_project]
struct Ticketed<F, P> {
    #[pin]
    future: F,
    stub: Option<(u64, Tag, P)>,
}

impl<F: Future, P> Future for Ticketed<F, P> {
    type Output = ((u64, Tag, P), F::Output);

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let output = ready!(this.future.poll(cx));
        Poll::Ready((this.stub.take().expect("polled after completion"), output))
    }
}

struct Inbox<In, P> {
    jobs: Vec<Job<In, P>>,
    pilot: Option<Waker>,
}

/// The driver's handle on the futures of one stage.
pub(crate) struct Flight<In, P>(Arc<Mutex<Inbox<In, P>>>);

impl<In: Send + 'static, P: Send + 'static> Flight<In, P> {
    pub(crate) fn start<F, Out>(
        name: &Name,
        launcher: &Launcher<In, F, Out>,
        outlet: Outlet<Out, P>,
        concurrency: usize,
        scope: &Scope,
    ) -> Result<Self>
    where
        F: Future + Send + 'static,
        Out: Send + 'static,
    {
        let inbox = Arc::new(Mutex::new(Inbox {
            jobs: Vec::new(),
            pilot: None,
        }));
        let pilot = Pilot {
            name: name.clone(),
            launcher: launcher.clone(),
            inbox: inbox.clone(),
            jobs: Vec::new(),
            airborne: FuturesUnordered::new(),
            concurrency,
            outlet,
        };
        runtime::spawn(name, Idle::Sleep, pilot.fly(scope.clone()))?;
        Ok(Self(inbox))
    }
}

impl<In: Send + 'static, Out, P: Send + 'static> Work<In, Out, P> for Flight<In, P> {
    fn submit(&mut self, job: Job<In, P>) -> Option<Done<Out, P>> {
        let mut inbox = self.0.lock();
        inbox.jobs.push(job);
        let pilot = inbox.pilot.take();
        drop(inbox);
        wake(pilot);
        None
    }
}

/// The window has been cancelled by now, which the pilot must notice.
impl<In, P> Drop for Flight<In, P> {
    fn drop(&mut self) {
        let pilot = self.0.lock().pilot.take();
        wake(pilot);
    }
}

struct Pilot<In, F: Future, Out, P> {
    name: Name,
    launcher: Launcher<In, F, Out>,
    inbox: Arc<Mutex<Inbox<In, P>>>,
    jobs: Vec<Job<In, P>>,
    airborne: FuturesUnordered<Ticketed<Guarded<F, Out>, P>>,
    concurrency: usize,
    outlet: Outlet<Out, P>,
}

impl<In, F: Future, Out, P> Pilot<In, F, Out, P> {
    async fn fly(mut self, scope: Scope) {
        let Scope {
            valve,
            meter,
            budget,
            ..
        } = scope;
        let (mut permit, mut shift) = (None, meter.shift(0.0));
        let poll = poll_fn(|cx| {
            let _books = (Activity::work(&meter), Charge::to(&budget));
            self.poll(cx, &valve, &mut permit, &mut shift)
        });
        poll.await;
    }

    /// `permit` is held for as long as any future is unfinished.
    fn poll<'a>(
        &mut self,
        cx: &mut Context<'_>,
        valve: &'a Valve,
        permit: &mut Option<Permit<'a>>,
        shift: &mut Shift<'_>,
    ) -> Poll<()> {
        let mut inbox = self.inbox.lock();
        remember(&mut inbox.pilot, cx.waker());
        if !inbox.jobs.is_empty()
            && let Poll::Ready(admitted) = valve.gate.poll_enter(cx)
        {
            std::mem::swap(&mut self.jobs, &mut inbox.jobs);
            *permit = Some(admitted);
        }
        drop(inbox);
        if valve.is_cancelled() {
            return Poll::Ready(());
        }
        let land = |(ticket, tag, position), result| {
            let event = Event::of(&self.name, tag, result);
            self.outlet.complete([Done::new(ticket, event, position)]);
        };
        let load = |futures: usize| futures as f64 / self.concurrency as f64;
        shift.set(load(self.airborne.len() + self.jobs.len()));
        for job in self.jobs.drain(..) {
            let stub = (job.ticket, job.tag, job.position);
            match self.launcher.start(job.item) {
                Ok(future) => self.airborne.push(Ticketed {
                    future,
                    stub: Some(stub),
                }),
                Err(panic) => land(stub, Err(panic)),
            }
        }
        while let Poll::Ready(Some((stub, result))) = self.airborne.poll_next_unpin(cx) {
            land(stub, result);
        }
        shift.set(load(self.airborne.len()));
        if self.airborne.is_empty() {
            *permit = None;
        }
        Poll::Pending
    }
}
