//! Works out a pipeline's `Stats` from its meters.

use super::meter::Meter;
use super::report::{Stats, share};
use super::verdict;

impl Stats {
    /// Computes the statistics of the tree of meters whose root is `trainer`.
    pub(crate) fn of(trainer: &Meter) -> Self {
        let snapshot = trainer.read();
        let elapsed = trainer.now();
        let mut stages = Vec::new();
        for last in &snapshot.inputs {
            last.tabulate(elapsed, 0, 1, &mut stages);
        }
        let waiting = share(snapshot.input_wait(), elapsed);
        let (bottleneck, verdict) = verdict::judge(&snapshot, &stages, elapsed, waiting);
        Self {
            elapsed,
            waiting,
            stages,
            bottleneck,
            verdict,
        }
    }
}
