//! Stops a template that nests a value deeper and deeper.
//!
//! The engine drops and compares values by recursion, so such a value would overflow the stack long
//! before the template ran out of steps. A loop can hand a value to its next turn only through a
//! namespace. So each assignment to one first checks the value that it replaces.

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, State, Value};

use super::values::{invalid, pairs};

/// How deep a value may be nested, as in `serde_json`.
const MOST_DEPTH: usize = 128;
const CHECK: &str = "_check_nesting";

pub(super) fn add_to(environment: &mut Environment<'_>) {
    environment.add_function(CHECK, check);
}

/// Gives the value back, with a lazy one as a list: a slice of a slice would hide its depth.
fn check(state: &State<'_, '_>, value: Value) -> Result<Value, Error> {
    walk(state, &value, 0)?;
    match value.kind() {
        ValueKind::Iterable => Ok(value.try_iter()?.collect()),
        _ => Ok(value),
    }
}

/// Puts the check before each tag that assigns to a namespace, on the same line.
pub(super) fn with_checks(source: &str) -> String {
    let mut tags = source.split("{%");
    let mut checked = tags.next().unwrap_or_default().to_owned();
    for tag in tags {
        let inside = tag.trim_start_matches(['-', '+']);
        checked += "{%";
        checked += &tag[..tag.len() - inside.len()];
        for target in targets(inside).filter(|target| target.contains('.')) {
            checked += &format!(" set {target} = {CHECK}({target}) %}}{{%");
        }
        checked += inside;
    }
    checked
}

/// What a tag assigns to, if it is a `set`.
fn targets(inside: &str) -> impl Iterator<Item = &str> {
    let rest = inside.trim_start().strip_prefix("set");
    let rest = rest.filter(|rest| rest.starts_with(char::is_whitespace));
    let targets = rest.and_then(|rest| rest.split(['=', '%', '|', '-', '+']).next());
    targets
        .unwrap_or_default()
        .split([',', '(', ')'])
        .map(str::trim)
}

fn walk(state: &State<'_, '_>, value: &Value, depth: usize) -> Result<(), Error> {
    if value.as_object().is_none() {
        return Ok(());
    }
    check_depth(depth)?;
    let inner = |value: Value| {
        state.consume_fuel(1)?;
        walk(state, &value, depth + 1)
    };
    match value.kind() {
        ValueKind::Map => pairs(value).flat_map(<[_; 2]>::from).try_for_each(inner),
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.try_for_each(inner),
        _ => Ok(()),
    }
}

pub(super) fn check_depth(depth: usize) -> Result<(), Error> {
    match depth {
        ..=MOST_DEPTH => Ok(()),
        _ => Err(invalid(format!(
            "a value is nested more than {MOST_DEPTH} deep"
        ))),
    }
}
