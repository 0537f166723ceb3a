//! Runs one lane, pass after pass.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::position::LanePosition;
use crate::control::UNLIMITED;
use crate::error::Result;
use crate::exec::Branch;
use crate::protocol::{EmptyPassGuard, Event, Input, Run, Scope, Stage, Tag};

/// A chunk is handed over after this long, however few items it has.
const CHUNK_TIME: Duration = Duration::from_micros(500);

/// An item, with the lane's position after it.
pub(super) type Entry<S> = Result<(
    Tag,
    <S as Stage>::Item,
    LanePosition<<S as Stage>::Position>,
)>;

pub(super) struct LaneRunner<S: Stage> {
    stage: Arc<S>,
    /// The lane's scope, whose `epoch` is the lane's pass.
    scope: Scope,
    /// Opened by the first worker to get here, so that starting costs the consumer little.
    run: Option<Input<S>>,
    start: S::Position,
    passes: EmptyPassGuard,
    chunk_len: usize,
}

impl<S: Stage> LaneRunner<S> {
    pub(super) fn new(stage: &Arc<S>, scope: Scope, start: &S::Position, chunk_len: usize) -> Self {
        Self {
            stage: stage.clone(),
            scope,
            run: None,
            start: start.clone(),
            passes: EmptyPassGuard::default(),
            chunk_len,
        }
    }

    fn poll_entry(&mut self, cx: &mut Context<'_>) -> Poll<Entry<S>> {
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
                    let mut position = self.start.clone();
                    run.save(&mut position);
                    return Poll::Ready(Ok((tag, item, Arc::new((self.scope.epoch, position)))));
                }
                Event::Error(error) => return Poll::Ready(Err(error)),
                Event::EpochEnd { last } => {
                    let ended = self.passes.saw_end(self.scope.epoch, true);
                    ended.map_err(|error| {
                        error.context("its share is empty, so use fewer lanes or more data")
                    })?;
                    self.scope.epoch += 1;
                    // A source starts its next pass by itself, but a stage such as `take` ends for
                    // good, so the lane must be opened again.
                    if last {
                        (self.run, self.start) = (None, self.stage.start_position());
                    }
                }
            }
        }
    }
}

impl<S: Stage> Branch for LaneRunner<S> {
    type Chunk = Vec<Entry<S>>;

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<(Self::Chunk, bool)> {
        let (began, mut chunk) = (Instant::now(), Vec::with_capacity(self.chunk_len));
        while let Poll::Ready(entry) = self.poll_entry(cx) {
            let is_fatal = entry.as_ref().is_err_and(|error| !error.is_skippable());
            chunk.push(entry);
            if is_fatal || chunk.len() == self.chunk_len || began.elapsed() > CHUNK_TIME {
                return Poll::Ready((chunk, !is_fatal));
            }
        }
        if chunk.is_empty() {
            Poll::Pending
        } else {
            Poll::Ready((chunk, true))
        }
    }
}
