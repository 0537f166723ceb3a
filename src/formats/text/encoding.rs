//! Detects a text file's encoding and line breaks from its start.

use super::utf16;
use crate::error::{Result, unreadable};
use crate::formats::FileFormat;
use crate::io::{ByteSource, HEAD, Input};

/// Opens a text file as UTF-8, and skips its byte-order mark. Also returns whether the file is
/// known to be Unicode.
pub(in crate::formats) fn open_text(bytes: Box<dyn ByteSource>) -> Result<(Input, bool)> {
    let mut input = Input::open(bytes)?;
    if let Some(format) = FileFormat::of_content(input.peek(512)) {
        return Err(unreadable(format!(
            "this is not text: its content says {format:?}; use that format's reader"
        )));
    }
    let utf16 = match input.peek(4) {
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => {
            return Err(unreadable("this is UTF-32; save it as UTF-8"));
        }
        [0xff, 0xfe, ..] | [1..=127, 0, 1..=127, 0] => Some(encoding_rs::UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=127, 0, 1..=127] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    if let Some(encoding) = utf16 {
        return Ok((utf16::transcode(input, encoding), true));
    }
    let has_mark = input.peek(3) == "\u{feff}".as_bytes();
    input.skip_to(if has_mark { 3 } else { 0 })?;
    Ok((input, has_mark))
}

/// Returns the file's first bytes, up to some way past the first line feed.
pub(in crate::formats) fn first_line(input: &mut Input) -> &[u8] {
    let mut len = 512;
    while len < HEAD && !input.peek(len).contains(&b'\n') {
        len *= 2;
    }
    input.peek(len)
}

/// The byte that ends lines: a carriage return only in a file that has no other kind.
pub(in crate::formats) fn line_break(head: &[u8]) -> u8 {
    // A carriage return at the very end may be half of a pair.
    let is_classic_mac = !head.contains(&b'\n')
        && head
            .split_last()
            .is_some_and(|(_, rest)| rest.contains(&b'\r'));
    if is_classic_mac { b'\r' } else { b'\n' }
}
