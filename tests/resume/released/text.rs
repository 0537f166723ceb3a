//! Texts, chats and preferences as token ids.

use feedrail::prelude::*;
use feedrail::{Chat, Document, Preference, Tokenizer, TooLong};
use serde_json::json;

use super::{assert_continues, folder_of};
use crate::common::*;

const CHATML: &str = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n\
    {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

fn tokenizer() -> Tokenizer {
    let config = json!({
        "additional_special_tokens": ["<|im_start|>", "<|im_end|>"],
        "mask_token": "<|mask|>",
        "chat_template": CHATML,
    });
    let model = include_str!("../../../integrations/candle/tokenizer.json");
    let folder = folder_of([
        ("tokenizer.json", model.to_owned()),
        ("tokenizer_config.json", config.to_string()),
    ]);
    Tokenizer::open(folder.path()).unwrap()
}

fn questions() -> Pipeline<impl Resume<Item = String>> {
    let shuffled = numbers(20).shuffle().epochs(9).pipeline();
    shuffled.map(|n| format!("who are the {n} kings of the realm?"))
}

#[test]
fn texts_that_are_cut_and_masked() {
    let tokenizer = tokenizer().start_with(0).truncate(6).truncate_on_left();
    let texts = questions().tokenize(&tokenizer);
    let masked = texts.mask_tokens(&tokenizer, 0.4);
    let rows = masked.map(|row| (row.tokens().to_vec(), row.labels().to_vec()));
    assert_continues("tokenized-and-masked", rows);
}

#[test]
fn chats_and_preferences() {
    let tokenizer = tokenizer().with_chat_variable("enable_thinking", false);
    let chat = |question: String| Chat::new([("user", &*question), ("assistant", "none")]);
    let chats = questions().try_map(chat).tokenize(&tokenizer);
    let rows = chats.pack_whole(64, 0).when_too_long(TooLong::Drop);
    let batches = rows.group_size(5).batch(1).collate();
    let labels = batches.map(|batch| batch.labels.into_vec());
    assert_continues("tokenized-chats", labels);

    let preference = |question: String| {
        let prompt = Chat::new([("user", question)])?;
        feedrail::ok(Preference::new(prompt, "none", "all"))
    };
    let pairs = questions().try_map(preference).tokenize(&tokenizer);
    let ids = |row: Document<u32>| row.tokens().to_vec();
    let rows = pairs.map(move |(chosen, rejected)| (ids(chosen), ids(rejected)));
    assert_continues("tokenized-preferences", rows);
}
