//! Lists the images of a folder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::file::ImageFile;
use crate::error::{Error, Place, Result};
use crate::formats::FileFormat;
use crate::io::{entries, walk};

/// The extensions of images that cannot be decoded, or that are seldom used. Such a file is listed, so
/// that it gives an error and is not silently left out.
const RARE: &str =
    "apng avif dcm dib exr hdp heic heif j2c j2k jfi jif jls jp2 jpf jpx jxl jxr pam qoi tga wdp";

/// Those of them that a stored checkpoint may have been limited to.
const EARLIER_RARE: &str = "avif heic";

pub(super) struct Listing {
    pub(super) root: PathBuf,
    /// There are none if the images are unlabelled.
    pub(super) subfolders: Vec<String>,
    /// Each file, and the index of its subfolder.
    pub(super) files: Arc<Vec<(ImageFile, u32)>>,
    /// How many images lie beside the subfolders.
    pub(super) strays: usize,
    pub(super) digest: u64,
    earlier: OnceLock<Option<Arc<Self>>>,
}

impl Listing {
    pub(super) fn new(root: &Path, has_classes: bool) -> Result<Self> {
        Self::with(root, has_classes, RARE)
    }

    /// The same folder as an earlier rule listed it. Only a restore asks for that.
    pub(super) fn earlier(&self) -> Option<Arc<Self>> {
        let list = || Self::with(&self.root, !self.subfolders.is_empty(), EARLIER_RARE);
        self.earlier
            .get_or_init(|| list().ok().map(Arc::new))
            .clone()
    }

    fn with(root: &Path, has_classes: bool, rare: &str) -> Result<Self> {
        let is_rare = |end: &OsStr| rare.split(' ').any(|known| end.eq_ignore_ascii_case(known));
        let is_image = |path: &Path| {
            FileFormat::of_name(path) == Some(FileFormat::Image)
                || path.extension().is_some_and(is_rare)
        };
        let (mut files, mut subfolders, mut strays, mut digest) = (Vec::new(), Vec::new(), 0, 0);
        let mut add = |folder: &Path, index: usize| {
            walk(folder, usize::MAX, &mut |path| {
                if is_image(path) {
                    let name = path.strip_prefix(root).unwrap_or(path);
                    let file = ImageFile::examine(path, name, Path::is_symlink, &mut digest);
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
                    strays += usize::from(is_image(&path));
                }
            }
        } else {
            add(root, 0)?;
        }
        if files.is_empty() {
            let cause = match has_classes {
                true => {
                    "no subfolder holds an image; for images with no classes, use \
                     `ImageFolder::unlabelled`"
                }
                false => "there is no image below this folder",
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
