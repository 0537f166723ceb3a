//! Looks into the engine's values, which keep their keys in order.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

pub(super) fn json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text)
}

/// The error of a filter or a function.
pub(super) fn invalid(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.into())
}

/// A map's field, unless it is missing or null.
pub(super) fn field(map: &Value, name: &str) -> Option<Value> {
    let value = map.get_attr(name).ok()?;
    (!value.is_undefined() && !value.is_none()).then_some(value)
}

pub(super) fn pairs(map: &Value) -> impl Iterator<Item = (Value, Value)> + use<> {
    let map = map.as_object().filter(|_| map.kind() == ValueKind::Map);
    map.and_then(|map| map.try_iter_pairs())
        .into_iter()
        .flatten()
}

/// Reads a text, a whole number, or a list of text parts as one text.
pub(super) fn text_of(saved: &Value) -> Result<Value, String> {
    let part = |part: Value| {
        let text = field(&part, "text").unwrap_or_else(|| part.clone());
        text.as_str()
            .map(str::to_owned)
            .ok_or_else(|| match field(&part, "type") {
                Some(kind) => {
                    format!("its content has a part of the type `{kind}`, which is no text")
                }
                None => "its content has a part that is no text".to_owned(),
            })
    };
    match saved.kind() {
        ValueKind::String => Ok(saved.clone()),
        ValueKind::Number if saved.is_integer() => Ok(saved.to_string().into()),
        ValueKind::Seq => {
            let parts: Result<String, _> =
                saved.try_iter().into_iter().flatten().map(part).collect();
            parts.map(Value::from)
        }
        kind => Err(format!("its content is a {kind}, and no text")),
    }
}
