//! Huffman codes, and the tables that look them up.

use bytemuck::Zeroable;

/// How many bits one look-up takes in. Longer codes are rare, and are searched for.
pub(super) const LOOKUP_BITS: u32 = 11;
pub(super) const TABLE_LEN: usize = 1 << LOOKUP_BITS;
/// How many steps one window of the scan serves, and so how many bits an entry of a table may take.
pub(super) const STEPS_A_WINDOW: usize = 3;
const LONGEST_ENTRY: u32 = 57 / STEPS_A_WINDOW as u32;
/// The `run` of the symbol that ends a block. It leads past the last coefficient from any other.
pub(super) const END_OF_BLOCK: u8 = 64;

/// One Huffman table of a file.
#[derive(Clone, Copy)]
pub(super) struct Codes<'a> {
    /// How many codes there are of each length from 1 to 16.
    counts: &'a [u8; 16],
    symbols: &'a [u8],
    /// For each length, its first code as the high bits of a word; and then the end of all codes.
    starts: [u16; 17],
    /// For each length, the index of its first symbol.
    indices: [u16; 17],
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
///
/// Its lowest byte is the number of bits, and its highest is the run. Between them is a bias: added
/// to those bits, it cancels the code and gives the coefficient its sign.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Entry(u32);

impl Entry {
    #[inline(always)]
    pub(super) const fn new(bits: u8, run: u8, bias: u16) -> Self {
        Self(bits as u32 | (bias as u32) << 8 | (run as u32) << 24)
    }

    /// Stands in for bits that are no code, so that decoding still moves on.
    pub(super) const fn invalid(run: u8) -> Self {
        Self::new(16, run, 0)
    }

    /// The length of the code and the coefficient together, or zero if the table does not have it.
    #[inline(always)]
    pub(super) fn bits(self) -> u8 {
        self.skip().bits()
    }

    #[inline(always)]
    pub(super) fn run(self) -> u8 {
        self.skip().run()
    }

    /// The coefficient that follows the code in the high bits of `window`.
    #[inline(always)]
    pub(super) fn coefficient(self, window: u64) -> i16 {
        (window.wrapping_shr(self.0.wrapping_neg()) as u32).wrapping_add(self.0 >> 8) as i16
    }

    #[inline(always)]
    pub(super) fn skip(self) -> Skip {
        Skip(self.0 & 0xff00_00ff)
    }
}

/// How far one or more symbols move a stream. It is an `Entry` with no bias.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Skip(pub(super) u32);

impl Skip {
    #[inline(always)]
    pub(super) fn new(bits: u8, run: u8) -> Self {
        Entry::new(bits, run, 0).skip()
    }

    /// How many bits it passes, or zero if the table does not have the code.
    #[inline(always)]
    pub(super) fn bits(self) -> u8 {
        self.0 as u8
    }

    /// How many coefficients it passes, less one, plus `END_OF_BLOCK` if it passes that symbol.
    #[inline(always)]
    pub(super) fn run(self) -> u8 {
        (self.0 >> 24) as u8
    }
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
        let bias = (self.code << self.size).wrapping_add(offset).wrapping_neg();
        Entry::new((self.len + self.size) as u8, self.run, bias as u16)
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
        // The general decoder refuses a table that breaks these other rules, whatever the scan uses.
        let is_sound = total <= 256 && (is_ac || symbols.iter().all(|&size| size < 16));
        if taken >= 1 << 16 || !is_sound {
            return None;
        }
        let (mut starts, mut indices) = ([0; 17], [0; 17]);
        for (at, count) in counts.map(u16::from).into_iter().enumerate() {
            starts[at + 1] = starts[at] + (count << (15 - at));
            indices[at + 1] = indices[at] + count;
        }
        let codes = Self {
            counts,
            symbols,
            starts,
            indices,
            is_ac,
            ends_several: false,
        };
        Some((codes, rest))
    }

    /// The same codes, as a progressive scan means them.
    pub(super) fn progressive(self) -> Self {
        Self {
            ends_several: true,
            ..self
        }
    }

    /// Returns `None` for a coefficient that is too large for 8-bit samples. So a code and its
    /// coefficient take 27 bits at most.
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
        let word = (window >> 48) as u16;
        let shorter = self.starts[1..].iter().filter(|&&end| end <= word).count();
        let (len, spare) = (shorter as u32 + 1, 15usize.checked_sub(shorter)?);
        let index = self.indices[shorter] + ((word - self.starts[shorter]) >> spare);
        let symbol = self.symbol(index.into(), (word >> spare).into(), len)?;
        Some(symbol.entry(window << len >> 63 == 1))
    }

    /// Gives `table` an entry for each code that fits in a look-up with its coefficient's sign.
    pub(super) fn fill(&self, table: &mut [Entry]) {
        table.fill(Entry::zeroed());
        self.for_each(LOOKUP_BITS - 1, |symbol| {
            if symbol.len + symbol.size > LONGEST_ENTRY {
                return;
            }
            let half = 1 << (LOOKUP_BITS - 1 - symbol.len);
            let entries = &mut table[2 * half * symbol.code as usize..][..2 * half];
            entries[..half].fill(symbol.entry(false));
            entries[half..].fill(symbol.entry(true));
        });
    }
}
