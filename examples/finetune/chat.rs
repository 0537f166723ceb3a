//! Turns a chat into tokens, with the loss on the assistant's turns.

use std::path::Path;

use feedrail::Document;

use crate::common::Result;

#[derive(serde::Deserialize)]
pub struct Chat {
    messages: Vec<Message>,
}

#[derive(serde::Deserialize)]
struct Message {
    role: String,
    content: String,
}

type Encode = dyn Fn(&str) -> feedrail::Result<Vec<u32>> + Send + Sync;

/// Writes each turn as its role, a colon and a line break, its content, and an end token.
pub struct Template {
    encode: Box<Encode>,
    end: u32,
}

impl Template {
    pub fn of_bytes(end: Option<u32>) -> Self {
        Self {
            encode: Box::new(|text| Ok(text.bytes().map(u32::from).collect())),
            end: end.unwrap_or(256),
        }
    }

    #[cfg(feature = "tokenize")]
    pub fn open(path: &Path, end: Option<u32>) -> Result<Self> {
        let tokenizer = feedrail::Tokenizer::open(path)?;
        let usual = ["<|endoftext|>", "<|end_of_text|>", "</s>"];
        let end = end.or(usual.into_iter().find_map(|token| tokenizer.id(token)));
        Ok(Self {
            end: end.ok_or(format!("the tokenizer has none of {usual:?}; pass --eos"))?,
            encode: Box::new(move |text| tokenizer.encode(text)),
        })
    }

    #[cfg(not(feature = "tokenize"))]
    pub fn open(_: &Path, _: Option<u32>) -> Result<Self> {
        Err("a tokenizer needs `--features tokenize`".into())
    }

    pub fn render(&self, chat: &Chat) -> Result<Document<u32>> {
        if chat.messages.is_empty() {
            return Err("the chat has no messages".into());
        }
        let (mut tokens, mut mask) = (Vec::new(), Vec::new());
        for Message { role, content } in &chat.messages {
            tokens.extend((self.encode)(&format!("{role}:\n"))?);
            mask.resize(tokens.len(), false);
            tokens.extend((self.encode)(content)?);
            // The model must also learn where its turn ends.
            tokens.push(self.end);
            mask.resize(tokens.len(), role == "assistant");
        }
        Ok(Document::new(tokens).with_loss_mask(mask)?)
    }
}
