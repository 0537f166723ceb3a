//! Writes random progressive JPEGs, whose scans divide the coefficients and their bits in any way.

use std::ops::RangeInclusive;

use super::writer::{SAMPLINGS, Table, Writer, random_block};
use crate::rng::Rng;

struct Component {
    factors: [usize; 2],
    /// The blocks across and down, without those that only fill up a unit.
    size: [usize; 2],
    /// The rows of all its blocks.
    blocks: Vec<Vec<[i32; 64]>>,
}

struct Pass {
    components: Vec<usize>,
    indices: RangeInclusive<usize>,
    shift: u8,
    refines: bool,
}

/// A JPEG with sides of 16 to `longest` pixels.
pub(super) fn random_progressive_jpeg(rng: &mut Rng, longest: usize) -> Vec<u8> {
    let size = [(); 2].map(|()| rng.range(16..=longest));
    let (luma, chroma) = SAMPLINGS[rng.range(0..SAMPLINGS.len())];
    let declared = Vec::from_iter([Some(luma), chroma, chroma].into_iter().flatten());
    let coarsest = [1, 8, 40, 255][rng.range(0..4usize)];
    let steps = [(); 64].map(|()| rng.range(1..=coarsest));
    let mut out = Writer::start(0xc2, size, &declared, &steps);

    let factors = chroma.map_or(vec![[1, 1]], |_| declared);
    let unit = factors[0].map(|factor| 8 * factor);
    let grid = [0, 1].map(|axis| size[axis].div_ceil(unit[axis]));
    let noise = [0.0, 10.0, 600.0][rng.range(0..3usize)];
    let components = Vec::from_iter(factors.iter().map(|&factors| {
        let [across, down] = [0, 1].map(|axis| 0..grid[axis] * factors[axis]);
        let row = |_| Vec::from_iter(across.clone().map(|_| random_block(rng, noise, &steps)));
        Component {
            factors,
            size: [0, 1].map(|axis| (size[axis] * factors[axis]).div_ceil(unit[axis])),
            blocks: down.map(row).collect(),
        }
    }));
    for pass in passes(components.len(), rng) {
        write_scan(&mut out, &pass, &units(&pass, &components, grid), rng);
    }
    out.marker(0xd9);
    out.bytes
}

/// The first scans of the DC coefficients, and then all others in any order that is allowed.
fn passes(count: usize, rng: &mut Rng) -> Vec<Pass> {
    let mut parts = match rng.chance(0.5) {
        true => vec![(Vec::from_iter(0..count), 0..=0)],
        false => Vec::from_iter((0..count).map(|index| (vec![index], 0..=0))),
    };
    for index in 0..count {
        let last = rng.range(1..90usize).min(63);
        parts.push((vec![index], 1..=last));
        parts.extend((last < 63).then(|| (vec![index], last + 1..=63)));
    }
    let mut keyed = Vec::new();
    for (components, indices) in parts {
        let (highest, mut key) = (rng.range(0..4u8), *indices.start().min(&1));
        for shift in (0..=highest).rev() {
            let pass = Pass {
                components: components.clone(),
                indices: indices.clone(),
                shift,
                refines: shift < highest,
            };
            keyed.push((key, pass));
            key += rng.range(1..9usize);
        }
    }
    keyed.sort_by_key(|&(key, _)| key);
    keyed.into_iter().map(|(_, pass)| pass).collect()
}

/// The blocks of a unit, each with the index of its component.
type Unit<'a> = Vec<(usize, &'a [i32; 64])>;

