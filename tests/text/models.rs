//! Small models, each of a real one's kind.

use std::collections::BTreeMap;

use feedrail::{Document, Tokenizer};
use serde_json::{Value, json};

/// Byte-level BPE, whose one special token is `<|endoftext|>`, with the id 0.
pub const SMALL: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/integrations/candle/tokenizer.json"
);

pub const CHATML: &str = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}\
    {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

pub fn small_file() -> Value {
    serde_json::from_slice(&std::fs::read(SMALL).unwrap()).unwrap()
}

/// Opens a folder with these files.
pub fn folder(files: &[(&str, String)]) -> feedrail::Result<Tokenizer> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    Tokenizer::open(folder.path())
}

pub fn of_file(file: &Value) -> Tokenizer {
    folder(&[("tokenizer.json", file.to_string())]).unwrap()
}

/// The small model with ChatML's tokens and template.
pub fn chat_model() -> Tokenizer {
    let specials = ["<|im_start|>", "<|im_end|>", "[INST]", "[/INST]"];
    let config = json!({ "additional_special_tokens": specials, "chat_template": CHATML });
    let files = [
        ("tokenizer.json", small_file()),
        ("tokenizer_config.json", config),
    ];
    folder(&files.map(|(name, json)| (name, json.to_string()))).unwrap()
}

fn added(tokens: &[&str]) -> Value {
    let token = |(id, content)| {
        json!({ "id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false })
    };
    tokens.iter().enumerate().map(token).collect()
}

/// A post-processor from a pattern such as `[CLS] A [SEP] B:1`.
pub fn frame(single: &str, pair: &str, ids: &[(&str, u32)]) -> Value {
    let part = |part: &str| {
        let (id, kind) = part.strip_suffix(":1").map_or((part, 0), |id| (id, 1));
        let name = if id.len() == 1 {
            "Sequence"
        } else {
            "SpecialToken"
        };
        json!({ name: { "id": id, "type_id": kind } })
    };
    let [single, pair] = [single, pair].map(|parts| Value::from_iter(parts.split(' ').map(part)));
    let tokens = ids.iter().map(|&(token, id)| {
        (
            token,
            json!({ "id": token, "ids": [id], "tokens": [token] }),
        )
    });
    json!({ "type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": BTreeMap::from_iter(tokens) })
}

/// `[CLS]` is 2, `[SEP]` 3, `[MASK]` 4, `hello` 5 and `world` 6. The numbers to 99 are words too.
pub fn bert() -> Tokenizer {
    let specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"];
    let words = specials
        .into_iter()
        .chain(["hello", "world", "##s", "[", "]", "cafe"])
        .map(String::from);
    let words = words.chain((0..100).map(|number| number.to_string()));
    of_file(&json!({
        "version": "1.0",
        "added_tokens": added(&specials),
        "normalizer": { "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": null, "lowercase": true },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "post_processor": frame("[CLS] A [SEP]", "[CLS] A [SEP] B:1 [SEP]:1", &[("[CLS]", 2), ("[SEP]", 3)]),
        "decoder": { "type": "WordPiece", "prefix": "##", "cleanup": true },
        "model": { "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100, "vocab": BTreeMap::from_iter(words.zip(0..)) },
    }))
}

/// As in T5, `</s>` is a piece of the model too, with the id 1.
pub fn unigram() -> Tokenizer {
    let specials = ["<pad>", "</s>", "<unk>"];
    let pieces =
        ["▁", "▁old", "old", "<", "</", "s", ">", "u", "n", "k"].map(|piece| (piece, -2.0));
    let pieces = Vec::from_iter(specials.map(|piece| (piece, 0.0)).into_iter().chain(pieces));
    let spaces = json!({ "type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true });
    of_file(&json!({
        "version": "1.0",
        "added_tokens": added(&specials),
        "normalizer": { "type": "NFKC" },
        "pre_tokenizer": spaces,
        "post_processor": frame("A </s>", "A </s> B </s>", &[("</s>", 1)]),
        "decoder": spaces,
        "model": { "type": "Unigram", "unk_id": 2, "vocab": pieces },
    }))
}

/// A document's text, with `«` and `»` around each run of tokens that have a loss.
pub fn shown(tokenizer: &Tokenizer, document: &Document<u32>) -> String {
    let mask = document.loss_mask().unwrap();
    let tokens = Vec::from_iter(document.tokens().iter().zip(mask));
    let runs = tokens.chunk_by(|a, b| a.1 == b.1).map(|run| {
        let text = tokenizer
            .decode(&Vec::from_iter(run.iter().map(|token| *token.0)))
            .unwrap();
        if *run[0].1 {
            format!("«{text}»")
        } else {
            text
        }
    });
    runs.collect()
}
