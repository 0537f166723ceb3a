//! The public handle on a pipeline's `Control`.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::shared::Control;
use super::state::Status;
use crate::error::Result;
use crate::stats::{Stats, Timeline};

/// Steers one pipeline, from any thread or task.
///
/// No command changes the order of the items. Only a drain or a stop changes which are delivered.
/// Get one from [`Pipeline::controller`](crate::Pipeline::controller), and clone it freely. A
/// [`ControllerGroup`](crate::ControllerGroup) gives each command to several pipelines.
///
/// ```
/// use feedrail::prelude::*;
///
/// let mut numbers = (0..10).pipeline().prefetch(4);
/// let control = numbers.controller();
/// control.limit(4);
///
/// let mut mini_epochs = Vec::new();
/// while !control.status().is_over() {
///     mini_epochs.push(numbers.blocking().count());
///     control.blocking_quiet(); // The cores are free for validation.
///     control.resume();
/// }
/// assert_eq!(mini_epochs, [4, 4, 2]);
/// ```
///
/// # Commands in sequence
///
/// Each case starts with a pipeline over the items `0..10`. To "read on" is to take items up to the
/// next `None`.
///
/// | Calls | Result |
/// |---|---|
/// | `limit(3)`, then read on and `resume` repeatedly | 3, 3, 3 and 1 items, then `Finished` |
/// | `limit(3)`, read on, `clear_limit` | nothing more until `resume`, then the other 7 |
/// | take 2, `limit(3)` | items 2, 3, 4 |
/// | `limit(3)`, take 1, `resume` | items 1, 2: the limit was not reached, so `resume` does nothing |
/// | `limit(3)`, take 1, `pause`, `resume` | items 1, 2: a pause keeps the count |
/// | `limit(3)`, take 3, `resume` from another thread | one `None`, then items 3, 4, 5 |
/// | `limit(3)`, read on, `pause`, `resume` | still `LimitReached`: the `resume` only lifts the pause |
/// | `limit(0)` | no item, `LimitReached` |
/// | `limit(10)` | `Finished` if the length is known; otherwise `LimitReached`, and an empty last mini-epoch |
/// | `limit(3)`, read on, `reset(0)` | a whole epoch: `reset` and `restore` clear limits, pauses, drains and failures |
///
/// # Coming from torchdata's `DataLoader2`
///
/// | torchdata | feedrail |
/// |---|---|
/// | `iterator.pause()`, `resume()` | [`pause`](Self::pause) and [`resume`](Self::resume), from any thread. [`quiet`](Self::quiet) waits for the work under way |
/// | `iterator.limit(n)`, `clear_limit()` | [`limit`](Self::limit) and [`clear_limit`](Self::clear_limit). Stages read only what is needed |
/// | `seed(n)` before each epoch | [`seed`](crate::Pipeline::seed), once |
/// | `state_dict()`, `load_state_dict()` | [`checkpoint`](crate::Pipeline::checkpoint) and [`restore`](crate::Pipeline::restore), which are exact in mid-epoch and do not replay the epoch |
/// | `shutdown()` | [`close`](crate::Pipeline::close), or a drop |
/// | `sharding_filter`, a reading service | [`Plan::shard`](crate::Plan::shard) or [`lanes`](crate::lanes). Ranks take equal steps with no communication |
#[derive(Clone)]
pub struct Controller(pub(crate) Arc<Control>);

impl Controller {
    /// Delivers no item and admits no new work until [`resume`](Self::resume).
    ///
    /// Work under way finishes and is kept. The consumer's poll is `Pending`.
    ///
    /// A pause takes priority over a limit. So even at its limit, a paused pipeline has the status
    /// [`Paused`](Status::Paused), and its poll is `Pending` and not `None`.
    pub fn pause(&self) {
        tracing::debug!(target: "feedrail", "pause");
        self.0.current().update(|state| state.paused = true);
    }

