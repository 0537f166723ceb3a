//! Expands `::`, `{a,b}` and `{000..146..2}`.

use crate::error::{Error, Result};

const MAX_NAMES: usize = 1_000_000;
const MAX_DEPTH: usize = 32;

/// Expands `pattern` into names. Errors do not quote it, because a URL may hold credentials.
pub(crate) fn expand(pattern: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for part in split(pattern, "::", ['[', ']']) {
        names.extend(product(part, 0)?);
        check(names.len())?;
    }
    Ok(names)
}

fn check(names: usize) -> Result<()> {
    if names > MAX_NAMES {
        let remedy = "use a wildcard or `Files::from_paths`";
        return Err(Error::config(format!(
            "the pattern expands to over {MAX_NAMES} names; {remedy}"
        )));
    }
    Ok(())
}

/// Splits at each `separator` that is outside the brackets.
fn split<'a>(text: &'a str, separator: &str, [open, close]: [char; 2]) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        depth += i64::from(c == open) - i64::from(c == close);
        if depth == 0 && at >= start && text[at..].starts_with(separator) {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

fn product(mut text: &str, depth: usize) -> Result<Vec<String>> {
    if depth > MAX_DEPTH {
        return Err(Error::config(format!(
            "the pattern nests braces over {MAX_DEPTH} deep"
        )));
    }
    let mut names = vec![String::new()];
    while let Some(open) = text.find(['{', '}']) {
        let mut level = 0;
        let closes = |byte: u8| {
            level += i64::from(byte == b'{') - i64::from(byte == b'}');
            level <= 0
        };
        let len = text[open..].bytes().position(closes).filter(|&len| len > 0);
        let len = len.ok_or_else(|| Error::config("the pattern's braces are unbalanced"))?;
        let (before, choices) = (&text[..open], choices(&text[open + 1..open + len], depth)?);
        check(names.len().saturating_mul(choices.len()))?;
        let extend = |name: &String| {
            Vec::from_iter(choices.iter().map(|choice| [name, before, choice].concat()))
        };
        names = names.iter().flat_map(extend).collect();
        text = &text[open + len + 1..];
    }
    names.iter_mut().for_each(|name| name.push_str(text));
    Ok(names)
}

fn choices(inside: &str, depth: usize) -> Result<Vec<String>> {
    let options = split(inside, ",", ['{', '}']);
    if options.len() == 1 {
        // As in a shell, braces around anything else stand for themselves.
        let literal = || {
            Ok(product(inside, depth + 1)?
                .iter()
                .map(|name| format!("{{{name}}}"))
                .collect())
        };
        return range(inside).unwrap_or_else(literal);
    }
    options.into_iter().try_fold(Vec::new(), |mut all, option| {
        all.extend(product(option, depth + 1)?);
        check(all.len()).map(|()| all)
    })
}

fn range(inside: &str) -> Option<Result<Vec<String>>> {
    let (ends, step) = match inside.split("..").collect::<Vec<_>>()[..] {
        [first, last] => ([first, last], 1),
        [first, last, step] => (
            [first, last],
            step.parse::<i64>().ok()?.unsigned_abs().max(1),
        ),
        _ => return None,
    };
    let (first, last): (u64, u64) = (ends[0].parse().ok()?, ends[1].parse().ok()?);
    let is_padded = ends.iter().any(|end| end.len() > 1 && end.starts_with('0'));
    let width = if is_padded {
        ends[0].len().max(ends[1].len()).min(255)
    } else {
        0
    };
    let steps = first.abs_diff(last) / step;
    let name = |n: u64| {
        format!(
            "{:0width$}",
            if first <= last {
                first + n * step
            } else {
                first - n * step
            }
        )
    };
    Some(check((steps as usize).saturating_add(1)).map(|()| (0..=steps).map(name).collect()))
}
