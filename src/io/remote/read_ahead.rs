//! Reads an object in order, with several ranges on their way at once.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use tokio::sync::Semaphore;

use super::object::{Download, Object};
use crate::error::Result;
use crate::io::ByteSource;
use crate::sync;

const PART: u64 = 2 << 20;
const PARTS_AHEAD: usize = 4;
/// The size of a part for a `low_memory` reader, of which there may be thousands.
const LOW_MEMORY_PART: u64 = 256 << 10;
/// The size of a part from a server that ignores ranges. It is large, because each request makes
/// such a server send everything before the part again.
const WHOLE_PART: u64 = 256 << 20;

pub(crate) struct ReadAhead {
    object: Arc<Object>,
    /// The offset at which reading stops.
    end: u64,
    /// The size of each request, and how many may be on their way.
    part: u64,
    parts_ahead: usize,
    turns: Option<Arc<Semaphore>>,
    arrived: VecDeque<Bytes>,
    /// The offset of the first byte that has arrived or is awaited.
    position: u64,
    awaited: VecDeque<Download>,
    /// The first byte that has not been asked for.
    requested: u64,
}

impl ReadAhead {
    pub(crate) fn new(object: &Arc<Object>, range: Range<u64>, low_memory: bool) -> Self {
        let (part, parts_ahead) = match low_memory {
            true => (LOW_MEMORY_PART, 1),
            false => (PART, PARTS_AHEAD),
        };
        Self::within(object, range, part, parts_ahead)
    }

    /// Reads only `range`, in requests of `part` bytes.
    pub(crate) fn within(
        object: &Arc<Object>,
        range: Range<u64>,
        part: u64,
        parts_ahead: usize,
    ) -> Self {
        let (arrived, awaited) = Default::default();
        Self {
            object: object.clone(),
            end: range.end,
            part,
            parts_ahead,
            turns: None,
            arrived,
            position: range.start,
            awaited,
            requested: range.start,
        }
    }

    /// Makes each request wait for a permit, which bounds those of several readers together.
    #[cfg(feature = "parquet")]
    pub(crate) fn sharing(self, turns: &Arc<Semaphore>) -> Self {
        let turns = Some(turns.clone());
        Self { turns, ..self }
    }

    fn request(&mut self, ahead: usize) -> Result<()> {
        let (part, most) = match self.object.ignores_ranges() {
            true => (WHOLE_PART, 1),
            false => (self.part, self.parts_ahead),
        };
        while self.awaited.len() < ahead.min(most) && self.requested < self.end {
            let end = self.end.min(self.requested + part);
            let download = self
                .object
                .download(self.requested..end, self.turns.clone());
            self.awaited.push_back(download?);
            self.requested = end;
        }
        Ok(())
    }

    fn refill(&mut self) -> Result<()> {
        // A restore reads only the file's start before it seeks, so ask for little at first.
        let ahead = if self.position == 0 { 2 } else { PARTS_AHEAD };
        self.request(ahead)?;
        if let Some(download) = self.awaited.pop_front() {
            self.arrived = sync::block_on(download)?.into();
        }
        self.request(ahead)
    }
}

impl Read for ReadAhead {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.arrived.is_empty() {
            self.refill().map_err(io::Error::other)?;
        }
        let Some(piece) = self.arrived.front_mut() else {
            return Ok(0);
        };
        let len = piece.len().min(out.len());
        piece.copy_to_slice(&mut out[..len]);
        if piece.is_empty() {
            self.arrived.pop_front();
        }
        self.position += len as u64;
        Ok(len)
    }
}

impl ByteSource for ReadAhead {
    fn jump(&mut self, offset: u64) -> bool {
        let is_far = offset >= self.requested;
        if is_far {
            (self.arrived, self.awaited) = Default::default();
            (self.position, self.requested) = (offset, offset);
        }
        is_far
    }

    fn start_fetching(&mut self) {
        // If this fails, the first read will fail the same way and report it.
        let _ = self.request(2);
    }
}
