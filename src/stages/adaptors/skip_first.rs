//! The stage behind `skip_first`, which leaves out a number of items at the start.
//!
//! It hides the ends of the epochs that it skips. Passing them on would give empty epochs, which
//! an endless pipeline takes for a source with nothing in it.

use std::task::{Context, Poll, ready};

use crate::checkpoint::{Layer, Part};
use crate::error::{Error, Result};
use crate::protocol::{
    EmptyPassGuard, Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Sealed, Stage,
    adaptor,
};

pub struct SkipFirst<S> {
    upstream: S,
    name: Name,
    count: u64,
    /// The program knows that later epochs give the skipped items.
    pub(crate) is_only_once: bool,
}

/// Where the upstream is opened, and what is left to skip from there by reading.
struct Start<P> {
    scope: Scope,
    position: P,
    hidden_epochs: u64,
    to_read: Option<u64>,
}

impl<S: Stage> SkipFirst<S> {
    pub(crate) fn new(upstream: S, count: u64) -> Self {
        Self {
            upstream,
            name: "skip_first".into(),
            count,
            is_only_once: false,
        }
    }

    /// Fails if this looks like a way to hold items out, and another epoch would give them.
    fn check_held_out(&self, scope: &Scope) -> Result<()> {
        let (inside, start) = (
            scope.clone().shifted().counted(),
            self.upstream.start_position(),
        );
        let whole = self.upstream.remaining(&inside, &start);
        if self.count == 0 || whole.in_epoch().is_some_and(|len| self.count >= len) {
            return Ok(());
        }
        let is_later_epoch = scope.epoch > 0 || scope.seeds.are_renewed;
        let is_reshuffled = is_later_epoch && self.upstream.properties().is_shuffled;
        if whole.epochs() <= 1 && !whole.is_endless() && !is_reshuffled {
            return Ok(());
        }
        Err(Error::config(format!(
            "`skip_first({})` leaves its items out once, so another epoch would give them: to hold \
             data out, `split` the data set or the reader. To go on from a step of an earlier \
             run, add `only_once()` after `skip_first`",
            self.count
        )))
    }

    fn start(&self, scope: &Scope, at: &Layer<Option<u64>, S::Position>) -> Start<S::Position> {
        let mut start = Start {
            scope: scope.clone().shifted().counted(),
            position: at.upstream.clone(),
            hidden_epochs: at.own.unwrap_or(0),
            to_read: at.own.is_none().then_some(self.count),
        };
        let inside = &start.scope;
        if start.to_read.is_some()
            && let Some((epochs, items)) = self
                .upstream
                .remaining(inside, &at.upstream)
                .locate(self.count)
        {
            let mut position = match epochs {
                0 => at.upstream.clone(),
                _ => self.upstream.start_position(),
            };
            if self.upstream.advance(inside, &mut position, items) {
                (start.position, start.hidden_epochs, start.to_read) = (position, epochs, None);
            }
        }
        start.scope.epoch = scope.epoch.saturating_add(start.hidden_epochs);
        start
    }
}

impl<S> Sealed for SkipFirst<S> {}

impl<S: Stage> Stage for SkipFirst<S> {
    type Item = S::Item;
    /// Once the items have been skipped, how many whole epochs that took.
    type Position = Layer<Option<u64>, S::Position>;
    type Run = SkipFirstRun<Input<S>>;

    adaptor!();

    fn properties(&self) -> Properties {
        self.upstream
            .properties()
            .then_counting(Part::new("skip_first").with("count", self.count))
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        let start = self.start(scope, at);
        let remaining = self.upstream.remaining(&start.scope, &start.position);
        match start.to_read.map(|count| remaining.locate(count)) {
            None => remaining,
            Some(Some((epochs, items))) => remaining.skip_epochs(epochs).skip(items),
            Some(None) => remaining.unknown(),
        }
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        if at.own.is_none() && !self.is_only_once {
            self.check_held_out(&scope)?;
        }
        let mut start = self.start(&scope, at);
        let remaining = self.upstream.remaining(&start.scope, &start.position);
        start.scope.need.most = scope.need.most.saturating_add(start.to_read.unwrap_or(0));
        Ok(SkipFirstRun {
            upstream: start.scope.open(&self.upstream, &start.position)?,
            to_read: start.to_read,
            hidden_epochs: start.hidden_epochs,
            is_endless: remaining.is_endless(),
            passes: EmptyPassGuard::default(),
        })
    }
}

impl<S: Resume> Resume for SkipFirst<S> {}

pub struct SkipFirstRun<R> {
    upstream: R,
    /// It is `None` once something has been passed on.
    to_read: Option<u64>,
    hidden_epochs: u64,
    is_endless: bool,
    passes: EmptyPassGuard,
}

impl<R> SkipFirstRun<R> {
    /// Counts an item or a bad sample, and tells whether to leave it out.
    #[inline(always)]
    fn skips(&mut self) -> bool {
        self.to_read = self.to_read.and_then(|left| left.checked_sub(1));
        self.passes.saw_item();
        self.to_read.is_some()
    }
}

impl<R: Run> Run for SkipFirstRun<R> {
    type Item = R::Item;
    type Position = Layer<Option<u64>, R::Position>;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<R::Item>> {
        loop {
            let demand = demand.saturating_add(self.to_read.unwrap_or(0));
            return Poll::Ready(match ready!(self.upstream.poll(cx, demand)) {
                Event::Item(..) if self.skips() => continue,
                Event::Item(tag, item) => Event::Item(tag, item),
                Event::Error(error) if error.is_skippable() && self.skips() => continue,
                Event::Error(error) => Event::Error(error),
                Event::EpochEnd { last: false } if self.to_read.is_some() => {
                    if let Err(empty) = self.passes.saw_end(self.hidden_epochs, self.is_endless) {
                        return Poll::Ready(Event::Error(empty));
                    }
                    self.hidden_epochs += 1;
                    continue;
                }
                Event::EpochEnd { last } => {
                    self.to_read = None;
                    Event::EpochEnd { last }
                }
            });
        }
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.own = self.to_read.is_none().then_some(self.hidden_epochs);
        self.upstream.save(&mut into.upstream);
    }
}
