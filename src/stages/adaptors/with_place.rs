//! The stage behind `with_place`, which pairs each item with where it came from.

use std::task::{Context, Poll};

use futures::TryFutureExt;

use crate::error::{Place, Result};
use crate::protocol::{
    Event, Input, Name, Properties, RandomAccess, Resume, Run, Scope, Stage, Substitutes, Tag,
    adaptor,
};

pub struct WithPlace<S> {
    upstream: S,
    name: Name,
}

impl<S> WithPlace<S> {
    pub(crate) fn new(upstream: S) -> Self {
        let name = "with_place".into();
        Self { upstream, name }
    }
}

#[inline(always)]
fn pair<T>(tag: Tag, item: T) -> (Tag, (T, Place)) {
    let place = tag.place();
    (tag, (item, place))
}

impl<S: Stage> Stage for WithPlace<S> {
    type Item = (S::Item, Place);
    type Run = WithPlaceRun<Input<S>>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        scope.open(&self.upstream, at).map(WithPlaceRun)
    }
}

impl<S: Resume> Resume for WithPlace<S> {}

impl<S: RandomAccess> RandomAccess for WithPlace<S> {
    fn substitutes(&self, scope: &Scope) -> Substitutes<Self::Item> {
        let upstream = self.upstream.substitutes(scope);
        Box::new(move |request| Box::pin(upstream(request).map_ok(|(tag, item)| pair(tag, item))))
    }
}

pub struct WithPlaceRun<R>(R);

impl<R: Run> Run for WithPlaceRun<R> {
    type Item = (R::Item, Place);
    type Position = R::Position;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Self::Item>> {
        let polled = self.0.poll(cx, demand);
        polled.map(|event| event.and_then(|tag, item| Ok(pair(tag, item)).into()))
    }

    #[inline]
    fn save(&self, into: &mut R::Position) {
        self.0.save(into);
    }
}
