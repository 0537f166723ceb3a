//! Signs that a valid file is not read as its writer meant.

use super::numbers::{is_null, is_number};
use super::rows::Syntax;
use crate::formats::spelling::is_same_name;

/// Words that name a column far more often than they start a table's data.
const USUAL_NAMES: &str = "answer attribute category class column description feature field id \
    index input key label method metric model name output parameter prompt property question \
    response sentence source tag target text title type value variable word";

/// Whether a cell is a number, a date or a time.
fn is_figure(cell: &str) -> bool {
    let is_part = |c: char| c.is_ascii_digit() || "-/:. TZ+".contains(c);
    is_number(cell) || (cell.starts_with(|c: char| c.is_ascii_digit()) && cell.chars().all(is_part))
}

fn is_word(cell: &str) -> bool {
    cell.contains(char::is_alphanumeric) && !is_figure(cell) && !is_null(cell.as_bytes())
}

fn is_year(cell: &str) -> bool {
    cell.parse().is_ok_and(|year| (1900..2100).contains(&year))
}

/// Whether two cells differ only in their digits, as `img_7.jpg` and `img_12.jpg` do.
fn is_numbered_alike(one: &str, other: &str) -> bool {
    let parts = |cell| str::split(cell, char::is_numeric).filter(|part| !part.is_empty());
    one.contains(char::is_numeric)
        && other.contains(char::is_numeric)
        && parts(one).eq(parts(other))
}

/// Whether two cells are of a kind that names no column: URLs, e-mail addresses, files of one
/// extension, or hashes.
fn is_formed_alike(one: &str, other: &str) -> bool {
    fn extension(cell: &str) -> Option<&str> {
        let is_one =
            |end: &&str| (2..=4).contains(&end.len()) && end.starts_with(char::is_alphabetic);
        cell.rsplit_once('.').map(|(_, end)| end).filter(is_one)
    }
    let is_url = |cell: &str| cell.contains("://");
    let is_mail =
        |cell: &str| (cell.split_once('@')).is_some_and(|(_, host)| extension(host).is_some());
    let is_hash =
        |cell: &str| cell.len() >= 16 && cell.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    (is_url(one) && is_url(other))
        || (is_mail(one) && is_mail(other))
        || (is_hash(one) && is_hash(other))
        || extension(one).is_some_and(|end| extension(other) == Some(end))
}

/// About how many words a cell has. Chinese and Japanese have two characters to a word, and no spaces.
fn words_in(cell: &str) -> usize {
    let is_ideograph = |c: &char| ('\u{3040}'..='\u{9fff}').contains(c);
    (cell.split_whitespace().count()).max(cell.chars().filter(is_ideograph).count() / 2)
}

/// Whether two cells are free text of a like length, and the first is more than a column's name: it
/// has five words, or ends as a sentence does. A question may be a survey's, above its answers.
fn is_worded_alike(first: &str, other: &str) -> bool {
    let ends = |cell: &str, marks: &[char]| cell.trim_end_matches(['"', '”']).ends_with(marks);
    let (words, others) = (words_in(first), words_in(other));
    let is_sentence = match ends(first, &['?', '？']) {
        true => ends(other, &['?', '？']),
        false => {
            words >= 5
                || [first, other]
                    .iter()
                    .all(|cell| ends(cell, &['.', '!', '。', '！']))
        }
    };
    is_sentence && words <= 4 * others && others <= 4 * words
}

