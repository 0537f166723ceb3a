//! Cuts texts and pairs to a length, by the rules of `transformers`.

use std::fmt;

use crate::error::{Error, Result, bad_sample};

/// Which text of a pair [`Tokenizer::truncate`](crate::Tokenizer::truncate) cuts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Truncation {
    /// The longer one, and then both alike. An odd token goes to the longer, or else to the second.
    #[default]
    LongestFirst,
    /// The first. A pair is a bad sample if none of that text would be left.
    OnlyFirst,
    /// The second, as for a question and its passage, with the same exception.
    OnlySecond,
}

#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub(super) len: Option<usize>,
    pub(super) rule: Truncation,
    pub(super) is_on_left: bool,
}

impl Limit {
    pub(super) fn new(is_on_left: bool) -> Self {
        Self {
            len: None,
            rule: Truncation::default(),
            is_on_left,
        }
    }

    /// How many tokens of text fit beside `specials` others.
    pub(super) fn room(self, specials: usize) -> Result<usize> {
        match self.len {
            None => Ok(usize::MAX),
            Some(len) if len > specials => Ok(len - specials),
            Some(len) => Err(Error::config(format!(
                "`truncate({len})` leaves no room for text beside {specials} special tokens"
            ))),
        }
    }

    /// The limit for a row of `own` tokens that must begin as one of `longest` does. It is `None` if
    /// nothing would be left.
    pub(super) fn beside(self, longest: usize, own: usize) -> Option<Self> {
        match self.len {
            Some(len) if self.is_on_left && longest > len && longest > own => {
                let len = Some(len.checked_sub(longest - own).filter(|&len| len > 0)?);
                Some(Self { len, ..self })
            }
            _ => Some(self),
        }
    }

    pub(super) fn cut_one<T>(self, text: &mut Vec<T>, specials: usize) -> Result<()> {
        self.keep(text, self.room(specials)?);
        Ok(())
    }

    pub(super) fn cut_both<T>(
        self,
        [first, second]: &mut [Vec<T>; 2],
        specials: usize,
    ) -> Result<()> {
        let room = self.room(specials)?;
        if first.len() + second.len() <= room {
            return Ok(());
        }
        let (whole, cut) = match self.rule {
            Truncation::OnlyFirst => (second, first),
            Truncation::OnlySecond => (first, second),
            Truncation::LongestFirst => {
                let (shorter, longer) = match first.len() > second.len() {
                    true => (second, first),
                    false => (first, second),
                };
                self.keep(shorter, room / 2);
                (shorter, longer)
            }
        };
        if whole.len() >= room {
            return Err(bad_sample(format!(
                "the text that `Truncation::{:?}` keeps whole has {} tokens, and there is room \
                 for {room} of both texts",
                self.rule,
                whole.len()
            )));
        }
        self.keep(cut, room - whole.len());
        Ok(())
    }

    fn keep<T>(self, text: &mut Vec<T>, len: usize) {
        if text.len() > len {
            let start = if self.is_on_left { text.len() - len } else { 0 };
            *text = text.drain(start..start + len).collect();
        }
    }
}

/// Its part of a tokenizer's identity.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(len) = self.len else {
            return Ok(());
        };
        let side = if self.is_on_left { "left" } else { "right" };
        let rule = match self.rule {
            Truncation::LongestFirst => "the longer",
            Truncation::OnlyFirst => "the first",
            Truncation::OnlySecond => "the second",
        };
        write!(f, ", cutting {rule} on the {side} to {len}")
    }
}
