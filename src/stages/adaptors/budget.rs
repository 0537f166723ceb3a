//! Lets a restore change the count of a pipeline's last `take`, which is then a budget of steps.

use std::borrow::Cow;

use serde::Deserialize;

use super::take::{COUNT, TAKE, Taken};
use crate::checkpoint::{Checkpoint, Fingerprint, Part, refusal};
use crate::error::Result;

/// The stages that give the same for an item, whether or not the data ends after it. Those that have
/// no part in a fingerprint, such as maps and `prefetch`, do so too.
const ITEM_BY_ITEM: [&str; 8] = [
    "filter",
    "filter_with_state",
    "flat_map",
    "map_with_state",
    "pipeline",
    "tokenize",
    "with_index",
    "with_rng",
];

/// The index of the last `take`, and its count.
fn budget_of(parts: &[Part]) -> Option<(usize, u64)> {
    let index = parts.iter().rposition(|part| part.stage() == TAKE)?;
    Some((index, parts[index].setting(COUNT)?.parse().ok()?))
}

/// Makes `checkpoint` what a run with the budget in `ours` would have saved at that step.
pub(crate) fn with_budget_of<'a>(
    ours: &Fingerprint,
    checkpoint: &'a Checkpoint,
) -> Result<Cow<'a, Checkpoint>> {
    let parts = checkpoint.contents()?.fingerprint.parts();
    let budgets = budget_of(parts).zip(budget_of(ours.parts()));
    let Some(((index, was), (_, is))) = budgets.filter(|((_, was), (_, is))| was != is) else {
        return Ok(Cow::Borrowed(checkpoint));
    };
    let refuse = |reason: String| {
        refusal(format!(
            "the checkpoint is from another pipeline: take: the count was {was} and is now {is}, \
             {reason}"
        ))
    };
    let later = &parts[index + 1..];
    let mut stages = later.iter().map(Part::stage);
    if let Some(stage) = stages.rfind(|stage| !ITEM_BY_ITEM.contains(stage)) {
        return Err(refuse(format!(
            "which would change what `{stage}` gives; change that back, or start a new run with \
             the `take` after `{stage}`"
        )));
    }
    let mut changed = checkpoint.clone();
    let saved = changed.contents_mut();
    saved.fingerprint.set(index, COUNT, is);
    // None of the later stages has a state that reads as this one's.
    let mut states = saved.position.stages.iter_mut().rev();
    let found = states.find_map(|state| Some((Taken::deserialize(&*state).ok()?, state)));
    let (mut taken, state) = found.ok_or_else(|| refusal("the position of `take` is missing"))?;
    // A `flat_map` stands before the item that it is expanding.
    let used = taken.items + u64::from(!taken.ended && later.iter().any(Part::replays));
    if is < used.min(was) {
        return Err(refuse(format!("but the run has taken {used} already")));
    }
    // The end of the budget counted as the end of an epoch, which the stages before it never saw.
    if std::mem::take(&mut taken.ended) {
        saved.epoch = saved.epoch.saturating_sub(1);
    }
    *state = serde_json::to_value(taken).map_err(refusal)?;
    Ok(Cow::Owned(changed))
}
