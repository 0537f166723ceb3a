//! Writes the Rust types that hold a record. A name from the data becomes ASCII, or a string literal.

use std::collections::HashSet;
use std::fmt::Write;

use crate::media::Medium;
use crate::shape::{Kind, Shape};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern \
    false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static \
    struct super trait true try type typeof unsafe unsized use virtual where while yield";

/// The definition of `Record`, and of the structs within it.
pub fn for_records(shape: &Shape) -> String {
    let mut structs = Structs::default();
    let whole = structs.type_of(shape, "Record");
    if !matches!(shape.kind, Kind::Record(_)) || whole != "Record" {
        structs
            .definitions
            .push(format!("type Record = {whole};\n"));
    }
    structs.definitions.reverse();
    structs.definitions.join("\n")
}

/// The type that reads numbers of the type `stored` exactly, and needs no other crate.
pub fn number(stored: &str) -> &str {
    match stored {
        "f16" | "bf16" => "f32",
        other => other,
    }
}

/// A name in snake case that none of `taken` has.
pub fn identifier(name: &str, taken: &mut HashSet<String>) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let mut plain = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
    plain.make_ascii_lowercase();
    if !plain.starts_with(|c: char| c.is_ascii_alphabetic()) {
        plain = format!("field_{plain}").trim_end_matches('_').to_owned();
    }
    if KEYWORDS.split(' ').any(|keyword| keyword == plain) {
        plain.push('_');
    }
    unique(plain, taken)
}

fn unique(wanted: String, taken: &mut HashSet<String>) -> String {
    let (mut name, mut number) = (wanted.clone(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{wanted}{number}");
    }
    name
}

#[derive(Default)]
struct Structs {
    /// Each comes after those that it uses.
    definitions: Vec<String>,
    names: HashSet<String>,
}

impl Structs {
    /// `name` is that of the struct, if it needs one.
    fn type_of(&mut self, shape: &Shape, name: &str) -> String {
        let plain = match &shape.kind {
            _ if shape.medium() == Some(Medium::Sound) => "feedrail::audio::Clip".to_owned(),
            Kind::Unknown | Kind::Any => return "serde_json::Value".to_owned(),
            Kind::Bool => "bool".to_owned(),
            Kind::Number(stored) => number(stored).to_owned(),
            Kind::Decimal => "f64".to_owned(),
            Kind::Time => "i64".to_owned(),
            Kind::Text => "String".to_owned(),
            Kind::Bytes => "feedrail::Bytes".to_owned(),
            Kind::List(items) => format!("Vec<{}>", self.type_of(items, &format!("{name}Item"))),
            Kind::Record(_) if name == "Record" && shape.has_nulls() => {
                self.define(shape, "RecordFields")
            }
            Kind::Record(_) => self.define(shape, name),
        };
        match shape.has_nulls() {
            true => format!("Option<{plain}>"),
            false => plain,
        }
    }

    fn define(&mut self, shape: &Shape, name: &str) -> String {
        let name = unique(name.to_owned(), &mut self.names);
        let mut text = format!("#[derive(Debug, serde::Deserialize)]\npub struct {name} {{\n");
        let mut taken = HashSet::new();
        for (column, field) in shape.fields() {
            let own = identifier(column, &mut taken);
            let capital = |word: &str| word.get(..1).map(|first| first.to_uppercase() + &word[1..]);
            let kind = self.type_of(
                field,
                &(name.clone() + &String::from_iter(own.split('_').filter_map(capital))),
            );
            if own != *column {
                let _ = writeln!(text, "    #[serde(rename = {column:?})]");
            }
            if matches!(field.kind, Kind::Unknown | Kind::Any) && field.has_nulls() {
                text += "    #[serde(default)]\n";
            }
            let _ = writeln!(text, "    pub {own}: {kind},");
        }
        self.definitions.push(text + "}\n");
        name
    }
}
