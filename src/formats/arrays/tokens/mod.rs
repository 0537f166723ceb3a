//! Files of token ids.

mod datatrove;
mod documents;
mod doubt;
mod draft;
mod file;
mod ids;
mod index;
mod masked;
mod masks;
mod megatron;
mod pairs;
mod width;
mod windows;
mod writer;

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub use documents::Documents;
pub use masked::MaskedDocuments;
pub use megatron::Megatron;
pub(in crate::formats) use pairs::token_files;
pub use width::TokenWidth;
pub use windows::Windows;
pub use writer::TokenWriter;

use super::number_file::{NumberFile, ends_of, locate};
use super::{MAX_UNPACKED_BYTES, Number, mapping};
use crate::error::{ErrorKind, Result, unreadable};
use crate::formats::folder::{Files, IntoFiles, Origin, Reopened};
use crate::io::DataFile;
use datatrove::Companions;
use file::Opener;
use ids::ValidIds;
use index::Index;
use pairs::{Need, Pair};

/// Files of token ids, as one long sequence. Cut it into windows or documents.
///
/// A file may be raw, or have a `.npy` or llm.c header. As with an
/// [`Array`](super::Array#mapped-files), a plain local file is mapped, and loading fails once it
/// has been written to or replaced.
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
///
/// # Wrong widths and wrong files
///
/// You state the width of the ids, and a wrong one would give nonsense. So these are checked:
///
/// | Fault | Result |
/// |---|---|
/// | a header, an index or datatrove's metadata gives another size | an error that names the right [`TokenWidth`] |
/// | a raw file's first 4 KiB look like wider ids in parts, or narrower ones together | an error. If the width is right, use [`open_as_listed`](Self::open_as_listed) |
/// | a negative id, or one above `u32::MAX`, at a signed or 64-bit width | a bad sample, with its file and offset |
/// | an id outside the [`vocabulary`](Self::vocabulary), or too large for the type that it is read as | the same |
/// | a file of another known format | an error that names the format |
///
/// A signed `.npy` that is opened as `U16` or `U32` keeps its negative numbers, such as labels of
/// -100.
///
/// The known formats are safetensors, Arrow, Feather, Parquet, Avro, TFRecord, HDF5, MATLAB,
/// SQLite, GGUF, IDX, PyTorch files, pickles, Megatron indices, `.npz`, zip, tar, 7z, PNG, JPEG,
/// GIF, BMP, TIFF, PPM, WebP, WAV, FLAC, MP4 and PDF. Ids can spell any short magic number, so one
/// counts only if the fields after it, the file's size or its last bytes agree.
///
/// # Megatron's files
///
/// [`open`](Self::open) takes the same names as [`Megatron`], which you need for the index's
/// documents. It never reads an index as ids. Beside a pair, it also leaves out the `*_idx.npy` and
/// `*_index.npy` files in which a Megatron run caches its order. Shards with
/// [loss masks](Megatron#loss-masks) need `Megatron`.
///
/// # datatrove's files
///
/// Only each `X.ds` is read as tokens. `X.ds.index` gives the
/// [`indexed_documents`](Self::indexed_documents), and opening checks the width and the file's size
/// against it. Where there is no index, `X.ds.metadata` gives the width. The loss mask in
/// `X.ds.loss` is not read. An index whose tokens are missing from the folder is an error.
#[derive(Clone)]
pub struct Tokens {
    parts: Arc<[NumberFile]>,
    /// For each file, the number of tokens in it and in all the files before it.
    ends: Arc<[usize]>,
    valid: ValidIds,
    /// The first index that has loss masks, unless the program wants only the ids.
    masked: Option<Arc<DataFile>>,
    identity: Arc<str>,
    origin: Origin,
    earlier: Reopened<Self>,
}

impl Tokens {
    /// Opens the files, without reading their tokens.
    ///
    /// # Errors
    ///
    /// If a file's length, header, index or first ids do not fit `width`, it is of another known
    /// format, such as safetensors or Parquet, or it unpacks to over 4 GiB.
    pub fn open(files: impl IntoFiles, width: TokenWidth) -> Result<Self> {
        Self::open_within(files, width, MAX_UNPACKED_BYTES)
    }

    /// Like [`open`](Self::open), with another limit on what a compressed file unpacks to.
    pub fn open_within(files: impl IntoFiles, width: TokenWidth, max_bytes: usize) -> Result<Self> {
        let open = move |files: &Files, companions: &Companions, is_stored: bool| {
            let pairs = pairs::among(files, companions, Need::TokensOnly)?;
            // What a stored run has taken for ids stays that, whatever it looks like.
            Self::of_pairs(pairs, &files.1, Opener::new(width, max_bytes, is_stored))
        };
        let (files, companions) = pairs::choose(files)?;
        let tokens = open(&files, &companions, files.check().is_err());
        let tokens = tokens.map_err(|error| files.1.explain(error))?;
        let earlier = Reopened::over(files, move |files| open(files, &companions, true));
        Ok(Self { earlier, ..tokens })
    }

