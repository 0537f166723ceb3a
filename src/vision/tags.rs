//! Finds a tag in a TIFF file, or in EXIF data, which is laid out as one.

use std::ops::Range;

/// One entry of a directory.
struct Entry {
    tag: usize,
    kind: usize,
    count: usize,
    /// Where its value lies, if that is one number.
    value: Range<usize>,
}

/// The entries of the first directory. It reads no other, so damage elsewhere is harmless.
fn entries(tiff: &[u8]) -> Option<impl Iterator<Item = Entry>> {
    let read = move |at: usize, len: usize| number_at(tiff, at..at.checked_add(len)?);
    // BigTIFF has longer offsets and counts.
    let (offset_len, count_len) = if read(2, 2)? == 43 { (8, 8) } else { (4, 2) };
    let directory = read(offset_len, offset_len)?;
    Some((0..read(directory, count_len)?).map_while(move |number| {
        let at = directory + count_len + (4 + 2 * offset_len) * number;
        let (kind, value) = (read(at + 2, 2)?, at + 4 + offset_len);
        Some(Entry {
            tag: read(at, 2)?,
            kind,
            count: read(at + 4, offset_len)?,
            value: value..value + if kind == 4 { 4 } else { 2 },
        })
    }))
}

/// Where the value of `tag` lies, if it is one number.
pub(super) fn find_tag(tiff: &[u8], tag: usize) -> Option<Range<usize>> {
    Some(entries(tiff)?.find(|entry| entry.tag == tag)?.value)
}

/// Whether a tag that describes the pixels claims more values than the file could hold. The decoder
/// would make room for them all before it read one.
pub(super) fn has_overlong_tag(tiff: &[u8]) -> bool {
    const TEXT: usize = 2;
    let is_needed = |entry: &Entry| (256..=532).contains(&entry.tag) && entry.kind != TEXT;
    (entries(tiff).into_iter().flatten()).any(|entry| is_needed(&entry) && entry.count > tiff.len())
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
