//! Finds the bytes of a text that each of its ids stands for, which the engine does not keep.
//!
//! The added tokens are found first, as the engine finds them. Each stretch between them is
//! normalized, and its tokens are then matched against it in order.

use std::ops::Range;

use tokenizers::pipeline::Model;

use super::engine::{Engine, Spelled};
use super::normalized::Normalized;
use super::pieces::boundary;
use super::spellings::{Kind, Spellings};
use crate::error::{Result, bad_sample};

/// Calls `found` for each of the `ids` that `engine` gave for `text`.
pub(super) fn for_each(
    engine: &Engine,
    text: &str,
    ids: &[u32],
    mut found: impl FnMut(Range<usize>),
) -> Result<()> {
    let report = |bytes: Range<usize>| match engine.notation.trims_offsets {
        true => found(trimmed(text, bytes, engine.notation.keeps_first_space)),
        false => found(bytes),
    };
    let lost = "the tokenizer rewrites this text so that its tokens cannot be found in it";
    match_all(engine, text, ids, report).ok_or_else(|| bad_sample(lost))
}

fn match_all(
    engine: &Engine,
    text: &str,
    ids: &[u32],
    mut found: impl FnMut(Range<usize>),
) -> Option<()> {
    let (spellings, mut start) = (engine.spellings(), 0);
    let is_added = |&id: &u32| matches!(spellings.get(id).1, Kind::Added { .. });
    for ids in ids.split_inclusive(is_added) {
        let (&last, others) = ids.split_last()?;
        let added = match spellings.get(last) {
            (
                spelling,
                Kind::Added {
                    takes_left,
                    takes_right,
                },
            ) => {
                let rest = &text[start..];
                let mut starts = memchr::memchr_iter(*spelling.first()?, rest.as_bytes());
                let at = starts.find(|&at| rest.as_bytes()[at..].starts_with(spelling))?;
                let (before, after) = rest.split_at(at);
                let before = if takes_left {
                    before.trim_end()
                } else {
                    before
                };
                let after = &after[spelling.len()..];
                let after = if takes_right {
                    after.trim_start()
                } else {
                    after
                };
                Some(start + before.len()..text.len() - after.len())
            }
            _ => None,
        };
        let (pieces, end) = added
            .as_ref()
            .map_or((ids, text.len()), |added| (others, added.start));
        let stretch = Normalized::new(engine.inner.get_normalizers(), &text[start..end])?;
        let mut matcher = Matcher {
            engine,
            spellings,
            text: &stretch.text,
            at: 0,
        };
        let is_verbatim = spellings.spell_out(pieces, &stretch.text);
        for (index, &id) in pieces.iter().enumerate() {
            let bytes = stretch.origin(match is_verbatim {
                true => matcher.pass(id),
                false => matcher.next(id, pieces.get(index + 1))?,
            });
            found(start + bytes.start..start + bytes.end);
        }
        if let Some(added) = added {
            start = added.end;
            found(match engine.notation.trims_offsets {
                true => added.end - text[added.clone()].trim_start().len()..added.end,
                false => added,
            });
        }
    }
    Some(())
}

/// Leaves out a token's spaces, as RoBERTa's file asks.
fn trimmed(text: &str, bytes: Range<usize>, keeps_first_space: bool) -> Range<usize> {
    let token = &text[bytes.clone()];
    let start = match token.len() - token.trim_start_matches(' ').len() {
        1 if bytes.start == 0 && keeps_first_space => 0,
        spaces => bytes.start + spaces,
    };
    start..start.max(bytes.start + token.trim_end_matches(' ').len())
}

/// Walks along a normalized text.
struct Matcher<'a> {
    engine: &'a Engine,
    spellings: &'a Spellings,
    text: &'a str,
    at: usize,
}