    /// Lifts a pause. If the pipeline is not paused but has reached its limit, this allows that
    /// many items again, or any number if the limit was cleared. Otherwise it does nothing.
    ///
    /// Reading ahead starts at once, without waiting for a poll.
    pub fn resume(&self) {
        tracing::debug!(target: "feedrail", "resume");
        self.0.current().resume();
    }

    /// Delivers `items` more, counted from this call, then ends the mini-epoch.
    ///
    /// The stream then returns `None`, with [`Status::LimitReached`], until it is
    /// resumed. The consumer sees that `None` even if another thread resumed first.
    /// A limit replaces the last one, and does not itself resume.
    ///
    /// Maps and `batch` know how many inputs an item takes, so through them the stages read only
    /// what those items need. A `filter`, a `flat_map` or a shuffle buffer cannot know that. Each
    /// stage before one may read as far ahead as it usually does, since it could otherwise work on
    /// only one item at a time. Lanes and a reader's open files read a bounded way ahead whatever
    /// the limit, and halt when the other stages do.
    pub fn limit(&self, items: u64) {
        tracing::debug!(target: "feedrail", items, "limit");
        self.0
            .current()
            .update(|state| state.set_limit(Some(items)));
    }

    /// Removes the limit. A pipeline that has reached it still needs a `resume`.
    pub fn clear_limit(&self) {
        tracing::debug!(target: "feedrail", "clear the limit");
        self.0.current().update(|state| state.set_limit(None));
    }

    /// Takes no more from the sources, delivers what was read, and then ends the stream with
    /// [`Status::Drained`].
    ///
    /// In a pipeline that cannot be resumed, such as one over a socket or one that is
    /// [`boxed`](crate::Pipeline::boxed), it is as if each source had ended: a short batch and a
    /// shuffle buffer come out too. A tokio channel is closed when it is next read, and gives every
    /// item whose `send` had succeeded. [`zip`](crate::zip) says what becomes of pairs.
    ///
    /// A pipeline that can be resumed delivers every item that is finished or being worked on. It
    /// must keep its order, so it cuts no batch or group short. What it has read towards one lies
    /// after the checkpoint, and a restore delivers it.
    ///
    /// A pause or a limit still holds the rest back. `reset` and `restore` undo a drain.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
    /// let mut pairs = Pipeline::from(receiver).batch(2);
    /// (0..3).try_for_each(|n| sender.send(n))?;
    ///
    /// pairs.controller().drain();
    /// assert_eq!(pairs.blocking().collect::<Result<Vec<_>, _>>()?, [vec![0, 1], vec![2]]);
    /// assert_eq!(pairs.status(), Status::Drained);
    /// assert!(sender.send(3).is_err());
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    pub fn drain(&self) {
        tracing::debug!(target: "feedrail", "drain");
        self.0.current().drain();
    }

    /// Ends the stream for good, and wakes a waiting consumer.
    ///
    /// What was read ahead is dropped; [`drain`](Self::drain) delivers it first.
    /// A checkpoint can still be taken. Neither `reset` nor `restore` undoes a stop.
    pub fn stop(&self) {
        tracing::debug!(target: "feedrail", "stop");
        self.0.current().stop();
    }

    /// Waits until the pipeline is paused, at its limit or over, with no work under way.
    ///
    /// A running closure or an unfinished `map_async` future is work. A source
    /// that is merely `Pending` is not.
    ///
    /// # Cancel safety
    ///
    /// This only observes, so it can be cancelled at any time.
    pub async fn quiet(&self) {
        self.0
            .watch(|control| control.is_quiet().then_some(()))
            .await;
    }

    /// Blocks the thread until the pipeline is [`quiet`](Self::quiet).
    pub fn blocking_quiet(&self) {
        crate::sync::block_on(self.quiet());
    }

    /// What the pipeline is doing.
    pub fn status(&self) -> Status {
        self.0.current().read(|state| state.status())
    }

