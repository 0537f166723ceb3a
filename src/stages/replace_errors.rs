use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;

use super::tolerance::Tolerance;
use crate::checkpoint::{ErrorCount, Layer};
use crate::error::Result;
use crate::stage::{
    Event, Input, Name, Outline, Outlook, RandomAccess, Request, Resume, Run, Scope, Stage,
    Substitutes, Tag, Valve, adaptor,
};

pub struct ReplaceErrors<S> {
    upstream: S,
    name: Name,
    max: u64,
}

impl<S> ReplaceErrors<S> {
    pub(crate) fn new(upstream: S, max: u64) -> Self {
        let name = "replace_errors".into();
        Self {
            upstream,
            name,
            max,
        }
    }
}

impl<S: RandomAccess> Stage for ReplaceErrors<S> {
    type Item = S::Item;
    type Position = Layer<ErrorCount, S::Position>;
    type Run = ReplaceErrorsRun<Input<S>>;

    adaptor!();

    fn outline(&self) -> Outline {
        Outline {
            substitutes: true,
            ..self.upstream.outline()
        }
    }

    fn outlook(&self, scope: &Scope, at: &Self::Position) -> Outlook {
        self.upstream.outlook(scope, &at.upstream)
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        Ok(ReplaceErrorsRun {
            substitutes: self.upstream.substitutes(&scope),
            drawing: None,
            epoch: scope.epoch,
            valve: scope.valve.clone(),
            tolerance: Tolerance {
                meter: scope.meter.clone(),
                max: self.max,
                count: at.own,
            },
            upstream: scope.open(&self.upstream, &at.upstream)?,
        })
    }
}

impl<S: RandomAccess + Resume> Resume for ReplaceErrors<S> {}

type Drawing<T> = BoxFuture<'static, Result<(Tag, T)>>;

pub struct ReplaceErrorsRun<R: Run> {
    upstream: R,
    substitutes: Substitutes<R::Item>,
    /// The substitute on its way, and which attempt it is.
    drawing: Option<(Drawing<R::Item>, u64)>,
    epoch: u64,
    valve: Valve,
    tolerance: Tolerance,
}

impl<R: Run> Run for ReplaceErrorsRun<R> {
    type Item = R::Item;
    type Position = Layer<ErrorCount, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        loop {
            let (event, attempt) = match &mut self.drawing {
                None => (ready!(self.upstream.poll(cx, demand)), 0),
                Some((drawing, attempt)) => {
                    ready!(self.valve.poll_open(cx));
                    (ready!(drawing.as_mut().poll(cx)).into(), *attempt + 1)
                }
            };
            self.drawing = None;
            let Event::Error(error) = event else {
                self.epoch += u64::from(event.is_epoch_end());
                return Poll::Ready(event);
            };
            let (key, epoch) = (error.key(), self.epoch);
            if let Err(error) = self.tolerance.absorb(error) {
                return Poll::Ready(Event::Error(error));
            }
            self.drawing = Some((
                (self.substitutes)(Request {
                    key,
                    epoch,
                    attempt,
                }),
                attempt,
            ));
        }
    }

    /// A random-access upstream has a valid position after a bad sample too.
    fn save(&self, into: &mut Self::Position) {
        into.own = self.tolerance.count;
        self.upstream.save(&mut into.upstream);
    }
}
