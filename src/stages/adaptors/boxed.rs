//! Erases the type of a chain of stages.

use std::any::Any;
use std::any::TypeId;
use std::marker::PhantomData;
use std::task::{Context, Poll};

use crate::checkpoint::{Encoded, Position, Record};
use crate::error::Result;
use crate::protocol::{
    Event, Exact, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage,
};
use crate::stats::Queue;

type BoxRun<T> = Box<dyn Run<Item = T, Position = AnyPosition>>;

pub struct Boxed<T, Timing> {
    inner: Box<dyn Stage<Item = T, Position = AnyPosition, Run = BoxRun<T>>>,
    timing: PhantomData<fn() -> Timing>,
}

impl<T, Timing> Boxed<T, Timing> {
    pub(crate) fn new(stage: impl Stage<Item = T>) -> Self {
        Self {
            inner: Box::new(Erased(stage)),
            timing: PhantomData,
        }
    }
}

impl<T, Timing> Sealed for Boxed<T, Timing> {}

impl<T: Send + 'static, Timing: 'static> Stage for Boxed<T, Timing> {
    type Item = T;
    type Position = AnyPosition;
    type Run = BoxRun<T>;

    fn name(&self) -> &Name {
        self.inner.name()
    }

    fn rename(&mut self, name: Name) {
        self.inner.rename(name);
    }

    fn properties(&self) -> Properties {
        let mut properties = self.inner.properties();
        properties.is_unsaved |= TypeId::of::<Timing>() != TypeId::of::<Exact>();
        properties
    }

    fn start_position(&self) -> AnyPosition {
        self.inner.start_position()
    }

    fn remaining(&self, scope: &Scope, at: &AnyPosition) -> Remaining {
        self.inner.remaining(scope, at)
    }

    fn advance(&self, scope: &Scope, at: &mut AnyPosition, items: u64) -> bool {
        self.inner.advance(scope, at, items)
    }

    fn open(&self, scope: Scope, at: &AnyPosition) -> Result<BoxRun<T>> {
        self.inner.open(scope, at)
    }
}

impl<T: Send + 'static> Resume for Boxed<T, Exact> {}

/// A stage or a run, seen through [`AnyPosition`].
struct Erased<S>(S);

impl<S> Sealed for Erased<S> {}

impl<S: Stage> Stage for Erased<S> {
    type Item = S::Item;
    type Position = AnyPosition;
    type Run = BoxRun<S::Item>;

    fn name(&self) -> &Name {
        self.0.name()
    }

    fn rename(&mut self, name: Name) {
        self.0.rename(name);
    }

    fn properties(&self) -> Properties {
        self.0.properties()
    }

    fn start_position(&self) -> AnyPosition {
        AnyPosition::new(self.0.start_position())
    }

    fn remaining(&self, scope: &Scope, at: &AnyPosition) -> Remaining {
        self.0.remaining(scope, at.get())
    }

    fn advance(&self, scope: &Scope, at: &mut AnyPosition, items: u64) -> bool {
        self.0.advance(scope, at.get_mut(), items)
    }

    fn open(&self, scope: Scope, at: &AnyPosition) -> Result<Self::Run> {
        Ok(Box::new(Erased(self.0.open(scope, at.get())?)))
    }
}

impl<R: Run> Run for Erased<R> {
    type Item = R::Item;
    type Position = AnyPosition;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        self.0.poll(cx, demand)
    }

    fn save(&self, into: &mut AnyPosition) {
        self.0.save(into.get_mut());
    }

    fn recycle(&mut self, item: R::Item) {
        self.0.recycle(item);
    }

    fn queue(&self) -> Option<Queue> {
        self.0.queue()
    }
}

impl<T: 'static> Run for BoxRun<T> {
    type Item = T;
    type Position = AnyPosition;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<T>> {
        (**self).poll(cx, demand)
    }

    fn save(&self, into: &mut AnyPosition) {
        (**self).save(into);
    }

    fn recycle(&mut self, item: T) {
        (**self).recycle(item);
    }

    fn queue(&self) -> Option<Queue> {
        (**self).queue()
    }
}

/// The position of a boxed stage. Each one derives from that stage's `start_position`, so the type
/// inside is always the one that the stage expects.
pub struct AnyPosition(Box<dyn DynPosition>);

trait DynPosition: Encoded + Any + Send + Sync {
    fn duplicate(&self) -> AnyPosition;
    fn copy_to(&self, other: &mut AnyPosition);
}

impl<P: Position> DynPosition for P {
    fn duplicate(&self) -> AnyPosition {
        AnyPosition::new(self.clone())
    }

    fn copy_to(&self, other: &mut AnyPosition) {
        match (&mut *other.0 as &mut dyn Any).downcast_mut::<P>() {
            Some(same_type) => same_type.clone_from(self),
            None => *other = self.duplicate(),
        }
    }
}

impl AnyPosition {
    const FOREIGN: &str = "a position never leaves the stage that made it";

    pub(crate) fn new(position: impl Position) -> Self {
        Self(Box::new(position))
    }

    fn get<P: 'static>(&self) -> &P {
        (&*self.0 as &dyn Any).downcast_ref().expect(Self::FOREIGN)
    }

    fn get_mut<P: 'static>(&mut self) -> &mut P {
        (&mut *self.0 as &mut dyn Any)
            .downcast_mut()
            .expect(Self::FOREIGN)
    }
}

impl Clone for AnyPosition {
    fn clone(&self) -> Self {
        self.0.duplicate()
    }

    fn clone_from(&mut self, source: &Self) {
        source.0.copy_to(self);
    }
}

impl Position for AnyPosition {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        self.0.encode_to(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        self.0.decode_from(record)
    }
}
