//! How files spell numbers, missing values and names.

/// The words that readers take for a missing number, in any case and with any spaces around them.
///
/// The command shares them. They are not part of the API.
#[doc(hidden)]
pub const NULL_WORDS: &[&str] = &["", "na", "n/a", "#n/a", "null", "none", "nan"];

/// Compares two names, ignoring case, and treating spaces and hyphens as underscores.
#[inline]
pub(in crate::formats) fn is_same_name(a: &str, b: &str) -> bool {
    a.len() == b.len() && is_spelled_alike(a, b)
}

fn is_spelled_alike(a: &str, b: &str) -> bool {
    let fold = |c: char| if c == ' ' || c == '-' { '_' } else { c };
    let mut pairs = a.chars().map(fold).zip(b.chars().map(fold));
    pairs.all(|(a, b)| match a.is_ascii() {
        true => a.eq_ignore_ascii_case(&b),
        false => a.to_lowercase().eq(b.to_lowercase()),
    })
}

/// The field of a struct that a column stands for, or else the column's own name.
///
/// A name in another spelling stands for a field, unless a column `has_exactly` the field's name.
#[inline]
pub(in crate::formats) fn field_for<'a>(
    name: &'a str,
    fields: &[&'static str],
    mut has_exactly: impl FnMut(&str) -> bool,
) -> &'a str {
    if fields.contains(&name) {
        return name;
    }
    let mut alike = fields.iter().filter(|field| is_same_name(name, field));
    alike
        .find(|field| !has_exactly(field))
        .map_or(name, |field| field)
}
