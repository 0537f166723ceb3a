//! Replaces a file so that a crash leaves either the old one or the new one.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    std::fs::create_dir_all(folder)?;
    // `create_new` gives the usual permissions, where a plain temporary file is private.
    let mut draft = tempfile::Builder::new()
        .prefix(".feedrail-")
        .make_in(folder, |draft| File::create_new(draft))?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    // This makes the rename survive a power cut, on file systems that can sync a folder.
    if let Ok(folder) = File::open(folder) {
        let _ = folder.sync_all();
    }
    Ok(())
}
