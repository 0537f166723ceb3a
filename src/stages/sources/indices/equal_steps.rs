//! Decides whether ranks can take an epoch in equal steps, and says why not.

use crate::error::{Error, Result};
use crate::protocol::{LastSteps, Scope};

/// Fails unless `ranks` can take the `left` places of an epoch of `len` in equal steps.
pub(super) fn check(scope: &Scope, ranks: u64, left: u64, len: u64) -> Result<()> {
    if left.is_multiple_of(ranks) || scope.need.most <= left / ranks {
        return Ok(());
    }
    let (cause, remedy) = match &scope.batching.last_steps {
        LastSteps::Dropped => return Ok(()),
        LastSteps::Divided(division) if division.can_divide(left.div_ceil(ranks)) => return Ok(()),
        _ if left < ranks && left < len => {
            return Err(Error::config(format!(
                "the checkpoint has {left} samples left of its epoch, which {ranks} ranks cannot \
                 share: take that step on fewer ranks and save again, or leave them out with a \
                 `reset` to the next epoch"
            )));
        }
        _ if left < ranks => ("some would get none", "use fewer ranks"),
        LastSteps::Divided(_) => ("a batch of one cannot be divided", "use a larger batch"),
        LastSteps::Single => (
            "no `batch` follows to divide the last steps",
            "add a `batch`, or give a `BatchedDataset` a `global_batch`",
        ),
        LastSteps::Counted => (
            "a stage counts or joins them before a `batch` can divide the last steps",
            "put `batch` before `take`, `skip_first`, `with_index`, `steps_per_epoch`, `zip`, \
             `chain` or `mix`, or join the data before `shard`",
        ),
    };
    Err(Error::config(format!(
        "{ranks} ranks cannot take {left} samples in equal steps, as {cause}: {remedy}, or say \
         what becomes of the last {}: `drop_last` after `batch` leaves them out, a data set's \
         `shard_padded` fills the step, and `shard_exactly_once` lets the ranks differ",
        left % ranks
    )))
}
