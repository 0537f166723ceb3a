//! Files of token ids.

mod cuts;

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub use cuts::{Documents, Windows};

use super::dtype::Dtype;
use super::header::Header;
use super::number_file::{NumberFile, locate};
use super::{MAX_UNPACKED_BYTES, Number};
use crate::error::{BoxError, Result, bad_sample, unreadable};
use crate::formats::detect::open_binary;
use crate::formats::{FileFormat, magic};
use crate::io::{DataFile, IntoFiles};

/// How wide each id in a token file is. They are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenWidth {
    /// Two bytes.
    U16,
    /// Four bytes.
    U32,
}

/// Files of token ids, as one long sequence. Cut it into windows or documents.
///
/// A file may be raw, or have a `.npy` or llm.c header. As with an [`Array`](super::Array),
/// a plain local file is mapped and **must not change**, unless this is `unmapped`.
///
/// ```
/// use feedrail::formats::{TokenWidth, Tokens};
/// use feedrail::prelude::*;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("train.bin");
/// std::fs::write(&path, [1u16, 2, 0, 3, 4, 5, 0].map(u16::to_le_bytes).concat())?;
/// let tokens = Tokens::open(&path, TokenWidth::U16)?;
/// assert_eq!(tokens.windows::<i64>(3)?.load(1)?, [3, 4, 5]);
/// assert_eq!(tokens.documents::<u32>(0)?.load(0)?, [1, 2, 0]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone)]
pub struct Tokens {
    parts: Arc<[NumberFile]>,
    /// For each file, the number of tokens in it and in all the files before it.
    ends: Arc<[usize]>,
    vocabulary: Option<u32>,
    identity: Arc<str>,
}

impl Tokens {
    /// Opens the files, without reading their tokens.
    ///
    /// # Errors
    ///
    /// If a file's length or header does not fit `width`, or it unpacks to over 4 GiB.
    pub fn open(files: impl IntoFiles, width: TokenWidth) -> Result<Self> {
        Self::open_within(files, width, MAX_UNPACKED_BYTES)
    }

    /// Like [`open`](Self::open), with another limit on what a compressed file unpacks to.
    pub fn open_within(files: impl IntoFiles, width: TokenWidth, max_bytes: usize) -> Result<Self> {
        let files = files
            .into_files()?
            .keep_formats(&[FileFormat::Tokens, FileFormat::Array])?;
        let size = if width == TokenWidth::U16 { 2 } else { 4 };
        let open = |file| {
            open_file(file, size, max_bytes).map_err(|error| DataFile::annotate(file, error))
        };
        let mut parts: Vec<_> = files.0.iter().map(open).collect::<Result<_>>()?;
        NumberFile::map_largest(parts.iter_mut())?;
        let ends = parts.iter().scan(0, |end, part| {
            *end += part.len();
            Some(*end)
        });
        let identity = format!("{size}-byte ids in {}", files.identity()).into();
        Ok(Self {
            ends: ends.collect(),
            parts: parts.into(),
            vocabulary: None,
            identity,
        })
    }

    /// Makes any id from `size` up a bad sample.
    ///
    /// # Errors
    ///
    /// If the start of a file has such an id, or looks like wider ids read in halves.
    pub fn vocabulary(mut self, size: u32) -> Result<Self> {
        self.vocabulary = Some(size);
        for part in self.parts.iter() {
            let mut start = vec![0u32; part.len().min(4096)];
            part.read(0, &mut start)?;
            self.check(part, &start)
                .map_err(|error| error.with_kind(crate::ErrorKind::Source))?;
            let (pairs, high) = (start.as_chunks().0, (size.saturating_sub(1) >> 16));
            let are_halves = pairs.iter().all(|&[_, odd]| odd <= high)
                && pairs.iter().any(|&[even, _]| even > high);
            if part.dtype.size == 2 && pairs.len() >= 32 && are_halves {
                return Err(part.file.annotate(unreadable(
                    "every other id is about zero; is the width u32?",
                )));
            }
        }
        Ok(self)
    }

