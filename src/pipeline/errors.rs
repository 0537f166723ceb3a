//! What to do about bad samples and stalls.

use std::time::Duration;

use super::Pipeline;
use crate::protocol::{RandomAccess, Stage};
use crate::stages::{KeepErrors, Prefetch, ReplaceErrors, SkipErrors, StallTimeout};

/// # Bad samples and stalls
impl<S: Stage> Pipeline<S> {
    /// Drops up to `max` bad samples from the stages before, and fails at the next.
    ///
    /// Each raises a [warning](crate::warnings). The count
    /// runs over all epochs and is kept in checkpoints. Only a
    /// [`BadSample`](crate::ErrorKind::BadSample) is dropped: never a panic, a
    /// wrong setting or a transient I/O error.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let lines = InMemory::new(vec!["1", "two", "3"]);
    /// let mut numbers = lines.pipeline().try_map(str::parse::<u32>).skip_errors(10);
    /// assert_eq!(numbers.blocking().collect::<Result<Vec<_>, _>>()?, [1, 3]);
    /// assert_eq!(numbers.bad_samples(), 1);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn skip_errors(self, max: u64) -> Pipeline<SkipErrors<S>> {
        self.nonzero(max, "the limit of `skip_errors`")
            .then(|stage| SkipErrors::new(stage, max))
    }

    /// Like [`skip_errors`](Self::skip_errors), but substitutes another sample for each bad one.
    ///
    /// This keeps lengths exact. The substitute is drawn from the same epoch, is the same in every
    /// run, and goes through the same stages, on the polling thread. If it is bad too, that counts,
    /// and another is drawn.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let lines = InMemory::new(vec!["1", "two", "3"]);
    /// let mut numbers = lines.pipeline().try_map(str::parse::<u32>).replace_errors(100);
    /// assert_eq!(numbers.blocking().collect::<Result<Vec<_>, _>>()?.len(), 3);
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn replace_errors(self, max: u64) -> Pipeline<ReplaceErrors<S>>
    where
        S: RandomAccess,
    {
        self.nonzero(max, "the limit of `replace_errors`")
            .then(|stage| ReplaceErrors::new(stage, max))
    }

    /// Makes each bad sample of the stages before an item, so that a program can list them all.
    ///
    /// The items are results, in order. Any other error still ends the pipeline. It holds nothing,
    /// raises no warning, and the number of items is then not known.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let lines = InMemory::new(vec!["1", "two", "3"]);
    /// let mut numbers = lines.pipeline().try_map(str::parse::<u32>).keep_errors();
    /// let all = numbers.blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert!(matches!(all[..], [Ok(1), Err(_), Ok(3)]));
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn keep_errors(self) -> Pipeline<KeepErrors<S>> {
        self.then(KeepErrors::new)
    }

    /// How many samples were skipped or replaced, up to the last item delivered.
    ///
    /// Those before a shuffle buffer or `pack` count once their group has been delivered.
    pub fn bad_samples(&self) -> u64 {
        self.record().all().flat_map(|record| &record.errors).sum()
    }

    /// Fails the pipeline if the stages before give nothing for `patience`.
    ///
    /// Only time spent waiting for them counts, and a pause starts it afresh. They
    /// move to a background thread, which holds one item, so this also catches a
    /// closure that never returns. That thread cannot be ended: `quiet` and `close`
    /// wait for it, while dropping the pipeline does not.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let silent = futures::stream::pending::<u8>().pipeline();
    /// let mut watched = silent.stall_timeout(std::time::Duration::from_millis(10));
    /// let error = watched.blocking_next().unwrap().unwrap_err();
    /// assert_eq!(error.kind(), feedrail::ErrorKind::Stalled);
    /// ```
    pub fn stall_timeout(self, patience: Duration) -> Pipeline<StallTimeout<Prefetch<S>>> {
        self.nonzero(patience, "a stall time-out")
            .then(|stage| StallTimeout::new(Prefetch::new(stage, 1), patience))
    }
}
