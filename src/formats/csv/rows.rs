//! Cuts text into rows of cells with `csv_core`, and finds the damage that it lets pass.

use std::io::BufRead;

use csv_core::{ReadRecordResult, ReaderBuilder};

use crate::error::{Error, Result, bad_sample, unreadable};
use crate::formats::shards::{RecordPlace, USUAL_RECORD_BYTES, most_parts};
use crate::io::Input;

/// An empty cell is one byte in the file and dozens in memory, so bytes alone do not bound a row.
/// This many are allowed unless `max_record_bytes` is raised.
const MAX_CELLS: usize = 1_000_000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Encoding {
    Utf8,
    Windows1252,
    /// The file's start is ASCII. A later row is read as UTF-8 if it is valid, or else as
    /// Windows-1252.
    Either,
}

pub(super) struct Rows {
    parser: csv_core::Reader,
    /// The delimiter, if quotes have a meaning.
    quoted_by: Option<u8>,
    /// The current row as it was written, if it has a quote.
    raw: Vec<u8>,
    line_break: u8,
    limit: usize,
    most_cells: usize,
    /// The cells of the current row, end to end. `ends` has where each one ends, and `cells` how
    /// many there are. Both buffers may be longer than the row needs.
    text: Vec<u8>,
    ends: Vec<usize>,
    cells: usize,
    /// The line breaks read so far.
    pub(super) lines: u64,
    /// The line on which the current row starts, counting from 1.
    pub(super) first_line: u64,
    /// Whether the current row ran into the end of the file, with no line break.
    is_last_unended: bool,
}

impl Rows {
    pub(super) fn new(delimiter: u8, line_break: u8, limit: usize, is_quoted: bool) -> Self {
        let parser = ReaderBuilder::new()
            .delimiter(delimiter)
            .quoting(is_quoted)
            .build();
        let (text, ends) = (vec![0; 256], vec![0; 16]);
        Self {
            parser,
            quoted_by: is_quoted.then_some(delimiter),
            raw: Vec::new(),
            line_break,
            limit,
            most_cells: most_parts(MAX_CELLS, USUAL_RECORD_BYTES, limit),
            text,
            ends,
            cells: 0,
            lines: 0,
            first_line: 0,
            is_last_unended: false,
        }
    }

    /// About how much memory the current row takes.
    pub(super) fn bytes(&self) -> usize {
        self.len() + self.cells * size_of::<usize>()
    }

    fn len(&self) -> usize {
        self.ends[..self.cells].last().copied().unwrap_or(0)
    }

    pub(super) fn cells(
        &self,
    ) -> impl ExactSizeIterator<Item = &[u8]> + DoubleEndedIterator + Clone {
        let start = |cell: usize| cell.checked_sub(1).map_or(0, |before| self.ends[before]);
        (0..self.cells).map(move |cell| &self.text[start(cell)..self.ends[cell]])
    }

    pub(super) fn skip_lines(&mut self, input: &mut Input, lines: u64) -> Result<()> {
        while self.lines < lines
            && input
                .skip_until(self.line_break)
                .map_err(|cause| input.explain(cause))?
                > 0
        {
            self.lines += 1;
        }
        Ok(())
    }

