//! Joins documents, and cuts them into rows.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use serde::{Deserialize, Serialize};

use super::choice::{Choice, Cut};
use super::packable::Packable;
use super::packed::{Packed, RowPool};
use crate::checkpoint::{
    History, Kind, OwnState, Part, Position, Progress, Record, Replayed, Replaying, undo_json,
};
use crate::control::UNLIMITED;
use crate::error::Result;
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, RunGate, Scope, Sealed, Stage, Tag,
    adaptor, replay_differs, replay_fell_short,
};
use crate::rng::Purpose;
use crate::tensor::Element;

pub struct Pack<S, T> {
    upstream: S,
    name: Name,
    len: usize,
    pad: T,
    pub(super) choice: Choice,
    notes_end: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Cursor {
    /// How many tokens after the upstream's position have been emitted.
    #[serde(rename = "tokens")]
    tokens: u64,
    /// Whether the upstream has passed an epoch's end that this stage has yet to emit.
    #[serde(rename = "owes_end")]
    owes_end: bool,
}

#[derive(Clone, Default)]
pub struct PackPosition {
    cursor: Cursor,
    /// The earlier lengths of a row. It ticks with each row.
    lengths: History<usize>,
}

impl OwnState for PackPosition {
    fn store(&self, record: &mut Record) -> serde_json::Result<()> {
        self.lengths.store(record, false)?;
        self.cursor.store(record)
    }

    fn fetch(record: &mut Record) -> serde_json::Result<Self> {
        let cursor = Cursor::fetch(record)?;
        let lengths = History::fetch(record, false)?;
        Ok(Self { cursor, lengths })
    }
}

impl Progress for PackPosition {
    fn is_partway(&self) -> bool {
        self.cursor.tokens > 0
    }
}

impl<S: Stage, T> Pack<S, T> {
    pub(super) fn new(upstream: S, len: usize, pad: T) -> Self {
        Self {
            notes_end: !upstream.properties().changeable.is_empty(),
            upstream,
            name: "pack".into(),
            len,
            pad,
            choice: Choice::default(),
        }
    }
}

fn upstream_scope(scope: &Scope, at: Cursor) -> Scope {
    Scope {
        epoch: scope.epoch + u64::from(at.owes_end),
        ..scope.clone().with_unknown_ratio()
    }
}

impl<S, T> Sealed for Pack<S, T> {}

impl<S: Stage<Item: Packable<Token = T>>, T: Element> Stage for Pack<S, T> {
    type Item = Packed<T>;
    type Position = Replayed<PackPosition, S::Position>;
    type Run = PackRun<Input<S>, S::Item>;

    adaptor!();

    fn properties(&self) -> Properties {
        let part = Part::new("pack").with(Kind::Length.setting(), self.len);
        let part = self.choice.describe(part, S::Item::MAY_BE_MASKED);
        self.upstream
            .properties()
            .uneven("pack")
            .joining("pack")
            .then(part.replaying())
            .adopting(&self.choice.adoption)
            .changeable(Kind::Length, undo_json(Kind::Length))
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        let remaining = self
            .upstream
            .remaining(&upstream_scope(scope, at.own.state.cursor), &at.upstream)
            .unknown();
        if at.own.state.cursor.owes_end {
            remaining.after_epoch_end()
        } else {
            remaining
        }
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        let cursor = at.own.state.cursor;
        let scope = upstream_scope(&scope, cursor);
        let pool = scope.common.shared.get();
        Ok(PackRun {
            name: self.name.clone(),
            len: self.len,
            pad: self.pad,
            choice: self.choice.clone(),
            gate: scope.gate.clone(),
            notes_end: self.notes_end,
            documents: scope.lists_documents().then(Vec::new),
            lengths: at.own.state.lengths.clone(),
            owed: cursor
                .owes_end
                .then(|| self.upstream.remaining(&scope, &at.upstream).is_over()),
            upstream: scope.open(&self.upstream, &at.upstream)?,
            saved: at.own.clone(),
            digest: 0,
            document: None,
            pool,
            row: None,
            start: at.upstream.clone(),
            since_start: cursor.tokens,
            replay: cursor.tokens,
            is_start_stale: cursor.tokens > 0,
        })
    }
}

impl<S: Resume<Item: Packable<Token = T>>, T: Element> Resume for Pack<S, T> {}

pub struct PackRun<R: Run, D: Packable> {
    upstream: R,
    name: Name,
    len: usize,
    lengths: History<usize>,
    pad: D::Token,
    choice: Choice,
    gate: RunGate,
    notes_end: bool,
    /// The document being cut, and how much of it has been used.
    document: Option<(Tag, D, usize)>,
    row: Option<(Tag, Packed<D::Token>)>,
    /// The documents in `row`, if a later stage asks for them.
    documents: Option<Vec<Tag>>,
    pool: Arc<RowPool<D::Token>>,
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

impl<R: Run, D: Packable> PackRun<R, D> {
    fn save_start(&mut self) {
        self.upstream.save(&mut self.start);
        (self.since_start, self.digest, self.is_start_stale) = (0, 0, false);
    }

