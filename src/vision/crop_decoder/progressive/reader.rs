//! Reads the symbols and the plain bits of a scan, one after another.

use bytemuck::Zeroable;

use crate::vision::crop_decoder::huffman::{Codes, Entry, LOOKUP_BITS, TABLE_LEN};
use crate::vision::crop_decoder::scan::Bits;

/// Huffman codes, with their look-up.
pub(super) struct Table<'a> {
    codes: Codes<'a>,
    entries: [Entry; TABLE_LEN],
}

impl<'a> Table<'a> {
    pub(super) fn new(codes: Codes<'a>) -> Self {
        let mut entries = [Entry::zeroed(); TABLE_LEN];
        codes.fill(&mut entries);
        Self { codes, entries }
    }
}

pub(super) struct Reader<'a> {
    bits: Bits<'a>,
    /// The next bits, the first of them highest. At least `held` are there, which is 63 at most.
    window: u64,
    held: u32,
    /// The byte after those that are held.
    next: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn new(bits: Bits<'a>, first_byte: usize) -> Self {
        Self {
            bits,
            window: 0,
            held: 0,
            next: first_byte,
        }
    }

    /// The number of bytes of the scan up to the last one that it has read a bit of.
    pub(super) fn bytes_begun(&self) -> usize {
        self.next - self.held as usize / 8
    }

    /// Returns a symbol's run and its coefficient, or `None` if the bits are no code.
    #[inline(always)]
    pub(super) fn symbol(&mut self, table: &Table<'_>) -> Option<(u8, i16)> {
        self.refill();
        let mut entry = table.entries[(self.window >> (64 - LOOKUP_BITS)) as usize];
        if entry.bits() == 0 {
            entry = table.codes.search(self.window)?;
        }
        let coefficient = entry.coefficient(self.window);
        self.take(entry.bits().into());
        Some((entry.run(), coefficient))
    }

    #[inline(always)]
    pub(super) fn bit(&mut self) -> bool {
        self.refill();
        self.take(1) == 1
    }

    /// Shifts so many bits into `word`, from the right.
    #[inline(always)]
    pub(super) fn append(&mut self, mut count: u32, word: &mut u64) {
        while count > self.held {
            count -= self.held;
            *word = *word << self.held | self.take(self.held);
            self.refill();
        }
        *word = *word << count | self.take(count);
    }

    /// Makes it hold 56 bits at least, with no branch on how many it has.
    #[inline(always)]
    pub(super) fn refill(&mut self) {
        self.window |= self.bits.word(self.next) >> self.held;
        self.next += (63 - self.held as usize) / 8;
        self.held |= 56;
    }

    #[inline(always)]
    fn take(&mut self, count: u32) -> u64 {
        let taken = self.window >> 1 >> (63 - count);
        self.window <<= count;
        self.held -= count;
        taken
    }
}
