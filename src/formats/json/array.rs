//! Cuts a file that is one JSON array into its elements, and tracks the position after each.

use std::io::BufRead;

use serde::de::IgnoredAny;

use super::layout::Layout;
use super::nesting::{Nesting, skip_space};
use crate::error::{Error, Result, bad_sample, unreadable};
use crate::formats::fields::json::fits;
use crate::formats::shards::{FileOffset, Record, RecordPlace};
use crate::formats::text::{Span, first_line, line_break};
use crate::io::Input;

pub(super) struct Elements {
    input: Input,
    /// After an element, it stands at the comma or the closing bracket.
    pub(super) cursor: FileOffset,
    span: Span,
    rules: Rules,
}

#[derive(Clone, Copy)]
struct Rules {
    /// This is `None` if the array is on one line, so that only offsets tell its elements apart.
    line_break: Option<u8>,
    limit: usize,
}

impl Rules {
    fn count_lines(self, bytes: &[u8]) -> u64 {
        let count = |byte| memchr::memchr_iter(byte, bytes).count();
        self.line_break.map_or(0, count) as u64
    }
}

impl Elements {
    /// `span` must have all of the file's bytes, or none.
    pub(super) fn new(
        mut input: Input,
        span: Span,
        cursor: FileOffset,
        limit: usize,
        layout: Layout,
    ) -> Result<Self> {
        let line_break = (layout == Layout::Array).then(|| line_break(first_line(&mut input)));
        input.skip_to(cursor.offset)?;
        Ok(Self {
            input,
            cursor,
            span,
            rules: Rules { line_break, limit },
        })
    }

    /// A way to read single elements of a plain file.
    pub(super) fn reopener(&self) -> Option<impl Fn(Vec<u8>, FileOffset) -> Self + use<>> {
        let rules = self.rules;
        (!self.input.is_decoded()).then_some(move |mut bytes: Vec<u8>, cursor: FileOffset| {
            bytes.push(b']');
            Self {
                input: Input::of(bytes, cursor.offset),
                cursor,
                span: Span::ALL,
                rules,
            }
        })
    }

    /// Appends the next element of our share to `out`, and returns its length.
    pub(super) fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Record<usize>>> {
        let (start, mut lines) = (out.len(), self.cursor.lines);
        while !self.span.bytes.is_empty() {
            let found = self.find_element(&mut lines);
            let at = match self.rules.line_break {
                Some(_) => RecordPlace::Line(lines + 1),
                None => RecordPlace::Offset(self.input.position()),
            };
            if !found.map_err(|error| at.annotate(error))? {
                break;
            }
            self.append_element(out)
                .map_err(|error| at.annotate(error))?;
            lines += self.rules.count_lines(&out[start..]);
            (self.cursor.offset, self.cursor.lines) = (self.input.position(), lines);
            if self.cursor.claim(self.span.share) {
                let (item, after) = (Ok(out.len() - start), self.cursor);
                return Ok(Some(Record { item, at, after }));
            }
            out.truncate(start);
        }
        Ok(None)
    }

    /// Moves to the first byte of the next element, and returns whether there is one.
    fn find_element(&mut self, lines: &mut u64) -> Result<bool> {
        let rules = self.rules;
        let mut peek =
            |input: &mut Input| skip_space(input, |space| *lines += rules.count_lines(space));
        let mut next = peek(&mut self.input)?;
        if let Some(b'[' | b',') = next {
            self.input.consume(1);
            next = peek(&mut self.input)?;
        }
        if next.ok_or_else(cut)? != b']' {
            return Ok(true);
        }
        self.input.consume(1);
        match peek(&mut self.input)? {
            None => Ok(false),
            Some(_) => Err(unreadable(
                "text follows the end of the JSON array; a file must hold one array, or a record \
                 on each line",
            )),
        }
    }

    /// Appends the bytes up to the comma or bracket that ends the element.
    fn append_element(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let (start, mut nesting) = (out.len(), Nesting::default());
        loop {
            let buffered = self.input.available()?;
            if buffered.is_empty() {
                // A cut leaves the start of one value. Anything else has swallowed later elements.
                let is_cut = fits::<IgnoredAny>(&out[start..]);
                return Err(if is_cut { cut() } else { unbalanced() });
            }
            let end = nesting.find_end(buffered);
            let (len, closer) = (end.unwrap_or(buffered.len()), end.map(|at| buffered[at]));
            if out.len() - start + len > self.rules.limit {
                return Err(unreadable(format!(
                    "the element is over {} bytes, or a bracket is not closed; see \
                     `max_record_bytes`",
                    self.rules.limit
                )));
            }
            out.extend_from_slice(&buffered[..len]);
            self.input.consume(len);
            match closer {
                Some(b'}') => return Err(unbalanced()),
                Some(_) => return Ok(()),
                None => {}
            }
        }
    }
}

fn cut() -> Error {
    bad_sample("the file is cut short, inside its JSON array")
}

fn unbalanced() -> Error {
    unreadable("the element's brackets or quotes do not match, which hides the rest of the array")
}
