//! Marks that go through a template with a chat, and are taken out of its text afterwards.
//!
//! A *break* inside a message's text keeps what is spelled there from being taken for the
//! template's own. Other marks lie around the output of a `generation` block.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use minijinja::Value;
use minijinja::value::ValueKind;

use crate::tokenizer::pieces::boundary;
use crate::tokenizer::sealed::SECRET;

pub(super) static BREAK: LazyLock<String> = LazyLock::new(|| format!("^{}^", *SECRET));
/// A `+` follows it at a block's start, and a `-` at its end.
static EDGE: LazyLock<String> = LazyLock::new(|| format!("@{}", *SECRET));

/// Breaks each of the patterns after its first character, in all of a value's texts and keys.
/// It is `None` if there is none.
pub(super) fn broken(value: &Value, patterns: &AhoCorasick) -> Option<Value> {
    let or_same = |value: Value| broken(&value, patterns).unwrap_or(value);
    if !spells(value, patterns) {
        return None;
    }
    Some(match (value.as_str(), value.as_object()) {
        (Some(mut rest), _) => {
            let mut text = String::new();
            while let Some(found) = patterns.find(rest) {
                let head;
                (head, rest) = rest.split_at(boundary(rest, found.start() + 1));
                text.extend([head, &BREAK]);
            }
            (text + rest).into()
        }
        (_, Some(map)) if value.kind() == ValueKind::Map => Value::from_pairs(
            map.try_iter_pairs()?
                .map(|(key, value)| (or_same(key), or_same(value))),
        ),
        _ => value.try_iter().ok()?.map(or_same).collect(),
    })
}

pub(super) fn spells(value: &Value, patterns: &AhoCorasick) -> bool {
    let spell = |value: Value| spells(&value, patterns);
    match (value.as_str(), value.as_object()) {
        (Some(text), _) => patterns.is_match(text),
        (_, Some(map)) if value.kind() == ValueKind::Map => {
            (map.try_iter_pairs().into_iter().flatten())
                .any(|(key, value)| spell(key) || spell(value))
        }
        (_, Some(list)) => list.try_iter().into_iter().flatten().any(spell),
        _ => false,
    }
}

/// Marks the output of a `generation` block.
pub(super) fn generated(text: &str) -> String {
    format!("{0}+{text}{0}-", *EDGE)
}

/// The text without the marks of `generation` blocks, and where the outermost blocks lie in it.
/// It is `None` if the template has parted a block's marks.
pub(super) fn take_blocks(marked: &str) -> Option<(String, Vec<Range<usize>>)> {
    let (mut text, mut blocks, mut open) =
        (String::with_capacity(marked.len()), Vec::new(), Vec::new());
    let mut done = 0;
    for at in memchr::memmem::find_iter(marked.as_bytes(), EDGE.as_bytes()) {
        text += &marked[done..at];
        done = at + EDGE.len() + 1;
        match marked.as_bytes().get(done - 1)? {
            b'+' => open.push(text.len()),
            b'-' => {
                let start = open.pop()?;
                blocks.extend(open.is_empty().then_some(start..text.len()));
            }
            _ => return None,
        }
    }
    open.is_empty().then(|| (text + &marked[done..], blocks))
}
