//! What a model's other files say of its tokenizer, read as `transformers` reads them.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::files::{File, ModelFiles};
use crate::error::Result;

/// The usual spellings, which `transformers` knows from a tokenizer's class.
const USUAL: [(&str, &[&str]); 7] = [
    ("bos_token", &["<s>", "<bos>", "<|begin_of_text|>"]),
    (
        "eos_token",
        &["</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>"],
    ),
    ("unk_token", &["<unk>", "[UNK]"]),
    ("pad_token", &["<pad>", "[PAD]"]),
    ("mask_token", &["<mask>", "[MASK]"]),
    ("cls_token", &["[CLS]"]),
    ("sep_token", &["[SEP]"]),
];

pub(super) struct Config {
    /// The special tokens that have a name, such as `eos_token`.
    pub(super) named: BTreeMap<String, String>,
    pub(super) max_length: Option<usize>,
    pub(super) truncates_left: bool,
    pub(super) chat_templates: ChatTemplates,
    /// Whether the files have added a token to `tokenizer.json`, or made one special.
    pub(super) adds_tokens: bool,
}

#[derive(Clone, Default)]
pub(super) struct ChatTemplates {
    pub(super) usual: Option<String>,
    /// A few models have another for chats with tools.
    pub(super) with_tools: Option<String>,
}

impl Config {
    /// Also brings the `added_tokens` of `tokenizer.json` up to date with the other files.
    pub(super) fn read(files: &ModelFiles, added: &mut Vec<Value>) -> Result<Self> {
        let mut settings = object(&files.config)?;
        if !settings.contains_key("added_tokens_decoder") {
            settings.extend(object(&files.special_tokens)?);
        }
        let extra = settings
            .get("extra_special_tokens")
            .and_then(Value::as_object);
        let entries = settings.iter().filter(|(name, _)| name.ends_with("_token"));
        let entries = Vec::from_iter(entries.chain(extra.into_iter().flatten()));

        let before = added.clone();
        let listed = settings
            .get("added_tokens_decoder")
            .and_then(Value::as_object);
        let mut listed = Vec::from_iter(listed.into_iter().flatten());
        listed.sort_by_key(|(id, _)| id.parse::<u32>().ok());
        for (_, token) in listed {
            add(added, token, token["special"] == true);
        }
        let lists = ["additional_special_tokens", "extra_special_tokens"];
        let unnamed = lists
            .iter()
            .filter_map(|list| settings.get(*list)?.as_array());
        for token in entries
            .iter()
            .map(|(_, token)| *token)
            .chain(unnamed.flatten())
        {
            add(added, token, true);
        }

        let mut named = usual_names(added);
        named.retain(|name, _| !settings.contains_key(name));
        for (name, token) in entries {
            named.extend(spelling(token).map(|token| (name.clone(), token.to_owned())));
        }
        let setting = |name: &str| settings.get(name).unwrap_or(&Value::Null);
        Ok(Self {
            named,
            // No limit is written as 10³⁰, which is no `u64`.
            max_length: setting("model_max_length").as_u64().map(|len| len as usize),
            truncates_left: setting("truncation_side") == "left",
            chat_templates: ChatTemplates::read(files, setting("chat_template")),
            adds_tokens: *added != before,
        })
    }
}

impl ChatTemplates {
    fn read(files: &ModelFiles, setting: &Value) -> Self {
        let called = |name: &str| {
            let mut list = setting.as_array().into_iter().flatten();
            let listed = list.find(|entry| entry["name"] == name);
            listed
                .map_or(&setting[name], |entry| &entry["template"])
                .as_str()
        };
        let text = |file: &Option<File>| Some(file.as_ref()?.text.clone());
        match files.template {
            Some(_) => Self {
                usual: text(&files.template),
                with_tools: text(&files.tool_template),
            },
            None => Self {
                usual: setting.as_str().or(called("default")).map(str::to_owned),
                with_tools: called("tool_use").map(str::to_owned),
            },
        }
    }
}

fn object(file: &Option<File>) -> Result<Map<String, Value>> {
    let Some(file) = file else {
        return Ok(Map::new());
    };
    match file.json()? {
        Value::Object(settings) => Ok(settings),
        _ => Err(file.fault("it is no JSON object")),
    }
}

/// A token is written as its spelling, or as an object with flags.
fn spelling(token: &Value) -> Option<&str> {
    let spelling = token.as_str().or(token["content"].as_str());
    spelling.filter(|spelling| !spelling.is_empty())
}

/// The engine gives a new token the model's id for it, or else the next that is free.
fn add(added: &mut Vec<Value>, token: &Value, is_special: bool) {
    let Some(content) = spelling(token) else {
        return;
    };
    if let Some(known) = added.iter_mut().find(|known| known["content"] == content) {
        if is_special {
            known["special"] = true.into();
        }
        return;
    }
    let last = added.iter().filter_map(|known| known["id"].as_u64()).max();
    let mut new =
        json!({ "id": last.map_or(0, |id| id + 1), "content": content, "special": is_special });
    for flag in ["lstrip", "normalized", "rstrip", "single_word"] {
        new[flag] = (token[flag] == true).into();
    }
    added.push(new);
}

fn usual_names(added: &[Value]) -> BTreeMap<String, String> {
    let specials = added.iter().filter(|token| token["special"] == true);
    let specials = Vec::from_iter(specials.filter_map(spelling));
    let usual = USUAL.iter().filter_map(|&(name, spellings)| {
        let found = spellings.iter().find(|usual| specials.contains(usual));
        // GPT-2 has one special token for all purposes.
        let only = specials
            .first()
            .filter(|_| name == "bos_token" && specials == ["<|endoftext|>"]);
        Some((name.to_owned(), found.or(only)?.to_string()))
    });
    usual.collect()
}
