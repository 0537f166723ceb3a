//! Writes random baseline JPEGs. Unlike an encoder's, they have any sampling and any Huffman codes.

use std::collections::HashMap;
use std::f64::consts::PI;

use crate::rng::Rng;

/// The factors of luma, and those of chroma unless the image is grey. ffmpeg writes the last two.
pub(super) const SAMPLINGS: [([usize; 2], Option<[usize; 2]>); 10] = [
    ([1, 1], None),
    ([2, 2], None),
    ([1, 1], Some([1, 1])),
    ([2, 1], Some([1, 1])),
    ([1, 2], Some([1, 1])),
    ([2, 2], Some([1, 1])),
    ([4, 1], Some([1, 1])),
    ([4, 2], Some([1, 1])),
    ([2, 2], Some([1, 2])),
    ([1, 2], Some([1, 2])),
];

/// Each symbol's code and its length.
pub(super) type Table = HashMap<u8, (u32, u32)>;

#[derive(Default)]
pub(super) struct Writer {
    pub(super) bytes: Vec<u8>,
    /// The bits that do not fill a byte yet, and their number.
    pending: (u32, u32),
}

/// A JPEG with sides of 16 to `longest` pixels.
pub(super) fn random_jpeg(rng: &mut Rng, longest: usize) -> Vec<u8> {
    let size = [(); 2].map(|()| rng.range(16..=longest));
    let (luma, chroma) = SAMPLINGS[rng.range(0..SAMPLINGS.len())];
    let components = Vec::from_iter([Some(luma), chroma, chroma].into_iter().flatten());
    let interval = if rng.chance(0.5) {
        0
    } else {
        rng.range(1..20usize)
    };
    let coarsest = [1, 8, 40, 255][rng.range(0..4usize)];
    let steps = [(); 64].map(|()| rng.range(1..=coarsest));

    let mut out = Writer::start(0xc0, size, &components, &steps);
    let mut scan = vec![components.len() as u8];
    scan.extend((1..=components.len() as u8).flat_map(|id| [id, (id - 1) * 0x11]));
    let tables = [0, 1, 2].map(|id| [id, 0x10 + id].map(|name| out.table(name, rng)));
    out.segment(0xdd, &(interval as u16).to_be_bytes());
    out.segment(0xda, &[&scan[..], &[0, 63, 0]].concat());

    let factors = if chroma.is_some() {
        components
    } else {
        vec![[1, 1]]
    };
    let units = size[0].div_ceil(8 * factors[0][0]) * size[1].div_ceil(8 * factors[0][1]);
    let (mut last_dc, noise) = ([0; 3], [0.0, 10.0, 600.0][rng.range(0..3usize)]);
    for unit in 0..units {
        if interval > 0 && unit > 0 && unit % interval == 0 {
            out.marker(0xd0 + ((unit / interval - 1) % 8) as u8);
            last_dc = [0; 3];
        }
        for (index, [across, down]) in factors.iter().enumerate() {
            for _ in 0..across * down {
                let mut block = random_block(rng, noise, &steps);
                let dc = block[0];
                block[0] -= std::mem::replace(&mut last_dc[index], dc);
                out.block(&block, &tables[index]);
            }
        }
    }
    out.marker(0xd9);
    out.bytes
}

/// A valid JPEG in which bits that are all zero, as past the scan, are a DC code that is not valid.
/// Its first and last rows are flat, so that their streams end long before the others.
pub(super) fn jpeg_with_a_false_code() -> Vec<u8> {
    let mut out = Writer::default();
    out.bytes.extend([0xff, 0xd8]);
    out.segment(0xdb, &[&[0], &[4; 64][..]].concat());
    out.segment(0xc0, &[8, 0, 40, 1, 0, 1, 1, 0x11, 0]);
    let tables = [(0, [12, 0]), (0x10, [0, 3])].map(|(name, symbols)| {
        out.segment(0xc4, &[&[name, 0, 2], &[0; 14][..], &symbols].concat());
        Table::from([(symbols[0], (0, 2)), (symbols[1], (1, 2))])
    });
    out.segment(0xda, &[1, 1, 0, 0, 63, 0]);
    for unit in 0..5 * 32 {
        let is_flat = !(32..4 * 32).contains(&unit);
        let value = |at: usize| {
            if is_flat || at == 0 {
                0
            } else {
                [4, -5, 7][(at + unit) % 3]
            }
        };
        out.block(&std::array::from_fn(value), &tables);
    }
    out.marker(0xd9);
    out.bytes
}

