//! Megatron's `.idx`. All its numbers are little-endian.
//!
//! | Part | Holds |
//! |---|---|
//! | header | the magic, the version, the ids' type, and the lengths of the next parts |
//! | lengths | an `i32` for each sequence: its tokens |
//! | pointers | an `i64` for each sequence: its offset in the `.bin` |
//! | bounds | an `i64` for each document, and one more: the number of sequences before it |
//! | modes | in a multimodal index, an `i8` for each sequence |
//! | [masks](super::masks) | in place of those, and only from `TokenWriter` |

use std::ops::Range;
use std::sync::Arc;

use bytes::Buf;

use super::masks::Masks;
use crate::error::{Error, Result, unreadable};
use crate::formats::arrays::dtype::Dtype;
use crate::formats::arrays::number_file::NumberFile;
use crate::formats::magic;
use crate::io::DataFile;

pub(super) const HEADER_BYTES: usize = 34;
const VERSION: u64 = 1;

/// The types of id, in the order of their codes, which start at 1.
const DTYPES: [Dtype; 8] = [
    Dtype::little(b'u', 1),
    Dtype::little(b'i', 1),
    Dtype::little(b'i', 2),
    Dtype::little(b'i', 4),
    Dtype::little(b'i', 8),
    Dtype::little(b'f', 8),
    Dtype::little(b'f', 4),
    Dtype::little(b'u', 2),
];

/// The code of a type, if the format has it.
pub(super) fn code_of(dtype: Dtype) -> Option<u8> {
    (1..)
        .zip(DTYPES)
        .find_map(|(code, known)| (known == dtype).then_some(code))
}

/// The header of an index whose documents are one sequence each.
pub(super) fn header(code: u8, documents: u64) -> Vec<u8> {
    let counts = [documents, documents + 1].map(u64::to_le_bytes).concat();
    [magic::MEGATRON, &VERSION.to_le_bytes(), &[code], &counts].concat()
}

/// What the items of a data set are. A document is a run of sequences.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Document,
    Sequence,
}

impl Unit {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Document => "document",
            Self::Sequence => "sequence",
        }
    }
}

#[derive(Clone)]
pub(super) struct Index {
    /// The bytes of the whole file.
    pub(super) stored: NumberFile,
    /// The type of the ids.
    pub(super) dtype: Dtype,
    sequences: usize,
    bounds: usize,
    has_modes: bool,
    pub(super) masks: Option<Masks>,
    /// The size of the `.bin`.
    token_bytes: u64,
}

impl Index {
    /// Whether the file starts as an index does.
    pub(super) fn is_one(file: &Arc<DataFile>) -> Result<bool> {
        let stored = NumberFile::whole(file, Dtype::BYTE);
        let head = stored.read_range(0..stored.bytes.min(magic::MEGATRON.len()))?;
        Ok(magic::MEGATRON.starts_with(&head))
    }

    pub(super) fn open(file: &Arc<DataFile>, tokens: &Arc<DataFile>) -> Result<Self> {
        Self::read_header(file)?.describing(tokens)
    }

    /// Reads the header, and checks the counts in it against the file's size.
    pub(super) fn read_header(file: &Arc<DataFile>) -> Result<Self> {
        let stored = NumberFile::whole(file, Dtype::BYTE);
        let head = stored.read_range(0..stored.bytes.min(magic::HEAD))?;
        let refuse = |cause: String| Err(file.annotate(unreadable(cause)));
        if !head.iter().zip(magic::MEGATRON).all(|(a, b)| a == b) {
            return refuse(match magic::name_of(&head) {
                Some(name) => format!("this is {name}, and not an index that starts with MMIDIDX"),
                None => "this is not a Megatron index, which starts with MMIDIDX".to_owned(),
            });
        }
        let Some(mut fields) = head.get(magic::MEGATRON.len()..HEADER_BYTES) else {
            return refuse("the index is cut short in its header".to_owned());
        };
        let (version, code) = (fields.get_u64_le(), fields.get_u8());
        let (sequences, bounds) = (fields.get_u64_le(), fields.get_u64_le());
        if version != VERSION {
            return refuse(format!("version {version} of the index is not supported"));
        }
        let Some(&dtype) = DTYPES.get(usize::from(code).wrapping_sub(1)) else {
            return refuse(format!("the index has the unknown type code {code}"));
        };
        let plain = HEADER_BYTES as u128 + 12 * u128::from(sequences) + 8 * u128::from(bounds);
        let rest = u128::from(file.size).checked_sub(plain);
        let masks = match rest {
            Some(_) => Masks::find(&stored, plain as usize, bounds.saturating_sub(1) as usize)?,
            None => None,
        };
        let has_modes = masks.is_none() && rest == Some(sequences.into());
        if rest != Some(0) && masks.is_none() && !has_modes {
            return refuse(format!(
                "the index is cut short or damaged: the counts in its header take {plain} bytes, and it has {}",
                file.size
            ));
        }
        Ok(Self {
            stored,
            dtype,
            sequences: sequences as usize,
            bounds: bounds as usize,
            has_modes,
            masks,
            token_bytes: 0,
        })
    }

