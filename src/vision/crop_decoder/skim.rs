//! Finds the first bit of every block, without reading any coefficient, and so checks the scan.
//!
//! Each look-up waits for the one before it, so one stream would leave most of a core idle. The scan
//! is therefore cut into pieces, and several are walked at once. A walker that starts in mid-scan
//! reads nonsense at first, but a Huffman code soon falls into step. The true walk then goes on from
//! the piece before until both agree on where a block ends, and takes over the rest.

use std::ops::Range;

use bytemuck::Zeroable;

use super::frame::Frame;
use super::huffman::{END_OF_BLOCK, Entry, LOOKUP_BITS, STEPS_A_WINDOW, Skip, TABLE_LEN};
use super::scan::{Bits, Scan};
use super::skips;
use super::states::{Cursor, States, UNCHECKED, before_block, each};
use crate::vision::simd::Isa;

const WALKERS: usize = 5;
/// The bounds on the bits of a piece. A short one is not worth falling into step for, and a long one
/// would take its records out of the cache.
const PIECE_BITS: Range<u32> = 1 << 13..1 << 19;
/// The most steps that a walker takes before its records are collected.
const MOST_STEPS: usize = 1024;

pub(super) struct Skimmer {
    tables: Box<Tables>,
    walkers: [Walker; WALKERS],
    /// The first bit of each block so far, and then of the next one.
    starts: Vec<u32>,
}

/// One allocation, so that the loop needs one register for all of it.
#[derive(Zeroable)]
#[repr(C)]
struct Tables {
    states: States,
    skips: [Skip; UNCHECKED],
    /// Where each walker notes the ends of blocks.
    notes: [Cursor; UNCHECKED],
}

#[derive(Default)]
struct Walker {
    piece: Piece,
    bit: u32,
    state: u16,
    /// The bit after each block that it has read.
    ends: Vec<u32>,
    /// The last bit at which it found no code.
    invalid: Option<u32>,
}

#[derive(Clone, Default)]
struct Piece {
    bits: Range<u32>,
    /// The number and the bits of the restart interval that it is part of.
    interval: usize,
    whole: Range<u32>,
}

/// What the steps of a skim read.
#[derive(Clone, Copy)]
struct Input<'a> {
    isa: Isa,
    frame: &'a Frame<'a>,
    bits: Bits<'a>,
}

impl Default for Skimmer {
    fn default() -> Self {
        Self {
            tables: bytemuck::zeroed_box(),
            walkers: Default::default(),
            starts: Vec::new(),
        }
    }
}

impl Skimmer {
    /// Returns the first bit of each block. It returns `None` unless every code is valid, and every
    /// interval has just its number of blocks.
    pub(super) fn skim(&mut self, isa: Isa, frame: &Frame<'_>, scan: &Scan) -> Option<&[u32]> {
        isa.run(
            #[inline(always)]
            || skips::fill(&mut self.tables.skips, frame),
        );
        self.tables.states.fill(frame, 1, skips::table_of);
        let bits = scan.bits();
        let (input, mut pieces) = (Input { isa, frame, bits }, pieces(scan).peekable());
        self.starts.clear();
        self.starts.push(0);
        while pieces.peek().is_some() {
            let mut count = 0;
            for (walker, piece) in self.walkers.iter_mut().zip(&mut pieces) {
                walker.start(piece.bits.start, before_block(frame, 0), piece);
                count += 1;
            }
            self.tables.walk(input, &mut self.walkers[..count]);
            (0..count).try_for_each(|walker| self.join(input, walker))?;
        }
        self.starts.pop();
        Some(&self.starts)
    }

    /// Adds the blocks of a piece to those before it.
    fn join(&mut self, input: Input<'_>, walker: usize) -> Option<()> {
        let (guess, frame) = (&self.walkers[walker], input.frame);
        let (piece, blocks) = (&guess.piece, frame.blocks.len());
        let mut check = Walker::default();
        loop {
            let (bit, done) = (*self.starts.last()?, self.starts.len() - 1);
            let guessed = match bit == piece.bits.start {
                true => Some(0),
                false => guess.ends.binary_search(&bit).ok().map(|index| index + 1),
            };
            if let Some(guessed) = guessed
                && guessed % blocks == done % blocks
                && guess.invalid < Some(bit)
            {
                self.starts.extend_from_slice(&guess.ends[guessed..]);
                break;
            }
            if piece.ends_by(bit) {
                break;
            }
            check.start(bit, before_block(frame, done % blocks), piece.clone());
            // No block has more than 64 symbols, so this finishes one at least.
            self.tables.step(input, [&mut check], 128);
            if check.invalid.is_some() {
                return None;
            }
            self.starts.extend_from_slice(&check.ends);
        }
        let expected = blocks * frame.units().min((piece.interval + 1) * frame.interval);
        if piece.bits.end == piece.whole.end || self.starts.len() > expected {
            // An interval is padded to a whole byte. What the walker read beyond that is dropped.
            self.starts.truncate(expected + 1);
            let end = self.starts.get_mut(expected)?;
            if end.next_multiple_of(8) != piece.whole.end {
                return None;
            }
            *end = piece.whole.end;
        }
        Some(())
    }

    pub(super) fn capacity(&self) -> usize {
        size_of::<u32>() * self.starts.capacity()
    }
}

