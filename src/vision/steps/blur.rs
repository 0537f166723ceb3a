//! The steps that blend a pixel with its neighbours.

use super::Canvas;
use super::tones::truncate;
use crate::kernels::number::{ROUNDER, round};

impl Canvas {
    /// The image is mirrored beyond its edges, so half of `size` must be less than either side.
    pub(super) fn blur(&mut self, size: usize, sigma: f64) {
        let weights = half_of_gaussian(size / 2, sigma);
        let ([width, height], radius) = (self.size, weights.len() - 1);
        let mut words = self.take_words(2 * (width + radius));
        let (sums, line) = bytemuck::cast_slice_mut::<_, f32>(&mut words).split_at_mut(width);
        self.redraw(
            #[inline(always)]
            |_, old, new| {
                let row = |y: usize| &old[y.min(2 * (height - 1) - y) * width..][..width];
                for (y, out) in new.chunks_exact_mut(width).enumerate() {
                    line.fill(0.0);
                    for (distance, &weight) in weights.iter().enumerate() {
                        let pairs = row(y.abs_diff(distance)).iter().zip(row(y + distance));
                        for (sum, (&above, &below)) in line[radius..].iter_mut().zip(pairs) {
                            *sum += weight * f32::from(u16::from(above) + u16::from(below));
                        }
                    }
                    let last = radius + width - 1;
                    for distance in 1..=radius {
                        line[radius - distance] = line[radius + distance];
                        line[last + distance] = line[last - distance];
                    }
                    sums.fill(0.0);
                    for (distance, &weight) in weights.iter().enumerate() {
                        let pairs = line[radius - distance..]
                            .iter()
                            .zip(&line[radius + distance..]);
                        for (sum, (left, right)) in sums.iter_mut().zip(pairs) {
                            *sum += weight * (left + right);
                        }
                    }
                    for (out, &sum) in out.iter_mut().zip(&*sums) {
                        *out = round(sum);
                    }
                }
            },
        );
        self.words = words;
    }

    /// Moves each pixel away from a smoothed image, or towards it. The edges stay as they are.
    pub(super) fn sharpness(&mut self, factor: f64) {
        let ([width, height], share) = (self.size, (1.0 - factor) as f32);
        if width < 3 || height < 3 {
            return;
        }
        let mut words = self.take_words(width);
        let columns = &mut bytemuck::cast_slice_mut::<_, u16>(&mut words)[..width];
        self.redraw(
            #[inline(always)]
            move |_, old, new| {
                new.copy_from_slice(old);
                for y in 1..height - 1 {
                    let [above, row, below] = [y - 1, y, y + 1].map(|y| &old[y * width..][..width]);
                    for (sum, ((&a, &b), &c)) in
                        columns.iter_mut().zip(above.iter().zip(row).zip(below))
                    {
                        *sum = u16::from(a) + u16::from(b) + u16::from(c);
                    }
                    let around = columns.iter().zip(&columns[1..]).zip(&columns[2..]);
                    for (out, ((a, b), c)) in new[y * width + 1..].iter_mut().zip(around) {
                        // The pixel itself counts five times, and each neighbour once.
                        let own = f32::from(*out);
                        let smooth =
                            (f32::from(a + b + c) + 4.0 * own) * (1.0 / 13.0) + ROUNDER - ROUNDER;
                        *out = truncate(own + share * (smooth - own));
                    }
                }
            },
        );
        self.words = words;
    }

    /// Takes so many words, with any values, for the caller to put back.
    fn take_words(&mut self, len: usize) -> Vec<u32> {
        self.words.resize(len, 0);
        std::mem::take(&mut self.words)
    }
}

/// The weight of each distance that matters. That of zero is halved, as both sides count it.
fn half_of_gaussian(radius: usize, sigma: f64) -> Vec<f32> {
    let heights = (1..=radius).map(|distance| (-0.5 * (distance as f64 / sigma).powi(2)).exp());
    let heights = Vec::from_iter(
        [0.5]
            .into_iter()
            .chain(heights.take_while(|&height| height > 1e-6)),
    );
    let total = 2.0 * heights.iter().sum::<f64>();
    heights
        .iter()
        .map(|height| (height / total) as f32)
        .collect()
}
