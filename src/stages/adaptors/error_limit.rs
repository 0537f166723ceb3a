//! Counts bad samples against a limit, for `skip_errors` and `replace_errors`.

use crate::checkpoint::ErrorCount;
use crate::error::{Error, ErrorKind, Result, warning};
use crate::stats::Meter;

pub(super) struct ErrorLimit {
    pub(super) meter: Meter,
    pub(super) max: u64,
    pub(super) count: ErrorCount,
}

impl ErrorLimit {
    /// Counts and logs a bad sample. Fails for any other error, or if the limit is already reached.
    pub(super) fn absorb(&mut self, error: Error) -> Result<()> {
        if !error.is_skippable() {
            return Err(error);
        }
        let (stage, max) = (self.meter.name(), self.max);
        if self.count.0 >= max {
            let context = format!("more bad samples than the {max} that {stage} allows");
            return Err(error.with_kind(ErrorKind::TooManyErrors).context(context));
        }
        self.count.0 += 1;
        self.meter.count_skipped();
        let count = self.count.0;
        warning!({ stage, count, max }, "bad sample: {error}");
        Ok(())
    }
}