fn units<'a>(pass: &Pass, components: &'a [Component], grid: [usize; 2]) -> Vec<Unit<'a>> {
    let places =
        |[across, down]: [usize; 2]| (0..across * down).map(move |at| [at % across, at / across]);
    if let [only] = pass.components[..] {
        let Component { size, blocks, .. } = &components[only];
        return Vec::from_iter(places(*size).map(|[x, y]| vec![(only, &blocks[y][x])]));
    }
    Vec::from_iter(places(grid).map(|[x, y]| {
        let mut unit = Vec::new();
        for (
            index,
            Component {
                factors, blocks, ..
            },
        ) in components.iter().enumerate()
        {
            for [column, row] in places(*factors) {
                unit.push((
                    index,
                    &blocks[y * factors[1] + row][x * factors[0] + column],
                ));
            }
        }
        unit
    }))
}

fn write_scan(out: &mut Writer, pass: &Pass, units: &[Unit<'_>], rng: &mut Rng) {
    let interval = usize::from(rng.chance(0.3)) * rng.range(1..20usize);
    out.segment(0xdd, &(interval as u16).to_be_bytes());
    let (is_dc, id) = (pass.indices == (0..=0), rng.range(0..4u8));
    let table = out.table(if is_dc { id } else { 0x10 + id }, rng);
    let mut header = vec![pass.components.len() as u8];
    header.extend((pass.components.iter()).flat_map(|&index| [index as u8 + 1, id * 0x11]));
    let earlier = if pass.refines { pass.shift + 1 } else { 0 };
    let (first, last) = pass.indices.clone().into_inner();
    header.extend([first as u8, last as u8, earlier << 4 | pass.shift]);
    out.segment(0xda, &header);

    let intervals = units.chunks(if interval == 0 { units.len() } else { interval });
    for (number, units) in intervals.enumerate() {
        if number > 0 {
            out.marker(0xd0 + ((number - 1) % 8) as u8);
        }
        let (mut last_dc, mut ended) = ([0; 3], Ended::default());
        for &(index, block) in units.iter().flatten() {
            let dc = block[0] >> pass.shift;
            match (is_dc, pass.refines) {
                (true, true) => out.bits((dc as u32 & 1, 1)),
                (true, false) => {
                    out.coefficient(&table, 0, dc - std::mem::replace(&mut last_dc[index], dc))
                }
                (false, _) => write_band(out, &table, pass, block, &mut ended),
            }
        }
        ended.flush(out, &table);
    }
    out.pad();
}

fn write_band(out: &mut Writer, table: &Table, pass: &Pass, block: &[i32; 64], ended: &mut Ended) {
    let values = Vec::from_iter(
        block[pass.indices.clone()]
            .iter()
            .map(|value| value / (1 << pass.shift)),
    );
    let is_known = |value: i32| pass.refines && value.abs() > 1;
    let correction = |value: i32| (value.unsigned_abs() & 1, 1);
    let coded = values
        .iter()
        .rposition(|&value| value != 0 && !is_known(value));
    let (coded, rest) = values.split_at(coded.map_or(0, |last| last + 1));
    let (mut zeros, mut corrections) = (0, Vec::new());
    for &value in coded {
        if is_known(value) {
            corrections.push(correction(value));
        } else if value == 0 && zeros < 15 {
            zeros += 1;
        } else {
            ended.flush(out, table);
            out.coefficient(table, std::mem::take(&mut zeros), value);
            corrections.drain(..).for_each(|bit| out.bits(bit));
        }
    }
    if !rest.is_empty() {
        ended.blocks += 1;
        let known = rest.iter().copied().filter(|&value| is_known(value));
        ended.corrections.extend(known.map(correction));
    }
}

/// Blocks whose end has not been written yet, and the bits that follow it.
#[derive(Default)]
struct Ended {
    blocks: u32,
    corrections: Vec<(u32, u32)>,
}

impl Ended {
    fn flush(&mut self, out: &mut Writer, table: &Table) {
        let blocks = std::mem::take(&mut self.blocks);
        if let Some(size) = blocks.checked_ilog2() {
            out.bits(table[&((size as u8) << 4)]);
            out.bits((blocks - (1 << size), size));
            self.corrections.drain(..).for_each(|bit| out.bits(bit));
        }
    }
}