impl Matcher<'_> {
    /// Passes a token that is known to come next.
    #[inline]
    fn pass(&mut self, id: u32) -> Range<usize> {
        let start = self.at;
        self.at += self.spellings.len(id);
        start..self.at
    }

    #[inline]
    fn next(&mut self, id: u32, following: Option<&u32>) -> Option<Range<usize>> {
        let ((spelling, kind), start) = (self.spellings.get(id), self.at);
        if kind == Kind::Unknown {
            self.unknown(spelling, following)
        } else if self.take(spelling) {
            Some(start..self.at)
        } else {
            self.loosely(spelling)
        }
    }

    #[inline]
    fn take(&mut self, bytes: &[u8]) -> bool {
        let is_next = self.text.as_bytes()[self.at..].starts_with(bytes);
        self.at += if is_next { bytes.len() } else { 0 };
        is_next
    }

    fn peek(&self) -> Option<char> {
        self.text.get(self.at..)?.chars().next()
    }

    fn skip_blanks(&mut self) {
        while let Some(blank) = self.peek().filter(|next| next.is_whitespace()) {
            self.at += blank.len_utf8();
        }
    }

    /// Matches a token where the engine has added, renamed or dropped white space.
    fn loosely(&mut self, mut spelling: &[u8]) -> Option<Range<usize>> {
        let (space, mut start) = (self.spellings.space.as_bytes(), None);
        if !self.spellings.covers_spaces {
            self.skip_blanks();
        }
        while let Some((byte, rest)) = spelling.split_first() {
            let at = self.at;
            if let Some(rest) = spelling.strip_prefix(space) {
                // If the text has none here, it is the one that goes before a first word.
                let _ = self.take(space) || self.take(b" ");
                spelling = rest;
            } else if self.take(&[*byte]) {
                spelling = rest;
            } else {
                self.skip_dropped()?;
                continue;
            }
            start.get_or_insert(at);
        }
        let start = start.unwrap_or(self.at);
        // A token that is only an added space belongs to the character after it.
        Some(start..self.at.max(start + 1).min(self.text.len()))
    }

    /// Passes what no token covers: white space, or what a model with no unknown token lacks.
    fn skip_dropped(&mut self) -> Option<()> {
        match self.peek() {
            Some(blank) if blank.is_whitespace() => self.at += blank.len_utf8(),
            _ if self.engine.unknown.is_none() && self.at < self.text.len() => self.at += 1,
            _ => return None,
        }
        Some(())
    }

    fn unknown(&mut self, spelling: &[u8], following: Option<&u32>) -> Option<Range<usize>> {
        if self.engine.drops_blanks {
            self.skip_blanks();
        }
        let (start, notation) = (self.at, &self.engine.notation);
        let is_by_word = !matches!(
            self.engine.inner.get_model(),
            Model::BPE(_) | Model::Unigram(_)
        );
        let following = following.map(|&id| self.spellings.get(id));
        if self.take(spelling) {
            return Some(start..self.at);
        }
        loop {
            let last = self.at;
            self.at += self.peek()?.len_utf8();
            let goes_on = match self.peek() {
                None => false,
                Some(_) if is_by_word => self.is_one_word(last),
                Some(next) => notation.fuses_unknown && self.is_unknown(next, following),
            };
            if !goes_on {
                return Some(start..self.at);
            }
        }
    }

    /// Whether the character at `last` and the next one are of one word. If not, the engine gives
    /// them the same ids together as apart.
    fn is_one_word(&self, last: usize) -> bool {
        let (at, end) = (self.at, boundary(self.text, self.at + 1));
        let ids = |bytes: Range<usize>| {
            self.engine
                .encode(&self.text[bytes], Spelled::Text)
                .unwrap_or_default()
        };
        ids(last..end) != [ids(last..at), ids(at..end)].concat()
    }

    fn is_unknown(&self, next: char, following: Option<(&[u8], Kind)>) -> bool {
        let rest = &self.text.as_bytes()[self.at..];
        let is_blank = next == ' ' || (next.is_whitespace() && self.engine.drops_blanks);
        let lacks_token = self.engine.id(next.encode_utf8(&mut [0; 4])).is_none();
        let starts_following = following.is_some_and(|(bytes, _)| rest.starts_with(bytes));
        !is_blank && lacks_token && !starts_following
    }
}
