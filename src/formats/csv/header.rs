//! What the start of a CSV file says about all of its rows.

use super::cells::Cells;
use super::dialect::Dialect;
use super::names::{Repeats, check_unsplit, uncomment};
use super::options::Options;
use super::rows::{Rows, Syntax};
use crate::error::{Error, ErrorKind, Result, bad_sample};
use crate::formats::decimals::Decimals;
use crate::formats::spelling::is_same_name;
use crate::formats::text::{Charset, Text};

pub(super) struct Header {
    pub(super) syntax: Syntax,
    charset: Charset,
    /// One for each column.
    pub(super) decimals: Vec<Decimals>,
    pub(super) columns: Vec<String>,
    pub(super) repeats: Repeats,
    /// The number of columns up to the last that has a name. The rest usually have no values.
    named: usize,
    /// Whether the header has a space after each delimiter. If so, it is stripped from every cell.
    is_spaced: bool,
}

impl Header {
    /// Reads up to the first row of data, and returns what will read on from there.
    pub(super) fn read(text: &mut Text, options: &Options, limit: usize) -> Result<(Self, Rows)> {
        let dialect = Dialect::of(text, options)?;
        let mut header = Self {
            syntax: Syntax {
                limit,
                is_wary: !options.is_as_written,
                ..dialect.syntax
            },
            charset: text.charset,
            decimals: dialect.decimals.0,
            columns: options.columns.clone().unwrap_or_default(),
            repeats: Repeats::default(),
            named: 0,
            is_spaced: false,
        };
        let mut rows = Rows::new(header.syntax);
        if options.columns.is_none() {
            rows.skip_lines(&mut text.input, dialect.header_line.saturating_sub(1))?;
            let mut row = Vec::new();
            if let Some(at) = rows.read(&mut text.input, &mut row)? {
                let named = header.take_names(&row);
                named.map_err(|error| at.annotate(error.with_kind(ErrorKind::Source)))?;
                let columns = &mut header.columns;
                // With spaces as the delimiter, the `#` of a comment is a cell of its own.
                if columns[0] == "#" && columns.len() == dialect.width + 1 {
                    columns.remove(0);
                }
                uncomment(&mut columns[0], &options.asked);
                if dialect.has_row_names {
                    columns.insert(0, String::new());
                }
            }
        }
        let columns = &mut header.columns;
        header.decimals.resize(columns.len(), dialect.decimals.1);
        let last_named = columns.iter().rposition(|name| !name.is_empty());
        header.named = last_named.map_or(0, |last| last + 1);
        header.repeats = Repeats::rename(columns);
        let is_asked =
            |at: usize| (options.asked.iter()).any(|field| is_same_name(field, &columns[at]));
        header.repeats.check(columns, is_asked)?;
        if columns.len() == 1 && !is_asked(0) && !options.is_as_written {
            check_unsplit(&columns[0], &options.asked)?;
        }
        Ok((header, rows))
    }

    fn take_names(&mut self, row: &[u8]) -> Result<()> {
        let mut cells = Cells::default();
        cells.decode(row, &self.syntax, self.charset)?;
        let mut names = cells.iter().enumerate();
        self.is_spaced =
            cells.len() > 1 && names.all(|(index, name)| name.starts_with(b" ") == (index > 0));
        let name = |cell| {
            String::from_utf8_lossy(self.unspace(cell))
                .trim()
                .to_owned()
        };
        self.columns = cells.iter().map(name).collect();
        Ok(())
    }

    /// A row's trimmed cells. There is none if it is a bad one.
    pub(super) fn texts_of(&self, row: &[u8]) -> Vec<String> {
        let mut cells = Cells::default();
        let text = |cell| String::from_utf8_lossy(cell).trim().to_owned();
        match cells.decode(row, &self.syntax, self.charset) {
            Ok(()) => cells.iter().map(text).collect(),
            Err(_) => Vec::new(),
        }
    }

    /// Whether no line of `text` fills more than the first of several columns, as in a table's notes.
    #[cold]
    pub(super) fn are_notes(&self, text: &[u8]) -> bool {
        let is_note = |line| self.texts_of(line).iter().skip(1).all(String::is_empty);
        self.named > 1 && text.split(|byte| b"\r\n".contains(byte)).all(is_note)
    }

    /// Splits a row of data into `cells`, and returns how many of them count.
    #[inline]
    pub(super) fn split(&self, row: &[u8], cells: &mut Cells) -> Result<usize> {
        cells.decode(row, &self.syntax, self.charset)?;
        let filled = cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1);
        if cells.len() < self.named || filled > self.columns.len() {
            return Err(self.misfit(row, cells.len()));
        }
        let count = self.named.max(filled);
        let is_name = |(name, cell): (&str, &[u8])| name.as_bytes() == cell.trim_ascii();
        if self.named > 1 && self.named_cells(cells).take(count).all(is_name) {
            return Err(bad_sample("the row repeats the header"));
        }
        Ok(count)
    }

    #[cold]
    fn misfit(&self, row: &[u8], cells: usize) -> Error {
        if row.starts_with(b"```") {
            return bad_sample("the row is a Markdown fence, which CSV does not have");
        }
        let hint = match self.syntax.hint_at_escapes(row) {
            "" if cells == self.named + 1 => "; if every row starts with its name, use `row_names`",
            hint => hint,
        };
        bad_sample(format!(
            "the row has {cells} cells, and the header has {}, with {} as the `delimiter`{hint}",
            self.named,
            self.syntax.shown_delimiter()
        ))
    }

    #[inline]
    pub(super) fn named_cells<'a>(
        &'a self,
        cells: &'a Cells,
    ) -> impl Iterator<Item = (&'a str, &'a [u8])> + Clone {
        let names = self.columns.iter().map(String::as_str);
        names.zip(cells.iter().map(|cell| self.unspace(cell)))
    }

    /// Strips the space after a delimiter. It also strips the cell's quotes, which count as text
    /// when they follow a space.
    #[inline]
    pub(super) fn unspace<'a>(&self, cell: &'a [u8]) -> &'a [u8] {
        match cell {
            _ if !self.is_spaced => cell,
            [b' ', b'"', text @ .., b'"'] | [b' ', text @ ..] => text,
            _ => cell,
        }
    }
}
