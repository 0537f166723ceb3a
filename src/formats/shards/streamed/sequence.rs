//! One of the interleaved sequences of blocks, read chunk by chunk.

use std::collections::VecDeque;
use std::iter::StepBy;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::block::{Block, Blocks, Order};
use crate::error::{Result, catch_panic, unreadable};
use crate::exec::{Branch, cores_for};
use crate::formats::folder::Files;
use crate::formats::shards::{
    Access, FileOffset, Format, Frames, OpenFile, Reader, Record, Shards,
};
use crate::io::{Around, ByteSource, DataFile};
use crate::protocol::Scope;

/// A chunk ends at this many records or bytes. Sequences divide the bytes, down to a quarter, so
/// that their records are still in the cache when the consumer takes them.
const CHUNK: (usize, usize) = (1024, 256 << 10);
/// The same, for a sequence on its consumer's thread. There may be thousands of those.
const INLINE_CHUNK: (usize, usize) = (32, 8 << 10);

type FramesOf<F> = <<F as Format>::Reader as Reader>::Frames;

/// Some records from one block, which may be followed by the block's end.
pub(super) struct Chunk<F: Format> {
    pub(super) file: Arc<DataFile>,
    frames: Option<FramesOf<F>>,
    decoded: VecDeque<Record<F::Item>>,
    /// This is set if the block ends after these records, whether cleanly or with an error.
    pub(super) end: Option<Result<()>>,
}

impl<F: Format> Chunk<F> {
    /// Takes the next record, and decodes it if no worker has.
    #[inline]
    pub(super) fn next(&mut self) -> Option<Record<F::Item>> {
        if self.decoded.is_empty() {
            self.decode(|decoded| decoded.is_empty());
        }
        self.decoded.pop_front()
    }

    /// Decodes frames for as long as `wants_more` says. A panic ends the block after the records
    /// before it.
    fn decode(&mut self, wants_more: impl Fn(&VecDeque<Record<F::Item>>) -> bool) {
        let Some(frames) = &mut self.frames else {
            return;
        };
        let decoded = catch_panic(|| {
            while wants_more(&self.decoded) {
                if !frames.decode_next(&mut self.decoded) {
                    return Ok(false);
                }
            }
            Ok(true)
        });
        match decoded {
            Ok(true) => {}
            Ok(false) => self.frames = None,
            Err(panic) => (self.frames, self.end) = (None, Some(Err(panic))),
        }
    }
}

/// The blocks that one sequence has yet to open.
#[derive(Clone)]
pub(super) struct Unopened {
    pub(super) blocks: Arc<Blocks>,
    pub(super) order: Order,
    /// Their places in the epoch's order.
    pub(super) places: StepBy<Range<u64>>,
}

impl Iterator for Unopened {
    type Item = Block;

    fn next(&mut self) -> Option<Block> {
        Some(self.blocks.get(self.order.get(self.places.next()?)))
    }
}

/// Reads its blocks one after another. It is one branch of a `BranchScheduler`.
pub(super) struct BlockSequence<F: Format> {
    shards: Arc<Shards<F>>,
    /// A restore may have chosen others than those of `shards`.
    files: Files,
    /// How many sequences there may be.
    width: usize,
    current: Option<Block>,
    later: Unopened,
    /// Where to start reading the current block.
    start: FileOffset,
    reader: Option<F::Reader>,
    /// The next block's bytes. If it is remote, they are already being fetched.
    upcoming: Option<Box<dyn ByteSource>>,
    /// Whether it runs on its consumer's thread, and so must hold little memory.
    is_inline: bool,
    /// Its share of the cores.
    cores: usize,
}

impl<F: Format> BlockSequence<F> {
    pub(super) fn new(
        shards: &Arc<Shards<F>>,
        files: &Files,
        width: usize,
        mut blocks: Unopened,
        start: FileOffset,
        scope: &Scope,
    ) -> Self {
        let is_inline = scope.threads.are_inline();
        Self {
            shards: shards.clone(),
            files: files.clone(),
            width,
            current: blocks.next(),
            later: blocks,
            start,
            reader: None,
            upcoming: None,
            is_inline,
            cores: if is_inline {
                1
            } else {
                cores_for(scope) / width / scope.copies.sources
            },
        }
    }

