//! The kernels that gain from AVX-512.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

use super::avx2::define_blend;
use super::rows::{Blend, Rows, covering};

#[target_feature(enable = "avx512bw,avx512vl,avx512vbmi")]
#[inline(never)]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

define_blend!(
    "avx512bw",
    __m512i,
    _mm512_set1_epi32,
    _mm512_add_epi32,
    _mm512_madd_epi16,
    _mm512_srav_epi32,
    _mm512_unpacklo_epi8,
    _mm512_unpackhi_epi8,
    _mm512_packs_epi32,
    _mm512_packus_epi16
);

#[target_feature(enable = "avx512bw,avx512vbmi")]
pub(super) fn look_up(table: &[u8; 256], bytes: &mut [u8]) {
    let ([a, b, c, d], (vectors, rest)) = (cast(*table), bytes.as_chunks_mut::<64>());
    for vector in vectors {
        let indices = cast(*vector);
        let low = _mm512_permutex2var_epi8(a, indices, b);
        let high = _mm512_permutex2var_epi8(c, indices, d);
        *vector = cast(_mm512_mask_blend_epi8(
            _mm512_movepi8_mask(indices),
            low,
            high,
        ));
    }
    super::portable::look_up(table, rest);
}
