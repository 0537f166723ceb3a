//! Resizes a crop into planes.
//!
//! Summing whole rows is what vectors do best. So after the pass down the columns, a plane is turned
//! on its side, and the pass along the rows is the same kernel again. Each pass rounds to bytes.

mod filter;

use std::ops::Range;

use filter::Filter;

use super::crop::{Interpolation, Span};
use super::decode::DeepImage;
use super::planes::{Plane, room};
use super::simd::{Isa, Rows, covering};

/// About how much of a source is turned on its side at a time, so that it stays in the cache.
const STRIP_BYTES: usize = 1 << 17;

/// The filters and buffers of a resize, which a thread keeps from one image to the next.
pub(super) struct Resampler {
    isa: Isa,
    across: Filter,
    down: Filter,
    /// Brings chroma to the width of luma.
    widen: Filter,
    /// The result of the latest pass.
    blended: Vec<u8>,
    /// The first pass's result, on its side, and that with its chroma widened.
    turned: Vec<u8>,
    widened: Vec<u8>,
}

impl Resampler {
    pub(super) fn new(isa: Isa) -> Self {
        Self {
            isa,
            across: Filter::default(),
            down: Filter::default(),
            widen: Filter::default(),
            blended: Vec::new(),
            turned: Vec::new(),
            widened: Vec::new(),
        }
    }

    /// Resizes each of `planes` into one of `out`. They must hold all that the spans reach.
    pub(super) fn planes(
        &mut self,
        planes: &[Plane],
        is_ycbcr: bool,
        [across, down]: &[Span; 2],
        out: &mut [Vec<u8>],
    ) {
        let widest = planes.iter().fold(&planes[0], |widest, plane| {
            if plane.density[0] > widest.density[0] {
                plane
            } else {
                widest
            }
        });
        fit(
            self.isa,
            &mut self.across,
            across,
            widest.density[0],
            widest.size[0],
        );
        let (height, mut fitted) = (down.target.len(), [0.0; 2]);
        for (plane, out) in planes.iter().zip(out) {
            if plane.density[1] != fitted[1] {
                fit(
                    self.isa,
                    &mut self.down,
                    down,
                    plane.density[1],
                    plane.size[1],
                );
            }
            if plane.density[0] == widest.density[0] {
                let source = plane.part(&self.across.source, &self.down.source);
                // Luma and chroma do not clamp where colours do, so torch's order gains them nothing.
                let keeps_order = across.interpolation == Interpolation::Bicubic && !is_ycbcr;
                if self.across.is_copy {
                    out.resize(source.width * height, 0);
                    self.isa.blend(source, &self.down.blend, out);
                } else if keeps_order {
                    self.across_then_down(source, std::slice::from_mut(out));
                } else {
                    self.resize_down(source);
                    self.resize_across(Source::Turned { channel: 0, of: 1 }, height, out);
                }
            } else {
                let columns = across.reach();
                match plane.density[0] {
                    density if density == fitted[0] => {}
                    0.5 => self.widen.double(&columns, plane.size[0]),
                    density => {
                        let span = Span::unscaled(columns.clone());
                        fit(self.isa, &mut self.widen, &span, density, plane.size[0]);
                    }
                }
                self.resize_down(plane.part(&self.widen.source, &self.down.source));
                let narrow = Rows::packed(&self.turned[..self.widen.source.len() * height], height);
                let widened = room(&mut self.widened, columns.len() * height);
                self.isa.blend(narrow, &self.widen.blend, widened);
                self.resize_across(
                    Source::Widened {
                        first: columns.start,
                    },
                    height,
                    out,
                );
            }
            fitted = plane.density;
        }
    }

    /// Resizes RGB pixels of this width and height, of which there are `density` for each pixel of
    /// the spans.
    pub(super) fn pixels(
        &mut self,
        pixels: &[u8],
        size: [usize; 2],
        density: [f64; 2],
        [across, down]: &[Span; 2],
        out: &mut [Vec<u8>; 3],
    ) {
        let part = |columns: &Range<usize>, rows: &Range<usize>| Rows {
            bytes: &pixels[3 * (rows.start * size[0] + columns.start)..],
            stride: 3 * size[0],
            width: 3 * columns.len(),
            height: rows.len(),
        };
        if let ([1.0, 1.0], Some(columns), Some(rows)) = (density, across.copied(), down.copied()) {
            return split(self.isa, part(&columns, &rows), out);
        }
        fit(self.isa, &mut self.across, across, density[0], size[0]);
        fit(self.isa, &mut self.down, down, density[1], size[1]);
        let source = part(&self.across.source, &self.down.source);
        if self.across.is_copy {
            let blended = room(&mut self.blended, source.width * down.target.len());
            self.isa.blend(source, &self.down.blend, blended);
            return split(self.isa, Rows::packed(blended, source.width), out);
        }
        if across.interpolation == Interpolation::Bicubic {
            return self.across_then_down(source, out);
        }
        self.resize_down(source);
        for (channel, out) in out.iter_mut().enumerate() {
            self.resize_across(Source::Turned { channel, of: 3 }, down.target.len(), out);
        }
    }

