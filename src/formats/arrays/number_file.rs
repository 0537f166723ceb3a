//! The values of one file, with random access.

#![allow(unsafe_code, reason = "mapping a file is unsafe")]

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;

use super::dtype::{Dtype, Number};
use crate::error::{Result, unreadable};
use crate::io::{Backing, DataFile, Input};

#[derive(Clone)]
pub(super) struct NumberFile {
    pub(super) file: Arc<DataFile>,
    pub(super) dtype: Dtype,
    /// The size of the values, in bytes.
    pub(super) bytes: usize,
    access: Access,
}

#[derive(Clone)]
enum Access {
    /// Values are read from the file on demand. They start at this offset.
    Reads(u64),
    /// The values are mapped. Their offset in the file is kept for `unmapped`.
    Mapped(u64, Bytes),
    /// The file is compressed, so its values were unpacked into memory.
    Unpacked(Bytes),
}

impl NumberFile {
    /// Takes everything after the header as the values. `input` must have just read the header.
    pub(super) fn new(
        file: &Arc<DataFile>,
        input: Input,
        dtype: Dtype,
        max_unpacked: usize,
    ) -> Result<Self> {
        let start = input.position();
        let (bytes, access) = if input.is_decoded() {
            let bytes = unpack(input, max_unpacked)?;
            (bytes.len(), Access::Unpacked(bytes))
        } else {
            // Some file systems cannot map, and a process may hold only so many maps.
            let mapped = map(file)?.map(|map| Access::Mapped(start, map.slice(start as usize..)));
            (
                (file.size - start) as usize,
                mapped.unwrap_or(Access::Reads(start)),
            )
        };
        Ok(Self {
            file: file.clone(),
            dtype,
            bytes,
            access,
        })
    }

    pub(super) fn unmapped(&self) -> Self {
        match self.access {
            Access::Mapped(start, _) => Self {
                access: Access::Reads(start),
                ..self.clone()
            },
            _ => self.clone(),
        }
    }

    pub(super) fn is_unpacked(&self) -> bool {
        matches!(self.access, Access::Unpacked(_))
    }

    pub(super) fn len(&self) -> usize {
        self.bytes / self.dtype.size
    }

    /// Fills `out` with the values from `first` on.
    #[inline]
    pub(super) fn read<T: Number>(&self, first: usize, out: &mut [T]) -> Result<()> {
        let (from, to) = (
            first * self.dtype.size,
            (first + out.len()) * self.dtype.size,
        );
        let converted = match &self.access {
            Access::Mapped(_, bytes) | Access::Unpacked(bytes) => {
                self.dtype.convert(&bytes[from..to], out)
            }
            Access::Reads(start) => {
                let range = start + from as u64..start + to as u64;
                self.dtype
                    .convert(&self.file.read_ranges(&[range])?[0], out)
            }
        };
        converted.map_err(|error| self.file.annotate(error))
    }
}

fn map(file: &DataFile) -> Result<Option<Bytes>> {
    if !matches!(file.backing, Backing::Local) {
        return Ok(None);
    }
    let handle = file.open_local()?;
    // SAFETY: the readers' docs require that a mapped file does not change, and offer `unmapped`.
    let map = unsafe {
        memmap2::MmapOptions::new()
            .len(file.size as usize)
            .map(&handle)
    };
    Ok(map.ok().map(Bytes::from_owner))
}

fn unpack(mut input: Input, limit: usize) -> Result<Bytes> {
    let mut bytes = Vec::new();
    let read = (&mut input)
        .take((limit as u64).saturating_add(1))
        .read_to_end(&mut bytes);
    if read.map_err(|cause| input.explain(cause))? > limit {
        return Err(too_large(limit));
    }
    bytes.shrink_to_fit();
    Ok(bytes.into())
}

pub(super) fn too_large(limit: usize) -> crate::Error {
    unreadable(format!(
        "it unpacks to over {limit} bytes; unpack it on disk, or use `open_within`"
    ))
}

/// The part that holds `index`, and the index in it, given where each part ends.
#[inline]
pub(super) fn locate(ends: &[usize], index: usize) -> (usize, usize) {
    let part = ends.partition_point(|&end| end <= index);
    (
        part,
        index - part.checked_sub(1).map_or(0, |before| ends[before]),
    )
}
