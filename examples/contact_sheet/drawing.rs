//! Draws on the cells of the sheet, and joins them.

use feedrail::Tensor;

use crate::objects::IGNORE;

pub const SIDE: usize = 224;
pub const COLUMNS: usize = 6;

const COLOURS: [[u8; 3]; 4] = [[255, 220, 0], [0, 255, 90], [0, 150, 255], [255, 40, 200]];

/// A square of `SIDE` pixels.
pub struct Cell(pub Vec<[u8; 3]>);

impl Cell {
    pub fn blank() -> Self {
        Self(vec![[255; 3]; SIDE * SIDE])
    }

    /// A cell for each image of a batch in the layout `Hwc`. A smaller image is centred.
    pub fn of_batch(images: &Tensor<u8>) -> Vec<Self> {
        let side = images.shape()[1];
        let cell = |image: &[u8]| {
            let (mut cell, margin) = (Self::blank(), (SIDE - side) / 2);
            for (y, row) in image.as_chunks().0.chunks(side).enumerate() {
                cell.0[(margin + y) * SIDE + margin..][..side].copy_from_slice(row);
            }
            cell
        };
        images.rows().map(cell).collect()
    }

    pub fn tint(&mut self, mask: &[u8]) {
        for (at, (pixel, &id)) in self.0.iter_mut().zip(mask).enumerate() {
            match id {
                0 => {}
                IGNORE => {
                    *pixel = [if (at % SIDE + at / SIDE) % 8 < 2 {
                        150
                    } else {
                        60
                    }; 3]
                }
                _ => *pixel = [0, 1, 2].map(|channel| pixel[channel].midpoint(colour(id)[channel])),
            }
        }
    }

    pub fn outline(&mut self, corners: [f32; 4], id: u8) {
        let [left, top, right, bottom] = corners.map(|at| at.round() as usize);
        for (x, y) in (top..bottom).flat_map(|y| (left..right).map(move |x| (x, y))) {
            if x < left + 2 || x + 2 >= right || y < top + 2 || y + 2 >= bottom {
                self.0[y * SIDE + x] = colour(id);
            }
        }
    }
}

fn colour(id: u8) -> [u8; 3] {
    COLOURS[usize::from(id) % COLOURS.len()]
}

/// The pixels of the cells, in rows of `COLUMNS`.
pub fn sheet(cells: &[Cell]) -> Vec<[u8; 3]> {
    let lines = cells
        .chunks(COLUMNS)
        .flat_map(|row| (0..SIDE).map(move |y| (row, y)));
    let parts = lines.flat_map(|(row, y)| row.iter().map(move |cell| &cell.0[y * SIDE..][..SIDE]));
    parts.flatten().copied().collect()
}
