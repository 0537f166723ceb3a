//! CSV, as people and spreadsheets save it.

mod dialect;
mod rows;

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::cell::{self, Decimals};
use super::shards::{FileOffset, Format, OpenFile, Reader, Record, RecordPlace, Shards, Share};
use super::{FileFormat, text};
use crate::checkpoint::Part;
use crate::error::{Error, ErrorKind, Result, bad_sample, unreadable};
use crate::io::{HEAD, Input};
use dialect::{Dialect, Options};
use rows::{Encoding, Rows};

/// CSV files, as one `T` a row.
///
/// The delimiter, the encoding and the header's line are detected from each file's first 64 KiB. A
/// struct's fields match columns in any order and case, and a tuple takes them in order. A cell
/// stays text unless its field asks for a number.
///
/// ```
/// #[derive(Debug, PartialEq, serde::Deserialize)]
/// struct Price { code: String, unit_price: Option<f32> }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.csv");
/// std::fs::write(&path, "Price list\nCode;Unit price\n007;1,5\nNA;NA\n")?;
/// let mut rows = feedrail::formats::Csv::<Price>::open(&path)?.pipeline();
/// assert_eq!(rows.blocking_next().unwrap()?, Price { code: "007".into(), unit_price: Some(1.5) });
/// assert_eq!(rows.blocking_next().unwrap()?, Price { code: "NA".into(), unit_price: None });
/// # Ok::<(), feedrail::BoxError>(())
/// ```
pub type Csv<T> = Shards<CsvFormat<T>>;

impl<T> Csv<T> {
    /// Sets the delimiter, in place of choosing among comma, semicolon, tab and `|`.
    pub fn delimiter(mut self, delimiter: u8) -> Self {
        self.format.options.delimiter = Some(delimiter);
        self
    }

    /// Takes the first row from `line` on as the header, counting from 1.
    pub fn header_line(mut self, line: u64) -> Self {
        self.format.options.header_line = Some(line);
        self
    }

    /// Treats quotes as ordinary text, as many tab-separated files need.
    pub fn without_quoting(mut self) -> Self {
        self.format.options.is_unquoted = true;
        self
    }

    /// Names the columns of files that have no header.
    pub fn without_header(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.format.options.columns = Some(columns.into_iter().map(Into::into).collect());
        self
    }
}

#[derive(Debug)]
pub struct CsvFormat<T> {
    options: Options,
    record: PhantomData<fn() -> T>,
}

impl<T> Default for CsvFormat<T> {
    fn default() -> Self {
        Self {
            options: Options::default(),
            record: PhantomData,
        }
    }
}

impl<T> Clone for CsvFormat<T> {
    fn clone(&self) -> Self {
        Self {
            options: self.options.clone(),
            record: PhantomData,
        }
    }
}

impl<T: DeserializeOwned + Send + 'static> Format for CsvFormat<T> {
    type Item = T;
    type Reader = CsvReader<T>;

    const KIND: FileFormat = FileFormat::Csv;
    const NAME: &str = "CSV";

    fn describe(&self, part: Part) -> Part {
        let Options {
            delimiter,
            header_line,
            columns,
            is_unquoted,
        } = &self.options;
        part.with_some("delimiter", delimiter.map(|byte| format!("byte {byte}")))
            .with_some("header line", *header_line)
            .with_some("header", columns.as_ref().map(|_| "absent"))
            .with_some("quoting", is_unquoted.then_some("off"))
    }

    fn open(&self, open_file: OpenFile) -> Result<CsvReader<T>> {
        let (mut input, is_unicode) = text::open(open_file.bytes)?;
        let dialect = Dialect::of(input.peek(HEAD), is_unicode, &self.options);
        let mut reader = CsvReader {
            input,
            rows: Rows::new(
                dialect.delimiter,
                dialect.line_break,
                open_file.max_record_bytes,
                !self.options.is_unquoted,
            ),
            columns: self.options.columns.clone().unwrap_or_default(),
            named: 0,
            is_spaced: false,
            encoding: dialect.encoding,
            decimals: dialect.decimals,
            cursor: open_file.start,
            share: open_file.share,
            record: PhantomData,
        };
        if self.options.columns.is_none() {
            reader.read_header(dialect.header_line)?;
        }
        reader.name_columns()?;
        reader.input.skip_to(open_file.start.offset)?;
        reader.rows.lines = reader.rows.lines.max(open_file.start.lines);
        Ok(reader)
    }
}

