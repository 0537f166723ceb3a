//! A number that is really several, so that the same code works on several frames at once.
//!
//! No sum crosses lanes, and no product is fused with a sum. So every instruction set rounds alike.

use std::ops::{Add, Mul, Sub};

use bytemuck::must_cast;
use wide::f32x4;

pub(super) const LANES: usize = 8;
/// A complex number in each lane has room for two real signals.
pub(super) const SIGNALS: usize = 2 * LANES;

/// The compiler takes an array apart, and puts it together again askew. A vector's type keeps it whole,
/// and needs no instruction set.
#[cfg(target_arch = "x86_64")]
type Vector = std::arch::x86_64::__m256;
#[cfg(not(target_arch = "x86_64"))]
type Vector = wide::f32x8;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(super) struct Lanes(Vector);

impl Lanes {
    #[inline(always)]
    pub(super) fn splat(value: f32) -> Self {
        must_cast([value; LANES])
    }

    #[inline(always)]
    pub(super) fn to_array(self) -> [f32; LANES] {
        must_cast(self)
    }
}

impl Default for Lanes {
    #[inline(always)]
    fn default() -> Self {
        Self::splat(0.0)
    }
}

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Complex {
    pub(super) re: Lanes,
    pub(super) im: Lanes,
}

/// Runs `work` with the widest vectors that are worth it. That holds only for what is inlined, so mark
/// it and its callees `#[inline(always)]`.
#[inline(always)]
pub(super) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") && !is_held_back() {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[allow(unsafe_code, reason = "an instruction set is chosen at run time")]
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(work) };
    }
    work()
}

#[cfg(test)]
thread_local!(pub(super) static IS_PORTABLE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

#[cfg(target_arch = "x86_64")]
fn is_held_back() -> bool {
    #[cfg(test)]
    return IS_PORTABLE.get();
    #[cfg(not(test))]
    false
}

macro_rules! operators {
    ($($name:ident $method:ident $sign:tt,)*) => {$(
        impl $name for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let (a, b) = (self.to_array(), other.to_array());
                must_cast([
                    a[0] $sign b[0], a[1] $sign b[1], a[2] $sign b[2], a[3] $sign b[3],
                    a[4] $sign b[4], a[5] $sign b[5], a[6] $sign b[6], a[7] $sign b[7],
                ])
            }
        }
    )*};
}

operators!(Add add +, Sub sub -, Mul mul *,);

impl Mul<f32> for Lanes {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        self * Self::splat(factor)
    }
}

impl Complex {
    #[inline(always)]
    pub(super) fn new(re: Lanes, im: Lanes) -> Self {
        Self { re, im }
    }

    /// The product with `[re, im]`.
    #[inline(always)]
    pub(super) fn turned(self, [re, im]: [f32; 2]) -> Self {
        Self::new(self.re * re - self.im * im, self.re * im + self.im * re)
    }

    /// Swapping the parts before and after a transform inverts it.
    #[inline(always)]
    pub(super) fn swapped(self) -> Self {
        Self::new(self.im, self.re)
    }

    #[inline(always)]
    pub(super) fn norm(self) -> Lanes {
        self.re * self.re + self.im * self.im
    }
}

impl Add for Complex {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl Sub for Complex {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl Mul<f32> for Complex {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self::new(self.re * factor, self.im * factor)
    }
}

/// Makes each signal of `out` a stretch of `samples`, which begins at `start(signal)`. The signals are
/// counted through the real parts, and then the imaginary ones. `outside` gives the samples that are missing.
#[inline(always)]
pub(super) fn gather(
    samples: &[f32],
    start: impl Fn(usize) -> isize,
    outside: impl Fn(isize) -> f32,
    out: &mut [Complex],
) {
    let (len, mut edges) = (out.len(), [const { Vec::new() }; 4]);
    for quarter in 0..4 {
        let mut signals = 4 * quarter..;
        let rows = edges.each_mut().map(|edge| {
            let start = start(signals.next().unwrap_or_default());
            let inside = usize::try_from(start)
                .ok()
                .and_then(|at| samples.get(at..at + len));
            inside.unwrap_or_else(|| {
                let sample = |at: isize| {
                    samples
                        .get(at as usize)
                        .copied()
                        .unwrap_or_else(|| outside(at))
                };
                edge.clear();
                edge.extend((start..start + len as isize).map(sample));
                edge
            })
        });
        gather_four(rows, quarter, out);
    }
}

#[inline(always)]
fn gather_four(rows: [&[f32]; 4], quarter: usize, out: &mut [Complex]) {
    let (squares, rest) = bytemuck::cast_slice_mut::<_, [f32x4; 4]>(out).as_chunks_mut::<4>();
    let (whole, [a, b, c, d]) = (squares.len(), rows.map(|row| row.as_chunks::<4>().0));
    for ((((square, &a), &b), &c), &d) in squares.iter_mut().zip(a).zip(b).zip(c).zip(d) {
        let columns = f32x4::transpose([a.into(), b.into(), c.into(), d.into()]);
        for (out, column) in square.iter_mut().zip(columns) {
            out[quarter] = column;
        }
    }
    for (at, out) in (4 * whole..).zip(rest) {
        out[quarter] = rows.map(|row| row[at]).into();
    }
}

/// The opposite of [`gather`]: writes the signals of `value(0)`, `value(1)` and so on, each `len` long, one
/// after another in `out`.
#[inline(always)]
pub(super) fn scatter(len: usize, out: &mut [f32], value: impl Fn(usize) -> Complex) {
    let quarters = |at| bytemuck::cast::<_, [f32x4; 4]>(value(at));
    for at in (0..len / 4).map(|square| 4 * square) {
        let [a, b, c, d] = [
            quarters(at),
            quarters(at + 1),
            quarters(at + 2),
            quarters(at + 3),
        ];
        for quarter in 0..4 {
            let rows = f32x4::transpose([a[quarter], b[quarter], c[quarter], d[quarter]]);
            for (signal, row) in (4 * quarter..).zip(rows) {
                out[signal * len + at..][..4].copy_from_slice(&row.to_array());
            }
        }
    }
    for at in len / 4 * 4..len {
        for (signal, value) in bytemuck::cast::<_, [f32; SIGNALS]>(value(at))
            .into_iter()
            .enumerate()
        {
            out[signal * len + at] = value;
        }
    }
}
