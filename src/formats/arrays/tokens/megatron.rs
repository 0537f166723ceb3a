//! `Megatron`, token files with an index of their documents.

use std::fmt;
use std::sync::Arc;

use super::Tokens;
use super::datatrove::Companions;
use super::documents::Documents;
use super::draft;
use super::ids::ValidIds;
use super::index::{Index, Unit};
use super::masked::MaskedDocuments;
use super::pairs::{self, Need, Pair};
use crate::error::{Error, Result, unreadable};
use crate::formats::FileFormat;
use crate::formats::arrays::header::Header;
use crate::formats::arrays::number_file::NumberFile;
use crate::formats::arrays::{Array, Number};
use crate::formats::folder::{Files, IntoFiles, Reopened};
use crate::io::DataFile;

/// Megatron's token files: each `.bin` with the `.idx` that gives its width and its documents.
///
/// It takes either file's name, the prefix that they share, a folder or a pattern.
/// `Files::in_store` takes all of those but the prefix. Several pairs are joined. Their widths may
/// differ, and may be any of the format's eight.
///
/// Both files are [mapped](Array#mapped-files) if they are local, and loading fails once one has
/// been written to or replaced. They cannot be compressed. A load checks that its sequences lie end
/// to end, and damage there cannot be skipped.
///
/// A `.bin` with no index is an error, but the pattern `*.idx` takes only the whole pairs. The old
/// `TNTIDX` index and fairseq's are not read: open their `.bin` with [`Tokens`], by its name or as
/// `*.bin`.
///
/// ```
/// use feedrail::formats::{Megatron, TokenWidth, TokenWriter};
/// use feedrail::prelude::*;
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// # let mut writer = TokenWriter::create(folder.join("web"), TokenWidth::U16)?;
/// # writer.write(&[1, 2, 3])?;
/// # writer.write(&[4, 5])?;
/// # writer.finish()?;
/// let corpus = Megatron::open(folder)?;
/// assert_eq!(corpus.documents::<u32>()?.load(1)?, [4, 5]);
/// assert_eq!(corpus.tokens().windows::<i64>(2)?.load(1)?, [3, 4]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
///
/// # Loss masks
///
/// [`masked_documents`](Self::masked_documents) gives the loss masks and the tags that
/// [`TokenWriter::write_document`](super::TokenWriter::write_document) has kept. Plain ids would
/// lose them, and a model would then learn the questions too. So if a shard has any, it is an error
/// to ask for `documents`, `sequences` or windows, unless [`ids_only`](Self::ids_only) comes first.
#[derive(Clone)]
pub struct Megatron {
    tokens: Tokens,
    /// One for each file of `tokens`.
    indices: Arc<[Index]>,
    earlier: Reopened<Self>,
}

impl Megatron {
    /// Reads the header and the last entry of each index. It reads no tokens, but for the first and
    /// the last 4 KiB of a shard with loss masks.
    ///
    /// # Errors
    ///
    /// If one file of a pair is missing, or its size is not what the index says, or the index has
    /// the masks of other tokens.
    pub fn open(files: impl IntoFiles) -> Result<Self> {
        Self::of_files(&pairs::choose(files)?.0)
    }

    fn of_files(files: &Files) -> Result<Self> {
        let (mut parts, mut indices, mut strays) = (Vec::new(), Vec::new(), Vec::new());
        let mut pairs = pairs::among(files, &Companions::default(), Need::Index)?;
        // A writer that is killed between its two renames has not published its last shard.
        let has_others = pairs.len() > 1;
        pairs.pop_if(|Pair { tokens, index, .. }| {
            let is_listed = has_others && tokens.is_from_folder() && tokens.is_local();
            index.is_none() && is_listed && draft::lies_beside(&tokens.path)
        });
        for Pair { tokens, index, .. } in pairs {
            match index {
                Some(index) => {
                    parts.push(NumberFile::whole(&tokens, index.dtype));
                    indices.push(index);
                }
                None => strays.push(tokens),
            }
        }
        // A `.bin` may be a shard that has lost its index, but no array is.
        let is_fatal = |file: &&Arc<DataFile>| {
            let is_array = FileFormat::of_name(&file.path) == Some(FileFormat::Array);
            parts.is_empty() || !(is_array && file.is_from_folder())
        };
        if let Some(file) = strays.iter().find(is_fatal) {
            return Err(file.annotate(unreadable(
                "this is not a .bin with a Megatron .idx beside it; raw token ids need `Tokens`, \
                 and the pattern `*.idx` takes only the whole pairs",
            )));
        }
        let stored = indices.iter_mut().map(|index| &mut index.stored);
        NumberFile::map_largest(parts.iter_mut().chain(stored))?;
        let valid = ValidIds::of(indices.iter().map(|index| index.dtype));
        let earlier = Reopened::over(files.clone(), Self::of_files);
        Ok(Self {
            tokens: Tokens {
                masked: indices.iter().find_map(Index::file_of_masks),
                earlier: earlier.then(|corpus| Ok(corpus.tokens)),
                ..Tokens::join(parts, valid, files.1.clone())
            },
            indices: indices.into(),
            earlier,
        })
    }

    /// Makes any id from `size` up a bad sample.
    ///
    /// # Errors
    ///
    /// As for [`Tokens::vocabulary`].
    pub fn vocabulary(self, size: u32) -> Result<Self> {
        Ok(Self {
            tokens: self.tokens.vocabulary(size)?,
            earlier: self.earlier.then(move |corpus| corpus.vocabulary(size)),
            ..self
        })
    }

