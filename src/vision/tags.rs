//! Finds a tag in a TIFF file, or in EXIF data, which is laid out as one.

use std::ops::Range;

/// Where the value of `tag` lies, if it is one number. It reads only the first directory, so damage
/// elsewhere is harmless.
pub(super) fn find_tag(tiff: &[u8], tag: usize) -> Option<Range<usize>> {
    let read = |at: usize, len: usize| number_at(tiff, at..at.checked_add(len)?);
    // BigTIFF has longer offsets and counts.
    let (offset_len, count_len) = if read(2, 2)? == 43 { (8, 8) } else { (4, 2) };
    let directory = read(offset_len, offset_len)?;
    let entries = (0..read(directory, count_len)?)
        .map(|entry| directory + count_len + (4 + 2 * offset_len) * entry);
    let mut tagged = entries.map_while(|entry| Some((entry, read(entry, 2)?)));
    let (entry, _) = tagged.find(|&(_, other)| other == tag)?;
    let value = entry + 4 + offset_len;
    Some(value..value + if read(entry + 2, 2)? == 4 { 4 } else { 2 })
}

/// The value of `tag`, if it is one number.
pub(super) fn tag_value(tiff: &[u8], tag: usize) -> Option<usize> {
    number_at(tiff, find_tag(tiff, tag)?)
}

fn number_at(tiff: &[u8], at: Range<usize>) -> Option<usize> {
    let bytes = tiff.get(at)?.iter();
    let append = |number: usize, &byte: &u8| number << 8 | usize::from(byte);
    Some(match tiff.starts_with(b"II") {
        true => bytes.rfold(0, append),
        false => bytes.fold(0, append),
    })
}
