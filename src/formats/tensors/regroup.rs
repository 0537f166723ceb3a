//! Regroups streamed slices into batches of an exact size, and may shuffle their rows.
//!
//! It takes a window of a whole number of batches at a time. A window starts and ends in the middle
//! of a slice, so the position is the one before its first slice, with the rows to skip there.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use serde::{Deserialize, Serialize};

use super::gather::{BatchRows, RowRun};
use super::slice::Slice;
use crate::checkpoint::Layer;
use crate::control::UNLIMITED;
use crate::error::{Error, Result};
use crate::protocol::{Event, Input, Name, Run, Stage, Tag, replay_fell_short};
use crate::rng::{Purpose, Rng};

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) batch: usize,
    /// About how many rows are shuffled together, if any are.
    pub(super) shuffled: Option<usize>,
    pub(super) drop_last: bool,
}

impl Options {
    pub(super) fn window(self) -> usize {
        let batches = self.shuffled.map_or(1, |rows| rows / self.batch.max(1));
        batches.max(1) * self.batch
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// The window's number in its epoch.
    #[serde(rename = "window")]
    window: u64,
    /// How many rows of its first slice belong to earlier windows.
    #[serde(rename = "skip")]
    skip: usize,
    /// How many of its batches have been given.
    #[serde(rename = "given")]
    given: usize,
    /// Whether an epoch's end is still to be given, after its short last batch. That is not noted
    /// for streamed slices.
    #[serde(
        rename = "owes_end",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub(super) owes_end: bool,
}

pub struct Regrouping<S: Stage> {
    name: Name,
    options: Options,
    input: Input<S>,
    /// Where the current window starts.
    start: Layer<Cursor, S::Position>,
    /// Whether the window is being read again after a restore. Its errors were given then.
    is_replaying: bool,
    /// The rows to skip in the next slice.
    skip: usize,
    head: Option<Head>,
    before_head: S::Position,
    after_head: S::Position,
    /// The window while it is filled, its key, and the window once it is full.
    draft: Window,
    key: u64,
    full: Option<Window>,
    /// Set if the epoch ends after this window, to whether that is the last.
    end: Option<bool>,
}

/// Rows that are shuffled together, in the order in which batches take them.
#[derive(Default)]
struct Window {
    slices: Arc<Vec<Arc<Slice>>>,
    runs: Vec<RowRun>,
    rows: usize,
}

/// The slice that was read last.
struct Head {
    tag: Tag,
    slice: Arc<Slice>,
    faults: Vec<(usize, Error)>,
    /// The first row that is in no window yet.
    row: usize,
}

impl<S: Stage<Item = Slice>> Regrouping<S> {
    pub(super) fn new(
        name: &Name,
        options: Options,
        input: Input<S>,
        at: &Layer<Cursor, S::Position>,
    ) -> Self {
        Self {
            name: name.clone(),
            options,
            input,
            start: at.clone(),
            is_replaying: at.own.given > 0,
            skip: at.own.skip,
            head: None,
            before_head: at.upstream.clone(),
            after_head: at.upstream.clone(),
            draft: Window::default(),
            key: 0,
            full: None,
            end: None,
        }
    }

    /// Adds rows to the draft until it is full or the epoch ends. Stops at each error.
    fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        while self.end.is_none() && self.draft.rows < self.options.window() {
            let Some(head) = self.head.as_mut().filter(|head| head.row < head.slice.rows) else {
                match ready!(self.input.poll(cx, UNLIMITED)) {
                    Event::Item(tag, slice) => self.begin_slice(tag, slice),
                    Event::Error(error) => return Poll::Ready(Err(error)),
                    Event::EpochEnd { last } => self.end = Some(last),
                }
                continue;
            };
            if let Some((_, error)) = head.faults.pop_if(|(row, _)| *row == head.row) {
                head.row += 1;
                return Poll::Ready(Err(head.tag.annotate(&self.name, error)));
            }
            let slices = Arc::make_mut(&mut self.draft.slices);
            if slices.is_empty() {
                self.key = Purpose::Stage.key(head.tag.key, self.start.own.window);
            }
            if !slices
                .last()
                .is_some_and(|last| Arc::ptr_eq(last, &head.slice))
            {
                slices.push(head.slice.clone());
            }
            let good = head.faults.last().map_or(head.slice.rows, |&(row, _)| row) - head.row;
            let len = good.min(self.options.window() - self.draft.rows);
            self.draft.runs.push(RowRun {
                slice: slices.len() as u32 - 1,
                first: head.row as u32,
                len: len as u32,
            });
            (head.row, self.draft.rows) = (head.row + len, self.draft.rows + len);
        }
        Poll::Ready(Ok(()))
    }

