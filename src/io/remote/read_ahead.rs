//! Reads an object in order, with several ranges on their way at once. The ranges grow as it goes.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use bytes::{Buf, Bytes};
use tokio::sync::Semaphore;

use super::object::{Download, Object};
use crate::error::Result;
use crate::io::ByteSource;
use crate::io::wait::wait;

const LARGEST_PART: u64 = 32 << 20;
/// What all the readers of a process may hold together, by growing their parts.
const GROWTH_BYTES: u64 = 512 << 20;
/// The size of a part from a server that ignores ranges. It is large, because each request makes
/// such a server send everything before the part again.
const WHOLE_PART: u64 = 256 << 20;

/// Each reader whose parts have grown holds a clone, so the count of references is their number.
static GROWN: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

/// The size of a reader's requests, and how many may be on their way.
#[derive(Clone, Copy)]
pub(in crate::io) struct Pace {
    pub(in crate::io) first_part: u64,
    pub(in crate::io) parts_ahead: u64,
    /// A part grows to the bytes that have been read in order, divided by this. The larger it is,
    /// the less is wasted by a reader that stops early.
    pub(in crate::io) caution: u64,
}

impl Pace {
    /// The pace for a stream. There may be thousands of those with `low_memory`.
    pub(in crate::io) fn of_stream(low_memory: bool) -> Self {
        let (first_part, parts_ahead) = match low_memory {
            true => (256 << 10, 1),
            false => (2 << 20, 4),
        };
        Self {
            first_part,
            parts_ahead,
            caution: 1,
        }
    }
}

pub(in crate::io) struct ReadAhead {
    object: Arc<Object>,
    /// From where it began or last jumped to, to where it stops.
    range: Range<u64>,
    pace: Pace,
    grown: Option<Arc<()>>,
    turns: Option<Arc<Semaphore>>,
    arrived: VecDeque<Bytes>,
    /// The offset of the first byte that has arrived or is awaited.
    position: u64,
    awaited: VecDeque<Download>,
    /// The first byte that has not been asked for.
    requested: u64,
}

impl ReadAhead {
    pub(in crate::io) fn new(object: &Arc<Object>, range: Range<u64>, pace: Pace) -> Self {
        let (arrived, awaited) = Default::default();
        Self {
            object: object.clone(),
            pace,
            grown: None,
            turns: None,
            arrived,
            position: range.start,
            awaited,
            requested: range.start,
            range,
        }
    }

    /// Makes each request wait for a permit, which bounds those of several readers together.
    #[cfg(feature = "parquet")]
    pub(in crate::io) fn sharing(self, turns: &Arc<Semaphore>) -> Self {
        let turns = Some(turns.clone());
        Self { turns, ..self }
    }

    /// The size of the next request.
    fn part(&mut self) -> u64 {
        let earned = (self.position - self.range.start) / self.pace.caution;
        if earned <= self.pace.first_part {
            return self.pace.first_part;
        }
        let others = Arc::strong_count(self.grown.get_or_insert_with(|| GROWN.clone())) - 2;
        let share = GROWTH_BYTES / (others as u64 + 1) / (self.pace.parts_ahead + 1);
        earned
            .min(share)
            .min(LARGEST_PART)
            .max(self.pace.first_part)
    }

    fn request(&mut self, ahead: u64) -> Result<()> {
        let (part, most) = match self.object.ignores_ranges() {
            true => (WHOLE_PART, 1),
            false => (self.part(), self.pace.parts_ahead),
        };
        while (self.awaited.len() as u64) < ahead.min(most) && self.requested < self.range.end {
            // A short rest is not worth a request of its own.
            let end = match self.range.end - self.requested <= part + part / 8 {
                true => self.range.end,
                false => (self.requested + part).next_multiple_of(self.object.alignment()),
            };
            let range = self.requested..end.min(self.range.end);
            self.requested = range.end;
            let download = self.object.download(range, self.turns.clone())?;
            self.awaited.push_back(download);
        }
        Ok(())
    }

    fn refill(&mut self) -> Result<()> {
        // A restore reads only the file's start before it seeks, so ask for little at first.
        let ahead = if self.position == 0 { 2 } else { u64::MAX };
        self.request(ahead)?;
        if let Some(download) = self.awaited.pop_front() {
            // After a failure, a later read must not go on with the bytes that follow the gap.
            self.arrived = wait(download)
                .inspect_err(|_| self.restart(self.position))?
                .into();
        }
        self.request(ahead)
    }

    fn restart(&mut self, offset: u64) {
        (self.arrived, self.awaited) = Default::default();
        (self.range.start, self.position, self.requested) = (offset, offset, offset);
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
            self.restart(offset);
        }
        is_far
    }

    fn start_fetching(&mut self) {
        // If this fails, the first read will fail the same way and report it.
        let _ = self.request(2);
    }
}
