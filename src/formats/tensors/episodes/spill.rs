//! A temporary file that is written once, and then read anywhere by any thread.

use std::fs::File;
use std::io::{self, Write};

use crate::error::{Error, ErrorKind, Result};

/// The file has no name, so nothing is left of it however the process ends.
pub(super) struct Spill(File);

impl Spill {
    pub(super) fn new() -> Result<Self> {
        // On many systems `/tmp` is in memory.
        let is_chosen = std::env::var_os("TMPDIR").is_some();
        let on_disk = (!is_chosen).then(|| tempfile::tempfile_in("/var/tmp").ok());
        let file = on_disk.flatten().map_or_else(tempfile::tempfile, Ok);
        file.map(Self).map_err(failed)
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).map_err(failed)
    }

    #[cfg(unix)]
    pub(super) fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.0, out, offset).map_err(failed)
    }

    #[cfg(not(unix))]
    pub(super) fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        use std::io::{Read, Seek, SeekFrom};
        static CURSOR: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let (_held, mut file) = (CURSOR.lock(), &self.0);
        (file.seek(SeekFrom::Start(offset)))
            .and_then(|_| file.read_exact(out))
            .map_err(failed)
    }
}

fn failed(cause: io::Error) -> Error {
    let message = format!(
        "cannot keep the decoded columns in a temporary file: {cause}; set TMPDIR to a folder on a \
         local disk that has room for them"
    );
    Error::new(ErrorKind::Io, message)
}
