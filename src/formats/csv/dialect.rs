//! Detects a CSV file's delimiter and header from its start.

use super::doubts::starts_with_data;
use super::options::Options;
use super::rows::Syntax;
use super::sample::Sample;
use crate::error::{Error, Result, unreadable};
use crate::formats::decimals::Decimals;
use crate::formats::text::{Text, line_break};
use crate::io::HEAD;

/// The delimiters to try. If two fit equally well, the later one wins. The comma comes early
/// because it is the likeliest to be part of a cell.
const DELIMITERS: [u8; 4] = [b'|', b',', b';', b'\t'];
/// These are tried only if none of those fits.
const LONG_DELIMITERS: [&str; 3] = ["::", "|||", "||"];

pub(super) struct Dialect {
    pub(super) syntax: Syntax,
    pub(super) header_line: u64,
    /// The number of cells that most rows have.
    pub(super) width: usize,
    pub(super) has_row_names: bool,
    /// The marks of the first columns, and that of any others.
    pub(super) decimals: (Vec<Decimals>, Decimals),
}

impl Dialect {
    pub(super) fn of(text: &mut Text, options: &Options) -> Result<Self> {
        let head = text.input.peek(HEAD);
        let (sample, from) = match options.delimiter {
            Some(128..) => best_sample(head, options),
            _ => best_sample(&text.charset.preview(head), options),
        };
        let header_line = (options.header_line)
            .or_else(|| sample.header_line())
            .unwrap_or(from);
        let has_header = options.columns.is_none();
        let is_wary = has_header && !options.is_as_written;
        if let Some(separator) = is_wary
            .then(|| sample.unknown_delimiter(header_line, options))
            .flatten()
        {
            return Err(unreadable(format!(
                "it would be read as one column, but each row has {separator:?}; if that separates \
                 cells, pass it to `delimiter`, which takes one byte, and otherwise use `as_written`"
            )));
        }
        let has_row_names =
            has_header && (options.has_row_names || sample.has_row_names(header_line));
        if is_wary
            && options.header_line.is_none()
            && !has_row_names
            && starts_with_data(&sample.rows_from(header_line), &options.asked)
        {
            return Err(unreadable(format!(
                "line {header_line} would be the header, but it looks like data; name the columns \
                 with `without_header`, or confirm it with `header_line({header_line})` or `as_written`"
            )));
        }
        let first_row = if has_header {
            header_line.saturating_add(1)
        } else {
            0
        };
        let decimals = match options.decimal_mark {
            None if sample.syntax.delimiter == b';' => {
                (sample.decimals(first_row), Decimals::Unknown)
            }
            None => (Vec::new(), Decimals::Point),
            Some(mark @ (b'.' | b',')) => (Vec::new(), Decimals::Stated(mark.into())),
            Some(_) => return Err(Error::config("`decimal_mark` takes b'.' or b','")),
        };
        Ok(Self {
            syntax: sample.syntax,
            header_line,
            width: sample.width,
            has_row_names,
            decimals,
        })
    }
}

/// The first rows as the delimiter that fits best cuts them, and the line from which they are taken.
fn best_sample(head: &[u8], options: &Options) -> (Sample, u64) {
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
        has_escapes: options.has_escapes,
        is_wary: false,
        limit: usize::MAX,
    };
    let table = |delimiter| Sample::parse(head, syntax(delimiter), from);
    let table = match options.delimiter.or(declared) {
        Some(delimiter) => table(delimiter),
        None => {
            let tables = (DELIMITERS.into_iter())
                .filter(|delimiter| head.contains(delimiter))
                .map(table)
                .filter(Sample::is_plausible);
            tables
                .max_by_key(|table| table.regular_rows)
                .unwrap_or_else(|| table(b','))
        }
    };
    let long_table = |long: &'static str| {
        let syntax = Syntax {
            long_delimiter: Some(long),
            is_quoted: false,
            has_escapes: false,
            ..syntax(long.as_bytes()[0])
        };
        Sample::parse(head, syntax, from)
    };
    let table = (LONG_DELIMITERS.into_iter())
        .filter(|long| memchr::memmem::find(head, long.as_bytes()).is_some())
        .map(long_table)
        .find(|long| long.fits_better_than(&table, options))
        .unwrap_or(table);
    (table, from)
}
