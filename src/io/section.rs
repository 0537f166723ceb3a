//! Reads several ranges of one file side by side, each from front to back and a part at a time.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::file::{Backing, DataFile};
use super::input::ByteSource;
#[cfg(feature = "remote")]
use super::remote::{Pace, ReadAhead};
use crate::error::{Error, ErrorKind, Result, unreadable};
use crate::tensor::Buffers;

/// How far each read goes past what was asked for. A short header that follows a large body then
/// costs no read of its own.
const OVERREAD: u64 = 1 << 10;
const SMALLEST_LOCAL_PART: u64 = 16 << 10;
/// A local range up to this length is read in one go, as each read opens and checks the file.
const SHORT_RANGE: u128 = 64 << 10;

/// A range of a file, of which only the part that is being read is in memory. It holds no file
/// descriptor between reads.
pub(crate) struct Section {
    file: Arc<DataFile>,
    range: Range<u64>,
    /// The least that a read of a local file takes.
    part: u64,
    /// The bytes that were read last, and the offset just after them.
    held: Bytes,
    held_end: u64,
    /// For a long range of a remote file, the bytes from `held_end` on, which are downloaded ahead.
    downloads: Option<Box<dyn ByteSource>>,
    /// Where the parts of a local file get their memory.
    buffers: Option<Buffers>,
}

impl Section {
    /// The bytes that `file` has from `start` on, which have been read already.
    pub(crate) fn of(file: &Arc<DataFile>, start: u64, held: Bytes) -> Self {
        let held_end = start + held.len() as u64;
        Self {
            file: file.clone(),
            range: start..held_end,
            part: 0,
            held,
            held_end,
            downloads: None,
            buffers: None,
        }
    }

    /// Opens a section for each range. They share one allowance of memory in proportion to their
    /// lengths, which is smaller with `low_memory`. Remote ones start to download at once, and
    /// the short ones among them are waited for.
    ///
    /// `tail` is the end of the file, which has been read already.
    pub(crate) fn open_all(
        file: &Arc<DataFile>,
        ranges: &[Range<u64>],
        tail: &Bytes,
        low_memory: bool,
        buffers: &Buffers,
    ) -> Result<Vec<Self>> {
        file.check_ranges(ranges)?;
        let len = |range: &Range<u64>| u128::from(range.end - range.start);
        let total = ranges.iter().map(len).sum::<u128>().max(1);
        let share = |range: &Range<u64>, allowance: u128| (len(range) * allowance / total) as u64;
        #[cfg(feature = "remote")]
        let requests = Arc::new(tokio::sync::Semaphore::new(16));
        let open = |range: &Range<u64>| {
            let in_tail = range.start.checked_sub(file.size - tail.len() as u64);
            let held = in_tail.map_or_else(Bytes::new, |start| {
                tail.slice(start as usize..(start + (range.end - range.start)) as usize)
            });
            let (part, downloads) = match &file.backing {
                _ if in_tail.is_some() => (0, None),
                Backing::Local(_) if len(range) <= SHORT_RANGE && !low_memory => {
                    (range.end - range.start, None)
                }
                Backing::Local(_) => (share(range, 256 << 10).max(SMALLEST_LOCAL_PART), None),
                #[cfg(feature = "remote")]
                Backing::Remote(object) => {
                    // A lane may end in the middle of a range, so its parts grow slowly.
                    let (first_part, parts_ahead, caution) = match low_memory {
                        true => (share(range, 1 << 20).max(64 << 10), 1, 8),
                        false => (share(range, 8 << 20).max(256 << 10), 2, 2),
                    };
                    let pace = Pace {
                        first_part,
                        parts_ahead,
                        caution,
                    };
                    let downloads = (range.end - range.start > 3 * first_part).then(|| {
                        let mut downloads =
                            ReadAhead::new(object, range.clone(), pace).sharing(&requests);
                        downloads.start_fetching();
                        Box::new(downloads) as Box<dyn ByteSource>
                    });
                    (0, downloads)
                }
            };
            Self {
                file: file.clone(),
                range: range.clone(),
                part,
                held_end: range.start + held.len() as u64,
                held,
                downloads,
                buffers: file.is_local().then(|| buffers.clone()),
            }
        };
        let mut sections = Vec::from_iter(ranges.iter().map(open));
        if !file.is_local() {
            Self::fetch_short_ones(file, &mut sections)?;
        }
        Ok(sections)
    }

