//! Fourier transforms of any length, on several signals at once.
//!
//! RustFFT, and so `realfft` and `rubato`, order and fuse their sums by the instruction set, so their
//! results differ between machines. Their plain code does not, but it takes several times as long as this.

use std::f64::consts::TAU;

use super::lanes::{Complex, Lanes, vectorised};

/// The factors that have a butterfly.
const RADICES: [usize; 7] = [4, 2, 3, 5, 7, 11, 13];

type Turn = [f32; 2];

/// It works in place, and leaves the frequencies out of order.
pub(super) struct Fft {
    len: usize,
    passes: Vec<Pass>,
    /// Where each frequency ends up.
    places: Vec<u32>,
    /// It is there if the length has a larger factor. The passes are then those of a power of two.
    chirp: Option<Chirp>,
}

/// Splits each transform of `radix * stride` values into `radix` of `stride` values.
struct Pass {
    radix: usize,
    stride: usize,
    roots: Vec<Turn>,
    /// For each butterfly, what its results but the first are multiplied by.
    twiddles: Vec<Turn>,
}

/// Bluestein's method, which writes a transform as a convolution with a chirp.
struct Chirp {
    turns: Vec<Turn>,
    /// The chirp's spectrum, scaled for the inverse transform.
    spectrum: Vec<Turn>,
}

/// The unit that lies `part / whole` of a turn clockwise.
fn turn(part: usize, whole: usize) -> Turn {
    let (sin, cos) = libm::sincos(TAU * (part % whole) as f64 / whole as f64);
    [cos as f32, -sin as f32]
}

impl Fft {
    pub(super) fn new(len: usize) -> Self {
        let (mut passes, mut stride) = (Vec::new(), len);
        for radix in RADICES {
            while stride.is_multiple_of(radix) {
                stride /= radix;
                passes.push((radix, stride));
            }
        }
        if stride > 1 {
            return Self::by_chirp(len);
        }
        let place = |mut bin: usize| {
            let digit = |&(radix, stride): &(usize, usize)| {
                let digit = bin % radix;
                bin /= radix;
                digit * stride
            };
            passes.iter().map(digit).sum::<usize>() as u32
        };
        Self {
            len,
            places: (0..len).map(place).collect(),
            passes: passes
                .iter()
                .map(|&(radix, stride)| Pass::new(radix, stride))
                .collect(),
            chirp: None,
        }
    }

    fn by_chirp(len: usize) -> Self {
        let inner = Self::new((2 * len - 1).next_power_of_two());
        let turns = Vec::from_iter((0..len).map(|at| turn(at * at, 2 * len)));
        let mut chirp = inner.buffer();
        for (at, &[re, im]) in turns.iter().enumerate() {
            for at in [at, (inner.len - at) % inner.len] {
                chirp[at] = Complex::new(Lanes::splat(re), Lanes::splat(-im));
            }
        }
        inner.run(&mut chirp);
        let scaled = (0..inner.len).map(|bin| chirp[inner.place(bin)] * (1.0 / inner.len as f32));
        let spectrum = scaled
            .map(|value| [value.re.to_array()[0], value.im.to_array()[0]])
            .collect();
        Self {
            len,
            chirp: Some(Chirp { turns, spectrum }),
            ..inner
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Memory to work in. The input goes at its start.
    pub(super) fn buffer(&self) -> Vec<Complex> {
        vec![Complex::default(); self.places.len() * (1 + usize::from(self.chirp.is_some()))]
    }

    /// Where a frequency lies in the buffer, after [`run`](Self::run).
    #[inline(always)]
    pub(super) fn place(&self, bin: usize) -> usize {
        match self.chirp {
            Some(_) => bin,
            None => self.places[bin] as usize,
        }
    }

    pub(super) fn run(&self, buffer: &mut [Complex]) {
        let Some(Chirp { turns, spectrum }) = &self.chirp else {
            return self.passes.iter().for_each(|pass| pass.run(buffer));
        };
        let (first, second) = buffer.split_at_mut(self.places.len());
        for (value, &turn) in first.iter_mut().zip(turns) {
            *value = value.turned(turn);
        }
        first[self.len..].fill(Complex::default());
        self.passes.iter().for_each(|pass| pass.run(first));
        for ((value, &place), &factor) in second.iter_mut().zip(&self.places).zip(spectrum) {
            *value = first[place as usize].turned(factor).swapped();
        }
        self.passes.iter().for_each(|pass| pass.run(second));
        for ((value, &place), &turn) in first.iter_mut().zip(&self.places).zip(turns) {
            *value = second[place as usize].swapped().turned(turn);
        }
    }
}

impl Pass {
    fn new(radix: usize, stride: usize) -> Self {
        let twiddles = |at| (1..radix).map(move |result| turn(at * result, radix * stride));
        Self {
            radix,
            stride,
            roots: (0..radix).map(|at| turn(at, radix)).collect(),
            twiddles: (0..stride).flat_map(twiddles).collect(),
        }
    }

    #[expect(
        clippy::redundant_closure,
        reason = "a function that is passed by name is not inlined, and so is not vectorised"
    )]
    fn run(&self, values: &mut [Complex]) {
        match self.radix {
            2 => self.with(
                values,
                #[inline(always)]
                |[a, b], _| [a + b, a - b],
            ),
            4 => self.with(
                values,
                #[inline(always)]
                |values, _| four(values),
            ),
            3 => self.with(
                values,
                #[inline(always)]
                |v, r| odd::<3>(v, r),
            ),
            5 => self.with(
                values,
                #[inline(always)]
                |v, r| odd::<5>(v, r),
            ),
            7 => self.with(
                values,
                #[inline(always)]
                |v, r| odd::<7>(v, r),
            ),
            11 => self.with(
                values,
                #[inline(always)]
                |v, r| odd::<11>(v, r),
            ),
            _ => self.with(
                values,
                #[inline(always)]
                |v, r| odd::<13>(v, r),
            ),
        }
    }