    /// Resizes pixels that have a channel for each of `out`, in torch's order of passes. The order
    /// matters for a filter that overshoots, as each pass clamps.
    fn across_then_down(&mut self, source: Rows<'_>, out: &mut [Vec<u8>]) {
        let channels = out.len();
        let (width, height) = (self.across.blend.starts.len(), source.height);
        let narrowed = room(&mut self.widened, channels * width * height);
        let lines = (height.div_ceil((source.width * height).div_ceil(STRIP_BYTES)))
            .next_multiple_of(64)
            .min(height);
        let turned = room(&mut self.turned, source.width * lines);
        let blended = room(&mut self.blended, width * lines);
        for top in covering(height, lines) {
            let strip = Rows {
                bytes: &source.bytes[top * source.stride..],
                height: lines,
                ..source
            };
            self.isa.transpose(strip, turned);
            for (channel, plane) in narrowed.chunks_exact_mut(width * height).enumerate() {
                let columns = Rows {
                    bytes: &turned[channel * lines..],
                    stride: channels * lines,
                    width: lines,
                    height: source.width / channels,
                };
                self.isa.blend(columns, &self.across.blend, blended);
                let rows = &mut plane[top * width..][..lines * width];
                self.isa.transpose(Rows::packed(blended, lines), rows);
            }
        }
        for (plane, out) in narrowed.chunks_exact(width * height).zip(out) {
            out.resize(width * self.down.blend.starts.len(), 0);
            (self.isa).blend(Rows::packed(plane, width), &self.down.blend, out);
        }
    }

    /// Resizes a 16-bit image with no rounding. It gives `each` the column and row of a pixel within
    /// the targets, and its channels, which run from 0 to 255.
    pub(super) fn deep(
        &mut self,
        image: &DeepImage,
        [across, down]: &[Span; 2],
        mut each: impl FnMut([usize; 2], [f32; 3]),
    ) {
        fit(self.isa, &mut self.across, across, 1.0, image.size[0]);
        fit(self.isa, &mut self.down, down, 1.0, image.size[1]);
        let (channels, columns) = (image.channels, &self.across.source);
        let mut line = vec![0.0; channels * columns.len()];
        for (y, rows) in self.down.exact_sums().enumerate() {
            line.fill(0.0);
            for (row, weight) in rows {
                let values = &image.values[channels * (row * image.size[0] + columns.start)..];
                for (sum, &value) in line.iter_mut().zip(values) {
                    *sum += weight * f32::from(value);
                }
            }
            for (x, terms) in self.across.exact_sums().enumerate() {
                let mut sums = [0.0; 3];
                for (column, weight) in terms {
                    let values = &line[channels * (column - columns.start)..][..channels];
                    sums.iter_mut()
                        .zip(values)
                        .for_each(|(sum, value)| *sum += weight * value);
                }
                let pixel = if channels == 1 { [sums[0]; 3] } else { sums };
                each([x, y], pixel.map(|sum| (sum / 257.0).clamp(0.0, 255.0)));
            }
        }
    }

    /// Leaves the result in `turned`.
    fn resize_down(&mut self, source: Rows<'_>) {
        let len = source.width * self.down.blend.starts.len();
        if self.down.is_copy {
            return self.isa.transpose(source, room(&mut self.turned, len));
        }
        let blended = room(&mut self.blended, len);
        self.isa.blend(source, &self.down.blend, blended);
        (self.isa).transpose(
            Rows::packed(blended, source.width),
            room(&mut self.turned, len),
        );
    }

    fn resize_across(&mut self, source: Source, height: usize, out: &mut Vec<u8>) {
        let (bytes, skipped, step) = match source {
            Source::Turned { channel, of } => (&self.turned, channel, of),
            Source::Widened { first } => (&self.widened, self.across.source.start - first, 1),
        };
        let columns = Rows {
            bytes: &bytes[skipped * height..],
            stride: step * height,
            width: height,
            height: self.across.source.len(),
        };
        out.resize(self.across.blend.starts.len() * height, 0);
        if self.across.is_copy {
            return self.isa.transpose(columns, out);
        }
        let blended = room(&mut self.blended, out.len());
        self.isa.blend(columns, &self.across.blend, blended);
        self.isa.transpose(Rows::packed(blended, height), out);
    }

    /// The bytes of the buffers that grow with an image.
    pub(super) fn capacity(&self) -> usize {
        let filters = [&self.across, &self.down, &self.widen].map(Filter::capacity);
        let buffers = [&self.blended, &self.turned, &self.widened].map(Vec::capacity);
        filters.into_iter().chain(buffers).sum()
    }
}

/// Where the pass along the rows finds its columns.
enum Source {
    /// In `turned`, whose rows take turns among so many channels.
    Turned { channel: usize, of: usize },
    /// In `widened`, which starts with this column.
    Widened { first: usize },
}

fn split(isa: Isa, pixels: Rows<'_>, out: &mut [Vec<u8>; 3]) {
    (out.iter_mut()).for_each(|out| out.resize(pixels.width / 3 * pixels.height, 0));
    isa.split(pixels, out.each_mut().map(Vec::as_mut_slice));
}

fn fit(isa: Isa, filter: &mut Filter, span: &Span, density: f64, len: usize) {
    isa.run(
        #[inline(always)]
        || filter.fit(span, density, len),
    );
}
