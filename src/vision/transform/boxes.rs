//! `BoxFormat`, the ways in which four numbers give a box.

use crate::error::{Result, bad_sample};

/// What the four numbers of a box mean. See [`Geometry::bounding_box`](super::Geometry::bounding_box).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BoxFormat {
    /// The left, top, right and bottom in pixels, as in Pascal VOC.
    Xyxy,
    /// The left, top, width and height in pixels, as in COCO.
    Xywh,
    /// The centre's `x` and `y`, the width and the height, in pixels.
    Cxcywh,
    /// The centre's `x` and `y`, the width and the height, as shares of the image's from 0 to 1.
    /// YOLO and DETR use this.
    Yolo,
}

impl BoxFormat {
    /// The left, top, right and bottom in pixels, in an image of this width and height.
    pub(in crate::vision) fn corners_of(self, numbers: [f32; 4], size: [usize; 2]) -> [f32; 4] {
        let [x, y, a, b] = numbers;
        let around = [x - a / 2.0, y - b / 2.0, x + a / 2.0, y + b / 2.0];
        match self {
            Self::Xyxy => numbers,
            Self::Xywh => [x, y, x + a, y + b],
            Self::Cxcywh => around,
            Self::Yolo => std::array::from_fn(|at| around[at] * size[at % 2] as f32),
        }
    }

    /// Like [`corners_of`](Self::corners_of), but refuses numbers that cannot be of this format.
    pub(super) fn to_corners(self, numbers: [f32; 4], size: [usize; 2]) -> Result<[f32; 4]> {
        let corners = self.corners_of(numbers, size);
        let is_inverted = corners[2] < corners[0] || corners[3] < corners[1];
        let are_shares = numbers.iter().all(|number| (0.0..=1.0).contains(number))
            && numbers.iter().any(|number| number.fract() != 0.0);
        let fault = match self {
            _ if !corners.iter().all(|corner| corner.is_finite()) => "is not finite",
            // Labels may overhang the image a little.
            Self::Yolo if numbers.iter().any(|&number| number > 2.0) => {
                "is not in shares from 0 to 1; for pixels, pass `BoxFormat::Cxcywh` or `Xywh`"
            }
            Self::Xyxy | Self::Xywh | Self::Cxcywh if are_shares && size != [1, 1] => {
                "lies within one pixel; for shares of the image, pass `BoxFormat::Yolo`"
            }
            Self::Xyxy if is_inverted => {
                "has inverted corners; for a width and a height, as COCO's, pass `BoxFormat::Xywh`"
            }
            _ if is_inverted => "has a negative width or height",
            _ => return Ok(corners),
        };
        Err(bad_sample(format!("the {self:?} box {numbers:?} {fault}")))
    }

    /// The reverse of [`corners_of`](Self::corners_of).
    pub(in crate::vision) fn numbers_of(self, corners: [f32; 4], size: [usize; 2]) -> [f32; 4] {
        let [left, top, right, bottom] = corners;
        let (width, height) = (right - left, bottom - top);
        let centred = [left + width / 2.0, top + height / 2.0, width, height];
        match self {
            Self::Xyxy => corners,
            Self::Xywh => [left, top, width, height],
            Self::Cxcywh => centred,
            Self::Yolo => std::array::from_fn(|at| centred[at] / size[at % 2] as f32),
        }
    }
}
