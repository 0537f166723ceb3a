//! Cuts a JSON array, or a run of objects, into records, and tracks the position after each.

use std::io::BufRead;
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::layout::Layout;
use super::members::{Walk, count_lines, cut};
use super::nesting::Nesting;
use crate::error::{Error, Result, unreadable};
use crate::formats::fields::json::fits;
use crate::formats::shards::{FileOffset, Record, RecordPlace};
use crate::formats::text::{Span, first_line, line_break};
use crate::io::Input;

pub(super) struct Elements {
    input: Input,
    /// After an element of an array, it stands at the comma or the closing bracket.
    pub(super) cursor: FileOffset,
    span: Span,
    rules: Rules,
}

#[derive(Clone)]
struct Rules {
    layout: Layout,
    /// This is `None` if the array is on one line, so that only offsets tell its elements apart.
    line_break: Option<u8>,
    limit: usize,
    /// The fields that lead to the array. It is `None` in a run of objects, which has no array.
    path: Option<Arc<[String]>>,
}

impl Elements {
    /// `span` must have all of the file's bytes, or none.
    pub(super) fn new(
        mut input: Input,
        span: Span,
        cursor: FileOffset,
        limit: usize,
        layout: Layout,
        path: &[String],
    ) -> Result<Self> {
        let is_one_line = matches!(layout, Layout::ArrayOnOneLine | Layout::ArrayOrRecord);
        let line_break = (!is_one_line).then(|| line_break(first_line(&mut input)));
        if line_break.is_none() && cursor.lines > 0 {
            return Err(unreadable(
                "the checkpoint took this list as one record; read it as a `Vec` to go on",
            ));
        }
        let path = (layout != Layout::Objects).then(|| path.into());
        input.skip_to(cursor.offset)?;
        Ok(Self {
            input,
            cursor,
            span,
            rules: Rules {
                layout,
                line_break,
                limit,
                path,
            },
        })
    }

    pub(super) fn differs_from_earlier(&self) -> bool {
        self.rules.layout != self.rules.layout.as_earlier()
    }

    /// A way to read single elements of a plain file.
    pub(super) fn reopener(&self) -> Option<impl Fn(Vec<u8>, FileOffset) -> Self + use<>> {
        let rules = self.rules.clone();
        (!self.input.is_decoded()).then_some(move |mut bytes: Vec<u8>, cursor: FileOffset| {
            bytes.push(b']');
            Self {
                input: Input::of(bytes, cursor.offset),
                cursor,
                span: Span::ALL,
                rules: rules.clone(),
            }
        })
    }

    /// Appends the next element of our share to `out`, and returns its length.
    pub(super) fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Record<usize>>> {
        let start = out.len();
        while !self.span.bytes.is_empty() {
            let mut walk = Walk {
                input: &mut self.input,
                line_break: self.rules.line_break,
                lines: self.cursor.lines,
            };
            let found = match &self.rules.path {
                Some(path) => find_element(&mut walk, path, self.cursor.offset == 0),
                None => find_object(&mut walk),
            };
            let lines = walk.lines;
            let at = match self.rules.line_break {
                Some(_) => RecordPlace::Line(lines + 1),
                None => RecordPlace::Offset(self.input.position()),
            };
            if !found.map_err(|error| at.annotate(error))? {
                break;
            }
            self.append_element(out)
                .map_err(|error| at.annotate(error))?;
            let lines = lines + count_lines(self.rules.line_break, &out[start..]);
            (self.cursor.offset, self.cursor.lines) = (self.input.position(), lines);
            if self.cursor.claim(self.span.share) {
                let (item, after) = (Ok(out.len() - start), self.cursor);
                return Ok(Some(Record { item, at, after }));
            }
            out.truncate(start);
        }
        Ok(None)
    }

    /// Appends an object, or the bytes up to the comma or bracket that ends an array's element.
    fn append_element(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let (start, mut nesting) = (out.len(), Nesting::default());
        let is_object = self.rules.path.is_none();
        if is_object {
            out.push(b'{');
            self.input.consume(1);
        }
        loop {
            let buffered = self.input.available()?;
            if buffered.is_empty() {
                // A cut leaves the start of one value. Anything else has swallowed later elements.
                let is_cut = fits::<IgnoredAny>(&out[start..]);
                return Err(if is_cut { cut() } else { unbalanced() });
            }
            let end = nesting.find_end(buffered);
            let closer = end.map(|at| buffered[at]);
            let len = end.map_or(buffered.len(), |at| at + usize::from(is_object));
            if out.len() - start + len > self.rules.limit {
                return Err(unreadable(format!(
                    "the element is over {} bytes, or a bracket is not closed; see \
                     `max_record_bytes`",
                    self.rules.limit
                )));
            }
            out.extend_from_slice(&buffered[..len]);
            self.input.consume(len);
            match (closer, is_object) {
                (Some(b'}'), false) | (Some(b']'), true) => return Err(unbalanced()),
                (Some(b','), true) | (None, _) => {}
                (Some(_), _) => return Ok(()),
            }
        }
    }
}

/// Moves to the first byte of an array's next element, and returns whether there is one.
fn find_element(walk: &mut Walk<'_>, path: &[String], is_at_start: bool) -> Result<bool> {
    match is_at_start {
        true if walk.peek()?.is_none() => return Ok(false),
        true => walk.enter(path)?,
        false => drop(walk.take(b',')?),
    }
    while walk.take(b']')? {
        walk.leave(path)?;
        match walk.peek()? {
            None => return Ok(false),
            // Pages of results are often saved one after another.
            Some(b'{') if !path.is_empty() => walk.enter(path)?,
            Some(_) => {
                return Err(unreadable(
                    "text follows the end of the JSON array; a file must hold one array, or a \
                     record on each line",
                ));
            }
        }
    }
    Ok(true)
}

/// Moves to the next of a run of objects, and returns whether there is one.
fn find_object(walk: &mut Walk<'_>) -> Result<bool> {
    loop {
        match walk.peek()? {
            None => return Ok(false),
            Some(b'{') => return Ok(true),
            // Files that were joined with `cat` have a byte-order mark at each seam.
            Some(_) if walk.input.peek(3) == "\u{feff}".as_bytes() => walk.input.consume(3),
            Some(_) => {
                return Err(unreadable(
                    "this follows a JSON object, and is not another; objects with commas between \
                     them need `[` and `]` around them",
                ));
            }
        }
    }
}

fn unbalanced() -> Error {
    unreadable("the element's brackets or quotes do not match, which hides the rest of the file")
}
