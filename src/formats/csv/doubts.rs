//! Signs that a valid file is not read as its writer meant. Each gives a warning.

use super::numbers::{is_null, is_number};
use super::rows::Syntax;

/// Whether a cell is a number, a date or a time.
fn is_figure(cell: &str) -> bool {
    let is_part = |c: char| c.is_ascii_digit() || "-/:. TZ+".contains(c);
    is_number(cell) || (cell.starts_with(|c: char| c.is_ascii_digit()) && cell.chars().all(is_part))
}

/// Whether the first row is like the others, and so is probably no header.
pub(super) fn starts_with_data(rows: &[&[String]]) -> bool {
    let Some((names, rest)) = rows.split_first() else {
        return false;
    };
    let others = Vec::from_iter(rest.iter().filter(|row| *row != names));
    let is_word = |cell: &String| !is_figure(cell) && !is_null(cell.as_bytes());
    let (mut figures, mut recurs) = (Vec::new(), false);
    for (index, name) in names.iter().enumerate() {
        let column = Vec::from_iter(others.iter().filter_map(|row| row.get(index)));
        let has_words = column.iter().any(|cell| is_word(cell));
        if is_word(name) && !has_words && column.iter().any(|cell| is_figure(cell)) {
            return false;
        }
        figures.extend((is_figure(name) && !has_words).then_some(name));
        // A label comes back in its column. A name may too, but hardly in one row of ten.
        let repeats = column.iter().filter(|cell| **cell == name).count();
        recurs |= is_word(name) && repeats > column.len() / 10;
    }
    // Columns are often named by years, or numbered by pandas after its nameless index.
    let is_year = |name: &&String| name.parse().is_ok_and(|year| (1900..2100).contains(&year));
    let is_series = match &names[..] {
        [index, first, ..] if index.is_empty() && first == "0" => true,
        _ => figures.len() > 1 && figures.iter().all(is_year),
    };
    recurs || !(figures.is_empty() || is_series)
}

/// What seems to separate the cells of rows that were each read as one cell: the first run of
/// signs or spaces in the first row, if the others have it as often.
pub(super) fn unknown_delimiter<'a>(rows: &[&'a [String]]) -> Option<&'a str> {
    let first = rows.first()?.first()?;
    let is_text = |c: char| c.is_alphanumeric() || "._-+/'\"()".contains(c);
    let separator = first.split(is_text).find(|run| !run.is_empty())?;
    let count = |row: &[String]| row[0].matches(separator).count();
    // The last row of a long file's start is cut.
    let whole_rows = rows.get(1..(rows.len() - 1).max(2))?;
    // A name of two words above values of two words is common.
    let is_prose =
        separator == " " && count(rows[0]) == 1 && !whole_rows[0][0].split(' ').any(is_number);
    (!is_prose && whole_rows.iter().all(|row| count(row) == count(rows[0]))).then_some(separator)
}

/// Whether each line of a row that spans lines would be a whole row if quotes were text.
pub(super) fn is_several_rows(row: &[u8], syntax: &Syntax, width: usize) -> bool {
    let lines = (row.split(|&byte| byte == syntax.line_break))
        .filter(|line| !line.trim_ascii().is_empty())
        .map(|line| line.split(|&byte| byte == syntax.delimiter));
    if width < 2 || lines.clone().any(|cells| cells.count() != width) {
        return false;
    }
    // Prose has no tabs, but it may have as many commas by chance. So with another delimiter, the
    // lines must also have their numbers in the same columns.
    let holds_number = |cell: &[u8]| is_number(String::from_utf8_lossy(cell).trim());
    let mut shapes = lines.map(|cells| cells.map(holds_number));
    let first = Vec::from_iter(shapes.next().into_iter().flatten());
    syntax.delimiter == b'\t' || shapes.all(|shape| shape.eq(first.iter().copied()))
}
