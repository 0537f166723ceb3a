//! The stage behind `flat_map` and `filter_map`, which expands each parent item into children.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::checkpoint::{Part, Position, Replayed, Replaying};
use crate::control::UNLIMITED;
use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, RunGate, Scope, Sealed, Stage, Tag,
    adaptor, replay_differs, replay_fell_short,
};
use crate::rng::Purpose;
use crate::stats::Role;

type Expand<T, I> = Arc<dyn Fn(T) -> I + Send + Sync>;

pub struct FlatMap<S: Stage, I> {
    upstream: S,
    name: Name,
    expand: Expand<S::Item, I>,
    notes_end: bool,
    /// Whether a parent may have several children.
    pub(crate) expands: bool,
}

impl<S: Stage, I> FlatMap<S, I> {
    pub(crate) fn new(upstream: S, expand: impl Fn(S::Item) -> I + Send + Sync + 'static) -> Self {
        Self {
            notes_end: !upstream.properties().changeable.is_empty(),
            expands: true,
            upstream,
            name: "flat_map".into(),
            expand: Arc::new(expand),
        }
    }
}

impl<S: Stage, I> Sealed for FlatMap<S, I> {}

impl<S: Stage, I: Iterator<Item: Send> + Send + 'static> Stage for FlatMap<S, I> {
    type Item = I::Item;
    /// How many children were emitted, and the upstream's position before their parent.
    type Position = Replayed<u64, S::Position>;
    type Run = FlatMapRun<Input<S>, I>;

    adaptor!();

    fn properties(&self) -> Properties {
        let upstream = self.upstream.properties().uneven("flat_map");
        let properties = upstream.then(Part::new("flat_map").replaying());
        match self.expands {
            true => properties.expanded(),
            false => properties,
        }
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        self.upstream.remaining(scope, &at.upstream).unknown()
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        scope.meter.describe(Role::Closure, 1);
        Ok(FlatMapRun {
            name: self.name.clone(),
            expand: self.expand.clone(),
            gate: scope.gate.clone(),
            upstream: scope
                .with_unknown_ratio()
                .open(&self.upstream, &at.upstream)?,
            notes_end: self.notes_end,
            family: None,
            position: at.clone(),
        })
    }
}

impl<S: Resume, I: Iterator<Item: Send> + Send + 'static> Resume for FlatMap<S, I> {}

pub struct FlatMapRun<R: Run, I> {
    upstream: R,
    name: Name,
    expand: Expand<R::Item, I>,
    gate: RunGate,
    notes_end: bool,
    family: Option<(Tag, I)>,
    /// A count above zero with no `family` means that the run was restored, and has yet to expand
    /// the parent again.
    position: Replayed<u64, R::Position>,
}

impl<R: Run, I: Iterator> FlatMapRun<R, I> {
    /// Expands a parent, and passes over the children that were emitted before a restore.
    fn begin(&mut self, tag: &Tag, parent: R::Item) -> Result<I> {
        if !self.position.own.accepts(tag.digest(0)) {
            return Err(replay_differs(&self.name));
        }
        self.position.own.set_digest(Some(tag.digest(0)));
        let mut children = tag.catch_panic(&self.name, || (self.expand)(parent))?;
        if let Some(last) = self.position.own.state.checked_sub(1)
            && tag
                .catch_panic(&self.name, || children.nth(last as usize))?
                .is_none()
        {
            return Err(replay_fell_short(&self.name));
        }
        Ok(children)
    }
}

impl<R: Run<Position: Position>, I: Iterator + Send + 'static> Run for FlatMapRun<R, I> {
    type Item = I::Item;
    type Position = Replayed<u64, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<I::Item>> {
        loop {
            if let Some((tag, children)) = &mut self.family {
                ready!(self.gate.poll_open(cx));
                match tag.catch_panic(&self.name, || children.next()) {
                    Ok(Some(child)) => {
                        let key = Purpose::Child.key(tag.key, self.position.own.state);
                        self.position.own.state += 1;
                        return Poll::Ready(Event::Item(tag.rekeyed(key), child));
                    }
                    Ok(None) => {
                        (self.family, self.position.own) = (None, Replaying::default());
                        self.upstream.save(&mut self.position.upstream);
                    }
                    Err(panic) => return Poll::Ready(Event::Error(panic)),
                }
            }
            let replaying = self.position.own.state > 0;
            match ready!(self.upstream.poll(cx, UNLIMITED)) {
                Event::Item(tag, parent) => match self.begin(&tag, parent) {
                    Ok(children) => self.family = Some((tag, children)),
                    Err(error) => return Poll::Ready(Event::Error(error)),
                },
                // This error was already reported before the checkpoint was taken.
                Event::Error(error) if replaying && error.is_skippable() => {}
                Event::Error(error) => return Poll::Ready(Event::Error(error)),
                Event::EpochEnd { .. } if replaying => {
                    return Poll::Ready(Event::Error(replay_fell_short(&self.name)));
                }
                Event::EpochEnd { last } => {
                    self.upstream.save(&mut self.position.upstream);
                    return Poll::Ready(Event::EpochEnd { last });
                }
            }
        }
    }

    fn save(&self, into: &mut Self::Position) {
        into.own.clone_from(&self.position.own);
        into.upstream.clone_from(&self.position.upstream);
        if self.notes_end {
            self.upstream.save(into.end_mut());
        }
    }
}