    fn bytes_of(&self, block: &Block) -> Box<dyn ByteSource> {
        let file = &self.files.0[block.file];
        match self.part_of(block) {
            Some(bytes) => Box::new(Around::new(file, bytes, self.is_inline)),
            None => file.stream(self.is_inline),
        }
    }

    /// A block's bytes, unless it has all of its file.
    fn part_of<'a>(&self, block: &'a Block) -> Option<&'a Range<u64>> {
        let bytes = &block.cut.as_ref()?.bytes;
        (bytes.end - bytes.start < self.files.0[block.file].size).then_some(bytes)
    }

    fn open(&mut self, block: &Block) -> Result<F::Reader> {
        let bytes = self.upcoming.take().unwrap_or_else(|| self.bytes_of(block));
        if F::IS_SEQUENTIAL
            && !self.is_inline
            && let Some(next) = self.later.clone().next()
        {
            self.upcoming.insert(self.bytes_of(&next)).start_fetching();
        }
        let start = std::mem::take(&mut self.start);
        let opened = self.shards.format.open(OpenFile {
            file: self.files.0[block.file].clone(),
            bytes,
            start,
            share: block.share,
            cut: block.cut.clone(),
            max_record_bytes: self.shards.max_record_bytes,
            low_memory: self.is_inline,
            cores: self.part_of(block).map_or(self.cores, |_| 1),
            access: Access::Streamed,
        });
        // The file was readable up to `start` when the checkpoint was taken. To skip it now would
        // lose samples, so make the error fatal.
        opened.map_err(
            |error| match error.is_skippable() && start != FileOffset::default() {
                true => unreadable("the file has changed since the checkpoint was taken"),
                false => error,
            },
        )
    }

    /// Finds the records of one chunk, and returns whether the block has ended.
    fn frame(&mut self, block: &Block, frames: &mut Option<FramesOf<F>>) -> Result<bool> {
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => self.open(block)?,
        };
        let (most_records, most_bytes) = match self.is_inline {
            true => INLINE_CHUNK,
            false => (CHUNK.0, CHUNK.1 / self.width.min(4)),
        };
        let reader = self.reader.insert(reader);
        let frames = frames.insert(reader.frames(most_bytes + most_bytes / 8));
        while reader.frame(frames)? {
            let (records, bytes) = frames.size();
            if FramesOf::<F>::HOLD_ONE || records >= most_records || bytes >= most_bytes {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl<F: Format> Branch for BlockSequence<F> {
    type Chunk = Chunk<F>;

    const FINISHES_APART: bool = FramesOf::<F>::NEED_DECODING;
    const LETS_CONSUMER_FINISH: bool = !FramesOf::<F>::HOLD_ONE;

    fn bytes(chunk: &Chunk<F>) -> usize {
        chunk.frames.as_ref().map_or(0, |frames| frames.size().1)
    }

    fn owning_items(chunk: &Chunk<F>) -> usize {
        let frames = chunk
            .frames
            .as_ref()
            .filter(|_| std::mem::needs_drop::<F::Item>());
        frames.map_or(0, |frames| frames.size().0)
    }

    fn poll_chunk(&mut self, _: &mut Context<'_>) -> Poll<(Chunk<F>, bool)> {
        // The scheduler starts every sequence, even one with no block left. The consumer never asks
        // that one for a chunk, so it can stay pending.
        let Some(block) = self.current.clone() else {
            return Poll::Pending;
        };
        let mut frames = None;
        let end = match catch_panic(|| self.frame(&block, &mut frames)) {
            Ok(false) => None,
            ended => {
                (self.reader, self.current) = (None, self.later.next());
                Some(ended.map(drop))
            }
        };
        let is_fatal = matches!(&end, Some(Err(error)) if !error.is_skippable());
        let chunk = Chunk {
            file: self.files.0[block.file].clone(),
            frames,
            decoded: VecDeque::new(),
            end,
        };
        Poll::Ready((chunk, !is_fatal && self.current.is_some()))
    }

    fn finish(chunk: &mut Chunk<F>) {
        let records = chunk.frames.as_ref().map_or(0, |frames| frames.size().0);
        chunk.decoded.reserve_exact(records);
        chunk.decode(|_| true);
    }
}
