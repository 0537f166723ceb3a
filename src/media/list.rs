//! A data set of files that the program names.

use std::fmt;
use std::io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use super::file::{ListedFile, ListedFiles};
use super::medium::Medium;
use crate::checkpoint::FileList;
use crate::dataset::{Dataset, Lineage, out_of_bounds};
use crate::error::{BoxError, Error, Place, Result, require_local, warning, without_secrets};

#[derive(Clone)]
pub(crate) struct List<M, L> {
    listed: ListedFiles<L>,
    digest: u64,
    medium: PhantomData<M>,
}

impl<M: Medium, L> List<M, L> {
    pub(crate) fn new(
        root: &Path,
        entries: impl IntoIterator<Item = (impl AsRef<Path>, L)>,
    ) -> Result<Self> {
        let (noun, mut digest) = (M::NOUN, 0);
        require_local(root)?;
        let files = Vec::from_iter(entries.into_iter().map(|(name, label)| {
            let name = name.as_ref();
            (
                ListedFile::examine(&root.join(name), name, is_missing, &mut digest),
                label,
            )
        }));
        let mut missing = files.iter().filter(|(file, _)| file.was_missing);
        let first = missing
            .next()
            .map(|(file, _)| without_secrets(file.path(root)));
        match (first, 1 + missing.count(), files.len()) {
            (.., 0) => return Err(Error::config(format!("the list of {noun}s is empty"))),
            (Some(first), missing, all) if missing == all => {
                let cause = format!(
                    "this is missing, as are all {all} {noun}s of the list; check the root, and that the paths have their endings"
                );
                return Err(Error::config(cause).at(Place::file(first)));
            }
            (Some(first), missing, all) => warning!(
                "{missing} of the {all} {noun}s of a list are missing, and will be bad samples; the first is {first:?}"
            ),
            (None, ..) => {}
        }
        Ok(Self {
            listed: ListedFiles {
                root: root.into(),
                files: files.into(),
                refusal: None,
            },
            digest,
            medium: PhantomData,
        })
    }

    pub(crate) fn labels(&self) -> impl ExactSizeIterator<Item = &L> {
        self.listed.files.iter().map(|(_, label)| label)
    }
}

/// Whether the path names no file, as a blank one does. A file that is only out of reach is not missing.
fn is_missing(path: &Path) -> bool {
    match path.metadata() {
        Ok(found) => found.is_dir(),
        Err(cause) => matches!(
            cause.kind(),
            NotFound | NotADirectory | InvalidFilename | InvalidInput
        ),
    }
}

impl<M: Medium, L: Clone + Send + Sync + 'static> Dataset for List<M, L> {
    type Item = (M::Item, L);

    fn len(&self) -> usize {
        self.listed.files.len()
    }

    fn load(&self, index: usize) -> Result<(M::Item, L), BoxError> {
        let (_, label) =
            (self.listed.files.get(index)).ok_or_else(|| out_of_bounds(index, self.len()))?;
        Ok((M::load(&self.listed, index)?, label.clone()))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(self.listed.files.get(index)?.0.path(&self.listed.root))
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        format!("listed {}s {:016x}", M::NOUN, self.digest)
    }
}

impl<M: Medium, L: Clone + Send + Sync + 'static> Lineage<(M::Item, L)> for List<M, L> {
    fn file_lists(&self) -> Vec<FileList> {
        vec![FileList::new(self.listed.clone())]
    }
}

impl<M: Medium, L> fmt::Debug for List<M, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} listed {}s in {:?}",
            self.listed.files.len(),
            M::NOUN,
            self.listed.root
        )
    }
}