    /// Uses plain reads, which suit network file systems, and turn a file that changes into an
    /// error.
    #[must_use]
    pub fn unmapped(self) -> Self {
        Self {
            parts: self.parts.iter().map(NumberFile::unmapped).collect(),
            ..self
        }
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.ends[self.ends.len() - 1]
    }

    /// Whether there are no tokens.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn check<T: Number>(&self, part: &NumberFile, ids: &[T]) -> Result<()> {
        let Some(size) = self.vocabulary else {
            return Ok(());
        };
        match ids
            .iter()
            .find(|id| id.to_u32().is_none_or(|id| id >= size))
        {
            Some(id) => Err(part.file.annotate(bad_sample(format!(
                "the id {id:?} is outside the vocabulary of {size}; is the width {} right?",
                part.dtype.name()
            )))),
            None => Ok(()),
        }
    }

    /// Fills `out` from token `start` on, and shows `visit` what came from each file.
    fn for_each_piece<T: Number>(
        &self,
        start: usize,
        mut out: &mut [T],
        visit: impl Fn(&NumberFile, &[T]) -> Result<()>,
    ) -> Result<()> {
        let (mut part, mut first) = locate(&self.ends, start);
        while !out.is_empty() {
            let numbers = &self.parts[part];
            let (piece, rest) = out.split_at_mut(out.len().min(numbers.len() - first));
            numbers.read(first, piece)?;
            visit(numbers, piece)?;
            (out, part, first) = (rest, part + 1, 0);
        }
        Ok(())
    }

    fn read<T: Number>(&self, start: usize, out: &mut [T]) -> Result<()> {
        self.for_each_piece(start, out, |part, ids| self.check(part, ids))
    }

    #[inline]
    fn prefetch(&self, start: usize) {
        let (part, first) = locate(&self.ends, start);
        self.parts[part].prefetch(first);
    }

    fn load<T: Number>(&self, range: Range<usize>) -> Result<Vec<T>, BoxError> {
        let mut ids = bytemuck::zeroed_vec(range.len());
        self.read(range.start, &mut ids)?;
        Ok(ids)
    }

    fn path(&self, token: usize) -> Option<PathBuf> {
        Some(
            self.parts
                .get(locate(&self.ends, token).0)?
                .file
                .path
                .clone(),
        )
    }
}

fn open_file(file: &Arc<DataFile>, size: usize, max_bytes: usize) -> Result<NumberFile> {
    let mut input = open_binary(file, file.stream(true), true)?;
    let (mut dtype, mut declared) = (
        Dtype {
            kind: b'u',
            size,
            is_big_endian: false,
        },
        None,
    );
    let words: Vec<u32> = input
        .peek(16)
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    if input.peek(magic::NPY.len()) == magic::NPY {
        let header = Header::read(&mut input)?;
        if header.is_fortran && header.shape.len() > 1 {
            return Err(unreadable("token ids in Fortran order are not supported"));
        }
        (dtype, declared) = (header.dtype, Some(header.bytes().unwrap_or(usize::MAX)));
    } else if let [magic @ (20_240_520 | 20_240_801), _version, count, 0] = words[..] {
        dtype.size = if magic == 20_240_520 { 2 } else { 4 };
        declared = Some(count as usize * dtype.size);
        input.skip_to(1024)?;
    }
    if dtype.size != size || dtype.kind == b'f' {
        return Err(unreadable(format!(
            "its header says {}, and not u{}; pass the `TokenWidth` that matches, or read it as an `Array`",
            dtype.name(),
            size * 8
        )));
    }
    let numbers = NumberFile::new(file, input, dtype, max_bytes)?;
    match (numbers.bytes, declared) {
        (bytes, Some(declared)) if bytes != declared => Err(unreadable(format!(
            "its header says {declared} bytes of tokens, and it has {bytes}"
        ))),
        (bytes, _) if bytes % size != 0 => Err(unreadable(format!(
            "its {bytes} bytes are no multiple of {size}: it is cut, or the width is wrong"
        ))),
        _ => Ok(numbers),
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens in {} files", self.len(), self.parts.len())
    }
}
