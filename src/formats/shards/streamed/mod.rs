//! Streams records as they lie in the files, with no window.
//!
//! It interleaves `n` sequences of blocks. Sequence `s` reads every `n`th block of the epoch's
//! order, starting with block `s`.

mod block;
mod deal;
pub(super) mod earlier;
mod layout;
mod sequence;

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use block::Order;
pub(super) use layout::Streaming;
use sequence::{BlockSequence, Chunk, Unopened};

use super::position::{Cursor, ShardsPosition};
use super::record::InFile;
use super::{FileOffset, Format, Record, Shards};
use crate::exec::{Branch, BranchScheduler, cores_for};
use crate::protocol::{Event, Name, Origin, Run, Scope, Tag};
use crate::rng::{Purpose, derive};
use crate::stats::{Queue, Role};

pub struct StreamedRun<F: Format> {
    name: Name,
    shards: Arc<Shards<F>>,
    source: Streaming,
    scope: Scope,
    at: ShardsPosition,
    epoch: Option<Epoch<F>>,
}

struct Epoch<F: Format> {
    key: u64,
    scheduler: BranchScheduler<BlockSequence<F>>,
    heads: Vec<Head<F>>,
    /// How many sequences have blocks left.
    live: usize,
}

/// The consumer's end of a sequence.
struct Head<F: Format> {
    blocks_left: u64,
    chunk: Option<Chunk<F>>,
    /// The origin that the current block's records share. Records with keys each get their own.
    origin: Option<Arc<dyn Origin>>,
}

impl<F: Format> StreamedRun<F> {
    pub(super) fn new(
        name: &Name,
        shards: &Arc<Shards<F>>,
        source: Streaming,
        scope: Scope,
        at: &ShardsPosition,
    ) -> Self {
        Self {
            name: name.clone(),
            shards: shards.framing_as_earlier(source.has_earlier_framing),
            source,
            scope,
            at: at.clone(),
            epoch: None,
        }
    }

    /// Starts on the pass's files, or on those of an addition. Returns `None` after the last.
    fn begin_epoch(&mut self) -> Option<Epoch<F>> {
        let (shards, settings) = (&self.shards, &self.source.settings);
        let files = &self.source.reading.files;
        let bounds = self.at.bounds(files.0.len())?;
        let blocks = Arc::new(self.source.cut_between(&bounds));
        let (len, key) = (blocks.len(), self.scope.epoch_key(Purpose::Order));
        let key = (self.at.cursor.addition).map_or(key, |nth| derive(key, nth as u64));
        let order = match settings.shuffle {
            false => Order::Sequential,
            true => earlier::shuffled(len, key, settings.is_in_blocks),
        };
        let width = len.min(self.source.width() as u64) as usize;
        self.at.cursor.sequences.resize(width, [0; 4]);
        let (mut sequences, mut heads) = (Vec::new(), Vec::new());
        for (first, &saved) in self.at.cursor.sequences.iter().enumerate() {
            let (done, start) = FileOffset::unpack(saved);
            let next = done
                .saturating_mul(width as u64)
                .saturating_add(first as u64);
            let blocks = Unopened {
                blocks: blocks.clone(),
                order: order.clone(),
                places: (next..len).step_by(width),
            };
            heads.push(Head {
                blocks_left: len.saturating_sub(next).div_ceil(width as u64),
                chunk: None,
                origin: None,
            });
            sequences.push(BlockSequence::new(
                shards,
                files,
                self.source.width(),
                blocks,
                start,
                &self.scope,
            ));
        }
        let cores = cores_for(&self.scope);
        let busy = match BlockSequence::<F>::FINISHES_APART {
            true => cores,
            false => cores.min(width),
        };
        // With remote files each sequence gets a worker, so that one that waits for the network
        // cannot hold up another.
        let workers = if files.is_local() {
            busy
        } else {
            busy.max(width)
        };
        if !self.scope.threads.are_inline() {
            self.scope.meter.describe(Role::Readers, workers);
        }
        Some(Epoch {
            key: self.scope.epoch_key(Purpose::Items),
            scheduler: BranchScheduler::new(
                sequences,
                (!self.scope.threads.are_inline()).then_some(workers),
                self.scope.gate.apart(),
                &self.scope,
            ),
            live: heads.iter().filter(|head| head.blocks_left > 0).count(),
            heads,
        })
    }
}

impl<F: Format> Run for StreamedRun<F> {
    type Item = F::Item;
    type Position = ShardsPosition;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<F::Item>> {
        loop {
            ready!(self.scope.gate.poll_open(cx));
            if self.scope.is_draining() {
                return Poll::Ready(self.scope.drained());
            }
            let Some(epoch) = &mut self.epoch else {
                self.epoch = self.begin_epoch();
                if self.epoch.is_some() {
                    continue;
                }
                self.at.end_pass();
                return Poll::Ready(self.scope.end_epoch(self.source.settings.epochs));
            };
            if epoch.live == 0 {
                self.epoch = None;
                self.at.cursor = Cursor {
                    place: self.at.cursor.place,
                    addition: Some(self.at.cursor.addition.map_or(1, |nth| nth + 1)),
                    ..Cursor::default()
                };
                continue;
            }
            let Cursor {
                place,
                turn,
                sequences,
                ..
            } = &mut self.at.cursor;
            let next_turn = if *turn + 1 < sequences.len() {
                *turn + 1
            } else {
                0
            };
            let (head, saved) = (&mut epoch.heads[*turn], &mut sequences[*turn]);
            if head.blocks_left == 0 {
                *turn = next_turn;
                continue;
            }
            let Some(chunk) = &mut head.chunk else {
                match ready!(epoch.scheduler.poll(*turn, cx)) {
                    Ok(chunk) => head.chunk = Some(chunk),
                    Err(panic) => return Poll::Ready(Event::Error(panic.in_stage(&self.name))),
                }
                continue;
            };
            if let Some(Record { item, at, after }) = chunk.next() {
                let mut tag = Tag::new(derive(epoch.key, *place), at.number().unwrap_or(*place));
                let is_shared = at.number().is_some();
                let origin = || Arc::new(InFile(chunk.file.clone(), at)) as Arc<dyn Origin>;
                tag.origin.0 = Some(if is_shared {
                    head.origin.get_or_insert_with(origin).clone()
                } else {
                    origin()
                });
                *saved = after.pack(saved[0]);
                (*place, *turn) = (*place + 1, next_turn);
                return Poll::Ready(Event::of(&self.name, tag, item));
            }
            if let Some(Chunk {
                file,
                end: Some(end),
                ..
            }) = head.chunk.take()
            {
                (head.blocks_left, head.origin) = (head.blocks_left - 1, None);
                epoch.live -= usize::from(head.blocks_left == 0);
                *saved = [saved[0] + 1, 0, 0, 0];
                if let Err(error) = end {
                    return Poll::Ready(Event::Error(file.annotate(error).in_stage(&self.name)));
                }
            }
        }
    }

    #[inline]
    fn save(&self, into: &mut ShardsPosition) {
        into.clone_from(&self.at);
    }

    fn queue(&self) -> Option<Queue> {
        self.epoch.as_ref()?.scheduler.queue()
    }
}
