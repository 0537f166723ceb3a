//! What the kernels of a resize work on.

/// Rows of bytes, which may have gaps between them.
#[derive(Clone, Copy)]
pub(in crate::vision) struct Rows<'a> {
    pub(in crate::vision) bytes: &'a [u8],
    /// How far the start of a row is from that of the next.
    pub(in crate::vision) stride: usize,
    pub(in crate::vision) width: usize,
    pub(in crate::vision) height: usize,
}

impl<'a> Rows<'a> {
    /// Rows with no gaps.
    pub(in crate::vision) fn packed(bytes: &'a [u8], width: usize) -> Self {
        Self {
            bytes,
            stride: width,
            width,
            height: bytes.len() / width,
        }
    }

    /// The last row stands for any that is past it.
    #[inline(always)]
    pub(super) fn row(self, index: usize) -> &'a [u8] {
        &self.bytes[index.min(self.height - 1) * self.stride..][..self.width]
    }
}

/// The weights with which neighbouring rows are summed into each row of an output.
#[derive(Default)]
pub(in crate::vision) struct Blend {
    /// The first row of each sum.
    pub(in crate::vision) starts: Vec<usize>,
    /// How many pairs of rows each sum has.
    pub(in crate::vision) pairs: usize,
    /// The weights of all sums, in units of `1 / 2^shift`.
    pub(in crate::vision) weights: Vec<[i16; 2]>,
    pub(in crate::vision) shift: u32,
}

impl Blend {
    /// For each row of `out`, the first row of its sum and its weights.
    #[inline(always)]
    pub(super) fn sums<'o>(
        &self,
        out: &'o mut [u8],
        width: usize,
    ) -> impl Iterator<Item = (&'o mut [u8], (usize, &[[i16; 2]]))> {
        let sums = self
            .starts
            .iter()
            .copied()
            .zip(self.weights.chunks_exact(self.pairs));
        out.chunks_exact_mut(width).zip(sums)
    }
}

/// The starts of the steps that cover `len`, which is `step` at least. The last may overlap the one
/// before it.
#[inline(always)]
pub(in crate::vision) fn covering(len: usize, step: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(step)).map(move |index| (index * step).min(len - step))
}
