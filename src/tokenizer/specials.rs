//! A tokenizer's special tokens, and where a text spells them.

use std::ops::Range;

use aho_corasick::{AhoCorasick, BuildError, MatchKind};

use super::engine::Engine;

pub(super) struct Specials {
    /// Each one's id and spelling, by id.
    pub(super) tokens: Vec<(u32, String)>,
    /// For each id up to the last special one, whether it is special.
    flags: Vec<bool>,
    /// The one that ordinary text gives too, where the model has no other.
    unknown: Option<u32>,
    finder: AhoCorasick,
}

impl Specials {
    pub(super) fn new(engine: &Engine) -> Result<Self, BuildError> {
        let added = engine
            .inner
            .get_added_vocabulary()
            .get_added_tokens_decoder();
        // Some of CLIP's files pad with `!`, which text has no other token for.
        let specials = added.filter(|(_, token)| token.special && token.content.len() > 1);
        let mut tokens = Vec::from_iter(specials.map(|(id, token)| (id, token.content)));
        tokens.sort();
        let mut flags = vec![false; tokens.last().map_or(0, |&(id, _)| id as usize + 1)];
        tokens.iter().for_each(|&(id, _)| flags[id as usize] = true);
        Ok(Self {
            finder: longest_of(tokens.iter().map(|(_, spelling)| spelling))?,
            unknown: engine.unknown,
            tokens,
            flags,
        })
    }

    #[inline]
    pub(super) fn contains(&self, id: u32) -> bool {
        self.flags.get(id as usize).is_some_and(|&flag| flag)
    }

    /// Whether `id` is one that only its spelling gives.
    #[inline]
    pub(super) fn needs_spelling(&self, id: u32) -> bool {
        self.contains(id) && Some(id) != self.unknown
    }

    /// A special token that `text` has spelled, to get these `ids`.
    pub(super) fn first_spelled(&self, text: &str, ids: &[u32]) -> Option<&str> {
        let spelling = |id: u32| {
            let index = self.tokens.binary_search_by_key(&id, |&(id, _)| id);
            index.ok().map(|index| &*self.tokens[index].1)
        };
        if let Some(&id) = ids.iter().find(|&&id| self.needs_spelling(id)) {
            return spelling(id);
        }
        let unknown = self.unknown.filter(|unknown| ids.contains(unknown))?;
        spelling(unknown).filter(|spelling| text.contains(spelling))
    }

    /// The bytes and the id of each one that `text` spells.
    pub(super) fn find<'a>(
        &'a self,
        text: &'a str,
    ) -> impl Iterator<Item = (Range<usize>, u32)> + 'a {
        let found = self.finder.find_iter(text);
        found.map(|found| (found.range(), self.tokens[found.pattern()].0))
    }
}

/// Finds the first of the patterns in a text, and the longest of those that start there.
pub(super) fn longest_of(
    patterns: impl IntoIterator<Item: AsRef<[u8]>>,
) -> Result<AhoCorasick, BuildError> {
    let mut builder = AhoCorasick::builder();
    builder
        .match_kind(MatchKind::LeftmostLongest)
        .build(patterns)
}
