//! `.npz`, a zip archive with a `.npy` member for each array.

use std::io::{BufRead, Read, Take};
use std::ops::Range;
use std::sync::Arc;

use flate2::Crc;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder, ZipVerifier};

use super::choice::choose;
use crate::error::{Result, unreadable};
use crate::io::{ByteSource, DataFile, Input, explain_zip, open_zip};

impl ByteSource for ZipVerifier<DeflateDecoder<Take<Input>>> {}

struct Member {
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    is_encrypted: bool,
    checksum: u32,
}

/// Returns an input that stands at the start of the chosen member, and that member's length.
///
/// The checksum of a deflated member is verified at its end. That of a stored one is verified here,
/// if it `verifies`.
pub(super) fn open(
    file: &Arc<DataFile>,
    name: Option<&str>,
    verifies: bool,
) -> Result<(Input, u64)> {
    let (archive, mut buffer) = open_zip(file)?;
    let members = members(&archive, &mut buffer)?;
    let (name, member) = choose(&members, name)?;
    let entry = archive.get_entry(member.place).map_err(explain_zip)?;
    let (start, end) = entry.compressed_data_range();
    let mut input = Input::raw(file.stream(true));
    if end > archive.directory_offset().min(file.size) {
        return Err(unreadable(format!(
            "the zip archive is damaged: the array {name:?} runs past the last member's end"
        )));
    }
    input.skip_to(start)?;
    match member.method {
        _ if member.is_encrypted => Err(unreadable(format!("the array {name:?} is encrypted"))),
        CompressionMethod::STORE if verifies && checksum(file, start..end)? != member.checksum => {
            Err(unreadable(format!(
                "the zip archive is damaged: the array {name:?} does not match its checksum"
            )))
        }
        CompressionMethod::STORE => Ok((input, end - start)),
        CompressionMethod::DEFLATE => {
            let unpacked = entry.verifying_reader(DeflateDecoder::new(input.take(end - start)));
            let len = member.place.uncompressed_size_hint();
            Ok((Input::decoded(unpacked), len))
        }
        method => Err(unreadable(format!(
            "the array {name:?} is packed with {method}, and only deflate is supported"
        ))),
    }
}

pub(super) fn names(file: &Arc<DataFile>) -> Result<Vec<String>> {
    let (archive, mut buffer) = open_zip(file)?;
    let members = members(&archive, &mut buffer)?;
    Ok(members.into_iter().map(|(name, _)| name).collect())
}

fn members(
    archive: &ZipArchive<impl ReaderAt>,
    buffer: &mut [u8],
) -> Result<Vec<(String, Member)>> {
    let (mut entries, mut members) = (archive.entries(buffer), Vec::new());
    while let Some(entry) = entries.next_entry().map_err(explain_zip)? {
        let path = String::from_utf8_lossy(entry.file_path().as_bytes());
        let is_finders = path.starts_with("__MACOSX/");
        if let Some(name) = path.strip_suffix(".npy").filter(|_| !is_finders) {
            let member = Member {
                place: entry.wayfinder(),
                method: entry.compression_method(),
                is_encrypted: entry.flags().is_encrypted(),
                checksum: entry.crc32(),
            };
            members.push((name.to_owned(), member));
        }
    }
    if members.is_empty() {
        return Err(unreadable(
            "this is a zip archive with no .npy member, as a file of `torch.save` is",
        ));
    }
    Ok(members)
}

fn checksum(file: &Arc<DataFile>, range: Range<u64>) -> Result<u32> {
    let (mut input, mut sum) = (Input::raw(file.stream_of(range, false)), Crc::new());
    while let bytes @ [_, ..] = input.available()? {
        let len = bytes.len();
        sum.update(bytes);
        input.consume(len);
    }
    Ok(sum.sum())
}
