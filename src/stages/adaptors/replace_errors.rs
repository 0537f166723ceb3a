//! The stage behind `replace_errors`, which draws a substitute for each bad sample.

use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;

use super::error_limit::ErrorLimit;
use crate::checkpoint::{ErrorCount, Layer};
use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, RandomAccess, Remaining, Request, Resume, Run, RunGate, Scope,
    Sealed, Stage, Substitutes, Tag, adaptor,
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

impl<S> Sealed for ReplaceErrors<S> {}

impl<S: RandomAccess> Stage for ReplaceErrors<S> {
    type Item = S::Item;
    type Position = Layer<ErrorCount, S::Position>;
    type Run = ReplaceErrorsRun<Input<S>>;

    adaptor!();

    fn properties(&self) -> Properties {
        Properties {
            substitutes: true,
            // A replay would draw other substitutes from a longer data set.
            ..(self.upstream.properties())
                .ruling_out_changes("`replace_errors`")
                .parted_if(true, "replace_errors")
        }
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        self.upstream.remaining(scope, &at.upstream)
    }

    fn advance(&self, scope: &Scope, at: &mut Self::Position, items: u64) -> bool {
        self.upstream.advance(scope, &mut at.upstream, items)
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        Ok(ReplaceErrorsRun {
            substitutes: self.upstream.substitutes(&scope),
            drawing: None,
            epoch: scope.epoch,
            gate: scope.gate.clone(),
            error_limit: ErrorLimit {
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
    gate: RunGate,
    error_limit: ErrorLimit,
}

impl<R: Run> Run for ReplaceErrorsRun<R> {
    type Item = R::Item;
    type Position = Layer<ErrorCount, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        loop {
            let (event, attempt) = match &mut self.drawing {
                None => (ready!(self.upstream.poll(cx, demand)), 0),
                Some((drawing, attempt)) => {
                    ready!(self.gate.poll_open(cx));
                    (ready!(drawing.as_mut().poll(cx)).into(), *attempt + 1)
                }
            };
            self.drawing = None;
            let Event::Error(error) = event else {
                self.epoch += u64::from(event.is_epoch_end());
                return Poll::Ready(event);
            };
            let (key, epoch) = (error.key(), self.epoch);
            if let Err(error) = self.error_limit.absorb(error) {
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
        into.own = self.error_limit.count;
        self.upstream.save(&mut into.upstream);
    }
}
