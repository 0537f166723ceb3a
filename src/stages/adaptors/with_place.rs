//! The stage behind `with_place` and `with_places`, which pair each item with where it came from.

use std::marker::PhantomData;
use std::task::{Context, Poll};

use futures::TryFutureExt;

use crate::error::{Place, Result};
use crate::protocol::{
    Event, Input, Name, Properties, RandomAccess, Resume, Run, Scope, Sealed, Stage, Substitutes,
    Tag, adaptor,
};

/// One place, or all of them.
pub trait Places: Send + 'static {
    const ARE_ALL: bool;

    fn of(tag: &Tag) -> Self;
}

impl Places for Place {
    const ARE_ALL: bool = false;

    #[inline(always)]
    fn of(tag: &Tag) -> Self {
        tag.place()
    }
}

impl Places for Vec<Place> {
    const ARE_ALL: bool = true;

    fn of(tag: &Tag) -> Self {
        let mut places = Vec::new();
        tag.list_places(&mut places);
        places
    }
}

pub struct WithPlace<S, P = Place> {
    upstream: S,
    name: Name,
    places: PhantomData<fn() -> P>,
}

impl<S, P: Places> WithPlace<S, P> {
    pub(crate) fn new(upstream: S) -> Self {
        let name = if P::ARE_ALL {
            "with_places"
        } else {
            "with_place"
        };
        Self {
            upstream,
            name: name.into(),
            places: PhantomData,
        }
    }
}

#[inline(always)]
fn pair<T, P: Places>(tag: Tag, item: T) -> (Tag, (T, P)) {
    let place = P::of(&tag);
    (tag, (item, place))
}

impl<S, P> Sealed for WithPlace<S, P> {}

impl<S: Stage, P: Places> Stage for WithPlace<S, P> {
    type Item = (S::Item, P);
    type Run = WithPlaceRun<Input<S>, P>;

    adaptor!(one_to_one);

    fn properties(&self) -> Properties {
        self.upstream.properties()
    }

    fn open(&self, scope: Scope, at: &S::Position) -> Result<Self::Run> {
        if P::ARE_ALL {
            scope.ask_for_documents();
        }
        Ok(WithPlaceRun(scope.open(&self.upstream, at)?, self.places))
    }
}

impl<S: Resume, P: Places> Resume for WithPlace<S, P> {}

impl<S: RandomAccess, P: Places> RandomAccess for WithPlace<S, P> {
    fn substitutes(&self, scope: &Scope) -> Substitutes<Self::Item> {
        let upstream = self.upstream.substitutes(scope);
        Box::new(move |request| Box::pin(upstream(request).map_ok(|(tag, item)| pair(tag, item))))
    }
}

pub struct WithPlaceRun<R, P>(R, PhantomData<fn() -> P>);

impl<R: Run, P: Places> Run for WithPlaceRun<R, P> {
    type Item = (R::Item, P);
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
