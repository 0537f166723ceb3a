use std::task::{Context, Poll, ready};

use super::tolerance::Tolerance;
use crate::checkpoint::{ErrorCount, Layer};
use crate::error::Result;
use crate::stage::{Event, Input, Name, Outline, Outlook, Resume, Run, Scope, Stage, adaptor};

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

impl<S: Stage> Stage for SkipErrors<S> {
    type Item = S::Item;
    type Position = Layer<ErrorCount, S::Position>;
    type Run = SkipErrorsRun<Input<S>>;

    adaptor!();

    fn outline(&self) -> Outline {
        self.upstream.outline().uneven("skip_errors")
    }

    fn outlook(&self, scope: &Scope, at: &Self::Position) -> Outlook {
        self.upstream.outlook(scope, &at.upstream).unknown()
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        Ok(SkipErrorsRun {
            tolerance: Tolerance {
                meter: scope.meter.clone(),
                max: self.max,
                count: at.own,
            },
            upstream: scope.open(&self.upstream, &at.upstream)?,
        })
    }
}

impl<S: Resume> Resume for SkipErrors<S> {}

pub struct SkipErrorsRun<R> {
    upstream: R,
    tolerance: Tolerance,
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
                    if let Err(error) = self.tolerance.absorb(error) {
                        return Poll::Ready(Event::Error(error));
                    }
                }
                event => return Poll::Ready(event),
            }
        }
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.own = self.tolerance.count;
        self.upstream.save(&mut into.upstream);
    }
}
