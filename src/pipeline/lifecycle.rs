//! Starting, steering, rewinding and closing.

use std::future::poll_fn;

use super::Pipeline;
use super::open_run::ResumePoint;
use crate::control::{Controller, Status};
use crate::error::{Error, Result};
use crate::protocol::Stage;
use crate::stats::Stats;
use crate::sync;

/// # Running
impl<S: Stage> Pipeline<S> {
    /// Sets the seed of every shuffle and generator in the pipeline. The default is 0.
    ///
    /// It may stand anywhere in the chain, but before the first poll or a restore.
    pub fn seed(mut self, seed: u64) -> Self {
        let in_time = !self.settings.begun || self.settings.seed == seed;
        self.settings.seed = seed;
        self.require(in_time, || {
            "set the seed before the pipeline is started or restored".to_owned()
        })
    }

    /// Runs every stage on the task that polls the pipeline, and on that task's clock.
    ///
    /// It is for tests: under `#[tokio::test(start_paused = true)]`, deadlines, time-outs, rate
    /// limits and retries take no real time. It may stand anywhere in the chain, and changes no
    /// output that does not depend on timing.
    ///
    /// `par_map`, `prefetch`, lanes and file readers do their work when an item is asked for. The
    /// futures of `map_async` still overlap, but move only while the pipeline is polled, and
    /// [`quiet`](Controller::quiet) does not wait for them. `stall_timeout` cannot catch a closure
    /// that hangs. Statistics read the real clock in each poll, which slows very cheap stages.
    ///
    /// The blocking calls, [`spawn`](Self::spawn), remote files and GPUs still use threads, and
    /// the real clock. So do a `Dataset`'s own waits after an I/O error.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use std::time::Duration;
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> feedrail::Result<()> {
    /// let (sender, receiver) = tokio::sync::mpsc::channel(8);
    /// let hour = Duration::from_secs(3600);
    /// let mut batches = Pipeline::from(receiver).batch(64).deadline(hour).without_threads();
    ///
    /// let began = tokio::time::Instant::now();
    /// sender.send(7).await.unwrap();
    /// assert_eq!(batches.try_next().await?, Some(vec![7]));
    /// assert_eq!(began.elapsed(), hour);
    /// # Ok(()) }
    /// ```
    pub fn without_threads(mut self) -> Self {
        self.settings.is_threadless = true;
        self.adjust(|_| ())
    }

    /// Names the stage before this call, for errors, [`stats`](Self::stats) and its thread.
    pub fn named(self, name: &str) -> Self {
        self.adjust(|stage| stage.rename(name.into()))
    }

    /// Returns a handle that pauses, limits or stops this pipeline.
    ///
    /// It stays valid when adaptors are added. If this pipeline becomes a part of another,
    /// as in a [`mix`](crate::mix) or a [`zip`](crate::zip), the handle steers the whole.
    pub fn controller(&self) -> Controller {
        Controller(self.settings.control.clone())
    }

    /// What the pipeline is doing, and so why it returned `None`.
    pub fn status(&self) -> Status {
        self.controller().status()
    }

    /// What each stage has done, and which one holds the trainer up.
    ///
    /// It is always on. The figures run from the first poll, through resets and restores, and start
    /// afresh when an adaptor is added. Counts are exact. Stages that are polled thousands of times
    /// a second are mostly timed by a clock that ticks each millisecond.
    ///
    /// ```
    /// use feedrail::prelude::*;
    /// use std::time::Duration;
    ///
    /// let slow = |_| std::thread::sleep(Duration::from_millis(5));
    /// let mut train = (0..40).pipeline().map(slow).named("decode").batch(8).prefetch(2);
    /// train.blocking().for_each(drop);
    ///
    /// let stats = train.stats();
    /// println!("{stats}");
    /// assert_eq!(stats.stage("batch").unwrap().items, 5);
    /// assert!(stats.verdict.starts_with("Bottleneck: `decode`"));
    /// ```
    pub fn stats(&self) -> Stats {
        self.controller().stats()
    }

    /// Starts reading ahead now, as the first poll would.
    ///
    /// # Errors
    ///
    /// If a setting is wrong, or no thread can be started.
    pub fn start(&mut self) -> Result<()> {
        self.settings.refuse_if_inherited()?;
        if !self.status().is_over() {
            self.open()?;
            self.settings.control.announce_demand();
        }
        Ok(())
    }

    /// Goes to the start of `epoch`, and runs at least that epoch.
    ///
    /// This drops what was read ahead, and clears any pause, limit, drain or failure. The count of
    /// bad samples, the counts of `take`, `skip_first` and `with_index`, and the state of a map or
    /// a filter start afresh. The step counter goes on.
    ///
    /// # Errors
    ///
    /// If the source is a plain stream or iterator, which cannot be read twice.
    /// The pipeline is then unchanged.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let mut held_out = InMemory::from_iter(0..10).pipeline().batch(4);
    /// for _validation in 0..2 {
    ///     held_out.reset(0)?;
    ///     assert_eq!(held_out.blocking().count(), 3);
    /// }
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn reset(&mut self, epoch: u64) -> Result<()> {
        self.settings.refuse_if_inherited()?;
        if !self.stage.properties().rewinds {
            let remedy = "start from a `Dataset` or a `Source`";
            return Err(Error::config(format!(
                "a stream or iterator cannot be reset; {remedy}"
            )));
        }
        let position = self.stage.start_position();
        let step = self.controller().step();
        self.move_to(
            ResumePoint { epoch, position },
            step,
            epoch.saturating_add(1),
        );
        Ok(())
    }

    pub(super) fn move_to(
        &mut self,
        resume_point: ResumePoint<S::Position>,
        step: u64,
        min_epochs: u64,
    ) {
        log_move(step, resume_point.epoch);
        self.open_run = None;
        self.settings.control.restart(step, resume_point.epoch);
        self.settings.min_epochs = min_epochs;
        self.resume_point = resume_point;
    }

    /// Stops the pipeline, and waits until its threads have let go of its
    /// source, closures and items. A closure that is running is waited for.
    pub async fn close(self) {
        let gate = self.settings.control.gate.clone();
        let is_inherited = self.is_inherited();
        drop(self);
        // In a forked child, the threads to wait for do not exist.
        if !is_inherited {
            poll_fn(|cx| gate.poll_closed(cx)).await;
        }
    }

    /// Blocks the thread until the pipeline is [closed](Self::close).
    pub fn blocking_close(self) {
        sync::block_on(self.close());
    }
}

fn log_move(step: u64, epoch: u64) {
    tracing::debug!(target: "feedrail", step, epoch, "reset or restore");
}
