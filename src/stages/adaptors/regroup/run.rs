//! Feeds an arrangement, emits what it gives, and keeps the position.

use std::collections::VecDeque;
use std::task::{Context, Poll, ready};

use super::Arrange;
use super::position::Standing;
use super::starts::Starts;
use crate::checkpoint::{Position, Replayed};
use crate::combinator::{Held, Mark};
use crate::control::UNLIMITED;
use crate::error::{Error, Result, catch_panic};
use crate::protocol::{
    Event, Name, Properties, Run, RunGate, Scope, Tag, replay_differs, replay_fell_short,
};
use crate::rng::Purpose;
use crate::stats::Queue;

/// What a run learns when it is opened.
pub(super) struct Setting {
    name: Name,
    gate: RunGate,
    seed: u64,
    /// The epoch that is being read.
    epoch: u64,
    /// It is false where a checkpoint may be restored on a rank that has other items.
    checks_replay: bool,
    notes_end: bool,
}

impl Setting {
    pub(super) fn new(name: &Name, scope: &Scope, upstream: &Properties) -> Self {
        let sharing = upstream.sharing;
        Self {
            name: name.clone(),
            gate: scope.gate.clone(),
            seed: scope.seeds.own,
            epoch: scope.epoch,
            checks_replay: sharing.is_none_or(|ranks| ranks.has_lanes || ranks.world_size == 1),
            notes_end: !upstream.changeable.is_empty(),
        }
    }
}

/// Why nothing more is read until what came before has been emitted.
#[derive(Clone, Copy)]
enum ClosedBy {
    Call,
    EpochEnd { last: bool },
    Failed,
}

/// What a restored run has yet to read again.
struct Refill {
    /// The number at which it is done.
    end: u64,
    /// What is left of `Leftover::to_find`.
    to_find: Vec<(u64, usize)>,
    /// Where each of the held items has been put.
    order: Vec<usize>,
}

type PositionOf<R, A> =
    Replayed<Standing<<A as Arrange<<R as Run>::Item>>::Kept>, <R as Run>::Position>;

pub struct RegroupRun<R: Run, A: Arrange<R::Item>> {
    upstream: R,
    arrange: A,
    setting: Setting,

    held: Held<R::Item, A::Out>,
    kept: A::Kept,
    starts: Starts<R::Position>,
    /// How many items have been read, and the sum of their digests.
    read: u64,
    sum: u64,
    /// How many of those were read for the next call that gives, and their digest with the leftover's.
    fresh: usize,
    digest: u64,
    /// The most items that were read for one such call.
    most: usize,
    /// The errors met on the way to that call. They come out just before its items.
    errors: VecDeque<Error>,
    closed_by: Option<ClosedBy>,

    /// The rest of the items that are being emitted, and how many they were.
    draining: VecDeque<(Tag, A::Out)>,
    drained_len: usize,
    /// The epoch end that follows them, and whether it is the last.
    drained_end: Option<bool>,
    position: PositionOf<R, A>,
    /// The position once they and that end are out.
    after: PositionOf<R, A>,

    refill: Option<Refill>,
    /// How many items of the first call that gives were emitted before a restore.
    replay: usize,
}

impl<R: Run<Position: Position>, A: Arrange<R::Item>> RegroupRun<R, A> {
    pub(super) fn new(
        upstream: R,
        arrange: A,
        held: Held<R::Item, A::Out>,
        setting: Setting,
        at: &PositionOf<R, A>,
    ) -> Self {
        let (standing, position) = (&at.own.state, at.upstream.clone());
        let refill = (standing.leftover.read > 0).then(|| {
            let to_find = standing.leftover.to_find();
            Refill {
                end: standing.leftover.read,
                order: vec![0; to_find.len()],
                to_find,
            }
        });
        Self {
            upstream,
            arrange,
            held,
            setting,
            kept: standing.kept.clone(),
            starts: Starts::new(position),
            read: 0,
            sum: 0,
            fresh: 0,
            digest: 0,
            most: 0,
            errors: VecDeque::new(),
            closed_by: None,
            draining: VecDeque::new(),
            drained_len: 0,
            drained_end: None,
            position: at.clone(),
            after: at.clone(),
            refill,
            replay: standing.emitted as usize,
        }
    }

