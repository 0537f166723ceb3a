//! `TokenWidth`, the size and the sign of the ids in a token file.

use crate::formats::arrays::dtype::Dtype;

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
}
