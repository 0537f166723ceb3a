//! Tries a template on made-up chats, to learn which parts of a message it writes.

use minijinja::Value;

use super::jinja::{Failure, Jinja};
use super::marks::take_blocks;
use super::message::{Message, Role};
use super::record::Chat;
use super::values::{field, json};
use crate::error::{Result, bad_sample};

// The texts of the made-up chats. Mistral's templates want an id of nine characters.
pub(super) const QUESTION: &str = "731904621";
pub(super) const ANSWER: &str = "731904622";
pub(super) const NEXT_QUESTION: &str = "731904623";
pub(super) const NEXT_ANSWER: &str = "731904624";
pub(super) const TOOL: &str = "731904625";
pub(super) const ARGUMENT: &str = "731904626";
pub(super) const CALL_ID: &str = "731904627";
pub(super) const RESULT: &str = "731904628";
const INSTRUCTION: &str = "731904629";

pub(super) struct Trials<'a> {
    jinja: &'a Jinja,
    /// A record's own variables.
    settings: &'a [(Value, Value)],
}

impl<'a> Trials<'a> {
    /// Fails if the template could render no chat at all.
    pub(super) fn new(jinja: &'a Jinja) -> Result<Self, String> {
        let trials = Self::under(jinja, &[]);
        let chat = [
            Message::new(Role::User, QUESTION),
            Message::new(Role::Assistant, ANSWER),
        ];
        match trials.render_as_given(&chat, false) {
            Err(failure) if failure.is_fatal() => Err(failure.to_string()),
            Ok(text) if !text.contains(QUESTION) || !text.contains(ANSWER) => {
                Err("the chat template leaves out the text of messages".to_owned())
            }
            _ => Ok(trials),
        }
    }

    pub(super) fn under(jinja: &'a Jinja, settings: &'a [(Value, Value)]) -> Self {
        Self { jinja, settings }
    }

    /// Some templates insist on a system message.
    pub(super) fn render(
        &self,
        messages: &[Message],
        adds_prompt: bool,
    ) -> Result<String, Failure> {
        self.render_as_given(messages, adds_prompt)
            .or_else(|failure| {
                let instructed = [&[Message::new(Role::System, INSTRUCTION)], messages].concat();
                self.render_as_given(&instructed, adds_prompt)
                    .or(Err(failure))
            })
    }

    fn render_as_given(&self, messages: &[Message], adds_prompt: bool) -> Result<String, Failure> {
        let tools = messages.iter().any(Message::has_calls).then(|| {
            let schema = r#"{"type": "object", "properties": {"x": {"type": "string", "description": "x"}}}"#;
            made_up(&format!(r#"[{{"type": "function", "function": {{"name": "{TOOL}", "description": "x", "parameters": {schema}}}}}]"#))
        });
        let chat = Chat {
            tools,
            settings: self.settings.to_vec(),
            ..Chat::of(Vec::new())
        };
        let messages = messages.iter().map(|message| message.value.clone());
        let text = self
            .jinja
            .render(chat.variables(messages.collect(), adds_prompt))?;
        Ok(take_blocks(&text).map_or(text, |(text, _)| text))
    }

    /// A question, a call of a tool, its result and an answer.
    pub(super) fn with_tool(arguments_as_text: bool) -> [Message; 4] {
        let mut arguments = format!(r#"{{"x": "{ARGUMENT}"}}"#);
        if arguments_as_text {
            arguments = format!("{arguments:?}");
        }
        let function = format!(r#"{{"name": "{TOOL}", "arguments": {arguments}}}"#);
        let calls =
            format!(r#"[{{"id": "{CALL_ID}", "type": "function", "function": {function}}}]"#);
        [
            Message::new(Role::User, QUESTION),
            Message::new(Role::Assistant, "").with("tool_calls", made_up(&calls)),
            Message::new(Role::Tool, RESULT)
                .with("tool_call_id", CALL_ID.into())
                .with("name", TOOL.into()),
            Message::new(Role::Assistant, ANSWER),
        ]
    }
}

fn made_up(text: &str) -> Value {
    json(text).expect("the made-up chats are JSON")
}

pub(super) struct Habits {
    /// The roles whose messages it leaves out with no complaint.
    dropped_roles: Vec<Role>,
    /// Whether it leaves out the calls of a message that has no `content`, and of one that has.
    drops_calls: [bool; 2],
    /// Whether it writes a call's arguments as they are, when they come as a text of JSON.
    takes_arguments_as_text: bool,
}

impl Habits {
    pub(super) fn learn(trials: &Trials<'_>) -> Self {
        let drops = |messages: &[Message], text: &str| {
            (trials.render_as_given(messages, true)).is_ok_and(|rendered| !rendered.contains(text))
        };
        let (question, with_tool) = (Message::new(Role::User, QUESTION), Trials::with_tool(false));
        let is_dropped = |&role: &Role| match role {
            Role::System | Role::Developer => drops(
                &[Message::new(role, INSTRUCTION), question.clone()],
                INSTRUCTION,
            ),
            _ => drops(
                &[
                    &with_tool[..2],
                    &[with_tool[2].clone().with("role", role.name().into())],
                ]
                .concat(),
                RESULT,
            ),
        };
        let roles = [Role::System, Role::Developer, Role::Tool, Role::Ipython];
        let as_text = trials.render(&Trials::with_tool(true), false);
        Self {
            dropped_roles: roles.into_iter().filter(is_dropped).collect(),
            drops_calls: [
                with_tool[1].clone().without("content"),
                with_tool[1].clone(),
            ]
            .map(|call| {
                // A template that knows no tools may refuse the result, and still take the call.
                let chat = [question.clone(), call, with_tool[2].clone()];
                let takes_result = trials.render_as_given(&chat, true).is_ok();
                drops(&chat[..2 + usize::from(takes_result)], ARGUMENT)
            }),
            takes_arguments_as_text: as_text
                .is_ok_and(|text| text.contains(&format!("\"{ARGUMENT}\""))),
        }
    }

    /// The list of messages that the template is to see.
    pub(super) fn adapt(&self, messages: &[Message]) -> Result<Value> {
        let adapt = |(index, message): (usize, &Message)| {
            let refuse = |cause: String| bad_sample(format!("message {}: {cause}", index + 1));
            if self.dropped_roles.contains(&message.role) {
                let role = message.role.name();
                return Err(refuse(format!(
                    "the chat template leaves out what the role `{role}` says"
                )));
            }
            let has_content = || field(&message.value, "content").is_some();
            if message.has_calls() && self.drops_calls[usize::from(has_content())] {
                return Err(refuse(
                    "the chat template leaves out its `tool_calls`".to_owned(),
                ));
            }
            match self.takes_arguments_as_text || !message.has_calls() {
                true => Ok(message.value.clone()),
                false => message.with_parsed_arguments().map_err(refuse),
            }
        };
        messages.iter().enumerate().map(adapt).collect()
    }
}
