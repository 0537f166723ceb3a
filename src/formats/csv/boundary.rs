//! Finds the start of a row in the middle of a file, where a line break may lie inside quotes.
//!
//! After an odd run of quotes that is not at a cell's start, no cell is open, whether the run
//! closed one or was mere text. So the row that such a run is in has a certain end. Where there is
//! none for a long way, the text is read as if it began inside quotes and as if it did not, and the
//! reading that looks more like rows is taken. The reader of the block before knows better, and
//! fails if that guess is wrong.

use std::io::BufRead;

use super::options::Options;
use super::table::Start;
use crate::error::Result;
use crate::formats::shards::OpenFile;
use crate::formats::text::Text;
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
    let mut text = Text::open(&file, bytes, &options.encoding)?;
    if text.input.is_decoded() {
        return Ok(None);
    }
    let kept = access.kept().map(|kept| (&**kept, &file));
    let start = Start::of(&mut text, options, limit, kept)?;
    let mut input = text.input;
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
        let len = text.len();
        let readings =
            [true, false].map(|is_open| Guess::of(text, is_open, syntax.delimiter, columns));
        if let Some(best) = readings
            .into_iter()
            .flatten()
            .max_by_key(|guess| guess.fitness)
        {
            return Ok(Some(at + best.start as u64));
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

/// A row's start, if some text is taken to begin inside quotes, or outside them.
struct Guess {
    start: usize,
    /// The percentage of the rows from there on that have just the header's number of cells.
    fitness: usize,
}

impl Guess {
    /// It is `None` unless half of the first whole rows have about as many cells as the header.
    fn of(text: &[u8], is_open: bool, delimiter: u8, columns: usize) -> Option<Self> {
        // Only a byte that is no quote shows whether the next one starts a cell.
        let from = text.iter().position(|&byte| byte != b'"')?;
        if is_open {
            memchr::memchr(b'"', &text[from..])?;
        }
        let mut quotes = Quotes {
            is_open,
            may_open: false,
        };
        let first = text[from..]
            .iter()
            .position(|&byte| quotes.ends_row(byte, delimiter))?;
        let start = from + first + 1;
        let (mut rows, mut cells, mut len) = (Vec::new(), 1, 0);
        for &byte in &text[start..] {
            if quotes.ends_row(byte, delimiter) {
                rows.extend((len > 0).then_some(cells));
                (cells, len) = (1, 0);
            } else {
                cells += usize::from(byte == delimiter && !quotes.is_open);
                len += 1;
            }
            if rows.len() == 64 {
                break;
            }
        }
        let with = |cells: usize| rows.iter().filter(|&&found| found == cells).count();
        let fitting = with(columns) + with(columns.saturating_sub(1));
        (!rows.is_empty() && 2 * fitting >= rows.len()).then(|| Self {
            start,
            fitness: 100 * with(columns) / rows.len(),
        })
    }
}

/// A quote opens a cell at its start, and opens it again straight after one that closed it.
#[derive(Default)]
struct Quotes {
    is_open: bool,
    may_open: bool,
}

impl Quotes {
    fn ends_row(&mut self, byte: u8, delimiter: u8) -> bool {
        let ends_row = !self.is_open && is_break(byte);
        (self.is_open, self.may_open) = match byte {
            b'"' if self.is_open => (false, true),
            b'"' => (self.may_open, false),
            _ if self.is_open => (true, false),
            _ => (false, ends_row || byte == delimiter),
        };
        ends_row
    }
}

/// Reads on from a place where no cell is open, and returns the offset after the row's end.
fn end_of_row(input: &mut Input, delimiter: u8) -> Result<Option<u64>> {
    let mut quotes = Quotes::default();
    loop {
        let (at, text) = (input.position(), input.available()?);
        if let Some(index) = text
            .iter()
            .position(|&byte| quotes.ends_row(byte, delimiter))
        {
            return Ok(Some(at + index as u64 + 1));
        }
        match text.len() {
            0 => return Ok(None),
            len => input.consume(len),
        }
    }
}
