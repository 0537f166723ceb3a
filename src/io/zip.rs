//! Finds the directory of a zip archive, in any file.

use std::io::{self, Read};

use rawzip::{ReaderAt, ZipArchive, ZipLocator};

use super::file::DataFile;
use crate::error::{Error, Result, unreadable};

impl ReaderAt for DataFile {
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        let range = offset..self.size.min(offset.saturating_add(out.len() as u64));
        if range.is_empty() {
            return Ok(0);
        }
        let bytes = self.read_ranges(&[range]).map_err(io::Error::other)?;
        (&bytes[0][..]).read(out)
    }
}

/// Returns the archive, and a buffer that can hold any of its entries.
pub(crate) fn open_zip(file: &DataFile) -> Result<(ZipArchive<&DataFile>, Vec<u8>)> {
    let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
    // The directory's last record is followed by a comment of up to 64 KiB.
    let archive = ZipLocator::new()
        .max_search_space(buffer.len() as u64)
        .locate_in_reader(file, &mut buffer, file.size)
        .map_err(|(_, cause)| explain_zip(cause))?;
    Ok((archive, buffer))
}

/// Gives back the error of a read, and takes any other for damage.
pub(crate) fn explain_zip(cause: rawzip::Error) -> Error {
    let damage = unreadable(format!("the zip archive is cut short or damaged: {cause}"));
    match cause.into_kind() {
        rawzip::ErrorKind::IO(cause) => cause.downcast().unwrap_or(damage),
        _ => damage,
    }
}
