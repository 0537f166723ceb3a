//! What each scan brings, and whether the scans add up to an image.

use std::ops::RangeInclusive;

use crate::vision::crop_decoder::frame::Frame;
use crate::vision::crop_decoder::huffman::Codes;
use crate::vision::crop_decoder::segments::{Segments, nibbles};

/// The header of one scan.
pub(super) struct Pass<'a> {
    /// The index of each component, with its codes. A scan that refines DC coefficients has none.
    pub(super) components: Vec<(usize, Option<Codes<'a>>)>,
    /// The coefficients that it brings, in the order of the file.
    pub(super) indices: RangeInclusive<usize>,
    /// How many of their low bits it leaves to later scans.
    pub(super) shift: usize,
    /// Whether it adds one bit to those of earlier scans.
    pub(super) refines: bool,
}

impl<'a> Pass<'a> {
    pub(super) fn parse(header: &[u8], frame: &Frame<'_>, segments: &Segments<'a>) -> Option<Self> {
        let &[count @ 1..=3, ref scanned @ .., first, last, shifts] = header else {
            return None;
        };
        let [earlier, shift] = nibbles(shifts);
        let (is_dc, refines) = (last == 0, earlier != 0);
        let is_valid = scanned.len() == 2 * usize::from(count)
            && matches!((first, last, count), (0, 0, _) | (1.., 1..64, 1))
            && first <= last
            && shift <= 13
            && (!refines || earlier == shift + 1);
        // The components must come in the order of the frame.
        let mut declared = frame.components.iter().enumerate();
        let component = |&[id, tables]: &[u8; 2]| {
            let (index, _) = declared.find(|(_, component)| component.id == id)?;
            let [dc @ 0..4, ac @ 0..4] = nibbles(tables) else {
                return None;
            };
            let codes = match (is_dc, refines) {
                (true, true) => None,
                (true, false) => Some(segments.codes[dc]?),
                (false, _) => Some(segments.codes[4 + ac]?.progressive()),
            };
            Some((index, codes))
        };
        let components: Option<_> = scanned.as_chunks().0.iter().map(component).collect();
        is_valid.then_some(Self {
            components: components?,
            indices: first.into()..=last.into(),
            shift,
            refines,
        })
    }
}

/// For each component, how many bits each coefficient still lacks, or `None` before its first scan.
pub(super) struct Progress(Vec<[Option<usize>; 64]>);

impl Progress {
    pub(super) fn new(components: usize) -> Self {
        Self(vec![[None; 64]; components])
    }

    /// Returns `None` unless the pass goes on just where the earlier ones stopped.
    pub(super) fn add(&mut self, pass: &Pass<'_>) -> Option<()> {
        let expected = pass.refines.then_some(pass.shift + 1);
        for &(index, _) in &pass.components {
            for lacking in &mut self.0[index][pass.indices.clone()] {
                if lacking.replace(pass.shift) != expected {
                    return None;
                }
            }
            // A component's first scan must be of its DC coefficients.
            self.0[index][0]?;
        }
        Some(())
    }

    pub(super) fn is_complete(&self) -> bool {
        self.0.iter().flatten().all(|&lacking| lacking == Some(0))
    }
}
