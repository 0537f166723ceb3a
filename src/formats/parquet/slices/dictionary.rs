//! A column's dictionary, whose values are cast once and then looked up.

use std::collections::HashMap;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::schema::types::ColumnDescriptor;

use super::values::{Faults, STEP, Stored, widen};
use crate::error::Result;
use crate::formats::parquet::faults::damaged;
use crate::formats::tensors::Cast;

pub(super) enum Dictionary {
    /// The page itself, if its values need no cast.
    Narrow(Bytes),
    Wide(Bytes),
    /// The words, and the entries that have none. Those matter only if a row uses them.
    Cast(Vec<u64>, HashMap<usize, String>),
}

impl Dictionary {
    pub(super) fn new(
        column: &ColumnDescriptor,
        bytes: Bytes,
        count: usize,
        cast: &Cast,
    ) -> Result<Self> {
        let room = count.min(bytes.len());
        let mut stored = match Stored::new(column, bytes, count, Encoding::PLAIN, cast) {
            Stored::Narrow(bytes) => return Ok(Self::Narrow(bytes)),
            Stored::Wide(bytes) => return Ok(Self::Wide(bytes)),
            other => other,
        };
        // The count is not trusted: the dictionary grows only as its values turn up.
        let (mut words, mut faults) = (Vec::with_capacity(room), HashMap::new());
        while words.len() < count {
            let (start, mut misfits) = (words.len(), Faults::new());
            words.resize(count.min(start + STEP), 0);
            stored.read(cast, &mut words[start..], &mut misfits)?;
            faults.extend(
                misfits
                    .into_iter()
                    .map(|(index, cause)| (start + index, cause)),
            );
        }
        Ok(Self::Cast(words, faults))
    }

    pub(super) fn look_up(
        &self,
        indices: &[u32],
        out: &mut [u64],
        faults: &mut Faults,
    ) -> Result<()> {
        match self {
            Self::Narrow(bytes) => look_up(bytes.as_chunks().0, indices, out, widen),
            Self::Wide(bytes) => look_up(bytes.as_chunks().0, indices, out, u64::from_le_bytes),
            Self::Cast(words, misfits) => {
                if !misfits.is_empty() {
                    let fault = |(at, &index): (usize, &u32)| {
                        Some((at, misfits.get(&(index as usize))?.clone()))
                    };
                    faults.extend(indices.iter().enumerate().filter_map(fault));
                }
                look_up(words, indices, out, |word| word)
            }
        }
    }
}

fn look_up<T: Copy>(
    values: &[T],
    indices: &[u32],
    out: &mut [u64],
    word: impl Fn(T) -> u64,
) -> Result<()> {
    let outside = || damaged("an index lies outside its dictionary");
    let ((outs, last_outs), (eights, last)) = (out.as_chunks_mut::<8>(), indices.as_chunks::<8>());
    // Eight at a time, the loop itself costs next to nothing.
    for (outs, eight) in outs.iter_mut().zip(eights) {
        for (out, &index) in outs.iter_mut().zip(eight) {
            *out = word(*values.get(index as usize).ok_or_else(outside)?);
        }
    }
    for (out, &index) in last_outs.iter_mut().zip(last) {
        *out = word(*values.get(index as usize).ok_or_else(outside)?);
    }
    Ok(())
}
