//! One message of a chat, in the form that templates expect.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::values::{field, json, pairs, text_of};

/// The names under which a message's thoughts are saved. Templates read the first two.
const THOUGHTS: [&str; 3] = ["reasoning_content", "thinking", "reasoning"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    System,
    Developer,
    User,
    Assistant,
    Tool,
    /// Llama's name for a tool.
    Ipython,
}

impl Role {
    /// Any other name is refused, as a template would give its turns no loss, or leave them out.
    pub(super) fn parse(name: &str) -> Result<Self, String> {
        let names = [
            ("user", Self::User),
            ("assistant", Self::Assistant),
            ("system", Self::System),
            ("human", Self::User),
            ("gpt", Self::Assistant),
            ("chatgpt", Self::Assistant),
            ("model", Self::Assistant),
            ("bot", Self::Assistant),
            ("function_call", Self::Assistant),
            ("tool", Self::Tool),
            ("function", Self::Tool),
            ("observation", Self::Tool),
            ("developer", Self::Developer),
            ("ipython", Self::Ipython),
        ];
        let found = names
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        let unknown =
            || format!("its role is `{name}`, and not `system`, `user`, `assistant` or `tool`");
        found.map(|&(_, role)| role).ok_or_else(unknown)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Developer => "developer",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
            Self::Ipython => "ipython",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Message {
    pub(super) role: Role,
    /// A map with `role`, `content` and whatever else the record gave it.
    pub(super) value: Value,
    /// Whether it has a loss, if it is the assistant's.
    pub(super) is_learned: bool,
}

impl Message {
    pub(super) fn new(role: Role, content: impl Into<Value>) -> Self {
        let value = Value::from_pairs([("role", role.name().into()), ("content", content.into())]);
        Self {
            role,
            value,
            is_learned: true,
        }
    }

    pub(super) fn with(self, name: &str, value: Value) -> Self {
        Self {
            value: with(&self.value, name, value),
            ..self
        }
    }

    pub(super) fn without(self, name: &str) -> Self {
        let others = pairs(&self.value).filter(|(key, _)| key.as_str() != Some(name));
        Self {
            value: Value::from_pairs(others),
            ..self
        }
    }

    /// Reads a message of OpenAI's layout or of ShareGPT's.
    pub(super) fn read(saved: &Value) -> Result<Self, String> {
        Self::plain(saved).map_or_else(|| Self::rewrite(saved), Ok)
    }

    /// Most messages are saved just as a template wants them, and need no copy.
    fn plain(saved: &Value) -> Option<Self> {
        let mut fields = pairs(saved);
        let (first, second) = (fields.next()?, fields.next()?);
        let role = Role::parse(first.1.as_str()?).ok()?;
        let texts = [&first.0, &first.1, &second.0].map(Value::as_str);
        let is_plain = texts == ["role", role.name(), "content"].map(Some)
            && second.1.kind() == ValueKind::String
            && fields.next().is_none();
        is_plain.then(|| Self {
            role,
            value: saved.clone(),
            is_learned: true,
        })
    }

    fn rewrite(saved: &Value) -> Result<Self, String> {
        let either = |names: [&str; 2]| names.into_iter().find_map(|name| field(saved, name));
        let name = either(["role", "from"]).ok_or("it has no `role`")?;
        let name = name.as_str().ok_or("its `role` is no text")?;
        let (role, mut content) = (Role::parse(name)?, either(["content", "value"]));
        let calls = match (name, field(saved, "function_call")) {
            ("function_call", _) => content.take().as_ref().map(calls_of).transpose()?,
            (_, Some(call)) => Some(calls_of(&call)?),
            _ => field(saved, "tool_calls")
                .map(|calls| calls_of(&calls))
                .transpose()?,
        };
        let calls = calls.filter(Value::is_true);
        let thoughts = THOUGHTS.into_iter().find_map(|name| field(saved, name));
        if content.is_none() && calls.is_none() && thoughts.is_none() {
            return Err("it has no `content`".to_owned());
        }
        let is_data = |content: &Value| role == Role::Tool && content.as_object().is_some();
        let content = content.map(|content| match text_of(&content) {
            Err(_) if is_data(&content) => Ok(content),
            text => text,
        });
        let weight = either(["weight", "train"]);
        let is_learned = weight.is_none_or(|weight| weight.is_true());
        let known = [
            ("role", Some(role.name().into())),
            ("content", content.transpose()?),
            ("tool_calls", calls),
            ("reasoning_content", thoughts.clone()),
            ("thinking", field(saved, "thinking").or(thoughts)),
        ];
        let is_read = |name: &str| {
            known.iter().any(|(known, _)| *known == name)
                || ["from", "value", "function_call", "weight", "train"].contains(&name)
        };
        let others = pairs(saved)
            .filter(|(name, value)| !value.is_none() && !name.as_str().is_some_and(is_read));
        let own = known
            .iter()
            .filter_map(|(name, value)| Some((Value::from(*name), value.clone()?)));
        Ok(Self {
            role,
            value: Value::from_pairs(own.chain(others)),
            is_learned,
        })
    }

    pub(super) fn has_calls(&self) -> bool {
        self.role == Role::Assistant && field(&self.value, "tool_calls").is_some()
    }

    /// OpenAI saves a call's arguments as a text of JSON, which most templates would quote again.
    pub(super) fn with_parsed_arguments(&self) -> Result<Value, String> {
        let parse = |call: Value| {
            let function = field(&call, "function").unwrap_or_default();
            let arguments = field(&function, "arguments").unwrap_or_default();
            let Some(text) = arguments.as_str() else {
                return Ok(call);
            };
            let arguments =
                json(text).map_err(|cause| format!("a call's `arguments` are no JSON: {cause}"))?;
            Ok(with(
                &call,
                "function",
                with(&function, "arguments", arguments),
            ))
        };
        let calls = field(&self.value, "tool_calls").and_then(|calls| calls.try_iter().ok());
        let calls: Result<Value, String> = calls.into_iter().flatten().map(parse).collect();
        Ok(with(&self.value, "tool_calls", calls?))
    }
}

fn with(map: &Value, name: &str, value: Value) -> Value {
    Value::from_pairs(pairs(map).chain([(name.into(), value)]))
}

/// Takes one function or a list of them, as a value or as a text of JSON. Each that is bare gets
/// the wrapper that OpenAI gives to tools and to calls.
pub(super) fn calls_of(saved: &Value) -> Result<Value, String> {
    let parsed = |value: Value| match value.as_str() {
        Some(text) => json(text).map_err(|cause| format!("a tool or a call is no JSON: {cause}")),
        None => Ok(value),
    };
    let wrap = |function: Value| match parsed(function)? {
        function if function.kind() != ValueKind::Map => {
            Err("a tool or a call is no object".to_owned())
        }
        bare if field(&bare, "name").is_some() && field(&bare, "function").is_none() => {
            Ok(Value::from_pairs([
                ("type", "function".into()),
                ("function", bare),
            ]))
        }
        wrapped => Ok(wrapped),
    };
    match parsed(saved.clone())? {
        list if list.kind() == ValueKind::Seq => {
            list.try_iter().into_iter().flatten().map(wrap).collect()
        }
        one => [one].into_iter().map(wrap).collect(),
    }
}
