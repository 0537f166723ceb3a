//! The source stage that reads shards.
//!
//! It interleaves `n` sequences of blocks. Sequence `s` reads every `n`th block of the epoch's
//! order, starting with block `s`. Without `blocks()`, each file is one block.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::block::{Blocks, Order};
use super::position::{Cursor, ShardsPosition};
use super::sequence::{BlockSequence, Chunk, InFile, Unopened};
use super::{FileOffset, Format, Record, Shards};
use crate::checkpoint::{Kind, Layer, Part};
use crate::error::Result;
use crate::exec::{Branch, BranchScheduler, cores_for};
use crate::pipeline::{EPOCHS, Pipeline};
use crate::protocol::{
    Event, Name, Origin, Properties, Remaining, Resume, Run, RunGate, Scope, Stage, Tag, named,
};
use crate::rng::{Permutation, Purpose, derive};
use crate::stats::{Queue, Role};

const BLOCK_SIZE: &str = "block size";

impl<F: Format> Shards<F> {
    /// Streams the records.
    pub fn pipeline(self) -> Pipeline<FromShards<F>> {
        let (epochs, width, limit) = (self.epochs, self.width(), self.max_record_bytes);
        let (block, is_shared_twice) = (self.block_bytes, self.lane.and(self.rank).is_some());
        Pipeline::new(FromShards::new(self))
            .require(!is_shared_twice, || {
                "a lane is a share already; leave out `shard_exactly_once`".to_owned()
            })
            .nonzero(block.unwrap_or(1), "`block_bytes`")
            .nonzero(epochs, EPOCHS)
            .nonzero(width, "the number of files to interleave")
            .nonzero(limit, "`max_record_bytes`")
    }

    /// If the list with the identity `was` is the start of ours: the part that it had, and its
    /// length.
    fn before_appending(&self, ours: &Part, was: &str) -> Option<(Part, serde_json::Value)> {
        let count = self.files.count_in(was)?;
        let part = ours.clone().with(Kind::Files.setting(), was);
        let part = part.with_some(BLOCK_SIZE, self.block_size(0..count));
        Some((part, count.into()))
    }
}

pub struct FromShards<F> {
    name: Name,
    shards: Arc<Shards<F>>,
    blocks: Arc<Blocks>,
}

impl<F: Format> FromShards<F> {
    fn new(shards: Shards<F>) -> Self {
        Self {
            name: "read".into(),
            blocks: Arc::new(shards.cut()),
            shards: Arc::new(shards),
        }
    }
}

impl<F: Format> Stage for FromShards<F> {
    type Item = F::Item;
    type Position = Layer<ShardsPosition>;
    type Run = ShardsRun<F>;

    named!();

    fn properties(&self) -> Properties {
        let part = Part::new("shards")
            .with("format", F::NAME)
            .with_some("lane", self.shards.lane.map(|lane| lane.index))
            .with(Kind::Files.setting(), &self.shards.identity)
            .with(
                "order",
                if self.shards.shuffle {
                    "shuffled (1)"
                } else {
                    "sequential"
                },
            )
            .with("interleave", self.shards.width())
            .with_some(
                "dealing",
                self.shards.is_in_blocks.then_some("by bytes (1)"),
            )
            .with_some(
                BLOCK_SIZE,
                self.shards.block_size(0..self.shards.files.0.len()),
            )
            .with_some(
                "share",
                self.shards
                    .rank
                    .map(|rank| format!("exactly once, as {rank}")),
            );
        let shards = self.shards.clone();
        Properties::source(self.shards.format.describe(part))
            .changeable(Kind::Files, move |ours, was| {
                shards.before_appending(ours, was)
            })
    }

    fn start_position(&self) -> Layer<ShardsPosition> {
        Layer::default()
    }

    fn remaining(&self, scope: &Scope, _: &Layer<ShardsPosition>) -> Remaining {
        Remaining::new(scope.epochs_left(self.shards.epochs), None, 0)
    }

    fn open(&self, scope: Scope, at: &Layer<ShardsPosition>) -> Result<ShardsRun<F>> {
        Ok(ShardsRun {
            name: self.name.clone(),
            shards: self.shards.clone(),
            blocks: self.blocks.clone(),
            scope,
            at: at.own.clone(),
            epoch: None,
        })
    }
}

impl<F: Format> Resume for FromShards<F> {}

pub struct ShardsRun<F: Format> {
    name: Name,
    shards: Arc<Shards<F>>,
    blocks: Arc<Blocks>,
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

impl<F: Format> ShardsRun<F> {
    /// Starts on the pass's files, or on those of an addition. Returns `None` after the last.
    fn begin_epoch(&mut self) -> Option<Epoch<F>> {
        let files = self.shards.files.0.len();
        let blocks = match self.at.bounds(files)? {
            bounds if bounds == [0, files] => self.blocks.clone(),
            bounds => Arc::new(self.shards.cut_between(&bounds)),
        };
        let (len, key) = (blocks.len(), self.scope.epoch_key(Purpose::Order));
        let key = (self.at.cursor.addition).map_or(key, |nth| derive(key, nth as u64));
        let order = match (self.shards.shuffle, self.shards.is_in_blocks) {
            (false, _) => Order::Sequential,
            (true, false) => Order::listed(len, key),
            (true, true) => Order::Computed(Permutation::new(len, key)),
        };
        let width = len.min(self.shards.width() as u64) as usize;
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
                &self.shards,
                blocks,
                start,
                self.scope.inline,
            ));
        }
        let cores = cores_for(&self.scope);
        let busy = match BlockSequence::<F>::FINISHES_APART {
            true => cores,
            false => cores.min(width),
        };
        // With remote files each sequence gets a worker, so that one that waits for the network
        // cannot hold up another.
        let workers = if self.shards.files.is_local() {
            busy
        } else {
            busy.max(width)
        };
        if !self.scope.inline {
            self.scope.meter.describe(Role::Readers, workers);
        }
        Some(Epoch {
            key: self.scope.epoch_key(Purpose::Items),
            scheduler: BranchScheduler::new(
                sequences,
                (!self.scope.inline).then_some(workers),
                RunGate::new(&self.scope.gate.pause),
                &self.scope,
            ),
            live: heads.iter().filter(|head| head.blocks_left > 0).count(),
            heads,
        })
    }
}

impl<F: Format> Run for ShardsRun<F> {
    type Item = F::Item;
    type Position = Layer<ShardsPosition>;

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
                self.at.cursor = Cursor::default();
                self.at.lengths.tick_and_keep();
                return Poll::Ready(self.scope.end_epoch(self.shards.epochs));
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
    fn save(&self, into: &mut Layer<ShardsPosition>) {
        into.own.clone_from(&self.at);
    }

    fn queue(&self) -> Option<Queue> {
        self.epoch.as_ref()?.scheduler.queue()
    }
}
