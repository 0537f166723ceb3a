//! The kernels for AVX2.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

use super::dct::{Block, roundings, weights};
use super::rows::{Blend, Rows, covering};
use crate::tensor::prefetch::prefetch_all;

/// The other features are for the Huffman loops, which shift, count bits and load big-endian words.
#[target_feature(enable = "avx2,bmi1,bmi2,movbe,popcnt")]
#[inline(never)]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[target_feature(enable = "avx2")]
#[inline]
pub(super) fn inverse_dct<const SIDE: usize>(
    block: &Block,
    steps: &Block,
    out: &mut [u8],
    stride: usize,
) {
    let [first, second] = roundings(SIDE);
    let (mut columns, steps): ([__m256i; 4], [__m256i; 4]) = (cast(*block), cast(*steps));
    for (pair, steps) in columns.iter_mut().zip(steps) {
        *pair = _mm256_mullo_epi16(*pair, steps);
    }
    // Each vector holds two rows: their two even pairs in its low half, and the odd in its high.
    let [a, b, c, d] = pass::<SIDE>(columns, first);
    let split = |upper: __m256i, lower: __m256i| {
        let (upper, lower) = (_mm256_castsi256_ps(upper), _mm256_castsi256_ps(lower));
        let first = _mm256_castps_si256(_mm256_shuffle_ps::<0b10_00_10_00>(upper, lower));
        (
            first,
            _mm256_castps_si256(_mm256_shuffle_ps::<0b11_01_11_01>(upper, lower)),
        )
    };
    let ((top_first, top_second), (bottom_first, bottom_second)) = (split(a, b), split(c, d));
    let rows = [
        _mm256_permute2x128_si256::<0x20>(top_first, bottom_first),
        _mm256_permute2x128_si256::<0x20>(top_second, bottom_second),
        _mm256_permute2x128_si256::<0x31>(top_first, bottom_first),
        _mm256_permute2x128_si256::<0x31>(top_second, bottom_second),
    ];
    // Each vector holds two columns: their top four rows in its low half, and the rest in its high.
    let [a, b, c, d] = pass::<SIDE>(rows, second);
    let by_row = cast([[0u8, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]; 2]);
    let left = _mm256_shuffle_epi8(_mm256_packus_epi16(a, b), by_row);
    let right = _mm256_shuffle_epi8(_mm256_packus_epi16(c, d), by_row);
    let rows: [[u8; 8]; 8] = cast([
        _mm256_unpacklo_epi32(left, right),
        _mm256_unpackhi_epi32(left, right),
    ]);
    for (y, row) in [0, 1, 4, 5, 2, 3, 6, 7].into_iter().take(SIDE).enumerate() {
        out[y * stride..][..SIDE].copy_from_slice(&rows[row][..SIDE]);
    }
}

/// Transforms eight lines at once, and packs each two of their samples into one vector.
#[target_feature(enable = "avx2")]
#[inline]
fn pass<const SIDE: usize>(pairs: [__m256i; 4], (bias, shift): (i32, i32)) -> [__m256i; 4] {
    let (mut samples, shift) = ([_mm256_setzero_si256(); 8], _mm_cvtsi32_si128(shift));
    for sample in 0..SIDE / 2 {
        let term =
            |pair: usize| _mm256_madd_epi16(pairs[pair], cast([weights(SIDE, sample, pair); 8]));
        let even = _mm256_add_epi32(term(0), _mm256_set1_epi32(bias));
        let even = _mm256_add_epi32(even, term(if SIDE == 2 { 0 } else { 1 }));
        let odd = _mm256_add_epi32(term(2), term(3));
        samples[sample] = _mm256_sra_epi32(_mm256_add_epi32(even, odd), shift);
        samples[SIDE - 1 - sample] = _mm256_sra_epi32(_mm256_sub_epi32(even, odd), shift);
    }
    let pack = |first: usize| _mm256_packs_epi32(samples[first], samples[first + 1]);
    [pack(0), pack(2), pack(4), pack(6)]
}

