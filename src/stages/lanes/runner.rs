//! Runs one lane, pass after pass.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::position::LanePosition;
use crate::checkpoint::Record;
use crate::control::UNLIMITED;
use crate::error::Result;
use crate::exec::Branch;
use crate::protocol::{EmptyPassGuard, Event, Input, Run, Scope, Stage, Tag, drain_marker};
use crate::sync::Mutex;

/// A chunk is handed over after this long, however few items it has.
const CHUNK_TIME: Duration = Duration::from_micros(500);

/// Some of a lane's items.
pub(super) struct Chunk<S: Stage> {
    items: VecDeque<Result<(Tag, S::Item)>>,
    /// The lane's position after each item. Any more are left from the chunk's last use.
    positions: Vec<LanePosition<S::Position>>,
    taken: usize,
}

/// Chunks that the consumer has emptied, for their lane to fill again without allocating.
pub(super) type SpareChunks<S> = Arc<Mutex<Vec<Chunk<S>>>>;

impl<S: Stage> Chunk<S> {
    pub(super) fn new() -> Self {
        Self {
            items: VecDeque::new(),
            positions: Vec::new(),
            taken: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Takes the next item, and shows `note` the position after it.
    #[inline]
    pub(super) fn next(
        &mut self,
        note: impl FnOnce(&mut LanePosition<S::Position>),
    ) -> Option<Result<(Tag, S::Item)>> {
        let item = self.items.pop_front()?;
        if item.is_ok() {
            note(&mut self.positions[self.taken]);
            self.taken += 1;
        }
        Some(item)
    }
}

pub(super) struct LaneRunner<S: Stage> {
    stage: Arc<S>,
    /// The lane's scope, whose `epoch` is the lane's pass.
    scope: Scope,
    /// Opened by the first worker to get here, so that starting costs the consumer little.
    run: Option<Input<S>>,
    start: S::Position,
    passes: EmptyPassGuard,
    /// The run's last event was the end of an epoch.
    is_between_epochs: bool,
    chunk_len: usize,
    spare: SpareChunks<S>,
}

impl<S: Stage> LaneRunner<S> {
    pub(super) fn new(
        stage: &Arc<S>,
        scope: Scope,
        start: S::Position,
        chunk_len: usize,
        spare: SpareChunks<S>,
    ) -> Self {
        Self {
            stage: stage.clone(),
            scope,
            run: None,
            start,
            passes: EmptyPassGuard::default(),
            is_between_epochs: false,
            chunk_len,
            spare,
        }
    }

    /// Polls for an item, and saves the position after it as the `index`th of `positions`.
    fn poll_item(
        &mut self,
        cx: &mut Context<'_>,
        positions: &mut Vec<LanePosition<S::Position>>,
        index: usize,
    ) -> Poll<Result<(Tag, S::Item)>> {
        loop {
            let run = match &mut self.run {
                Some(run) => run,
                None => self
                    .run
                    .insert(self.scope.clone().open(&*self.stage, &self.start)?),
            };
            match ready!(run.poll(cx, UNLIMITED)) {
                Event::Item(tag, item) => {
                    self.passes.saw_item();
                    self.is_between_epochs = false;
                    if index == positions.len() {
                        positions.push(self.start.clone().into());
                    }
                    positions[index].own = self.scope.epoch;
                    run.save(&mut positions[index].upstream);
                    return Poll::Ready(Ok((tag, item)));
                }
                Event::Error(error) => return Poll::Ready(Err(error)),
                Event::EpochEnd { last: true } if self.scope.is_flushing() => {
                    return Poll::Ready(Err(drain_marker()));
                }
                Event::EpochEnd { last } => self.end_pass(last)?,
            }
        }
    }

    #[cold]
    fn end_pass(&mut self, is_last: bool) -> Result<()> {
        // A stage such as `steps_per_epoch` may end an epoch, and only then find that it was the
        // last. Those two ends close one pass, as a run that is restored there sees only one.
        let is_repeat = std::mem::replace(&mut self.is_between_epochs, !is_last) && is_last;
        if !is_repeat {
            let ended =
                self.passes
                    .saw_end_among(self.scope.copies.all_lanes, self.scope.epoch, true);
            ended.map_err(|error| {
                error.context("its share is empty, so use fewer lanes or more data")
            })?;
            self.scope.epoch += 1;
        }
        // A source starts its next pass by itself, but a stage such as `take` ends for good, so the
        // lane must be opened again.
        if let Some(run) = self.run.take_if(|_| is_last) {
            let mut end = std::mem::replace(&mut self.start, self.stage.start_position());
            run.save(&mut end);
            Record::carry_counts(&end, &mut self.start);
        }
        Ok(())
    }
}

impl<S: Stage> Branch for LaneRunner<S> {
    type Chunk = Chunk<S>;

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<(Chunk<S>, bool)> {
        let mut chunk = self.spare.lock().pop().unwrap_or_else(Chunk::new);
        chunk.taken = 0;
        let (began, mut saved) = (Instant::now(), 0);
        while let Poll::Ready(item) = self.poll_item(cx, &mut chunk.positions, saved) {
            let is_fatal = item.as_ref().is_err_and(|error| !error.is_skippable());
            saved += usize::from(item.is_ok());
            chunk.items.push_back(item);
            if is_fatal || chunk.items.len() == self.chunk_len || began.elapsed() > CHUNK_TIME {
                return Poll::Ready((chunk, !is_fatal));
            }
        }
        if chunk.is_empty() {
            self.spare.lock().push(chunk);
            return Poll::Pending;
        }
        Poll::Ready((chunk, true))
    }
}
