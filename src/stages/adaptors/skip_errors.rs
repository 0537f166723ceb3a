//! The stage behind `skip_errors`, which drops bad samples up to a limit.

use std::task::{Context, Poll, ready};

use super::error_limit::ErrorLimit;
use crate::checkpoint::{ErrorCount, Layer};
use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage, adaptor,
};

pub struct SkipErrors<S> {
    upstream: S,
    name: Name,
    max: u64,
}

impl<S> SkipErrors<S> {
    pub(crate) fn new(upstream: S, max: u64) -> Self {
        let name = "skip_errors".into();
        Self {
            upstream,
            name,
            max,
        }
    }
}

impl<S> Sealed for SkipErrors<S> {}

impl<S: Stage> Stage for SkipErrors<S> {
    type Item = S::Item;
    type Position = Layer<ErrorCount, S::Position>;
    type Run = SkipErrorsRun<Input<S>>;

    adaptor!();

    fn properties(&self) -> Properties {
        Properties {
            skips_errors: true,
            ..self.upstream.properties().uneven("skip_errors")
        }
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        self.upstream.remaining(scope, &at.upstream).unknown()
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        Ok(SkipErrorsRun {
            error_limit: ErrorLimit {
                meter: scope.meter.clone(),
                max: self.max,
                count: at.own,
            },
            upstream: scope.shifted().open(&self.upstream, &at.upstream)?,
        })
    }
}

impl<S: Resume> Resume for SkipErrors<S> {}

pub struct SkipErrorsRun<R> {
    upstream: R,
    error_limit: ErrorLimit,
}

impl<R: Run> Run for SkipErrorsRun<R> {
    type Item = R::Item;
    type Position = Layer<ErrorCount, R::Position>;

    /// Demand stays exact: after each skip, the same number is asked for again.
    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        loop {
            match ready!(self.upstream.poll(cx, demand)) {
                Event::Error(error) => {
                    if let Err(error) = self.error_limit.absorb(error) {
                        return Poll::Ready(Event::Error(error));
                    }
                }
                event => return Poll::Ready(event),
            }
        }
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.own = self.error_limit.count;
        self.upstream.save(&mut into.upstream);
    }
}
