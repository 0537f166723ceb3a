//! Plain Rust loops that make the same items from the same file.
//!
//! These loops keep no order and no position, and use no serde. Where they are behind the peer too,
//! feedrail's stages are not the cause.

use std::any::Any;
use std::fs::File;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_ipc::reader::FileReader;
use feedrail::formats::Array;
use feedrail::prelude::*;
use feedrail::{BoxError, Rng};
use memmap2::Mmap;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rayon::prelude::*;

use crate::{BATCH, Epoch};

pub const ON_ALL_CORES: &str = "bare loop";
pub const ALONE: &str = "bare loop, one thread";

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

type Batch = Box<dyn Any + Send>;
type Hand<'a> = dyn FnMut(usize, Batch) + 'a;

/// Makes a `String` or a `Vec` of each of these rows of the first column, a batch at a time.
fn own(table: &RecordBatch, rows: &[usize], hand: &mut Hand<'_>) {
    for rows in rows.chunks(BATCH) {
        let (column, each) = (table.column(0), rows.iter());
        if let Some(texts) = column.as_string_opt::<i32>() {
            let texts = Vec::from_iter(each.map(|&row| texts.value(row).to_owned()));
            hand(rows.len(), Box::new(texts));
        } else {
            let lists = column.as_list::<i32>();
            let (ends, values) = (
                lists.offsets(),
                lists.values().as_primitive::<Float32Type>(),
            );
            let list = |&row: &usize| &values.values()[ends[row] as usize..ends[row + 1] as usize];
            hand(
                rows.len(),
                Box::new(Vec::from_iter(each.map(|row| list(row).to_vec()))),
            );
        }
    }
}

fn own_all(table: &RecordBatch, hand: &mut Hand<'_>) {
    own(table, &Vec::from_iter(0..table.num_rows()), hand);
}

/// Has `read` make the batches of one share out of some, on a thread for each core or on this one. A
/// trainer drops its batches, and so they come to this thread either way.
fn shares(
    is_alone: bool,
    read: impl Fn(usize, usize, &mut Hand<'_>) -> Result<(), BoxError> + Sync + 'static,
) -> Epoch {
    Box::new(move || {
        let (mut rows, cores) = (0, rayon::current_num_threads());
        if is_alone {
            read(0, 1, &mut |len, batch| rows += black_box((len, batch)).0)?;
            return Ok(rows);
        }
        let (sender, batches) = mpsc::sync_channel(4 * cores);
        rayon::in_place_scope(|scope| {
            for (share, sender) in std::iter::repeat_n(sender, cores).enumerate() {
                let read = &read;
                scope.spawn(move |_| {
                    let outcome = read(share, cores, &mut |len, batch| {
                        drop(sender.send(Ok((len, batch))))
                    });
                    if let Err(error) = outcome {
                        drop(sender.send(Err(error)));
                    }
                });
            }
            batches.into_iter().map(|batch| Ok(batch?.0)).sum()
        })
    })
}

/// Like its peer, this has the table in memory beforehand.
fn shuffled_texts(path: &Path, is_alone: bool) -> Result<Epoch, BoxError> {
    let reader = FileReader::try_new(File::open(path)?, None)?;
    let (schema, batches) = (reader.schema(), reader.collect::<Result<Vec<_>, _>>()?);
    let table = arrow_select::concat::concat_batches(&schema, &batches)?;
    let order = shuffled(table.num_rows());
    Ok(shares(is_alone, move |share, shares, hand| {
        let batches = order.chunks(BATCH).skip(share).step_by(shares);
        batches.for_each(|rows| own(&table, rows, hand));
        Ok(())
    }))
}

fn arrow_rows(path: PathBuf, is_alone: bool) -> Epoch {
    shares(is_alone, move |share, shares, hand| {
        let mut reader = FileReader::try_new(File::open(&path)?, None)?;
        for index in (share..reader.num_batches()).step_by(shares) {
            reader.set_index(index)?;
            own_all(&reader.next().ok_or("a batch is missing")??, hand);
        }
        Ok(())
    })
}

fn parquet_rows(path: PathBuf, is_alone: bool) -> Epoch {
    shares(is_alone, move |share, shares, hand| {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&path)?)?;
        let groups = (share..reader.metadata().num_row_groups()).step_by(shares);
        for batch in (reader
            .with_row_groups(groups.collect())
            .with_batch_size(BATCH))
        .build()?
        {
            own_all(&batch?, hand);
        }
        Ok(())
    })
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

pub fn prepare(source: &str, is_alone: bool, path: &Path) -> Result<Option<Epoch>, BoxError> {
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
        "mapped-text" => shuffled_texts(path, is_alone)?,
        "arrow-text" => arrow_rows(path.into(), is_alone),
        "parquet-text" | "parquet-lists" => parquet_rows(path.into(), is_alone),
        "start" => hand_round(),
        _ => return Ok(None),
    }))
}
