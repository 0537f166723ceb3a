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

/// The sums of the columns in a file's first rows.
#[derive(Default)]
pub(super) struct Sums {
    columns: Vec<f64>,
    /// Whether those are all of the file's rows.
    is_whole: bool,
}

impl Sums {
    pub(super) fn of(rows: &[&[String]], is_whole: bool) -> Self {
        let rows = &rows[..rows.len().saturating_sub(1)];
        let mut columns = vec![0.0; rows.iter().map(|row| row.len()).max().unwrap_or(0)];
        for row in rows.iter().filter(|row| label(row).is_none()) {
            let amounts = row.iter().map(|cell| amount(cell).unwrap_or(0.0));
            (columns.iter_mut().zip(amounts)).for_each(|(sum, amount)| *sum += amount);
        }
        Self { columns, is_whole }
    }

    /// The label of a file's last row, if it has one, and a number that can be its column's sum.
    pub(super) fn label_of_total<'a>(&self, row: &'a [String]) -> Option<&'a str> {
        let is_sum = |(cell, &sum): (&String, &f64)| match amount(cell).filter(|_| sum != 0.0) {
            // A spreadsheet adds the numbers before it rounds them.
            Some(total) if self.is_whole => (total / sum - 1.0).abs() < 0.01,
            Some(total) => total / sum > 0.99,
            None => false,
        };
        label(row).filter(|_| row.iter().zip(&self.columns).any(is_sum))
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
