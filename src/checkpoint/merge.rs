//! Joins the checkpoints of a job's ranks.

use super::{Checkpoint, Contents, refusal};
use crate::error::Result;

impl Checkpoint {
    /// Joins one checkpoint from each rank, in any order.
    ///
    /// With [`lanes`](crate::lanes), the result restores on any world size that divides their
    /// number. A [sharded](crate::Plan::shard) plan needs no merge, but merging it is allowed.
    ///
    /// # Errors
    ///
    /// If they come from different pipelines or steps, or a lane is missing or doubled.
    pub fn merge(checkpoints: impl IntoIterator<Item = Self>) -> Result<Self> {
        let mut checkpoints = checkpoints.into_iter();
        let first = checkpoints
            .next()
            .ok_or_else(|| refusal("there is no checkpoint to merge"))?;
        let mut merged = first.contents()?.clone();
        let joined = checkpoints.try_for_each(|next| join(&mut merged, next.contents()?));
        merged.position.lanes.sort_by_key(|lane| lane.lane);
        joined
            .and_then(|()| check_lanes(&merged))
            .map_err(|error| error.context("cannot merge the checkpoints"))?;
        Ok(Self::new(merged, None))
    }
}

fn join(merged: &mut Contents, next: &Contents) -> Result<()> {
    let differences = next.fingerprint.differences(&merged.fingerprint, false);
    if !differences.is_empty() {
        return Err(refusal(format!(
            "they are from different pipelines: {}",
            differences.join("; ")
        )));
    }
    if merged.step != next.step {
        return Err(refusal(format!(
            "they are from different steps, {} and {}",
            merged.step, next.step
        )));
    }
    if (merged.epoch, &merged.position.stages) != (next.epoch, &next.position.stages) {
        return Err(refusal(
            "they are at the same step, but at different places: every rank must save at the same point of its loop",
        ));
    }
    for (ours, theirs) in merged.position.errors.iter_mut().zip(&next.position.errors) {
        *ours = *theirs.max(ours);
    }
    let replays = &mut merged.position.replays;
    replays.extend(&next.position.replays);
    replays.sort_unstable();
    replays.dedup();
    merged
        .position
        .lanes
        .extend_from_slice(&next.position.lanes);
    Ok(())
}

fn check_lanes(merged: &Contents) -> Result<()> {
    let lanes = &merged.position.lanes;
    if let Some(pair) = lanes.windows(2).find(|pair| pair[0].lane == pair[1].lane) {
        return Err(refusal(format!("lane {} is in two of them", pair[0].lane)));
    }
    let count = lanes.first().map_or(0, |lane| lane.of);
    match (0..count).find(|&index| lanes.get(index).is_none_or(|lane| lane.lane != index)) {
        Some(missing) => Err(refusal(format!(
            "lane {missing} of {count} is missing; pass one checkpoint from each rank"
        ))),
        None => Ok(()),
    }
}
