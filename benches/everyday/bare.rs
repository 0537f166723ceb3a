//! The least that a Rust program does to make the same items from the same file, on all cores.
//!
//! These loops keep no order and no position, and drop each batch on the thread that made it. Where
//! one of them is behind the peer too, the limit is the machine's or a library's.

use std::fs::File;
use std::hint::black_box;
use std::path::Path;
use std::sync::mpsc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_ipc::reader::FileReader;
use feedrail::formats::Array;
use feedrail::prelude::*;
use feedrail::{BoxError, Rng};
use memmap2::Mmap;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use rayon::prelude::*;

use crate::{BATCH, Epoch};

pub const NAME: &str = "bare loop";

fn shuffled(rows: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..rows);
    Rng::new(0).shuffle(&mut order);
    order
}

/// Gathers shuffled rows of `width` values from the end of a mapped file, into one buffer a thread.
fn gather<S: bytemuck::Pod + Sync, T: From<S> + Default + Clone>(
    path: &Path,
    rows: usize,
    width: usize,
) -> Result<Epoch, BoxError> {
    #[allow(unsafe_code, reason = "mapping a file is unsafe")]
    // SAFETY: nothing writes to the benchmark's files while it runs.
    let map = unsafe { Mmap::map(&File::open(path)?)? };
    Ok(Box::new(move || {
        let values: &[S] = bytemuck::cast_slice(&map[map.len() - rows * width * size_of::<S>()..]);
        let fill = |out: &mut Vec<T>, batch: &[usize]| {
            for (out, row) in out.chunks_exact_mut(width).zip(batch) {
                let pairs = out.iter_mut().zip(&values[row * width..][..width]);
                pairs.for_each(|(out, &value)| *out = value.into());
            }
            black_box(out);
        };
        let (order, buffer) = (shuffled(rows), || vec![T::default(); BATCH * width]);
        let share = rows.div_ceil(rayon::current_num_threads());
        order.par_chunks(share).for_each(|share| {
            let mut out = buffer();
            share.chunks(BATCH).for_each(|batch| fill(&mut out, batch));
        });
        Ok(rows)
    }))
}

/// Makes a `String` or a `Vec` of each of these rows of the first column, a batch at a time.
fn own(table: &RecordBatch, rows: &[usize]) -> usize {
    for rows in rows.chunks(BATCH) {
        let (column, rows) = (table.column(0), rows.iter());
        if let Some(texts) = column.as_string_opt::<i32>() {
            black_box(Vec::from_iter(rows.map(|&row| texts.value(row).to_owned())));
        } else {
            let lists = column.as_list::<i32>();
            let (ends, values) = (
                lists.offsets(),
                lists.values().as_primitive::<Float32Type>(),
            );
            let list = |&row: &usize| &values.values()[ends[row] as usize..ends[row + 1] as usize];
            black_box(Vec::from_iter(rows.map(|row| list(row).to_vec())));
        }
    }
    rows.len()
}

fn own_all(table: &RecordBatch) -> usize {
    own(table, &Vec::from_iter(0..table.num_rows()))
}

/// Like its peer, this has the table in memory beforehand.
fn shuffled_texts(path: &Path) -> Result<Epoch, BoxError> {
    let reader = FileReader::try_new(File::open(path)?, None)?;
    let (schema, batches) = (reader.schema(), reader.collect::<Result<Vec<_>, _>>()?);
    let table = arrow_select::concat::concat_batches(&schema, &batches)?;
    Ok(Box::new(move || {
        let order = shuffled(table.num_rows());
        Ok(order.par_chunks(BATCH).map(|rows| own(&table, rows)).sum())
    }))
}

fn arrow_rows(path: &Path) -> Result<usize, BoxError> {
    let threads = rayon::current_num_threads();
    let share = |first| {
        let (mut reader, mut rows) = (FileReader::try_new(File::open(path)?, None)?, 0);
        for index in (first..reader.num_batches()).step_by(threads) {
            reader.set_index(index)?;
            rows += own_all(&reader.next().ok_or("a batch is missing")??);
        }
        Ok(rows)
    };
    (0..threads).into_par_iter().map(share).sum()
}

fn parquet_rows(path: &Path) -> Result<usize, BoxError> {
    let footer = ArrowReaderMetadata::load(&File::open(path)?, Default::default())?;
    let group = |index| {
        let file = File::open(path)?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer.clone());
        let batches = (reader.with_row_groups(vec![index]).with_batch_size(BATCH)).build()?;
        (batches.map(|batch| Ok(own_all(&batch?)))).sum::<Result<usize, BoxError>>()
    };
    let groups = 0..footer.metadata().num_row_groups();
    groups.into_par_iter().map(group).sum()
}

/// Wakes three sleeping threads one after another, as the first batch of `par_map` and `prefetch`
/// must, and is woken by the last.
fn hand_round() -> Epoch {
    let (first, mut last) = mpsc::channel();
    for _ in 0..3 {
        let (sender, receiver) = mpsc::channel();
        let before = std::mem::replace(&mut last, receiver);
        std::thread::spawn(move || before.iter().try_for_each(|rows| sender.send(rows)));
    }
    Box::new(move || {
        first.send(16)?;
        Ok(last.recv()?)
    })
}

pub fn prepare(source: &str, path: &Path) -> Result<Option<Epoch>, BoxError> {
    let owned = path.to_owned();
    Ok(Some(match source {
        "npy" => {
            let path = path.join("x.npy");
            let array = Array::<f32>::open(&path)?;
            let (rows, width) = (array.len(), array.load(0)?.len());
            match path.metadata()?.len() as usize / (rows * width) {
                1 => gather::<u8, f32>(&path, rows, width)?,
                _ => gather::<f32, f32>(&path, rows, width)?,
            }
        }
        "tokens" => gather::<u16, i64>(path, path.metadata()?.len() as usize / 1024, 512)?,
        "mapped-text" => shuffled_texts(path)?,
        "arrow-text" => Box::new(move || arrow_rows(&owned)),
        "parquet-text" | "parquet-lists" => Box::new(move || parquet_rows(&owned)),
        "start" => hand_round(),
        _ => return Ok(None),
    }))
}
