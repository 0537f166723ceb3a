//! A copy of the meters at one moment, and the figures that follow from it.

use std::sync::Arc;
use std::time::Duration;

use super::report::StageStats;
use super::role::Role;

/// The totals of one stage and of its inputs. Times are summed over its runs in all lanes.
#[derive(Debug, Default)]
pub(super) struct Snapshot {
    pub(super) name: Arc<str>,
    pub(super) role: Role,
    pub(super) workers: usize,
    pub(super) group: usize,
    pub(super) items: u64,
    pub(super) skipped: u64,
    /// The time inside its polls, which includes any stages before it on the same thread.
    pub(super) polling: Duration,
    /// The time from each `Pending` to the next poll.
    pub(super) pending: Duration,
    /// The time that an average worker was busy in the background.
    pub(super) work: Duration,
    pub(super) made: u64,
    pub(super) queue: Option<MeanQueue>,
    pub(super) inputs: Vec<Snapshot>,
}

/// The sum, over `runs` runs, of the average state of each one's queue.
#[derive(Debug, Default)]
pub(super) struct MeanQueue {
    pub(super) runs: u32,
    pub(super) depth: u64,
    pub(super) len: f64,
    pub(super) fill: f64,
    pub(super) bytes: Option<f64>,
}

impl Snapshot {
    /// How long the next stage waited for this one.
    pub(super) fn wait(&self) -> Duration {
        self.polling + self.pending
    }

    pub(super) fn input_wait(&self) -> Duration {
        self.inputs.iter().map(Self::wait).sum()
    }

    pub(super) fn busy(&self) -> Duration {
        if self.role.is_inline() {
            let inputs = self.inputs.iter().map(|input| input.polling).sum();
            self.polling.saturating_sub(inputs)
        } else {
            self.work
        }
    }

    fn starved(&self) -> Duration {
        match self.role {
            Role::Paced => self.input_wait(),
            role if role.is_inline() => self.wait().saturating_sub(self.busy()),
            // This stage's workers run the lanes, and a lane with nothing to give holds the rest
            // up.
            Role::Lanes => self.wait(),
            _ => self.input_wait(),
        }
    }

    /// The size of one item, if it is made of tensors from the pipeline's pool.
    fn item_bytes(&self) -> Option<f64> {
        if self.made > 0 {
            let queued = self.queue.as_ref().map_or(0.0, |queue| queue.len);
            return Some(self.made as f64 / (self.items as f64 + queued).max(1.0));
        }
        let inputs = self.inputs.iter().filter_map(Self::item_bytes);
        Some(inputs.reduce(f64::max)? * self.group as f64)
    }

    /// Adds the rows of the stages before this one, and then its own. `threads` is the number of
    /// threads that run the lanes around this stage, or 1 outside lanes.
    pub(super) fn tabulate(
        &self,
        elapsed: Duration,
        nesting: usize,
        threads: usize,
        rows: &mut Vec<StageStats>,
    ) {
        let inner = match self.role {
            Role::Lanes => (nesting + 1, threads * self.workers),
            Role::Join => (nesting + 1, threads),
            _ => (nesting, threads),
        };
        for input in &self.inputs {
            input.tabulate(elapsed, inner.0, inner.1, rows);
        }
        let busy = (self.busy() / threads as u32).min(elapsed);
        let starved = (self.starved() / threads as u32).min(elapsed - busy);
        let queue = self.queue.as_ref();
        let bytes =
            queue.and_then(|queue| queue.bytes.or_else(|| Some(queue.len * self.item_bytes()?)));
        rows.push(StageStats {
            name: self.name.to_string(),
            nesting,
            workers: self.workers.saturating_mul(threads),
            items: self.items,
            rate: self.items as f64 / elapsed.as_secs_f64().max(1e-9),
            busy,
            starved,
            blocked: elapsed - busy - starved,
            depth: queue.map(|queue| queue.depth),
            queue_fill: queue.map(|queue| queue.fill / f64::from(queue.runs)),
            bytes: bytes.map(|bytes| bytes.round() as u64),
            skipped: self.skipped,
        });
    }
}