    /// Reads the next row that is not blank. Returns `false` at the end.
    pub(super) fn read(&mut self, input: &mut Input) -> Result<bool> {
        loop {
            while let Some(&byte @ (b'\r' | b'\n')) = input.available()?.first() {
                self.lines += u64::from(byte == self.line_break);
                input.consume(1);
            }
            if input.available()?.is_empty() {
                return Ok(false);
            }
            self.first_line = self.lines + 1;
            let quotes = self
                .parse(input)
                .map_err(|error| RecordPlace::Line(self.first_line).annotate(error))?;
            if quotes > 0 || !self.text[..self.len()].trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    /// Parses one row, and returns how many quotes it has.
    fn parse(&mut self, input: &mut Input) -> Result<usize> {
        let (mut len, mut quotes) = (0, 0);
        self.cells = 0;
        self.raw.clear();
        loop {
            let buffered = input.available()?;
            self.is_last_unended = buffered.is_empty();
            // If the file has no final line break, add one. It ends the row, except inside quotes.
            let bytes = if self.is_last_unended {
                b"\n"
            } else {
                buffered
            };
            let (outcome, read, written, cells) =
                self.parser
                    .read_record(bytes, &mut self.text[len..], &mut self.ends[self.cells..]);
            (len, self.cells) = (len + written, self.cells + cells);
            if !self.is_last_unended {
                let count = |byte: u8| bytecount::count(&bytes[..read], byte);
                quotes += count(b'"');
                self.lines += count(self.line_break) as u64;
                // A row that ends here with no quote cannot have a stray one, and needs no copy.
                if quotes > 0 || outcome != ReadRecordResult::Record {
                    self.raw.extend_from_slice(&bytes[..read]);
                }
                input.consume(read);
            }
            match outcome {
                _ if len + self.cells > self.limit => return Err(self.too_long()),
                _ if self.cells > self.most_cells => {
                    return Err(unreadable(format!(
                        "the row is over the limit of {} cells, which grows with `max_record_bytes`",
                        self.most_cells
                    )));
                }
                ReadRecordResult::Record | ReadRecordResult::End => break,
                ReadRecordResult::OutputFull => self.text.resize(self.text.len() * 2, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(self.ends.len() * 2, 0),
                ReadRecordResult::InputEmpty if !self.is_last_unended => {}
                ReadRecordResult::InputEmpty if self.lines < self.first_line => {
                    return Err(bad_sample("the file is cut short, inside a quoted cell"));
                }
                ReadRecordResult::InputEmpty => {
                    return Err(unreadable(
                        "a quote here is never closed; if quotes are text, use `without_quoting`",
                    ));
                }
            }
        }
        // A stray quote swallows the rows up to the next quote, so check a row that spans lines.
        // Check every row of a tab-separated file, because those are often not quoted at all.
        let is_suspect = |&delimiter: &u8| {
            quotes > 0
                && (delimiter == b'\t'
                    || self.lines > self.first_line
                    || (self.lines == self.first_line && !self.raw.ends_with(&[self.line_break])))
        };
        if self
            .quoted_by
            .filter(is_suspect)
            .is_some_and(|delimiter| self.has_stray_quote(delimiter))
        {
            return Err(unreadable(
                "text follows a closing quote, so rows may have run together; if quotes are text, use `without_quoting`",
            ));
        }
        Ok(quotes)
    }

    /// Whether text follows a quote that closes a cell.
    fn has_stray_quote(&self, delimiter: u8) -> bool {
        let (mut is_inside, mut closed_at) = (false, None);
        memchr::memchr_iter(b'"', &self.raw).any(|at| {
            if !std::mem::take(&mut is_inside) {
                is_inside = at == 0 || self.raw[at - 1] == delimiter || closed_at == Some(at - 1);
                return false;
            }
            closed_at = Some(at);
            self.raw
                .get(at + 1)
                .is_some_and(|next| ![b'"', b'\r', b'\n', delimiter].contains(next))
        })
    }

    fn too_long(&self) -> Error {
        unreadable(format!(
            "the row is over {} bytes, or a quote is not closed; see `max_record_bytes`",
            self.limit
        ))
    }

    /// Makes the current row UTF-8.
    pub(super) fn decode(&mut self, encoding: Encoding) -> Result<()> {
        let text = &self.text[..self.len()];
        let is_fine = match encoding {
            Encoding::Windows1252 => text.is_ascii(),
            _ => simdutf8::basic::from_utf8(text).is_ok_and(|text| {
                self.ends[..self.cells]
                    .iter()
                    .all(|&end| text.is_char_boundary(end))
            }),
        };
        if is_fine {
            return Ok(());
        }
        let fault = self.cells().find_map(|cell| str::from_utf8(cell).err());
        let is_cut = self.is_last_unended && fault.is_some_and(|fault| fault.error_len().is_none());
        match encoding {
            Encoding::Utf8 => {
                return Err(bad_sample(
                    "the row is not UTF-8, as the rest of the file is",
                ));
            }
            Encoding::Either if is_cut => {
                return Err(bad_sample("the file is cut short, inside a character"));
            }
            _ => {}
        }
        let mut text = Vec::new();
        let ends = self.cells().map(|cell| {
            text.extend(
                encoding_rs::WINDOWS_1252
                    .decode_without_bom_handling(cell)
                    .0
                    .bytes(),
            );
            text.len()
        });
        self.ends = ends.collect();
        self.text = text;
        Ok(())
    }
}
