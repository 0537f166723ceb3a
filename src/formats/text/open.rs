//! Opens a file as text, and refuses one that is something else.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use super::encoding::{Charset, Label};
use super::transcode::transcode;
use super::zip;
use crate::error::{Result, unreadable};
use crate::formats::{FileFormat, magic};
use crate::io::{ByteSource, DataFile, HEAD, Input};

/// A text file, which stands after its byte-order mark.
pub(in crate::formats) struct Text {
    pub(in crate::formats) input: Input,
    pub(in crate::formats) charset: Charset,
}

impl Text {
    /// The encoding is what a byte-order mark says, or else what `label` says, or else UTF-8.
    pub(in crate::formats) fn open(
        file: &Arc<DataFile>,
        bytes: Box<dyn ByteSource>,
        label: &Label,
    ) -> Result<Self> {
        let (named, mut raw) = (label.encoding()?, Input::raw(bytes));
        let mut input = match raw.peek(magic::ZIP.len()) == magic::ZIP {
            true => zip::only_member(file, raw)?,
            false => raw.unpacked()?,
        };
        let head = first_line(&mut input);
        let (encoding, mark) = Encoding::for_bom(head).unwrap_or((named.unwrap_or(UTF_8), 0));
        refuse_others(head, named.is_some() || mark > 0)?;
        input.skip_to(mark as u64)?;
        let charset = Charset::of(encoding);
        Ok(Self { input, charset }.transcoded_if(!encoding.is_ascii_compatible()))
    }

    /// Makes every backslash and bracket among the bytes a real one, for a reader that finds its
    /// records by them. Nothing must have been read yet.
    pub(in crate::formats) fn transcoded(self) -> Self {
        let hides_ascii = self.charset.hides_ascii();
        self.transcoded_if(hides_ascii)
    }

    fn transcoded_if(self, is_needed: bool) -> Self {
        match self.charset.0.filter(|_| is_needed) {
            Some(encoding) => Self {
                input: transcode(self.input, encoding),
                charset: Charset::default(),
            },
            None => self,
        }
    }
}

fn refuse_others(head: &[u8], has_encoding: bool) -> Result<()> {
    // The line feed of UTF-16 has a zero on one side or the other.
    let line = memchr::memchr(b'\n', head).and_then(|end| head.get(..end + 2));
    let cause = match FileFormat::of_content(head) {
        Some(FileFormat::WebDataset) => {
            "this is a tar archive; unpack it with `tar -xf`, and open the files that it holds"
                .into()
        }
        Some(format) => {
            format!("this is not text: its content says {format:?}; use that format's reader")
        }
        None if matches!(head, [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..]) => {
            "this is UTF-32, which no `encoding` reads; save it as UTF-8".into()
        }
        None if has_encoding || !head.contains(&0) => return Ok(()),
        None => match magic::name_of(head) {
            Some(name) => format!("this is {name}, and not text"),
            None if !line.unwrap_or(head).contains(&0) => return Ok(()),
            None => "its first line has a zero byte; if it is text, name its `encoding`, such as \
                     \"utf-16le\" or \"utf-8\""
                .into(),
        },
    };
    Err(unreadable(cause))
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