    /// Like [`open`](Self::open), but it takes every listed file for ids, even one that looks like
    /// another format or another width, or is an index.
    pub fn open_as_listed(files: impl IntoFiles, width: TokenWidth) -> Result<Self> {
        let pair = |file: &Arc<DataFile>| Pair {
            tokens: file.clone(),
            index: None,
            stated: None,
        };
        let Files(files, origin) = files.into_files()?;
        let opener = Opener::new(width, MAX_UNPACKED_BYTES, true);
        Self::of_pairs(files.iter().map(pair).collect(), &origin, opener)
    }

    fn of_pairs(pairs: Vec<Pair>, origin: &Origin, opener: Opener) -> Result<Self> {
        let (mut parts, mut stated) = (Vec::new(), vec![opener.width.dtype()]);
        let mut indices = pairs.iter().filter_map(|pair| pair.index.as_ref());
        let masked = indices.find_map(Index::file_of_masks);
        for pair in pairs {
            let part = opener.open(&pair);
            parts.push(part.map_err(|error| pair.tokens.annotate(error))?);
            stated.extend(pair.index.map(|index| index.dtype));
        }
        NumberFile::map_largest(parts.iter_mut())?;
        let valid = ValidIds::of(stated.into_iter());
        Ok(Self {
            masked,
            ..Self::join(parts, valid, origin.clone())
        })
    }

    fn join(parts: Vec<NumberFile>, valid: ValidIds, origin: Origin) -> Self {
        let (files, size) = (list(&parts, &origin), parts[0].dtype.size);
        Self {
            ends: ends_of(parts.iter().map(NumberFile::len)),
            parts: parts.into(),
            valid,
            masked: None,
            identity: format!("{size}-byte ids in {}", files.identity()).into(),
            origin,
            earlier: Reopened::default(),
        }
    }

    /// Makes any id from `size` up a bad sample.
    ///
    /// # Errors
    ///
    /// If the start of a file has such an id, or looks like wider ids read in halves.
    pub fn vocabulary(mut self, size: u32) -> Result<Self> {
        self.valid.vocabulary = Some(size);
        self.earlier = self.earlier.then(move |tokens| tokens.vocabulary(size));
        for part in self.parts.iter() {
            let mut start = vec![0u32; part.len().min(4096)];
            let read = self.valid.read(part, 0, &mut start);
            read.map_err(|error| match error.is_skippable() {
                true => self.origin.explain(error.with_kind(ErrorKind::Source)),
                false => error,
            })?;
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

    /// Uses plain reads, which suit network file systems.
    #[must_use]
    pub fn unmapped(self) -> Self {
        Self {
            parts: self.parts.iter().map(NumberFile::unmapped).collect(),
            earlier: self.earlier.then(|tokens| Ok(tokens.unmapped())),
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

    /// Fills `out` from token `start` on.
    fn read<T: Number>(&self, start: usize, out: &mut [T]) -> Result<()> {
        self.origin.check()?;
        self.read_as(self.valid, start, out)
    }

    fn read_as<T: Number>(&self, valid: ValidIds, start: usize, mut out: &mut [T]) -> Result<()> {
        let (mut part, mut first) = locate(&self.ends, start);
        while !out.is_empty() {
            let numbers = &self.parts[part];
            let (piece, rest) = out.split_at_mut(out.len().min(numbers.len() - first));
            valid.read(numbers, first, piece)?;
            (out, part, first) = (rest, part + 1, 0);
        }
        Ok(())
    }

    #[inline]
    fn prefetch(&self, start: usize) {
        let (part, first) = locate(&self.ends, start);
        self.parts[part].prefetch(first);
    }

    fn load<T: Number>(&self, range: Range<usize>) -> Result<Vec<T>> {
        let mut ids = bytemuck::zeroed_vec(range.len());
        mapping::checked(|| self.read(range.start, &mut ids))?;
        Ok(ids)
    }

    fn files(&self) -> Files {
        list(&self.parts, &self.origin)
    }

    /// The first token of the file that holds `token`.
    fn start_of_file(&self, token: usize) -> usize {
        token - locate(&self.ends, token).1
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

fn list(parts: &[NumberFile], origin: &Origin) -> Files {
    let files = parts.iter().map(|part| part.file.clone());
    Files(files.collect(), origin.clone())
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens in {} files", self.len(), self.parts.len())
    }
}
