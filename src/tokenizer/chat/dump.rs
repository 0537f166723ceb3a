//! Writes a value as Python does, by `json.dumps` or by `str`.

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Error, State, Value};

use super::nesting::check_depth;
use super::values::invalid;

const MOST_INDENT: usize = 1 << 10;

/// The engine's own `tojson` escapes for HTML.
pub(super) fn to_json(
    state: &State<'_, '_>,
    value: &Value,
    options: Kwargs,
) -> Result<String, Error> {
    let mut dump = Dump::new(state, Notation::Json);
    if let Some(indent) = options.get::<Option<Value>>("indent")? {
        dump.indent = Some(match indent.as_usize() {
            Some(width) => " ".repeat(width.min(MOST_INDENT)),
            None => indent.to_string().chars().take(MOST_INDENT).collect(),
        });
        dump.separators[0].pop();
    }
    if let Some(separators) = options.get::<Option<Vec<String>>>("separators")? {
        dump.separators =
            (separators.try_into()).map_err(|_| invalid("`separators` must be a pair"))?;
    }
    if options.get::<Option<bool>>("ensure_ascii")? == Some(true) {
        dump.notation = Notation::AsciiJson;
    }
    dump.sorts_keys = options.get::<Option<bool>>("sort_keys")? == Some(true);
    options.assert_all_used()?;
    dump.value(value, 0)?;
    Ok(dump.text)
}

/// The engine's own `string` differs in exponents and in invisible characters.
pub(super) fn to_text(state: &State<'_, '_>, value: &Value) -> Result<Value, Error> {
    if value.as_str().is_some() {
        return Ok(value.clone());
    }
    let mut dump = Dump::new(state, Notation::Python);
    dump.value(value, 0)?;
    Ok(dump.text.into())
}

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Json,
    AsciiJson,
    Python,
}

struct Dump<'a, 'template, 'environment> {
    state: &'a State<'template, 'environment>,
    text: String,
    /// How much of the text has counted towards the template's limit.
    paid: usize,
    notation: Notation,
    indent: Option<String>,
    /// What follows an item, and what follows a key.
    separators: [String; 2],
    sorts_keys: bool,
}

impl<'a, 'template, 'environment> Dump<'a, 'template, 'environment> {
    fn new(state: &'a State<'template, 'environment>, notation: Notation) -> Self {
        Self {
            state,
            text: String::new(),
            paid: 0,
            notation,
            indent: None,
            separators: [", ", ": "].map(str::to_owned),
            sorts_keys: false,
        }
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        let unpaid = self.text.len() - std::mem::replace(&mut self.paid, self.text.len());
        self.state.consume_fuel(1 + unpaid as u64 / 64)?;
        check_depth(depth)?;
        let is_python = self.notation == Notation::Python;
        match value.kind() {
            ValueKind::Number if value.is_integer() => self.text += &value.to_string(),
            ValueKind::Number => self.text += &float(value.clone().try_into()?),
            ValueKind::String => self.string(value.as_str().unwrap_or_default()),
            ValueKind::Seq | ValueKind::Iterable => {
                let brackets = match (is_python && value.is_tuple(), value.len()) {
                    (true, Some(1)) => ["(", ",)"],
                    (true, _) => ["(", ")"],
                    (false, _) => ["[", "]"],
                };
                self.items(brackets, value.try_iter()?, depth, |dump, item| {
                    dump.value(&item, depth + 1)
                })?;
            }
            ValueKind::Map => {
                let mut keys = Vec::from_iter(value.try_iter()?);
                if self.sorts_keys {
                    keys.sort();
                }
                self.items(["{", "}"], keys.into_iter(), depth, |dump, key| {
                    match is_python {
                        true => dump.value(&key, depth + 1)?,
                        false => dump.string(&key.to_string()),
                    }
                    dump.text += &dump.separators[1];
                    dump.value(&value.get_item(&key)?, depth + 1)
                })?;
            }
            _ if is_python => self.text += &value.to_string(),
            ValueKind::None => self.text += "null",
            ValueKind::Bool => self.text += if value.is_true() { "true" } else { "false" },
            kind => {
                return Err(invalid(format!(
                    "a value that is {kind} cannot be written as JSON"
                )));
            }
        }
        Ok(())
    }

    fn items(
        &mut self,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = Value>,
        depth: usize,
        write: impl Fn(&mut Self, Value) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.text += open;
        let mut is_empty = true;
        for item in items {
            if !std::mem::take(&mut is_empty) {
                self.text += &self.separators[0];
            }
            self.new_line(depth + 1);
            write(self, item)?;
        }
        if !is_empty {
            self.new_line(depth);
        }
        self.text += close;
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if let Some(indent) = &self.indent {
            self.text.push('\n');
            self.text.extend(std::iter::repeat_n(&**indent, depth));
        }
    }

    fn string(&mut self, text: &str) {
        let quoted = match self.notation {
            Notation::Python => format!("{:?}", Value::from(text)),
            _ => serde_json::Value::from(text).to_string(),
        };
        if self.notation == Notation::Json {
            self.text += &quoted;
            return;
        }
        for character in quoted.chars() {
            match (self.notation, character as u32) {
                (Notation::AsciiJson, 0x7f..) => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        self.text += &format!("\\u{unit:04x}");
                    }
                }
                (Notation::Python, code @ 0x80..) if !is_printable(character) => {
                    self.text += &match code {
                        ..0x100 => format!("\\x{code:02x}"),
                        0x100..0x10000 => format!("\\u{code:04x}"),
                        _ => format!("\\U{code:08x}"),
                    };
                }
                _ => self.text.push(character),
            }
        }
    }
}

/// Rust escapes the same characters as Python, except for a mark at the start of a text.
fn is_printable(character: char) -> bool {
    String::from_iter(['a', character]).escape_debug().nth(1) == Some(character)
}

/// Rust chooses the same digits and notation as Python, but writes the exponent more briefly.
fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text
        .split_once('e')
        .map(|(digits, exponent)| (digits, exponent.parse::<i32>()))
    {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}
