//! Turns paths, folders, patterns and URLs into a list of files.

mod braces;
mod local;
#[cfg(feature = "remote")]
mod remote;
#[cfg(feature = "remote")]
mod tree;
mod wildcard;

use std::path::Path;
#[cfg(feature = "remote")]
use std::sync::Arc;

#[cfg(any(feature = "audio", feature = "vision"))]
pub(crate) use local::{entries, walk};

use super::file::DataFile;
#[cfg(feature = "remote")]
use super::remote::RemoteOptions;
use crate::error::{Result, require_local};

/// The files that a path or a pattern names. `find_remote` lists each run of URLs in it.
pub(crate) fn list_pattern(
    path: &Path,
    mut find_remote: impl FnMut(&[String]) -> Result<Vec<DataFile>>,
) -> Result<Vec<DataFile>> {
    let mut files = Vec::new();
    // A path that exists is never taken as a pattern, whatever characters it has.
    let Some(pattern) = path.to_str().filter(|_| !path.exists()) else {
        return list_path(path, &mut files).map(|()| files);
    };
    let names = braces::expand(pattern)?;
    for run in names.chunk_by(|a, b| is_url(a) == is_url(b)) {
        match is_url(&run[0]) {
            true => files.extend(find_remote(run)?),
            false => run
                .iter()
                .try_for_each(|name| local::find(name, &mut files))?,
        }
    }
    Ok(files)
}

/// Adds a local file, or those below a local folder.
pub(crate) fn list_path(path: &Path, files: &mut Vec<DataFile>) -> Result<()> {
    require_local(path)
        .map_err(|error| error.context("use `Files::find` in place of `from_paths`"))?;
    local::add(path, files)
}

#[cfg(feature = "remote")]
impl RemoteOptions {
    pub(crate) fn list(&self, pattern: &Path) -> Result<Vec<DataFile>> {
        let mut finder = remote::Finder::new(self);
        list_pattern(pattern, |urls| finder.find(urls))
    }

    pub(crate) fn list_in_store(
        &self,
        store: Arc<dyn object_store::ObjectStore>,
        pattern: &str,
    ) -> Result<Vec<DataFile>> {
        remote::Finder::new(self).find_in_store(store, pattern)
    }
}

fn is_url(name: &str) -> bool {
    let scheme = name.split_once("://").map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| scheme.chars().all(|c| c.is_ascii_alphanumeric()))
}
