//! What the start of a CSV file says about all of its rows.

use super::cells::{Cells, Encoding};
use super::dialect::{Dialect, Options};
use super::rows::{Rows, Syntax};
use crate::error::{ErrorKind, Result, bad_sample, unreadable};
use crate::formats::spelling::Decimals;
use crate::io::{HEAD, Input};

pub(super) struct Header {
    pub(super) syntax: Syntax,
    encoding: Encoding,
    pub(super) decimals: Decimals,
    pub(super) columns: Vec<String>,
    /// The number of columns up to the last that has a name. The rest usually have no values.
    named: usize,
    /// Whether the header has a space after each delimiter. If so, it is stripped from every cell.
    is_spaced: bool,
    /// A warning about the file's start.
    pub(super) doubt: Option<String>,
}

impl Header {
    /// Reads up to the first row of data, and returns what will read on from there.
    pub(super) fn read(
        input: &mut Input,
        is_unicode: bool,
        options: &Options,
        limit: usize,
    ) -> Result<(Self, Rows)> {
        let dialect = Dialect::of(input.peek(HEAD), is_unicode, options);
        let mut header = Self {
            syntax: Syntax {
                limit,
                ..dialect.syntax
            },
            encoding: dialect.encoding,
            decimals: dialect.decimals,
            columns: options.columns.clone().unwrap_or_default(),
            named: 0,
            is_spaced: false,
            doubt: dialect.doubt,
        };
        let mut rows = Rows::new(header.syntax);
        if options.columns.is_none() {
            rows.skip_lines(input, dialect.header_line.saturating_sub(1))?;
            let mut row = Vec::new();
            if let Some(at) = rows.read(input, &mut row)? {
                let named = header.take_names(&row);
                named.map_err(|error| at.annotate(error.with_kind(ErrorKind::Source)))?;
            }
        }
        header.name_columns().map(|()| (header, rows))
    }

    fn take_names(&mut self, row: &[u8]) -> Result<()> {
        let mut cells = Cells::default();
        cells.decode(row, &self.syntax, self.encoding)?;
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

    fn name_columns(&mut self) -> Result<()> {
        let last_named = self.columns.iter().rposition(|name| !name.is_empty());
        self.named = last_named.map_or(0, |last| last + 1);
        let columns = self.columns.iter_mut().enumerate();
        for (index, name) in columns.filter(|(_, name)| name.is_empty()) {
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

    /// Splits a row of data into `cells`, and returns how many of them count.
    #[inline]
    pub(super) fn split(&self, row: &[u8], cells: &mut Cells) -> Result<usize> {
        cells.decode(row, &self.syntax, self.encoding)?;
        let filled = cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1);
        if cells.len() < self.named || filled > self.columns.len() {
            if row.starts_with(b"```") {
                return Err(bad_sample(
                    "the row is a Markdown fence, which CSV does not have",
                ));
            }
            return Err(bad_sample(format!(
                "the row has {} cells, and the header has {}, with {} as the `delimiter`",
                cells.len(),
                self.named,
                self.syntax.shown_delimiter()
            )));
        }
        let count = self.named.max(filled);
        let is_name = |(name, cell): (&str, &[u8])| name.as_bytes() == cell.trim_ascii();
        if self.named > 1 && self.named_cells(cells).take(count).all(is_name) {
            return Err(bad_sample("the row repeats the header"));
        }
        Ok(count)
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