    /// Fails if the next document does not fit in the row, and must not be cut.
    fn check_cut(&self, tag: &Tag, document: &D) -> Result<()> {
        let len = self.lengths.value().copied().unwrap_or(self.len);
        let filled = self.row.as_ref().map_or(0, |(_, row)| row.tokens.len());
        if document.token_count() <= len - filled {
            return Ok(());
        }
        let about = |error| tag.annotate(&self.name, error);
        (self.choice).check(document.mask(), Cut::AtEndOf(len), &about)
    }

    /// Takes the row, if one has been begun, and pads it.
    fn finish_row(&mut self) -> Option<(Tag, Packed<D::Token>)> {
        let (mut tag, mut row) = self.row.take()?;
        row.tokens.resize(self.len, self.pad);
        if let Some(documents) = &mut self.documents {
            tag.list_documents(std::mem::take(documents));
        }
        self.lengths.tick();
        Some((tag, row))
    }

    /// Moves tokens from the document to the row. Returns the row if that fills it.
    fn fill(&mut self) -> Option<(Tag, Packed<D::Token>)> {
        let (tag, document, used) = self.document.as_mut()?;
        if *used < document.token_count() {
            let begin = || {
                (
                    tag.rekeyed(Purpose::Group.key(tag.key, *used as u64)),
                    Packed::from_pool(&self.pool, self.len),
                )
            };
            let (_, row) = self.row.get_or_insert_with(begin);
            let len = self.lengths.value().copied().unwrap_or(self.len);
            let room = len - row.tokens.len();
            let count = room.min(document.token_count() - *used);
            document.copy_to(*used..*used + count, row);
            if let Some(documents) = &mut self.documents {
                documents.push(tag.clone());
            }
            *used += count;
            self.since_start += count as u64;
            if count == room {
                self.is_start_stale = true;
                return self.finish_row();
            }
        }
        self.document = None;
        if self.is_start_stale && self.replay == 0 {
            self.save_start();
        }
        None
    }
}

impl<R: Run<Item = D, Position: Position>, D: Packable> Run for PackRun<R, D> {
    type Item = Packed<D::Token>;
    type Position = Replayed<PackPosition, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<Packed<D::Token>>> {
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
                    let used = self.replay.min(document.token_count() as u64);
                    (self.replay, self.digest) = (self.replay - used, tag.digest(self.digest));
                    let ends_replay = used > 0 && self.replay == 0;
                    if ends_replay && !self.saved.accepts(self.digest) {
                        return Poll::Ready(Event::Error(replay_differs(&self.name)));
                    }
                    if D::MAY_BE_MASKED
                        && used == 0
                        && let Err(error) = self.check_cut(&tag, &document)
                    {
                        return Poll::Ready(Event::Error(error));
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
                    let Some((tag, row)) = self.finish_row() else {
                        return Poll::Ready(Event::EpochEnd { last });
                    };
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
            into.own.state.lengths.clone_from(&self.lengths);
            into.own.state.cursor = Cursor {
                tokens: self.since_start,
                owes_end: self.owed.is_some(),
            };
            into.own
                .set_digest((self.since_start > 0).then_some(self.digest));
        }
        into.upstream.clone_from(&self.start);
        if self.notes_end {
            self.upstream.save(into.end_mut());
        }
    }
}
