//! Finds where each row of a CSV file ends, and the damage that would run rows together.
//!
//! This is the serial part of reading, so it looks only at line breaks and quotes. `csv_core`
//! cannot do that without also copying out every cell, which is several times slower.

use std::io::BufRead;

use super::escapes::Scanner;
use crate::error::{Error, Result, bad_sample, unreadable};
use crate::formats::shards::{RecordPlace, USUAL_RECORD_BYTES, most_parts};
use crate::io::Input;

/// An empty cell is one byte in the file and dozens in memory, so bytes alone do not bound a row.
/// This many are allowed unless `max_record_bytes` is raised.
pub(super) const MAX_CELLS: usize = 1_000_000;

/// How a file separates its rows and cells.
#[derive(Clone, Copy)]
pub(super) struct Syntax {
    pub(super) delimiter: u8,
    /// A delimiter of several bytes, such as `::`, which starts with `delimiter`. A file that has
    /// one has no quoting.
    pub(super) long_delimiter: Option<&'static str>,
    /// The byte that counts lines. A row ends at either kind of line break.
    pub(super) line_break: u8,
    pub(super) is_quoted: bool,
    /// Whether a backslash escapes a quote, a delimiter, a line break or itself.
    pub(super) has_escapes: bool,
    /// Whether what is valid, but looks like a mistake, is an error.
    pub(super) is_wary: bool,
    /// The most bytes in a row.
    pub(super) limit: usize,
}

impl Syntax {
    /// The delimiter, for a message.
    pub(super) fn shown_delimiter(&self) -> String {
        let delimiter = self.long_delimiter.map(str::as_bytes);
        format!(
            "\"{}\"",
            delimiter.unwrap_or(&[self.delimiter]).escape_ascii()
        )
    }

    /// Whether a row of such bytes has only empty cells.
    #[inline]
    pub(super) fn is_blank(&self, byte: u8) -> bool {
        byte == self.delimiter || byte.is_ascii_whitespace()
    }

    /// What to add to the error of a row whose quotes seem to be escaped.
    #[cold]
    pub(super) fn hint_at_escapes(&self, row: &[u8]) -> &'static str {
        match !self.has_escapes && memchr::memmem::find(row, b"\\\"").is_some() {
            true => "; if a backslash escapes a quote, use `backslash_escapes`",
            false => "",
        }
    }

    /// Counts the cells in the start of a row, without keeping them.
    #[cold]
    fn count_cells(&self, row: &[u8]) -> usize {
        if let Some(long) = self.long_delimiter {
            return 1 + memchr::memmem::find_iter(row, long).count();
        }
        let mut quotes = Quotes::default();
        let is_between_cells = |&at: &usize| {
            if self.is_quoted && row[at] == b'"' {
                quotes.take(row, at, self.delimiter);
            }
            row[at] == self.delimiter && !quotes.is_open
        };
        let marks = memchr::memchr2_iter(self.delimiter, b'"', row);
        1 + marks.filter(is_between_cells).count()
    }

    #[cold]
    pub(super) fn check_cells(&self, cells: usize) -> Result<()> {
        match most_parts(MAX_CELLS, USUAL_RECORD_BYTES, self.limit) {
            most if cells > most => Err(unreadable(format!(
                "the row is over the limit of {most} cells, which grows with `max_record_bytes`"
            ))),
            _ => Ok(()),
        }
    }
}

/// The error of a row that has `\"` where only an escaped quote makes sense.
#[cold]
pub(super) fn escaped_quote() -> Error {
    unreadable(
        "a backslash here seems to escape a quote; use `backslash_escapes` if it does, and \
         `as_written` if it is text",
    )
}

#[derive(Clone, Copy)]
pub(super) struct Rows {
    syntax: Syntax,
    /// The line breaks read so far, unless reading began in the middle of the file.
    pub(super) lines: Option<u64>,
    /// The offset from which no row is read.
    pub(super) end: u64,
    /// Whether a row of only delimiters counts. Spreadsheets leave such rows below a table.
    pub(super) keeps_empty_cells: bool,
    /// Whether the last row has a line break inside quotes.
    pub(super) spans_lines: bool,
}

