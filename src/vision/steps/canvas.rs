//! The pixels that steps work on.

use std::array::from_fn;

use crate::error::{Error, Result};
use crate::tensor::Tensor;
use crate::vision::simd::Isa;
use crate::vision::write::Format;

type Table = [u8; 256];

/// One plane for each channel, and the buffers that a thread keeps from one image to the next.
///
/// A step that changes each value by itself only changes a table. The tables are applied when the
/// pixels are next needed, so several such steps cost one pass.
pub(in crate::vision) struct Canvas {
    pub(super) isa: Isa,
    /// The width and height.
    pub(super) size: [usize; 2],
    pub(super) channels: usize,
    pub(super) fill: [u8; 3],
    /// Call `settle` before reading these.
    pub(super) pixels: Vec<u8>,
    /// What each channel's values are yet to be replaced with.
    tables: Option<[Table; 3]>,
    pub(super) spare: Vec<u8>,
    /// A warp's packed pixels, or the sums of a blur.
    pub(super) words: Vec<u32>,
}

impl Canvas {
    pub(in crate::vision) fn new(isa: Isa) -> Self {
        Self {
            isa,
            size: [0; 2],
            channels: 0,
            fill: [0; 3],
            pixels: Vec::new(),
            tables: None,
            spare: Vec::new(),
            words: Vec::new(),
        }
    }

    /// Returns the pixels of a new image, for the caller to write.
    pub(in crate::vision) fn start(&mut self, format: Format, fill: [u8; 3]) -> &mut [u8] {
        (self.size, self.channels) = (format.size, format.channels);
        (self.fill, self.tables) = (fill, None);
        self.pixels.resize(self.channels * self.area(), 0);
        &mut self.pixels
    }

    /// Returns the planes. One channel stands for all three.
    pub(in crate::vision) fn finish(&mut self) -> [&[u8]; 3] {
        self.settle();
        self.planes()
    }

    pub(in crate::vision) fn capacity(&self) -> usize {
        self.pixels.capacity() + self.spare.capacity() + size_of::<u32>() * self.words.capacity()
    }

    pub(super) fn area(&self) -> usize {
        self.size[0] * self.size[1]
    }

    pub(super) fn planes(&self) -> [&[u8]; 3] {
        from_fn(|channel| &self.pixels[channel % self.channels * self.area()..][..self.area()])
    }

    fn tables(&self) -> [Table; 3] {
        self.tables.unwrap_or([from_fn(|value| value as u8); 3])
    }

    /// Replaces each value with what `change` makes of its channel and of it.
    pub(super) fn map_values(&mut self, change: impl Fn(usize, u8) -> u8) {
        let tables = self.tables();
        self.tables = Some(from_fn(|channel| {
            tables[channel].map(|value| change(channel % self.channels, value))
        }));
    }

    /// How often each value occurs in each channel.
    pub(super) fn histograms(&self) -> [[u64; 256]; 3] {
        let ([red, green, blue], mut stored) = (self.planes(), [[0; 256]; 3]);
        // Counting the channels side by side keeps one count from waiting for the last.
        for ((&red, &green), &blue) in red.iter().zip(green).zip(blue) {
            for (counts, value) in stored.iter_mut().zip([red, green, blue]) {
                counts[usize::from(value)] += 1;
            }
        }
        let mut histograms = [[0; 256]; 3];
        for ((counts, stored), table) in histograms.iter_mut().zip(stored).zip(self.tables()) {
            (table.into_iter().zip(stored))
                .for_each(|(value, count)| counts[usize::from(value)] += count);
        }
        histograms
    }

    /// Applies the tables.
    pub(super) fn settle(&mut self) {
        let area = self.area();
        for (table, plane) in self
            .tables
            .take()
            .iter()
            .flatten()
            .zip(self.pixels.chunks_exact_mut(area))
        {
            self.isa.look_up(table, plane);
        }
    }

    /// Replaces each pixel with what `change` makes of it. One channel is left as it is.
    ///
    /// `change` must own what it captures. The loop does not vectorise if it reads through a
    /// reference, as a pixel that it writes might be the same memory.
    #[inline(always)]
    pub(super) fn map_colours(&mut self, change: impl Fn([f32; 3]) -> [u8; 3]) {
        if self.channels == 1 {
            return;
        }
        self.settle();
        let area = self.area();
        let (red, rest) = self.pixels.split_at_mut(area);
        let (green, blue) = rest.split_at_mut(area);
        self.isa.run_wide(
            #[inline(always)]
            move || {
                let change = change;
                for ((red, green), blue) in red.iter_mut().zip(green).zip(blue) {
                    [*red, *green, *blue] =
                        change([(*red).into(), (*green).into(), (*blue).into()]);
                }
            },
        );
    }

    /// Calls `draw` with each channel, its plane as it was, and the plane to write in full.
    #[inline(always)]
    pub(super) fn redraw(&mut self, mut draw: impl FnMut(usize, &[u8], &mut [u8])) {
        self.settle();
        self.spare.resize(self.pixels.len(), 0);
        std::mem::swap(&mut self.pixels, &mut self.spare);
        let area = self.area();
        let planes = self
            .spare
            .chunks_exact(area)
            .zip(self.pixels.chunks_exact_mut(area));
        self.isa.run_wide(
            #[inline(always)]
            || {
                for (channel, (old, new)) in planes.enumerate() {
                    draw(channel, old, new);
                }
            },
        );
    }

    /// Lends the pixels to a user's step.
    pub(super) fn lend(&mut self, change: impl FnOnce(&mut Tensor<u8>)) -> Result<()> {
        self.settle();
        let shape = [self.channels, self.size[1], self.size[0]];
        let mut pixels = Tensor::from_vec(std::mem::take(&mut self.pixels), &shape)?;
        change(&mut pixels);
        if pixels.shape() != shape {
            let found = pixels.shape();
            return Err(Error::config(format!(
                "a custom step changed the shape from {shape:?} to {found:?}"
            )));
        }
        self.pixels = pixels.into_vec();
        Ok(())
    }
}
