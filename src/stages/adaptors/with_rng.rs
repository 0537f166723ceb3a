//! The stage behind `with_rng`, which pairs each item with a generator seeded from its key.

use std::task::{Context, Poll};

use futures::TryFutureExt;

use crate::checkpoint::Part;
use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, RandomAccess, Resume, Run, Scope, Sealed, Stage, Substitutes,
    Tag, adaptor,
};
use crate::rng::{Purpose, Rng};

pub struct WithRng<S> {
    upstream: S,
    name: Name,
    /// Which of the pipeline's random stages this is. Only a run has it, as a restore may change it.
    ordinal: u64,
}

impl<S: Stage> WithRng<S> {
    pub(crate) fn new(upstream: S) -> Self {
        Self {
            ordinal: 0,
            name: "with_rng".into(),
            upstream,
        }
    }
}

fn describe(upstream: Properties) -> Properties {
    upstream.then_random(Part::new("with_rng").with("algorithm", 1))
}

fn ordinal_after(upstream: Properties) -> u64 {
    upstream.random_stages
}

#[inline]
fn pair<T>(ordinal: u64, tag: Tag, item: T) -> (Tag, (T, Rng)) {
    let rng = Rng::new(Purpose::Stage.key(tag.key, ordinal));
    (tag, (item, rng))
}

impl<S> Sealed for WithRng<S> {}

impl<S: Stage> Stage for WithRng<S> {
    type Item = (S::Item, Rng);
    type Run = WithRng<Input<S>>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        describe(self.upstream.properties())
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        Ok(WithRng {
            ordinal: ordinal_after(self.upstream.properties()),
            name: self.name.clone(),
            upstream: scope.open(&self.upstream, at)?,
        })
    }
}

impl<S: Resume> Resume for WithRng<S> {}

impl<S: RandomAccess> RandomAccess for WithRng<S> {
    fn substitutes(&self, scope: &Scope) -> Substitutes<Self::Item> {
        let upstream = self.upstream.substitutes(scope);
        let ordinal = ordinal_after(self.upstream.properties());
        Box::new(move |request| {
            Box::pin(upstream(request).map_ok(move |(tag, item)| pair(ordinal, tag, item)))
        })
    }
}

impl<R: Run> Run for WithRng<R> {
    type Item = (R::Item, Rng);
    type Position = R::Position;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Self::Item>> {
        let polled = self.upstream.poll(cx, demand);
        polled.map(|event| event.and_then(|tag, item| Ok(pair(self.ordinal, tag, item)).into()))
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.upstream.save(into);
    }
}