    /// Checks that the last sequence ends where `tokens` does, and that any masks are theirs.
    pub(super) fn describing(self, tokens: &Arc<DataFile>) -> Result<Self> {
        let end = match self.sequences.checked_sub(1) {
            Some(last) => {
                let ranges = [self.lengths(last..last + 1), self.pointers(last..last + 1)];
                let [mut length, mut pointer] = self.stored.read_ranges(ranges)?;
                self.end_of(pointer.get_i64_le(), length.get_i32_le())
            }
            None => 0,
        };
        if end != tokens.size.into() || end % self.dtype.size as i128 != 0 {
            return Err(tokens.annotate(unreadable(format!(
                "it has {} bytes, and {} describes {end}: one is cut short or damaged, or they are not a pair",
                tokens.size,
                self.stored.file.path.display()
            ))));
        }
        if let Some(masks) = self.masks {
            masks.check(&self.stored, tokens, self.dtype)?;
        }
        Ok(Self {
            token_bytes: tokens.size,
            ..self
        })
    }

    /// Checks that the documents start at the first sequence and end with the last.
    pub(super) fn check_documents(&self) -> Result<()> {
        let (mut first, mut last) = (0, 0);
        if self.bounds > 0 {
            let ranges = [self.bounds(0..1), self.bounds(self.bounds - 1..self.bounds)];
            let bounds = self.stored.read_ranges(ranges)?;
            [first, last] = bounds.map(|mut bound| bound.get_i64_le());
        }
        if (first, last) == (0, self.sequences as i64) {
            return Ok(());
        }
        Err(self.stored.file.annotate(unreadable(format!(
            "its documents cover the sequences {first}..{last} of {}; use `sequences` to read them all",
            self.sequences
        ))))
    }

    pub(super) fn count(&self, unit: Unit) -> usize {
        match unit {
            Unit::Document => self.bounds.saturating_sub(1),
            Unit::Sequence => self.sequences,
        }
    }

    /// The mode of each sequence, if the index is multimodal.
    pub(super) fn modes(&self) -> Option<NumberFile> {
        let modes = self.bounds(0..self.bounds).end..self.stored.bytes;
        (self.has_modes).then(|| self.stored.part(modes, Dtype::little(b'i', 1)))
    }

    /// A copy with all that [`tokens_of`](Self::tokens_of) reads in memory, and nothing else.
    pub(super) fn loaded(&self) -> Result<Self> {
        let tables = 0..self.bounds(0..self.bounds).end;
        Ok(Self {
            stored: self.stored.part(tables, Dtype::BYTE).loaded()?,
            has_modes: false,
            masks: None,
            ..*self
        })
    }

    /// The index's file, if it has masks.
    pub(super) fn file_of_masks(&self) -> Option<Arc<DataFile>> {
        self.masks.map(|_| self.stored.file.clone())
    }

    /// Which tokens of the `.bin` an item has. `item` must be below `count`.
    pub(super) fn tokens_of(&self, unit: Unit, item: usize) -> Result<Range<usize>> {
        let Range { start, end } = match unit {
            Unit::Document => self.sequences_of(item)?,
            Unit::Sequence => item..item + 1,
        };
        // The pointer after the item's own confirms its last length.
        let pointers = self.pointers(start..self.sequences.min(end + 1));
        let ranges = [self.lengths(start..end), pointers];
        let [mut lengths, mut pointers] = self.stored.read_ranges(ranges)?;
        let mut next = || match pointers.is_empty() {
            true => self.token_bytes as i64,
            false => pointers.get_i64_le(),
        };
        let (first, size) = (next(), self.dtype.size as i64);
        let is_inside = |at: i64| (0..=self.token_bytes as i64).contains(&at) && at % size == 0;
        let mut pointer = first;
        for sequence in start..end {
            let (length, following) = (lengths.get_i32_le(), next());
            let is_sound = length >= 0 && is_inside(pointer) && is_inside(following);
            if !is_sound || self.end_of(pointer, length) != following.into() {
                return Err(self.damage(
                    self.lengths(sequence..sequence).start,
                    format!("sequence {sequence} has {length} tokens, and the bytes {pointer}..{following}"),
                ));
            }
            pointer = following;
        }
        Ok(match start < end {
            true => (first / size) as usize..(pointer / size) as usize,
            false => 0..0,
        })
    }

    fn sequences_of(&self, document: usize) -> Result<Range<usize>> {
        let range = self.bounds(document..document + 2);
        let mut bounds = self.stored.read_range(range.clone())?;
        let (start, end) = (bounds.get_i64_le(), bounds.get_i64_le());
        if 0 <= start && start <= end && end <= self.sequences as i64 {
            return Ok(start as usize..end as usize);
        }
        let all = self.sequences;
        Err(self.damage(
            range.start,
            format!("document {document} has the sequences {start}..{end} of {all}"),
        ))
    }

    fn end_of(&self, pointer: i64, length: i32) -> i128 {
        i128::from(pointer) + i128::from(length) * self.dtype.size as i128
    }

    fn damage(&self, offset: usize, cause: String) -> Error {
        let error = unreadable(format!("the index is damaged: {cause}"));
        self.stored.annotate(offset, error)
    }

    fn lengths(&self, sequences: Range<usize>) -> Range<usize> {
        entries(HEADER_BYTES, 4, sequences)
    }

    fn pointers(&self, sequences: Range<usize>) -> Range<usize> {
        entries(HEADER_BYTES + 4 * self.sequences, 8, sequences)
    }

    fn bounds(&self, bounds: Range<usize>) -> Range<usize> {
        entries(HEADER_BYTES + 12 * self.sequences, 8, bounds)
    }
}

/// The bytes of some entries of a table that starts at `offset`.
fn entries(offset: usize, size: usize, which: Range<usize>) -> Range<usize> {
    offset + size * which.start..offset + size * which.end
}
