//! Recognises the row of sums with which a spreadsheet ends its table.

/// What such a row is called, in lower case. More words may follow.
const LABELS: [&str; 17] = [
    "total",
    "totals",
    "subtotal",
    "grand",
    "sum",
    "all",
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

/// The sums of the columns in some of a file's first rows.
#[derive(Default)]
pub(super) struct Sums(Vec<Sum>);

#[derive(Clone, Copy, Default)]
struct Sum {
    sum: f64,
    /// How many of its numbers are not zero.
    terms: u64,
    /// The last two numbers.
    last: [f64; 2],
}

impl Sums {
    pub(super) fn of(rows: &[&[String]]) -> Self {
        let mut sums = Self::default();
        rows.iter().for_each(|row| sums.add(row));
        sums
    }

    pub(super) fn add(&mut self, row: &[String]) {
        self.0.resize(self.0.len().max(row.len()), Sum::default());
        if label(row).is_some() {
            return;
        }
        for (column, cell) in self.0.iter_mut().zip(row) {
            let amount = amount(cell).unwrap_or(0.0);
            column.sum += amount;
            column.terms += u64::from(amount != 0.0);
            column.last = [column.last[1], amount];
        }
    }

    /// Whether `row` can have the sums of these rows and of some more.
    pub(super) fn may_lead_to(&self, row: &[String]) -> bool {
        self.agree_with(row, |column, _, total| total / column.sum >= 0.98)
    }

    /// Whether `row` has the sums of just these rows.
    pub(super) fn are_in(&self, row: &[String]) -> bool {
        let has_label = label(row).is_some();
        self.agree_with(row, |&Sum { sum, terms, last }, cell, total| {
            // A spreadsheet adds the numbers before it rounds them.
            let decimals = cell
                .rsplit_once([',', '.'])
                .map_or("", |(_, digits)| digits);
            let unit = match total.fract() == 0.0 && decimals.len() == 3 {
                true => 1.0,
                false => {
                    0.1f64.powi(decimals.bytes().take_while(u8::is_ascii_digit).count() as i32)
                }
            };
            let slack = (unit * (terms as f64).sqrt()).clamp(sum.abs() * 1e-9, sum.abs() * 0.02);
            // 3 follows 1 and 2 more often than it is their sum.
            let counts_on = terms == 2 && (total - last[1] - (last[1] - last[0])).abs() < 1e-9;
            terms > 1 && (total - sum).abs() <= slack && (has_label || !counts_on)
        })
    }

    /// Whether a row that is called a total has a number that `fits` its column. If it is blank where
    /// its name would be, half of its numbers must.
    fn agree_with(&self, row: &[String], fits: impl Fn(&Sum, &str, f64) -> bool) -> bool {
        let verdicts = row.iter().zip(&self.0).map(|(cell, column)| {
            amount(cell).map(|total| column.sum.is_normal() && fits(column, cell, total))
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
        label(row).is_some()
            || (row[..last].iter().any(String::is_empty)
                && !row.iter().zip(&verdicts).any(has_text)
                && count(true) >= count(false))
    }
}

/// The first cell that has a letter, if that calls the row a total.
fn label(row: &[String]) -> Option<&str> {
    let cell = row.iter().find(|cell| cell.contains(char::is_alphabetic))?;
    let mut words = cell.split(|c: char| !c.is_alphanumeric());
    let is_label = LABELS.contains(&&*words.next()?.to_lowercase()) && words.count() < 3;
    is_label.then_some(cell)
}

/// The value of a cell such as `-1.5`, `1.250,50` or `$1,250`. A separator before three digits is
/// taken for one of thousands, unless no group can come before it.
fn amount(cell: &str) -> Option<f64> {
    let cell = cell.trim_matches(|c: char| !c.is_alphanumeric() && !"-.".contains(c));
    if let Ok(number) = cell.parse::<f64>() {
        return number.is_finite().then_some(number);
    }
    let plain = |digits: &str| digits.replace([',', '.', ' ', '\u{a0}', '\''], "");
    let text = match cell.rsplit_once([',', '.']) {
        Some((whole, part)) if part.len() != 3 || whole.starts_with('0') => {
            format!("{}.{part}", plain(whole))
        }
        _ => plain(cell),
    };
    text.parse().ok()
}
