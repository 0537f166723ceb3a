//! Detects a CSV file's delimiter, header and encoding from its start.

use std::collections::BTreeMap;

use super::cells::{Cells, Encoding};
use super::doubts;
use super::numbers::is_number;
use super::rows::{Rows, Syntax};
use crate::formats::shards::RecordPlace;
use crate::formats::spelling::Decimals;
use crate::formats::text::line_break;
use crate::io::Input;

/// The delimiters to try. If two fit equally well, the later one wins. The comma comes early
/// because it is the likeliest to be part of a cell.
const DELIMITERS: [u8; 4] = [b'|', b',', b';', b'\t'];
/// These are tried only if none of those fits.
const LONG_DELIMITERS: [&str; 3] = ["::", "|||", "||"];
const ROWS: usize = 100;

/// The user's settings, which override what is detected from the start of the file.
#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub(super) delimiter: Option<u8>,
    pub(super) header_line: Option<u64>,
    pub(super) columns: Option<Vec<String>>,
    pub(super) is_unquoted: bool,
}

pub(super) struct Dialect {
    pub(super) syntax: Syntax,
    pub(super) header_line: u64,
    pub(super) encoding: Encoding,
    pub(super) decimals: Decimals,
    /// What suggests that the file's start has been misread, with the option that settles it.
    pub(super) doubt: Option<String>,
}

impl Dialect {
    pub(super) fn of(head: &[u8], is_unicode: bool, options: &Options) -> Self {
        let line_break = line_break(head);
        // Excel names the delimiter in a first line such as `sep=;`.
        let (declared, mut from) = match head {
            [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] => (Some(*delimiter), 2),
            _ => (None, 1),
        };
        from = options.header_line.unwrap_or(from);
        let syntax = |delimiter| Syntax {
            delimiter,
            long_delimiter: None,
            line_break,
            is_quoted: !options.is_unquoted,
            limit: usize::MAX,
        };
        let table = |delimiter| Table::parse(head, syntax(delimiter), from);
        let table = match options.delimiter.or(declared) {
            Some(delimiter) => table(delimiter),
            None => {
                let tables = DELIMITERS
                    .map(table)
                    .into_iter()
                    .filter(Table::is_plausible);
                tables
                    .max_by_key(|table| table.regular_rows)
                    .unwrap_or_else(|| table(b','))
            }
        };
        let long_table = |long: &'static str| {
            let syntax = Syntax {
                long_delimiter: Some(long),
                is_quoted: false,
                ..syntax(long.as_bytes()[0])
            };
            Table::parse(head, syntax, from)
        };
        let table = (LONG_DELIMITERS.into_iter())
            .filter(|long| memchr::memmem::find(head, long.as_bytes()).is_some())
            .map(long_table)
            .find(|long| long.fits_better_than(&table, options))
            .unwrap_or(table);
        let header_line = (options.header_line)
            .or_else(|| table.header_line())
            .unwrap_or(from);
        Self {
            syntax: table.syntax,
            header_line,
            doubt: table.doubt(header_line, options),
            encoding: if is_unicode {
                Encoding::Utf8
            } else {
                encoding_of(head)
            },
            decimals: table.decimals(),
        }
    }
}

fn encoding_of(head: &[u8]) -> Encoding {
    let (valid, is_invalid) = match str::from_utf8(head) {
        Ok(_) => (head, false),
        Err(fault) => (&head[..fault.valid_up_to()], fault.error_len().is_some()),
    };
    match (valid.is_ascii(), is_invalid) {
        (false, _) => Encoding::Utf8,
        (true, true) => Encoding::Windows1252,
        (true, false) => Encoding::Either,
    }
}

/// The first rows, as one delimiter would cut them.
struct Table {
    syntax: Syntax,
    /// Each row's line and cells.
    rows: Vec<(u64, Vec<String>)>,
    /// The most common number of cells, and how many rows have it.
    width: usize,
    regular_rows: usize,
}

