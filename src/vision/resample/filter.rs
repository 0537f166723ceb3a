//! The weights of a resize along one axis.

use std::ops::Range;

use crate::vision::crop::{Interpolation, Span};
use crate::vision::simd::Blend;

#[derive(Default)]
pub(super) struct Filter {
    /// The samples that it reads. The blend counts from the first of them.
    pub(super) source: Range<usize>,
    pub(super) blend: Blend,
    /// Whether each sum is just the next sample, so that its pass can be left out.
    pub(super) is_copy: bool,
    /// The weights before they are rounded, with the same room for each sum.
    exact: Vec<f64>,
}

impl Filter {
    /// Makes this the span's filter. The source has `len` samples, and `density` of them for each
    /// pixel of the span.
    #[inline(always)]
    pub(super) fn fit(&mut self, span: &Span, density: f64, len: usize) {
        let copied = span.copied().filter(|_| density == 1.0);
        self.is_copy = copied.is_some();
        if let Some(samples) = copied {
            return self.pick(samples.len(), |out| samples.start + out);
        }
        match span.interpolation {
            Interpolation::Nearest => self.fit_nearest(span, density, len),
            Interpolation::Bilinear => self.fit_curve(span, density, len, |x| 1.0 - x),
            // This is Keys's cubic with a = -0.5.
            Interpolation::Bicubic => self.fit_curve(span, density, len, |x| match x < 1.0 {
                true => (1.5 * x - 2.5) * x * x + 1.0,
                false => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
            }),
        }
    }

    fn fit_nearest(&mut self, span: &Span, density: f64, len: usize) {
        let sample = |out| (((span.nearest(out) as f64 + 0.5) * density) as usize).min(len - 1);
        self.pick(span.target.len(), sample);
    }

    /// Makes each of `count` outputs a copy of its `sample`.
    fn pick(&mut self, count: usize, sample: impl Fn(usize) -> usize) {
        let outs = 0..count;
        self.source = sample(0)..sample(outs.end - 1) + 1;
        self.blend.starts.clear();
        (self.blend.starts).extend(outs.clone().map(|out| sample(out) - self.source.start));
        self.exact.clear();
        self.exact.extend(outs.flat_map(|_| [1.0, 0.0]));
        self.round(1, 1.0);
    }

    /// `curve` gives the weight of a sample at some distance within the radius. It is widened
    /// when the filter shrinks, and so antialiases.
    #[inline(always)]
    fn fit_curve(&mut self, span: &Span, density: f64, len: usize, curve: impl Fn(f64) -> f64) {
        // The filter sees whole samples, and positions count from the first of those.
        let first = (span.visible.start * density)
            .floor()
            .clamp(0.0, len as f64 - 1.0);
        let seen = (span.visible.end * density)
            .ceil()
            .clamp(first + 1.0, len as f64)
            - first;
        let from = (span.window.start * density - first).clamp(0.0, seen.next_down());
        let scale =
            ((span.window.end * density - first).min(seen) - from) / span.target.len() as f64;
        let (extent, starts) = (span.interpolation.radius(), &mut self.blend.starts);
        let (radius, slope) = (extent * scale.max(1.0), 1.0 / scale.max(1.0));
        let taps = (2.0 * radius).ceil().min(seen) as usize;
        let taps = taps.next_multiple_of(2);

        starts.clear();
        self.exact.resize(taps * span.target.len(), 0.0);
        let mut largest = 0.0;
        for (weights, out) in self.exact.chunks_exact_mut(taps).zip(0..) {
            let centre = from + (f64::from(out) + 0.5) * scale - 0.5;
            let start = ((centre - radius).floor() + 1.0).max(0.0).min(seen - 1.0);
            let (mut at, mut sum) = (start, 0.0);
            for weight in &mut *weights {
                let distance = ((at - centre) * slope).abs();
                *weight = if at < seen && distance < extent {
                    curve(distance)
                } else {
                    0.0
                };
                (at, sum) = (at + 1.0, sum + *weight);
            }
            for weight in weights {
                *weight /= sum;
                largest = if *weight > largest { *weight } else { largest };
            }
            starts.push(start as usize);
        }

        let reach = (from + span.target.len() as f64 * scale - 0.5 * scale - 0.5 + radius).ceil();
        let (lowest, highest) = (starts[0], starts[starts.len() - 1]);
        let end = (reach.min(seen) as usize).max(highest + 1);
        starts.iter_mut().for_each(|start| *start -= lowest);
        self.source = first as usize + lowest..first as usize + end;
        self.round(taps / 2, largest);
    }

    /// Gives the weights as many bits as the largest leaves room for.
    #[inline(always)]
    fn round(&mut self, pairs: usize, largest: f64) {
        let fits = |shift: &u32| (largest * f64::from(1 << shift)).round() <= f64::from(i16::MAX);
        let shift = (14..=21).rfind(fits).unwrap_or(14);
        let unit = f64::from(1 << shift);
        (self.blend.pairs, self.blend.shift) = (pairs, shift);
        self.blend.weights.resize(self.exact.len() / 2, [0; 2]);
        for (weight, exact) in self
            .blend
            .weights
            .as_flattened_mut()
            .iter_mut()
            .zip(&self.exact)
        {
            // Adding 1.5 × 2^52 leaves a whole number in the low bits, which vectorises where a cast does not.
            *weight = ((exact * unit).round() + (3u64 << 51) as f64).to_bits() as i16;
        }
    }

    /// Makes this give `columns` of a source of `len` samples whose width is doubled, as libjpeg
    /// does it: each is three quarters of its own sample, and a quarter of the neighbour on its side.
    pub(super) fn double(&mut self, columns: &Range<usize>, len: usize) {
        self.source = columns.start.saturating_sub(1) / 2..(columns.end / 2 + 1).min(len);
        let Blend {
            starts, weights, ..
        } = &mut self.blend;
        starts.clear();
        starts.extend(
            columns
                .clone()
                .map(|x| x.saturating_sub(1) / 2 - self.source.start),
        );
        weights.clear();
        weights.extend(columns.clone().map(|x| match x {
            0 => [4, 0],
            _ if x % 2 == 0 => [1, 3],
            _ => [3, 1],
        }));
        (self.blend.pairs, self.blend.shift) = (1, 2);
    }

    /// The samples of each sum, with their weights before rounding.
    pub(super) fn exact_sums(&self) -> impl Iterator<Item = impl Iterator<Item = (usize, f32)>> {
        let sums = self.exact.chunks_exact(2 * self.blend.pairs);
        sums.zip(&self.blend.starts).map(|(weights, start)| {
            (self.source.start + start..self.source.end)
                .zip(weights.iter().map(|&exact| exact as f32))
        })
    }

    pub(super) fn capacity(&self) -> usize {
        size_of::<f64>() * self.exact.capacity()
    }
}
