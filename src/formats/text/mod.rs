//! Text, line by line.

mod encoding;
mod lines;
mod utf16;

pub(super) use encoding::{line_break, open};
pub(super) use lines::{Line, Lines};

use super::FileFormat;
use super::shards::{Format, OpenFile, Reader, Record, Shards};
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
    type Reader = Lines;

    const KIND: FileFormat = FileFormat::Text;
    const NAME: &str = "text";

    fn describe(&self, part: Part) -> Part {
        part.with_some(
            "rule for blank lines",
            self.keeps_blanks.then_some("to keep them"),
        )
    }

    fn open(&self, open_file: OpenFile) -> Result<Lines> {
        Lines::open(open_file, self.keeps_blanks)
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
