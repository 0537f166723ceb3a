//! Reads an image's EXIF orientation, and turns its pixels upright.

use super::tags::tag_value;

/// How to get from an upright image to the stored one: swap the axes, and then mirror each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Orientation {
    swaps: bool,
    mirrors: [bool; 2],
}

impl Orientation {
    /// Reads the orientation. EXIF data that is missing or broken counts as upright.
    pub(super) fn from_exif(exif: Option<&[u8]>) -> Self {
        Self::from_code(exif.and_then(orientation_tag).unwrap_or(1))
    }

    fn from_code(code: usize) -> Self {
        Self {
            swaps: matches!(code, 5..=8),
            mirrors: [matches!(code, 2 | 3 | 7 | 8), matches!(code, 3 | 4 | 6 | 7)],
        }
    }

    /// EXIF's number for it, from 1 to 8.
    pub(super) fn code(self) -> u8 {
        let is_this = |&code: &u8| Self::from_code(code.into()) == self;
        (1..=8).find(is_this).unwrap_or(1)
    }

    /// Turns a pair for the upright axes into one for the stored axes, or back.
    pub(super) fn axes<T>(self, [x, y]: [T; 2]) -> [T; 2] {
        if self.swaps { [y, x] } else { [x, y] }
    }

    pub(super) fn mirrors(self) -> [bool; 2] {
        self.mirrors
    }

    /// Turns stored pixels upright. `size` is the stored one.
    pub(super) fn turn<P: Copy>(self, pixels: &mut [P], size: [usize; 2]) {
        if self == Self::default() {
            return;
        }
        let (stored, [width, _]) = (pixels.to_vec(), self.axes(size));
        for (y, row) in pixels.chunks_exact_mut(width).enumerate() {
            for (x, pixel) in row.iter_mut().enumerate() {
                let at = self.axes([x, y]);
                let [x, y] = [0, 1].map(|axis| {
                    if self.mirrors[axis] {
                        size[axis] - 1 - at[axis]
                    } else {
                        at[axis]
                    }
                });
                *pixel = stored[y * size[0] + x];
            }
        }
    }
}

fn orientation_tag(exif: &[u8]) -> Option<usize> {
    tag_value(exif.strip_prefix(b"Exif\0\0").unwrap_or(exif), 0x0112)
}
