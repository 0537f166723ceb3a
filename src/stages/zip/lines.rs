//! Notices that one input of a zip has left out a line of text, and the other has not.

use serde::{Deserialize, Serialize};

use crate::checkpoint::Part;
use crate::error::{Error, Result};
use crate::protocol::{Properties, Tag};

/// The line of each input's last item. It is `None` where that is not known, or is not followed.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LastLines([Option<u64>; 2]);

impl LastLines {
    pub(super) fn are_unknown(&self) -> bool {
        *self == Self::default()
    }
}

/// Which inputs give the lines of text files, one after another.
#[derive(Clone, Copy)]
pub(super) struct LineCheck {
    has_lines: [bool; 2],
    /// The lines before the first pair.
    pub(super) at_start: LastLines,
}

impl LineCheck {
    /// It is `None` if there is nothing to check.
    pub(super) fn of(inputs: [&Properties; 2]) -> Option<Self> {
        let is_text = |input: &Properties| {
            (input.fingerprint.parts().iter()).any(|part| part.setting("format") == Some("text"))
        };
        let has_lines = inputs.map(is_text);
        let can_follow = |input: &Properties| !is_text(input) || is_line_by_line(input);
        let skips = |part: &Part| part.stage() == "skip_first";
        let start = |input: &Properties| {
            (is_text(input) && !input.fingerprint.parts().iter().any(skips)).then_some(0)
        };
        (has_lines.contains(&true) && inputs.into_iter().all(can_follow)).then(|| Self {
            has_lines,
            at_start: LastLines(inputs.map(start)),
        })
    }

    /// Moves `last` past a pair of items, or of batches.
    #[inline]
    pub(super) fn follow(self, last: &mut LastLines, tags: [&Tag; 2]) -> Result<()> {
        let [first, second] = tags.map(|tag| match tag.members() {
            [] => std::slice::from_ref(tag),
            members => members,
        });
        (first.iter().zip(second)).try_for_each(|(a, b)| self.follow_one(last, [a, b]))?;
        if first.len() != second.len() {
            *last = LastLines::default();
        }
        Ok(())
    }

    #[inline]
    fn follow_one(self, last: &mut LastLines, tags: [&Tag; 2]) -> Result<()> {
        let skipped = [0, 1].map(|side| {
            let (line, true) = (tags[side].index, self.has_lines[side]) else {
                return Some(0);
            };
            // A line that is no later than the last is in the next file or epoch.
            let before = last.0[side].replace(line)?;
            Some(line.saturating_sub(if line > before { before + 1 } else { 1 }))
        });
        match skipped {
            [Some(a), Some(b)] if a != b => left_out(tags[usize::from(b > a)], a.max(b)),
            _ => Ok(()),
        }
    }
}

/// Whether an input gives each line of one reader once, and in order.
fn is_line_by_line(input: &Properties) -> bool {
    const IN_ORDER: [&str; 5] = [
        "batch",
        "take",
        "skip_first",
        "with_index",
        "map_with_state",
    ];
    let later = input.fingerprint.parts().iter().skip(1);
    let is_whole = input.sharing.is_none_or(|ranks| ranks.world_size == 1);
    is_whole
        && later
            .map(Part::stage)
            .all(|stage| IN_ORDER.contains(&stage))
}

/// Names the first of the `count` lines that were left out before `next`, if it has a line.
#[cold]
fn left_out(next: &Tag, count: u64) -> Result<()> {
    let place = next.place();
    let Some((line, path)) = place.line().zip(place.path()) else {
        return Ok(());
    };
    Err(Error::config(format!(
        "zip: line {} of {} is blank or was filtered out, but its partner was not, so all later \
         pairs would be wrong: give both readers `keep_blank_lines()`, and filter after `zip`. If \
         that line has no partner, add `in_any_order()` after `zip`",
        line.saturating_sub(count),
        path.display()
    )))
}