/// The quantised coefficients, in the file's order, of a slope with noise on it.
pub(super) fn random_block(rng: &mut Rng, noise: f64, steps: &[u8; 64]) -> [i32; 64] {
    let mut around_zero = |width: f64| (rng.f64() - 0.5) * width;
    let (level, slope) = (around_zero(256.0), around_zero(8.0));
    let mut values: [[f64; 8]; 8] = std::array::from_fn(|y| {
        [(); 8].map(|()| (level + slope * y as f64 + around_zero(noise)).clamp(-128.0, 127.0))
    });
    for _ in 0..2 {
        values = std::array::from_fn(|frequency| {
            let scale = if frequency == 0 { 0.125f64.sqrt() } else { 0.5 };
            let wave = [1., 3., 5., 7., 9., 11., 13., 15.]
                .map(|at| scale * (at * frequency as f64 * PI / 16.0).cos());
            values.map(|line| line.iter().zip(wave).map(|(a, b)| a * b).sum())
        });
    }
    let diagonals = (0..15).flat_map(|sum: usize| {
        (0..=sum).map(move |at| {
            if sum % 2 == 1 {
                (at, sum - at)
            } else {
                (sum - at, at)
            }
        })
    });
    let zigzag = Vec::from_iter(diagonals.filter(|&(y, x)| y < 8 && x < 8));
    std::array::from_fn(|at| {
        (values[zigzag[at].0][zigzag[at].1] / f64::from(steps[at])).round() as i32
    })
}

impl Writer {
    /// Starts a file with the frame of this `marker`, whose components have these `factors`.
    pub(super) fn start(
        marker: u8,
        size: [usize; 2],
        factors: &[[usize; 2]],
        steps: &[u8; 64],
    ) -> Self {
        let mut out = Self::default();
        out.bytes.extend([0xff, 0xd8]);
        out.segment(0xdb, &[&[0], &steps[..]].concat());
        let mut frame = vec![8];
        frame.extend(
            size.iter()
                .rev()
                .flat_map(|&side| (side as u16).to_be_bytes()),
        );
        frame.push(factors.len() as u8);
        for (id, [across, down]) in (1..).zip(factors) {
            frame.extend([id, (across << 4 | down) as u8, 0]);
        }
        out.segment(marker, &frame);
        out
    }

    pub(super) fn segment(&mut self, marker: u8, content: &[u8]) {
        self.bytes.extend([0xff, marker]);
        self.bytes.extend((content.len() as u16 + 2).to_be_bytes());
        self.bytes.extend(content);
    }

    /// Defines a table whose codes have random lengths. In half of them, the usual symbols are short.
    pub(super) fn table(&mut self, name: u8, rng: &mut Rng) -> Table {
        let mut symbols = match name {
            0..0x10 => Vec::from_iter(0..12),
            _ => Vec::from_iter((0..=255).filter(|&symbol| symbol & 15 <= 10)),
        };
        let disorder = [3, 200][rng.range(0..2usize)];
        symbols.sort_by_cached_key(|symbol: &u8| {
            2 * (symbol >> 4) + (symbol & 15) + rng.range(0..disorder)
        });
        let (mut table, mut counts, mut code, mut len) = (Table::new(), [0; 16], 0u32, 1);
        for (left, &symbol) in (0..symbols.len() as u32).rev().zip(&symbols) {
            // The other symbols must still fit, and so must the code that is all ones.
            while ((code + 1) << (16 - len)) + left >= 1 << 16 || (len < 16 && rng.chance(0.2)) {
                (code, len) = (2 * code, len + 1);
            }
            table.insert(symbol, (code, len));
            counts[len as usize - 1] += 1;
            code += 1;
        }
        self.segment(0xc4, &[&[name], &counts[..], &symbols].concat());
        table
    }

    fn block(&mut self, block: &[i32; 64], [dc, ac]: &[Table; 2]) {
        self.coefficient(dc, 0, block[0]);
        let mut zeros = 0;
        for &value in &block[1..] {
            if value == 0 {
                zeros += 1;
                continue;
            }
            (0..zeros / 16).for_each(|_| self.bits(ac[&0xf0]));
            self.coefficient(ac, std::mem::take(&mut zeros) % 16, value);
        }
        if zeros > 0 {
            self.bits(ac[&0]);
        }
    }

    pub(super) fn coefficient(&mut self, table: &Table, zeros: u8, value: i32) {
        let size = 32 - value.unsigned_abs().leading_zeros();
        self.bits(table[&(zeros << 4 | size as u8)]);
        self.bits((
            (value - i32::from(value < 0)) as u32 & ((1 << size) - 1),
            size,
        ));
    }

    pub(super) fn bits(&mut self, (value, len): (u32, u32)) {
        let (bits, count) = &mut self.pending;
        (*bits, *count) = (*bits << len | value, *count + len);
        while *count >= 8 {
            *count -= 8;
            match (*bits >> *count) as u8 {
                0xff => self.bytes.extend([0xff, 0]),
                byte => self.bytes.push(byte),
            }
        }
    }

    /// Fills up the last byte.
    pub(super) fn pad(&mut self) {
        let padding = (8 - self.pending.1) % 8;
        self.bits(((1 << padding) - 1, padding));
    }

    pub(super) fn marker(&mut self, marker: u8) {
        self.pad();
        self.bytes.extend([0xff, marker]);
    }
}
