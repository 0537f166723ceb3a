//! A template's text for one chat, and its ids.

use std::borrow::Cow;
use std::ops::Range;

use super::marks::BREAK;
use crate::error::Result;
use crate::tokenizer::engine::{Engine, Spelled};
use crate::tokenizer::model::Model;
use crate::tokenizer::offsets;
use crate::tokenizer::sealed::seal;

#[derive(Clone)]
pub(super) struct Rendered {
    pub(super) text: String,
    /// The bytes that have a loss, in order.
    pub(super) learned: Vec<Range<usize>>,
    /// Whether the text has breaks in it.
    pub(super) is_broken: bool,
    /// How many special tokens the template has written, but for the unknown token.
    pub(super) specials: usize,
}

impl Rendered {
    /// All that comes before the first loss.
    pub(super) fn prompt(&self) -> &str {
        &self.text[..self.learned.first().map_or(0, |turn| turn.start)]
    }

    pub(super) fn encode(&self, model: &Model) -> Result<Vec<u32>> {
        Ok(self.by_some_engine(model)?.0)
    }

    pub(super) fn encode_with_mask(&self, model: &Model) -> Result<(Vec<u32>, Vec<bool>)> {
        let (ids, engine, rendered) = self.by_some_engine(model)?;
        let (mut mask, mut turns) = (Vec::with_capacity(ids.len()), &rendered.learned[..]);
        offsets::for_each(engine, &rendered.text, &ids, |token| {
            while let [turn, later @ ..] = turns
                && turn.end <= token.start
            {
                turns = later;
            }
            mask.push(turns.first().is_some_and(|turn| turn.start < token.end));
        })?;
        Ok((ids, mask))
    }

    /// The ids, and the engine and the text that have given them.
    fn by_some_engine<'a>(
        &'a self,
        model: &'a Model,
    ) -> Result<(Vec<u32>, &'a Engine, Cow<'a, Self>)> {
        if !self.is_broken {
            let ids = model.engine.encode(&self.text, Spelled::Tokens)?;
            let specials = ids.iter().filter(|&&id| model.specials.needs_spelling(id));
            // There are more if a normalizer has turned a message's text into a spelling.
            if specials.count() <= self.specials {
                return Ok((ids, &model.engine, Cow::Borrowed(self)));
            }
        }
        let (engine, sealed) = (model.sealed()?, self.sealed(model));
        Ok((
            engine.encode(&sealed.text, Spelled::Tokens)?,
            engine,
            Cow::Owned(sealed),
        ))
    }

    /// The same with seals for the template's special tokens, and with no breaks.
    fn sealed(&self, model: &Model) -> Self {
        let (mut text, mut done) = (String::new(), 0);
        let mut copy_to = |end: usize| {
            let (start, whole) = (done, &self.text[done..end]);
            for (spelling, id) in model.specials.find(whole) {
                // A special token of one character has its break after it.
                if !whole[spelling.end..].starts_with(&**BREAK) {
                    text.extend(self.text[done..start + spelling.start].split(&**BREAK));
                    text += &seal(id);
                    done = start + spelling.end;
                }
            }
            text.extend(self.text[done..end].split(&**BREAK));
            done = end;
            text.len()
        };
        let learned = self
            .learned
            .iter()
            .map(|turn| copy_to(turn.start)..copy_to(turn.end));
        let learned = learned.collect();
        copy_to(self.text.len());
        Self {
            text,
            learned,
            is_broken: false,
            specials: self.specials,
        }
    }
}