    /// Uses plain reads for both files, as [`Tokens::unmapped`] does.
    #[must_use]
    pub fn unmapped(self) -> Self {
        let mut indices = self.indices.to_vec();
        for index in &mut indices {
            index.stored = index.stored.unmapped();
        }
        Self {
            tokens: self.tokens.unmapped(),
            indices: indices.into(),
            earlier: self.earlier.then(|corpus| Ok(corpus.unmapped())),
        }
    }

    /// Leaves out any [loss masks and tags](Self#loss-masks), so that the shards can be read as
    /// plain ids.
    #[must_use]
    pub fn ids_only(self) -> Self {
        let mut indices = self.indices.to_vec();
        for index in &mut indices {
            index.masks = None;
        }
        Self {
            tokens: self.tokens.ids_only(),
            indices: indices.into(),
            earlier: self.earlier.then(|corpus| Ok(corpus.ids_only())),
        }
    }

    /// All the tokens as one sequence, whatever their modes, to cut into windows.
    pub fn tokens(&self) -> Tokens {
        self.tokens.clone()
    }

    /// The documents, read as `T`. Each is its sequences joined, whatever their modes. One with no
    /// tokens is an empty item.
    ///
    /// Nothing is scanned, and no end token is needed, added or removed. Up to 256 MiB of remote
    /// indices are downloaded, so that a document then takes one request and not four.
    ///
    /// # Errors
    ///
    /// If an index cannot be read, or has sequences that are in no document, or has
    /// [loss masks](Self#loss-masks).
    pub fn documents<T: Number>(&self) -> Result<Documents<T>> {
        self.tokens.check_has_only_ids()?;
        self.items(Unit::Document)
    }

    /// The [`documents`](Self::documents), each with the loss mask and the tag that it was written
    /// with. One that was written as plain ids, or by Megatron, has a loss on every token.
    ///
    /// The masks are part of the index, and so are mapped or downloaded with it. In the remote
    /// indices past 256 MiB, a document takes up to two more requests.
    ///
    /// ```
    /// use feedrail::formats::{Megatron, TokenWidth, TokenWriter};
    /// use feedrail::prelude::*;
    /// use feedrail::{Document, PackedDataset};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// let chat = Document::new(vec![5u32, 6, 7]).with_loss_mask(vec![false, false, true])?;
    /// let mut writer = TokenWriter::create(folder.join("chats"), TokenWidth::U16)?;
    /// writer.write_document(&chat)?;
    /// writer.finish()?;
    ///
    /// let chats = Megatron::open(folder)?.masked_documents::<u32>()?;
    /// assert_eq!(chats.load(0)?, chat);
    /// let lengths = chats.lengths()?;
    /// let mut batches = PackedDataset::new(chats, lengths, 4, 0)?.pipeline().batch(1).collate();
    /// assert_eq!(*batches.blocking_next().unwrap()?.labels, [-100, -100, 7, -100]);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If an index cannot be read, or has sequences that are in no document.
    pub fn masked_documents<T: Number>(&self) -> Result<MaskedDocuments<T>> {
        self.items(Unit::Document).map(MaskedDocuments)
    }

    /// The sequences, which are the items of Megatron's `IndexedDataset`. They differ from the
    /// [`documents`](Self::documents) where those were split into modes, or into sentences by
    /// `--split-sentences`. Remote indices are downloaded as they are for documents.
    ///
    /// # Errors
    ///
    /// If an index cannot be read, or has [loss masks](Self#loss-masks).
    pub fn sequences<T: Number>(&self) -> Result<Documents<T>> {
        self.tokens.check_has_only_ids()?;
        self.items(Unit::Sequence)
    }

    /// The mode of each sequence, to `zip` with the [`sequences`](Self::sequences).
    ///
    /// # Errors
    ///
    /// If an index is not multimodal.
    pub fn modes(&self) -> Result<Array<i8>> {
        let array = |index: &Index| {
            let cause = "the index is not multimodal, so it has no modes";
            let missing = || index.stored.file.annotate(Error::config(cause));
            let modes = index.modes().ok_or_else(missing)?;
            let header = Header {
                dtype: modes.dtype,
                shape: vec![modes.len()],
                is_fortran: false,
            };
            Ok((modes, header))
        };
        let arrays = self.indices.iter().map(array).collect::<Result<_>>()?;
        let identity = format!("modes of {}", self.tokens.identity);
        let mut modes = Array::join(arrays, identity, &self.tokens.origin)?;
        modes.earlier = self.earlier.then(|corpus| corpus.modes());
        Ok(modes)
    }

    fn items<T: Number>(&self, unit: Unit) -> Result<Documents<T>> {
        let mut indices = self.indices.to_vec();
        NumberFile::download_indices(indices.iter_mut().map(|index| &mut index.stored))?;
        if matches!(unit, Unit::Document) {
            indices.iter().try_for_each(Index::check_documents)?;
        }
        let mut items = Documents::indexed(&self.tokens, indices, unit);
        items.earlier = self.earlier.then(move |corpus| corpus.items(unit));
        Ok(items)
    }
}

impl fmt::Debug for Megatron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Megatron, with {:?}", self.tokens)
    }
}
