//! Reads a group of items, rearranges it, and emits the result.
//!
//! A buffer that replaces each item as it leaves could only be restored by saving its items. A
//! group is restored by reading it again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use crate::checkpoint::{OwnState, Part, Position, Progress, Record, Replayed, Replaying};
use crate::control::UNLIMITED;
use crate::error::{Error, Result, catch_panic};
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, RunGate, Scope, Stage, Tag, adaptor,
    replay_differs, replay_fell_short,
};
use crate::rng::{Purpose, Rng};
use crate::stats::Queue;

/// What becomes of each group, before it is put in a random order.
pub trait Arrange<In>: Clone + Send + Sync + 'static {
    type Out: Send + 'static;
    type Kept: Kept;

    const NAME: &str;
    const KEEPS_COUNT: bool = false;

    /// Adds the settings that affect the result.
    fn describe(&self, part: Part) -> Part {
        part
    }

    /// Says what a restore may change, once the stage is the last of `properties`.
    fn allow_changes(&self, properties: Properties) -> Properties {
        properties
    }

    /// Learns of the run that this clone is for.
    fn open(&mut self, _scope: &Scope) {}

    /// Moves everything from `group` to `out`, which is empty, and moves `kept` past the group.
    fn arrange(
        &self,
        kept: &mut Self::Kept,
        group: &mut Vec<(Tag, In)>,
        out: &mut Vec<(Tag, Self::Out)>,
    );
}

/// What an arrangement carries from group to group. The provided methods suit one that has nothing.
pub trait Kept: Clone + Default + Send + Sync + 'static {
    fn store(&self, _record: &mut Record, _is_in_group: bool) -> serde_json::Result<()> {
        Ok(())
    }

    fn fetch(_record: &mut Record, _is_in_group: bool) -> serde_json::Result<Self> {
        Ok(Self::default())
    }
}

impl Kept for () {}

#[derive(Clone, Default)]
pub struct InGroup<K> {
    /// How many of the group's items have been emitted.
    emitted: u64,
    /// As it was before the group.
    kept: K,
}

impl<K: Kept> OwnState for InGroup<K> {
    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        self.kept.store(record, self.is_partway())?;
        self.emitted.store(record)
    }

    fn fetch(record: &mut Record) -> serde_json::Result<Self> {
        let emitted = u64::fetch(record)?;
        let kept = K::fetch(record, emitted > 0)?;
        Ok(Self { emitted, kept })
    }
}

impl<K: Kept> Progress for InGroup<K> {
    fn is_partway(&self) -> bool {
        self.emitted > 0
    }
}

/// The arrangement of the shuffle buffer, which leaves the group as it is.
#[derive(Clone)]
pub struct Unchanged;

impl<T: Send + 'static> Arrange<T> for Unchanged {
    type Out = T;
    type Kept = ();

    const NAME: &str = "shuffle";
    const KEEPS_COUNT: bool = true;

    fn arrange(&self, (): &mut (), group: &mut Vec<(Tag, T)>, out: &mut Vec<(Tag, T)>) {
        std::mem::swap(group, out);
    }
}

pub struct Regroup<S, A> {
    upstream: S,
    name: Name,
    pub(crate) size: usize,
    /// It is false where a checkpoint may be restored on a rank that has other items.
    checks_replay: bool,
    notes_end: bool,
    pub(crate) arrange: A,
}

impl<S: Stage, A: Arrange<S::Item>> Regroup<S, A> {
    pub(crate) fn new(upstream: S, size: usize, arrange: A) -> Self {
        let Properties {
            sharing,
            changeable,
            ..
        } = upstream.properties();
        Self {
            checks_replay: sharing.is_none_or(|ranks| ranks.has_lanes || ranks.world_size == 1),
            notes_end: !changeable.is_empty(),
            name: A::NAME.into(),
            upstream,
            size,
            arrange,
        }
    }
}

impl<S: Stage, A: Arrange<S::Item>> Stage for Regroup<S, A> {
    type Item = A::Out;
    /// How many items of a group were emitted, and the upstream's position before the group.
    type Position = Replayed<InGroup<A::Kept>, S::Position>;
    type Run = RegroupRun<Input<S>, A>;

    adaptor!();

    fn properties(&self) -> Properties {
        let part = Part::new(A::NAME)
            .with("size", self.size)
            .with("algorithm", 1);
        let properties = self
            .upstream
            .properties()
            .then_random(self.arrange.describe(part).replaying());
        let properties = self.arrange.allow_changes(properties).shuffled();
        if A::KEEPS_COUNT {
            properties
        } else {
            properties.uneven(A::NAME)
        }
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        self.upstream
            .remaining(&scope.clone().shifted(), &at.upstream)
            .skip(at.own.state.emitted)
            .known_if(A::KEEPS_COUNT)
    }

    fn open(&self, mut scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        scope.batching.last_steps = scope.batching.last_steps.replaying(at.own.state.emitted);
        let mut arrange = self.arrange.clone();
        arrange.open(&scope);
        Ok(RegroupRun {
            gate: scope.gate.clone(),
            upstream: scope
                .with_unknown_ratio()
                .open(&self.upstream, &at.upstream)?,
            name: self.name.clone(),
            size: self.size,
            ordinal: self.upstream.properties().random_stages,
            checks_replay: self.checks_replay,
            notes_end: self.notes_end,
            arrange,
            kept: at.own.state.kept.clone(),
            draining: Vec::new(),
            drained_len: 0,
            drained_end: None,
            position: at.clone(),
            replay: at.own.state.emitted as usize,
            filling: Vec::new(),
            errors: VecDeque::new(),
            closed_by: None,
            group_end: at.upstream.clone(),
            next_end: at.upstream.clone(),
        })
    }
}