#[allow(
    missing_debug_implementations,
    reason = "it cannot be named outside the crate"
)]
pub struct CsvReader<T> {
    input: Input,
    rows: Rows,
    columns: Vec<String>,
    /// The number of columns up to the last that has a name. The rest usually have no values.
    named: usize,
    /// Whether the header has a space after each delimiter. If so, it is stripped from every cell.
    is_spaced: bool,
    encoding: Encoding,
    decimals: Decimals,
    cursor: FileOffset,
    share: Share,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> CsvReader<T> {
    fn read_header(&mut self, line: u64) -> Result<()> {
        self.rows
            .skip_lines(&mut self.input, line.saturating_sub(1))?;
        if self.rows.read(&mut self.input)? {
            let decoded = self.rows.decode(self.encoding);
            decoded.map_err(|error| {
                RecordPlace::Line(self.rows.first_line).annotate(error.with_kind(ErrorKind::Source))
            })?;
            self.is_spaced = self
                .rows
                .cells()
                .enumerate()
                .all(|(index, name)| name.starts_with(b" ") == (index > 0))
                && self.rows.cells().len() > 1;
            self.columns = self
                .rows
                .cells()
                .map(|name| {
                    String::from_utf8_lossy(unspace(name, self.is_spaced))
                        .trim()
                        .to_owned()
                })
                .collect();
        }
        Ok(())
    }

    fn name_columns(&mut self) -> Result<()> {
        self.named = self
            .columns
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1);
        for (index, name) in self
            .columns
            .iter_mut()
            .enumerate()
            .filter(|(_, name)| name.is_empty())
        {
            *name = format!("column {}", index + 1);
        }
        let mut seen = std::collections::HashSet::new();
        match self.columns.iter().find(|&name| !seen.insert(name)) {
            Some(name) => Err(unreadable(format!(
                "two columns are named {name:?}; with no header, use `without_header`"
            ))),
            None => Ok(()),
        }
    }

    fn decode(&mut self) -> Result<T> {
        self.rows.decode(self.encoding)?;
        let found = self.rows.cells().count();
        let filled = self
            .rows
            .cells()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1);
        if found < self.named || filled > self.columns.len() {
            return Err(bad_sample(format!(
                "the row has {found} cells, and the header has {}",
                self.named
            )));
        }
        let cells = self
            .columns
            .iter()
            .map(String::as_str)
            .zip(self.rows.cells().map(|cell| unspace(cell, self.is_spaced)))
            .take(self.named.max(filled));
        if self.named > 1
            && cells
                .clone()
                .all(|(name, cell)| name.as_bytes() == cell.trim_ascii())
        {
            return Err(bad_sample("the row repeats the header"));
        }
        cell::decode(cells, "column", self.decimals).map_err(fatal_if_column_is_missing)
    }
}

/// Strips the space after a delimiter. It also strips the cell's quotes, which the parser takes for
/// text when they follow a space.
fn unspace(cell: &[u8], is_spaced: bool) -> &[u8] {
    match cell {
        [b' ', b'"', text @ .., b'"'] | [b' ', text @ ..] if is_spaced => text,
        _ => cell,
    }
}

/// Makes a missing column fatal. It would fail every row, so it is not a bad sample.
fn fatal_if_column_is_missing(error: Error) -> Error {
    match error.get_ref().to_string().starts_with("missing field") {
        true => error.with_kind(ErrorKind::Source),
        false => error,
    }
}

impl<T: DeserializeOwned + 'static> Reader for CsvReader<T> {
    type Item = T;

    fn next(&mut self) -> Result<Option<Record<T>>> {
        while self.rows.read(&mut self.input)? {
            if self.cursor.claim(self.share) {
                (self.cursor.offset, self.cursor.lines) = (self.input.position(), self.rows.lines);
                let (item, at) = (self.decode(), RecordPlace::Line(self.rows.first_line));
                return Ok(Some(Record {
                    item,
                    at,
                    bytes: self.rows.bytes(),
                    after: self.cursor,
                }));
            }
        }
        Ok(None)
    }
}
