//! Reads one range of a file in one go, for readers that also look at what lies around it.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use crate::error::Result;
use crate::formats::shards::Kept;
use crate::io::{ByteSource, DataFile, HEAD};

/// The file's start is kept in two parts, as most readers need only the first.
const HEADS: [Range<u64>; 2] = [0..2 << 10, 2 << 10..HEAD as u64 + 4];
/// Other reads outside the range start at the first of these sizes, and double up to the second.
const FURTHER: (u64, u64) = (16 << 10, 4 << 20);
/// How many of those are held.
const MOST_FURTHER: usize = 4;

/// The bytes of a whole file. Its clones each have their own offset, and share what has been read.
#[derive(Clone)]
pub(crate) struct Excerpt {
    parts: Arc<Mutex<Parts>>,
    offset: u64,
}

struct Parts {
    file: Arc<DataFile>,
    kept: Arc<Kept>,
    range: Range<u64>,
    /// The range, until it has been read.
    awaited: Option<Box<dyn ByteSource>>,
    inside: Bytes,
    /// The last reads outside it, behind their offsets, and the size of all of those so far.
    further: VecDeque<(u64, Bytes)>,
    further_bytes: u64,
}

struct Head(Bytes);

impl Excerpt {
    pub(crate) fn new(file: &Arc<DataFile>, range: Range<u64>, kept: &Arc<Kept>) -> Self {
        let range = range.start.min(file.size)..range.end.min(file.size);
        let parts = Parts {
            file: file.clone(),
            kept: kept.clone(),
            awaited: Some(file.stream_of(range.clone(), false)),
            range,
            inside: Bytes::new(),
            further: VecDeque::new(),
            further_bytes: 0,
        };
        let parts = Arc::new(Mutex::new(parts));
        Self { parts, offset: 0 }
    }
}

impl Parts {
    /// Some of the bytes from `offset` on, which must lie in the file.
    fn at(&mut self, offset: u64) -> io::Result<Bytes> {
        let from = |start: u64, bytes: &Bytes| bytes.slice((offset - start) as usize..);
        if self.range.contains(&offset) {
            if let Some(mut source) = self.awaited.take() {
                let mut bytes = vec![0; (self.range.end - self.range.start) as usize];
                // After a failure, a later read asks for the bytes again.
                let range = std::mem::take(&mut self.range);
                source.read_exact(&mut bytes)?;
                (self.range, self.inside) = (range, bytes.into());
            }
            return Ok(from(self.range.start, &self.inside));
        }
        if let Some(head) = HEADS.iter().find(|head| head.contains(&offset)) {
            let read = || self.read(head.clone()).map(|bytes| (bytes.len(), bytes));
            let make = || read().map(|(len, bytes)| (Head(bytes), len));
            let bytes = self.kept.get_or_make(&self.file, head.start, make);
            return Ok(from(head.start, &bytes.map_err(io::Error::other)?.0));
        }
        let has_it =
            |(start, bytes): &&(u64, Bytes)| (*start..start + bytes.len() as u64).contains(&offset);
        if let Some((start, bytes)) = self.further.iter().find(has_it) {
            return Ok(from(*start, bytes));
        }
        let len = (2 * self.further_bytes).clamp(FURTHER.0, FURTHER.1);
        let bytes = self.read(offset..offset + len).map_err(io::Error::other)?;
        self.further_bytes += len;
        self.further.truncate(MOST_FURTHER - 1);
        self.further.push_front((offset, bytes.clone()));
        Ok(bytes)
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let range = range.start..range.end.min(self.file.size);
        Ok(self.file.read_ranges(&[range])?.remove(0))
    }
}

impl Read for Excerpt {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        if self.offset >= parts.file.size {
            return Ok(0);
        }
        let read = (&parts.at(self.offset)?[..]).read(out)?;
        self.offset += read as u64;
        Ok(read)
    }
}

impl ByteSource for Excerpt {
    fn jump(&mut self, offset: u64) -> bool {
        self.offset = offset;
        true
    }

    fn start_fetching(&mut self) {
        let mut parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(source) = &mut parts.awaited {
            source.start_fetching();
        }
    }
}
