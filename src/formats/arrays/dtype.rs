//! How a file stores numbers, and converting them.

use std::any::TypeId;

use bytemuck::{bytes_of, cast_slice, cast_slice_mut, try_cast_slice};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use num_traits::{NumCast, ToPrimitive};

use crate::error::{Error, Result, bad_sample};
use crate::kernels::number::Kind;
use crate::tensor::Element;

/// A type that an array or a token file can be read as: any [`Element`].
pub trait Number: Element + sealed::Cast {}

impl<T: Element + NumCast> Number for T {}

mod sealed {
    pub trait Cast: num_traits::NumCast {}
    impl<T: num_traits::NumCast> Cast for T {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dtype {
    /// numpy's letter: `u`, `i` or `f`. It has none for bfloat16, which is `b` here.
    pub(super) kind: u8,
    pub(super) size: usize,
    pub(super) is_big_endian: bool,
}

impl Dtype {
    pub(super) const BYTE: Self = Self::little(b'u', 1);

    /// A little-endian type, which must exist.
    pub(super) const fn little(kind: u8, size: usize) -> Self {
        Self {
            kind,
            size,
            is_big_endian: false,
        }
    }

    pub(super) fn new(kind: u8, size: usize, is_big_endian: bool) -> Option<Self> {
        let exists = matches!(
            (kind, size),
            (b'u' | b'i', 1) | (b'u' | b'i' | b'f', 2 | 4 | 8)
        );
        exists.then_some(Self {
            kind,
            size,
            is_big_endian,
        })
    }

    pub(super) fn name(self) -> String {
        match self.kind {
            b'b' => "bf16".to_owned(),
            kind => format!("{}{}", kind as char, self.size * 8),
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self.kind, b'f' | b'b')
    }

    /// Whether the stored bytes are those of a `T` in memory.
    #[inline]
    pub(super) fn is_exactly<T: Number>(self) -> bool {
        let kind = match T::KIND {
            Kind::U8 | Kind::U16 | Kind::U32 | Kind::U64 => b'u',
            Kind::I8 | Kind::I16 | Kind::I32 | Kind::I64 => b'i',
            Kind::F16 | Kind::F32 | Kind::F64 => b'f',
            Kind::Bf16 => b'b',
        };
        (self.kind, self.size) == (kind, size_of::<T>())
            && (self.size == 1 || self.is_big_endian == cfg!(target_endian = "big"))
    }

    /// Fails if reading as `T` would drop fractions.
    pub(super) fn check_readable_as<T: Number>(self) -> Result<()> {
        let half = <T as NumCast>::from(0.5).and_then(|half| half.to_f64());
        if self.is_float() && half != Some(0.5) {
            let (stored, asked) = (self.name(), std::any::type_name::<T>());
            return Err(Error::config(format!(
                "it holds {stored}, which cannot be read as {asked}; ask for a float type"
            )));
        }
        Ok(())
    }

    /// Converts stored numbers.
    #[inline]
    pub(super) fn convert<T: Number>(self, bytes: &[u8], out: &mut [T]) -> Result<()> {
        if self.is_exactly::<T>() {
            cast_slice_mut(out).copy_from_slice(bytes);
            return Ok(());
        }
        let has_halves = (self.kind, self.size) == (b'f', 2) || T::KIND == Kind::F16;
        match has_halves && self.convert_through_floats(bytes, out) {
            true => Ok(()),
            false => self.convert_each(bytes, out),
        }
    }

    /// `half` converts a slice in hardware, but takes a call for each single number. Returns `false`
    /// if a number may not fit.
    fn convert_through_floats<T: Number>(self, bytes: &[u8], out: &mut [T]) -> bool {
        const STEP: usize = 256;
        let float = Self {
            is_big_endian: cfg!(target_endian = "big"),
            ..Self::little(b'f', 4)
        };
        if let (Kind::F32, Ok(halves)) = (T::KIND, try_cast_slice::<_, f16>(bytes))
            && self.is_exactly::<f16>()
        {
            widen(halves, cast_slice_mut(out));
            return true;
        }
        let (mut halves, mut floats) = ([f16::ZERO; STEP], [0f32; STEP]);
        bytes
            .chunks(STEP * self.size)
            .zip(out.chunks_mut(STEP))
            .all(|(bytes, out)| {
                let (halves, floats) = (&mut halves[..out.len()], &mut floats[..out.len()]);
                if self.is_exactly::<f16>() {
                    cast_slice_mut(halves).copy_from_slice(bytes);
                    widen(halves, floats);
                } else if self.convert_each(bytes, floats).is_err() {
                    return false;
                }
                if T::KIND != Kind::F16 {
                    return float.convert_each(cast_slice(floats), out).is_ok();
                }
                let out: &mut [f16] = cast_slice_mut(out);
                out.convert_from_f32_slice(floats);
                out.iter().fold(true, |all, half| all & !half.is_infinite())
            })
    }

