//! The table of a recommender: a label, 13 dense and 26 sparse features, and two lists.

use std::path::Path;
use std::time::Instant;

use feedrail::formats::{Csv, FileFormat, Files, Select, Selection};
use feedrail::{Jagged, Tensor};

use crate::common::Result;
use crate::measure;

const ROWS: usize = 8192;

type Lists = Jagged<Tensor<i64>>;
type Batch = (Tensor<i32>, Tensor<f32>, Tensor<i64>, Lists, Lists);

fn columns() -> impl Selection<Batch = Batch> {
    (
        Select::<i32>::column("label"),
        Select::<f32>::matrix(["I*"]).nulls(0.0),
        Select::<i64>::matrix(["C*"]).nulls(0),
        Select::<i64>::lists("hist"),
        Select::<i64>::lists("tags"),
    )
}

pub fn run(began: Instant, folder: &Path, shuffles: bool, batches: u64) -> Result {
    let (files, rows) = (Files::find(folder)?, |batch: Batch| batch.0.len());
    if files.format()? == FileFormat::Csv {
        let numbered = |letter: char, count: u8| (1..=count).map(move |n| format!("{letter}{n}"));
        let names = ["label".to_owned()]
            .into_iter()
            .chain(numbered('I', 13))
            .chain(numbered('C', 26));
        let names = names.chain(["hist", "tags"].map(String::from));
        let table = Csv::open(files)?
            .delimiter(b'\t')
            .without_quoting()
            .without_header(names);
        let table = if shuffles { table.shuffle() } else { table };
        return measure(
            began,
            table.repeat().tensors(ROWS, columns())?.map(rows),
            batches,
        );
    }
    #[cfg(feature = "parquet")]
    {
        let table = feedrail::formats::Parquet::open(files)?;
        let table = if shuffles { table.shuffle() } else { table };
        measure(
            began,
            table.repeat().tensors(ROWS, columns())?.map(rows),
            batches,
        )
    }
    #[cfg(not(feature = "parquet"))]
    Err("Parquet needs `--features parquet`".into())
}
