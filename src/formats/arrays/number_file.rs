//! The values of one file, with random access.

use std::cmp::Reverse;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;

use super::dtype::{Dtype, Number};
use super::mapping;
use crate::error::{Result, unreadable};
use crate::io::{DataFile, Input};
use crate::tensor::prefetch::prefetch_all;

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
    /// The values are in memory, as those of a compressed file always are.
    Unpacked(Bytes),
}

impl NumberFile {
    /// Takes everything after the header as the values. `input` must have just read the header.
    /// A plain file is not mapped until `map_largest`.
    pub(super) fn new(
        file: &Arc<DataFile>,
        mut input: Input,
        dtype: Dtype,
        max_unpacked: usize,
    ) -> Result<Self> {
        let start = input.position();
        let (bytes, access) = if input.is_decoded() {
            let bytes = unpack(input, max_unpacked)?;
            (bytes.len(), Access::Unpacked(bytes))
        } else {
            // A failed look at the header must not pass for a file that has none.
            input.check_deferred()?;
            ((file.size - start) as usize, Access::Reads(start))
        };
        Ok(Self {
            file: file.clone(),
            dtype,
            bytes,
            access,
        })
    }

    /// Maps as many of a data set's plain local files as it may, the largest first.
    pub(super) fn map_largest<'a>(files: impl Iterator<Item = &'a mut Self>) -> Result<()> {
        let files = files.filter_map(|numbers| match numbers.access {
            Access::Reads(start) if numbers.file.is_local() => Some((start, numbers)),
            _ => None,
        });
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(_, numbers)| Reverse(numbers.bytes));
        for (start, numbers) in files.into_iter().take(mapping::allowance()) {
            if let Some(map) = mapping::map(&numbers.file)? {
                numbers.access = Access::Mapped(start, map.slice(start as usize..));
            }
        }
        Ok(())
    }

    /// Returns a copy with all the values in memory, if this file is read on demand and loading it
    /// costs less than `reads` small reads.
    pub(super) fn loaded_for(&self, reads: usize) -> Result<Option<Self>> {
        const BYTES_PER_READ: usize = 16 << 10;
        const MAX_LOADED_BYTES: usize = 64 << 20;
        let most = reads.saturating_mul(BYTES_PER_READ).min(MAX_LOADED_BYTES);
        match self.access {
            Access::Reads(start) if self.bytes <= most => {
                let values = start..self.file.size;
                let access = Access::Unpacked(self.file.read_ranges(&[values])?.remove(0));
                Ok(Some(Self {
                    access,
                    ..self.clone()
                }))
            }
            _ => Ok(None),
        }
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

    /// Starts loading the values from `first` on, if they are in memory. It asks only for the first
    /// of them, as the processor then follows by itself.
    #[inline]
    pub(super) fn prefetch(&self, first: usize) {
        if let Access::Mapped(_, bytes) | Access::Unpacked(bytes) = &self.access {
            let bytes = &bytes[first * self.dtype.size..];
            prefetch_all(&bytes[..bytes.len().min(768)]);
        }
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
pub(in crate::formats) fn locate(ends: &[usize], index: usize) -> (usize, usize) {
    let part = ends.partition_point(|&end| end <= index);
    (
        part,
        index - part.checked_sub(1).map_or(0, |before| ends[before]),
    )
}
