//! The source stage that says which rows each batch of a table has.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use futures::future::Either;

use super::gather::BatchRows;
use super::picking::Picking;
use super::regroup::{Cursor, Options, Regrouping};
use super::slices::{Slices, Tabular};
use crate::checkpoint::{Adoption, Layer, Part};
use crate::error::Result;
use crate::formats::shards::{Route, Shards, ShardsPosition, Source, Streamed};
use crate::protocol::{
    BatchSizes, Division, Event, LastSteps, Name, Properties, Remaining, Resume, Run, Scope,
    Sealed, Stage, named,
};

type Position = Layer<Cursor, ShardsPosition>;

pub struct TableRows<F> {
    pub(super) name: Name,
    pub(super) slices: Arc<Shards<Slices<F>>>,
    pub(super) source: Source,
    pub(super) options: Options,
    /// How many bytes of the reader's window a row stands for, over all lanes.
    pub(super) window_bytes_per_row: u64,
    pub(super) adoption: Adoption,
}

impl<F: Tabular> TableRows<F> {
    /// A shuffled stream is an earlier rule, whose window the checkpoint knows.
    fn streamed_options(&self) -> Options {
        let saved = self.adoption.saved().filter(|_| self.source.is_shuffled());
        let window = saved.and_then(|saved| saved.part.setting("window")?.parse().ok());
        let shuffled = self.options.shuffled.or(window);
        Options {
            shuffled,
            ..self.options
        }
    }

    /// After an epoch's short last batch, the source is one epoch ahead of this stage.
    fn source_scope(&self, mut scope: Scope, at: &Cursor) -> Scope {
        let Options {
            batch, drop_last, ..
        } = self.options;
        scope.epoch += u64::from(at.owes_end);
        scope.batching.size = scope.batching.size.saturating_mul(batch as u64);
        scope.batching.last_steps = match drop_last {
            true => LastSteps::Dropped,
            false => LastSteps::Divided(Division::new(batch)),
        };
        scope.grouped(batch as u64)
    }

    fn copy(&self) -> Self {
        Self {
            name: self.name.clone(),
            source: self.source.clone(),
            slices: self.slices.clone(),
            adoption: self.adoption.clone(),
            ..*self
        }
    }
}

impl<F> Sealed for TableRows<F> {}

impl<F: Tabular> Stage for TableRows<F> {
    type Item = BatchRows;
    type Position = Position;
    type Run = TableRun<F>;

    named!();

    fn properties(&self) -> Properties {
        let Options {
            batch, drop_last, ..
        } = self.options;
        let is_mixed = self.options.shuffled.is_some();
        let source = (self.source.properties()).parted_if(is_mixed, "shuffle_window");
        if self.source.is_sharded() {
            return source.then_batch(batch, drop_last);
        }
        let part = Part::new("tensors")
            .with("batch", batch)
            .with("drop_last", drop_last);
        let properties = match self.source.is_streamed() {
            false => source.then(part),
            true => {
                let options = self.streamed_options();
                let part = part.with_some("window", options.shuffled.map(|_| options.window()));
                source.ruling_out_changes("`tensors`").then(part)
            }
        };
        properties.adopting(&self.adoption)
    }

    fn start_position(&self) -> Position {
        self.source.start_position().into()
    }

    fn remaining(&self, scope: &Scope, at: &Position) -> Remaining {
        let (scope, size) = (
            self.source_scope(scope.clone(), &at.own),
            self.options.batch as u64,
        );
        let batches = |rows: u64| {
            if self.options.drop_last {
                rows / size
            } else {
                rows.div_ceil(size)
            }
        };
        let remaining = self
            .source
            .remaining(&scope, &at.upstream)
            .map(|rows| Some(batches(rows)));
        if at.own.owes_end {
            remaining.after_epoch_end()
        } else {
            remaining
        }
    }

    fn advance(&self, scope: &Scope, at: &mut Position, items: u64) -> bool {
        let (scope, rows) = (
            self.source_scope(scope.clone(), &at.own),
            items.saturating_mul(self.options.batch as u64),
        );
        !at.own.owes_end && self.source.advance(&scope, &mut at.upstream, rows)
    }

    fn open(&self, scope: Scope, at: &Position) -> Result<TableRun<F>> {
        let inner = self.source_scope(scope.clone(), &at.own);
        let run = match self.source.route(&inner, &at.upstream)? {
            Route::Streamed(_) => {
                let options = self.streamed_options();
                self.slices.format.slicer.window.store(
                    options.shuffled.map_or(0, |_| options.window() as u64),
                    Relaxed,
                );
                let slices = Streamed {
                    name: "read".into(),
                    shards: self.slices.clone(),
                    source: self.source.clone(),
                };
                let input = scope
                    .clone()
                    .with_unknown_ratio()
                    .open(&slices, &at.upstream)?;
                Either::Left(Regrouping::new(&self.name, options, input, at))
            }
            Route::Windowed(parts) => {
                self.slices.format.slicer.window.store(0, Relaxed);
                let owed = at
                    .own
                    .owes_end
                    .then(|| self.source.remaining(&inner, &at.upstream).is_over());
                let sizes = match inner.batching.last_steps {
                    LastSteps::Divided(division) => Some(BatchSizes::new(division)),
                    _ => None,
                };
                Either::Right(Picking::new(&self.name, self.options, *parts, sizes, owed))
            }
        };
        let upgrade = at
            .upstream
            .is_due_to_move()
            .then(|| Box::new((self.copy(), scope)));
        Ok(TableRun { run, upgrade })
    }
}

impl<F: Tabular> Resume for TableRows<F> {}

pub struct TableRun<F: Tabular> {
    run: Either<Regrouping<Streamed<Slices<F>>>, Picking>,
    /// What it takes to go on under today's rule, while that is still to come.
    upgrade: Option<Box<(TableRows<F>, Scope)>>,
}

impl<F: Tabular> Run for TableRun<F> {
    type Item = BatchRows;
    type Position = Position;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<BatchRows>> {
        let event = ready!(self.run.poll(cx, demand));
        if let (Event::EpochEnd { last: false }, Some((stage, scope))) =
            (&event, self.upgrade.as_deref_mut())
        {
            let mut at = stage.start_position();
            self.run.save(&mut at);
            scope.epoch += 1;
            if !at.upstream.is_due_to_move() {
                match stage.open(scope.clone(), &at) {
                    Ok(run) => *self = run,
                    Err(error) => return Poll::Ready(Event::Error(error)),
                }
            }
        }
        Poll::Ready(event)
    }

    fn save(&self, into: &mut Position) {
        self.run.save(into);
    }
}
