//! The source stage that reads shards.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::{self, Either};

use super::position::ShardsPosition;
use super::source::{Route, Source};
use super::streamed::StreamedRun;
use super::windowed::{RecordsRun, draw};
use super::{Format, Shards};
use crate::error::{Error, Result};
use crate::pipeline::Pipeline;
use crate::protocol::{
    Event, Name, Properties, RandomAccess, Remaining, Resume, Run, Scope, Sealed, Stage,
    Substitutes, named,
};
use crate::stats::Queue;

impl<F: Format> Shards<F> {
    /// Streams the records. After [`shard`](Self::shard), it first blocks to count them.
    pub fn pipeline(self) -> Pipeline<FromShards<F>> {
        let shards = Arc::new(self);
        let (name, source) = ("read".into(), Source::new(&shards));
        Pipeline::new(FromShards {
            name,
            shards,
            source,
        })
    }

    /// The rows that a stream of this share gives, from each block and its file.
    #[cfg(feature = "parquet")]
    pub(in crate::formats) fn count_share(
        &self,
        rows_in: impl Fn(usize, Option<&super::Cut>, super::Share) -> Result<u64>,
    ) -> Result<u64>
    where
        F: Clone,
    {
        self.files.check()?;
        let source = Source::new(&Arc::new(self.clone()));
        let Some(streaming) = source.streaming() else {
            return source.reading().count_share();
        };
        let blocks = streaming.uncut_blocks().into_iter();
        blocks
            .map(|block| rows_in(block.file, block.cut.as_ref(), block.share))
            .sum()
    }
}

pub struct FromShards<F> {
    name: Name,
    shards: Arc<Shards<F>>,
    source: Source,
}

impl<F> Sealed for FromShards<F> {}

impl<F: Format> Stage for FromShards<F> {
    type Item = F::Item;
    type Position = ShardsPosition;
    type Run = ShardsRun<F>;

    named!();

    fn properties(&self) -> Properties {
        self.source.properties()
    }

    fn start_position(&self) -> ShardsPosition {
        self.source.start_position()
    }

    fn remaining(&self, scope: &Scope, at: &ShardsPosition) -> Remaining {
        self.source.remaining(scope, at)
    }

    fn advance(&self, scope: &Scope, at: &mut ShardsPosition, items: u64) -> bool {
        self.source.advance(scope, at, items)
    }

    fn open(&self, scope: Scope, at: &ShardsPosition) -> Result<ShardsRun<F>> {
        let (name, shards, source) = (self.name.clone(), self.shards.clone(), self.source.clone());
        Ok(ShardsRun {
            run: match self.source.route(&scope, at)? {
                Route::Streamed(source) => {
                    Either::Left(StreamedRun::new(&name, &shards, *source, scope.clone(), at))
                }
                Route::Windowed(parts) => Either::Right(RecordsRun::new(&name, *parts, &scope)),
            },
            upgrade: at.is_due_to_move().then(|| {
                Box::new((
                    Self {
                        name,
                        shards,
                        source,
                    },
                    scope,
                ))
            }),
        })
    }
}

impl<F: Format> Resume for FromShards<F> {}

impl<F: Format> RandomAccess for FromShards<F> {
    fn substitutes(&self, _: &Scope) -> Substitutes<F::Item> {
        let (name, reading) = (self.name.clone(), self.source.reading());
        Box::new(move |request| Box::pin(future::ready(draw::<F>(&name, &reading, request))))
    }
}

pub struct ShardsRun<F: Format> {
    run: Either<StreamedRun<F>, RecordsRun<F>>,
    /// What it takes to go on under today's rule, while that is still to come.
    upgrade: Option<Box<(FromShards<F>, Scope)>>,
}

impl<F: Format> ShardsRun<F> {
    #[cold]
    fn end_earlier_pass(&mut self) -> Result<()> {
        let Some((stage, scope)) = self.upgrade.as_deref_mut() else {
            return Ok(());
        };
        let mut at = stage.start_position();
        self.run.save(&mut at);
        scope.epoch += 1;
        if !at.is_due_to_move() {
            *self = stage.open(scope.clone(), &at)?;
        }
        Ok(())
    }
}

impl<F: Format> Run for ShardsRun<F> {
    type Item = F::Item;
    type Position = ShardsPosition;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<F::Item>> {
        let event = ready!(self.run.poll(cx, demand));
        if matches!(event, Event::EpochEnd { last: false })
            && let Err(error) = self.end_earlier_pass()
        {
            return Poll::Ready(Event::Error(error));
        }
        Poll::Ready(event)
    }

    #[inline]
    fn save(&self, into: &mut ShardsPosition) {
        self.run.save(into);
    }

    fn queue(&self) -> Option<Queue> {
        self.run.queue()
    }
}

/// The stage that only streams, for a later one that opens it where there are no windows.
pub struct Streamed<F> {
    pub(in crate::formats) name: Name,
    pub(in crate::formats) shards: Arc<Shards<F>>,
    pub(in crate::formats) source: Source,
}

impl<F> Sealed for Streamed<F> {}

impl<F: Format> Stage for Streamed<F> {
    type Item = F::Item;
    type Position = ShardsPosition;
    type Run = StreamedRun<F>;

    named!();

    fn properties(&self) -> Properties {
        self.source.properties()
    }

    fn start_position(&self) -> ShardsPosition {
        self.source.start_position()
    }

    fn remaining(&self, scope: &Scope, at: &ShardsPosition) -> Remaining {
        self.source.remaining(scope, at)
    }

    fn open(&self, scope: Scope, at: &ShardsPosition) -> Result<StreamedRun<F>> {
        let source = self.source.streaming();
        let source = source.ok_or_else(|| Error::config("this order needs windows"))?;
        Ok(StreamedRun::new(
            &self.name,
            &self.shards,
            source,
            scope,
            at,
        ))
    }
}
