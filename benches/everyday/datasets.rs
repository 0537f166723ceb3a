//! Shuffled epochs of data sets. Opening them is not timed, on either side.

use std::path::Path;
use std::sync::Arc;

use feedrail::formats::{Array, Arrays, Arrow, JsonLines, TokenWidth, Tokens};
use feedrail::prelude::*;
use feedrail::{BatchOf, BoxError, Result};

use crate::readers::{Ids, Text};
use crate::{BATCH, Epoch, count};

fn shuffled<D: Dataset<Item: Collate>>(
    data: D,
    interface: &str,
    len: fn(BatchOf<D>) -> usize,
) -> Option<Epoch> {
    let data = Arc::new(data);
    let loader = Loader::new(data.clone()).batch_size(BATCH);
    let plan = move || data.clone().shuffle();
    Some(match interface {
        "Loader" => Box::new(move || count(loader.pipeline(), len)),
        "batches" => Box::new(move || count(plan().batches(BATCH), len)),
        "chain" => Box::new(move || count(plan().pipeline().batch(BATCH).collate(), len)),
        "rows" => Box::new(move || count(plan().pipeline(), |_| 1)),
        _ => return None,
    })
}

fn start_and_drop(has_stages: bool) -> Result<usize, BoxError> {
    let rows = InMemory::from_iter((0..150).map(|label| ([1.0f32; 4], label)));
    if !has_stages {
        let batches = Loader::new(rows).batch_size(16).pipeline();
        return count(batches.take(1), |(_, labels)| labels.len());
    }
    let doubled = rows
        .shuffle()
        .pipeline()
        .par_map(|(row, label)| (row.map(|x| 2.0 * x), label));
    count(
        doubled.batch(16).collate().prefetch(2).take(1),
        |(_, labels)| labels.len(),
    )
}

pub fn prepare(source: &str, interface: &str, path: &Path) -> Result<Option<Epoch>> {
    let labelled =
        || Array::<f32>::open(path.join("x.npy"))?.zip(Array::<i64>::open(path.join("y.npy"))?);
    Ok(match source {
        "npy" => shuffled(labelled()?, interface, |(_, labels)| labels.len()),
        "npz" | "safetensors" => {
            let arrays = Arrays::open(path)?;
            let rows = arrays.get::<f32>("x")?.zip(arrays.get::<i64>("y")?)?;
            shuffled(rows, interface, |(_, labels)| labels.len())
        }
        "loaded" => shuffled(
            JsonLines::<Text>::open(path)?.loaded(1 << 30)?,
            interface,
            |batch| batch.text.len(),
        ),
        "memory" => {
            let rows = labelled()?
                .pipeline()
                .map(|(row, label)| (std::array::from_fn(|at| row[at]), label[0]));
            let rows: Vec<([f32; 32], i64)> = rows.into_iter().collect::<Result<_>>()?;
            shuffled(InMemory::new(rows), interface, |(_, labels)| labels.len())
        }
        "tokens" => {
            let windows = Tokens::open(path, TokenWidth::U16)?.windows::<i64>(512)?;
            shuffled(windows, interface, |ids| ids.shape()[0])
        }
        "mapped-text" => shuffled(
            Arrow::<Text>::open(path)?.memory_mapped()?,
            interface,
            |batch| batch.text.len(),
        ),
        "mapped-ids" => shuffled(
            Arrow::<Ids>::open(path)?.memory_mapped()?,
            interface,
            |batch| batch.ids.shape()[0],
        ),
        "indexed" => shuffled(
            JsonLines::<Text>::open(path)?.indexed()?,
            interface,
            |batch| batch.text.len(),
        ),
        "start" => {
            let has_stages = interface != "Loader";
            Some(Box::new(move || start_and_drop(has_stages)))
        }
        _ => None,
    })
}
