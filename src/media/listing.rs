//! Lists the images or the clips of a folder.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::file::ListedFile;
use super::medium::Medium;
use crate::error::{Error, Place, Result};
use crate::io::{entries, walk};

pub(super) struct Listing {
    pub(super) root: Arc<Path>,
    /// There are none if the images are unlabelled.
    pub(super) subfolders: Vec<String>,
    /// Each file, and the index of its subfolder.
    pub(super) files: Arc<Vec<(ListedFile, u32)>>,
    /// How many files lie beside the subfolders.
    pub(super) strays: usize,
    pub(super) digest: u64,
    earlier: OnceLock<Option<Arc<Self>>>,
}

impl Listing {
    pub(super) fn new<M: Medium>(root: &Path, has_classes: bool) -> Result<Self> {
        Self::with::<M>(root, has_classes, M::is_named)
    }

    /// The same folder as an earlier rule listed it. Only a restore asks for that.
    pub(super) fn earlier<M: Medium>(&self) -> Option<Arc<Self>> {
        let list = || Self::with::<M>(&self.root, !self.subfolders.is_empty(), M::was_named);
        self.earlier
            .get_or_init(|| list().ok().map(Arc::new))
            .clone()
    }

    fn with<M: Medium>(
        root: &Path,
        has_classes: bool,
        is_wanted: fn(&Path) -> bool,
    ) -> Result<Self> {
        let (mut files, mut subfolders, mut strays, mut digest) = (Vec::new(), Vec::new(), 0, 0);
        let mut add = |folder: &Path, index: usize| {
            walk(folder, usize::MAX, &mut |path| {
                if is_wanted(path) {
                    let name = path.strip_prefix(root).unwrap_or(path);
                    let file = ListedFile::examine(path, name, Path::is_symlink, &mut digest);
                    files.push((file, index as u32));
                }
                Ok(())
            })
        };
        if has_classes {
            for (name, _) in entries(root)? {
                let path = root.join(&name);
                if path.is_dir() {
                    add(&path, subfolders.len())?;
                    subfolders.push(name.to_string_lossy().into_owned());
                } else {
                    strays += usize::from(is_wanted(&path));
                }
            }
        } else {
            add(root, 0)?;
        }
        if files.is_empty() {
            let (noun, folder) = (M::NOUN, M::FOLDER);
            let cause = match has_classes {
                true => format!(
                    "no subfolder holds any {noun}; for {noun}s with no classes, use \
                     `{folder}::unlabelled`"
                ),
                false => format!("there is no {noun} below this folder"),
            };
            return Err(Error::config(cause).at(Place::file(root)));
        }
        files.shrink_to_fit();
        Ok(Self {
            root: root.into(),
            subfolders,
            files: Arc::new(files),
            strays,
            digest,
            earlier: OnceLock::new(),
        })
    }
}
