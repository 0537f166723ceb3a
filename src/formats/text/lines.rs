//! Cuts text into lines, and tracks the position after each.

use std::io::BufRead;

use super::encoding::{line_break, open};
use crate::error::{Result, bad_sample};
use crate::formats::shards::{FileOffset, OpenFile, Record, RecordPlace, Share};
use crate::io::{HEAD, Input};

#[allow(
    missing_debug_implementations,
    reason = "it cannot be named outside the crate"
)]
pub struct Lines {
    input: Input,
    line_break: u8,
    cursor: FileOffset,
    share: Share,
    limit: usize,
    keeps_blanks: bool,
    /// A line that spans two fills of the buffer.
    spill: Vec<u8>,
}

pub(in crate::formats) struct Line<'a> {
    pub(in crate::formats) bytes: &'a [u8],
    pub(in crate::formats) is_first: bool,
}

impl Lines {
    pub(in crate::formats) fn open(open_file: OpenFile, keeps_blanks: bool) -> Result<Self> {
        let OpenFile {
            bytes,
            start,
            share,
            max_record_bytes: limit,
            ..
        } = open_file;
        let (mut input, _) = open(bytes)?;
        let line_break = line_break(input.peek(HEAD));
        input.skip_to(start.offset)?;
        Ok(Self {
            input,
            line_break,
            cursor: start,
            share,
            limit,
            keeps_blanks,
            spill: Vec::new(),
        })
    }

    /// Whether nothing but white space is left.
    pub(in crate::formats) fn is_at_end(&mut self) -> bool {
        self.input.peek(HEAD).trim_ascii().is_empty()
    }

    /// Decodes the next line of our share.
    #[inline]
    pub(in crate::formats) fn decode<T>(
        &mut self,
        mut decode: impl FnMut(Line<'_>) -> Result<T>,
    ) -> Result<Option<Record<T>>> {
        loop {
            let at = RecordPlace::Line(self.cursor.lines + 1);
            let buffered = self.input.available().map_err(|error| at.annotate(error))?;
            let (found, is_at_end) = (
                memchr::memchr(self.line_break, buffered),
                buffered.is_empty(),
            );
            if is_at_end && self.spill.is_empty() {
                return Ok(None);
            }
            let piece = &buffered[..found.unwrap_or(buffered.len())];
            let used = piece.len() + usize::from(found.is_some());
            let is_long = self.spill.len() + piece.len() > self.limit;
            if self.cursor.is_partway || (found.is_none() && !is_at_end && !is_long) {
                self.spill
                    .extend_from_slice(if self.cursor.is_partway { &[] } else { piece });
                self.cursor.is_partway &= found.is_none();
                self.input.consume(used);
                continue;
            }
            let mut line = piece;
            if !self.spill.is_empty() && !is_long {
                self.spill.extend_from_slice(piece);
                line = &self.spill;
            }
            // Files that were joined with `cat` have a byte-order mark at each seam.
            line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            line = line.strip_suffix(b"\r").unwrap_or(line);
            let (is_first, bytes) = (self.cursor.records == 0, line.len());
            let item = ((is_long || self.keeps_blanks || !line.trim_ascii_start().is_empty())
                && self.cursor.claim(self.share))
            .then(|| match is_long {
                true => Err(bad_sample(format!(
                    "the line is over {} bytes; see `max_record_bytes`",
                    self.limit
                ))),
                false => decode(Line {
                    bytes: line,
                    is_first,
                }),
            });
            self.input.consume(used);
            self.cursor.is_partway = is_long && found.is_none();
            self.spill.clear();
            self.spill.shrink_to(HEAD);
            (self.cursor.offset, self.cursor.lines) =
                (self.input.position(), self.cursor.lines + 1);
            if let Some(item) = item {
                return Ok(Some(Record {
                    item,
                    at,
                    bytes,
                    after: self.cursor,
                }));
            }
        }
    }
}
