//! Reads the headers of a baseline JPEG. It takes only files that follow the standard exactly.

use super::huffman::Codes;
use super::zigzag::PLACES;
use crate::vision::simd::Block;

/// The standard's limit on the blocks in one unit.
pub(super) const MOST_BLOCKS: usize = 10;

/// All that the headers say about the scan.
///
/// The scan is a grid of units, which the standard calls MCUs. Each unit covers the same pixels in
/// every component.
pub(in crate::vision) struct Frame<'a> {
    pub(super) file: &'a [u8],
    /// The width and height, in pixels.
    pub(in crate::vision) size: [usize; 2],
    pub(super) components: Vec<Component>,
    /// For each block of a unit, its component and its column and row within the unit.
    pub(super) blocks: Vec<(usize, [usize; 2])>,
    /// Four Huffman tables for DC coefficients, and then four for AC.
    pub(super) codes: [Option<Codes<'a>>; 8],
    /// The number of units from one restart marker to the next, or of all units.
    pub(super) interval: usize,
    /// All that follows the headers.
    pub(in crate::vision) scan: &'a [u8],
}

pub(super) struct Component {
    /// How many blocks it has across and down a unit.
    pub(super) factors: [usize; 2],
    /// The step that each coefficient was quantised with.
    pub(super) steps: Block,
    /// Its DC and AC tables, as indices of `Frame::codes`.
    pub(super) tables: [usize; 2],
}

/// What the segments before the scan have defined so far.
#[derive(Default)]
struct Segments<'a> {
    frame: Option<&'a [u8]>,
    steps: [Option<Block>; 4],
    codes: [Option<Codes<'a>>; 8],
    interval: usize,
}

impl<'a> Frame<'a> {
    /// Returns `None` for any file that is left to the general decoder.
    pub(in crate::vision) fn parse(file: &'a [u8]) -> Option<Self> {
        let (mut rest, mut segments) = (file.strip_prefix(&[0xff, 0xd8])?, Segments::default());
        loop {
            let (&[0xff, marker, high, low], after) = rest.split_first_chunk()? else {
                return None;
            };
            let content;
            (content, rest) = after.split_at_checked(number([high, low]).checked_sub(2)?)?;
            match marker {
                0xc0 | 0xc1 if segments.frame.is_none() => segments.frame = Some(content),
                0xc4 => segments.define_codes(content)?,
                0xda => return segments.into_frame(file, content, rest),
                0xdb => segments.define_steps(content)?,
                0xdd => segments.interval = number(content.try_into().ok()?),
                0xe0..=0xef | 0xfe => {}
                _ => return None,
            }
        }
    }

    /// The width and height of a unit, in blocks of the first component.
    pub(super) fn factors(&self) -> [usize; 2] {
        self.components[0].factors
    }

    /// How many pixels share a sample of chroma, along each axis.
    pub(in crate::vision) fn subsampling(&self) -> [usize; 2] {
        let chroma = self.components[self.components.len() - 1].factors;
        [0, 1].map(|axis| self.factors()[axis] / chroma[axis])
    }

    /// The number of units across and down.
    pub(super) fn grid(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.size[axis].div_ceil(8 * self.factors()[axis]))
    }

    pub(super) fn units(&self) -> usize {
        self.grid().iter().product()
    }

    /// The Huffman tables that some component uses, with their numbers.
    pub(super) fn used_codes(&self) -> impl Iterator<Item = (usize, &Codes<'a>)> {
        let is_used = |number: &usize| {
            self.components
                .iter()
                .any(|each| each.tables.contains(number))
        };
        (0..8)
            .filter(is_used)
            .filter_map(|number| Some((number, self.codes[number].as_ref()?)))
    }
}

impl<'a> Segments<'a> {
    fn define_codes(&mut self, mut rest: &'a [u8]) -> Option<()> {
        while let Some((&name, table)) = rest.split_first() {
            let [class @ 0..2, id @ 0..4] = nibbles(name) else {
                return None;
            };
            let codes;
            (codes, rest) = Codes::parse(table, class == 1)?;
            self.codes[4 * class + id] = Some(codes);
        }
        Some(())
    }

    fn define_steps(&mut self, mut rest: &[u8]) -> Option<()> {
        while let Some((&name, table)) = rest.split_first() {
            let [precision @ 0..2, id @ 0..4] = nibbles(name) else {
                return None;
            };
            let (values, mut steps);
            ((values, rest), steps) = (table.split_at_checked(64 << precision)?, [0; 64]);
            for (value, place) in values.chunks(1 << precision).zip(PLACES) {
                steps[usize::from(place)] = match *value {
                    [high, low] => i16::from_be_bytes([high, low]),
                    _ => value[0].into(),
                };
            }
            self.steps[id] = Some(steps);
        }
        Some(())
    }

    /// `header` is the content of the segment that starts the scan.
    fn into_frame(self, file: &'a [u8], header: &[u8], scan: &'a [u8]) -> Option<Frame<'a>> {
        let (&[8, h0, h1, w0, w1, count @ (1 | 3)], declared) = self.frame?.split_first_chunk()?
        else {
            return None;
        };
        // The one scan must hold all 64 coefficients of every component.
        let scanned = header.strip_prefix(&[count])?.strip_suffix(&[0, 63, 0])?;
        if [declared.len(), scanned.len()] != [3, 2].map(|len| len * usize::from(count)) {
            return None;
        }
        let component = |(&[id, factors, steps], &[scanned_id, tables]): (&[u8; 3], &[u8; 2])| {
            let [dc @ 0..4, ac @ 0..4] = nibbles(tables) else {
                return None;
            };
            let (tables, factors) = ([dc, 4 + ac], nibbles(factors));
            let is_valid = id == scanned_id
                && matches!(factors, [1 | 2 | 4, 1 | 2])
                && tables.iter().all(|&table| self.codes[table].is_some());
            is_valid.then_some(Component {
                // A lone component is coded block by block, whatever its factors say.
                factors: if count == 1 { [1, 1] } else { factors },
                steps: (*self.steps.get(usize::from(steps))?)?,
                tables,
            })
        };
        let pairs = declared.as_chunks().0.iter().zip(scanned.as_chunks().0);
        let components: Vec<Component> = pairs.map(component).collect::<Option<_>>()?;
        if let [luma, blue, red] = &components[..]
            && (blue.factors != red.factors
                || (0..2).any(|axis| blue.factors[axis] > luma.factors[axis]))
        {
            return None;
        }
        let blocks = components
            .iter()
            .enumerate()
            .flat_map(|(index, component)| {
                let [across, down] = component.factors;
                (0..across * down).map(move |block| (index, [block % across, block / across]))
            });
        let mut frame = Frame {
            file,
            size: [number([w0, w1]), number([h0, h1])],
            blocks: blocks.collect(),
            components,
            codes: self.codes,
            interval: self.interval,
            scan,
        };
        if frame.interval == 0 {
            frame.interval = frame.units();
        }
        // A block takes two bits at the least, so a false size is refused before any allocation.
        let blocks = frame.units() * frame.blocks.len();
        (frame.blocks.len() <= MOST_BLOCKS && blocks > 0 && blocks / 4 <= scan.len())
            .then_some(frame)
    }
}

fn number(bytes: [u8; 2]) -> usize {
    u16::from_be_bytes(bytes).into()
}

fn nibbles(byte: u8) -> [usize; 2] {
    [byte >> 4, byte & 15].map(usize::from)
}
