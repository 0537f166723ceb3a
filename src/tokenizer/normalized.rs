//! A normalized text, which knows where each of its characters came from.

use std::borrow::Cow;
use std::ops::Range;

use tokenizers::pipeline::{Normalize, Normalizer};

use super::pieces::boundary;

/// The most characters that a normalizer is taken to rewrite together, such as a letter and its marks.
const MOST_TOGETHER: usize = 32;

/// Runs the steps that rewrite characters. The others only add or drop white space at the edges,
/// or write the same bytes in another way.
pub(super) fn normalize<'a>(steps: &[Normalizer], text: &'a str) -> Option<Cow<'a, str>> {
    use Normalizer::{ByteLevel, Prepend, Strip};
    let mut steps = steps
        .iter()
        .filter(|step| !matches!(step, Prepend(_) | Strip(_) | ByteLevel(_)));
    steps.try_fold(Cow::Borrowed(text), |text, step| match text {
        Cow::Borrowed(text) => step.normalize(text).ok(),
        Cow::Owned(text) => Some(step.normalize(&text).ok()?.into_owned().into()),
    })
}

pub(super) struct Normalized<'a> {
    source: &'a str,
    pub(super) text: Cow<'a, str>,
    /// For each byte, where its character starts in the source. It is empty if nothing has changed.
    origins: Vec<usize>,
}

impl<'a> Normalized<'a> {
    /// It is `None` if some of the result cannot be traced to the source.
    pub(super) fn new(steps: &[Normalizer], source: &'a str) -> Option<Self> {
        let text = normalize(steps, source)?;
        let origins = match std::ptr::eq(&*text, source) || text == source {
            true => Vec::new(),
            false => trace(steps, source, &text)?,
        };
        Some(Self {
            source,
            text,
            origins,
        })
    }

    /// The characters of the source that some bytes of the text came from.
    #[inline]
    pub(super) fn origin(&self, bytes: Range<usize>) -> Range<usize> {
        let origin = |at: usize| match self.origins.is_empty() {
            true => at,
            false => self.origins.get(at).copied().unwrap_or(self.source.len()),
        };
        let mut start = origin(bytes.start);
        while !self.source.is_char_boundary(start) {
            start -= 1;
        }
        match bytes.is_empty() {
            true => start..start,
            false => start..boundary(self.source, origin(bytes.end - 1) + 1),
        }
    }
}

/// Normalizes the source bit by bit, in the shortest runs that give what `text` has next.
fn trace(steps: &[Normalizer], source: &str, text: &str) -> Option<Vec<usize>> {
    let (mut origins, mut at) = (Vec::with_capacity(text.len()), 0);
    while let Some(next) = source[at..].chars().next() {
        let (from, to) = (&source[at..], &text[origins.len()..]);
        let first = &from[..next.len_utf8()];
        let ends = from.char_indices().map(|(start, it)| start + it.len_utf8());
        let mut runs = ends.take(MOST_TOGETHER).filter_map(|end| {
            let result = normalize(steps, &from[..end])?;
            to.starts_with(&*result).then_some((&from[..end], result))
        });
        // Where no run fits, the character is one that its neighbours have removed.
        let (run, result) = match to.starts_with(next) {
            true => (first, first.into()),
            false => runs.next().unwrap_or((first, "".into())),
        };
        let (mut starts, mut start) = (run.char_indices(), 0);
        for character in result.chars() {
            start = starts.next().map_or(start, |(start, _)| start);
            origins.resize(origins.len() + character.len_utf8(), at + start);
        }
        at += run.len();
    }
    (origins.len() == text.len()).then_some(origins)
}