    /// Waits until the status is one that `is_wanted` accepts, and returns it.
    ///
    /// It returns at once if the status is such already. As on a `watch` channel, a status that
    /// comes and goes before the task is polled is not seen.
    ///
    /// # Cancel safety
    ///
    /// This only observes, so it can be cancelled at any time.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// # #[tokio::main] async fn main() {
    /// let task = (0..1000).pipeline().spawn(futures::sink::drain());
    /// assert_eq!(task.controller().wait_for(Status::is_over).await, Status::Finished);
    /// # }
    /// ```
    pub async fn wait_for(&self, mut is_wanted: impl FnMut(Status) -> bool) -> Status {
        let status = |control: &Control| control.read(|state| state.status());
        self.0
            .watch(|control| Some(status(control)).filter(|&status| is_wanted(status)))
            .await
    }

    /// [Waits](Self::wait_for) until the status is another than `seen`, and returns it.
    ///
    /// Pass the last result, so that a change between two calls is not missed.
    pub async fn changed(&self, seen: Status) -> Status {
        self.wait_for(|status| status != seen).await
    }

    /// [Waits](Self::wait_for) until the pipeline is neither paused nor at its limit, and returns
    /// its status.
    ///
    /// That follows a [`resume`](Self::resume), or the pipeline's end. A consumer awaits it after
    /// the `None` of a limit.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// # #[tokio::main] async fn main() -> feedrail::Result<()> {
    /// let mut numbers = (0..10).pipeline();
    /// let control = numbers.controller();
    /// control.limit(4);
    ///
    /// let evaluator = control.clone();
    /// tokio::spawn(async move {
    ///     while !evaluator.wait_for(|status| status != Status::Running).await.is_over() {
    ///         evaluator.resume();
    ///     }
    /// });
    /// let mut sum = 0;
    /// while !control.resumed().await.is_over() {
    ///     while let Some(n) = numbers.try_next().await? {
    ///         sum += n;
    ///     }
    /// }
    /// assert_eq!(sum, 45);
    /// # Ok(()) }
    /// ```
    pub async fn resumed(&self) -> Status {
        self.wait_for(|status| !matches!(status, Status::Paused | Status::LimitReached))
            .await
    }

    /// How many items have been delivered, over all epochs and resets. A restore sets it.
    pub fn step(&self) -> u64 {
        self.0.current().read(|state| state.step)
    }

    /// The epoch of the last item delivered, from 0. Once the consumer has seen that epoch end, it
    /// is the next one.
    pub fn epoch(&self) -> u64 {
        self.0.current().read(|state| state.epoch)
    }

    /// See [`Pipeline::stats`](crate::Pipeline::stats). It answers while the pipeline is stuck,
    /// too.
    pub fn stats(&self) -> Stats {
        Stats::of(&self.0.current().meter)
    }

    /// Starts writing what each thread does to `path`, as a JSON trace that Perfetto opens.
    ///
    /// It has a row for each thread, with a slice for each chunk of background work, each wait of
    /// the trainer, and each poll of a stage. Faster polls are sampled, at some 15,000 a second. A
    /// slice takes about 100 bytes, and is written as it ends, so record a few hundred steps and
    /// not a whole run.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("trace.json");
    /// let mut numbers = (0..100).pipeline().par_map(|n| n * n).named("square");
    /// let timeline = numbers.controller().record_timeline(&path)?;
    /// assert_eq!(numbers.blocking().count(), 100);
    /// timeline.finish()?;
    /// assert!(std::fs::read_to_string(&path)?.contains("square"));
    /// # Ok::<(), feedrail::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the file cannot be created, or this pipeline is recording already.
    pub fn record_timeline(&self, path: impl AsRef<Path>) -> Result<Timeline> {
        Timeline::start(&self.0.current().meter, path.as_ref())
    }
}

impl fmt::Debug for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controller")
            .field("status", &self.status())
            .field("step", &self.step())
            .field("epoch", &self.epoch())
            .finish()
    }
}
