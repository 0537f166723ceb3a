//! A second engine, in whose file each special token has a spelling that no text can guess.
//!
//! The usual spellings are then plain text to it, even where the model has them among its pieces.
//! A chat gets its template's special tokens by writing their seals.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde_json::Value;

use super::engine::Engine;
use super::specials::Specials;
use crate::error::BoxError;

/// Random digits, which normalizers and a template's filters leave alone. No id depends on them.
pub(super) static SECRET: LazyLock<String> = LazyLock::new(|| {
    let [high, low] = [0, 1].map(|half| RandomState::new().hash_one(half));
    format!("{high:020}{low:020}")
});

pub(super) fn seal(id: u32) -> String {
    format!("<{id}s{}>", *SECRET)
}

pub(super) fn engine(source: &str, specials: &Specials) -> Result<Engine, BoxError> {
    let tokens = specials.tokens.iter();
    let seals = HashMap::<_, _>::from_iter(tokens.map(|(id, spelling)| (&**spelling, seal(*id))));
    let rename = |token: Option<&mut Value>| {
        if let Some(token) = token
            && let Some(seal) = token.as_str().and_then(|spelling| seals.get(spelling))
        {
            *token = seal.clone().into();
        }
    };
    let mut json: Value = serde_json::from_str(source)?;
    for token in json["added_tokens"].as_array_mut().into_iter().flatten() {
        rename(token.get_mut("content"));
    }
    let model = &mut json["model"];
    rename(model.get_mut("unk_token"));
    match &mut model["vocab"] {
        Value::Array(pieces) => pieces.iter_mut().for_each(|piece| rename(piece.get_mut(0))),
        Value::Object(ids) => {
            for (spelling, seal) in &seals {
                if let Some(id) = ids.remove(*spelling) {
                    ids.insert(seal.clone(), id);
                }
            }
        }
        _ => {}
    }
    if let Some(Value::Array(merges)) = model.get_mut("merges") {
        let is_special = |token: &str| seals.contains_key(token);
        merges.retain(|merge| {
            let written = merge.as_str().and_then(|merge| merge.split_once(' '));
            let (left, right) = written
                .or(merge[0].as_str().zip(merge[1].as_str()))
                .unwrap_or_default();
            !(is_special(left) || is_special(right) || is_special(&[left, right].concat()))
        });
    }
    Engine::new(&json.to_string(), &json)
}
