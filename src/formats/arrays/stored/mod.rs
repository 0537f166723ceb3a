//! Finds an array in a file, whichever way it is stored.

mod choice;
mod npz;
mod safetensors;

use std::sync::Arc;

use super::dtype::Number;
use super::header::Header;
use super::number_file::{NumberFile, too_large};
use crate::error::{Error, Result};
use crate::formats::detect::open_binary;
use crate::formats::{FileFormat, magic};
use crate::io::{DataFile, Input};

/// The formats whose arrays have names.
pub(in crate::formats) const CONTAINERS: &[FileFormat] =
    &[FileFormat::Safetensors, FileFormat::Npz];

#[derive(Clone, Copy, Debug)]
pub(super) struct Options {
    /// The most that one compressed array or file may unpack to.
    pub(super) max_bytes: usize,
    /// Whether an array that need not be unpacked is read through for its checksum.
    pub(super) verifies: bool,
}

impl Options {
    pub(super) fn within(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            verifies: true,
        }
    }
}

/// How a file holds its arrays. An input stands at the start of the file.
enum Container {
    Npz,
    Safetensors(Input),
    /// It is one array with no name.
    None(Input),
}

impl Container {
    fn of(file: &Arc<DataFile>) -> Result<Self> {
        let is_zip = |input: &mut Input| matches!(input.peek(4), b"PK\x03\x04" | b"PK\x05\x06");
        let mut input = match open_binary(file, file.stream(true), true) {
            Ok(input) => input,
            Err(refusal) => {
                let mut raw = Input::raw(file.stream(true));
                is_zip(&mut raw).then_some(raw).ok_or(refusal)?
            }
        };
        if is_zip(&mut input) && !input.is_decoded() {
            return Ok(Self::Npz);
        }
        let head = input.peek(magic::HEAD);
        let is_named_so = FileFormat::of_name(&file.path) == Some(FileFormat::Safetensors);
        match magic::is_safetensors(head) || (is_named_so && !head.starts_with(magic::NPY)) {
            true => Ok(Self::Safetensors(input)),
            false => Ok(Self::None(input)),
        }
    }
}

pub(super) fn names(file: &Arc<DataFile>) -> Result<Vec<String>> {
    match Container::of(file)? {
        Container::Npz => npz::names(file),
        Container::Safetensors(input) => safetensors::names(input),
        Container::None(_) => Ok(Vec::new()),
    }
}

/// Opens the array called `name`, or else the only one, which must be readable as `T`.
pub(super) fn open<T: Number>(
    file: &Arc<DataFile>,
    name: Option<&str>,
    Options {
        max_bytes,
        verifies,
    }: Options,
) -> Result<(NumberFile, Header)> {
    let mut input = match Container::of(file)? {
        Container::Npz => {
            let (mut input, len) = npz::open(file, name, verifies)?;
            let start = input.position();
            let header = read_header::<T>(&mut input, max_bytes)?;
            header.check_bytes(len.saturating_sub(input.position() - start))?;
            let rest = NumberFile::new(file, input, header.dtype, max_bytes)?;
            // An array in a stored member is followed by the rest of the archive.
            let bytes = rest.bytes.min(header.bytes()?);
            header.check_bytes(bytes as u64)?;
            return Ok((rest.part(0..bytes, header.dtype), header));
        }
        Container::Safetensors(input) => {
            let (values, header) = safetensors::open(file, input, name, max_bytes)?;
            header.dtype.check_readable_as::<T>()?;
            return Ok((values, header));
        }
        Container::None(input) => input,
    };
    let header = read_header::<T>(&mut input, max_bytes)?;
    if let Some(name) = name {
        return Err(Error::config(format!(
            "its one array has no name, and so is not {name:?}; use `Array::open`"
        )));
    }
    let values = NumberFile::new(file, input, header.dtype, max_bytes)?;
    header.check_bytes(values.bytes as u64)?;
    Ok((values, header))
}

/// Reads a header, and refuses its array before anything is unpacked.
fn read_header<T: Number>(input: &mut Input, max_bytes: usize) -> Result<Header> {
    let header = Header::read(input)?;
    header.dtype.check_readable_as::<T>()?;
    if header.bytes()? > max_bytes && input.is_decoded() {
        return Err(too_large(max_bytes));
    }
    Ok(header)
}
