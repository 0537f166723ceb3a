//! The rows of arrays, windows of tokens and Megatron's documents, as records.

use std::path::PathBuf;

use feedrail::formats::{Array, Arrays, FileFormat, Files, Megatron, Number, TokenWidth, Tokens};
use feedrail::prelude::*;
use feedrail::{BoxError, ErrorKind, Result};

use crate::failure::wrong_call;
use crate::value::Value;

/// The field that has a record's numbers, unless their array has a name.
pub const VALUES: &str = "values";

pub type AnyDataset = Box<dyn Dataset<Item = Value>>;

/// An array, whose rows are flat lists. Whole numbers are read whole, and the rest as floats.
pub struct AnyArray {
    pub name: Option<String>,
    pub dtype: String,
    /// The number of rows, and then the shape of each.
    pub shape: Vec<usize>,
    rows: AnyDataset,
}

impl AnyArray {
    /// Opens the array called `name`, or else all that the files have.
    pub fn all(files: &Files, format: FileFormat, name: Option<&str>) -> Result<Vec<Self>> {
        let names = match name {
            Some(name) => vec![name.to_owned()],
            None if format == FileFormat::Array => Vec::new(),
            None => Arrays::open(files.clone())?.names()?,
        };
        match names.is_empty() {
            true => Ok(vec![Self::open(files, None)?]),
            false => (names.iter().map(|name| Self::open(files, Some(name)))).collect(),
        }
    }

    fn open(files: &Files, name: Option<&str>) -> Result<Self> {
        match Self::open_as::<i64>(files, name) {
            Err(error) if error.kind() == ErrorKind::Config => Self::open_as::<f64>(files, name),
            Ok(array) if array.dtype == "u64" => Self::open_as::<u64>(files, name),
            opened => opened,
        }
    }

    fn open_as<T: Number + Into<Value>>(files: &Files, name: Option<&str>) -> Result<Self> {
        let array: Array<T> = match name {
            Some(name) => Arrays::open(files.clone())?.get(name)?,
            None => Array::open(files.clone())?,
        };
        Ok(Self {
            name: name.map(str::to_owned),
            dtype: array.dtype(),
            shape: array.shape().into(),
            rows: Box::new(array.map(|row| row.iter().copied().collect())),
        })
    }

    pub fn field(&self) -> &str {
        self.name.as_deref().unwrap_or(VALUES)
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }
}

/// Arrays side by side, with a field for each.
pub struct Columns(pub std::sync::Arc<[AnyArray]>);

impl Columns {
    /// Fails unless all the arrays have the same number of rows.
    pub fn check(&self) -> Result<()> {
        match self.0.iter().all(|array| array.rows() == self.len()) {
            true => Ok(()),
            false => Err(choose_one(&self.0)),
        }
    }
}

pub fn choose_one(arrays: &[AnyArray]) -> feedrail::Error {
    let names = Vec::from_iter(arrays.iter().map(|array| format!("{:?}", array.field())));
    let names = crate::words::listed(names);
    wrong_call(format!(
        "the data has the arrays {names}; choose one with --array NAME"
    ))
}

impl Dataset for Columns {
    type Item = Value;

    fn len(&self) -> usize {
        self.0[0].rows()
    }

    fn load(&self, index: usize) -> Result<Value, BoxError> {
        let field = |array: &AnyArray| {
            let value = match array.rows.load(index)? {
                Value::List(mut only) if array.shape.len() == 1 => only.pop().unwrap_or_default(),
                row => row,
            };
            feedrail::ok((array.field().to_owned(), value))
        };
        self.0
            .iter()
            .map(field)
            .collect::<Result<_, _>>()
            .map(Value::Record)
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.0[0].rows.path(index)
    }
}

pub fn documents(files: &Files) -> Result<AnyDataset> {
    let documents = Megatron::open(files.clone())?.masked_documents::<u32>()?;
    Ok(Box::new(documents.map(|document| {
        let flags = |mask: &[bool]| mask.iter().map(|&flag| u32::from(flag)).collect();
        let mask = document.loss_mask().map(|mask| ("mask", flags(mask)));
        let ids = (VALUES, document.tokens().iter().copied().collect());
        Value::record(mask.into_iter().chain([ids]))
    })))
}

/// Windows of `len` tokens, and then the rest.
pub fn windows(files: &Files, width: TokenWidth, len: usize) -> Result<AnyDataset> {
    let tokens = Tokens::open(files.clone(), width)?;
    if tokens.is_empty() {
        return Ok(Box::new(InMemory::new(Vec::new())));
    }
    let record = |ids: Vec<u32>| Value::record([(VALUES, Value::from_iter(ids))]);
    let whole = tokens.windows::<u32>(len.min(tokens.len()))?;
    Ok(match tokens.len().saturating_sub(whole.len() * len) {
        0 => Box::new(whole.map(record)),
        rest => {
            let last = tokens
                .windows_every::<u32>(rest, tokens.len() - rest)?
                .subset([1])?;
            Box::new(whole.concat(last).map(record))
        }
    })
}
