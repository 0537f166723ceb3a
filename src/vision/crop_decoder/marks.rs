//! Marks, the places in a scan from which it can be decoded, and the bytes that an index keeps.

use super::frame::Frame;

const MARK_BYTES: usize = 10;

/// The start of a unit.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub(super) bit: u32,
    /// The last DC coefficient of each component, which the next is coded against.
    pub(super) dc: [i16; 3],
}

/// A mark for every `stride`th unit.
#[derive(Default)]
pub(super) struct Marks {
    pub(super) stride: usize,
    pub(super) marks: Vec<Mark>,
}

/// How closely an index marks a file. It follows from the file alone, so it is not stored.
#[derive(Clone, Copy)]
pub(super) struct Spacing {
    stride: usize,
    /// The length of the entry.
    pub(super) bytes: usize,
}

impl Spacing {
    /// Spends 3% of the file's size, of which the index itself needs `overhead`. It spends less on
    /// a large image, as more than 16 marks a row would save almost nothing. It returns `None` for a
    /// file that is too small to pay for one mark.
    pub(super) fn of(frame: &Frame<'_>, overhead: usize) -> Option<Self> {
        let count = (frame.file.len() / 100 * 3).saturating_sub(overhead) / MARK_BYTES;
        if count == 0 {
            return None;
        }
        let stride = frame.units().div_ceil(count).max(frame.grid()[0] / 16);
        Some(Self {
            stride,
            bytes: MARK_BYTES * frame.units().div_ceil(stride),
        })
    }
}

impl Marks {
    /// Takes an entry that `to_entry` made with the same spacing.
    pub(super) fn read_entry(&mut self, entry: &[u8], spacing: Spacing) {
        let mark = |&[a, b, c, d, ref dc @ ..]: &[u8; MARK_BYTES]| Mark {
            bit: u32::from_le_bytes([a, b, c, d]),
            dc: [0, 2, 4].map(|at| i16::from_le_bytes([dc[at], dc[at + 1]])),
        };
        self.stride = spacing.stride;
        self.marks.clear();
        self.marks.extend(entry.as_chunks().0.iter().map(mark));
    }

    /// There must be a mark for every unit.
    pub(super) fn to_entry(&self, spacing: Spacing) -> Vec<u8> {
        let mut entry = Vec::with_capacity(spacing.bytes);
        for mark in self.marks.iter().step_by(spacing.stride) {
            entry.extend(mark.bit.to_le_bytes());
            entry.extend(mark.dc.iter().flat_map(|dc| dc.to_le_bytes()));
        }
        entry
    }
}
