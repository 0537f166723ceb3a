//! Reads the headers of a JPEG. It takes only files that follow the standard exactly.

use super::huffman::Codes;
use super::segments::{Segments, nibbles, number};
use crate::vision::simd::Block;

/// The standard's limit on the blocks in one unit.
pub(super) const MOST_BLOCKS: usize = 10;

/// All that the headers say about the image and its first scan. A baseline file has no other.
///
/// The scan is a grid of units, which the standard calls MCUs. Each unit covers the same pixels in
/// every component.
pub(in crate::vision) struct Frame<'a> {
    pub(super) file: &'a [u8],
    /// The width and height, in pixels.
    pub(in crate::vision) size: [usize; 2],
    pub(super) is_progressive: bool,
    pub(super) components: Vec<Component>,
    /// For each block of a unit, its component and its column and row within the unit.
    pub(super) blocks: Vec<(usize, [usize; 2])>,
    /// Four Huffman tables for DC coefficients, and then four for AC.
    pub(super) codes: [Option<Codes<'a>>; 8],
    /// The DC and AC tables of each component of a baseline scan, as indices of `codes`.
    pub(super) tables: Vec<[usize; 2]>,
    /// The number of units from one restart marker to the next, or of all units.
    pub(super) interval: usize,
    /// All that follows the headers.
    pub(in crate::vision) scan: &'a [u8],
}

pub(super) struct Component {
    /// What a scan calls it.
    pub(super) id: u8,
    /// How many blocks it has across and down a unit.
    pub(super) factors: [usize; 2],
    /// The step that each coefficient was quantised with.
    pub(super) steps: Block,
}

impl<'a> Frame<'a> {
    /// Returns `None` for any file that is left to the general decoder.
    pub(in crate::vision) fn parse(file: &'a [u8]) -> Option<Self> {
        let mut segments = Segments::default();
        let (header, scan) = segments.read(file.strip_prefix(&[0xff, 0xd8])?)?;
        let (&[8, h0, h1, w0, w1, count], declared) = segments.frame?.split_first_chunk()? else {
            return None;
        };
        let components = components(declared, count, &segments)?;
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
            is_progressive: segments.is_progressive,
            blocks: blocks.collect(),
            tables: match segments.is_progressive {
                true => Vec::new(),
                false => tables(header, &components, &segments)?,
            },
            components,
            codes: segments.codes,
            interval: 0,
            scan,
        };
        frame.interval = segments.interval(frame.units());
        // A baseline block takes two bits at the least, and hardly any other takes less. So a false
        // size is refused before any allocation.
        let blocks = frame.units() * frame.blocks.len();
        (frame.blocks.len() <= MOST_BLOCKS && blocks > 0 && blocks / 4 <= scan.len())
            .then_some(frame)
    }

    /// All that comes before the scan, but for the segments with Huffman tables.
    pub(in crate::vision) fn headers_without_codes(&self) -> Vec<u8> {
        let (start, mut rest) = self.file[..self.file.len() - self.scan.len()].split_at(2);
        let mut kept = Vec::with_capacity(start.len() + rest.len());
        kept.extend_from_slice(start);
        while let &[_, marker, high, low, ..] = rest {
            let segment;
            (segment, rest) = rest.split_at(2 + number([high, low]));
            if marker != 0xc4 {
                kept.extend_from_slice(segment);
            }
        }
        kept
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
        let is_used = |number: &usize| self.tables.as_flattened().contains(number);
        (0..8)
            .filter(is_used)
            .filter_map(|number| Some((number, self.codes[number].as_ref()?)))
    }
}

/// Reads the one component of a grey image, or the three of a colour image.
fn components(declared: &[u8], count: u8, segments: &Segments<'_>) -> Option<Vec<Component>> {
    if !matches!((count, declared.len()), (1, 3) | (3, 9)) {
        return None;
    }
    let component = |&[id, factors, steps]: &[u8; 3]| {
        let factors @ [1 | 2 | 4, 1 | 2] = nibbles(factors) else {
            return None;
        };
        Some(Component {
            id,
            // A lone component is coded block by block, whatever its factors say.
            factors: if count == 1 { [1, 1] } else { factors },
            steps: (*segments.steps.get(usize::from(steps))?)?,
        })
    };
    let components: Option<Vec<_>> = declared.as_chunks().0.iter().map(component).collect();
    components.filter(|components| match &components[..] {
        [luma, blue, red] => {
            blue.factors == red.factors
                && (0..2).all(|axis| blue.factors[axis] <= luma.factors[axis])
        }
        _ => true,
    })
}

/// Reads the `header` of a baseline scan, which must hold all 64 coefficients of every component.
fn tables(
    header: &[u8],
    components: &[Component],
    segments: &Segments<'_>,
) -> Option<Vec<[usize; 2]>> {
    let scanned = header.strip_prefix(&[components.len() as u8])?;
    let scanned = scanned.strip_suffix(&[0, 63, 0])?;
    if scanned.len() != 2 * components.len() {
        return None;
    }
    let tables = |(component, &[id, tables]): (&Component, &[u8; 2])| {
        let [dc @ 0..4, ac @ 0..4] = nibbles(tables) else {
            return None;
        };
        let are_defined = segments.codes[dc].and(segments.codes[4 + ac]).is_some();
        (id == component.id && are_defined).then_some([dc, 4 + ac])
    };
    let pairs = components.iter().zip(scanned.as_chunks().0);
    pairs.map(tables).collect()
}