    fn with<const R: usize>(
        &self,
        values: &mut [Complex],
        butterfly: impl Fn([Complex; R], &[Turn; R]) -> [Complex; R],
    ) {
        let (stride, roots) = (self.stride, std::array::from_fn(|at| self.roots[at]));
        vectorised(
            #[inline(always)]
            || {
                if stride == 1 {
                    for values in values.as_chunks_mut().0 {
                        *values = butterfly(*values, &roots);
                    }
                    return;
                }
                for values in values.chunks_exact_mut(R * stride) {
                    for (at, twiddles) in (0..stride).zip(self.twiddles.chunks_exact(R - 1)) {
                        let mut inputs = [Complex::default(); R];
                        for (part, input) in inputs.iter_mut().enumerate() {
                            *input = values[part * stride + at];
                        }
                        let results = butterfly(inputs, &roots);
                        values[at] = results[0];
                        for part in 1..R {
                            values[part * stride + at] = results[part].turned(twiddles[part - 1]);
                        }
                    }
                }
            },
        );
    }
}

/// `even - i * odd` and `even + i * odd`, which are the results of two opposite frequencies.
#[inline(always)]
fn opposites(even: Complex, odd: Complex) -> (Complex, Complex) {
    (
        Complex::new(even.re + odd.im, even.im - odd.re),
        Complex::new(even.re - odd.im, even.im + odd.re),
    )
}

#[inline(always)]
fn four([a, b, c, d]: [Complex; 4]) -> [Complex; 4] {
    let (first, third) = opposites(a - c, b - d);
    [(a + c) + (b + d), first, (a + c) - (b + d), third]
}

/// Opposite inputs have the same cosines and opposite sines, which halves the products.
#[inline(always)]
fn odd<const R: usize>(mut values: [Complex; R], roots: &[Turn; R]) -> [Complex; R] {
    let mut results = values;
    for at in 1..R / 2 + 1 {
        (values[at], values[R - at]) = (values[at] + values[R - at], values[R - at] - values[at]);
        results[0] = results[0] + values[at];
    }
    for bin in 1..R / 2 + 1 {
        let mut even = values[0] + values[1] * roots[bin][0];
        let mut odd = values[R - 1] * roots[bin][1];
        for at in 2..R / 2 + 1 {
            let [cos, sin] = roots[at * bin % R];
            (even, odd) = (even + values[at] * cos, odd + values[R - at] * sin);
        }
        (results[bin], results[R - bin]) = opposites(even, odd);
    }
    results
}

#[cfg(test)]
mod tests {
    use super::{Fft, Lanes, turn};

    #[test]
    fn an_impulse_gives_every_root_of_unity() {
        for len in (2..40).chain([143, 400, 441, 551]) {
            let (fft, at) = (Fft::new(len), len * 2 / 3);
            let mut buffer = fft.buffer();
            buffer[at].re = Lanes::splat(1.0);
            fft.run(&mut buffer);
            for bin in 0..len {
                let (value, [re, im]) = (buffer[fft.place(bin)], turn(at * bin, len));
                assert!(
                    (value.re.to_array()[5] - re).hypot(value.im.to_array()[5] - im) < 1e-5,
                    "{bin} of {len}"
                );
            }
        }
    }
}