impl<S: Resume, A: Arrange<S::Item>> Resume for Regroup<S, A> {}

/// Why a group takes no more items.
#[derive(Clone, Copy)]
enum ClosedBy {
    Full,
    EpochEnd { last: bool },
    Failed,
}

pub struct RegroupRun<R: Run, A: Arrange<R::Item>> {
    upstream: R,
    gate: RunGate,
    name: Name,
    size: usize,
    /// Which of the pipeline's random stages this is.
    ordinal: u64,
    checks_replay: bool,
    notes_end: bool,
    arrange: A,

    /// The rest of the group being emitted, in reverse.
    draining: Vec<(Tag, A::Out)>,
    /// How long that group was.
    drained_len: usize,
    /// The epoch end that follows that group, and whether it is the last.
    drained_end: Option<bool>,
    /// The upstream's position after that group.
    group_end: R::Position,
    /// What the arrangement keeps, after that group.
    kept: A::Kept,
    position: Replayed<InGroup<A::Kept>, R::Position>,
    /// How much of the first group was emitted before a restore.
    replay: usize,

    filling: Vec<(Tag, R::Item)>,
    /// The errors met while filling a group. They come out just before that group's items.
    errors: VecDeque<Error>,
    closed_by: Option<ClosedBy>,
    next_end: R::Position,
}

impl<R: Run<Position: Position>, A: Arrange<R::Item>> RegroupRun<R, A> {
    /// Reads one event into the next group.
    fn fill(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match ready!(self.upstream.poll(cx, UNLIMITED)) {
            Event::Item(tag, item) => {
                self.filling.push((tag, item));
                self.closed_by = (self.filling.len() == self.size).then_some(ClosedBy::Full);
            }
            Event::EpochEnd { last } => self.closed_by = Some(ClosedBy::EpochEnd { last }),
            // This error was already reported before the checkpoint was taken.
            Event::Error(error) if self.replay > 0 && error.is_skippable() => {}
            Event::Error(error) => {
                self.closed_by = (!error.is_skippable()).then_some(ClosedBy::Failed);
                self.errors.push_back(error);
                return Poll::Ready(());
            }
        }
        if self.closed_by.is_some() {
            self.upstream.save(&mut self.next_end);
        }
        Poll::Ready(())
    }

    /// Reads about as fast as the buffer drains, and never waits.
    fn top_up(&mut self, cx: &mut Context<'_>) {
        let weight = if A::KEEPS_COUNT {
            1
        } else {
            self.size.div_ceil(self.drained_len)
        };
        for _ in 0..weight.saturating_mul(2) {
            let held =
                self.draining.len().saturating_mul(weight) + self.filling.len() + self.errors.len();
            let is_over = self.closed_by.is_some() || self.drained_end == Some(true);
            if is_over || held >= self.size || self.fill(cx).is_pending() {
                return;
            }
        }
    }

    /// Makes the group that has been filled the one to drain.
    fn start_draining(&mut self, closed_by: ClosedBy) -> Result<()> {
        std::mem::swap(&mut self.group_end, &mut self.next_end);
        if let ClosedBy::EpochEnd { last } = closed_by {
            self.drained_end = Some(last);
        }
        let digest = self
            .filling
            .iter()
            .fold(0, |digest, (tag, _)| tag.digest(digest));
        let is_same_group = self.replay == 0 || self.position.own.accepts(digest);
        self.position
            .own
            .set_digest(self.checks_replay.then_some(digest));
        self.position.end = self.notes_end.then(|| Arc::new(self.group_end.clone()));
        if let Some((first, _)) = self.filling.first() {
            let mut rng = Rng::new(Purpose::Stage.key(first.key, self.ordinal));
            let arranged = catch_panic(|| {
                self.arrange
                    .arrange(&mut self.kept, &mut self.filling, &mut self.draining);
                Ok(())
            });
            arranged.map_err(|panic| panic.in_stage(&self.name))?;
            rng.shuffle(&mut self.draining);
        }
        self.drained_len = self.draining.len();
        let left = self
            .draining
            .len()
            .checked_sub(std::mem::take(&mut self.replay));
        self.draining
            .truncate(left.ok_or_else(|| replay_fell_short(&self.name))?);
        if !is_same_group {
            return Err(replay_differs(&self.name));
        }
        if self.draining.is_empty() && self.drained_end.is_none() {
            self.leave_group();
        }
        Ok(())
    }

    fn leave_group(&mut self) {
        (self.position.own, self.position.end) = (Replaying::default(), None);
        self.position.own.state.kept.clone_from(&self.kept);
        self.position.upstream.clone_from(&self.group_end);
    }
}

impl<R: Run<Item: Send, Position: Position>, A: Arrange<R::Item>> Run for RegroupRun<R, A> {
    type Item = A::Out;
    type Position = Replayed<InGroup<A::Kept>, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<A::Out>> {
        ready!(self.gate.poll_open(cx));
        loop {
            if let Some((tag, item)) = self.draining.pop() {
                self.position.own.state.emitted += 1;
                // The position stays in an epoch's last group until the `EpochEnd` is emitted.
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
            match self.closed_by.take() {
                None => ready!(self.fill(cx)),
                Some(closed_by) => {
                    if let Err(error) = self.start_draining(closed_by) {
                        return Poll::Ready(Event::Error(error));
                    }
                }
            }
        }
    }

    fn save(&self, into: &mut Self::Position) {
        into.clone_from(&self.position);
    }

    fn queue(&self) -> Option<Queue> {
        Some(Queue {
            len: (self.draining.len() + self.filling.len()) as u64,
            depth: self.size as u64,
            bytes: None,
        })
    }
}
