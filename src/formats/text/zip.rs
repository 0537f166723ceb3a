//! Unpacks a zip archive of one file, such as pandas writes for `a.csv.zip`.

use std::io::Read;

use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipVerifier};

use crate::error::{Result, unreadable};
use crate::io::{ByteSource, DataFile, Input, explain_zip, open_zip};

impl ByteSource for ZipVerifier<Box<dyn Read + Send>> {}

/// `raw` stands at the start of `file`. The member's checksum is verified at its end.
pub(super) fn only_member(file: &DataFile, mut raw: Input) -> Result<Input> {
    let (archive, mut buffer) = open_zip(file)?;
    let (mut entries, mut members) = (archive.entries(&mut buffer), Vec::new());
    while members.len() < 2
        && let Some(entry) = entries.next_entry().map_err(explain_zip)?
    {
        if !entry.is_dir() && !entry.file_path().as_bytes().starts_with(b"__MACOSX/") {
            let method = Some(entry.compression_method()).filter(|_| !entry.flags().is_encrypted());
            members.push((entry.wayfinder(), method));
        }
    }
    let [(place, method)] = members[..] else {
        return Err(unreadable(
            "this is a zip archive that does not hold just one file; unpack it or, if it is an \
             .xlsx, save its sheet as CSV",
        ));
    };
    let entry = archive.get_entry(place).map_err(explain_zip)?;
    let (start, end) = entry.compressed_data_range();
    raw.skip_to(start)?;
    let packed = raw.take(end - start);
    let unpacked: Box<dyn Read + Send> = match method {
        Some(CompressionMethod::STORE) => Box::new(packed),
        Some(CompressionMethod::DEFLATE) => Box::new(DeflateDecoder::new(packed)),
        _ => {
            return Err(unreadable(
                "this zip archive is encrypted, or not packed with deflate; unpack it",
            ));
        }
    };
    Input::decoded(entry.verifying_reader(unpacked)).unpacked()
}
