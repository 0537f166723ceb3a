//! The shuffle buffer: consecutive groups of items, each in a random order.
//!
//! A buffer that picks from a sliding window could only be restored by saving
//! its items. A group is restored by reading it again.

use std::collections::VecDeque;
use std::task::{Context, Poll, ready};

use crate::checkpoint::{Layer, Part, Position};
use crate::control::UNLIMITED;
use crate::error::{Error, Result};
use crate::rng::{Purpose, Rng};
use crate::stage::{
    Event, Name, Outline, Outlook, Resume, Run, Scope, Stage, Tag, adaptor, replay_fell_short,
};

pub struct Shuffle<S> {
    upstream: S,
    name: Name,
    size: usize,
    /// Which of the pipeline's random stages this is.
    ordinal: u64,
}

impl<S: Stage> Shuffle<S> {
    pub(crate) fn new(upstream: S, size: usize) -> Self {
        Self {
            ordinal: upstream.outline().random_stages,
            name: "shuffle".into(),
            upstream,
            size,
        }
    }
}

impl<S: Stage> Stage for Shuffle<S> {
    type Item = S::Item;
    /// How many of a group were emitted, on top of the place before the group.
    type Position = Layer<u64, S::Position>;
    type Run = ShuffleRun<S::Run>;

    adaptor!();

    fn outline(&self) -> Outline {
        let part = Part::new("shuffle")
            .with("size", self.size)
            .with("algorithm", 1);
        self.upstream.outline().then_random(part.replaying())
    }

    fn outlook(&self, scope: &Scope, at: &Self::Position) -> Outlook {
        self.upstream.outlook(scope, &at.upstream).skip(at.own)
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        Ok(ShuffleRun {
            upstream: self.upstream.open(scope.unmetered(), &at.upstream)?,
            name: self.name.clone(),
            size: self.size,
            ordinal: self.ordinal,
            draining: Vec::new(),
            drained_end: None,
            position: at.clone(),
            replay: at.own as usize,
            filling: Vec::new(),
            errors: VecDeque::new(),
            closure: None,
            group_end: at.upstream.clone(),
            next_end: at.upstream.clone(),
        })
    }
}

impl<S: Resume> Resume for Shuffle<S> {}

/// Why a group takes no more items.
#[derive(Clone, Copy)]
enum Closure {
    Full,
    EpochEnd { last: bool },
    Failed,
}

pub struct ShuffleRun<R: Run> {
    upstream: R,
    name: Name,
    size: usize,
    ordinal: u64,

    /// The rest of the group being emitted, in reverse.
    draining: Vec<(Tag, R::Item)>,
    /// The epoch end that follows that group, and whether it is the last.
    drained_end: Option<bool>,
    /// The upstream's position after that group.
    group_end: R::Position,
    position: Layer<u64, R::Position>,
    /// How much of the first group was emitted before a restore.
    replay: usize,

    filling: Vec<(Tag, R::Item)>,
    /// Met while filling. They come out just before that group's items.
    errors: VecDeque<Error>,
    closure: Option<Closure>,
    next_end: R::Position,
}

impl<R: Run<Position: Position>> ShuffleRun<R> {
    /// Reads one event into the next group.
    fn fill(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match ready!(self.upstream.poll(cx, UNLIMITED)) {
            Event::Item(tag, item) => {
                self.filling.push((tag, item));
                self.closure = (self.filling.len() == self.size).then_some(Closure::Full);
            }
            Event::EpochEnd { last } => self.closure = Some(Closure::EpochEnd { last }),
            // It was reported before the checkpoint was taken.
            Event::Error(error) if self.replay > 0 && error.is_skippable() => {}
            Event::Error(error) => {
                self.closure = (!error.is_skippable()).then_some(Closure::Failed);
                self.errors.push_back(error);
                return Poll::Ready(());
            }
        }
        if self.closure.is_some() {
            self.upstream.save(&mut self.next_end);
        }
        Poll::Ready(())
    }

    /// Reads about as fast as the buffer drains, and never waits.
    fn top_up(&mut self, cx: &mut Context<'_>) {
        for _ in 0..2 {
            let held = self.draining.len() + self.filling.len() + self.errors.len();
            let is_over = self.closure.is_some() || self.drained_end == Some(true);
            if is_over || held >= self.size || self.fill(cx).is_pending() {
                return;
            }
        }
    }

    /// Makes the group that has been filled the one to drain.
    fn turn_over(&mut self, closure: Closure) -> Result<()> {
        std::mem::swap(&mut self.draining, &mut self.filling);
        std::mem::swap(&mut self.group_end, &mut self.next_end);
        if let Closure::EpochEnd { last } = closure {
            self.drained_end = Some(last);
        }
        if let Some((first, _)) = self.draining.first() {
            Rng::new(Purpose::Stage.key(first.key, self.ordinal)).shuffle(&mut self.draining);
        }
        let left = self
            .draining
            .len()
            .checked_sub(std::mem::take(&mut self.replay));
        self.draining
            .truncate(left.ok_or_else(|| replay_fell_short(&self.name))?);
        Ok(())
    }

    fn leave_group(&mut self) {
        self.position.own = 0;
        self.position.upstream.clone_from(&self.group_end);
    }
}

impl<R: Run<Item: Send, Position: Position>> Run for ShuffleRun<R> {
    type Item = R::Item;
    type Position = Layer<u64, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<R::Item>> {
        loop {
            if let Some((tag, item)) = self.draining.pop() {
                self.position.own += 1;
                // An epoch's last group is left only with the epoch's end.
                if self.draining.is_empty() && self.drained_end.is_none() {
                    self.leave_group();
                }
                self.top_up(cx);
                return Poll::Ready(Event::Item(tag, item));
            }
            if let Some(last) = self.drained_end.take() {
                self.leave_group();
                return Poll::Ready(Event::EpochEnd { last });
            }
            if let Some(error) = self.errors.pop_front() {
                return Poll::Ready(Event::Error(error));
            }
            match self.closure.take() {
                None => ready!(self.fill(cx)),
                Some(closure) => {
                    if let Err(error) = self.turn_over(closure) {
                        return Poll::Ready(Event::Error(error));
                    }
                }
            }
        }
    }

    fn save(&self, into: &mut Self::Position) {
        into.clone_from(&self.position);
    }
}
