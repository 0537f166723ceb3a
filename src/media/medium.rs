//! What differs between a data set of images and one of sound.

use std::path::Path;

use super::file::ListedFiles;
use crate::error::Result;

pub(crate) trait Medium: Clone + Send + Sync + 'static {
    type Item: Send + 'static;

    /// What one file is called, in messages and in checkpoints.
    const NOUN: &str;
    /// The public names of its two data sets.
    const FOLDER: &str;
    const LIST: &str;

    /// Whether a folder lists the file. One that cannot be decoded is listed too, so that it gives an
    /// error and is not silently left out.
    fn is_named(path: &Path) -> bool;

    /// The same, by the rule that a stored checkpoint may have been made under.
    fn was_named(path: &Path) -> bool {
        Self::is_named(path)
    }

    fn load<L: Send + Sync + 'static>(files: &ListedFiles<L>, index: usize) -> Result<Self::Item>;
}

/// `extensions` has a space between each two.
pub(crate) fn has_extension_among(path: &Path, extensions: &str) -> bool {
    let mut known = extensions.split(' ');
    (path.extension()).is_some_and(|end| known.any(|known| end.eq_ignore_ascii_case(known)))
}

/// Implements `Dataset` and `Debug` for a public type that wraps a folder or a list.
macro_rules! forward_dataset {
    ($name:ident $(<$label:ident>)?, $item:ty) => {
        impl$(<$label: Clone + Send + Sync + 'static>)? $crate::Dataset for $name$(<$label>)? {
            type Item = $item;

            fn len(&self) -> usize {
                self.0.len()
            }

            fn load(&self, index: usize) -> Result<$item, $crate::BoxError> {
                self.0.load(index)
            }

            fn path(&self, index: usize) -> Option<std::path::PathBuf> {
                self.0.path(index)
            }

            fn lineage(&self) -> &dyn $crate::dataset::Lineage<$item> {
                &self.0
            }

            fn identity(&self) -> String {
                self.0.identity()
            }
        }

        impl$(<$label>)? std::fmt::Debug for $name$(<$label>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(&self.0, f)
            }
        }
    };
}

pub(crate) use forward_dataset;
