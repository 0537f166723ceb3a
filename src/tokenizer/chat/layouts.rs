//! Reads chats and preferences from the layouts in which people save them.

use minijinja::Value;
use minijinja::value::ValueKind;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::message::{Message, Role, calls_of};
use super::record::{Chat, Preference};
use super::values::{json, pairs, text_of};

/// The fields of all the layouts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    messages: Option<Value>,
    conversations: Option<Value>,
    conversation: Option<Value>,
    prompt: Option<Value>,
    completion: Option<Value>,
    question: Option<Value>,
    chosen: Option<Value>,
    rejected: Option<Value>,
    instruction: Option<Value>,
    input: Option<Value>,
    output: Option<Value>,
    history: Option<Value>,
    system: Option<Value>,
    tools: Option<Value>,
    functions: Option<Value>,
    chat_template_kwargs: Option<Value>,
}

impl<'de> Deserialize<'de> for Chat {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Record::deserialize(from)?.chat().map_err(Error::custom)
    }
}

impl<'de> Deserialize<'de> for Preference {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Record::deserialize(from)?
            .preference()
            .map_err(Error::custom)
    }
}

impl Record {
    fn chat(&self) -> Result<Chat, String> {
        if let Some(messages) = self.listed()? {
            self.with_settings(messages)
        } else if let (Some(prompt), Some(completion)) = (&self.prompt, &self.completion) {
            let prompt = self.with_settings(turns(prompt, Role::User)?)?;
            Ok(prompt.completed_by(turns(completion, Role::Assistant)?))
        } else if let Some(output) = &self.output
            && let Some(question) = self.instructed()?
        {
            self.with_settings([question, turns(output, Role::Assistant)?].concat())
        } else {
            Err(
                "a chat needs `messages`, `conversations`, `prompt` and `completion`, or \
                 `instruction` and `output`; for other fields, use `Chat::new`"
                    .to_owned(),
            )
        }
    }

    fn preference(&self) -> Result<Preference, String> {
        let (Some(chosen), Some(rejected)) = (&self.chosen, &self.rejected) else {
            return Err("a preference needs `chosen` and `rejected`".to_owned());
        };
        let mut answers = [
            turns(chosen, Role::Assistant)?,
            turns(rejected, Role::Assistant)?,
        ];
        // Each keeps its last message, even if the two are the same.
        let [chosen, rejected] = answers
            .each_ref()
            .map(|all| &all[..all.len().saturating_sub(1)]);
        let shared = chosen
            .iter()
            .zip(rejected)
            .take_while(|(a, b)| a == b)
            .count();
        let [shared, _] = answers
            .each_mut()
            .map(|all| Vec::from_iter(all.drain(..shared)));
        if answers.iter().any(|answer| {
            answer
                .first()
                .is_none_or(|first| first.role != Role::Assistant)
        }) {
            return Err(
                "`chosen` and `rejected` must differ first in a turn of the assistant".to_owned(),
            );
        }
        let prompt = self.prompt(shared, &answers)?;
        Ok(Preference::of(self.with_settings(prompt)?, answers))
    }

    /// A record may give its prompt several times, and only once with the turns before the last.
    fn prompt(
        &self,
        shared: Vec<Message>,
        answers: &[Vec<Message>; 2],
    ) -> Result<Vec<Message>, String> {
        let given = self.prompt.as_ref().or(self.question.as_ref());
        let given = given.map(|prompt| turns(prompt, Role::User)).transpose()?;
        // A list of the whole chat may end with one of the answers.
        let listed = self.listed()?.map(|all| {
            let mut prompts = answers
                .iter()
                .filter_map(|answer| all.strip_suffix(&answer[..]));
            prompts.next().unwrap_or(&all).to_vec()
        });
        let others = Vec::from_iter([given, listed, self.instructed()?].into_iter().flatten());
        let prompt = match (shared.first(), others.first()) {
            (Some(first), _) if first.role != Role::Assistant => shared,
            (_, Some(other)) => [&other[..], &shared].concat(),
            _ => {
                return Err(
                    "a preference needs a `prompt`, or lists of messages that begin alike"
                        .to_owned(),
                );
            }
        };
        let fuller = others.into_iter().filter(|other| other.ends_with(&prompt));
        Ok(fuller.max_by_key(Vec::len).unwrap_or(prompt))
    }