    /// Reads one event.
    fn fill(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let is_replaying = self.replay > 0 || self.refill.is_some();
        let filled = match ready!(self.upstream.poll(cx, UNLIMITED)) {
            Event::Item(tag, item) if self.refill.is_some() => self.hold_again(tag, item),
            Event::Item(tag, item) => self.on_item(tag, item),
            Event::EpochEnd { .. } if self.refill.is_some() => {
                Err(replay_fell_short(&self.setting.name))
            }
            Event::EpochEnd { last } => self.on_epoch_end(last),
            // This error was already reported before the checkpoint was taken.
            Event::Error(error) if is_replaying && error.is_skippable() => Ok(()),
            Event::Error(error) => Err(error),
        };
        if let Err(error) = filled {
            self.closed_by = (!error.is_skippable()).then_some(ClosedBy::Failed);
            self.errors.push_back(error);
        }
        Poll::Ready(())
    }

    /// Counts an item that has been read, and holds it if it is given.
    #[inline(always)]
    fn advance(&mut self, tag: Tag, item: Option<R::Item>) {
        let number = self.read;
        self.read += 1;
        if !A::TAKES_ALL {
            self.sum = self.sum.wrapping_add(tag.digest(0));
        }
        if let Some(item) = item {
            self.held.push(Mark { tag, number }, item);
        }
        if !A::TAKES_ALL && self.starts.is_due(self.read) {
            let start = self.starts.add(self.read, self.sum, &self.held.marks);
            self.upstream.save(start);
        }
    }

    #[inline(always)]
    fn on_item(&mut self, tag: Tag, item: R::Item) -> Result<()> {
        (self.fresh, self.digest) = (self.fresh + 1, tag.digest(self.digest));
        self.advance(tag, Some(item));
        if !A::TAKES_ALL {
            self.held.begin_call(None);
        }
        let called = catch_panic(|| self.arrange.on_item(&mut self.held, &mut self.kept));
        called.map_err(|error| self.failure(error))?;
        if !self.held.given.is_empty() || (A::TAKES_ALL && self.held.is_empty()) {
            self.closed_by = Some(ClosedBy::Call);
        }
        Ok(())
    }

    #[cold]
    fn on_epoch_end(&mut self, last: bool) -> Result<()> {
        let Setting { seed, epoch, .. } = &mut self.setting;
        self.held
            .begin_call(Some(Purpose::Group.key(*seed, *epoch)));
        *epoch += 1;
        let called = catch_panic(|| self.arrange.on_epoch_end(&mut self.held, &mut self.kept));
        called.map_err(|error| self.failure(error))?;
        self.closed_by = Some(ClosedBy::EpochEnd { last });
        Ok(())
    }

    /// The error of a call, which cannot be skipped, as that would lose the held items.
    #[cold]
    fn failure(&self, error: Error) -> Error {
        match self.held.newest() {
            Some(tag) => tag.annotate(&self.setting.name, error),
            None => error.in_stage(&self.setting.name),
        }
        .for_whole_batch()
    }

    /// Takes an item that was read before the checkpoint, and holds it if it was held then.
    #[cold]
    fn hold_again(&mut self, tag: Tag, item: R::Item) -> Result<()> {
        let Some(mut refill) = self.refill.take() else {
            return Ok(());
        };
        let found = refill.to_find.pop_if(|(number, _)| *number == self.read);
        if let Some((_, index)) = found {
            refill.order[index] = self.held.len();
        }
        self.advance(tag, found.map(|_| item));
        if self.read < refill.end {
            self.refill = Some(refill);
            return Ok(());
        }
        if !refill.order.is_sorted() {
            self.held.reorder(&refill.order);
        }
        self.digest = self.sum;
        match self.replay > 0 || self.position.own.accepts(self.digest) {
            true => Ok(()),
            false => Err(replay_differs(&self.setting.name)),
        }
    }

