//! Finds the start of a row in the middle of a file, where a line break may lie inside quotes.
//!
//! After an odd run of quotes that is not at a cell's start, no cell is open, whether the run
//! closed one or was mere text. So the row that such a run is in has a certain end. Where there is
//! none for a long way, and the lines look like rows, they are taken to be. The reader of the block
//! before knows better, and fails if that guess is wrong.

use std::io::BufRead;

use super::dialect::Options;
use super::table::Start;
use crate::error::Result;
use crate::formats::shards::OpenFile;
use crate::formats::text::open_text;
use crate::io::{HEAD, Input};

fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Returns a row's start at `offset` or later. It is `None` if the file has none, or cannot seek.
pub(super) fn find(open_file: OpenFile, options: &Options, offset: u64) -> Result<Option<u64>> {
    let OpenFile {
        file,
        bytes,
        access,
        max_record_bytes: limit,
        ..
    } = open_file;
    let (mut input, is_unicode) = open_text(bytes)?;
    if input.is_decoded() {
        return Ok(None);
    }
    let start = Start::of(
        &mut input,
        is_unicode,
        options,
        limit,
        access.kept().map(|kept| (&**kept, &file)),
    )?;
    let (syntax, columns) = (start.header.syntax, start.header.columns.len());
    if !syntax.is_quoted {
        return Ok(Some(offset));
    }
    input.skip_to(offset.max(start.data).saturating_sub(1))?;
    loop {
        let (at, text) = (input.position(), input.peek(HEAD));
        if let Some(after) = closing_quote(text, syntax.delimiter) {
            input.consume(after);
            return end_of_row(&mut input, syntax.delimiter);
        }
        let (first, len) = (text.iter().position(|&byte| is_break(byte)), text.len());
        if let Some(first) =
            first.filter(|&first| look_like_rows(&text[first..], syntax.delimiter, columns))
        {
            return Ok(Some(at + first as u64 + 1));
        }
        if len < HEAD {
            return input.check_deferred().map(|()| None);
        }
        // A run of quotes at the very end is seen again, with the byte before it.
        input.consume(len - 64);
    }
}

/// The index after the first odd run of quotes that is not at a cell's start.
fn closing_quote(text: &[u8], delimiter: u8) -> Option<usize> {
    let mut from = text.iter().position(|&byte| byte != b'"')?;
    loop {
        let start = from + memchr::memchr(b'"', &text[from..])?;
        let len = text[start..].iter().position(|&byte| byte != b'"')?;
        from = start + len;
        if len % 2 == 1 && text[start - 1] != delimiter && !is_break(text[start - 1]) {
            return Some(from);
        }
    }
}

/// Whether at least half of the first whole lines have about a row's delimiters.
fn look_like_rows(text: &[u8], delimiter: u8, columns: usize) -> bool {
    let lines = text.split_inclusive(|&byte| is_break(byte));
    let whole = lines.filter(|line| line.len() > 1 && is_break(line[line.len() - 1]));
    let fits = |line| {
        (columns.saturating_sub(1)..=columns)
            .contains(&(1 + memchr::memchr_iter(delimiter, line).count()))
    };
    let (all, fitting) = whole.take(64).fold((0, 0), |(all, fitting), line| {
        (all + 1, fitting + usize::from(fits(line)))
    });
    all > 0 && 2 * fitting >= all
}

/// Reads on from a place where no cell is open, and returns the offset after the row's end.
fn end_of_row(input: &mut Input, delimiter: u8) -> Result<Option<u64>> {
    // A quote opens a cell at its start, and opens it again straight after one that closed it.
    let (mut is_open, mut may_open) = (false, false);
    loop {
        let (at, text) = (input.position(), input.available()?);
        for (index, &byte) in text.iter().enumerate() {
            (is_open, may_open) = match byte {
                b'"' if is_open => (false, true),
                b'"' => (may_open, false),
                _ if is_open => (true, false),
                _ if is_break(byte) => return Ok(Some(at + index as u64 + 1)),
                _ => (false, byte == delimiter),
            };
        }
        match text.len() {
            0 => return Ok(None),
            len => input.consume(len),
        }
    }
}
