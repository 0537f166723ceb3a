//! What templates expect of Python, where the engine does otherwise.

use std::borrow::Cow;

use minijinja::value::ValueKind;
use minijinja::{Environment, Value};
use minijinja_contrib::pycompat::unknown_method_callback;

use super::dump::{to_json, to_text};

pub(super) fn add_to(environment: &mut Environment<'static>) {
    environment.add_filter("tojson", to_json);
    environment.add_filter("string", to_text);
    environment.add_filter("trim", trim);
    environment.add_test("iterable", is_collection);
    environment.add_test("sequence", is_collection);
    environment.set_formatter(|output, state, value| match value.as_str() {
        Some(text) => Ok(output.write_str(text)?),
        None => Ok(write!(output, "{}", to_text(state, value)?)?),
    });
    environment.set_unknown_method_callback(|state, value, method, arguments| {
        match (value.as_str(), method, arguments) {
            (Some(text), "strip", []) => Ok(text.trim_matches(is_space).into()),
            (Some(text), "lstrip", []) => Ok(text.trim_start_matches(is_space).into()),
            (Some(text), "rstrip", []) => Ok(text.trim_end_matches(is_space).into()),
            _ => unknown_method_callback(state, value, method, arguments),
        }
    });
}

/// Python counts four separators as white space that Unicode does not.
fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

fn trim(text: Cow<'_, str>, characters: Option<&str>) -> Value {
    let is_trimmed = |it: char| characters.map_or_else(|| is_space(it), |all| all.contains(it));
    text.trim_matches(is_trimmed).into()
}

fn is_collection(value: &Value) -> bool {
    use ValueKind::{Iterable, Map, Seq, String, Undefined};
    matches!(value.kind(), Iterable | Map | Seq | String | Undefined)
}