/// Cuts the intervals so that the walkers have about the same work.
fn pieces(scan: &Scan) -> impl Iterator<Item = Piece> {
    let total = scan.bits().len() as u32;
    let count = total
        .div_ceil(PIECE_BITS.end)
        .next_multiple_of(WALKERS as u32);
    let longest = total.div_ceil(count).max(PIECE_BITS.start);
    scan.intervals()
        .enumerate()
        .flat_map(move |(interval, whole)| {
            let len = u64::from(whole.end - whole.start);
            let count = len.div_ceil(longest.into()).max(1);
            let cut = move |index: u64| whole.start + (len * index / count) as u32;
            (0..count).map(move |index| Piece {
                bits: cut(index)..cut(index + 1),
                interval,
                whole: whole.clone(),
            })
        })
}

impl Piece {
    /// Whether a block that ends at `bit` leaves no more of the piece than could be padding.
    fn ends_by(&self, bit: u32) -> bool {
        bit + 8 > self.bits.end
    }
}

impl Walker {
    fn start(&mut self, bit: u32, state: u16, piece: Piece) {
        (self.bit, self.state, self.piece, self.invalid) = (bit, state, piece, None);
        self.ends.clear();
    }

    fn is_done(&self) -> bool {
        self.bit >= self.piece.bits.end
            && self.ends.last().is_some_and(|&end| self.piece.ends_by(end))
    }

    /// The step for a code that the table does not have. `bits` start at the byte that the walker
    /// stood in when the cursor was made.
    #[cold]
    #[inline(never)]
    fn search(&mut self, frame: &Frame<'_>, table: usize, bits: &Bits<'_>, cursor: Cursor) -> Skip {
        let (window, bit) = (bits.window(cursor.bits()), (self.bit & !7) + cursor.bits());
        let codes = frame.codes[skips::codes_of(table / TABLE_LEN)].as_ref();
        let entry = codes.and_then(|codes| codes.search(window));
        // Nearer to the end this may be padding. If it is not, its block will end too late.
        if entry.is_none() && bit + 8 <= self.piece.whole.end {
            self.invalid = Some(bit);
        }
        entry.unwrap_or(Entry::invalid(END_OF_BLOCK)).skip()
    }
}

impl Tables {
    /// Takes each walker to the end of its piece.
    fn walk(&mut self, input: Input<'_>, walkers: &mut [Walker]) {
        loop {
            let busy = walkers.iter().filter(|walker| !walker.is_done());
            let left = busy.map(|walker| walker.piece.bits.end.saturating_sub(walker.bit));
            let Some(left) = left.min() else { return };
            let steps = (left as usize / 8).clamp(16, MOST_STEPS);
            let mut busy = walkers.iter_mut().filter(|walker| !walker.is_done());
            match [(); WALKERS].map(|()| busy.next()) {
                [Some(a), Some(b), Some(c), Some(d), Some(e)] => {
                    self.step(input, [a, b, c, d, e], steps)
                }
                [Some(a), Some(b), Some(c), Some(d), _] => self.step(input, [a, b, c, d], steps),
                [Some(a), Some(b), Some(c), ..] => self.step(input, [a, b, c], steps),
                [Some(a), Some(b), ..] => self.step(input, [a, b], steps),
                [Some(a), ..] => self.step(input, [a], steps),
                _ => return,
            }
        }
    }

    /// Takes about `steps` steps with each walker.
    #[allow(
        unused_assignments,
        reason = "the last step leaves a window that is not read"
    )]
    fn step<const N: usize>(&mut self, input: Input<'_>, walkers: [&mut Walker; N], steps: usize) {
        let Input { isa, frame, bits } = input;
        let first_note = |walker: usize| walker * (MOST_STEPS + 80);
        isa.run(
            #[inline(always)]
            move || {
                let bits = walkers.each_ref().map(|walker| bits.around(walker.bit));
                let mut cursor: [_; N] = std::array::from_fn(|n| {
                    (self.states).cursor(walkers[n].bit % 8, walkers[n].state, first_note(n) as u16)
                });
                for _ in 0..steps / STEPS_A_WINDOW {
                    let mut window = [0; N];
                    each!(n in N => window[n] = bits[n].window(cursor[n].bits()));
                    // A skip takes 22 bits at most, so the last look-up still has its bits.
                    each!(_step in STEPS_A_WINDOW => each!(n in N => {
                        let table = self.states.begin(&mut cursor[n]);
                        let skip = self.skips[table + (window[n] >> (64 - LOOKUP_BITS)) as usize];
                        if skip.0 != 0 {
                            cursor[n].pass(skip);
                            window[n] = window[n].wrapping_shl(skip.0);
                        } else {
                            cursor[n].pass(walkers[n].search(frame, table, &bits[n], cursor[n]));
                            window[n] = bits[n].window(cursor[n].bits());
                        }
                        self.notes[cursor[n].output()] = cursor[n];
                    }));
                }
                for (n, (walker, cursor)) in walkers.into_iter().zip(cursor).enumerate() {
                    let notes = &self.notes[first_note(n)..self.states.next_output(cursor).into()];
                    let origin = walker.bit & !7;
                    walker
                        .ends
                        .extend(notes.iter().map(|note| origin + note.bits()));
                    (walker.bit, walker.state) = (origin + cursor.bits(), cursor.state());
                }
            },
        );
    }
}
