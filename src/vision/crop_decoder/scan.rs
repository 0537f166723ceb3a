//! The compressed data with its markers and stuffed bytes taken out, so that any bit can be read.

use std::ops::Range;

pub(super) const END_OF_IMAGE: &[u8] = &[0xff, 0xd9];
/// This keeps the offset of any bit well within a `u32`.
const MOST_BYTES: usize = 1 << 28;

#[derive(Default)]
pub(super) struct Scan {
    bytes: Vec<u8>,
    /// The first bit of each restart interval, and then the end of the last.
    bounds: Vec<u32>,
}

impl Scan {
    /// Reads the scan at the start of `stuffed`, and returns what follows it. It returns `None`
    /// unless the scan has the restart markers for just so many `intervals`, in order.
    pub(super) fn read<'a>(&mut self, stuffed: &'a [u8], intervals: usize) -> Option<&'a [u8]> {
        if stuffed.len() > MOST_BYTES {
            return None;
        }
        self.bytes.clear();
        self.bytes.reserve(stuffed.len() + 8);
        self.bounds.clear();
        self.bounds.push(0);
        let mut copied = 0;
        for at in memchr::memchr_iter(0xff, stuffed) {
            let marker = *stuffed.get(at + 1)?;
            if marker == 0 {
                self.bytes.extend_from_slice(&stuffed[copied..=at]);
                copied = at + 2;
                continue;
            }
            self.bytes.extend_from_slice(&stuffed[copied..at]);
            copied = at + 2;
            // Any number of 0xff may stand before a marker.
            if marker == 0xff {
                copied = at + 1;
                stuffed.get(at + 2).filter(|&&next| next != 0)?;
                continue;
            }
            self.bounds.push(8 * self.bytes.len() as u32);
            let ended = self.bounds.len() - 1;
            if ended == intervals {
                self.bytes.extend([0; 8]);
                return Some(&stuffed[at..]);
            }
            if usize::from(marker) != 0xd0 + (ended - 1) % 8 {
                return None;
            }
        }
        None
    }

    /// The bits of each restart interval. A scan with no restart markers is one interval.
    pub(super) fn intervals(&self) -> impl Iterator<Item = Range<u32>> {
        self.bounds.windows(2).map(|pair| pair[0]..pair[1])
    }

    pub(super) fn start_of(&self, interval: usize) -> u32 {
        self.bounds[interval]
    }

    pub(super) fn bits(&self) -> Bits<'_> {
        Bits(&self.bytes)
    }

    pub(super) fn capacity(&self) -> usize {
        self.bytes.capacity()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Bits<'a>(&'a [u8]);

impl Bits<'_> {
    /// Those from the byte that holds `bit` on.
    #[inline(always)]
    pub(super) fn around(self, bit: u32) -> Self {
        Self(self.0.get(bit as usize / 8..).unwrap_or_default())
    }

    pub(super) fn len(self) -> usize {
        8 * self.0.len()
    }

    /// At least 57 bits from `bit` on, the first of them highest. Past the end they are zero.
    #[inline(always)]
    pub(super) fn window(self, bit: u32) -> u64 {
        self.word(bit as usize / 8) << (bit % 8)
    }

    /// The eight bytes from `at` on.
    #[inline(always)]
    pub(super) fn word(self, at: usize) -> u64 {
        match self.0.get(at..at + 8).and_then(|bytes| bytes.first_chunk()) {
            Some(bytes) => u64::from_be_bytes(*bytes),
            None => past_the_end(),
        }
    }
}

#[cold]
fn past_the_end() -> u64 {
    0
}