    /// Converts with the widest vectors that pay on this processor.
    #[inline]
    fn convert_each<T: Number>(self, bytes: &[u8], out: &mut [T]) -> Result<()> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[allow(unsafe_code, reason = "the instructions are chosen at run time")]
            // SAFETY: the processor has AVX2.
            return unsafe { self.convert_with_avx2(bytes, out) };
        }
        self.convert_portably(bytes, out)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn convert_with_avx2<T: Number>(self, bytes: &[u8], out: &mut [T]) -> Result<()> {
        self.convert_portably(bytes, out)
    }

    #[inline(always)]
    fn convert_portably<T: Number>(self, bytes: &[u8], out: &mut [T]) -> Result<()> {
        macro_rules! dispatch {
            ($($kind:literal $size:literal $stored:ty,)*) => {
                match (self.kind, self.size, self.is_big_endian) {
                    $(
                        ($kind, $size, false) => cast(bytes, out, <$stored>::from_le_bytes),
                        ($kind, $size, true) => cast(bytes, out, <$stored>::from_be_bytes),
                    )*
                    _ => unreachable!("`new` admits no other"),
                }
            };
        }
        dispatch! {
            b'u' 1 u8, b'u' 2 u16, b'u' 4 u32, b'u' 8 u64,
            b'i' 1 i8, b'i' 2 i16, b'i' 4 i32, b'i' 8 i64,
            b'f' 2 f16, b'f' 4 f32, b'f' 8 f64, b'b' 2 bf16,
        }
    }
}

/// `half` takes a call for every eight numbers, unless the whole program is built for F16C.
#[allow(unsafe_code, reason = "the instructions are chosen at run time")]
fn widen(halves: &[f16], out: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("f16c") {
        #[target_feature(enable = "f16c")]
        fn widen_eights(halves: &[f16], out: &mut [f32]) {
            let ((halves, last), (out, rest)) = (halves.as_chunks::<8>(), out.as_chunks_mut::<8>());
            for (out, &halves) in out.iter_mut().zip(halves) {
                *out = bytemuck::cast(std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(halves)));
            }
            last.convert_to_f32_slice(rest);
        }
        // SAFETY: the processor has F16C.
        return unsafe { widen_eights(halves, out) };
    }
    halves.convert_to_f32_slice(out);
}

/// Converts each stored number to `T`. The loop has no early exit, so that it is vectorised.
#[inline(always)]
fn cast<const N: usize, S, T>(
    bytes: &[u8],
    out: &mut [T],
    read: impl Fn([u8; N]) -> S,
) -> Result<()>
where
    S: ToPrimitive + Copy + std::fmt::Debug + 'static,
    T: Number,
{
    let stored = || bytes.as_chunks().0.iter().map(|&bytes| read(bytes));
    // A number beyond a float's range is cast to infinity. This is false for most pairs of types.
    let may_overflow = size_of::<T>() <= N && TypeId::of::<S>() != TypeId::of::<T>();
    let infinities = [f64::INFINITY, f64::NEG_INFINITY].map(<T as NumCast>::from);
    let is_infinite = |value: &T| match &infinities {
        [Some(high), Some(low)] if may_overflow => {
            (bytes_of(value) == bytes_of(high)) | (bytes_of(value) == bytes_of(low))
        }
        _ => false,
    };
    let mut all_fit = true;
    for (out, stored) in out.iter_mut().zip(stored()) {
        let value = <T as NumCast>::from(stored);
        *out = value.unwrap_or_else(bytemuck::Zeroable::zeroed);
        all_fit &= value.is_some() & !is_infinite(out);
    }
    let is_misfit = |stored: &S| {
        <T as NumCast>::from(*stored)
            .is_none_or(|value| is_infinite(&value) && stored.to_f64().is_some_and(f64::is_finite))
    };
    match (!all_fit).then(|| stored().find(is_misfit)).flatten() {
        Some(misfit) => Err(bad_sample(format!(
            "{misfit:?} does not fit in {}",
            std::any::type_name::<T>()
        ))),
        None => Ok(()),
    }
}