    fn begin_slice(&mut self, tag: Tag, mut slice: Slice) {
        std::mem::swap(&mut self.before_head, &mut self.after_head);
        self.input.save(&mut self.after_head);
        let (row, mut faults) = (
            std::mem::take(&mut self.skip),
            std::mem::take(&mut slice.faults),
        );
        faults.retain(|&(bad, _)| bad >= row);
        let slice = Arc::new(slice);
        self.head = Some(Head {
            tag,
            slice,
            faults,
            row,
        });
    }

    fn finish_draft(&mut self) -> Window {
        let mut window = std::mem::take(&mut self.draft);
        if self.options.shuffled.is_some() {
            let mut rows = Vec::with_capacity(window.rows);
            for run in window.runs {
                rows.extend((run.first..run.first + run.len).map(|first| RowRun {
                    first,
                    len: 1,
                    ..run
                }));
            }
            Rng::new(self.key).shuffle(&mut rows);
            window.runs = rows;
        }
        window
    }

    /// The next batch of a full window, if it has one left.
    fn pick(&mut self, window: &Window) -> Option<(Tag, BatchRows)> {
        let (
            Options {
                batch,
                shuffled,
                drop_last,
                ..
            },
            cursor,
        ) = (self.options, &mut self.start.own);
        let first = cursor.given.saturating_mul(batch);
        let rows = window.rows.saturating_sub(first).min(batch);
        if rows == 0 || (drop_last && rows < batch) {
            return None;
        }
        let number = cursor.window * (self.options.window() / batch) as u64 + cursor.given as u64;
        cursor.given += 1;
        let runs = shuffled.map_or(0..window.runs.len(), |_| first..first + rows);
        let tag = Tag::new(Purpose::Group.key(self.key, number), number);
        let (slices, runs) = (window.slices.clone(), window.runs[runs].to_vec());
        Some((tag, BatchRows { slices, runs, rows }))
    }
}

impl<S: Stage<Item = Slice>> Run for Regrouping<S> {
    type Item = BatchRows;
    type Position = Layer<Cursor, S::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<BatchRows>> {
        loop {
            let Some(window) = self.full.take() else {
                match ready!(self.poll_fill(cx)) {
                    Err(error) if self.is_replaying && error.is_skippable() => {}
                    Err(error) => return Poll::Ready(Event::Error(error)),
                    Ok(()) => self.full = Some(self.finish_draft()),
                }
                continue;
            };
            if std::mem::take(&mut self.is_replaying)
                && window.rows.div_ceil(self.options.batch) < self.start.own.given
            {
                return Poll::Ready(Event::Error(replay_fell_short(&self.name)));
            }
            if let Some((tag, pick)) = self.pick(&window) {
                self.full = Some(window);
                return Poll::Ready(Event::Item(tag, pick));
            }
            if let Some(last) = self.end.take() {
                self.input.save(&mut self.after_head);
                (self.start, self.head) = (self.after_head.clone().into(), None);
                return Poll::Ready(Event::EpochEnd { last });
            }
            self.start.upstream.clone_from(&self.before_head);
            self.start.own = Cursor {
                window: self.start.own.window + 1,
                skip: self.head.as_ref().map_or(0, |head| head.row),
                ..Cursor::default()
            };
        }
    }

    fn save(&self, into: &mut Self::Position) {
        into.clone_from(&self.start);
    }
}
