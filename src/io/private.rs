//! Creates the folders and files of caches, so that other users cannot read the data through them.
//!
//! What is created is its owner's alone, unless others may write to the folder that it is in. That
//! does not count if the folder is sticky, as `/tmp` is.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

/// Creates `folder` and those above it, as far as they are missing.
pub(crate) fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().is_empty() || folder.is_dir() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), create_folder)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    match builder.create(folder) {
        Ok(()) => share_as_its_folder(folder, 0o2777),
        Err(_) if folder.is_dir() => {}
        Err(cause) => return Err(cause),
    }
    Ok(())
}

/// Opens the file at `path`, which is created if it is missing.
pub(crate) fn open_or_create(options: &OpenOptions, path: &Path) -> io::Result<File> {
    let mut creating = options.clone();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut creating, 0o600);
    match creating.create_new(true).open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => options.open(path),
        created => created.inspect(|_| share_as_its_folder(path, 0o666)),
    }
}

/// Gives `path` those `bits` of its folder's mode that belong to someone who may write there. If
/// that fails, it stays private.
#[cfg(unix)]
fn share_as_its_folder(path: &Path, bits: u32) {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    const STICKY: u32 = 0o1000;
    let folder = path.parent().filter(|above| !above.as_os_str().is_empty());
    let Ok(folder) = folder.unwrap_or(Path::new(".")).metadata() else {
        return;
    };
    let shared = match folder.mode() {
        mode if mode & STICKY != 0 => return,
        mode if mode & 0o002 != 0 => mode,
        // The creator's own group may be a wider one than the folder's.
        mode if mode & 0o020 != 0 && chown(path, None, Some(folder.gid())).is_ok() => mode & !0o007,
        _ => return,
    };
    let _ = std::fs::set_permissions(path, PermissionsExt::from_mode((shared | 0o700) & bits));
}

#[cfg(not(unix))]
fn share_as_its_folder(_: &Path, _: u32) {}
