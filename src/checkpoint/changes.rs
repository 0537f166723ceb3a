//! The changes that a restore may allow, and how they are told from those that it may not.
//!
//! A restore undoes each such change in the pipeline's fingerprint. What is left must equal the
//! saved fingerprint, so that allowing one kind of change lets no other pass.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::fingerprint::{Fingerprint, Part};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Mix,
    Files,
    Length,
    /// A rule for long documents, in a run that had none.
    Rule,
}

impl Kind {
    /// The setting of a [`Part`] that this kind of change is usually to.
    pub(crate) const fn setting(self) -> &'static str {
        match self {
            Self::Mix => "weighting",
            Self::Files => "file list",
            Self::Length => "row length",
            Self::Rule => "rule for long documents",
        }
    }

    /// The call that allows it. A rule needs none, as an error has asked for it.
    fn permission(self) -> Option<&'static str> {
        match self {
            Self::Mix => Some("allow_mix_change"),
            Self::Files => Some("allow_appended_files"),
            Self::Length => Some("allow_row_length_change"),
            Self::Rule => None,
        }
    }
}

/// Takes a stage's part, and the saved text of its setting. Returns the part as it was then, and
/// the value for the stage's `History`, if the stage can go on from that.
type Undo = dyn Fn(&Part, &str) -> Option<(Part, Value)> + Send + Sync;

/// A setting of a stage that a restore may change. The stage's position must have a `History` for it.
pub(crate) struct Changeable {
    /// The stage's index in the fingerprint.
    pub(crate) part: usize,
    pub(crate) kind: Kind,
    /// The setting of the stage's part that shows the change.
    pub(crate) setting: &'static str,
    /// A later stage that rules the change out.
    pub(crate) obstacle: Option<&'static str>,
    pub(crate) undo: Box<Undo>,
}

impl fmt::Debug for Changeable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of part {}", self.kind, self.part)
    }
}

/// The [`Undo`] of a setting whose text is its value in JSON.
pub(crate) fn undo_json(kind: Kind) -> impl Fn(&Part, &str) -> Option<(Part, Value)> {
    move |ours, was| {
        let value = serde_json::from_str(was).ok()?;
        Some((ours.clone().with(kind.setting(), was), value))
    }
}

/// A setting that differs from the saved one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Change {
    kind: Kind,
    pub(super) was: Value,
    is: String,
    obstacle: Option<&'static str>,
    pub(super) description: String,
}

impl Change {
    /// Why a restore with these permissions cannot make the change.
    pub(crate) fn refusal(&self, allowed: &[Kind]) -> Option<String> {
        let reason = match self.obstacle {
            Some(obstacle) if self.kind == Kind::Rule => {
                format!("only `TooLong::Split` can be added before {obstacle}")
            }
            Some(obstacle) => format!("that cannot change before {obstacle}"),
            None if allowed.contains(&self.kind) => return None,
            None => format!("`Checkpoint::{}` accepts that", self.kind.permission()?),
        };
        Some(format!("{} ({reason})", self.description))
    }

    /// Checks the change against the values that a replay still needs.
    pub(super) fn check<'a>(
        &self,
        holding: impl Iterator<Item = &'a Value>,
        restoring: &Restoring,
    ) -> Result<(), String> {
        let description = &self.description;
        // A mix by name has always noted how far a replay reaches.
        if restoring.lacks_reach && self.kind != Kind::Mix {
            return Err(format!(
                "{description}, but an older release saved the checkpoint, and did not note what a \
                 restore reads again; go on unchanged for some steps, and save again"
            ));
        }
        let longest = holding.filter_map(Value::as_u64).max();
        match longest.filter(|_| self.kind == Kind::Length) {
            Some(longest) if self.is.parse().is_ok_and(|is: u64| is < longest) => Err(format!(
                "{description}, but a shuffle buffer or `pack_whole` has rows of {longest} tokens \
                 still to give, so rows can only get longer"
            )),
            _ => Ok(()),
        }
    }
}

/// What positions need to know, while they are decoded, of the changes that a restore makes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Restoring {
    /// An entry for each [`Changeable`] that the saved pipeline had too, source first.
    pub(crate) changes: Vec<Option<Change>>,
    /// The saved fingerprint, if anything has changed. Each lane is checked against it.
    pub(crate) saved: Option<Arc<Fingerprint>>,
    pub(crate) allowed: Vec<Kind>,
    /// Whether the program accepts a replay that cannot be checked.
    pub(crate) is_lenient: bool,
    /// Whether a later stage replays, and has not noted how far.
    pub(crate) lacks_reach: bool,
}

/// Makes `ours` what it was when `saved` was taken, as far as its stages allow changes.
///
/// It may be a lane's fingerprint, which lacks the stages after the lanes.
pub(crate) fn undo_changes(
    ours: &mut Fingerprint,
    mut changeable: &[Changeable],
    saved: &Fingerprint,
) -> Vec<Option<Change>> {
    let (mut changes, known) = (Vec::new(), saved.sources());
    for (index, mut part) in std::mem::take(&mut ours.0).into_iter().enumerate() {
        let count = changeable.partition_point(|stage| stage.part == index);
        let settings = changeable.split_off(..count).unwrap_or_default();
        // A new source shows in its mix's weighting too, and is allowed or refused there.
        if !known.is_empty() && part.source().is_some_and(|source| !known.contains(source)) {
            continue;
        }
        for stage in settings {
            let saved = saved.0.get(ours.0.len());
            changes.push(saved.and_then(|saved| undo(stage, &mut part, saved)));
        }
        ours.push(part);
    }
    changes
}

fn undo(stage: &Changeable, ours: &mut Part, saved: &Part) -> Option<Change> {
    let setting = stage.setting;
    let (was, is) = (saved.get(setting), ours.get(setting).to_owned());
    if was == is || !ours.is_same_stage(saved) {
        return None;
    }
    let (part, value) = (stage.undo)(ours, was)?;
    let description = ours.difference(saved, setting);
    *ours = part;
    Some(Change {
        kind: stage.kind,
        was: value,
        is,
        obstacle: stage.obstacle,
        description,
    })
}
