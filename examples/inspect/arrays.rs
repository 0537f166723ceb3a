//! The rows of an array, windows of tokens, or Megatron's documents.

use std::path::Path;

use clap::ValueEnum;
use feedrail::ErrorKind;
use feedrail::formats::{Array, Arrays, Files, Megatron, Number, TokenWidth, Tokens};
use feedrail::prelude::*;
use serde::Serialize;
use serde_json::json;

use crate::common::Result;
use crate::order::Order;
use crate::{Lines, lines};

#[derive(Clone, Copy, ValueEnum)]
pub enum Dtype {
    U8,
    U16,
    U32,
    U64,
    I16,
    I32,
    I64,
}

/// The Megatron index that has this prefix, if there is one.
pub fn index_at(prefix: &Path) -> Option<Files> {
    Files::find(format!("{}.idx", prefix.to_str()?)).ok()
}

/// Whole numbers are shown whole, and the rest as floats.
pub fn rows(files: &Files, name: Option<&str>, order: Order) -> Result<Lines> {
    fn open<T: Number>(files: &Files, name: Option<&str>) -> feedrail::Result<Array<T>> {
        match name {
            Some(name) => Arrays::open(files.clone())?.get(name),
            None => Array::open(files.clone()),
        }
    }
    fn show<T: Number + Serialize>(array: Array<T>, order: Order) -> Lines {
        let rows = order.of_dataset(array);
        lines(rows.map(|row| json!({ "shape": row.shape(), "values": *row })))
    }
    match open::<i64>(files, name) {
        Err(error) if error.kind() == ErrorKind::Config => match open::<f64>(files, name) {
            Err(error) if error.kind() == ErrorKind::Config => {
                Err(format!("{error}\nHere, --array NAME chooses an array").into())
            }
            opened => Ok(show(opened?, order)),
        },
        Ok(array) if array.dtype() == "u64" => Ok(show(open::<u64>(files, name)?, order)),
        opened => Ok(show(opened?, order)),
    }
}

pub fn documents(files: Files, order: Order) -> Result<Lines> {
    let documents = order.of_dataset(Megatron::open(files)?.masked_documents::<u32>()?);
    Ok(lines(documents.map(|document| {
        let mut line = json!({ "shape": [document.tokens().len()], "values": document.tokens() });
        if let Some(mask) = document.loss_mask() {
            line["mask"] = mask.iter().map(|&flag| u8::from(flag)).collect();
        }
        line
    })))
}

pub fn windows(files: Files, dtype: Dtype, window: usize, order: Order) -> Result<Lines> {
    let width = match dtype {
        Dtype::U8 => TokenWidth::U8,
        Dtype::U16 => TokenWidth::U16,
        Dtype::U32 => TokenWidth::U32,
        Dtype::U64 => TokenWidth::U64,
        Dtype::I16 => TokenWidth::I16,
        Dtype::I32 => TokenWidth::I32,
        Dtype::I64 => TokenWidth::I64,
    };
    let tokens = Tokens::open(files, width)?;
    if tokens.is_empty() {
        return Ok(lines(std::iter::empty::<()>().pipeline()));
    }
    let whole = tokens.windows::<u32>(window.min(tokens.len()))?;
    let rest = tokens.len().saturating_sub(whole.len() * window);
    let rest = (rest > 0).then(|| tokens.windows_every(rest, tokens.len() - rest)?.load(1));
    let rest: InMemory<Vec<u32>> = rest.into_iter().collect::<Result<_>>()?;
    Ok(show_ids(whole.concat(rest), order))
}

fn show_ids(runs: impl Dataset<Item = Vec<u32>>, order: Order) -> Lines {
    let runs = order.of_dataset(runs);
    lines(runs.map(|ids| json!({ "shape": [ids.len()], "values": ids })))
}
