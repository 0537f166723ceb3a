//! Joins documents, and cuts them into rows.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use serde::{Deserialize, Serialize};

use super::packed::{Packed, RowPool};
use crate::checkpoint::{Layer, Part, Position, Replaying};
use crate::control::UNLIMITED;
use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, RunGate, Scope, Stage, Tag, adaptor,
    replay_differs, replay_fell_short,
};
use crate::rng::Purpose;
use crate::tensor::Element;

pub struct Pack<S, T> {
    upstream: S,
    name: Name,
    len: usize,
    pad: T,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PackPosition {
    /// How many tokens after the upstream's position have been emitted.
    #[serde(rename = "tokens")]
    tokens: u64,
    /// Whether the upstream has passed an epoch's end that this stage has yet to emit.
    #[serde(rename = "owes_end")]
    owes_end: bool,
}

impl<S, T> Pack<S, T> {
    pub(super) fn new(upstream: S, len: usize, pad: T) -> Self {
        Self {
            upstream,
            name: "pack".into(),
            len,
            pad,
        }
    }
}

fn upstream_scope(scope: &Scope, at: PackPosition) -> Scope {
    Scope {
        epoch: scope.epoch + u64::from(at.owes_end),
        ..scope.clone().with_unknown_ratio()
    }
}

impl<S: Stage<Item = Vec<T>>, T: Element> Stage for Pack<S, T> {
    type Item = Packed<T>;
    type Position = Layer<Replaying<PackPosition>, S::Position>;
    type Run = PackRun<Input<S>, T>;

    adaptor!();

    fn properties(&self) -> Properties {
        self.upstream
            .properties()
            .uneven("pack")
            .then(Part::new("pack").with("row length", self.len).replaying())
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        let remaining = self
            .upstream
            .remaining(&upstream_scope(scope, at.own.state), &at.upstream)
            .unknown();
        if at.own.state.owes_end {
            remaining.after_epoch_end()
        } else {
            remaining
        }
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        let scope = upstream_scope(&scope, at.own.state);
        let pool = scope.shared.get();
        Ok(PackRun {
            name: self.name.clone(),
            len: self.len,
            pad: self.pad,
            gate: scope.gate.clone(),
            owed: at
                .own
                .state
                .owes_end
                .then(|| self.upstream.remaining(&scope, &at.upstream).is_over()),
            upstream: scope.open(&self.upstream, &at.upstream)?,
            saved: at.own.clone(),
            digest: 0,
            document: None,
            pool,
            row: None,
            start: at.upstream.clone(),
            since_start: at.own.state.tokens,
            replay: at.own.state.tokens,
            is_start_stale: at.own.state.tokens > 0,
        })
    }
}

impl<S: Resume<Item = Vec<T>>, T: Element> Resume for Pack<S, T> {}

pub struct PackRun<R: Run, T> {
    upstream: R,
    name: Name,
    len: usize,
    pad: T,
    gate: RunGate,
    /// The document being cut, and how much of it has been used.
    document: Option<(Tag, Vec<T>, usize)>,
    row: Option<(Tag, Packed<T>)>,
    pool: Arc<RowPool<T>>,
    /// The upstream position that a restore starts reading from. It is saved between two documents,
    /// at most once for each row.
    start: R::Position,
    /// How many tokens have gone into rows since `start`.
    since_start: u64,
    /// The digest of the documents that have been read since `start`.
    digest: u64,
    /// The position that the run was opened at.
    saved: Replaying<PackPosition>,
    /// Whether a row has been emitted since `start` was saved.
    is_start_stale: bool,
    /// How many tokens are still to be skipped, because they were emitted before the restore.
    replay: u64,
    /// The epoch end to emit next, and whether it is the last.
    owed: Option<bool>,
}

impl<R: Run, T: Element> PackRun<R, T> {
    fn save_start(&mut self) {
        self.upstream.save(&mut self.start);
        (self.since_start, self.digest, self.is_start_stale) = (0, 0, false);
    }

    /// Moves tokens from the document to the row. Returns the row if that fills it.
    fn fill(&mut self) -> Option<(Tag, Packed<T>)> {
        let (tag, document, used) = self.document.as_mut()?;
        if *used < document.len() {
            let begin = || {
                (
                    tag.rekeyed(Purpose::Group.key(tag.key, *used as u64)),
                    Packed::from_pool(&self.pool, self.len),
                )
            };
            let (_, row) = self.row.get_or_insert_with(begin);
            let count = (self.len - row.tokens.len()).min(document.len() - *used);
            row.push(&document[*used..][..count]);
            *used += count;
            self.since_start += count as u64;
            if row.tokens.len() == self.len {
                self.is_start_stale = true;
                return self.row.take();
            }
        }
        self.document = None;
        if self.is_start_stale && self.replay == 0 {
            self.save_start();
        }
        None
    }
}

impl<R: Run<Item = Vec<T>, Position: Position>, T: Element> Run for PackRun<R, T> {
    type Item = Packed<T>;
    type Position = Layer<Replaying<PackPosition>, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<Packed<T>>> {
        if let Some(last) = self.owed.take() {
            return Poll::Ready(Event::EpochEnd { last });
        }
        ready!(self.gate.poll_open(cx));
        loop {
            if let Some((tag, row)) = self.fill() {
                return Poll::Ready(Event::Item(tag, row));
            }
            match ready!(self.upstream.poll(cx, UNLIMITED)) {
                Event::Item(tag, document) => {
                    let used = self.replay.min(document.len() as u64);
                    (self.replay, self.digest) = (self.replay - used, tag.digest(self.digest));
                    let ends_replay = used > 0 && self.replay == 0;
                    if ends_replay && !self.saved.accepts(self.digest) {
                        return Poll::Ready(Event::Error(replay_differs(&self.name)));
                    }
                    self.document = Some((tag, document, used as usize));
                }
                // This error was already reported before the checkpoint was taken.
                Event::Error(error) if self.replay > 0 && error.is_skippable() => {}
                Event::Error(error) => return Poll::Ready(Event::Error(error)),
                Event::EpochEnd { .. } if self.replay > 0 => {
                    return Poll::Ready(Event::Error(replay_fell_short(&self.name)));
                }
                Event::EpochEnd { last } => {
                    self.save_start();
                    let Some((tag, mut row)) = self.row.take() else {
                        return Poll::Ready(Event::EpochEnd { last });
                    };
                    row.tokens.resize(self.len, self.pad);
                    self.owed = Some(last);
                    return Poll::Ready(Event::Item(tag, row));
                }
            }
        }
    }

    fn save(&self, into: &mut Self::Position) {
        if self.replay > 0 {
            into.own.clone_from(&self.saved);
        } else {
            into.own.state = PackPosition {
                tokens: self.since_start,
                owes_end: self.owed.is_some(),
            };
            into.own
                .set_digest((self.since_start > 0).then_some(self.digest));
        }
        into.upstream.clone_from(&self.start);
    }
}
