//! The first rows of a CSV file, and what they show.

use std::collections::{BTreeMap, HashSet};

use super::cells::Cells;
use super::doubts;
use super::numbers::is_number;
use super::options::Options;
use super::rows::{Rows, Syntax};
use crate::formats::decimals::Decimals;
use crate::formats::shards::RecordPlace;
use crate::formats::spelling::is_same_name;
use crate::io::Input;

const ROWS: usize = 100;

/// The first rows, as one delimiter would cut them.
pub(super) struct Sample {
    pub(super) syntax: Syntax,
    /// Each row's line and cells.
    rows: Vec<(u64, Vec<String>)>,
    /// How many rows start with a quote.
    quoted_rows: usize,
    /// The most common number of cells, and how many rows have it.
    pub(super) width: usize,
    pub(super) regular_rows: usize,
}

impl Sample {
    pub(super) fn parse(head: &[u8], syntax: Syntax, from: u64) -> Self {
        let mut input = Input::of(head.to_vec(), 0);
        let (mut parser, mut rows) = (Rows::new(syntax), Vec::new());
        let (mut row, mut cells) = (Vec::new(), Cells::default());
        let (mut widths, mut quoted_rows) = (BTreeMap::new(), 0);
        // Errors are ignored here. Either the real reader will meet them again, or they only mean
        // that `head` ends in the middle of a row.
        let _ = parser.skip_lines(&mut input, from.saturating_sub(1));
        while rows.len() < ROWS
            && let Ok(Some(RecordPlace::Line(line))) = parser.read(&mut input, &mut row)
            && cells.split(&row, &syntax).is_ok()
        {
            quoted_rows += usize::from(row.starts_with(b"\""));
            row.clear();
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
            quoted_rows,
            width,
            regular_rows,
        }
    }

    /// The cells of the rows from `line` on.
    pub(super) fn rows_from(&self, line: u64) -> Vec<&[String]> {
        let rows = self.rows.iter().filter(|(at, _)| *at >= line);
        rows.map(|(_, cells)| &cells[..]).collect()
    }

    /// Whether the delimiter gives several columns. A `|` is more often inside cells than between
    /// them, so it counts only if the first row has one.
    pub(super) fn is_plausible(&self) -> bool {
        self.width > 1 && (self.syntax.delimiter != b'|' || self.rows[0].1.len() > 1)
    }

    /// Whether this table, which has a long delimiter, is right where the `usual` one is not.
    pub(super) fn fits_better_than(&self, usual: &Self, options: &Options) -> bool {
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

    /// What seems to separate the cells of a table that is read as one column.
    pub(super) fn unknown_delimiter(&self, header_line: u64, options: &Options) -> Option<&str> {
        let rows = self.rows_from(header_line);
        let is_asked = |name| options.asked.iter().any(|field| is_same_name(field, name));
        (self.width == 1 && options.delimiter.is_none() && !is_asked(&rows.first()?[0]))
            .then(|| doubts::unknown_delimiter(&rows))?
    }

    /// Whether each row starts with a name of its own that the header leaves out, as in what R's
    /// `write.table` writes. A header that lacks its last name looks much the same, and so do cells
    /// with commas in them, so more has to point to R.
    pub(super) fn has_row_names(&self, header_line: u64) -> bool {
        let rows = self.rows_from(header_line);
        let [header, rows @ ..] = &rows[..] else {
            return false;
        };
        // The last row of a long file's start is cut.
        let rows = &rows[..rows.len().min(rows.len().saturating_sub(1).max(2))];
        let mut names = HashSet::new();
        let is_named = |row| <[String]>::len(row) == header.len() + 1 && names.insert(&row[0]);
        if !rows.iter().copied().all(is_named)
            || rows.iter().all(|row| row[header.len()].is_empty())
        {
            return false;
        }
        let is_counted = (1..)
            .zip(rows)
            .all(|(number, row)| row[0].parse() == Ok(number));
        let is_matrix = |row: &&[String]| {
            !is_number(&row[0]) && row[1..].iter().all(|cell| is_number(cell) || cell == "NA")
        };
        self.quoted_rows == self.rows.len()
            || (self.syntax.delimiter.is_ascii_whitespace()
                && header.len() > 1
                && (is_counted || rows.iter().all(is_matrix)))
    }

    /// Finds the header's line. A title is skipped only if it is much narrower than the table, and
    /// what follows could be a header. When in doubt, the first row is the header, and a row that
    /// does not fit it is an error.
    pub(super) fn header_line(&self) -> Option<u64> {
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

    /// The decimal mark of each column, by the rows from `line` on. Beside semicolons, a number such as
    /// `1,5` or `0.125` shows it, and `1,250` does not. Nor does another column, whose `1.2` may be a
    /// date or a code, except for a column of lists.
    pub(super) fn decimals(&self, line: u64) -> Vec<Decimals> {
        let rows = self.rows_from(line);
        let column = |index: usize| rows.iter().filter_map(move |row| row.get(index));
        let width = rows.iter().map(|row| row.len()).max().unwrap_or(0);
        let of_file = mark_among(rows.iter().copied().flatten());
        let is_list = |cell: &String| {
            cell.starts_with('[') || cell.split(' ').filter(|item| is_number(item)).count() > 1
        };
        let of_column = |index| match mark_among(column(index)) {
            Decimals::Unknown if column(index).any(is_list) => of_file,
            shown => shown,
        };
        (0..width).map(of_column).collect()
    }
}

fn mark_among<'a>(cells: impl Iterator<Item = &'a String> + Clone) -> Decimals {
    let shows = |mark: char| {
        cells.clone().any(|cell| {
            cell.contains(mark) && is_number(cell) && Decimals::Unknown.plain(cell).is_ok()
        })
    };
    match (shows(','), shows('.')) {
        (true, _) => Decimals::Comma,
        (false, true) => Decimals::Point,
        (false, false) => Decimals::Unknown,
    }
}
