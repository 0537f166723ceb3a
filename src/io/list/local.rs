//! Finds files on disk.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use super::wildcard::{Wildcard, no_match};
use crate::error::{Error, Place, Result, require_local};
use crate::io::file::{Backing, DataFile, Found, failed};
use crate::io::version::Version;

/// What `folder` holds, sorted by name, without the hidden names.
pub(crate) fn entries(folder: &Path) -> Result<Vec<(OsString, fs::FileType)>> {
    require_local(folder)?;
    let listed = if folder.as_os_str().is_empty() {
        Path::new(".")
    } else {
        folder
    };
    let entry = |entry: io::Result<fs::DirEntry>| {
        entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))
    };
    let entries = fs::read_dir(listed).and_then(|entries| entries.map(entry).collect());
    let mut entries: Vec<_> = entries.map_err(failed(listed))?;
    entries.retain(|(name, _)| !name.as_encoded_bytes().starts_with(b".") && name != "__MACOSX");
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

/// Visits the files up to `depth` levels below `folder`, sorted. It follows links,
/// and leaves out hidden names. It asks for no file's metadata unless that is a link.
pub(crate) fn walk(
    folder: &Path,
    depth: usize,
    visit: &mut dyn FnMut(&Path) -> Result<()>,
) -> Result<()> {
    for (name, kind) in entries(folder)? {
        let path = folder.join(name);
        let is_linked_folder = kind.is_symlink() && path.is_dir();
        if is_linked_folder && depth > 1 {
            let real = |path: &Path| path.canonicalize().map_err(failed(path));
            let target = real(&path)?;
            if folder
                .ancestors()
                .any(|above| real(above).is_ok_and(|above| above == target))
            {
                return Err(
                    Error::config("this link leads to a folder above it").at(Place::file(path))
                );
            }
        }
        match kind.is_dir() || is_linked_folder {
            true if depth > 1 => walk(&path, depth - 1, visit)?,
            true => {}
            false => visit(&path)?,
        }
    }
    Ok(())
}

fn describe(path: &Path, found: Found) -> Result<DataFile> {
    let metadata = fs::metadata(path).map_err(failed(path))?;
    if !metadata.is_file() {
        return Err(
            Error::config("this is not a regular file, so it could not be resumed")
                .at(Place::file(path)),
        );
    }
    Ok(DataFile {
        path: path.into(),
        size: metadata.len(),
        found,
        backing: Backing::Local(Version::of(&metadata)),
    })
}

/// Adds a file, or those below a folder.
pub(super) fn add(path: &Path, files: &mut Vec<DataFile>) -> Result<()> {
    let before = files.len();
    match path.is_dir() {
        true => walk(path, usize::MAX, &mut |file| {
            let depth = file.iter().count() - path.iter().count();
            describe(file, Found::InFolder(depth)).map(|file| files.push(file))
        })?,
        false => files.push(describe(path, Found::ByName)?),
    }
    if files.len() == before {
        Err(no_match(path))
    } else {
        Ok(())
    }
}

/// Adds the files that `name` matches. Its braces have been expanded already.
pub(super) fn find(name: &str, files: &mut Vec<DataFile>) -> Result<()> {
    // The longest start of the pattern that exists is taken as it is, whatever characters it has.
    let existing = Path::new(name).ancestors().find(|start| start.exists());
    let wildcard =
        Wildcard::parse_after(name, existing.map_or(0, |start| start.as_os_str().len()))?;
    let Some(wildcard) = wildcard else {
        return add(name.as_ref(), files);
    };
    let before = files.len();
    walk(wildcard.folder.as_ref(), wildcard.depth, &mut |path| {
        let below = path.strip_prefix(wildcard.folder).unwrap_or(path);
        if wildcard.matches(&below.to_string_lossy()) {
            files.push(describe(path, Found::ByWildcard(below.iter().count()))?);
        }
        Ok(())
    })?;
    if files.len() == before {
        Err(no_match(name))
    } else {
        Ok(())
    }
}
