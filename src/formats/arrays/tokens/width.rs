//! `TokenWidth`, and telling from a file's first ids that it is the wrong one.

use crate::formats::arrays::dtype::Dtype;

/// Fewer ids than this show nothing of their width.
const FEWEST: usize = 4;
/// Far above any tokenizer's vocabulary, and below most pairs of ids that are read as one.
const HUGE: u64 = 1 << 22;

/// How each id in a token file is stored. They are little-endian.
///
/// At a signed or a 64-bit width, an id that is negative or above `u32::MAX` is a bad sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenWidth {
    /// Two bytes.
    U16,
    /// Four bytes.
    U32,
    /// One byte.
    U8,
    /// Eight bytes.
    U64,
    /// Two bytes, signed.
    I16,
    /// Four bytes, signed.
    I32,
    /// Eight bytes, signed, which is the default of numpy and PyTorch.
    I64,
}

impl TokenWidth {
    pub(super) fn dtype(self) -> Dtype {
        let (kind, size) = match self {
            Self::U8 => (b'u', 1),
            Self::U16 => (b'u', 2),
            Self::U32 => (b'u', 4),
            Self::U64 => (b'u', 8),
            Self::I16 => (b'i', 2),
            Self::I32 => (b'i', 4),
            Self::I64 => (b'i', 8),
        };
        Dtype::little(kind, size)
    }

    /// The width that opens a file whose header says `dtype`.
    pub(super) fn fitting(dtype: Dtype) -> Option<Self> {
        Some(match (dtype.kind, dtype.size) {
            (b'u' | b'i', 1) => Self::U8,
            (b'u', 2) => Self::U16,
            (b'u', 4) => Self::U32,
            (b'u', 8) => Self::U64,
            (b'i', 2) => Self::I16,
            (b'i', 4) => Self::I32,
            (b'i', 8) => Self::I64,
            _ => return None,
        })
    }

    /// Says why a raw file that starts with `head` seems to have another width, if it does.
    pub(super) fn doubt(self, head: &[u8]) -> Option<&'static str> {
        let words = |size: usize| {
            let value = |word: &[u8]| {
                word.iter()
                    .rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
            };
            // Padding says nothing of the width, and nor do labels such as -100.
            let is_telling = |word: &u64| (1..u64::MAX - HUGE).contains(word);
            Vec::from_iter(head.chunks_exact(size).map(value).filter(is_telling))
        };
        let all = |size, is_so: fn(&u64) -> bool| {
            let words = words(size);
            words.len() >= FEWEST && words.iter().all(is_so)
        };
        let most = |size, is_so: fn(&u64) -> bool| {
            let words = words(size);
            words.len() >= FEWEST && words.iter().copied().filter(is_so).count() > words.len() / 2
        };
        let size = self.dtype().size;
        if size < 8 && all(8, |&word| word < HUGE) {
            return Some("64-bit ids read in parts; is the width i64?");
        }
        // A tiny vocabulary also keeps every other id small, but then the rest are small too.
        let are_halves = || {
            all(4, |&word| word < 1 << 16)
                || all(4, |&word| word < 1 << 19) && most(4, |&word| word as u16 >= 256)
        };
        if size < 4 && are_halves() {
            return Some("32-bit ids read in parts; is the width u32 or i32?");
        }
        (size >= 4 && most(size, |&word| word >= HUGE))
            .then_some("narrower ids read together; is the width too large?")
    }
}
