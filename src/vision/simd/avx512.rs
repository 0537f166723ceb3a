//! The kernels that gain from AVX-512.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

use super::avx2::define_blend;
use super::rows::{Blend, Rows, covering};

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
