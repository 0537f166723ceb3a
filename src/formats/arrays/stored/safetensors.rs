//! Safetensors: the length of a JSON header, that header, and then the arrays' bytes.

use std::cmp::Ordering;
use std::io::Read;
use std::sync::Arc;

use safetensors::tensor::{Dtype as Stored, Metadata};

use super::choice::choose;
use crate::error::{Result, unreadable};
use crate::formats::arrays::dtype::Dtype;
use crate::formats::arrays::header::Header;
use crate::formats::arrays::number_file::NumberFile;
use crate::io::{DataFile, Input};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// Opens the chosen array. `input` stands at the start of the file.
pub(super) fn open(
    file: &Arc<DataFile>,
    mut input: Input,
    name: Option<&str>,
    max_bytes: usize,
) -> Result<(NumberFile, Header)> {
    let metadata = read_metadata(&mut input)?;
    let mut arrays = Vec::from_iter(metadata.tensors());
    arrays.sort_by(|a, b| a.0.cmp(&b.0));
    let (name, array) = choose(&arrays, name)?;
    let header = Header {
        dtype: dtype(array.dtype).ok_or_else(|| {
            let dtype = array.dtype;
            unreadable(format!(
                "the array {name:?} holds {dtype}, which is not supported"
            ))
        })?,
        shape: array.shape.clone(),
        is_fortran: false,
    };
    // The crate lets a shape overflow after a length of zero.
    header.bytes()?;
    let all = NumberFile::new(file, input, Dtype::BYTE, max_bytes)?;
    let ((start, end), found, bytes) = (array.data_offsets, all.bytes, metadata.data_len());
    let verdict = match found.cmp(&bytes) {
        Ordering::Equal => return Ok((all.part(start..end, header.dtype), header)),
        Ordering::Less => "is cut short",
        Ordering::Greater => "is too long",
    };
    Err(unreadable(format!(
        "the file {verdict}: its arrays take {bytes} bytes, and it has {found}"
    )))
}

pub(super) fn names(mut input: Input) -> Result<Vec<String>> {
    Ok(read_metadata(&mut input)?.tensors().into_keys().collect())
}

/// The crate's own `read_metadata` needs the whole file in memory, which a remote one is not. So the
/// header is fetched here, and the crate parses it and checks its shapes and offsets.
fn read_metadata(input: &mut Input) -> Result<Metadata> {
    let mut len = [0; 8];
    let read = input.read_exact(&mut len);
    read.map_err(|cause| input.explain(cause))?;
    let len = u64::from_le_bytes(len);
    if len > MAX_HEADER_BYTES {
        return Err(unreadable(format!(
            "the safetensors header claims {len} bytes, over the limit of 100 MB"
        )));
    }
    // The text grows only as bytes arrive, whatever length was claimed.
    let mut text = Vec::new();
    let read = input.take(len).read_to_end(&mut text);
    read.map_err(|cause| input.explain(cause))?;
    if (text.len() as u64) < len {
        return Err(unreadable("the file is cut short in its header"));
    }
    serde_json::from_slice(&text)
        .map_err(|cause| unreadable(format!("the safetensors header is malformed: {cause}")))
}

fn dtype(stored: Stored) -> Option<Dtype> {
    let kind = match stored {
        Stored::BOOL | Stored::U8 | Stored::U16 | Stored::U32 | Stored::U64 => b'u',
        Stored::I8 | Stored::I16 | Stored::I32 | Stored::I64 => b'i',
        Stored::F16 | Stored::F32 | Stored::F64 => b'f',
        Stored::BF16 => b'b',
        _ => return None,
    };
    Some(Dtype::little(kind, stored.bitsize() / 8))
}
