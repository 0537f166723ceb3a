//! Encodes a long text in pieces, which give the same ids as the whole.
//!
//! An engine treats the start of a text specially, as by putting a space there. So each piece begins
//! with the last words of the one before, whose ids are then dropped. A cut is taken only if those
//! words have the same ids with and without what follows them.

use crate::error::{Result, bad_sample};

/// The most that is encoded at once.
pub(super) const MOST_BYTES: usize = 8 << 20;
const PIECE_BYTES: usize = 256 << 10;
/// The least that is looked at on each side of a cut.
const CONTEXT_BYTES: usize = 256;

type Encode<'a> = &'a dyn Fn(&str) -> Result<Vec<u32>>;

/// Where a cut is worth trying.
#[derive(Clone, Copy)]
pub(super) enum Cuts {
    Nowhere,
    AtSpaces,
    AtBlanks,
    /// At white space, or where other signs follow letters or digits.
    AfterWords,
}

#[derive(Default)]
struct Cut {
    /// Where the words before the cut begin.
    context: usize,
    at: usize,
    /// The ids of those words.
    ids: Vec<u32>,
}

pub(super) fn encode(text: &str, cuts: Cuts, most: usize, encode: Encode<'_>) -> Result<Vec<u32>> {
    if text.len() > 2 * PIECE_BYTES {
        match in_pieces(text, cuts, most, encode)? {
            Ok(ids) => return Ok(ids),
            Err(byte) if text.len() > most => {
                return Err(bad_sample(format!(
                    "from byte {byte}, the text has no place to cut it that leaves its ids the \
                     same, and at most {} MiB are encoded at once",
                    most >> 20
                )));
            }
            Err(_) => {}
        }
    }
    encode(text)
}

/// The inner error is the start of the piece that has no sound end.
fn in_pieces(
    text: &str,
    cuts: Cuts,
    most: usize,
    encode: Encode<'_>,
) -> Result<Result<Vec<u32>, usize>> {
    let (mut all, mut last) = (Vec::new(), Cut::default());
    while last.at < text.len() {
        let end = boundary(text, last.context.saturating_add(most));
        let next = match find_cut(&text[..end], last.at + PIECE_BYTES, cuts, encode)? {
            Some(cut) => cut,
            None if end == text.len() => Cut {
                at: end,
                ..Cut::default()
            },
            None => return Ok(Err(last.at)),
        };
        let ids = encode(&text[last.context..next.at])?;
        let ends_alike = next.ids.last().is_none_or(|id| ids.last() == Some(id));
        match ids.strip_prefix(&*last.ids).filter(|_| ends_alike) {
            Some(new) => all.extend_from_slice(new),
            None => return Ok(Err(last.at)),
        }
        last = next;
    }
    Ok(Ok(all))
}

fn find_cut(text: &str, mut from: usize, cuts: Cuts, encode: Encode<'_>) -> Result<Option<Cut>> {
    while let Some(context) = cuts.first(text, from)
        && let Some(at) = cuts.first(text, context + CONTEXT_BYTES)
    {
        from = boundary(text, at + CONTEXT_BYTES);
        let ids = encode(&text[context..at])?;
        if encode(&text[context..from])?.starts_with(&ids) {
            return Ok(Some(Cut { context, at, ids }));
        }
    }
    Ok(None)
}

impl Cuts {
    /// The first place after the byte `from`.
    fn first(self, text: &str, from: usize) -> Option<usize> {
        let from = boundary(text, from);
        let mut pairs = text[from..]
            .chars()
            .zip(text[from..].char_indices().skip(1));
        let (_, (at, _)) = pairs.find(|&(before, (_, after))| self.lies_between(before, after))?;
        Some(from + at)
    }

    fn lies_between(self, before: char, after: char) -> bool {
        let ends_word = || before.is_alphanumeric() && !after.is_alphanumeric();
        !before.is_whitespace()
            && match self {
                Self::Nowhere => false,
                Self::AtSpaces => after == ' ',
                Self::AtBlanks => after.is_whitespace(),
                Self::AfterWords => after.is_whitespace() || ends_word(),
            }
    }
}

/// The first character boundary from `at` on, or the end.
pub(super) fn boundary(text: &str, at: usize) -> usize {
    let found = (at..text.len()).find(|&at| text.is_char_boundary(at));
    found.unwrap_or(text.len())
}