    fn listed(&self) -> Result<Option<Vec<Message>>, String> {
        let lists = [&self.messages, &self.conversations, &self.conversation];
        let list = lists.into_iter().flatten().next();
        list.map(|list| messages(&unquoted(list, "the messages are")?))
            .transpose()
    }

    /// Alpaca's earlier turns and its question.
    fn instructed(&self) -> Result<Option<Vec<Message>>, String> {
        let Some(instruction) = &self.instruction else {
            return Ok(None);
        };
        let mut all = Vec::new();
        let history = given(&self.history)
            .map(|list| unquoted(list, "`history` is"))
            .transpose()?;
        for exchange in history.iter().flat_map(Value::try_iter).flatten() {
            if exchange.kind() != ValueKind::Seq || exchange.len() != Some(2) {
                return Err("`history` must have pairs of a question and an answer".to_owned());
            }
            for (role, text) in [Role::User, Role::Assistant]
                .into_iter()
                .zip(exchange.try_iter().into_iter().flatten())
            {
                all.push(Message::new(role, text_of(&text)?));
            }
        }
        let parts = [instruction]
            .into_iter()
            .chain(&self.input)
            .map(|part| Ok(text_of(part)?.to_string()));
        let mut parts = parts.collect::<Result<Vec<_>, String>>()?;
        parts.retain(|part| !part.is_empty());
        all.push(Message::new(Role::User, parts.join("\n\n")));
        Ok(Some(all))
    }

    fn with_settings(&self, mut messages: Vec<Message>) -> Result<Chat, String> {
        let first = messages.first().ok_or("the chat has no messages")?;
        if let Some(system) = given(&self.system).filter(|_| first.role != Role::System) {
            messages.insert(0, Message::new(Role::System, text_of(system)?));
        }
        let tools = given(&self.tools).or(given(&self.functions));
        // Tools go to the template as they are, but where the layout leaves out their wrapper.
        let is_bare = self.functions.is_some() || self.conversations.is_some();
        let tools = tools.map(|tools| {
            if is_bare {
                calls_of(tools)
            } else {
                unquoted(tools, "`tools` is")
            }
        });
        let settings =
            given(&self.chat_template_kwargs).map(|map| unquoted(map, "`chat_template_kwargs` is"));
        let settings = settings.transpose()?.unwrap_or_default();
        Ok(Chat {
            messages,
            tools: tools.transpose()?.filter(Value::is_true),
            settings: pairs(&settings)
                .filter(|(_, value)| !value.is_none())
                .collect(),
        })
    }
}

/// A table gives a field that is not used as an empty text or list.
fn given(field: &Option<Value>) -> Option<&Value> {
    field.as_ref().filter(|value| value.is_true())
}

/// A table may hold a list or a map as a text of JSON.
fn unquoted(value: &Value, subject: &str) -> Result<Value, String> {
    match value.as_str() {
        Some(text) => {
            json(text).map_err(|cause| format!("{subject} a text that is no JSON: {cause}"))
        }
        None => Ok(value.clone()),
    }
}

/// Reads a text as what `role` says, or else one message or a list of them.
fn turns(saved: &Value, role: Role) -> Result<Vec<Message>, String> {
    match saved.kind() {
        ValueKind::Seq => messages(saved),
        ValueKind::Map => Ok(vec![Message::read(saved)?]),
        _ => Ok(vec![Message::new(role, text_of(saved)?)]),
    }
}

fn messages(list: &Value) -> Result<Vec<Message>, String> {
    let all = list
        .try_iter()
        .ok()
        .filter(|_| list.kind() == ValueKind::Seq);
    let read = |(index, saved): (usize, Value)| {
        let message = unquoted(&saved, "it is").and_then(|saved| Message::read(&saved));
        message.map_err(|cause| format!("message {}: {cause}", index + 1))
    };
    all.ok_or("the messages are no list")?
        .enumerate()
        .map(read)
        .collect()
}
