//! Text, line by line.

mod encoding;
mod lines;
mod span;
mod utf16;

use std::ops::RangeInclusive;
use std::path::Path;

pub(super) use encoding::{first_line, line_break, open_text};
pub(super) use lines::{BLOCK_SIZES, Lines};
pub(super) use span::Span;

use super::FileFormat;
use super::shards::{ByteFrames, Decode, FileOffset, Format, OpenFile, Reader, Reopener, Shards};
use crate::checkpoint::Part;
use crate::error::{Result, bad_sample};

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
    /// Keeps lines that are empty or all white space, such as those between paragraphs.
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
    type Reader = TextReader;

    const NAME: &str = "text";
    const PAIRS_BY_LINE: bool = true;

    fn fits_name(path: &Path) -> bool {
        FileFormat::of_name(path) == Some(FileFormat::Text)
    }

    fn block_sizes(&self, _: usize) -> Option<RangeInclusive<u64>> {
        Some(BLOCK_SIZES)
    }

    fn describe(&self, part: Part) -> Part {
        part.with_some(
            "rule for blank lines",
            self.keeps_blanks.then_some("to keep them"),
        )
    }

    fn open(&self, open_file: OpenFile) -> Result<TextReader> {
        let (start, limit) = (open_file.start, open_file.max_record_bytes);
        let (input, _, span) = Span::open(open_file)?;
        Lines::new(input, span, start, limit, self.keeps_blanks).map(TextReader)
    }
}

pub struct TextReader(Lines);

impl Reader for TextReader {
    type Item = String;
    type Frames = ByteFrames<Utf8>;

    fn frames(&self, bytes: usize) -> Self::Frames {
        ByteFrames::new(Utf8, bytes)
    }

    #[inline]
    fn frame(&mut self, into: &mut Self::Frames) -> Result<bool> {
        self.0.next(&mut into.bytes).map(|line| into.push(line))
    }

    fn cursor(&self) -> FileOffset {
        self.0.cursor
    }

    fn reopener(&self) -> Option<Reopener<Self>> {
        let reopen = self.0.reopener()?;
        Some(Box::new(move |bytes, at| Self(reopen(bytes, at))))
    }
}

pub struct Utf8;

impl Decode for Utf8 {
    type Item = String;
    type Scratch = ();

    const IS_TRIVIAL: bool = true;

    #[inline]
    fn decode(&self, line: &[u8], (): &mut ()) -> Result<String> {
        utf8(line).map(str::to_owned)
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
