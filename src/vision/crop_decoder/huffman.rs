//! Huffman codes, and the tables that look them up.

use bytemuck::Zeroable;

/// How many bits one look-up takes in. Longer codes are rare, and are searched for.
pub(super) const LOOKUP_BITS: u32 = 11;
pub(super) const TABLE_LEN: usize = 1 << LOOKUP_BITS;
/// The `run` of the symbol that ends a block. It leads past the last coefficient from any other.
pub(super) const END_OF_BLOCK: u8 = 64;

/// One Huffman table of a file.
#[derive(Clone, Copy)]
pub(super) struct Codes<'a> {
    /// How many codes there are of each length from 1 to 16.
    counts: &'a [u8; 16],
    symbols: &'a [u8],
    is_ac: bool,
    /// Whether the symbol that ends a block may end the next ones too, as in a progressive scan.
    ends_several: bool,
}

/// A code, and what it stands for.
#[derive(Clone, Copy)]
pub(super) struct Symbol {
    pub(super) code: u32,
    pub(super) len: u32,
    /// How many bits of a coefficient follow the code.
    pub(super) size: u32,
    /// How many zeros come before that coefficient.
    pub(super) run: u8,
}

/// All that one step of decoding needs to know about the bits that come next.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(4))]
pub(super) struct Entry {
    /// The length of the code and the coefficient together, or zero if the table does not have it.
    pub(super) bits: u8,
    pub(super) run: u8,
    /// Added to those bits, this cancels the code and gives the coefficient its sign.
    pub(super) bias: u16,
}

impl Entry {
    /// Stands in for bits that are no code, so that decoding still moves on.
    pub(super) const INVALID: Self = Self {
        bits: 16,
        run: END_OF_BLOCK,
        bias: 0,
    };
}

impl Symbol {
    /// The first bit after the code is a coefficient's sign, and is set if that is positive. The
    /// end of a block has no coefficient, but the number of blocks after it that end too.
    fn entry(self, is_positive: bool) -> Entry {
        let least = (1u32 << self.size) - 1;
        let offset = match (self.run, is_positive) {
            (END_OF_BLOCK, _) => least.wrapping_neg(),
            (_, true) => 0,
            (_, false) => least,
        };
        Entry {
            bits: (self.len + self.size) as u8,
            run: self.run,
            bias: (self.code << self.size).wrapping_add(offset).wrapping_neg() as u16,
        }
    }
}

impl<'a> Codes<'a> {
    /// Reads one table, and also returns the bytes after it.
    pub(super) fn parse(bytes: &'a [u8], is_ac: bool) -> Option<(Self, &'a [u8])> {
        let (counts, rest) = bytes.split_first_chunk::<16>()?;
        let total = counts.iter().map(|&count| usize::from(count)).sum();
        let (symbols, rest) = rest.split_at_checked(total)?;
        // The codes must fit in 16 bits, and leave free the one that is all ones.
        let taken = (counts.iter()).fold(0, |taken, &count| 2 * taken + u32::from(count));
        let codes = Self {
            counts,
            symbols,
            is_ac,
            ends_several: false,
        };
        (taken < 1 << 16).then_some((codes, rest))
    }

    /// The same codes, as a progressive scan means them.
    pub(super) fn progressive(self) -> Self {
        Self {
            ends_several: true,
            ..self
        }
    }

    /// Returns `None` for a coefficient that is too large for 8-bit samples. So a code and its
    /// coefficient take 27 bits at most, and one read of the scan serves two steps.
    fn symbol(&self, index: usize, code: u32, len: u32) -> Option<Symbol> {
        let (run, size) = match (
            self.is_ac,
            self.symbols[index] >> 4,
            self.symbols[index] & 15,
        ) {
            (true, size @ 0..15, 0) if self.ends_several => (END_OF_BLOCK, size.into()),
            (true, 0..15, 0) => (END_OF_BLOCK, 0),
            (true, run, size @ 0..=10) | (false, run @ 0, size @ 0..=11) => (run, size.into()),
            _ => return None,
        };
        Some(Symbol {
            code,
            len,
            size,
            run,
        })
    }

    /// Calls `each` with the symbols whose codes have up to `longest` bits.
    pub(super) fn for_each(&self, longest: u32, mut each: impl FnMut(Symbol)) {
        let (mut index, mut code) = (0, 0);
        for (len, &count) in (1..=longest).zip(self.counts) {
            for _ in 0..count {
                self.symbol(index, code, len).map(&mut each);
                (index, code) = (index + 1, code + 1);
            }
            code *= 2;
        }
    }

    /// Finds the code, of any length, that the high bits of `window` hold.
    #[cold]
    #[inline(never)]
    pub(super) fn search(&self, window: u64) -> Option<Entry> {
        let (mut index, mut first) = (0, 0);
        for (len, &count) in (1..).zip(self.counts) {
            let code = (window >> (64 - len)) as u32;
            if code - first < count.into() {
                let symbol = self.symbol(index + (code - first) as usize, code, len)?;
                return Some(symbol.entry(window << len >> 63 == 1));
            }
            (index, first) = (index + usize::from(count), 2 * (first + u32::from(count)));
        }
        None
    }

    /// Gives `table` an entry for each code that fits in a look-up with its coefficient's sign.
    pub(super) fn fill(&self, table: &mut [Entry]) {
        table.fill(Entry::zeroed());
        self.for_each(LOOKUP_BITS - 1, |symbol| {
            let half = 1 << (LOOKUP_BITS - 1 - symbol.len);
            let entries = &mut table[2 * half * symbol.code as usize..][..2 * half];
            entries[..half].fill(symbol.entry(false));
            entries[half..].fill(symbol.entry(true));
        });
    }
}
