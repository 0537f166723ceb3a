//! Shuffled epochs of documents in memory. Reading them is not timed, on either side.

use std::path::Path;
use std::sync::Arc;

use feedrail::formats::Array;
use feedrail::prelude::*;
use feedrail::{BatchedDataset, Padded, Result};

use crate::{Epoch, count};

const BUDGET: usize = 16_384;

fn documents(path: &Path) -> Result<Vec<Vec<u32>>> {
    let all = |name| -> Result<Vec<u32>> {
        let parts = Array::<u32>::open(path.join(name))?
            .in_order()
            .batches(1 << 16);
        let parts = parts.map(Tensor::into_vec).into_iter();
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    };
    let (ids, lengths) = (all("ids.npy")?, all("lengths.npy")?);
    let mut rest = &ids[..];
    let document = |&len: &u32| Vec::from(rest.split_off(..len as usize).unwrap_or_default());
    Ok(lengths.iter().map(document).collect())
}

pub fn prepare(source: &str, path: &Path) -> Result<Option<Epoch>> {
    Ok(Some(match source {
        "budgeted" => {
            let documents = documents(path)?;
            let lengths = Vec::from_iter(documents.iter().map(Vec::len));
            let rows = InMemory::from_iter(documents.into_iter().map(|ids| Padded::new(ids, 0)));
            let batches = Arc::new(BatchedDataset::by_tokens(rows, lengths, BUDGET)?);
            Box::new(move || {
                let batches = batches.clone().shuffle().pipeline().collate();
                count(batches, |(ids, _)| ids.shape()[0])
            })
        }
        #[cfg(feature = "tokenize")]
        "masked" => {
            let tokenizer = feedrail::Tokenizer::open(path)?;
            let documents = InMemory::new(documents(path)?);
            Box::new(move || {
                let rows = documents.clone().shuffle().pipeline();
                let batches = rows.mask_tokens(&tokenizer, 0.15).batch(crate::BATCH);
                count(batches.collate(), |(ids, ..)| ids.shape()[0])
            })
        }
        _ => return Ok(None),
    }))
}
