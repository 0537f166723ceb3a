//! Splits a row into cells of UTF-8 text, without their quotes.

use std::ops::Range;

use super::rows::{MAX_CELLS, Syntax};
use crate::error::{Result, bad_sample};

#[derive(Clone, Copy, Debug)]
pub(super) enum Encoding {
    Utf8,
    Windows1252,
    /// The file's start is ASCII. A later row is read as UTF-8 if it is valid, or else as
    /// Windows-1252.
    Either,
}

impl Encoding {
    /// Whether `text` needs no conversion.
    #[inline]
    fn leaves(self, text: &[u8]) -> bool {
        match self {
            Self::Windows1252 => text.is_ascii(),
            _ => simdutf8::basic::from_utf8(text).is_ok(),
        }
    }
}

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
                true => self.unquote(row, start, syntax.delimiter),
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
    fn unquote(&mut self, row: &[u8], start: usize, delimiter: u8) -> (Range<usize>, usize) {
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
        let end = find(delimiter, row, after);
        keep(after..end);
        (start + 1..written, end)
    }

    /// Splits a row, and makes its cells UTF-8.
    #[inline]
    pub(super) fn decode(&mut self, row: &[u8], syntax: &Syntax, encoding: Encoding) -> Result<()> {
        self.split(row, syntax)?;
        if (syntax.delimiter.is_ascii() && encoding.leaves(row))
            || self.iter().all(|cell| encoding.leaves(cell))
        {
            return Ok(());
        }
        let fault = self.iter().find_map(|cell| str::from_utf8(cell).err());
        let is_unended = !matches!(row, [.., b'\r' | b'\n']);
        match encoding {
            Encoding::Utf8 => Err(bad_sample(
                "the row is not UTF-8, as the rest of the file is",
            )),
            Encoding::Either
                if is_unended && fault.is_some_and(|fault| fault.error_len().is_none()) =>
            {
                Err(bad_sample("the file is cut short, inside a character"))
            }
            _ => {
                self.convert_from_windows_1252();
                Ok(())
            }
        }
    }

    fn convert_from_windows_1252(&mut self) {
        let mut text = Vec::new();
        for span in &mut self.spans {
            let (cell, _) =
                encoding_rs::WINDOWS_1252.decode_without_bom_handling(&self.text[span.clone()]);
            *span = text.len()..text.len() + cell.len();
            text.extend(cell.bytes());
        }
        self.text = text;
    }
}

/// The index of the first `byte` from `from` on, or else the row's length.
///
/// Most cells are too short to repay a call of `memchr`, so the first words are searched here.
#[inline]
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
