//! `MaskedDocuments`, a data set of documents with their loss masks and tags.

use std::path::PathBuf;

use super::Tokens;
use super::documents::Documents;
use crate::checkpoint::FileList;
use crate::dataset::{AnyDataset, Dataset, EarlierRule, Lineage};
use crate::error::{BoxError, Error, Result};
use crate::formats::arrays::{Number, mapping};
use crate::sequence::Document;

impl Tokens {
    pub(super) fn ids_only(self) -> Self {
        Self {
            masked: None,
            earlier: self.earlier.then(|tokens| Ok(tokens.ids_only())),
            ..self
        }
    }

    /// Whatever makes a data set of plain ids calls this first.
    pub(super) fn check_has_only_ids(&self) -> Result<()> {
        let cause = "it has loss masks or tags, which plain ids would lose; read them with \
                     `Megatron::masked_documents`, or leave them out with `Megatron::ids_only`";
        (self.masked.as_ref()).map_or(Ok(()), |index| Err(index.annotate(Error::config(cause))))
    }
}

/// A data set of [`Document`]s, as they were written. See
/// [`Megatron::masked_documents`](super::Megatron::masked_documents).
#[derive(Clone, Debug)]
pub struct MaskedDocuments<T>(pub(super) Documents<T>);

impl<T: Number> MaskedDocuments<T> {
    /// Each document's number of tokens, as [`Documents::lengths`] gives them.
    ///
    /// # Errors
    ///
    /// If an index cannot be read, or is damaged.
    pub fn lengths(&self) -> Result<Vec<usize>> {
        self.0.lengths()
    }
}

impl<T: Number> Dataset for MaskedDocuments<T> {
    type Item = Document<T>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn load(&self, index: usize) -> Result<Document<T>, BoxError> {
        let (tokens, (tag, mask)) = mapping::checked(|| self.0.load_with_mask(index))?;
        let document = Document::new(tokens).with_tag(tag);
        Ok(match mask {
            Some(mask) => document.with_loss_mask(mask)?,
            None => document,
        })
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.0.path(index)
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    /// The masks are in the indices, whose content a checkpoint samples.
    fn identity(&self) -> String {
        self.0.identity()
    }
}

impl<T: Number> Lineage<Document<T>> for MaskedDocuments<T> {
    fn row_in_file(&self, index: usize) -> Option<u64> {
        self.0.row_in_file(index)
    }

    fn before_appending(&self, was: &str) -> Option<(usize, String)> {
        self.0.before_appending(was)
    }

    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<Document<T>>> {
        Some(Box::new(Self(self.0.under(rule)?)))
    }

    fn file_lists(&self) -> Vec<FileList> {
        self.0.file_lists()
    }
}
