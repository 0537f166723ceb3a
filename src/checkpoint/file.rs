//! Replaces a file so that a crash leaves either the old one or the new one.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = parent_of(path);
    create_folder(folder)?;
    // `create_new` gives the usual permissions, where a plain temporary file is private.
    let mut draft = tempfile::Builder::new()
        .prefix(".feedrail-")
        .make_in(folder, |draft| File::create_new(draft))?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    sync_folder(folder);
    Ok(())
}

/// Creates a folder and its parents, so that they survive a power cut.
pub(super) fn create_folder(folder: &Path) -> io::Result<()> {
    let is_new = |parent: &&Path| !parent.as_os_str().is_empty() && !parent.exists();
    // Another process may have created the folder itself, and not have synced it yet.
    let count = 1 + folder.ancestors().skip(1).take_while(is_new).count();
    std::fs::create_dir_all(folder)?;
    (folder.ancestors().take(count)).for_each(|new| sync_folder(parent_of(new)));
    Ok(())
}

/// Makes the names in a folder survive a power cut, on file systems that can sync a folder.
pub(super) fn sync_folder(folder: &Path) {
    if let Ok(folder) = File::open(folder) {
        let _ = folder.sync_all();
    }
}

fn parent_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}
