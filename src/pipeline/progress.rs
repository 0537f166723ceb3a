//! Shows a progress bar.

use super::Pipeline;
use crate::control::ProgressBar;
use crate::protocol::Stage;
use crate::rank::Rank;

/// # Progress
impl<S: Stage> Pipeline<S> {
    /// Draws the step, the rate, the time left and the bottleneck on standard error.
    ///
    /// ```text
    /// ████████░░░░░░░░░░░░ step 420/1000, 35.2/s, 16s left, bottleneck: decode
    /// ```
    ///
    /// The bar appears when the pipeline starts, at the step that it was restored to. The total and
    /// the time left need a known [length](Self::remaining). The rate is that of the last 30
    /// seconds, in which pauses do not count. The last line stays when the pipeline ends or is dropped.
    ///
    /// It draws only on a terminal, and only on rank 0. A thread of its own reads the controller and
    /// the [statistics](Self::stats) five times a second, so neither the items nor the checkpoints change.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut train = InMemory::from_iter(0..1000).pipeline().batch(10);
    /// let bar = train.progress_bar();
    /// for batch in train.blocking() {
    ///     if batch?.contains(&500) {
    ///         bar.suspend(|| println!("half way"));
    ///     }
    /// }
    /// assert_eq!(train.controller().step(), 100);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn progress_bar(&self) -> ProgressBar {
        let is_first = !self.is_inherited()
            && Rank::from_env().unwrap_or_default().index() == 0
            && (self.stage.properties().sharing).is_none_or(|sharing| sharing.rank == 0);
        match is_first {
            true => ProgressBar::show(self.controller()),
            false => ProgressBar::default(),
        }
    }
}
