//! The steps that change a pixel without regard to its neighbours.
//!
//! Like torchvision's, they compute in `f32` and round down.

use super::Canvas;
use crate::kernels::number::round;
use crate::vision::colour::floor;

/// The byte that is next below `value`.
#[inline(always)]
pub(super) fn truncate(value: f32) -> u8 {
    round(floor(value))
}

/// torchvision's grey. Its weights add up to a little under 1.
#[inline(always)]
fn grey([red, green, blue]: [f32; 3]) -> f32 {
    floor(0.2989 * red + 0.587 * green + 0.114 * blue)
}

impl Canvas {
    pub(super) fn brightness(&mut self, factor: f64) {
        self.map_values(|_, value| truncate(f32::from(value) * factor as f32));
    }

    pub(super) fn contrast(&mut self, factor: f64) {
        let rest = (1.0 - factor) as f32 * self.mean_grey();
        self.map_values(|_, value| truncate(f32::from(value) * factor as f32 + rest));
    }

    fn mean_grey(&mut self) -> f32 {
        self.settle();
        let ([red, green, blue], mut total) = (self.planes(), 0);
        if self.channels == 1 {
            total = red.iter().map(|&value| u64::from(value)).sum();
        } else {
            self.isa.run(
                #[inline(always)]
                || {
                    for ((&red, &green), &blue) in red.iter().zip(green).zip(blue) {
                        total += u64::from(round(grey([red.into(), green.into(), blue.into()])));
                    }
                },
            );
        }
        (total as f64 / self.area() as f64) as f32
    }

    pub(super) fn saturation(&mut self, factor: f64) {
        let (own, other) = (factor as f32, (1.0 - factor) as f32);
        self.map_colours(
            #[inline(always)]
            move |[red, green, blue]| {
                let rest = other * grey([red, green, blue]);
                [
                    truncate(own * red + rest),
                    truncate(own * green + rest),
                    truncate(own * blue + rest),
                ]
            },
        );
    }

    /// Turns the hue by a share of a full circle, from -0.5 to 0.5.
    pub(super) fn hue(&mut self, turn: f64) {
        // Hues are counted in sixths of the circle.
        let turn = 6.0 * turn as f32;
        self.map_colours(
            #[inline(always)]
            move |[red, green, blue]| {
                let high = greater(red, greater(green, blue));
                let range = high + greater(-red, greater(-green, -blue));
                let (nearest, offset) = match (high == red, high == green) {
                    (true, _) => (0.0, green - blue),
                    (_, true) => (2.0, blue - red),
                    _ => (4.0, red - green),
                };
                let hue = nearest + offset / greater(range, 1.0) + turn;
                let level = |own_hue: f32| level(hue - own_hue, high, range);
                [level(0.0), level(2.0), level(4.0)]
            },
        );
    }

    pub(super) fn drop_bits(&mut self, bits: u32) {
        self.map_values(|_, value| value >> bits << bits);
    }

    pub(super) fn solarize(&mut self, threshold: f64) {
        self.map_values(|_, value| {
            if f64::from(value) >= threshold {
                !value
            } else {
                value
            }
        });
    }

    /// Stretches each channel to the full range, unless it has only one value.
    pub(super) fn stretch_contrast(&mut self) {
        self.settle();
        let planes = self.planes();
        let ends = self.isa.run(
            #[inline(always)]
            || {
                [
                    extremes(planes[0]),
                    extremes(planes[1]),
                    extremes(planes[2]),
                ]
            },
        );
        self.map_values(|channel, value| match ends[channel].map(f32::from) {
            [low, high] if low == high => value,
            [low, high] => truncate((f32::from(value) - low) / ((high - low) * (1.0 / 255.0))),
        });
    }

    /// Spreads each channel's values evenly. The highest has no share, and so stays the highest.
    pub(super) fn equalize(&mut self) {
        let tables = self.histograms().map(|counts| {
            let highest = counts.iter().rfind(|&&count| count > 0).unwrap_or(&0);
            let step = (self.area() as u64 - highest) / 255;
            let mut below = step / 2;
            (step > 0).then(|| {
                counts.map(|count| {
                    let level = (below / step).min(255) as u8;
                    below += count;
                    level
                })
            })
        });
        self.map_values(|channel, value| {
            tables[channel]
                .as_ref()
                .map_or(value, |table| table[usize::from(value)])
        });
    }
}

/// Unlike `f32::max`, this is one instruction.
#[inline(always)]
fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// A channel's value in a colour whose hue is `offset` sixths from the channel's own.
#[inline(always)]
fn level(offset: f32, high: f32, range: f32) -> u8 {
    let distance = (offset - 6.0 * floor(offset * (1.0 / 6.0) + 0.5)).abs();
    // torchvision goes back to bytes with this factor.
    truncate((high - range * (distance - 1.0).clamp(0.0, 1.0)) * (255.999 / 255.0))
}

#[inline(always)]
fn extremes(plane: &[u8]) -> [u8; 2] {
    let (mut low, mut high) = (u8::MAX, 0);
    for &value in plane {
        (low, high) = (low.min(value), high.max(value));
    }
    [low, high]
}
