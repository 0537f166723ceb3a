//! Decodes a crop of a progressive JPEG.
//!
//! Each scan brings some bits of some coefficients of every block, so all of every scan is read. To
//! read on, it is enough to know which coefficients of a block are not zero. Only the crop's blocks
//! keep their values, and only those are transformed.

mod band;
mod blocks;
mod pass;
mod reader;
mod zeros;

use band::Band;
use blocks::Blocks;
use pass::{Pass, Progress};
use reader::{Reader, Table};

use super::canvas::Canvas;
use super::frame::Frame;
use super::scan::{END_OF_IMAGE, Scan};
use super::segments::Segments;
use crate::vision::simd::Isa;

/// A scan of a few bytes can walk the whole image, so their number is bounded. Encoders write about ten.
const MOST_SCANS: usize = 64;

/// The blocks of each component, which a thread keeps from one image to the next.
#[derive(Default)]
pub(super) struct Progressive([Blocks; 3]);

impl Progressive {
    /// Returns `None` unless the scans are flawless, and bring every bit of every coefficient.
    pub(super) fn decode(
        &mut self,
        isa: Isa,
        frame: &Frame<'_>,
        scan: &mut Scan,
        canvas: &mut Canvas<'_>,
    ) -> Option<()> {
        let count = frame.components.len();
        for (blocks, component) in self.0.iter_mut().zip(&frame.components) {
            blocks.start(frame, component, &canvas.units);
        }
        let (mut segments, mut progress) = (Segments::default(), Progress::new(count));
        let (mut rest, mut scans) = (&frame.file[2..], 0..MOST_SCANS);
        while !rest.starts_with(END_OF_IMAGE) {
            scans.next()?;
            let (header, stuffed) = segments.read(rest)?;
            let pass = Pass::parse(header, frame, &segments)?;
            progress.add(&pass)?;
            let grid = match pass.components[..] {
                [(only, _)] => self.0[only].size,
                _ => frame.grid(),
            };
            let interval = segments.interval(grid[0] * grid[1]);
            rest = scan.read(stuffed, (grid[0] * grid[1]).div_ceil(interval))?;
            let walk = Walk {
                scan,
                grid,
                interval,
            };
            match pass.indices.start() {
                0 => self.read_dc(isa, frame, &pass, walk)?,
                _ => self.read_ac(isa, &pass, walk)?,
            }
        }
        progress.is_complete().then(|| {
            for (index, blocks) in self.0[..count].iter().enumerate() {
                isa.run(
                    #[inline(always)]
                    || canvas.draw_component(index, &blocks.kept),
                );
            }
        })
    }

    fn read_dc(
        &mut self,
        isa: Isa,
        frame: &Frame<'_>,
        pass: &Pass<'_>,
        walk: Walk<'_>,
    ) -> Option<()> {
        let parts = pass.components.iter().map(|&(index, codes)| {
            let factors = match pass.components.len() {
                1 => [1, 1],
                _ => frame.components[index].factors,
            };
            (index, factors, codes.map(Table::new))
        });
        let parts = Vec::from_iter(parts);
        walk.each_unit(
            isa,
            #[inline(always)]
            |reader, last: &mut [i16; 3], [x, y]| {
                for &(index, [across, down], ref table) in &parts {
                    for row in y * down..(y + 1) * down {
                        for column in x * across..(x + 1) * across {
                            last[index] = match table {
                                Some(table) => last[index].wrapping_add(reader.symbol(table)?.1),
                                None => reader.bit().into(),
                            };
                            if let Some(block) = self.0[index].get([column, row]) {
                                block[0] |= last[index] << pass.shift;
                            }
                        }
                    }
                }
                Some(())
            },
        )
    }

    fn read_ac(&mut self, isa: Isa, pass: &Pass<'_>, walk: Walk<'_>) -> Option<()> {
        let (index, codes) = pass.components[0];
        let (blocks, mut band) = (&mut self.0[index], Band::new(pass, Table::new(codes?)));
        match pass.refines {
            false => walk.each_unit(
                isa,
                #[inline(always)]
                |reader, ended, at| band.read(reader, ended, blocks.entry(at)),
            ),
            true => walk.each_unit(
                isa,
                #[inline(always)]
                |reader, ended, at| band.refine(reader, ended, blocks.entry(at)),
            ),
        }
    }

    pub(super) fn capacity(&self) -> usize {
        self.0.iter().map(Blocks::capacity).sum()
    }
}

/// The units of one scan. In a scan of one component, a unit is a block.
struct Walk<'a> {
    scan: &'a Scan,
    /// The number of units across and down.
    grid: [usize; 2],
    interval: usize,
}

impl Walk<'_> {
    /// Calls `read` with the column and row of each unit, and a state that each restart marker
    /// resets. It returns `None` unless each interval ends with its last unit.
    #[inline(always)]
    fn each_unit<S: Default>(
        self,
        isa: Isa,
        mut read: impl FnMut(&mut Reader<'_>, &mut S, [usize; 2]) -> Option<()>,
    ) -> Option<()> {
        isa.run(
            #[inline(always)]
            move || {
                let ([across, down], [mut x, mut y]) = (self.grid, [0; 2]);
                for bits in self.scan.intervals() {
                    let mut reader = Reader::new(self.scan.bits(), bits.start as usize / 8);
                    let mut state = S::default();
                    for _ in 0..self.interval.min((down - y) * across - x) {
                        read(&mut reader, &mut state, [x, y])?;
                        (x, y) = if x + 1 == across {
                            (0, y + 1)
                        } else {
                            (x + 1, y)
                        };
                    }
                    if reader.bytes_begun() != bits.end as usize / 8 {
                        return None;
                    }
                }
                Some(())
            },
        )
    }
}
