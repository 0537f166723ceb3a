//! How cells spell numbers, missing values and names.

/// What stands for a missing number, in any case.
pub(in crate::formats) const NULL_WORDS: [&str; 7] =
    ["", "na", "n/a", "#n/a", "null", "none", "nan"];

/// How numbers are spelt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::formats) enum Decimals {
    Point,
    PointOrComma,
    /// The file has decimal commas. A point might or might not separate thousands, so it is
    /// refused.
    Comma,
}

/// The value of a whole number in any spelling, such as `3`, `3.00` or `3e+00`.
pub(in crate::formats) fn whole_number(text: &str) -> Option<i64> {
    let digits = text.strip_suffix(".0").unwrap_or(text);
    digits.parse().ok().or_else(|| {
        let float: f64 = text.parse().ok()?;
        // Beyond 2^53, the float may not be the number that was written.
        (float.fract() == 0.0 && float.abs() < (1u64 << 53) as f64).then_some(float as i64)
    })
}

/// Compares two names, ignoring case, and treating spaces and hyphens as underscores.
pub(in crate::formats) fn is_same_name(a: &str, b: &str) -> bool {
    let fold = |c: char| if c == ' ' || c == '-' { '_' } else { c }.to_lowercase();
    a == b || a.chars().flat_map(fold).eq(b.chars().flat_map(fold))
}
