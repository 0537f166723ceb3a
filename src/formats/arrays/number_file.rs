//! The values of one file, with random access.

use std::cmp::Reverse;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice_mut, pod_read_unaligned};
use bytes::Bytes;

use super::dtype::{Dtype, Number};
use super::mapping::{self, Mapping};
use crate::dataset::Loading;
use crate::error::{Error, FilePlace, Result, unreadable};
use crate::io::{DataFile, Input};
use crate::tensor::prefetch::{fetching, prefetch_all};

#[derive(Clone)]
pub(super) struct NumberFile {
    pub(super) file: Arc<DataFile>,
    pub(super) dtype: Dtype,
    /// The size of the values, in bytes.
    pub(super) bytes: usize,
    /// The offset of the first value, after any unpacking.
    start: u64,
    access: Access,
}

#[derive(Clone)]
enum Access {
    /// Values are read from the file on demand.
    Reads,
    /// The whole file is mapped.
    Mapped(Arc<Mapping>),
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
            ((file.size - start) as usize, Access::Reads)
        };
        Ok(Self {
            file: file.clone(),
            dtype,
            bytes,
            start,
            access,
        })
    }

    /// Takes all of a plain file as the values, and reads nothing.
    pub(super) fn whole(file: &Arc<DataFile>, dtype: Dtype) -> Self {
        Self {
            file: file.clone(),
            dtype,
            bytes: file.size as usize,
            start: 0,
            access: Access::Reads,
        }
    }

    /// Takes a range of these bytes, which must lie within them, as values of another type.
    pub(super) fn part(&self, range: Range<usize>, dtype: Dtype) -> Self {
        Self {
            file: self.file.clone(),
            dtype,
            bytes: range.len(),
            start: self.start + range.start as u64,
            access: match &self.access {
                Access::Reads => Access::Reads,
                Access::Mapped(mapping) => Access::Mapped(mapping.clone()),
                Access::Unpacked(bytes) => Access::Unpacked(bytes.slice(range)),
            },
        }
    }

    /// Maps as many of a data set's plain local files as it may, the largest first.
    pub(super) fn map_largest<'a>(files: impl Iterator<Item = &'a mut Self>) -> Result<()> {
        let is_mappable = |numbers: &&mut Self| {
            matches!(numbers.access, Access::Reads) && numbers.file.is_local()
        };
        let mut files = Vec::from_iter(files.filter(is_mappable));
        files.sort_by_key(|numbers| Reverse(numbers.bytes));
        for numbers in files.into_iter().take(mapping::allowance()) {
            if let Some(mapping) = Mapping::of(&numbers.file)? {
                numbers.access = Access::Mapped(mapping);
            }
        }
        Ok(())
    }

    /// Downloads as many of a data set's remote indices as fit in 256 MiB. The rest are read entry by
    /// entry.
    pub(super) fn download_indices<'a>(files: impl Iterator<Item = &'a mut Self>) -> Result<()> {
        let mut spare = 256 << 20;
        for index in files {
            if !index.file.is_local() && index.bytes <= spare {
                spare -= index.bytes;
                *index = index.loaded()?;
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
        let is_worth_it = matches!(self.access, Access::Reads) && self.bytes <= most;
        is_worth_it.then(|| self.loaded()).transpose()
    }

    /// Returns a copy with all the values in memory.
    pub(super) fn loaded(&self) -> Result<Self> {
        let bytes = self.read_range(0..self.bytes)?;
        Ok(Self {
            access: Access::Unpacked(bytes),
            ..self.clone()
        })
    }

    pub(super) fn unmapped(&self) -> Self {
        match self.access {
            Access::Mapped(_) => Self {
                access: Access::Reads,
                ..self.clone()
            },
            _ => self.clone(),
        }
    }

    /// Names the file in `error`, and the offset of the value at `index`.
    pub(super) fn annotate(&self, index: usize, error: Error) -> Error {
        let place = FilePlace {
            offset: Some(self.start + (index * self.dtype.size) as u64),
            ..FilePlace::default()
        };
        self.file.annotate(error.at(place.into()))
    }

    pub(super) fn read_range(&self, range: Range<usize>) -> Result<Bytes> {
        self.read_ranges([range]).map(|[bytes]| bytes)
    }

    /// Reads ranges of the values' bytes. Remote ones are fetched at the same time.
    pub(super) fn read_ranges<const N: usize>(
        &self,
        ranges: [Range<usize>; N],
    ) -> Result<[Bytes; N]> {
        match &self.access {
            Access::Unpacked(bytes) => return Ok(ranges.map(|range| bytes.slice(range))),
            Access::Mapped(mapping) => {
                return mapping.read(|file| {
                    let values = &file[self.start as usize..];
                    Ok((ranges.clone()).map(|range| Bytes::copy_from_slice(&values[range])))
                });
            }
            Access::Reads => {}
        }
        let ranges =
            ranges.map(|part| self.start + part.start as u64..self.start + part.end as u64);
        // A store refuses an empty range.
        let wanted = Vec::from_iter(ranges.iter().filter(|range| !range.is_empty()).cloned());
        let mut read = self.file.read_ranges(&wanted)?.into_iter();
        Ok(ranges.map(|range| match range.is_empty() {
            true => Bytes::new(),
            false => read.next().unwrap_or_default(),
        }))
    }

    pub(super) fn is_mapped(&self) -> bool {
        matches!(self.access, Access::Mapped(_))
    }

    pub(super) fn is_unpacked(&self) -> bool {
        matches!(self.access, Access::Unpacked(_))
    }

    pub(super) fn len(&self) -> usize {
        self.bytes / self.dtype.size
    }

    /// How a data set of these files is best loaded. Reads that wait are better spread over workers.
    pub(super) fn loading<'a>(mut files: impl Iterator<Item = &'a Self>) -> Loading {
        let sum = |sum: u64, numbers: &Self| {
            let is_read = matches!(numbers.access, Access::Reads) && numbers.bytes > 0;
            (!is_read).then_some(sum + numbers.bytes as u64)
        };
        (files.try_fold(0, sum)).map_or(Loading::Singly, Loading::of_memory)
    }

    /// Starts loading `len` values from `first` on, if they are in memory.
    #[inline]
    pub(super) fn prefetch(&self, first: usize, len: usize) {
        let (from, start) = (first * self.dtype.size, self.start as usize);
        let to = self.bytes.min(from + len * self.dtype.size);
        match &self.access {
            Access::Mapped(mapping) => mapping.prefetch(start + from..start + to),
            Access::Unpacked(bytes) => prefetch_all(&bytes[from..to]),
            Access::Reads => {}
        }
    }

    /// Fills `out` with `rows` of `width` values each. Returns `false` if that needs a read for each,
    /// or if one is bad.
    pub(super) fn gather<T: Number>(&self, rows: &[usize], width: usize, out: &mut [T]) -> bool {
        let size = width * self.dtype.size;
        let mut copy = |values: &[u8]| {
            let row = |row: usize| &values[row * size..][..size];
            let fetch = |&later: &usize| prefetch_all(row(later));
            let mut rows = fetching(rows, size, fetch).zip(out.chunks_exact_mut(width));
            match self.dtype.is_exactly::<T>() {
                true if width == 1 => {
                    rows.for_each(|(&at, out)| out[0] = pod_read_unaligned(row(at)))
                }
                true => rows.for_each(|(&at, out)| cast_slice_mut(out).copy_from_slice(row(at))),
                false => return rows.try_for_each(|(&at, out)| self.dtype.convert(row(at), out)),
            }
            Ok(())
        };
        match &self.access {
            Access::Mapped(mapping) => mapping
                .read(|file| copy(&file[self.start as usize..]))
                .is_ok(),
            Access::Unpacked(bytes) => copy(bytes).is_ok(),
            Access::Reads => false,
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
            Access::Mapped(mapping) => mapping
                .read(|file| (self.dtype).convert(&file[self.start as usize..][from..to], out)),
            Access::Unpacked(bytes) => self.dtype.convert(&bytes[from..to], out),
            Access::Reads => self.dtype.convert(&self.read_range(from..to)?, out),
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

pub(super) fn too_large(limit: usize) -> Error {
    unreadable(format!(
        "it unpacks to over {limit} bytes; unpack it on disk, or use `open_within` or `max_unpacked_bytes`"
    ))
}

/// The part that holds `index`, and the index in it, given where each part ends.
#[inline]
pub(in crate::formats) fn locate(ends: &[usize], index: usize) -> (usize, usize) {
    let part = ends.partition_point(|&end| end <= index);
    (part, index - start_of(ends, part))
}

#[inline]
pub(super) fn start_of(ends: &[usize], part: usize) -> usize {
    part.checked_sub(1).map_or(0, |before| ends[before])
}

/// Where each part ends, given their lengths.
pub(in crate::formats) fn ends_of(lens: impl Iterator<Item = usize>) -> Arc<[usize]> {
    let ends = lens.scan(0, |end, len| {
        *end += len;
        Some(*end)
    });
    ends.collect()
}