/// What the quotes of a row have shown so far.
#[derive(Default)]
struct Quotes {
    is_open: bool,
    /// The index just after the last quote that closed a cell.
    closed_at: Option<usize>,
    /// Whether text follows such a quote.
    has_stray: bool,
    /// Of the quotes that are mere text, whether some follow a backslash, and whether some do not.
    has_escaped: bool,
    has_bare: bool,
}

impl Quotes {
    /// Takes in `row[from..]`, which ends at a line break.
    #[inline]
    fn scan(&mut self, row: &[u8], from: usize, delimiter: u8) {
        memchr::memchr_iter(b'"', &row[from..]).for_each(|at| self.take(row, from + at, delimiter));
    }

    /// Takes in the quote at `at`. A quote opens a cell only at its start.
    #[inline]
    fn take(&mut self, row: &[u8], at: usize, delimiter: u8) {
        if std::mem::take(&mut self.is_open) {
            self.closed_at = Some(at + 1);
            let is_text = |next: &u8| ![b'"', b'\r', b'\n', delimiter].contains(next);
            self.has_stray |= row.get(at + 1).is_some_and(is_text);
        } else {
            self.is_open = at == 0 || self.closed_at == Some(at) || row[at - 1] == delimiter;
            if !self.is_open {
                self.has_escaped |= row[at - 1] == b'\\';
                self.has_bare |= row[at - 1] != b'\\';
            }
        }
    }
}

/// Whether a row's first line leaves a quote open, or may have escaped its last one. Most lines show
/// that by their last quote, so this goes backwards.
///
/// An even run of quotes changes nothing. An odd one at a cell's start opens a cell, or closes one
/// that is open. After any other odd run no cell is open, whether it closed one or was mere text.
#[inline]
fn needs_a_closer_look(mut line: &[u8], delimiter: u8) -> bool {
    let mut is_inside = false;
    while let Some(last) = memchr::memrchr(b'"', line) {
        let before = line[..last].iter().rposition(|&byte| byte != b'"');
        line = &line[..before.map_or(0, |at| at + 1)];
        if (last - line.len()).is_multiple_of(2) {
            if let Some(&byte) = line.last().filter(|&&byte| byte != delimiter) {
                return is_inside || byte == b'\\';
            }
            is_inside = !is_inside;
        }
    }
    is_inside
}

impl Rows {
    pub(super) fn new(syntax: Syntax) -> Self {
        let (lines, end) = (Some(0), u64::MAX);
        Self {
            syntax,
            lines,
            end,
            keeps_empty_cells: false,
            spans_lines: false,
        }
    }

    pub(super) fn skip_lines(&mut self, input: &mut Input, count: u64) -> Result<()> {
        while let Some(lines) = self.lines.as_mut().filter(|lines| **lines < count) {
            let skipped = input.skip_until(self.syntax.line_break);
            match skipped.map_err(|cause| input.explain(cause))? {
                0 => break,
                _ => *lines += 1,
            }
        }
        Ok(())
    }

    /// Appends the next row that is not blank to `out`, with its line break if it has one. Returns
    /// the row's place, or `None` at the end.
    #[inline]
    pub(super) fn read(
        &mut self,
        input: &mut Input,
        out: &mut Vec<u8>,
    ) -> Result<Option<RecordPlace>> {
        let start = out.len();
        while input.position() < self.end && !input.available()?.is_empty() {
            let at = match self.lines {
                Some(lines) => RecordPlace::Line(lines + 1),
                None => RecordPlace::Offset(input.position()),
            };
            self.append_row(input, out)
                .map_err(|error| at.annotate(error))?;
            let is_blank = |&byte: &u8| match byte == self.syntax.delimiter {
                true => !self.keeps_empty_cells,
                false => byte.is_ascii_whitespace(),
            };
            if out.len() - start > MAX_CELLS || !out[start..].iter().all(is_blank) {
                return Ok(Some(at));
            }
            out.truncate(start);
        }
        Ok(None)
    }

