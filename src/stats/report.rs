//! The public statistics types, [`Stats`] and [`StageStats`].

use std::time::Duration;

use serde::{Serialize, Serializer};

/// What each stage of a pipeline has done, and which one holds the trainer up.
///
/// It prints as a table that ends with one sentence, `Bottleneck: ...`. It serializes with
/// times in seconds. See [`Pipeline::stats`](crate::Pipeline::stats).
///
/// In the table, the inputs of a mix, a zip or their like are indented, and all lanes share a row.
///
/// The bottleneck is found by following the trainer's wait upstream, to the stage that causes most
/// of it. That wait is measured on the host, so a framework that queues GPU work ahead may hide
/// some of it from the GPU. After `by_ref().take(n)`, time counts as the trainer's unless you
/// pause.
///
/// Times are rough for runs of under 0.1 s. The work of drawing a substitute for a bad sample
/// counts as that of `replace_errors`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// How long the pipeline has run. The clock stops during a pause, at a limit, between epoch
    /// views, and once the pipeline is over.
    #[serde(serialize_with = "seconds")]
    pub elapsed: Duration,
    /// The share of `elapsed`, from 0 to 1, in which the trainer waited for data.
    pub waiting: f64,
    /// The stages, each listed after its inputs. Lanes share one entry for each of their stages.
    pub stages: Vec<StageStats>,
    /// The index in `stages` of the one to speed up first.
    ///
    /// It is `None` while the trainer waits for under a tenth of its time.
    pub bottleneck: Option<usize>,
    /// The sentence that ends the table. Its wording may change.
    pub verdict: String,
}

/// One stage's part of [`Stats`].
///
/// `busy`, `starved` and `blocked` are averages over its workers, and add up to
/// [`Stats::elapsed`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageStats {
    /// The adaptor's name, or the one from [`named`](crate::Pipeline::named).
    pub name: String,
    /// How many mixes and lanes it lies inside.
    pub nesting: usize,
    /// How many threads or futures may work for it at once.
    pub workers: usize,
    /// The items that it has handed on.
    pub items: u64,
    /// The items that it has handed on per second.
    pub rate: f64,
    /// The time in which it worked, or was held up inside your code.
    #[serde(serialize_with = "seconds")]
    pub busy: Duration,
    /// The time in which it waited for its input.
    #[serde(serialize_with = "seconds")]
    pub starved: Duration,
    /// The time in which it had no room for more, or was not asked.
    #[serde(serialize_with = "seconds")]
    pub blocked: Duration,
    /// How many items its queue may hold now, if it has one. Shards count chunks of records.
    pub depth: Option<u64>,
    /// How full of finished items that queue was on average, from 0 to 1.
    pub queue_fill: Option<f64>,
    /// The average total size, in bytes, of the finished items in that queue.
    ///
    /// It is known for shards, for tensors that the pipeline made, and behind `max_bytes`.
    pub bytes: Option<u64>,
    /// The bad samples that it skipped or replaced, including those that a restore read again.
    pub skipped: u64,
}

impl Stats {
    /// The first stage that has this name.
    pub fn stage(&self, name: &str) -> Option<&StageStats> {
        self.stages.iter().find(|stage| stage.name == name)
    }
}

/// `part` divided by `whole`, capped at 1. It is 0 if `whole` is zero.
pub(super) fn share(part: Duration, whole: Duration) -> f64 {
    match whole {
        Duration::ZERO => 0.0,
        _ => part.div_duration_f64(whole).min(1.0),
    }
}

fn seconds<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(time.as_secs_f64())
}