/// Defines `blend` for vectors of one width, from the instructions of that width.
macro_rules! define_blend {
    ($feature:literal, $vector:ty, $splat:ident, $add:ident, $madd:ident, $shift:ident,
     $low:ident, $high:ident, $to_words:ident, $to_bytes:ident) => {
        /// A row must fill a vector.
        #[target_feature(enable = $feature)]
        pub(super) fn blend(source: Rows<'_>, blend: &Blend, out: &mut [u8]) {
            match blend.pairs {
                1 => blend_with::<1>(source, blend, out),
                2 => blend_with::<2>(source, blend, out),
                3 => blend_with::<3>(source, blend, out),
                4 => blend_with::<4>(source, blend, out),
                _ => blend_with::<0>(source, blend, out),
            }
        }

        /// `PAIRS` is the number of pairs in each sum, so that their loop is unrolled, or else zero.
        #[target_feature(enable = $feature)]
        fn blend_with<const PAIRS: usize>(source: Rows<'_>, blend: &Blend, out: &mut [u8]) {
            const WIDTH: usize = size_of::<$vector>();
            let (zero, shift) = ($splat(0), $splat(blend.shift as i32));
            let half = $splat(1 << (blend.shift - 1));
            let last = (source.height - 1) * source.stride;
            for (out, (start, weights)) in blend.sums(out, source.width) {
                let weights = if PAIRS == 0 {
                    weights
                } else {
                    &weights[..PAIRS]
                };
                let mut terms = [(&[][..], &[][..], zero); PAIRS];
                for (pair, term) in terms.iter_mut().enumerate() {
                    let row = |half: usize| source.row(start + 2 * pair + half);
                    *term = (row(0), row(1), $splat(cast(weights[pair])));
                }
                for x in covering(source.width, WIDTH) {
                    let (mut sums, mut offset) = ([half; 4], start * source.stride);
                    let read = |bytes: &[u8]| pod_read_unaligned(&bytes[x..x + WIDTH]);
                    let mut next_row = || {
                        let at = offset.min(last) + x;
                        offset += source.stride;
                        pod_read_unaligned(&source.bytes[at..at + WIDTH])
                    };
                    for (pair, &weights) in weights.iter().enumerate() {
                        let (upper, lower, weights) = match terms.get(pair) {
                            Some(&(upper, lower, weights)) => (read(upper), read(lower), weights),
                            None => (next_row(), next_row(), $splat(cast(weights))),
                        };
                        let (low, high) = ($low(upper, lower), $high(upper, lower));
                        let words = [
                            $low(low, zero),
                            $high(low, zero),
                            $low(high, zero),
                            $high(high, zero),
                        ];
                        for (sum, words) in sums.iter_mut().zip(words) {
                            *sum = $add(*sum, $madd(words, weights));
                        }
                    }
                    let words =
                        |at: usize| $to_words($shift(sums[at], shift), $shift(sums[at + 1], shift));
                    let bytes: [u8; WIDTH] = cast($to_bytes(words(0), words(2)));
                    out[x..x + WIDTH].copy_from_slice(&bytes);
                }
            }
        }
    };
}
pub(super) use define_blend;

define_blend!(
    "avx2",
    __m256i,
    _mm256_set1_epi32,
    _mm256_add_epi32,
    _mm256_madd_epi16,
    _mm256_srav_epi32,
    _mm256_unpacklo_epi8,
    _mm256_unpackhi_epi8,
    _mm256_packs_epi32,
    _mm256_packus_epi16
);

/// There must be 16 columns and 32 rows at least.
#[target_feature(enable = "avx2")]
pub(super) fn transpose(source: Rows<'_>, out: &mut [u8]) {
    let Rows {
        bytes,
        stride,
        width,
        height,
    } = source;
    for y in covering(height, 32) {
        for x in covering(width, 16) {
            let read = |line: usize| pod_read_unaligned(&bytes[(y + line) * stride + x..][..16]);
            let mut tile = [_mm256_setzero_si256(); 16];
            for (line, rows) in tile.iter_mut().enumerate() {
                *rows = _mm256_set_m128i(read(line + 16), read(line));
            }
            // Each riffle of the two halves rotates the bits of a byte's index by one.
            for _ in 0..4 {
                let halves = tile;
                for line in 0..8 {
                    tile[2 * line] = _mm256_unpacklo_epi8(halves[line], halves[line + 8]);
                    tile[2 * line + 1] = _mm256_unpackhi_epi8(halves[line], halves[line + 8]);
                }
            }
            for (line, column) in tile.into_iter().enumerate() {
                out[(x + line) * height + y..][..32].copy_from_slice(&cast::<_, [u8; 32]>(column));
            }
        }
    }
}

/// For each channel and each third of 16 pixels, the shuffle that brings its bytes to their places.
const PICKS: [[[u8; 16]; 3]; 3] = {
    let (mut picks, mut byte) = ([[[0x80; 16]; 3]; 3], 0);
    while byte < 48 {
        picks[byte % 3][byte / 16][byte / 3] = (byte % 16) as u8;
        byte += 1;
    }
    picks
};

/// How many bytes `split` asks for before it needs them.
const FETCHED_AHEAD: usize = 3 << 10;

/// A row must have 16 pixels at least.
#[target_feature(enable = "avx2")]
pub(super) fn split(source: Rows<'_>, mut out: [&mut [u8]; 3]) {
    let width = source.width / 3;
    // The rows of a small image are too short for the processor to fetch ahead by itself.
    let ahead = (FETCHED_AHEAD / source.width).min(source.height);
    (0..ahead).for_each(|y| prefetch_all(source.row(y)));
    for y in 0..source.height {
        if ahead > 0 && y + ahead < source.height {
            prefetch_all(source.row(y + ahead));
        }
        let row = source.row(y);
        for x in covering(width, 16) {
            let thirds: [__m128i; 3] = pod_read_unaligned(&row[3 * x..][..48]);
            for (out, picks) in out.iter_mut().zip(PICKS) {
                let pick = |third: usize| _mm_shuffle_epi8(thirds[third], cast(picks[third]));
                let bytes: [u8; 16] = cast(_mm_or_si128(_mm_or_si128(pick(0), pick(1)), pick(2)));
                out[y * width + x..][..16].copy_from_slice(&bytes);
            }
        }
    }
}
