//! Decodes the coefficients of several runs at once, so that their look-ups overlap.
//!
//! The streams take a few hundred steps in turn, with no branch on the data. Then each hands over
//! the units that it has finished. What a stream reads past the end of its run is dropped.

use bytemuck::Zeroable;

use super::canvas::Canvas;
use super::frame::{Frame, MOST_BLOCKS};
use super::huffman::{END_OF_BLOCK, Entry, LOOKUP_BITS, STEPS_A_WINDOW, TABLE_LEN};
use super::marks::{Mark, Marks};
use super::runs::Run;
use super::scan::Bits;
use super::states::{Cursor, States, UNCHECKED, before_block, each};
use crate::vision::simd::{Block, Isa};

const STREAMS: usize = 4;
const MOST_STEPS: usize = 384;
/// The room that each stream has for coefficients. A block takes two steps at the least, and a unit
/// may be unfinished.
const ROOM: usize = 64 * (MOST_STEPS / 2 + MOST_BLOCKS + 1);
const _: () = assert!(STREAMS * ROOM <= 1 << 16);

/// One allocation, so that the loop needs one register for all of it.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub(super) struct Streams {
    /// All zero between images, as a stream stores only the coefficients that the scan has.
    coefficients: [i16; UNCHECKED],
    states: States,
    entries: [Entry; UNCHECKED],
}

struct Stream {
    /// What is left of the run, with the stream's own bit in its mark.
    run: Run,
    /// The column and row of the run's next unit.
    unit: [usize; 2],
    state: u16,
    /// Where in `coefficients` its room starts, and where the block that it is reading does.
    room: u16,
    block: u16,
}

impl Streams {
    /// Builds the tables of `frame`, which the other methods need.
    pub(super) fn prepare(&mut self, frame: &Frame<'_>) {
        for (number, codes) in frame.used_codes() {
            codes.fill(&mut self.entries[number * TABLE_LEN..][..TABLE_LEN]);
        }
        self.states.fill(frame, 64, |codes, _| codes);
    }

    /// Marks every unit, given the first bit of each block.
    #[inline(always)]
    pub(super) fn mark(
        &self,
        frame: &Frame<'_>,
        bits: Bits<'_>,
        starts: &[u32],
        marks: &mut Marks,
    ) {
        marks.stride = 1;
        marks.marks.clear();
        for interval in starts.chunks(frame.interval * frame.blocks.len()) {
            let mut dc = [0i16; 3];
            for unit in interval.chunks_exact(frame.blocks.len()) {
                marks.marks.push(Mark { bit: unit[0], dc });
                for (&bit, &(component, _)) in unit.iter().zip(&frame.blocks) {
                    let table = frame.tables[component][0] * TABLE_LEN;
                    let window = bits.window(bit);
                    let entry = (self.look_up(table, window))
                        .unwrap_or_else(|| search(frame, table, window));
                    dc[component] = dc[component].wrapping_add(entry.coefficient(window));
                }
            }
        }
    }

    /// Decodes the runs onto `canvas`. It ends for any marks at all, as each step either moves on
    /// within a block or ends it.
    pub(super) fn decode(
        &mut self,
        isa: Isa,
        frame: &Frame<'_>,
        bits: Bits<'_>,
        runs: &[Run],
        canvas: &mut Canvas<'_>,
    ) {
        let (mut runs, across) = (runs.iter(), frame.grid()[0]);
        let mut next_stream = |room: u16| {
            runs.next().map(|run| Stream {
                run: run.clone(),
                unit: [run.units.start % across, run.units.start / across],
                state: before_block(frame, 0),
                room,
                block: room,
            })
        };
        let mut streams =
            Vec::from_iter((0..STREAMS).map_while(|at| next_stream((at * ROOM) as u16)));
        // A guess on the low side, as the steps past the end of a run are wasted.
        let steps_a_unit = bits.len() / frame.units() / 8 + 2;
        while let Some(units) = streams.iter().map(|stream| stream.run.units.len()).min() {
            let steps = (units * steps_a_unit).clamp(48, MOST_STEPS);
            match &mut streams[..] {
                [a, b, c, d] => self.step(isa, frame, bits, [a, b, c, d], steps),
                [a, b, c] => self.step(isa, frame, bits, [a, b, c], steps),
                [a, b] => self.step(isa, frame, bits, [a, b], steps),
                [a] => self.step(isa, frame, bits, [a], steps),
                _ => unreachable!("there are from one to four streams"),
            }
            streams.retain_mut(|stream| {
                isa.run(
                    #[inline(always)]
                    || self.hand_over(frame, stream, canvas),
                );
                !stream.run.units.is_empty()
                    || next_stream(stream.room)
                        .map(|next| *stream = next)
                        .is_some()
            });
        }
    }

