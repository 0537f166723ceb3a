//! The stage that regroups slices into batches of an exact size, and shuffles their rows.
//!
//! It takes a window of a whole number of batches at a time. A window starts and ends in the middle
//! of a slice, so the position is the one before its first slice, with the rows to skip there.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use serde::{Deserialize, Serialize};

use super::gather::{Pick, RowRun, Window};
use super::slice::{Slice, Slicer};
use crate::checkpoint::{Layer, Part};
use crate::control::UNLIMITED;
use crate::error::{Error, Result, warning};
use crate::protocol::{
    Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Stage, Tag, adaptor,
    replay_fell_short,
};
use crate::rng::{Purpose, Rng};

pub struct Windows<S> {
    pub(super) upstream: S,
    pub(super) name: Name,
    pub(super) options: Options,
    pub(super) slicer: Arc<Slicer>,
}

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) batch: usize,
    /// About how many rows are shuffled together, if any are.
    pub(super) shuffled: Option<usize>,
    pub(super) drop_last: bool,
    /// Whether a window should have rows of several blocks.
    pub(super) mixes_blocks: bool,
}

impl Options {
    fn window(self) -> usize {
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
}

impl<S: Stage<Item = Slice>> Stage for Windows<S> {
    type Item = Pick;
    type Position = Layer<Cursor, S::Position>;
    type Run = WindowsRun<S>;

    adaptor!();

    fn properties(&self) -> Properties {
        let Options {
            batch,
            shuffled,
            drop_last,
            ..
        } = self.options;
        let part = Part::new("tensors")
            .with("batch", batch)
            .with("drop_last", drop_last);
        let part = part.with_some("window", shuffled.map(|_| self.options.window()));
        let upstream = self.upstream.properties();
        upstream.ruling_out_changes("`tensors`").then(part)
    }

    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining {
        self.upstream.remaining(scope, &at.upstream).unknown()
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<WindowsRun<S>> {
        let window = self.options.shuffled.map_or(0, |_| self.options.window());
        self.slicer.window.store(window as u64, Relaxed);
        Ok(WindowsRun {
            name: self.name.clone(),
            options: self.options,
            input: scope
                .with_unknown_ratio()
                .open(&self.upstream, &at.upstream)?,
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
        })
    }
}

impl<S: Resume<Item = Slice>> Resume for Windows<S> {}

pub struct WindowsRun<S: Stage> {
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
    full: Option<Arc<Window>>,
    /// Set if the epoch ends after this window, to whether that is the last.
    end: Option<bool>,
}

/// The slice that was read last.
struct Head {
    tag: Tag,
    slice: Arc<Slice>,
    faults: Vec<(usize, Error)>,
    /// The first row that is in no window yet.
    row: usize,
}

impl<S: Stage<Item = Slice>> WindowsRun<S> {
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
            let slices = &mut self.draft.slices;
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
        if self.options.mixes_blocks {
            self.warn_of_one_block(&tag);
        }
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

    /// Warns if the run's first window and the slice after it are all from one block.
    fn warn_of_one_block(&mut self, next: &Tag) {
        let block = |tag: &Tag| {
            tag.origin
                .0
                .as_ref()
                .map(|origin| Arc::as_ptr(origin).addr())
        };
        let Some(last) = &self.head else {
            return;
        };
        // A run that was restored may be near the epoch's end, where few blocks are left.
        self.options.mixes_blocks = block(&last.tag) == block(next) && self.start.own.window <= 1;
        if self.options.mixes_blocks && self.start.own.window == 1 {
            self.options.mixes_blocks = false;
            warning!(
                "the rows of {} are shuffled only within a window, as they are all in one block; \
                 store them in smaller row groups or files, or enlarge `shuffle_window`",
                next.place()
                    .path()
                    .unwrap_or("the table".as_ref())
                    .display()
            );
        }
    }

    fn finish_draft(&mut self) -> Arc<Window> {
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
        Arc::new(window)
    }

    /// The next batch of a full window, if it has one left.
    fn pick(&mut self, window: &Arc<Window>) -> Option<(Tag, Pick)> {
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
        let window = window.clone();
        Some((tag, Pick { window, runs, rows }))
    }
}

impl<S: Stage<Item = Slice>> Run for WindowsRun<S> {
    type Item = Pick;
    type Position = Layer<Cursor, S::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<Pick>> {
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
                given: 0,
            };
        }
    }

    fn save(&self, into: &mut Self::Position) {
        into.clone_from(&self.start);
    }
}