impl Table {
    fn parse(head: &[u8], syntax: Syntax, from: u64) -> Self {
        let mut input = Input::of(head.to_vec(), 0);
        let (mut parser, mut rows) = (Rows::new(syntax), Vec::new());
        let (mut row, mut cells) = (Vec::new(), Cells::default());
        let mut widths = BTreeMap::new();
        // Errors are ignored here. Either the real reader will meet them again, or they only mean
        // that `head` ends in the middle of a row.
        let _ = parser.skip_lines(&mut input, from.saturating_sub(1));
        while rows.len() < ROWS
            && let Ok(Some(RecordPlace::Line(line))) = parser.read(&mut input, &mut row)
            && cells.split(&std::mem::take(&mut row), &syntax).is_ok()
        {
            let cells: Vec<_> = cells
                .iter()
                .map(|cell| String::from_utf8_lossy(cell).trim().to_owned())
                .collect();
            *widths.entry(cells.len()).or_insert(0) += 1;
            rows.push((line, cells));
        }
        let (width, regular_rows) = widths
            .into_iter()
            .max_by_key(|&(_, rows)| rows)
            .unwrap_or((0, 0));
        Self {
            syntax,
            rows,
            width,
            regular_rows,
        }
    }

    /// Whether the delimiter gives several columns. A `|` is more often inside cells than between
    /// them, so it counts only if the first row has one.
    fn is_plausible(&self) -> bool {
        self.width > 1 && (self.syntax.delimiter != b'|' || self.rows[0].1.len() > 1)
    }

    /// Whether this table, which has a long delimiter, is right where the `usual` one is not.
    fn fits_better_than(&self, usual: &Self, options: &Options) -> bool {
        let is_better = match &options.columns {
            Some(columns) => self.width == columns.len() && usual.width != columns.len(),
            None if options.delimiter.is_some() => false,
            None => usual.width == 1 || self.regular_rows > usual.regular_rows,
        };
        is_better
            && self.width > 1
            && self.rows[0].1.len() == self.width
            && (options.delimiter).is_none_or(|given| given == self.syntax.delimiter)
    }

    fn doubt(&self, header_line: u64, options: &Options) -> Option<String> {
        let rows = self.rows.iter().filter(|(line, _)| *line >= header_line);
        let rows = Vec::from_iter(rows.map(|(_, cells)| &cells[..]));
        let is_one_column = options.columns.as_ref().is_some_and(|all| all.len() == 1);
        if self.width == 1
            && options.delimiter.is_none()
            && !is_one_column
            && let Some(separator) = doubts::unknown_delimiter(&rows)
        {
            return Some(format!(
                "it is read as one column, but each row has {separator:?}; if that separates cells, \
                 pass it to `delimiter`, which takes one byte"
            ));
        }
        let is_settled = options.columns.is_some() || options.header_line.is_some();
        (!is_settled && doubts::starts_with_data(&rows)).then(|| {
            format!(
                "line {header_line} is taken as the header, but it looks like data; name the \
                 columns with `without_header`, or confirm it with `header_line({header_line})`"
            )
        })
    }

    /// Finds the header's line. A title is skipped only if it is much narrower than the table, and
    /// what follows could be a header. When in doubt, the first row is the header, and a row that
    /// does not fit it is an error.
    fn header_line(&self) -> Option<u64> {
        let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
        let widest = self
            .rows
            .iter()
            .map(|(_, cells)| filled(cells))
            .max()?
            .min(self.width);
        let is_title = |cells: &[String]| {
            let is_comment = cells[0].starts_with('#') && cells.len() != self.width;
            is_comment || (filled(cells) <= widest / 2 && !cells[0].is_empty())
        };
        let (line, cells) = self.rows.iter().find(|(_, cells)| !is_title(cells))?;
        let has_number = |cells: &[String]| cells.iter().any(|cell| is_number(cell));
        let is_header = match self.width {
            // Two columns of text under one word could as well be one column.
            ..=2 => !has_number(cells) && self.rows.iter().any(|(_, cells)| has_number(cells)),
            // A spreadsheet pads its title to the table's width.
            width => {
                !has_number(cells)
                    || (self.rows[0].1.len() == width && filled(&self.rows[0].1) == 1)
            }
        };
        (cells.len() == self.width && is_header).then_some(*line)
    }

    fn decimals(&self) -> Decimals {
        let mut cells = self.rows.iter().flat_map(|(_, cells)| cells);
        match self.syntax.delimiter {
            b';' if cells.any(|cell| cell.contains(',') && is_number(cell)) => Decimals::Comma,
            b';' => Decimals::Unknown,
            _ => Decimals::Point,
        }
    }
}
