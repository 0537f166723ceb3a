//! Finds the pixels inside a polygon, by the rule of pycocotools.
//!
//! That rule moves each corner to a grid that is five times as fine as the pixels, and draws each edge
//! on that grid. A column of pixels is then in or out from each point where an edge crosses its middle.
//! Only those crossings are computed here, so an edge costs nothing where it leaves the image.

use std::ops::Range;

use crate::error::{Result, bad_sample};

/// How many steps of the fine grid make a pixel.
const FINE: i64 = 5;
/// How far from the origin a corner may lie, in pixels.
const FARTHEST: f64 = (1 << 24) as f64;
/// No real outline crosses the columns so often.
const MOST_CROSSINGS: usize = 1 << 22;

/// A coordinate on the fine grid, unless it is far outside any image.
#[inline]
pub(super) fn on_fine_grid(pixels: f64) -> Option<i32> {
    (pixels.abs() <= FARTHEST).then_some((FINE as f64 * pixels + 0.5) as i32)
}

/// The pixels inside any of `polygons`, as rising ranges of the pixels' numbers, column by column.
///
/// Each polygon has the `x` and the `y` of its corners on the fine grid.
pub(super) fn inside<'a>(
    polygons: impl Iterator<Item = &'a [[i32; 2]]>,
    size: [usize; 2],
) -> Result<Vec<Range<u64>>> {
    let (mut runs, mut crossings) = (Vec::new(), Vec::new());
    for corners in polygons {
        crossings.clear();
        for (from, to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            add_crossings([from, to].map(|at| at.map(i64::from)), size, &mut crossings);
            if 2 * runs.len() + crossings.len() > MOST_CROSSINGS {
                return Err(bad_sample("its outline is too intricate to be drawn"));
            }
        }
        crossings.sort_unstable();
        let pairs = crossings.as_chunks().0.iter();
        runs.extend(pairs.map(|&[start, end]| start..end));
    }
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let overlaps = next.start <= run.end;
        if overlaps {
            run.end = run.end.max(next.end);
        }
        overlaps
    });
    Ok(runs)
}

/// Adds the number of the first pixel below the edge, for each column whose middle the edge crosses.
fn add_crossings(mut ends: [[i64; 2]; 2], size: [usize; 2], crossings: &mut Vec<u64>) {
    let [width, height] = size.map(|side| side as i64);
    let [across, down] = [0, 1].map(|axis| (ends[1][axis] - ends[0][axis]).abs());
    // A column's middle lies between the steps 2 and 3 of its five.
    let [left, right] = [ends[0][0].min(ends[1][0]), ends[0][0].max(ends[1][0])];
    let first_from = |fine: i64| (fine + 2).div_euclid(FINE);
    let columns = first_from(left).max(0)..first_from(right).min(width);

    let along = usize::from(across < down);
    if ends[0][along] > ends[1][along] {
        ends.reverse();
    }
    let [start, end] = ends;
    let slope = (end[1 - along] - start[1 - along]) as f64 / across.max(down) as f64;
    // The other coordinate, after so many steps along the edge's longer axis.
    let beside = |steps: i64| (start[1 - along] as f64 + slope * steps as f64 + 0.5) as i64;

    crossings.extend(columns.map(|column| {
        let middle = FINE * column + 2;
        let y = if along == 0 {
            beside(middle - start[0]).min(beside(middle + 1 - start[0]))
        } else {
            let has_crossed = |steps| (beside(steps) > middle) == (slope > 0.0);
            // The estimate may be a step off, as `beside` rounds.
            let mut steps = (((middle - start[0]) as f64 + 0.5) / slope) as i64;
            while steps > 0 && has_crossed(steps) {
                steps -= 1;
            }
            while steps < down && !has_crossed(steps + 1) {
                steps += 1;
            }
            start[1] + steps
        };
        (column * height + first_from(y).clamp(0, height)) as u64
    }));
}
