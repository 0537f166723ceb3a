//! The stages that tokenise.

use std::collections::BTreeMap;
use std::fs;

use feedrail::prelude::*;
use feedrail::{Chat, Document, PackedDataset, Preference, ResumablePipeline, Tokenizer};
use serde_json::json;

use super::digest;
use crate::common::*;

const SPECIAL_TOKENS: [&str; 3] = ["<start>", "<end>", "<mask>"];
const TEMPLATE: &str = "{% for m in messages %}<start>{{ m.role }} {{ m.content }}<end>{% endfor %}\
    {% if add_generation_prompt %}<start>assistant {% endif %}";

/// A `WordLevel` model, as it keeps no cache. The others add one whenever more threads than ever
/// before encode at once, which would hide a leak of the same size.
fn tokenizer() -> Tokenizer {
    let words = (0..=16).map(|n| (n.to_string(), n));
    let model = json!({
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": { "type": "Whitespace" },
        "model": { "type": "WordLevel", "unk_token": "0", "vocab": BTreeMap::from_iter(words) },
    });
    let config = json!({
        "additional_special_tokens": SPECIAL_TOKENS,
        "mask_token": "<mask>",
        "chat_template": TEMPLATE,
    });
    let folder = tempfile::tempdir().unwrap();
    for (name, file) in [("tokenizer.json", model), ("tokenizer_config.json", config)] {
        fs::write(folder.path().join(name), file.to_string()).unwrap();
    }
    Tokenizer::open(folder.path()).unwrap()
}

/// A tokenizer, and each way to pack documents that have masks.
pub fn packed() -> ResumablePipeline<u64> {
    let document = |ids: Vec<u32>| {
        let mask = Vec::from_iter(ids.iter().map(|id| id % 2 == 0));
        Document::new(ids).with_loss_mask(mask).unwrap()
    };
    let lengths = Vec::from_iter((0..200).map(|n| 1 + n % 13));
    let documents = InMemory::from_iter(lengths.iter().map(|&len| document(vec![len as u32; len])));
    let rows = PackedDataset::new(documents, lengths, 16, 0).unwrap();
    let texts = rows.shuffle().repeat().pipeline();
    texts
        .map(|row| format!("{:?}", row.lengths()))
        .tokenize(&tokenizer().without_special_tokens())
        .map(document)
        .pack(8, 0)
        .when_too_long(feedrail::TooLong::Split)
        .map(move |row| document(row.tokens()[..5].to_vec()))
        .pack_whole(12, 0)
        .group_size(8)
        .batch(1)
        .collate()
        .with_places()
        .map(|(batch, places)| {
            (batch.labels.iter().sum::<i64>() + places.len() as i64).unsigned_abs()
        })
        .boxed_resumable()
}

fn texts() -> Pipeline<impl Resume<Item = String>> {
    let shuffled = numbers(200).shuffle().repeat().pipeline();
    shuffled.map(|n| format!("{} {} {}", n % 17, n % 13, n % 5))
}

fn of_ids(ids: &[u32]) -> u64 {
    digest(ids.iter().map(|&id| id.into()))
}

pub fn masked() -> ResumablePipeline<u64> {
    let tokenizer = tokenizer().without_special_tokens();
    let rows = texts().tokenize(&tokenizer).mask_tokens(&tokenizer, 0.5);
    rows.map(|row| of_ids(row.tokens())).boxed_resumable()
}

pub fn chats_and_preferences() -> ResumablePipeline<u64> {
    let tokenizer = tokenizer();
    let chats = texts()
        .try_map(|text| Chat::new([("user", "1"), ("assistant", &text)]))
        .tokenize(&tokenizer)
        .map(|chat| of_ids(chat.tokens()));
    let preferences = texts()
        .try_map(|text| feedrail::ok(Preference::new(Chat::new([("user", "1")])?, &text, "2")))
        .tokenize(&tokenizer)
        .map(|(chosen, rejected)| of_ids(&[chosen.tokens(), rejected.tokens()].concat()));
    feedrail::interleave([chats.boxed_resumable(), preferences.boxed_resumable()]).boxed_resumable()
}