    /// Reads the sections that have no download of their own, so that neighbours share a request.
    fn fetch_short_ones(file: &DataFile, sections: &mut [Self]) -> Result<()> {
        let is_short = |section: &&mut Self| section.downloads.is_none() && section.held.is_empty();
        let short = Vec::from_iter(sections.iter_mut().filter(is_short));
        let ranges = Vec::from_iter(short.iter().map(|section| section.range.clone()));
        for (section, bytes) in short.into_iter().zip(file.read_ranges(&ranges)?) {
            (section.held, section.held_end) = (bytes, section.range.end);
        }
        Ok(())
    }

    /// Returns at least `len` bytes from `offset` on, and as many more as are at hand. A later call
    /// must not ask for an earlier offset.
    pub(crate) fn peek(&mut self, offset: u64, len: usize) -> Result<Bytes> {
        let (held_start, end) = (
            self.held_end - self.held.len() as u64,
            offset.saturating_add(len as u64),
        );
        if offset < held_start || end > self.range.end {
            return Err(unreadable(format!(
                "the file is damaged: the bytes {offset}..{end} lie outside {held_start}..{}",
                self.range.end
            )));
        }
        let kept = self
            .held
            .slice((offset.min(self.held_end) - held_start) as usize..);
        if end <= self.held_end {
            return Ok(kept);
        }
        // A caller that has jumped may jump again, so read little.
        let part = match offset > self.held_end {
            true => 0,
            false => self.part,
        };
        let range = offset..(end + OVERREAD).max(offset + part).min(self.range.end);
        self.held = match (&mut self.downloads, &self.buffers) {
            (_, Some(buffers)) => buffers.bytes((range.end - offset) as usize, |out| {
                self.file.read_local(&mut None, &mut [(offset, out)])
            })?,
            (None, _) => (self.file.read_ranges(std::slice::from_ref(&range))?).remove(0),
            (Some(downloads), _) => receive(&mut **downloads, self.held_end, &kept, &range)
                .map_err(|cause| {
                    cause
                        .downcast()
                        .unwrap_or_else(|cause| Error::new(ErrorKind::Io, cause))
                })?,
        };
        self.held_end = range.end;
        Ok(self.held.clone())
    }

    /// Returns `len` bytes from `offset` on. A later call must ask only for what follows them.
    pub(crate) fn take(&mut self, offset: u64, len: usize) -> Result<Bytes> {
        let mut rest = self.peek(offset, len)?;
        let taken = rest.split_to(len);
        // A short rest is copied, so that it does not keep a large buffer alive.
        self.held = match rest.len() as u64 <= OVERREAD {
            true => Bytes::copy_from_slice(&rest),
            false => rest,
        };
        Ok(taken)
    }
}

/// Assembles `range` from `kept`, which is its start, and `downloads`, which stands at `position`.
fn receive(
    downloads: &mut dyn ByteSource,
    position: u64,
    kept: &[u8],
    range: &Range<u64>,
) -> io::Result<Bytes> {
    if range.start > position && !downloads.jump(range.start) {
        io::copy(
            &mut (&mut *downloads).take(range.start - position),
            &mut io::sink(),
        )?;
    }
    let mut bytes = vec![0; (range.end - range.start) as usize];
    bytes[..kept.len()].copy_from_slice(kept);
    downloads.read_exact(&mut bytes[kept.len()..])?;
    Ok(bytes.into())
}
