//! The stage behind `map_with_state` and `filter_with_state`: a closure whose state is a part of
//! the position.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::checkpoint::{Layer, OwnState, Part};
use crate::control::UNLIMITED;
use crate::error::{Result, catch_panic};
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage, named,
};
use crate::stats::Role;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StateKind {
    Map,
    /// The closure may give `None`.
    Filter,
}

impl StateKind {
    fn name(self) -> &'static str {
        match self {
            Self::Map => "map_with_state",
            Self::Filter => "filter_with_state",
        }
    }
}

type Apply<State, In, Out> = Arc<dyn Fn(&mut State, In) -> Option<Out> + Send + Sync>;

/// This type is both the stage, when `S` is a stage, and its run, when `S` is a run.
pub struct WithState<S, State, In, Out> {
    upstream: S,
    name: Name,
    kind: StateKind,
    /// In a stage, this is the first state.
    state: State,
    apply: Apply<State, In, Out>,
}

impl<S, State, In, Out> WithState<S, State, In, Out> {
    pub(crate) fn new(
        upstream: S,
        kind: StateKind,
        state: State,
        apply: impl Fn(&mut State, In) -> Option<Out> + Send + Sync + 'static,
    ) -> Self {
        Self {
            upstream,
            name: kind.name().into(),
            kind,
            state,
            apply: Arc::new(apply),
        }
    }
}

impl<S, State, In, Out> Sealed for WithState<S, State, In, Out> {}

impl<S: Stage, State: OwnState, Out: Send + 'static> Stage for WithState<S, State, S::Item, Out> {
    type Item = Out;
    type Position = Layer<State, S::Position>;
    type Run = WithState<Input<S>, State, S::Item, Out>;

    named!();

    fn properties(&self) -> Properties {
        let (properties, name) = (self.upstream.properties(), self.kind.name());
        match self.kind {
            StateKind::Map => properties.then_private(Part::new(name)),
            StateKind::Filter => properties.uneven(name).then_private(Part::new(name)),
        }
    }

    fn start_position(&self) -> Self::Position {
        Layer {
            own: self.state.clone(),
            upstream: self.upstream.start_position(),
        }
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        let remaining = self.upstream.remaining(scope, &at.upstream);
        remaining.known_if(self.kind != StateKind::Filter)
    }

    fn open(&self, mut scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        // A closure with state cannot move into a `par_map`, so it must not get that advice.
        scope.meter.describe(Role::Inline, 1);
        if self.kind == StateKind::Filter {
            scope = scope.with_unknown_ratio();
        }
        Ok(WithState {
            upstream: scope.open(&self.upstream, &at.upstream)?,
            name: self.name.clone(),
            kind: self.kind,
            state: at.own.clone(),
            apply: self.apply.clone(),
        })
    }
}

impl<S: Resume, State: OwnState, Out: Send + 'static> Resume for WithState<S, State, S::Item, Out> {}

impl<R: Run, State: OwnState, Out: 'static> Run for WithState<R, State, R::Item, Out> {
    type Item = Out;
    type Position = Layer<State, R::Position>;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Out>> {
        let demand = match self.kind {
            StateKind::Filter => UNLIMITED,
            StateKind::Map => demand,
        };
        loop {
            return Poll::Ready(match ready!(self.upstream.poll(cx, demand)) {
                Event::Item(tag, item) => {
                    match tag.attach(
                        &self.name,
                        catch_panic(|| Ok((self.apply)(&mut self.state, item))),
                    ) {
                        Ok((tag, Some(item))) => Event::Item(tag, item),
                        Ok((_, None)) => continue,
                        Err(panic) => Event::Error(panic),
                    }
                }
                Event::Error(error) => Event::Error(error),
                Event::EpochEnd { last } => Event::EpochEnd { last },
            });
        }
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.own.clone_from(&self.state);
        self.upstream.save(&mut into.upstream);
    }
}