    /// The entry for the symbol in the high bits of `window`, if the table has one.
    #[inline(always)]
    fn look_up(&self, table: usize, window: u64) -> Option<Entry> {
        let entry = self.entries[table + (window >> (64 - LOOKUP_BITS)) as usize];
        (entry.bits() != 0).then_some(entry)
    }

    #[allow(
        unused_assignments,
        reason = "the last step leaves a window that is not read"
    )]
    fn step<const N: usize>(
        &mut self,
        isa: Isa,
        frame: &Frame<'_>,
        bits: Bits<'_>,
        streams: [&mut Stream; N],
        steps: usize,
    ) {
        isa.run(
            #[inline(always)]
            move || {
                let bits = streams.each_ref().map(|stream| bits.around(stream.run.mark.bit));
                let mut cursor = streams.each_ref().map(|stream| {
                    (self.states).cursor(stream.run.mark.bit % 8, stream.state, stream.block)
                });
                for _ in 0..steps / STEPS_A_WINDOW {
                    let mut window = [0; N];
                    each!(n in N => window[n] = bits[n].window(cursor[n].bits()));
                    each!(_step in STEPS_A_WINDOW => each!(n in N => {
                        let table = self.states.begin(&mut cursor[n]);
                        let coefficient;
                        if let Some(entry) = self.look_up(table, window[n]) {
                            coefficient = entry.coefficient(window[n]);
                            cursor[n].pass(entry.skip());
                            window[n] = window[n].wrapping_shl(entry.bits().into());
                        } else {
                            (coefficient, cursor[n]) = read_slowly(frame, table, &bits[n], cursor[n]);
                            window[n] = bits[n].window(cursor[n].bits());
                        }
                        self.coefficients[self.states.place(cursor[n])] = coefficient;
                    }));
                }
                for (stream, cursor) in streams.into_iter().zip(cursor) {
                    let bit = &mut stream.run.mark.bit;
                    *bit = (*bit & !7).wrapping_add(cursor.bits());
                    (stream.state, stream.block) = (cursor.state(), self.states.next_output(cursor));
                }
            },
        );
    }

    /// Draws the units that the stream has finished, and moves the unfinished one to the start of
    /// its room.
    #[inline(always)]
    fn hand_over(&mut self, frame: &Frame<'_>, stream: &mut Stream, canvas: &mut Canvas<'_>) {
        debug_assert!(usize::from(stream.block - stream.room) < ROOM);
        let used = &mut self.coefficients[stream.room.into()..usize::from(stream.block) + 64];
        let (blocks, len): (&mut [Block], _) = (used.as_chunks_mut().0, frame.blocks.len());
        let units = stream.run.units.len().min((blocks.len() - 1) / len);
        let (finished, dc) = (&mut blocks[..units * len], &mut stream.run.mark.dc);
        // This has a loop of its own, since a vector cannot be loaded just after a store to its part.
        for unit in finished.chunks_exact_mut(len) {
            for (block, &(component, _)) in unit.iter_mut().zip(&frame.blocks) {
                dc[component] = dc[component].wrapping_add(block[0]);
                block[0] = dc[component];
            }
        }
        canvas.draw(finished, &mut stream.unit);
        stream.run.units.start += units;
        let kept = if stream.run.units.is_empty() {
            0
        } else {
            blocks.len() - units * len
        };
        blocks.copy_within(blocks.len() - kept.., 0);
        blocks[kept..].fill([0; 64]);
        stream.block -= 64 * (units * len) as u16;
    }
}

/// The step for a symbol that the table does not have. It returns the coefficient.
#[cold]
#[inline(never)]
fn read_slowly(
    frame: &Frame<'_>,
    table: usize,
    bits: &Bits<'_>,
    mut cursor: Cursor,
) -> (i16, Cursor) {
    let window = bits.window(cursor.bits());
    let entry = search(frame, table, window);
    cursor.pass(entry.skip());
    (entry.coefficient(window), cursor)
}

fn search(frame: &Frame<'_>, table: usize, window: u64) -> Entry {
    let (number, codes) = (table / TABLE_LEN, &frame.codes);
    // `ROOM` counts on two steps for each block, so a DC coefficient must never end one.
    let run = if number < 4 { 0 } else { END_OF_BLOCK };
    (codes[number]
        .as_ref()
        .and_then(|codes| codes.search(window)))
    .unwrap_or(Entry::invalid(run))
}
