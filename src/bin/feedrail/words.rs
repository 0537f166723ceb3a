//! Numbers and lists, as a report spells them.

use indicatif::HumanCount;

/// The most names that a line lists.
const MOST_LISTED: usize = 20;

/// Such as `1 file` or `2,000 files`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", HumanCount(count))
}

/// The first of some names, and how many follow.
pub fn listed(names: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let first = names.by_ref().take(MOST_LISTED);
    let first = Vec::from_iter(first.map(|name| name.as_ref().to_owned())).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {} more", HumanCount(more as u64)),
    }
}

/// A whole number in full, and any other with four digits at least.
pub fn rounded(number: f64) -> String {
    let size = number.abs();
    if size == 0.0 || (1e-4..1e15).contains(&size) {
        let decimals = (3.0 - size.log10().floor()).clamp(0.0, 7.0) as usize;
        let digits = format!("{number:.decimals$}");
        return match digits.contains('.') {
            true => digits.trim_end_matches('0').trim_end_matches('.').into(),
            false => digits,
        };
    }
    format!("{number:.3e}")
}
