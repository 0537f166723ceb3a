//! Safetensors: the length of a JSON header, that header, and then the arrays' bytes.

use std::fmt;
use std::io::Read;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

use super::choice::choose;
use crate::error::{Result, unreadable};
use crate::formats::arrays::dtype::Dtype;
use crate::formats::arrays::header::Header;
use crate::formats::arrays::number_file::NumberFile;
use crate::io::{DataFile, Input};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    /// Where the array starts and ends, counted from the end of the header.
    data_offsets: [usize; 2],
}

/// Opens the chosen array. `input` stands at the start of the file.
pub(super) fn open(
    file: &Arc<DataFile>,
    mut input: Input,
    name: Option<&str>,
    max_bytes: usize,
) -> Result<(NumberFile, Header)> {
    let entries = read_entries(&mut input)?;
    let (name, entry) = choose(&entries, name)?;
    let header = Header {
        dtype: dtype(&entry.dtype).ok_or_else(|| {
            let dtype = &entry.dtype;
            unreadable(format!(
                "the array {name:?} holds {dtype}, which is not supported"
            ))
        })?,
        shape: entry.shape.clone(),
        is_fortran: false,
    };
    let ([start, end], bytes) = (entry.data_offsets, header.bytes()?);
    if end.checked_sub(start) != Some(bytes) {
        return Err(unreadable(format!(
            "the array {name:?} takes {bytes} bytes, and its offsets are {start} and {end}"
        )));
    }
    let all = NumberFile::new(file, input, Dtype::BYTE, max_bytes)?;
    check_coverage(&entries, all.bytes)?;
    Ok((all.part(start..end, header.dtype), header))
}

fn read_entries(input: &mut Input) -> Result<Vec<(String, Entry)>> {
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
    let mut json = serde_json::Deserializer::from_slice(&text);
    json.deserialize_map(Entries)
        .and_then(|entries| json.end().map(|()| entries))
        .map_err(|cause| unreadable(format!("the safetensors header is malformed: {cause}")))
}

/// The format has the arrays fill the rest of the file, with no gap or overlap.
fn check_coverage(entries: &[(String, Entry)], found: usize) -> Result<()> {
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|(_, entry)| entry.data_offsets);
    let mut covered = 0;
    for (name, entry) in entries {
        let [start, end] = entry.data_offsets;
        if start != covered || end < start {
            return Err(unreadable(format!(
                "the array {name:?} has the offsets {start} and {end}, and should start at {covered}"
            )));
        }
        covered = end;
    }
    if found != covered {
        let verdict = if found < covered {
            "is cut short"
        } else {
            "is too long"
        };
        return Err(unreadable(format!(
            "the file {verdict}: its arrays take {covered} bytes, and it has {found}"
        )));
    }
    Ok(())
}

fn dtype(name: &str) -> Option<Dtype> {
    match name {
        "BOOL" => Some(Dtype::BYTE),
        "BF16" => Some(Dtype::little(b'b', 2)),
        _ => {
            let (kind, bits) = name.split_at_checked(1)?;
            let bits = bits.parse::<usize>().ok().filter(|bits| bits % 8 == 0)?;
            Dtype::new(kind.as_bytes()[0].to_ascii_lowercase(), bits / 8, false)
        }
    }
}

/// Reads the header's entries in their order, and passes over its metadata.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, Entry)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of arrays")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            if name == "__metadata__" {
                map.next_value::<IgnoredAny>()?;
            } else {
                entries.push((name, map.next_value()?));
            }
        }
        Ok(entries)
    }
}
