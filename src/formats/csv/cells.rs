//! Splits a row into cells of UTF-8 text, without their quotes.

use std::ops::Range;

use super::escapes::Scanner;
use super::rows::{MAX_CELLS, Syntax, escaped_quote};
use crate::error::Result;
use crate::formats::text::Charset;

/// The cells of one row. Its memory is used again for the next.
#[derive(Default)]
pub struct Cells {
    text: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Cells {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> &[u8] {
        self.spans
            .get(index)
            .map_or(&[], |span| &self.text[span.clone()])
    }

    #[inline]
    pub(super) fn iter(
        &self,
    ) -> impl ExactSizeIterator<Item = &[u8]> + DoubleEndedIterator + Clone {
        self.spans.iter().map(|span| &self.text[span.clone()])
    }

    /// Splits a row that `Rows` has found, and leaves its bytes in their encoding.
    pub(super) fn split(&mut self, row: &[u8], syntax: &Syntax) -> Result<()> {
        if syntax.has_escapes {
            return self.split_escaped(row, syntax);
        }
        let row = match row {
            [row @ .., b'\r' | b'\n'] | row => row,
        };
        self.text.clear();
        self.text.extend_from_slice(row);
        self.spans.clear();
        if let Some(long) = syntax.long_delimiter {
            return self.split_at_long(long, syntax);
        }
        let mut start = 0;
        while start <= row.len() {
            let (span, end) = match syntax.is_quoted && row.get(start) == Some(&b'"') {
                true => self.unquote(row, start, syntax)?,
                false => {
                    let end = find(syntax.delimiter, row, start);
                    (start..end, end)
                }
            };
            self.spans.push(span);
            if self.spans.len() > MAX_CELLS {
                syntax.check_cells(self.spans.len())?;
            }
            start = end + 1;
        }
        Ok(())
    }

    fn split_escaped(&mut self, row: &[u8], syntax: &Syntax) -> Result<()> {
        self.text.clear();
        self.spans.clear();
        let (mut start, mut fits) = (0, Ok(()));
        Scanner::new(syntax.delimiter, syntax.is_quoted).scan(row, |byte| match byte {
            Some(byte) => self.text.push(byte),
            None if fits.is_ok() => {
                self.spans.push(start..self.text.len());
                start = self.text.len();
                if self.spans.len() >= MAX_CELLS {
                    fits = syntax.check_cells(self.spans.len() + 1);
                }
            }
            None => {}
        });
        self.spans.push(start..self.text.len());
        fits
    }

    fn split_at_long(&mut self, delimiter: &str, syntax: &Syntax) -> Result<()> {
        let mut start = 0;
        for end in memchr::memmem::find_iter(&self.text, delimiter).chain([self.text.len()]) {
            self.spans.push(start..end);
            if self.spans.len() > MAX_CELLS {
                syntax.check_cells(self.spans.len())?;
            }
            start = end + delimiter.len();
        }
        Ok(())
    }

    /// Closes up the text of the quoted cell at `start`. Returns its span, and where it ends in
    /// `row`. What follows the closing quote is kept as it is.
    fn unquote(
        &mut self,
        row: &[u8],
        start: usize,
        syntax: &Syntax,
    ) -> Result<(Range<usize>, usize)> {
        let (mut from, mut written) = (start + 1, start + 1);
        let mut keep = |part: Range<usize>| {
            if part.start > written {
                self.text[written..][..part.len()].copy_from_slice(&row[part.clone()]);
            }
            written += part.len();
        };
        let mut quote = find(b'"', row, from);
        while row.get(quote + 1) == Some(&b'"') {
            keep(from..quote + 1);
            from = quote + 2;
            quote = find(b'"', row, from);
        }
        keep(from..quote);
        let after = row.len().min(quote + 1);
        let end = find(syntax.delimiter, row, after);
        if after < end && row[quote - 1] == b'\\' && syntax.is_wary {
            return Err(escaped_quote());
        }
        keep(after..end);
        Ok((start + 1..written, end))
    }

    /// Splits a row, and makes its cells UTF-8.
    #[inline]
    pub(super) fn decode(&mut self, row: &[u8], syntax: &Syntax, charset: Charset) -> Result<()> {
        if syntax.delimiter.is_ascii() {
            return self.split(charset.decode(row)?.as_bytes(), syntax);
        }
        // Any other delimiter is a byte, and not a character, so it would not outlast the decoding.
        self.split(row, syntax)?;
        let bytes = std::mem::take(&mut self.text);
        for span in &mut self.spans {
            let cell = charset.decode(&bytes[span.clone()])?;
            *span = self.text.len()..self.text.len() + cell.len();
            self.text.extend(cell.bytes());
        }
        Ok(())
    }
}

/// The index of the first `byte` from `from` on, or else the row's length.
///
/// Most cells are too short to repay a call of `memchr`, so the first words are searched here.
#[inline(always)]
fn find(byte: u8, row: &[u8], mut from: usize) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    for _ in 0..4 {
        let Some(word) = row[from..].first_chunk() else {
            let found = row[from..].iter().position(|&other| other == byte);
            return found.map_or(row.len(), |at| from + at);
        };
        // The lowest bit that is set here is in the first byte that is zero in `differences`.
        let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
        match differences.wrapping_sub(ONES) & !differences & (ONES << 7) {
            0 => from += 8,
            zeros => return from + zeros.trailing_zeros() as usize / 8,
        }
    }
    memchr::memchr(byte, &row[from..]).map_or(row.len(), |at| from + at)
}
