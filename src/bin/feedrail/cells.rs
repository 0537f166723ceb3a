//! The cells of CSV and the members of a tar sample, which are text until their column shows more.

use feedrail::formats::NULL_WORDS;

use crate::value::Value;

/// How a column spells its values, if they are not just text.
#[derive(Clone, Copy)]
pub enum Spelling {
    Bool,
    /// Numbers as Rust writes them.
    Plain,
    /// Numbers whose decimals follow a comma or a point.
    Comma,
    /// Numbers whose decimals follow this mark, and which may have the other between thousands.
    Stated(char),
}

impl Spelling {
    /// The one that fits all the `cells` that are not null, or else nine in ten, as where a few say
    /// `#DIV/0!`. There is none for a column that has codes such as `007`. If all are empty, numbers
    /// may yet follow.
    pub fn of(cells: &[&str], mark: Option<char>, may_have_commas: bool) -> Option<Self> {
        let numbers = mark.map_or(Self::Plain, Self::Stated);
        if cells.iter().all(|cell| cell.is_empty()) {
            return Some(numbers);
        }
        let commas = (may_have_commas && mark.is_none()).then_some(Self::Comma);
        let filled = || {
            cells
                .iter()
                .map(|cell| cell.trim())
                .filter(|cell| !is_null(cell))
        };
        let misfits = |spelling: Self| filled().filter(move |cell| spelling.parse(cell).is_none());
        let all = [Self::Bool, numbers].into_iter().chain(commas);
        let best = all.min_by_key(|&spelling| misfits(spelling).count())?;
        let has_codes = misfits(best).any(|cell| cell.parse::<f64>().is_ok());
        let (misfits, filled) = (misfits(best).count(), filled().count());
        (filled > 0 && 10 * misfits <= filled && !has_codes).then_some(best)
    }

    fn parse(self, cell: &str) -> Option<Value> {
        let cell = cell.trim();
        match self {
            _ if is_null(cell) => Some(Value::Null),
            Self::Bool => cell.to_ascii_lowercase().parse().ok().map(Value::Bool),
            Self::Plain => number(cell),
            Self::Comma => number(&cell.replacen(',', ".", 1)),
            Self::Stated(',') => number(&cell.replace('.', "").replace(',', ".")),
            Self::Stated(_) => number(&cell.replace(',', "")),
        }
    }
}

/// Turns a cell into what it spells. An empty one is null, and one that does not fit stays text.
pub fn convert(value: &mut Value, spelling: Option<Spelling>) {
    if let Value::Text(cell) = value {
        let empty = cell.is_empty().then_some(Value::Null);
        if let Some(parsed) = empty.or_else(|| spelling?.parse(cell)) {
            *value = parsed;
        }
    }
}

/// Whether a number has both signs, as `1,250.5` has.
pub fn has_both_marks(cell: &str) -> bool {
    let is_number = || number(&cell.trim().replace([',', '.'], "")).is_some();
    cell.contains(',') && cell.contains('.') && is_number()
}

/// Whether a number has a sign that some countries put between thousands, and others before decimals.
pub fn may_be_grouped(cell: &str) -> bool {
    cell.contains(',')
        || cell
            .trim()
            .split_once('.')
            .is_some_and(|(_, after)| after.len() == 3)
}

fn is_null(cell: &str) -> bool {
    NULL_WORDS
        .iter()
        .any(|word| cell.trim().eq_ignore_ascii_case(word))
}

/// A code such as `007` is no number, and nor is one that has too many digits for an integer.
fn number(text: &str) -> Option<Value> {
    let digits = text.trim_start_matches(['+', '-']).as_bytes();
    match digits {
        [b'0', b'0'..=b'9', ..] => None,
        _ if digits.iter().all(u8::is_ascii_digit) => {
            let whole = text.parse().map(Value::Whole);
            whole.or_else(|_| text.parse().map(Value::Large)).ok()
        }
        _ => text.parse().ok().map(Value::Float),
    }
}
