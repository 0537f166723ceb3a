//! Turns columns into rows.

use super::words::Words;
use crate::tensor::Element;
use crate::tensor::prefetch::prefetch;
use crate::tensor::uncached::UncachedWriter;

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
    fn fetched<T: Element>(column: &Words, first: usize) -> &[T] {
        let values = &column.words.values::<T>()[first..];
        let next = values.as_ptr().wrapping_add(TILE);
        (0..=TILE)
            .step_by(64 / size_of::<T>())
            .for_each(|at| prefetch(next.wrapping_add(at)));
        values
    }
    let (width, (fours, others)) = (columns.len(), columns.as_chunks::<4>());
    // Four columns at a time share the work of finding each row.
    for (index, [a, b, c, d]) in fours.iter().enumerate() {
        let left = fetched(a, first).iter().zip(fetched(b, first));
        let right = fetched(c, first).iter().zip(fetched(d, first));
        for (row, ((&a, &b), (&c, &d))) in rows.chunks_exact_mut(width).zip(left.zip(right)) {
            row.as_chunks_mut().0[index] = [a, b, c, d];
        }
    }
    for (index, column) in (4 * fours.len()..).zip(others) {
        for (row, &value) in rows.chunks_exact_mut(width).zip(fetched(column, first)) {
            row[index] = value;
        }
    }
}
