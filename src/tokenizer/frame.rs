//! The special tokens that go around a text or a pair.

use std::fmt;

use smallvec::SmallVec;
use tokenizers::pipeline::Template;

use super::engine::Engine;
use crate::error::{Result, bad_sample};

/// Some ids, each with its type id.
type Tokens = SmallVec<[(u32, u8); 2]>;

/// What the program has said of the frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Framing {
    pub(super) start: Option<u32>,
    pub(super) end: Option<u32>,
    pub(super) is_bare: bool,
}

#[derive(Clone, Default)]
pub(super) struct Frame {
    pub(super) before: Tokens,
    pub(super) between: Tokens,
    after: Tokens,
    /// The type ids of the two texts.
    pub(super) types: [u8; 2],
    /// Whether the file has asked for it, and not the program.
    is_implicit: bool,
}

/// The frames of a file.
pub(super) struct Frames {
    pub(super) single: Frame,
    pub(super) pair: Frame,
}

impl Frames {
    pub(super) fn of(engine: &Engine) -> Self {
        let frame = |template: &Template| {
            let parts = [&template.prefix, &template.infix, &template.suffix];
            let [before, between, after] = parts.map(|part| {
                part.iter()
                    .map(|&(token, kind)| (token.id(), kind))
                    .collect()
            });
            Frame {
                before,
                between,
                after,
                types: [template.a_type_id, template.b_type_id.unwrap_or(0)],
                is_implicit: true,
            }
        };
        let processor = engine.inner.get_post_processor();
        Self {
            single: frame(processor.single()),
            pair: frame(processor.pair()),
        }
    }
}

impl Framing {
    pub(super) fn has_own_ids(self) -> bool {
        self.start.is_some() || self.end.is_some()
    }

    pub(super) fn single(self, of_file: &Frame) -> Frame {
        if !(self.is_bare || self.has_own_ids()) {
            return of_file.clone();
        }
        Frame {
            before: typed(self.start, 0).collect(),
            after: typed(self.end, 0).collect(),
            ..Frame::default()
        }
    }

    pub(super) fn pair(self, of_file: &Frame) -> Frame {
        if !(self.is_bare || self.has_own_ids()) {
            return of_file.clone();
        }
        let [first, second] = of_file.types;
        Frame {
            before: typed(self.start, first).collect(),
            between: typed(self.end, first)
                .chain(typed(self.start, second))
                .collect(),
            after: typed(self.end, second).collect(),
            types: of_file.types,
            is_implicit: false,
        }
    }
}

fn typed(id: Option<u32>, kind: u8) -> impl Iterator<Item = (u32, u8)> {
    id.into_iter().map(move |id| (id, kind))
}

impl Frame {
    pub(super) fn len(&self) -> usize {
        self.before.len() + self.between.len() + self.after.len()
    }

    /// Frames a list that has a value for each token. `value` makes one from an id and its type.
    pub(super) fn around<T>(&self, mut text: Vec<T>, value: impl Fn(u32, u8) -> T) -> Vec<T> {
        text.splice(..0, self.before.iter().map(|&(id, kind)| value(id, kind)));
        text.extend(self.after.iter().map(|&(id, kind)| value(id, kind)));
        text
    }

    pub(super) fn around_both<T>(
        &self,
        [mut first, second]: [Vec<T>; 2],
        value: impl Fn(u32, u8) -> T,
    ) -> Vec<T> {
        first.extend(self.between.iter().map(|&(id, kind)| value(id, kind)));
        first.extend(second);
        self.around(first, value)
    }

    /// A decoder's file adds the same first token that its rendered chats begin with.
    pub(super) fn refuse_second_start(&self, ids: &[u32]) -> Result<()> {
        match (&*self.before, &*self.after, ids) {
            ([(start, _)], [], [first, ..]) if self.is_implicit && start == first => {
                Err(bad_sample(format!(
                    "the text begins with the special token {start}, which the tokenizer would add \
                 again: call `without_special_tokens()`"
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Its part of a tokenizer's identity.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.before.iter()).try_for_each(|(id, _)| write!(f, ", starting with {id}"))?;
        (self.after.iter()).try_for_each(|(id, _)| write!(f, ", ending with {id}"))
    }
}
