//! Recognises the row of sums with which a spreadsheet ends its table.

/// What such a row is called, in lower case. A few more words may stand around it.
const LABELS: [&str; 18] = [
    "total",
    "totals",
    "subtotal",
    "grand",
    "sum",
    "all",
    "overall",
    "totale",
    "totaal",
    "totalt",
    "summe",
    "summa",
    "gesamt",
    "gesamtergebnis",
    "итого",
    "合计",
    "总计",
    "合計",
];

const DECIMAL_MARKS: [char; 2] = ['.', ','];

/// The sums of the columns in some of a file's first rows, in each way that they can be read.
pub(super) struct Sums([Reading; 4]);

/// Which rows a total is the sum of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Terms {
    All,
    /// Those that are not called totals themselves.
    AllButSubtotals,
}

struct Reading {
    terms: Terms,
    decimal_mark: char,
    columns: Vec<Sum>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    sum: f64,
    /// How many of its numbers are not zero.
    terms: u64,
    /// The last two numbers.
    last: [f64; 2],
}

impl Sums {
    pub(super) fn new() -> Self {
        Self(std::array::from_fn(|index| Reading {
            terms: [Terms::All, Terms::AllButSubtotals][index / 2],
            decimal_mark: DECIMAL_MARKS[index % 2],
            columns: Vec::new(),
        }))
    }

    pub(super) fn add(&mut self, row: &[String]) {
        let is_subtotal = has_label(row);
        for reading in &mut self.0 {
            if reading.terms == Terms::All || !is_subtotal {
                reading.add(row);
            }
        }
    }

    /// Whether `row` can have the sums of these rows and of some more.
    pub(super) fn may_lead_to(&self, row: &[String]) -> bool {
        let fits = |column: &Sum, _: &str, total: f64| match column.terms {
            0 => total != 0.0,
            _ => total / column.sum >= 0.98,
        };
        self.0.iter().any(|reading| reading.agrees_with(row, fits))
    }

    /// Which of these rows `row` has the sums of.
    pub(super) fn terms_of(&self, row: &[String]) -> Option<Terms> {
        let reading = self.0.iter().find(|reading| reading.is_in(row))?;
        Some(reading.terms)
    }
}

impl Reading {
    fn add(&mut self, row: &[String]) {
        self.columns
            .resize(self.columns.len().max(row.len()), Sum::default());
        for (column, cell) in self.columns.iter_mut().zip(row) {
            let amount = amount(cell, self.decimal_mark).unwrap_or(0.0);
            column.sum += amount;
            column.terms += u64::from(amount != 0.0);
            column.last = [column.last[1], amount];
        }
    }

    fn is_in(&self, row: &[String]) -> bool {
        let has_label = has_label(row);
        self.agrees_with(row, |&Sum { sum, terms, last }, cell, total| {
            if !sum.is_normal() {
                return false;
            }
            // A spreadsheet adds the numbers before it rounds them.
            let (_, decimals) = cell.rsplit_once(self.decimal_mark).unwrap_or_default();
            let unit = 0.1f64.powi(decimals.bytes().take_while(u8::is_ascii_digit).count() as i32);
            let slack = (unit * (terms as f64).sqrt()).clamp(sum.abs() * 1e-9, sum.abs() * 0.02);
            // 3 follows 1 and 2 more often than it is their sum.
            let counts_on = terms == 2 && (total - last[1] - (last[1] - last[0])).abs() < 1e-9;
            terms > 1 && (total - sum).abs() <= slack && (has_label || !counts_on)
        })
    }

    /// Whether a row that is called a total has a number that `fits` its column. If it is blank where
    /// its name would be, half of its numbers must.
    fn agrees_with(&self, row: &[String], fits: impl Fn(&Sum, &str, f64) -> bool) -> bool {
        let verdicts = row.iter().zip(&self.columns).map(|(cell, column)| {
            amount(cell, self.decimal_mark).map(|total| fits(column, cell, total))
        });
        let verdicts = Vec::from_iter(verdicts);
        let Some(last) = verdicts.iter().rposition(|&fits| fits == Some(true)) else {
            return false;
        };
        let count = |verdict| {
            verdicts
                .iter()
                .filter(|&&fits| fits == Some(verdict))
                .count()
        };
        let has_text = |(cell, fits): (&String, &Option<_>)| {
            fits.is_none() && cell.contains(char::is_alphanumeric)
        };
        has_label(row)
            || (row[..last].iter().any(String::is_empty)
                && !row.iter().zip(&verdicts).any(has_text)
                && count(true) >= count(false))
    }
}

/// Whether a row has a number, and is called a total or else has a blank cell and no text.
pub(super) fn looks_like_a_total(row: &[String]) -> bool {
    let is_amount = |cell: &String| {
        DECIMAL_MARKS
            .iter()
            .any(|&mark| amount(cell, mark).is_some())
    };
    let is_text = |cell: &String| cell.contains(char::is_alphanumeric) && !is_amount(cell);
    let is_nameless = || row.iter().any(String::is_empty) && !row.iter().any(is_text);
    row.iter().any(is_amount) && (has_label(row) || is_nameless())
}

/// Whether a cell calls the row a total.
fn has_label(row: &[String]) -> bool {
    let mut texts = row.iter().filter(|cell| cell.contains(char::is_alphabetic));
    texts.any(|cell| {
        let mut words = cell
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        words.clone().nth(4).is_none() && words.any(|word| LABELS.contains(&&*word.to_lowercase()))
    })
}

/// The value of a cell such as `-1.5`, `1.250,50` or `$1,250`, if this `mark` is that of its decimals.
fn amount(cell: &str, mark: char) -> Option<f64> {
    let cell = cell.trim_matches(|c: char| !c.is_alphanumeric() && c != '-' && c != mark);
    let plain = |c: char| match c {
        _ if c == mark => Some('.'),
        ',' | '.' | ' ' | '\u{a0}' | '\'' => None,
        _ => Some(c),
    };
    let number = match cell.chars().all(|c| plain(c) == Some(c)) {
        true => cell.parse(),
        false if cell.starts_with(char::is_alphabetic) => return None,
        false => String::from_iter(cell.chars().filter_map(plain)).parse(),
    };
    number.ok().filter(|number: &f64| number.is_finite())
}
