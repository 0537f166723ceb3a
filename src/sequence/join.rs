//! Joins documents, and cuts them into rows.

use std::task::{Context, Poll, ready};

use serde::{Deserialize, Serialize};

use super::Packed;
use crate::checkpoint::{Layer, Part, Position};
use crate::control::UNLIMITED;
use crate::error::Result;
use crate::rng::Purpose;
use crate::stage::{
    Event, Input, Name, Outline, Outlook, Resume, Run, Scope, Stage, Tag, Valve, adaptor,
    replay_fell_short,
};
use crate::tensor::Element;

pub struct Join<S, T> {
    upstream: S,
    name: Name,
    len: usize,
    pad: T,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cut {
    /// How many tokens after the upstream's position have been emitted.
    #[serde(rename = "tokens")]
    tokens: u64,
    /// The upstream is past an epoch's end, which we have yet to emit.
    #[serde(rename = "owes_end")]
    owes_end: bool,
}

impl<S, T> Join<S, T> {
    pub(super) fn new(upstream: S, len: usize, pad: T) -> Self {
        Self {
            upstream,
            name: "pack".into(),
            len,
            pad,
        }
    }
}

fn upstream_scope(scope: &Scope, at: Cut) -> Scope {
    Scope {
        epoch: scope.epoch + u64::from(at.owes_end),
        ..scope.clone().unmetered()
    }
}

impl<S: Stage<Item = Vec<T>>, T: Element> Stage for Join<S, T> {
    type Item = Packed<T>;
    type Position = Layer<Cut, S::Position>;
    type Run = JoinRun<Input<S>, T>;

    adaptor!();

    fn outline(&self) -> Outline {
        self.upstream
            .outline()
            .uneven("pack")
            .then(Part::new("pack").with("row length", self.len).replaying())
    }

    fn outlook(&self, scope: &Scope, at: &Self::Position) -> Outlook {
        let outlook = self
            .upstream
            .outlook(&upstream_scope(scope, at.own), &at.upstream)
            .unknown();
        if at.own.owes_end {
            outlook.after_epoch_end()
        } else {
            outlook
        }
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        let scope = upstream_scope(&scope, at.own);
        Ok(JoinRun {
            name: self.name.clone(),
            len: self.len,
            pad: self.pad,
            valve: scope.valve.clone(),
            owed: at
                .own
                .owes_end
                .then(|| self.upstream.outlook(&scope, &at.upstream).is_over()),
            upstream: scope.open(&self.upstream, &at.upstream)?,
            document: None,
            row: None,
            anchor: at.upstream.clone(),
            since_anchor: at.own.tokens,
            replay: at.own.tokens,
            is_anchor_stale: at.own.tokens > 0,
        })
    }
}

impl<S: Resume<Item = Vec<T>>, T: Element> Resume for Join<S, T> {}

pub struct JoinRun<R: Run, T> {
    upstream: R,
    name: Name,
    len: usize,
    pad: T,
    valve: Valve,
    /// The document being cut, and how much of it has been used.
    document: Option<(Tag, Vec<T>, usize)>,
    row: Option<(Tag, Packed<T>)>,
    /// A position of the upstream, taken between two documents, once for each row at most.
    anchor: R::Position,
    since_anchor: u64,
    /// A row has been emitted since the anchor was taken.
    is_anchor_stale: bool,
    /// The tokens to pass over, as they were emitted before a restore.
    replay: u64,
    /// The epoch end to emit next, and whether it is the last.
    owed: Option<bool>,
}

impl<R: Run, T: Element> JoinRun<R, T> {
    fn drop_anchor(&mut self) {
        self.upstream.save(&mut self.anchor);
        (self.since_anchor, self.is_anchor_stale) = (0, false);
    }

    /// Moves tokens from the document to the row. Returns the row if that fills it.
    fn fill(&mut self) -> Option<(Tag, Packed<T>)> {
        let (tag, document, used) = self.document.as_mut()?;
        if *used < document.len() {
            let begin = || {
                (
                    tag.rekeyed(Purpose::Group.key(tag.key, *used as u64)),
                    Packed::with_capacity(self.len),
                )
            };
            let (_, row) = self.row.get_or_insert_with(begin);
            let count = (self.len - row.tokens.len()).min(document.len() - *used);
            row.push(&document[*used..][..count]);
            *used += count;
            self.since_anchor += count as u64;
            if row.tokens.len() == self.len {
                self.is_anchor_stale = true;
                return self.row.take();
            }
        }
        self.document = None;
        if self.is_anchor_stale && self.replay == 0 {
            self.drop_anchor();
        }
        None
    }
}

impl<R: Run<Item = Vec<T>, Position: Position>, T: Element> Run for JoinRun<R, T> {
    type Item = Packed<T>;
    type Position = Layer<Cut, R::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<Packed<T>>> {
        if let Some(last) = self.owed.take() {
            return Poll::Ready(Event::EpochEnd { last });
        }
        ready!(self.valve.poll_open(cx));
        loop {
            if let Some((tag, row)) = self.fill() {
                return Poll::Ready(Event::Item(tag, row));
            }
            match ready!(self.upstream.poll(cx, UNLIMITED)) {
                Event::Item(tag, document) => {
                    let used = self.replay.min(document.len() as u64);
                    self.replay -= used;
                    self.document = Some((tag, document, used as usize));
                }
                // It was reported before the checkpoint was taken.
                Event::Error(error) if self.replay > 0 && error.is_skippable() => {}
                Event::Error(error) => return Poll::Ready(Event::Error(error)),
                Event::EpochEnd { .. } if self.replay > 0 => {
                    return Poll::Ready(Event::Error(replay_fell_short(&self.name)));
                }
                Event::EpochEnd { last } => {
                    self.drop_anchor();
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
        into.own = Cut {
            tokens: self.since_anchor,
            owes_end: self.owed.is_some(),
        };
        into.upstream.clone_from(&self.anchor);
    }
}
