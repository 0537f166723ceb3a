//! Finds what there is to tokenise in a record: a text or a chat.

use std::path::Path;

use feedrail::{Chat, Document, ErrorKind, Result, Tokenizer};

use crate::failure::{bad_record, wrong_call};
use crate::sample::Sample;
use crate::shape::{Kind, Shape};
use crate::value::Value;

/// The names that a record's text usually has.
const TEXTS: [&str; 3] = ["text", "content", "txt"];

#[derive(Clone)]
pub struct Content {
    /// The fields that lead to it. There are none if it is the whole record.
    pub path: Vec<String>,
    pub is_chat: bool,
}

impl Content {
    /// The whole record as a chat, if the sample has one in a layout that the library knows.
    pub fn whole_chat(sample: &Sample) -> Option<Self> {
        let is_chat =
            |record: &Value| matches!(record, Value::Record(_)) && chat_of(record).is_ok();
        sample.records.iter().any(is_chat).then_some(Self {
            path: Vec::new(),
            is_chat: true,
        })
    }

    /// Takes the field that is `named`, or else the only thing that the records are likely to hold.
    pub fn find(sample: &Sample, named: Option<&str>, wants_chats: bool) -> Result<Self> {
        let shape = &sample.shape;
        let of_field = |(path, field): (Vec<String>, &Shape)| Self {
            path,
            is_chat: wants_chats || matches!(field.kind, Kind::List(_) | Kind::Record(_)),
        };
        if let Some(name) = named {
            let (path, field) = shape.find(name).ok_or_else(|| shape.lacks(name))?;
            if !sample.has_cells && matches!(field.kind, Kind::Bool | Kind::Number(_) | Kind::Time)
            {
                let kind = field.in_words();
                return Err(wrong_call(format!(
                    "the field {name:?} has {kind}, and no text; {}",
                    shape.list_fields()
                )));
            }
            return Ok(of_field((path, field)));
        }
        if wants_chats || !matches!(shape.kind, Kind::Record(_)) {
            return Ok(of_field((Vec::new(), shape)));
        }
        let is_text = |field: &Shape| matches!(field.kind, Kind::Text);
        let usual = TEXTS
            .iter()
            .filter_map(|name| shape.find(name))
            .find(|(_, it)| is_text(it));
        let texts = Vec::from_iter(shape.fields().filter(|(_, field)| is_text(field)));
        match (Self::whole_chat(sample), usual, &texts[..]) {
            (Some(chat), None, _) => Ok(chat),
            (None, Some(text), _) => Ok(of_field(text)),
            (None, None, &[(name, only)]) => Ok(of_field((vec![name.clone()], only))),
            (Some(_), Some((path, _)), _) => Err(wrong_call(format!(
                "the records have both a chat and a text; choose with --chats or --field {}",
                path.join(".")
            ))),
            (None, None, _) => Err(wrong_call(format!(
                "say which field has the text with --field NAME; {}",
                shape.list_fields()
            ))),
        }
    }

    pub fn encode(&self, record: &Value, tokenizer: &Tokenizer) -> Result<Document<u32>> {
        let lacks = |what: &str| bad_record(format!("{} has no {what}", self.holder()));
        let text = match record.at(&self.path) {
            Some(chat @ Value::Record(_)) if self.is_chat => {
                return tokenizer.encode_chat(&chat_of(chat)?);
            }
            Some(messages @ (Value::List(_) | Value::Text(_))) if self.is_chat => {
                let chat = Value::record([("messages", messages.clone())]);
                return tokenizer.encode_chat(&chat_of(&chat)?);
            }
            _ if self.is_chat => return Err(lacks("chat")),
            Some(Value::Text(text)) => text,
            Some(Value::Bytes(bytes)) => str::from_utf8(bytes).map_err(|_| lacks("valid UTF-8"))?,
            _ => return Err(lacks("text")),
        };
        tokenizer.encode(text).map(Document::new)
    }

    fn holder(&self) -> String {
        match self.path.is_empty() {
            true => "the record".to_owned(),
            false => format!("the field {:?}", self.path.join(".")),
        }
    }

    /// Such as `the text in the field "body"`.
    pub fn in_words(&self) -> String {
        let what = if self.is_chat { "chat" } else { "text" };
        format!("the {what} in {}", self.holder())
    }
}

/// It goes through JSON's text, which keeps the order of keys that a template will write.
fn chat_of(record: &Value) -> Result<Chat> {
    let json = serde_json::to_string(record).map_err(bad_record)?;
    serde_json::from_str(&json).map_err(|cause| {
        // The place is in our own text.
        let cause = cause.to_string();
        bad_record(
            cause
                .rsplit_once(" at line ")
                .map_or(&*cause, |(cause, _)| cause),
        )
    })
}

/// A model that cannot be opened is the caller's mistake, unless a server has failed.
pub fn open_tokenizer(model: &Path) -> Result<Tokenizer> {
    let is_remote = model.to_string_lossy().contains("://");
    Tokenizer::open(model).map_err(|error| match error.kind() {
        ErrorKind::Io if is_remote => error,
        _ => wrong_call(error.to_string()),
    })
}
