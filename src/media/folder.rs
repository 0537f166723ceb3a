//! A data set of files with one folder for each class.

use std::fmt;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::classes::{GivenClasses, Subfolders};
use super::file::ListedFiles;
use super::listing::Listing;
use super::medium::Medium;
use crate::checkpoint::{FileList, Refusal};
use crate::dataset::{AnyDataset, Dataset, EarlierRule, Lineage, out_of_bounds};
use crate::error::{BoxError, Error, Place, Result};
use crate::rng::digest;

#[derive(Clone)]
pub(crate) struct Folder<M> {
    listing: Arc<Listing>,
    /// The classes of the program or of the training folder, if they are not the subfolders.
    given: Option<Arc<GivenClasses>>,
    /// Whether the program has given the classes.
    is_stated: bool,
    /// Set if it has not, and the labels would probably be wrong.
    refusal: Option<Refusal>,
    medium: PhantomData<M>,
}

impl<M: Medium> Folder<M> {
    pub(crate) fn open(root: &Path) -> Result<Self> {
        let mut folder = Self::of(Listing::new::<M>(root, true)?.into());
        let strays = folder.listing.strays;
        match folder.subfolders().classes::<M>(root, strays) {
            Ok(given) => folder.given = given.map(Arc::new),
            Err(cause) => folder.refusal = Some(Refusal::new(&Error::config(cause))),
        }
        Ok(folder)
    }

    pub(crate) fn unlabelled(root: &Path) -> Result<Self> {
        Ok(Self::of(Listing::new::<M>(root, false)?.into()))
    }

    fn of(listing: Arc<Listing>) -> Self {
        Self {
            listing,
            given: None,
            is_stated: false,
            refusal: None,
            medium: PhantomData,
        }
    }

    pub(crate) fn with_classes(
        mut self,
        classes: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self> {
        let names = Vec::from_iter(classes.into_iter().map(|name| name.as_ref().to_owned()));
        let given = self.subfolders().number_by::<M>(names);
        let given = given.map_err(|error| error.at(Place::file(&*self.listing.root)))?;
        (self.given, self.is_stated, self.refusal) = (given.map(Arc::new), true, None);
        Ok(self)
    }

    fn subfolders(&self) -> Subfolders<'_> {
        let filled = self.listing.files.iter().map(|&(_, subfolder)| subfolder);
        Subfolders::new(&self.listing.subfolders, filled)
    }

    pub(crate) fn classes(&self) -> &[String] {
        (self.given.as_ref()).map_or(&self.listing.subfolders, |given| &given.names)
    }

    pub(crate) fn labels(&self) -> impl ExactSizeIterator<Item = u32> {
        self.listing
            .files
            .iter()
            .map(|&(_, subfolder)| self.label_of(subfolder))
    }

    fn files(&self) -> ListedFiles<u32> {
        ListedFiles {
            root: self.listing.root.clone(),
            files: self.listing.files.clone(),
            refusal: self.refusal.clone(),
        }
    }

    fn label_of(&self, subfolder: u32) -> u32 {
        (self.given.as_ref()).map_or(subfolder, |given| given.labels[subfolder as usize])
    }
}

impl<M: Medium> Dataset for Folder<M> {
    type Item = (M::Item, u32);

    fn len(&self) -> usize {
        self.listing.files.len()
    }

    fn load(&self, index: usize) -> Result<(M::Item, u32), BoxError> {
        self.refusal.as_ref().map_or(Ok(()), Refusal::check)?;
        let (_, subfolder) = self
            .listing
            .files
            .get(index)
            .ok_or_else(|| out_of_bounds(index, self.len()))?;
        Ok((M::load(&self.files(), index)?, self.label_of(*subfolder)))
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(self.listing.files.get(index)?.0.path(&self.listing.root))
    }

    fn lineage(&self) -> &dyn Lineage<Self::Item> {
        self
    }

    fn identity(&self) -> String {
        let given = self.given.iter().flat_map(|given| &given.names);
        let digest = given.fold(self.listing.digest, |hash, name| {
            digest(hash, name.as_bytes())
        });
        format!(
            "{}s {digest:016x} in {} classes",
            M::NOUN,
            self.classes().len()
        )
    }
}

impl<M: Medium> Lineage<(M::Item, u32)> for Folder<M> {
    fn as_earlier(&self, rule: EarlierRule) -> Option<AnyDataset<(M::Item, u32)>> {
        let EarlierRule::Files(was) = rule else {
            return None;
        };
        let earlier = Self {
            given: self.given.clone().filter(|_| self.is_stated),
            ..Self::of(self.listing.earlier::<M>()?)
        };
        was.contains(&earlier.identity())
            .then(|| Box::new(earlier) as _)
    }

    fn file_lists(&self) -> Vec<FileList> {
        vec![FileList::new(self.files())]
    }
}

impl<M: Medium> fmt::Debug for Folder<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}s in {:?}", self.len(), M::NOUN, self.listing.root)
    }
}
