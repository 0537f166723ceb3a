//! `Shape`, an object's mask as a file of labels gives it.

use std::ops::Range;

use bytemuck::cast_slice;
use smallvec::SmallVec;

use super::polygon::{inside, on_fine_grid};
use crate::error::{Result, bad_sample};
use crate::rng::{derive, digest};

#[derive(Default)]
pub(super) enum Shape {
    /// The object has only a box.
    #[default]
    Missing,
    /// The corners of each, on the fine grid.
    Polygons(SmallVec<[Box<[[i32; 2]]>; 1]>),
    /// The corners of one polygon, as shares of the image's width and height.
    Shares(Box<[[f64; 2]]>),
    /// How many pixels are out and in by turns, column by column, in an image of this width and height.
    Runs([u32; 2], Box<[u32]>),
    /// What is wrong with it. That matters only to a program that asks for masks.
    Damaged(&'static str),
}

impl Shape {
    /// Its pixels in an image of this width and height, as rising ranges of their numbers, column by
    /// column.
    pub(super) fn runs(&self, size: [usize; 2]) -> Result<Vec<Range<u64>>> {
        match self {
            Self::Missing => Err(bad_sample("it has a box, but no mask")),
            Self::Damaged(fault) => Err(bad_sample(*fault)),
            Self::Polygons(polygons) => inside(polygons.iter().map(|corners| &**corners), size),
            Self::Shares(corners) => {
                let fine = |shares: &[f64; 2]| {
                    [0, 1].map(|axis| on_fine_grid(shares[axis] * size[axis] as f64).unwrap_or(0))
                };
                let corners = Vec::from_iter(corners.iter().map(fine));
                inside([&corners[..]].into_iter(), size)
            }
            Self::Runs(stated, lengths) => runs_of(lengths, stated.map(|side| side as usize), size),
        }
    }

    /// Folds it into a running hash.
    pub(super) fn digest(&self, hash: u64) -> u64 {
        match self {
            Self::Missing | Self::Damaged(_) => derive(hash, 0),
            Self::Polygons(polygons) => {
                (polygons.iter()).fold(hash, |hash, corners| digest(hash, cast_slice(corners)))
            }
            Self::Shares(corners) => digest(hash, cast_slice(corners)),
            Self::Runs(_, lengths) => digest(derive(hash, 1), cast_slice(lengths)),
        }
    }
}

fn runs_of(lengths: &[u32], stated: [usize; 2], size: [usize; 2]) -> Result<Vec<Range<u64>>> {
    let [width, height] = size;
    if stated != size {
        let [columns, rows] = stated;
        return Err(bad_sample(format!(
            "its mask has {columns}×{rows} pixels, but its image has {width}×{height}; a mask's \
             `size` is its height, and then its width"
        )));
    }
    let (mut runs, mut sum) = (Vec::with_capacity(lengths.len() / 2), 0);
    for (index, &length) in lengths.iter().enumerate() {
        let start = sum;
        sum += u64::from(length);
        runs.extend((index % 2 == 1).then_some(start..sum));
    }
    let pixels = width as u64 * height as u64;
    if sum != pixels {
        return Err(bad_sample(format!(
            "the run lengths of its mask add up to {sum}, but {width}×{height} pixels are {pixels}"
        )));
    }
    Ok(runs)
}

/// Reads the run lengths that COCO has packed into text, or returns `None` if it is not such text.
///
/// Each character is a digit of five bits, lowest first, with a sixth that says that more follow. A
/// number is signed. From the fourth on, it is added to the length that is two before.
pub(super) fn unpack_lengths(text: &str) -> Option<Box<[u32]>> {
    const MOST_BITS: u32 = 35;
    let mut lengths = Vec::<u32>::new();
    let (mut number, mut bits) = (0i64, 0);
    for byte in text.bytes() {
        let digit = byte
            .checked_sub(b'0')
            .filter(|&digit| digit < 64 && bits < MOST_BITS)?;
        number |= i64::from(digit & 31) << bits;
        bits += 5;
        if digit < 32 {
            let signed = number << (64 - bits) >> (64 - bits);
            let before = match lengths[..] {
                [_, .., before, _] => before,
                _ => 0,
            };
            lengths.push(u32::try_from(signed + i64::from(before)).ok()?);
            (number, bits) = (0, 0);
        }
    }
    (bits == 0).then(|| lengths.into())
}
