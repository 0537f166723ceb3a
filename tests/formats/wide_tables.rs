//! Tables of hundreds of columns, whose slices several cores decode together.

use arrow_array::Float32Array;
use feedrail::Tensor;
use feedrail::formats::{Parquet, Select};

use crate::common::resume::through_json;
use crate::common::*;
use crate::samples::*;

const ROWS: usize = 3000;
const COLUMNS: usize = 300;

/// Each cell holds its own number.
fn table() -> Vec<u8> {
    let names = Vec::from_iter((0..COLUMNS).map(|at| format!("x{at}")));
    let values = |at| (0..ROWS).map(move |row| (row * COLUMNS + at) as f32);
    let columns = (0..COLUMNS).map(|at| column(Float32Array::from_iter_values(values(at))));
    parquet(
        names.iter().map(String::as_str).zip(columns).collect(),
        ROWS,
    )
}

/// The numbers of the batches' rows, each of which must be whole.
fn rows_in(batches: Vec<Tensor<f32>>) -> Vec<usize> {
    let number = |row: &[f32]| {
        let first = row[0] as usize;
        assert!(
            row.iter()
                .map(|&cell| cell as usize)
                .eq(first..first + COLUMNS)
        );
        first / COLUMNS
    };
    let rows = batches.iter().flat_map(|batch| batch.chunks(COLUMNS));
    rows.map(number).collect()
}

#[test]
fn every_row_comes_whole_and_once_and_a_restore_keeps_the_order() {
    let folder = Folder::new();
    let path = folder.put("a.parquet", table());
    for is_shuffled in [false, true] {
        let open = || {
            let table = Parquet::open(&path).unwrap();
            let table = if is_shuffled { table.shuffle() } else { table };
            table.tensors(100, Select::<f32>::matrix(["x*"])).unwrap()
        };
        let mut rows = rows_in(all(open()));
        let (mut first, mut second) = (open(), open());
        take(&mut first, 7);
        second.restore(&through_json(&first.checkpoint())).unwrap();
        assert_eq!(rows_in(all(second)), rows[700..]);

        assert_eq!(rows.is_sorted(), !is_shuffled);
        rows.sort_unstable();
        assert!(rows.into_iter().eq(0..ROWS));
    }
}
