//! Text, line by line.

mod lines;
mod utf16;

pub(super) use lines::{Line, Lines};

use super::input::{ByteSource, Input};
use super::shards::{Format, Opening, Reader, Record, Shards};
use super::{FileFormat, bad_sample, unreadable};
use crate::checkpoint::Part;
use crate::error::Result;

/// Text files, as one `String` a line, without its line break. Blank lines are left out.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.txt");
/// std::fs::write(&path, "one\r\n\r\ntwo")?;
/// let mut lines = feedrail::formats::TextLines::open(&path)?.pipeline();
/// assert_eq!(lines.blocking().collect::<Result<Vec<_>, _>>()?, ["one", "two"]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
pub type TextLines = Shards<TextFormat>;

impl TextLines {
    /// Keeps lines that are empty or all white space, as where they part paragraphs.
    pub fn keep_blank_lines(mut self) -> Self {
        self.format.keeps_blanks = true;
        self
    }
}

#[derive(Clone, Debug, Default)]
pub struct TextFormat {
    keeps_blanks: bool,
}

impl Format for TextFormat {
    type Item = String;
    type Reader = Lines;

    const KIND: FileFormat = FileFormat::Text;
    const NAME: &str = "text";

    fn describe(&self, part: Part) -> Part {
        part.with_some(
            "rule for blank lines",
            self.keeps_blanks.then_some("to keep them"),
        )
    }

    fn open(&self, opening: Opening) -> Result<Lines> {
        Lines::open(opening, self.keeps_blanks)
    }
}

impl Reader for Lines {
    type Item = String;

    fn next(&mut self) -> Result<Option<Record<String>>> {
        self.decode(|Line { bytes, .. }| utf8(bytes).map(str::to_owned))
    }
}

pub(super) fn utf8(line: &[u8]) -> Result<&str> {
    simdutf8::compat::from_utf8(line).map_err(|cause| {
        let column = cause.valid_up_to() + 1;
        bad_sample(format!(
            "byte {column} of the line is not UTF-8; save the file as UTF-8"
        ))
    })
}

/// Opens a text file as UTF-8, after its byte-order mark. Returns whether it is known to be Unicode.
pub(super) fn open(bytes: Box<dyn ByteSource>) -> Result<(Input, bool)> {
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

/// The byte that ends lines: a carriage return only in a file that has no other kind.
pub(super) fn line_break(head: &[u8]) -> u8 {
    // A carriage return at the very end may be half of a pair.
    let is_classic_mac = !head.contains(&b'\n')
        && head
            .split_last()
            .is_some_and(|(_, rest)| rest.contains(&b'\r'));
    if is_classic_mac { b'\r' } else { b'\n' }
}