    #[inline]
    fn append_row(&mut self, input: &mut Input, out: &mut Vec<u8>) -> Result<()> {
        if self.syntax.has_escapes {
            return self.append_escaped_row(input, out);
        }
        let (start, mut quotes, mut spans_lines) = (out.len(), Quotes::default(), false);
        loop {
            let scanned = out.len() - start;
            let line_break = self.append_line(input, out, start)?;
            let (
                row,
                Syntax {
                    delimiter,
                    is_quoted,
                    ..
                },
            ) = (&out[start..], self.syntax);
            // Only the rows that are checked below need a look at each of their quotes.
            if is_quoted
                && (scanned > 0 || delimiter == b'\t' || needs_a_closer_look(row, delimiter))
            {
                quotes.scan(row, scanned, delimiter);
            }
            match (quotes.is_open, line_break) {
                (false, _) => break,
                (true, Some(byte)) => spans_lines |= byte == self.syntax.line_break,
                (true, None) => return Err(self.unclosed(row, spans_lines)),
            }
        }
        self.spans_lines = spans_lines;
        // A stray quote swallows the rows up to the next quote, so check a row that spans lines.
        // Check every row of a tab-separated file, because those are often not quoted at all.
        if quotes.has_stray && (spans_lines || self.syntax.delimiter == b'\t') {
            return Err(self.run_together(&out[start..]));
        }
        match quotes.has_escaped && !quotes.has_bare && self.syntax.is_wary {
            true => Err(escaped_quote()),
            false => Ok(()),
        }
    }

    fn append_escaped_row(&mut self, input: &mut Input, out: &mut Vec<u8>) -> Result<()> {
        let mut scanner = Scanner::new(self.syntax.delimiter, self.syntax.is_quoted);
        let (start, mut spans_lines) = (out.len(), false);
        loop {
            let scanned = out.len();
            let line_break = self.append_line(input, out, start)?;
            if scanner.scan(&out[scanned..], drop) || line_break.is_none() {
                break;
            }
            spans_lines = true;
        }
        self.spans_lines = spans_lines;
        match (scanner.is_in_quotes(), scanner.has_stray && spans_lines) {
            (true, _) => Err(self.unclosed(&out[start..], spans_lines)),
            (_, true) => Err(self.run_together(&out[start..])),
            _ => Ok(()),
        }
    }

    #[cold]
    fn unclosed(&self, row: &[u8], spans_lines: bool) -> Error {
        let hint = self.syntax.hint_at_escapes(row);
        match spans_lines {
            true => unreadable(format!(
                "a quote here is never closed; if quotes are text, use `without_quoting`{hint}"
            )),
            false => bad_sample(format!("the file is cut short, inside a quoted cell{hint}")),
        }
    }

    #[cold]
    fn run_together(&self, row: &[u8]) -> Error {
        unreadable(format!(
            "text follows a closing quote, so rows may have run together; if quotes are text, use \
             `without_quoting`{}",
            self.syntax.hint_at_escapes(row)
        ))
    }

    /// Appends bytes up to and with the next line break, and returns that unless the file ends
    /// first. The row began at `start`.
    #[inline]
    pub(super) fn append_line(
        &mut self,
        input: &mut Input,
        out: &mut Vec<u8>,
        start: usize,
    ) -> Result<Option<u8>> {
        loop {
            let buffered = input.available()?;
            let found = memchr::memchr2(b'\n', b'\r', buffered);
            if out.len() - start + found.unwrap_or(buffered.len()) > self.syntax.limit {
                return Err(unreadable(format!(
                    "the row is over {} bytes, or a quote is not closed; see `max_record_bytes`",
                    self.syntax.limit
                )));
            }
            let line_break = found.map(|at| buffered[at]);
            let used = found.map_or(buffered.len(), |at| at + 1);
            out.extend_from_slice(&buffered[..used]);
            input.consume(used);
            // A very long row's cells are counted each time that its length has doubled.
            let len = out.len() - start;
            if len > MAX_CELLS && len.leading_zeros() < (len - used).leading_zeros() {
                (self.syntax).check_cells(self.syntax.count_cells(&out[start..]))?;
            }
            if let Some(lines) = &mut self.lines {
                *lines += u64::from(line_break == Some(self.syntax.line_break));
            }
            if found.is_some() || used == 0 {
                return Ok(line_break);
            }
        }
    }
}