    /// Reads about as fast as the items of the last call leave, and never waits.
    fn top_up(&mut self, cx: &mut Context<'_>) {
        let weight = match A::KEEPS_COUNT {
            true => 1,
            false => self.most.div_ceil(self.drained_len),
        };
        for _ in 0..weight.saturating_mul(2) {
            let held = self.draining.len().saturating_mul(weight) + self.fresh + self.errors.len();
            let is_over = self.closed_by.is_some() || self.drained_end == Some(true);
            if is_over || held >= self.most || self.fill(cx).is_pending() {
                return;
            }
        }
    }

    /// Makes the items of the last call the ones to emit.
    fn start_draining(&mut self, closed_by: ClosedBy) -> Result<()> {
        if let ClosedBy::EpochEnd { last } = closed_by {
            self.drained_end = Some(last);
        }
        std::mem::swap(&mut self.draining, &mut self.held.given);
        self.drained_len = self.draining.len();
        self.most = self.most.max(std::mem::take(&mut self.fresh));
        let replay = std::mem::take(&mut self.replay);
        if replay > self.draining.len() {
            return Err(replay_fell_short(&self.setting.name));
        }
        if replay > 0 && !self.position.own.accepts(self.digest) {
            return Err(replay_differs(&self.setting.name));
        }
        (0..replay).for_each(|_| drop(self.next_given()));
        let checks_replay = self.setting.checks_replay;
        (self.position.own).set_digest(checks_replay.then_some(self.digest));
        if self.setting.notes_end {
            self.upstream.save(self.position.end_mut());
        }
        self.note_leftover();
        self.leave_call_if_done();
        Ok(())
    }

    #[inline(always)]
    fn next_given(&mut self) -> Option<(Tag, A::Out)> {
        match A::TAKES_ALL {
            true => self.draining.pop_back(),
            false => self.draining.pop_front(),
        }
    }

    /// Works out the position that follows the last call.
    fn note_leftover(&mut self) {
        let Held {
            marks,
            is_reordered,
            ..
        } = &self.held;
        let oldest = match is_reordered {
            true => marks.iter().min_by_key(|mark| mark.number),
            false => marks.front(),
        };
        if oldest.is_none() {
            self.upstream.save(self.starts.reset(self.read, self.sum));
        }
        let start = (self.starts).leading_to(oldest.map_or(self.read, |mark| mark.number));
        self.digest = self.sum.wrapping_sub(start.sum);
        self.after.upstream.clone_from(&start.position);
        self.after.end = oldest.and(self.position.end.as_ref()).cloned();
        self.after.own.set_digest(oldest.map(|_| self.digest));
        let standing = &mut self.after.own.state;
        (standing.leftover).note(marks, *is_reordered, start.number..self.read);
        standing.kept.clone_from(&self.kept);
        standing.emitted = 0;
    }

    /// The position stays in an epoch's last call until the `EpochEnd` is emitted.
    #[inline]
    fn leave_call_if_done(&mut self) {
        if self.draining.is_empty() && self.drained_end.is_none() {
            std::mem::swap(&mut self.position, &mut self.after);
        }
    }
}

impl<R: Run<Item: Send, Position: Position>, A: Arrange<R::Item>> Run for RegroupRun<R, A> {
    type Item = A::Out;
    type Position = PositionOf<R, A>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<A::Out>> {
        ready!(self.setting.gate.poll_open(cx));
        loop {
            if let Some((tag, item)) = self.next_given() {
                self.position.own.state.emitted += 1;
                self.leave_call_if_done();
                if self.drained_len > 1 {
                    self.top_up(cx);
                }
                return Poll::Ready(Event::Item(tag, item));
            }
            if let Some(last) = self.drained_end.take() {
                self.leave_call_if_done();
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
        let len = self.draining.len() + self.held.len();
        Some(Queue {
            len: len as u64,
            depth: self.most.max(len) as u64,
            bytes: None,
        })
    }
}
