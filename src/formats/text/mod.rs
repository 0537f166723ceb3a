//! Text, line by line.

mod encoding;
mod lines;
mod open;
mod span;
mod transcode;
#[cfg(feature = "vision")]
mod whole;
mod zip;

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::path::Path;

pub(super) use encoding::{Charset, Label};
pub(super) use lines::{BLOCK_SIZES, Lines};
pub(super) use open::{Text, first_line, line_break};
pub(super) use span::Span;
#[cfg(feature = "vision")]
pub(crate) use whole::{open_text, read_text};

use super::FileFormat;
use super::shards::{ByteFrames, Decode, FileOffset, Format, OpenFile, Reader, Reopener, Shards};
use crate::checkpoint::Part;
use crate::error::Result;

/// Text files, as one `String` a line, without its line break. Blank lines are left out.
///
/// A line may end with LF, CRLF or a lone CR. The [module](super) has the rules that all readers
/// share.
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

    /// Reads files that have no byte-order mark in this encoding, and not as UTF-8.
    ///
    /// It takes any
    /// [label of the Encoding Standard](https://encoding.spec.whatwg.org/#names-and-labels), such
    /// as `latin1`, `gbk`, `shift_jis` or `utf-16le`. It also takes Python's spellings, such as
    /// `latin-1`, `cp932` or `utf-8-sig`.
    ///
    /// No encoding is ever guessed, and a record that is not valid in its file's is a bad sample.
    /// UTF-16 with no mark can pass for UTF-8, so a zero byte in the first line is an error unless
    /// the encoding is known.
    ///
    /// Records are decoded on every core, and most files are cut, indexed and resumed as UTF-8 is.
    /// But these must be *transcoded* as a whole, and so behave as a compressed file does:
    ///
    /// - UTF-16 and ISO-2022-JP.
    /// - Shift-JIS, GBK, GB18030 and Big5, but only in JSON that does not have a record on each
    ///   line, and in CSV with `backslash_escapes`.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.txt");
    /// std::fs::write(&path, b"\xec\xe8\xf0\n")?;
    /// let mut lines = feedrail::formats::TextLines::open(&path)?.encoding("windows-1251").pipeline();
    /// assert_eq!(lines.blocking_next().unwrap()?, "мир");
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn encoding(mut self, label: &str) -> Self {
        self.format.encoding = Label::new(label);
        self
    }
}

#[derive(Clone, Debug, Default)]
pub struct TextFormat {
    keeps_blanks: bool,
    encoding: Label,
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
        self.encoding.describe(part, false).with_some(
            "rule for blank lines",
            self.keeps_blanks.then_some("to keep them"),
        )
    }

    fn open(&self, open_file: OpenFile) -> Result<TextReader> {
        let (start, limit) = (open_file.start, open_file.max_record_bytes);
        let (Text { input, charset }, span) = Span::open(open_file, &self.encoding)?;
        let lines = Lines::new(input, span, start, limit, self.keeps_blanks)?;
        Ok(TextReader(lines, charset))
    }
}

pub struct TextReader(Lines, Charset);

impl Reader for TextReader {
    type Item = String;
    type Frames = ByteFrames<Charset>;

    fn frames(&self, bytes: usize) -> Self::Frames {
        ByteFrames::new(self.1, bytes)
    }

    #[inline]
    fn frame(&mut self, into: &mut Self::Frames) -> Result<bool> {
        self.0.next(&mut into.bytes).map(|line| into.push(line))
    }

    fn cursor(&self) -> FileOffset {
        self.0.cursor
    }

    fn reopener(&self) -> Option<Reopener<Self>> {
        let (reopen, charset) = (self.0.reopener()?, self.1);
        Some(Box::new(move |bytes, at| Self(reopen(bytes, at), charset)))
    }
}

impl Decode for Charset {
    type Item = String;
    type Scratch = ();

    const IS_TRIVIAL: bool = true;

    #[inline]
    fn decode(&self, line: &[u8], (): &mut ()) -> Result<String> {
        Charset::decode(*self, line).map(Cow::into_owned)
    }
}
