//! Chats and preferences, as a program holds them.

use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

use super::message::{Message, Role};
use crate::error::{Result, bad_sample};

/// A conversation, for [`Tokenizer::encode_chat`](crate::Tokenizer::encode_chat).
///
/// Read it from any [format](crate::formats), as by `JsonLines::<Chat>::open`. A record has the
/// first of these layouts that it has the fields for:
///
/// | Layout | Fields | Becomes |
/// |---|---|---|
/// | OpenAI's | `messages`, each with `role` and `content` | those messages |
/// | ShareGPT's | `conversations` or `conversation`, each with `from` and `value` | the same, where `human` is the user and `gpt` the assistant |
/// | a prompt and its completion | `prompt` and `completion`, as texts or as lists of messages | a chat whose loss is only on the completion |
/// | Alpaca's | `instruction` and `output`, and perhaps `input` and `history` | a question and its answer, with an empty line before the input |
///
/// Each may also have `system`, `tools` and `chat_template_kwargs`. Other fields are ignored.
///
/// - A message with a `weight` of 0 has no loss. Its other fields, such as `tool_calls` and
///   `reasoning_content`, go to the template, unless they are null.
/// - A `content` that is a list of text parts is joined. Any other part is an error.
/// - A call's `arguments` may be a text of JSON. It is parsed if the template would quote it again.
/// - ShareGPT's `function_call` and `observation` are a call and its result.
/// - A role that is not known is an error, as the template might leave it out.
///
/// ```
/// use feedrail::Chat;
///
/// let alpaca: Chat = serde_json::from_str(r#"{"instruction": "Add.", "input": "1 + 1", "output": "2"}"#)?;
/// assert_eq!(alpaca, Chat::new([("user", "Add.\n\n1 + 1"), ("assistant", "2")])?);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Chat {
    pub(super) messages: Vec<Message>,
    pub(super) tools: Option<Value>,
    /// The record's own variables for the template.
    pub(super) settings: Vec<(Value, Value)>,
}

impl Chat {
    /// Takes each message's role and text.
    ///
    /// # Errors
    ///
    /// If a role is not known.
    pub fn new(
        messages: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        let mut all = Vec::new();
        for (role, text) in messages {
            let role = Role::parse(role.as_ref());
            let role =
                role.map_err(|cause| bad_sample(format!("message {}: {cause}", all.len() + 1)))?;
            all.push(Message::new(role, text.as_ref()));
        }
        Ok(Self::of(all))
    }

    pub(super) fn of(messages: Vec<Message>) -> Self {
        Self {
            messages,
            tools: None,
            settings: Vec::new(),
        }
    }

    /// Sets the tools that the assistant may call, as a list of their JSON schemas.
    ///
    /// The template writes their keys in the order in which they are serialised, and a
    /// `serde_json::Value` sorts its keys.
    #[must_use]
    pub fn with_tools(mut self, tools: &[impl Serialize]) -> Self {
        self.tools = (!tools.is_empty()).then(|| Serde(tools).into());
        self
    }

    /// Each message's role and text, as for a filter.
    pub fn messages(&self) -> impl ExactSizeIterator<Item = (&str, String)> {
        self.messages.iter().map(|message| {
            let content = message.value.get_attr("content").unwrap_or_default();
            (message.role.name(), content.to_string())
        })
    }

    /// All that the template sees of this chat, given its list of messages.
    pub(super) fn variables(&self, messages: Value, adds_prompt: bool) -> Value {
        let own = [
            ("messages", messages),
            ("tools", self.tools.clone().into()),
            ("add_generation_prompt", adds_prompt.into()),
        ];
        let own = own.map(|(name, value)| (Value::from(name), value));
        Value::from_pairs(self.settings.iter().cloned().chain(own))
    }
}

/// A prompt with a better answer and a worse one, for
/// [`Tokenizer::encode_preference`](crate::Tokenizer::encode_preference).
///
/// A record has `chosen` and `rejected`, as texts, as messages or as lists of messages. Its prompt
/// is in `prompt` or `question`, or in any layout of a [`Chat`]. If the two lists begin with the
/// same messages, those are the prompt.
///
/// ```
/// use feedrail::{Chat, Preference};
///
/// let pair: Preference = serde_json::from_str(r#"{"prompt": "1 + 1?", "chosen": "2", "rejected": "3"}"#)?;
/// assert_eq!(pair, Preference::new(Chat::new([("user", "1 + 1?")])?, "2", "3"));
/// # Ok::<(), feedrail::BoxError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Preference {
    chats: [Chat; 2],
}

impl Preference {
    /// Takes the chat so far, and two texts for the assistant's next turn.
    pub fn new(prompt: Chat, chosen: &str, rejected: &str) -> Self {
        Self::of(
            prompt,
            [chosen, rejected].map(|text| vec![Message::new(Role::Assistant, text)]),
        )
    }

    pub(super) fn of(prompt: Chat, answers: [Vec<Message>; 2]) -> Self {
        Self {
            chats: answers.map(|answer| prompt.clone().completed_by(answer)),
        }
    }

    /// The prompt with the better answer.
    pub fn chosen(&self) -> &Chat {
        &self.chats[0]
    }

    /// The prompt with the worse answer.
    pub fn rejected(&self) -> &Chat {
        &self.chats[1]
    }
}

impl Chat {
    /// Adds messages, and takes the loss off those before them.
    pub(super) fn completed_by(mut self, completion: Vec<Message>) -> Self {
        for message in &mut self.messages {
            message.is_learned &= message.role != Role::Assistant;
        }
        self.messages.extend(completion);
        self
    }
}
