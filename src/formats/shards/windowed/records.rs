//! Decodes the records of windows on every core, and gives them in order.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::feed::{Delivery, Feed};
use super::load::Window;
use super::progress::Progress;
use super::task::Pick;
use crate::error::{Error, Result, catch_panic};
use crate::exec::{Branch, BranchScheduler, cores_for};
use crate::formats::shards::position::ShardsPosition;
use crate::formats::shards::{Format, Frames, Reader, RecordPlace, Unpacked};
use crate::protocol::{Event, Name, Run, Scope, Tag};
use crate::stats::{Queue, Role};

/// A chunk ends at this many records or bytes.
const CHUNK: (u64, u64) = (1024, 256 << 10);
/// The same, for a reader on its consumer's thread. There may be thousands of those.
const INLINE_CHUNK: (u64, u64) = (64, 16 << 10);

type FramesOf<F> = <<F as Format>::Reader as Reader>::Frames;

/// Decodes some of a window's records.
pub(super) fn unpack<F: Format>(window: &Window, picks: &[Pick], into: &mut Unpacked<F::Item>) {
    let is_cut = |pick: &Pick| pick.piece == Pick::CUT_SHORT;
    for run in picks.split_inclusive(is_cut) {
        let cut = run.last().filter(|last| is_cut(last));
        let whole = run[..run.len() - cut.iter().len()].iter();
        let held = Vec::from_iter(whole.map(|pick| (window.piece(pick.piece), pick.row)));
        FramesOf::<F>::unpack(&held, into);
        into.extend(cut.map(|&cut| (RecordPlace::Row(0), Err(window.cut_short(cut)))));
    }
}

/// Pairs a decoded record with its tag, or names it in its error.
#[inline]
pub(super) fn tagged<T>(
    stage: &Name,
    window: &Window,
    pick: Pick,
    (key, place): (u64, u64),
    (at, item): (RecordPlace, Result<T>),
) -> Result<(Tag, T)> {
    let mut tag = Tag::new(key, at.number().unwrap_or(place));
    if pick.piece == Pick::CUT_SHORT {
        return item
            .map(|item| (tag, item))
            .map_err(|error| error.in_stage(stage).with_key(key));
    }
    tag.origin.0 = Some(window.origin(pick, at));
    tag.attach(stage, item)
}

/// Some consecutive picks of one window.
struct Records<F: Format> {
    window: Arc<Window>,
    /// Those that have not been given.
    left: Range<usize>,
    decoded: Option<Unpacked<F::Item>>,
    /// A panic, which follows the records that were decoded before it.
    panic: Option<Error>,
}

impl<F: Format> Records<F> {
    #[inline]
    fn decoded(&mut self) -> &mut Unpacked<F::Item> {
        self.decoded.get_or_insert_with(|| {
            let mut decoded = Unpacked::with_capacity(self.left.len());
            let picks = &self.window.picks[self.left.clone()];
            self.panic = catch_panic(|| {
                unpack::<F>(&self.window, picks, &mut decoded);
                Ok(())
            })
            .err();
            decoded
        })
    }
}

enum Chunk<F: Format> {
    Records(Records<F>),
    EpochEnd,
    Failed(Error),
}

/// Cuts windows into chunks. It is the one branch of a `BranchScheduler`.
struct Chunks<F> {
    feed: Feed,
    /// The current window, and the first of its picks that is in no chunk.
    current: Option<(Arc<Window>, usize)>,
    most: (u64, u64),
    format: PhantomData<fn() -> F>,
}

impl<F: Format> Branch for Chunks<F> {
    type Chunk = Chunk<F>;

    const FINISHES_APART: bool = FramesOf::<F>::NEED_DECODING;
    const LETS_CONSUMER_FINISH: bool = !FramesOf::<F>::HOLD_ONE;

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<(Chunk<F>, bool)> {
        let (window, start) = match self.current.take() {
            Some(current) => current,
            None => match ready!(self.feed.poll(cx)) {
                Ok(Delivery::Window(window, given)) => (window, given),
                Ok(Delivery::EpochEnd { last }) => return Poll::Ready((Chunk::EpochEnd, !last)),
                Err(error) => return Poll::Ready((Chunk::Failed(error), false)),
            },
        };
        let len = (self.most.1 / window.record_bytes.max(1)).clamp(1, self.most.0);
        let left = start..window.picks.len().min(start + len as usize);
        self.current = (left.end < window.picks.len()).then(|| (window.clone(), left.end));
        let records = Records {
            window,
            left,
            decoded: None,
            panic: None,
        };
        Poll::Ready((Chunk::Records(records), true))
    }

    fn bytes(chunk: &Chunk<F>) -> usize {
        match chunk {
            Chunk::Records(records) => records.left.len() * records.window.record_bytes as usize,
            _ => 0,
        }
    }

    fn finish(chunk: &mut Chunk<F>) {
        if let Chunk::Records(records) = chunk {
            records.decoded();
        }
    }
}

pub struct RecordsRun<F: Format> {
    name: Name,
    scheduler: BranchScheduler<Chunks<F>>,
    head: Option<Records<F>>,
    progress: Progress,
}

impl<F: Format> RecordsRun<F> {
    pub(in crate::formats::shards) fn new(
        name: &Name,
        (feed, progress): (Feed, Progress),
        scope: &Scope,
    ) -> Self {
        let chunks = Chunks {
            feed,
            current: None,
            most: if scope.threads.are_inline() {
                INLINE_CHUNK
            } else {
                CHUNK
            },
            format: PhantomData,
        };
        let workers = (!scope.threads.are_inline()).then(|| cores_for(scope));
        workers.inspect(|&workers| scope.meter.describe(Role::Readers, workers));
        Self {
            name: name.clone(),
            scheduler: BranchScheduler::new(vec![chunks], workers, scope.gate.apart(), scope),
            head: None,
            progress,
        }
    }

    /// Moves on to the next chunk, and returns the event that this causes, if any.
    #[cold]
    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event<F::Item>>> {
        let error = match self.head.take().and_then(|head| head.panic) {
            Some(panic) => panic,
            None => match ready!(self.scheduler.poll(0, cx)) {
                Ok(Chunk::Records(_)) if self.progress.is_ahead() => return Poll::Ready(None),
                Ok(Chunk::Records(records)) => {
                    self.progress.enter(&records.window, records.left.start);
                    self.head = Some(records);
                    return Poll::Ready(None);
                }
                Ok(Chunk::EpochEnd) => return Poll::Ready(self.progress.end_epoch()),
                Ok(Chunk::Failed(error)) | Err(error) => error,
            },
        };
        Poll::Ready(Some(Event::Error(error.in_stage(&self.name))))
    }
}

impl<F: Format> Run for RecordsRun<F> {
    type Item = F::Item;
    type Position = ShardsPosition;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<F::Item>> {
        loop {
            if let Some(event) = ready!(self.progress.poll_turn(cx)) {
                return Poll::Ready(event);
            }
            if let Some(head) = self.head.as_mut().filter(|_| !self.progress.is_ahead())
                && let Some(record) = head.decoded().pop_front()
            {
                let pick = head.window.picks[head.left.start];
                head.left.start += 1;
                return Poll::Ready(
                    tagged(&self.name, &head.window, pick, self.progress.take(), record).into(),
                );
            }
            if let Some(event) = ready!(self.poll_chunk(cx)) {
                return Poll::Ready(event);
            }
        }
    }

    #[inline]
    fn save(&self, into: &mut ShardsPosition) {
        self.progress.save(into);
    }

    fn queue(&self) -> Option<Queue> {
        self.scheduler.queue()
    }
}
