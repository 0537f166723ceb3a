//! Chats with each byte as a token, for a run with no tokenizer.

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

/// Writes each turn as its role, a colon and a line break, its content, and the token `end`.
pub fn encode(chat: &Chat, end: u32) -> Result<Document<u32>> {
    if chat.messages.is_empty() {
        return Err("the chat has no messages".into());
    }
    let (mut tokens, mut mask) = (Vec::new(), Vec::new());
    for Message { role, content } in &chat.messages {
        tokens.extend(format!("{role}:\n").bytes().map(u32::from));
        mask.resize(tokens.len(), false);
        // The model must also learn where its turn ends.
        tokens.extend(content.bytes().map(u32::from).chain([end]));
        mask.resize(tokens.len(), role == "assistant");
    }
    Ok(Document::new(tokens).with_loss_mask(mask)?)
}