/// Whether the first row is like the others, and so is probably no header. It is one if it has a
/// name that is `asked` for.
pub(super) fn starts_with_data(rows: &[&[String]], asked: &[String]) -> bool {
    let Some((names, rest)) = rows.split_first() else {
        return false;
    };
    let others = Vec::from_iter(rest.iter().filter(|row| *row != names));
    let (mut figures, mut recurs) = (Vec::new(), false);
    let (mut are_fractions_below, mut has_sentence, mut has_heading) = (true, false, false);
    let has_figure = names.iter().any(|name| is_figure(name));
    for (index, name) in names.iter().enumerate() {
        let cells = others.iter().filter_map(|row| row.get(index));
        let column = Vec::from_iter(cells.filter(|cell| !is_null(cell.as_bytes())));
        let count = |test: &dyn Fn(&str) -> bool| column.iter().filter(|cell| test(cell)).count();
        let is_most = |test: &dyn Fn(&str) -> bool| 2 * count(test) > column.len();
        let has_words = count(&is_word) > 0;
        let repeats = count(&|cell| cell == name);
        let is_usual = USUAL_NAMES
            .split(' ')
            .any(|usual| name.eq_ignore_ascii_case(usual));
        if asked.iter().any(|field| is_same_name(field, name))
            || (is_usual && repeats < 2 && (index == 0 || !has_figure))
            || (is_word(name) && !has_words && count(&is_figure) > 0)
        {
            return false;
        }
        // Columns are often named by years or dates, which the values below them are not.
        let is_period = match is_number(name) {
            true => is_year(name) && !is_most(&is_year),
            false => is_most(&is_number),
        };
        if is_figure(name) && !has_words && !is_period {
            figures.push(name);
            are_fractions_below &= is_most(&|cell| cell.contains(['.', ',']));
        }
        // A label comes back in its column. A name may too, but hardly in one row of ten.
        recurs |= is_word(name)
            && (repeats > others.len() / 10
                || is_most(&|cell| is_numbered_alike(cell, name) || is_formed_alike(cell, name)));
        has_sentence |= is_most(&|cell| is_worded_alike(name, cell));
        has_heading |= words_in(name) == 1 && is_most(&|cell| words_in(cell) > 4);
    }
    // pandas numbers the columns that have no names, after its nameless index if it writes that.
    let counts_from = |first| {
        (first..)
            .zip(&figures)
            .all(|(n, name)| name.parse() == Ok(n))
    };
    let goes_on = |row: &&&[String]| row.contains(&figures.len().to_string());
    let is_numbered = ((counts_from(0) || counts_from(1)) && names[0].is_empty())
        || (counts_from(0) && figures.len() > 2 && !others.first().is_some_and(goes_on));
    // Other columns are named by wavelengths or ids, which rise, and are whole where values are not.
    let wholes: Option<Vec<u64>> = figures.iter().map(|name| name.parse().ok()).collect();
    let rises = wholes.is_some_and(|wholes| wholes.is_sorted_by(|a, b| a < b));
    let is_numbered = is_numbered || (rises && figures.len() > 1 && are_fractions_below);
    recurs || (has_sentence && !has_heading) || !(figures.is_empty() || is_numbered)
}

/// What seems to separate the cells of rows that were each read as one cell: the first run of
/// signs or spaces in the first row, if the others have it as often.
pub(super) fn unknown_delimiter<'a>(rows: &[&'a [String]]) -> Option<&'a str> {
    let first = rows.first()?.first()?.trim_start_matches(['#', ' ']);
    let is_text = |c: char| c.is_alphanumeric() || "._-+/\\'\"()[]@%&?".contains(c);
    let separator = first.split(is_text).find(|run| !run.is_empty())?;
    // Spaces may pad the cells to one width.
    let is_space = separator.trim().is_empty();
    let count = |row: &str| match is_space {
        true => row.split_whitespace().skip(1).count(),
        false => row.matches(separator).count(),
    };
    // The last row of a long file's start is cut.
    let whole_rows = rows.get(1..(rows.len() - 1).max(2))?;
    // A name of two words above values of two words is common.
    let is_prose = separator == " "
        && count(first) == 1
        && !whole_rows[0][0].split_whitespace().any(is_number);
    let is_regular = whole_rows.iter().all(|row| count(&row[0]) == count(first));
    (is_regular && !is_prose && !first.contains("://")).then_some(separator)
}

/// Whether each line of a row that spans lines would be a whole row if quotes were text.
pub(super) fn is_several_rows(row: &[u8], syntax: &Syntax, width: usize) -> bool {
    let lines = (row.split(|&byte| byte == syntax.line_break))
        .filter(|line| !line.trim_ascii().is_empty())
        .map(|line| line.split(|&byte| byte == syntax.delimiter));
    let cells = || lines.clone().flatten();
    if width < 2 || lines.clone().any(|cells| cells.count() != width) {
        return false;
    }
    let holds_number = |cell: &[u8]| is_number(String::from_utf8_lossy(cell).trim());
    let mut shapes = lines.clone().map(|cells| cells.map(holds_number));
    // Nothing but rows has both the tabs of rows and a column of numbers.
    if syntax.delimiter == b'\t' {
        let in_all = shapes.clone().fold(vec![true; width], |so_far, shape| {
            shape.zip(so_far).map(|(one, all)| one && all).collect()
        });
        if in_all.contains(&true) {
            return true;
        }
    }
    // Whoever doubles a quote, or quotes several cells, does so on purpose.
    if memchr::memmem::find(row, b"\"\"").is_some()
        || cells().filter(|cell| cell.starts_with(b"\"")).count() > 2
    {
        return false;
    }
    if syntax.delimiter == b'\t' {
        // Prose has no tabs, but code is indented with them.
        return lines
            .clone()
            .all(|mut cells| cells.next().is_some_and(|first| !first.is_empty()));
    }
    // Prose may have as many commas by chance. So the lines must also have numbers, in the same
    // columns, and no space after a delimiter.
    let first = Vec::from_iter(shapes.next().into_iter().flatten());
    first.contains(&true)
        && !cells().any(|cell| cell.starts_with(b" "))
        && shapes.all(|shape| shape.eq(first.iter().copied()))
}
