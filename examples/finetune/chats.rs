//! Reads chats, and turns them into tokens with the loss on the assistant's turns.

use std::path::Path;

use feedrail::Document;
#[cfg(feature = "tokenize")]
use feedrail::Tokenizer;
use feedrail::formats::JsonLines;
use feedrail::prelude::*;
use serde::de::DeserializeOwned;

use crate::common::{Result, about};
use crate::{Flags, bytes};

pub type Chats = Box<dyn Dataset<Item = Document<u32>>>;

pub fn open(flags: &Flags) -> Result<Chats> {
    match (&flags.tokenizer, flags.eos.unwrap_or(256)) {
        (None, end) => encoded(&flags.data, move |chat| bytes::encode(chat, end)),
        #[cfg(feature = "tokenize")]
        (Some(path), _) => {
            let tokenizer = tokenizer(path, flags)?;
            encoded(&flags.data, move |chat| Ok(tokenizer.encode_chat(chat)?))
        }
        #[cfg(not(feature = "tokenize"))]
        (Some(_), _) => Err("a tokenizer needs `--features tokenize`".into()),
    }
}

#[cfg(feature = "tokenize")]
fn tokenizer(path: &Path, flags: &Flags) -> Result<Tokenizer> {
    const PLAIN: &str = "{% for turn in messages %}{{ turn.role + ':\n' }}\
        {% if turn.role == 'assistant' %}{% generation %}{{ turn.content + end }}{% endgeneration %}\
        {% else %}{{ turn.content + end }}{% endif %}{% endfor %}";

    let tokenizer = Tokenizer::open(path)?.with_date(&flags.date);
    if let Some(path) = &flags.template {
        let template = std::fs::read_to_string(path).map_err(about(path))?;
        Ok(tokenizer.with_chat_template(&template))
    } else if path.is_file() {
        let end = flags.eos.or(tokenizer.eos_id());
        let end =
            tokenizer.decode(&[end.ok_or("the tokenizer has no end of text; pass --eos")?])?;
        Ok(tokenizer
            .with_chat_template(PLAIN)
            .with_chat_variable("end", end))
    } else if flags.eos.is_some() {
        Err("a model's template ends the turns itself, so leave out --eos".into())
    } else {
        Ok(tokenizer)
    }
}

/// Each chat, tagged with its record's number. It is read and tokenised when its row is.
fn encoded<C: DeserializeOwned + Send + 'static>(
    data: &Path,
    encode: impl Fn(&C) -> Result<Document<u32>> + Send + Sync + 'static,
) -> Result<Chats> {
    let chats = JsonLines::<C>::open(data)?.indexed()?;
    Ok(Box::new(feedrail::from_fn(
        chats.len(),
        move |number| -> Result<_> {
            let document = encode(&chats.load(number)?);
            let document = document.map_err(about(&chats.path(number).unwrap_or_default()))?;
            Ok(document.with_tag(number as i64))
        },
    )))
}
