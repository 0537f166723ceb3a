//! Chooses the size of an image's grid. The rules are those of transformers, down to their rounding.

use std::ops::RangeInclusive;

use crate::error::{Result, bad_sample};

/// How many times the shorter side the longer one may be, under a budget of pixels.
const MOST_OBLONG: f64 = 200.0;

#[derive(Clone, Debug)]
pub(super) enum Fit {
    /// The image keeps its size, unless its number of pixels is outside this range.
    Pixels(RangeInclusive<usize>),
    /// The image is made as large as it can be with this number of cells.
    Cells(usize),
}

impl Fit {
    /// How many square cells of `cell` pixels a side lie along each of an image's `sides`.
    pub(super) fn cells(&self, sides: [usize; 2], cell: usize) -> Result<[usize; 2]> {
        let (exact, cell) = (sides.map(|side| side as f64), cell as f64);
        let cells = match self {
            Self::Pixels(_) if exact[0].max(exact[1]) / exact[0].min(exact[1]) > MOST_OBLONG => {
                let [width, height] = sides;
                return Err(bad_sample(format!(
                    "the image has {width}×{height} pixels, and one side may be only \
                     {MOST_OBLONG} times the other"
                )));
            }
            Self::Pixels(range) => within_pixels(exact, cell, range),
            Self::Cells(most) => largest_with(exact, cell, *most as f64),
        };
        Ok(cells.map(|cells| (cells as usize).max(1)))
    }
}

/// Qwen2-VL's `smart_resize`.
fn within_pixels(sides: [f64; 2], cell: f64, range: &RangeInclusive<usize>) -> [f64; 2] {
    let (least, most) = (*range.start() as f64, *range.end() as f64);
    let (area, nearest) = (
        sides[0] * sides[1],
        sides.map(|side| (side / cell).round_ties_even()),
    );
    match nearest[0] * nearest[1] * cell * cell {
        pixels if pixels > most => sides.map(|side| (side / (area / most).sqrt() / cell).floor()),
        pixels if pixels < least => sides.map(|side| (side * (least / area).sqrt() / cell).ceil()),
        _ => nearest,
    }
}

/// SigLIP 2's NaFlex. The scale could be solved for, but the model has seen the grids of this
/// bisection, which stops short of some.
fn largest_with(sides: [f64; 2], cell: f64, most: f64) -> [f64; 2] {
    const PRECISION: f64 = 1e-5;
    let cells_at = |scale: f64| sides.map(|side| (side * scale / cell).ceil());
    let (mut fitting, mut too_large) = (PRECISION / 10.0, 100.0);
    while too_large - fitting >= PRECISION {
        let middle = (fitting + too_large) / 2.0;
        match cells_at(middle) {
            [across, down] if across * down <= most => fitting = middle,
            _ => too_large = middle,
        }
    }
    cells_at(fitting)
}
