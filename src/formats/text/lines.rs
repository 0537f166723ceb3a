//! Cuts text into lines, and tracks the position after each.

use std::io::BufRead;
use std::ops::RangeInclusive;

use super::Span;
use super::open::{first_line, line_break};
use crate::error::{Result, bad_sample};
use crate::formats::shards::{FileOffset, Record, RecordPlace};
use crate::io::Input;

/// The sizes of blocks of lines. Opening one reads some 3 KiB and a line besides its own bytes.
pub(in crate::formats) const BLOCK_SIZES: RangeInclusive<u64> = 64 << 10..=4 << 20;

pub(in crate::formats) struct Lines {
    input: Input,
    pub(in crate::formats) cursor: FileOffset,
    span: Span,
    rules: Rules,
}

#[derive(Clone, Copy)]
struct Rules {
    line_break: u8,
    limit: usize,
    keeps_blanks: bool,
    /// Whether the block is at the file's start, so that its lines' numbers are known.
    is_numbered: bool,
}

impl Lines {
    /// `input` stands at the file's start, and `cursor` is where to go on.
    pub(in crate::formats) fn new(
        mut input: Input,
        span: Span,
        mut cursor: FileOffset,
        limit: usize,
        keeps_blanks: bool,
    ) -> Result<Self> {
        let is_numbered = span.bytes.start <= input.position();
        let line_break = line_break(first_line(&mut input));
        if !is_numbered && cursor == FileOffset::default() {
            // The line that has the byte before the block belongs to an earlier one.
            (cursor.offset, cursor.is_partway) = (span.bytes.start - 1, true);
        }
        input.skip_to(cursor.offset)?;
        let rules = Rules {
            line_break,
            limit,
            keeps_blanks,
            is_numbered,
        };
        Ok(Self {
            input,
            cursor,
            span,
            rules,
        })
    }

    /// A way to read single lines of a plain file.
    pub(in crate::formats) fn reopener(
        &self,
    ) -> Option<impl Fn(Vec<u8>, FileOffset) -> Self + use<>> {
        let rules = self.rules;
        (!self.input.is_decoded()).then_some(move |bytes, cursor: FileOffset| Self {
            input: Input::of(bytes, cursor.offset),
            cursor,
            span: Span::ALL,
            rules,
        })
    }

    /// Appends the next line of our share to `out`, and returns its length.
    #[inline]
    pub(in crate::formats) fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Record<usize>>> {
        if self.cursor.is_partway {
            self.skip_rest()
                .map_err(|error| self.place().annotate(error))?;
        }
        let start = out.len();
        while self.input.position() < self.span.bytes.end {
            let at = self.place();
            let Some(is_long) = self.append_line(out).map_err(|error| at.annotate(error))? else {
                break;
            };
            // Files that were joined with `cat` have a byte-order mark at each seam.
            if out[start..].starts_with("\u{feff}".as_bytes()) {
                out.drain(start..start + 3);
            }
            out.truncate(out.len() - usize::from(out[start..].ends_with(b"\r")));
            self.cursor.offset = self.input.position();
            self.cursor.lines += 1;
            let counts =
                is_long || self.rules.keeps_blanks || !out[start..].trim_ascii_start().is_empty();
            let is_ours = counts && self.cursor.claim(self.span.share);
            if is_long || !is_ours {
                out.truncate(start);
            }
            if is_ours {
                let item = match is_long {
                    true => Err(bad_sample(format!(
                        "the line is over {} bytes; see `max_record_bytes`",
                        self.rules.limit
                    ))),
                    false => Ok(out.len() - start),
                };
                return Ok(Some(Record {
                    item,
                    at,
                    after: self.cursor,
                }));
            }
            if self.cursor.is_partway {
                self.skip_rest().map_err(|error| at.annotate(error))?;
            }
        }
        Ok(None)
    }

    #[inline]
    fn place(&self) -> RecordPlace {
        match self.rules.is_numbered {
            true => RecordPlace::Line(self.cursor.lines + 1),
            false => RecordPlace::Offset(self.input.position()),
        }
    }

    /// Appends a line without its line break, and returns whether it is too long. Such a line is
    /// left as soon as that is known. Returns `None` at the end of the file.
    #[inline]
    fn append_line(&mut self, out: &mut Vec<u8>) -> Result<Option<bool>> {
        let start = out.len();
        loop {
            let buffered = self.input.available()?;
            if buffered.is_empty() {
                return Ok((out.len() > start).then_some(false));
            }
            let found = memchr::memchr(self.rules.line_break, buffered);
            let piece = &buffered[..found.unwrap_or(buffered.len())];
            let is_long = out.len() - start + piece.len() > self.rules.limit;
            if !is_long {
                out.extend_from_slice(piece);
            }
            let used = piece.len() + usize::from(found.is_some());
            self.input.consume(used);
            if is_long || found.is_some() {
                self.cursor.is_partway = found.is_none();
                return Ok(Some(is_long));
            }
        }
    }

    /// Skips to the next line, or to the end of the block if that comes first.
    #[cold]
    fn skip_rest(&mut self) -> Result<()> {
        while self.cursor.is_partway && self.input.position() < self.span.bytes.end {
            let buffered = self.input.available()?;
            let found = memchr::memchr(self.rules.line_break, buffered);
            self.cursor.is_partway = found.is_none() && !buffered.is_empty();
            let used = found.map_or(buffered.len(), |at| at + 1);
            self.input.consume(used);
        }
        Ok(())
    }
}
