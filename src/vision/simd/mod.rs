//! The kernels that have vector code, and the choice of an instruction set for them.
//!
//! Each kernel gives the same bytes on every instruction set, for any input. The kernels are safe
//! code. All that is `unsafe` is calling one, which needs the processor to have its instructions.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod dct;
mod portable;
mod rows;
#[cfg(test)]
mod tests;

pub(super) use dct::{Block, place_in_block};
pub(super) use rows::{Blend, Rows, covering};

/// An instruction set that this processor has. Only [`Isa::all`] makes one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Isa(Level);

#[derive(Clone, Copy, Debug)]
enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// This has all that `Avx2` has.
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// Those that this processor has, the slowest first.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let vector = {
            use std::arch::is_x86_feature_detected as has;
            let has_avx2 =
                has!("avx2") && has!("bmi1") && has!("bmi2") && has!("movbe") && has!("popcnt");
            // The processors before VBMI2 lower their clock for AVX-512, which would slow the trainer.
            let has_avx512 = has_avx2
                && has!("avx512bw")
                && has!("avx512vl")
                && has!("avx512vbmi")
                && has!("avx512vbmi2");
            [
                has_avx2.then_some(Level::Avx2),
                has_avx512.then_some(Level::Avx512),
            ]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let vector = [None];
        std::iter::once(Level::Portable)
            .chain(vector.into_iter().flatten())
            .map(Self)
    }

    pub(super) fn best() -> Self {
        Self::all().last().unwrap_or(Self(Level::Portable))
    }

    /// Runs plain code that is compiled for this instruction set. That holds only for what is
    /// inlined, so mark `work` and its hot callees `#[inline(always)]`.
    #[inline(always)]
    pub(super) fn run<T>(self, work: impl FnOnce() -> T) -> T {
        match self.0 {
            Level::Portable => portable::run(work),
            // SAFETY: `all` has found the features that this needs.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => unsafe { avx2::run(work) },
        }
    }

    /// Like `run`, with the widest vectors. That suits long loops of arithmetic.
    #[inline(always)]
    pub(super) fn run_wide<T>(self, work: impl FnOnce() -> T) -> T {
        match self.0 {
            // SAFETY: `all` has found the features that this needs.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512::run(work) },
            _ => self.run(work),
        }
    }

    /// Multiplies the coefficients by their steps, and writes the square of samples that they
    /// stand for. Its `side` is 8, or else 4, 2 or 1 to shrink it.
    #[inline(always)]
    pub(super) fn inverse_dct(
        self,
        block: &Block,
        steps: &Block,
        side: usize,
        out: &mut [u8],
        stride: usize,
    ) {
        match side {
            8 => self.inverse_dct_to::<8>(block, steps, out, stride),
            4 => self.inverse_dct_to::<4>(block, steps, out, stride),
            2 => self.inverse_dct_to::<2>(block, steps, out, stride),
            _ => out[0] = dct::mean(block, steps),
        }
    }

    #[inline(always)]
    fn inverse_dct_to<const SIDE: usize>(
        self,
        block: &Block,
        steps: &Block,
        out: &mut [u8],
        stride: usize,
    ) {
        match self.0 {
            Level::Portable => portable::inverse_dct::<SIDE>(block, steps, out, stride),
            // SAFETY: `all` has found AVX2.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => unsafe {
                avx2::inverse_dct::<SIDE>(block, steps, out, stride)
            },
        }
    }

    /// Fills each row of `out` with a weighted sum of rows. All rows are `source.width` long.
    pub(super) fn blend(self, source: Rows<'_>, blend: &Blend, out: &mut [u8]) {
        match (self.0, source.width) {
            // SAFETY: `all` has found AVX-512 with its byte and word instructions.
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, 64..) => unsafe { avx512::blend(source, blend, out) },
            // SAFETY: `all` has found AVX2.
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2 | Level::Avx512, 32..) => unsafe { avx2::blend(source, blend, out) },
            _ => portable::blend(source, blend, out),
        }
    }

    /// Replaces each byte with its entry in `table`.
    pub(super) fn look_up(self, table: &[u8; 256], bytes: &mut [u8]) {
        match self.0 {
            // SAFETY: `all` has found AVX-512 with its byte instructions and VBMI.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512::look_up(table, bytes) },
            _ => portable::look_up(table, bytes),
        }
    }

    /// Writes each channel of rows of RGB pixels to a plane, with no gap between its rows.
    pub(super) fn split(self, source: Rows<'_>, out: [&mut [u8]; 3]) {
        match (self.0, source.width / 3) {
            // SAFETY: `all` has found AVX2.
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2 | Level::Avx512, 16..) => unsafe { avx2::split(source, out) },
            _ => portable::split(source, out),
        }
    }

    /// Writes the columns of `source` as the rows of `out`, with no gap between them.
    pub(super) fn transpose(self, source: Rows<'_>, out: &mut [u8]) {
        match (self.0, source.width, source.height) {
            // SAFETY: `all` has found AVX2.
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2 | Level::Avx512, 16.., 32..) => unsafe { avx2::transpose(source, out) },
            _ => portable::transpose(source, out),
        }
    }
}
