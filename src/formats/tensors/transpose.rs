//! Turns columns of words into rows of elements.

use super::words::Words;
use crate::tensor::Element;
use crate::tensor::prefetch::prefetch;
use crate::tensor::uncached::UncachedWriter;

/// The element whose bits are in the low end of `word`.
#[inline(always)]
pub(super) fn narrow<T: Element>(word: u64) -> T {
    match size_of::<T>() {
        1 => bytemuck::cast(word as u8),
        2 => bytemuck::cast(word as u16),
        4 => bytemuck::cast(word as u32),
        _ => bytemuck::cast(word),
    }
}

/// Fills `out` with the words of one column.
#[inline]
pub(super) fn copy<T: Element>(words: &[u64], out: &mut [T]) {
    (out.iter_mut().zip(words)).for_each(|(out, &word)| *out = narrow(word));
}

/// Fills `out` with the rows from `first` on. It goes in tiles, so that the rows being written stay
/// in the cache.
pub(super) fn transpose<T: Element>(columns: &[Words], first: usize, out: &mut [T]) {
    /// More than this will have left the core's cache before anyone reads it.
    const CACHED_BYTES: usize = 256 << 10;
    let (len, tile_len) = (out.len(), TILE * columns.len());
    let firsts = (first..).step_by(TILE);
    if size_of_val(out) <= CACHED_BYTES {
        return (firsts.zip(out.chunks_mut(tile_len)))
            .for_each(|(first, rows)| fill_tile(columns, first, rows));
    }
    let mut tile = bytemuck::zeroed_vec::<T>(tile_len.min(len));
    UncachedWriter::fill(bytemuck::cast_slice_mut(out), |out| {
        for (first, done) in firsts.zip((0..len).step_by(tile_len)) {
            let rows = &mut tile[..tile_len.min(len - done)];
            fill_tile(columns, first, rows);
            out.write(bytemuck::cast_slice(rows));
        }
    });
}

const TILE: usize = 32;

fn fill_tile<T: Element>(columns: &[Words], first: usize, rows: &mut [T]) {
    // The processor cannot foresee so many streams, so ask for the next tile.
    let fetch = |column: &Words| {
        let next = column.words.as_ptr().wrapping_add(first + TILE);
        (0..TILE)
            .step_by(8)
            .for_each(|at| prefetch(next.wrapping_add(at)));
    };
    let (width, (fours, others)) = (columns.len(), columns.as_chunks::<4>());
    // Four columns at a time share the work of finding each row.
    for (index, four) in fours.iter().enumerate() {
        four.iter().for_each(fetch);
        let [a, b, c, d] = four.each_ref().map(|column| &column.words[first..]);
        let words = a.iter().zip(b).zip(c.iter().zip(d));
        for (row, ((&a, &b), (&c, &d))) in rows.chunks_exact_mut(width).zip(words) {
            row.as_chunks_mut().0[index] = [a, b, c, d].map(narrow);
        }
    }
    for (index, column) in (4 * fours.len()..).zip(others) {
        fetch(column);
        for (row, &word) in rows.chunks_exact_mut(width).zip(&column.words[first..]) {
            row[index] = narrow(word);
        }
    }
}
