//! Reads one range of a file, and as little as possible of what lies around it.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use super::file::DataFile;
use super::input::ByteSource;

/// The least that is read at a time outside the range.
const SMALL_READ: u64 = 1 << 10;

/// The bytes of a whole file, for a reader that wants a range, a look at the file's start, and the
/// rest of the record that the range ends in. Outside the range, reads start small and double.
pub(crate) struct Around {
    file: Arc<DataFile>,
    range: Range<u64>,
    offset: u64,
    /// The bytes of the range, and the offset that they stand at.
    inside: (Box<dyn ByteSource>, u64),
    low_memory: bool,
}

impl Around {
    pub(crate) fn new(file: &Arc<DataFile>, range: &Range<u64>, low_memory: bool) -> Self {
        // A reader jumps to the byte before the one before the range, to see that it exists.
        let range = range.start.saturating_sub(2)..file.size.min(range.end + SMALL_READ);
        Self {
            file: file.clone(),
            offset: 0,
            inside: (file.stream_of(range.clone(), low_memory), range.start),
            range,
            low_memory,
        }
    }
}

impl Read for Around {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let Self { range, offset, .. } = self;
        let read = if range.contains(offset) {
            if self.inside.1 != *offset {
                self.inside.0 = self.file.stream_of(*offset..range.end, self.low_memory);
            }
            let read = self.inside.0.read(out)?;
            self.inside.1 = *offset + read as u64;
            read
        } else {
            let (from, to) = match *offset < range.start {
                true => (0, range.start),
                false => (range.end, self.file.size),
            };
            let len = (*offset - from).max(SMALL_READ).min(out.len() as u64);
            let part = (*offset).min(to)..to.min(*offset + len);
            let bytes = self.file.read_ranges(&[part]).map_err(io::Error::other)?;
            (&bytes[0][..]).read(out)?
        };
        *offset += read as u64;
        Ok(read)
    }
}

impl ByteSource for Around {
    fn jump(&mut self, offset: u64) -> bool {
        self.offset = offset;
        true
    }

    fn start_fetching(&mut self) {
        self.inside.0.start_fetching();
    }
}
