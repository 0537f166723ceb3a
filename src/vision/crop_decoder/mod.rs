//! Decodes a crop of a JPEG, and as little else as it can. For a baseline file:
//!
//! 1. `frame` reads the headers, and `scan` takes the markers out of the compressed data.
//! 2. `skim` finds where each block starts, which gives the `marks`. An index may have them already.
//! 3. `runs` picks the marks that the crop needs, and `streams` decodes from several at once.
//! 4. `canvas` transforms the crop's blocks.
//!
//! Only the first two steps can refuse a file. They read all of it, so the crop has no say in that.
//! An index holds only files that have passed them.
//!
//! For the other kind of file, `progressive` takes the place of the second and third steps.

mod canvas;
mod frame;
mod huffman;
mod marks;
mod progressive;
mod runs;
mod scan;
mod segments;
mod skim;
mod skips;
mod states;
mod streams;
#[cfg(test)]
mod tests;
mod zigzag;

use std::ops::Range;

use canvas::Canvas;
pub(super) use frame::Frame;
use marks::{Mark, Marks, Spacing};
use progressive::Progressive;
use runs::Run;
use scan::{END_OF_IMAGE, Scan};
use skim::Skimmer;
use streams::Streams;

use super::index::{ENTRY_OVERHEAD, JpegIndex, Key};
use super::planes::Plane;
use super::simd::Isa;

/// The tables and buffers of the decoder, which a thread keeps from one image to the next.
pub(super) struct CropDecoder {
    isa: Isa,
    scan: Scan,
    skimmer: Skimmer,
    marks: Marks,
    runs: Vec<Run>,
    streams: Box<Streams>,
    progressive: Progressive,
}

impl CropDecoder {
    pub(super) fn new(isa: Isa) -> Self {
        Self {
            isa,
            scan: Scan::default(),
            skimmer: Skimmer::default(),
            marks: Marks::default(),
            runs: Vec::new(),
            streams: bytemuck::zeroed_box(),
            progressive: Progressive::default(),
        }
    }

    /// Decodes at least these columns and rows of pixels, with each side divided by `shrink`, which
    /// is 1, 2, 4 or 8. It returns a plane for each component, or `None` if a scan has any flaw.
    pub(super) fn decode<'p>(
        &mut self,
        frame: &Frame<'_>,
        pixels: &[Range<usize>; 2],
        shrink: usize,
        index: Option<&JpegIndex>,
        planes: &'p mut [Plane; 3],
    ) -> Option<&'p mut [Plane]> {
        let planes = &mut planes[..frame.components.len()];
        let mut canvas = Canvas::new(self.isa, frame, pixels, shrink, planes);
        match frame.is_progressive {
            true => (self.progressive).decode(self.isa, frame, &mut self.scan, &mut canvas)?,
            false => self.decode_baseline(frame, index, &mut canvas)?,
        }
        Some(planes)
    }

    fn decode_baseline(
        &mut self,
        frame: &Frame<'_>,
        index: Option<&JpegIndex>,
        canvas: &mut Canvas<'_>,
    ) -> Option<()> {
        let intervals = frame.units().div_ceil(frame.interval);
        let rest = self.scan.read(frame.scan, intervals)?;
        rest.strip_prefix(END_OF_IMAGE)?;
        self.streams.prepare(frame);
        match index.zip(Spacing::of(frame, ENTRY_OVERHEAD)) {
            Some((index, spacing)) => self.find_marks(frame, index, spacing)?,
            None => self.make_marks(frame, canvas.units[1].end)?,
        }
        runs::plan(
            &mut self.runs,
            frame,
            &self.scan,
            &self.marks,
            &canvas.units,
        );
        (self.streams).decode(self.isa, frame, self.scan.bits(), &self.runs, canvas);
        Some(())
    }

    fn find_marks(&mut self, frame: &Frame<'_>, index: &JpegIndex, spacing: Spacing) -> Option<()> {
        let key = Key::of(frame.file);
        match index.get(key, spacing.bytes) {
            Some(entry) => self.marks.read_entry(&entry, spacing),
            None => {
                self.make_marks(frame, frame.grid()[1])?;
                index.insert(key, self.marks.to_entry(spacing));
            }
        }
        Some(())
    }

    /// Skims the whole scan, and marks so many `rows` of units.
    fn make_marks(&mut self, frame: &Frame<'_>, rows: usize) -> Option<()> {
        let starts = self.skimmer.skim(self.isa, frame, &self.scan)?;
        let starts = &starts[..rows * frame.grid()[0] * frame.blocks.len()];
        self.isa.run(
            #[inline(always)]
            || {
                self.streams
                    .mark(frame, self.scan.bits(), starts, &mut self.marks)
            },
        );
        Some(())
    }

    /// The bytes of the buffers that grow with an image.
    pub(super) fn capacity(&self) -> usize {
        let marks = size_of::<Mark>() * self.marks.marks.capacity();
        let runs = size_of::<Run>() * self.runs.capacity();
        self.scan.capacity() + self.skimmer.capacity() + self.progressive.capacity() + marks + runs
    }
}
