//! [`Pipeline`], the one type that users hold. Its methods are grouped by topic.

// Rustdoc lists methods in the order of their modules. First come those that use a pipeline.
mod consume;
mod lifecycle;
mod resume;

// These add stages.
mod adaptors;
mod batching;
mod errors;
mod grouping;
mod parallel;
mod retry;
mod stateful;

// These hold a pipeline, watch it, or run it elsewhere.
mod boxed;
#[cfg(feature = "progress")]
mod progress;
mod spawn;

// These start or join pipelines, and have the options that follow.
mod entry;
mod in_lanes;
mod joins;
mod load;
mod mixing;
mod replay;

// These add no method to that list.
mod blocking;
mod channel_sink;
mod channel_source;
mod fork;
mod inputs;
mod load_async;
mod open_run;
mod plan_data;
mod poll;
mod testing;
mod view;

use std::fmt;
use std::sync::Arc;

#[cfg(feature = "vision")]
pub(crate) use batching::Filled;
pub use blocking::Blocking;
pub use boxed::{BoxPipeline, ResumablePipeline};
pub use channel_sink::ChannelSink;
pub(crate) use entry::EPOCHS;
pub use entry::{IteratorPipelineExt, StreamPipelineExt};
pub(crate) use grouping::Combined;
pub use in_lanes::lanes;
pub use joins::{chain, interleave, merge, zip};
pub(crate) use load::Loaded;
pub use mixing::mix;
use open_run::{OpenRun, ResumePoint};
pub use spawn::Task;
pub use testing::assert_resumes_everywhere;
pub use view::View;

use crate::checkpoint::{ContentDigests, Record};
use crate::control::Control;
use crate::exec::Cooperation;
use crate::outlined::Outlined;
use crate::protocol::{Common, Growth, Input, Properties, Remaining, Scope, Stage};
use crate::sync::ProcessOwned;

/// A stream of samples or batches that can be steered, saved and restored.
///
/// Start one from a [`Dataset`](crate::Dataset), a [`Source`](crate::Source), a
/// [stream](StreamPipelineExt) or an [iterator](IteratorPipelineExt). Each adaptor
/// returns another `Pipeline`. Nothing runs until the first poll, or [`start`](Self::start).
///
/// # Methods by task
///
/// - **Take items:** [`next`](Self::next), [`blocking_next`](Self::blocking_next),
///   [`blocking`](Self::blocking), [`epoch`](Self::epoch), [`by_ref`](Self::by_ref),
///   [`remaining`](Self::remaining).
/// - **Steer and measure:** [`controller`](Self::controller), [`status`](Self::status),
///   [`seed`](Self::seed), [`reset`](Self::reset), [`stats`](Self::stats).
/// - **Save and resume:** [`checkpoint`](Self::checkpoint), [`restore`](Self::restore),
///   [`version`](Self::version).
/// - **Change or choose items:** [`map`](Self::map), [`filter`](Self::filter),
///   [`flat_map`](Self::flat_map), [`take`](Self::take), [`shuffle`](Self::shuffle),
///   [`with_rng`](Self::with_rng), [`map_with_state`](Self::map_with_state).
/// - **Work in parallel:** [`par_map`](Self::par_map), [`map_async`](Self::map_async),
///   [`prefetch`](Self::prefetch), [`memory_budget`](Self::memory_budget).
/// - **Group items, or add a stage of your own:** [`group_by`](Self::group_by),
///   [`windows`](Self::windows), [`through`](Self::through).
/// - **Make batches:** [`batch`](Self::batch), [`collate`](Self::collate), [`pack`](Self::pack),
///   [`pack_by`](Self::pack_by), [`batch_by_tokens`](Self::batch_by_tokens),
///   [`batch_by_key`](Self::batch_by_key).
/// - **Survive bad data:** [`skip_errors`](Self::skip_errors),
///   [`replace_errors`](Self::replace_errors), [`stall_timeout`](Self::stall_timeout).
/// - **Feed a GPU:** [`to_device`](Self::to_device), [`scatter`](Self::scatter),
///   [`map_tensors`](Self::map_tensors).
/// - **Store it, or run it in the background:** [`boxed_resumable`](Self::boxed_resumable),
///   [`boxed`](Self::boxed), [`spawn`](Self::spawn).
///
/// An option is a method that follows its stage, as in `batch(32).drop_last()`. Those stand below
/// under headings such as "After `batch`".
///
/// # Order
///
/// The output depends on the seed, the data and the adaptors alone. Workers,
/// depths, timing, pauses, limits and restores never change it, provided that
/// closures are pure. Only `unordered`, `deadline`, `merge` and live sources opt out.
///
/// # The end of the stream
///
/// `None` means a [limit](crate::Controller::limit), a stop, a drain or the end, and
/// [`status`](Self::status) tells which. After a limit the stream can go on, so
/// it is not a `FusedStream`, and foreign adaptors such as `forward` take a
/// limit for the end. The first error is yielded once, and ends the pipeline.
///
/// A wrong setting, such as a size of zero, is that first error.
///
/// A pipeline has its own `boxed`, `by_ref`, `filter`, `filter_map`, `flat_map`, `map`, `next`,
/// `take` and `try_next`, and will never take another method name from `futures` or `tokio_stream`.
/// Any other adaptor of theirs gives a plain stream, with no checkpoints.
///
/// # Threads
///
/// Each stage that reads ahead has a thread of its own, in the context of a tokio runtime that the
/// crate owns, so the consumer needs no runtime and may block. A socket stays with the runtime that
/// opened it, which must keep running. Background stages and time-outs ignore a paused tokio clock,
/// unless the pipeline runs [`without_threads`](Self::without_threads).
///
/// A pipeline that is always ready still lets other tasks run. Each item takes a unit of tokio's
/// cooperative budget. Under any executor, a poll that has worked for about half a millisecond
/// gives way within a few more items, so a `timeout` fires even behind a `filter` that passes
/// nothing. A closure is never interrupted, and the blocking calls do not yield.
///
/// Dropping a pipeline returns at once; [`close`](Self::close) waits.
///
/// # After a fork
///
/// On Linux, a forked child can build and run pipelines of its own. A pipeline that was started
/// before the fork left its threads with the parent, and the child never waits for them:
///
/// - A poll, `start`, `reset`, `restore` or a wait for its [`Task`] gives an error that names the
///   fork.
/// - A checkpoint gives the same error when it is saved or restored, so take one before the fork.
/// - Its controller's commands do nothing, and its status is `Failed`.
/// - A drop or `close` returns at once, and what the threads held is not freed.
#[must_use = "a pipeline does nothing until it is polled or started"]
pub struct Pipeline<S: Stage> {
    stage: Outlined<S>,
    /// Opened on first use.
    open_run: Option<ProcessOwned<OpenRun<Input<S>>>>,
    /// The epoch and the position just after the last delivery.
    resume_point: ResumePoint<S::Position>,
    settings: Outlined<Settings>,
}

/// What a pipeline keeps when an adaptor is added.
struct Settings {
    control: Arc<Control>,
    cooperation: Cooperation,
    seed: u64,
    version: String,
    /// The `version` of each pipeline that has become a part of this one.
    input_versions: Vec<String>,
    min_epochs: u64,
    content: ContentDigests,
    memory_budget: Option<usize>,
    /// Set when a pipeline with a memory budget is first opened.
    growth: Option<Arc<Growth>>,
    /// Whether this is a forked child's copy, which has been given a control of its own.
    has_left_parent: bool,
    /// Whether the pipeline has been opened or restored.
    begun: bool,
    /// Whether the last restore asked for today's order.
    upgrades: bool,
    /// The stages have been checked for wrong settings, since the last was added.
    is_checked: bool,
    /// Whether the stages can be resumed exactly, as of that check.
    is_exact: bool,
    /// Whether all the work is done in the consumer's polls.
    is_threadless: bool,
    /// The last stage is a map that cannot fail, or that has a `retry` already.
    refuses_retry: bool,
    /// The first wrong setting, which is reported when the pipeline is opened.
    config_error: Option<String>,
}

// These are apart from the pipeline's methods, which are compiled again for each type of stage.
impl Settings {
    fn new() -> Outlined<Self> {
        Outlined::new(Self {
            control: Arc::default(),
            cooperation: Cooperation::default(),
            seed: 0,
            version: String::new(),
            input_versions: Vec::new(),
            min_epochs: 0,
            content: ContentDigests::default(),
            memory_budget: None,
            growth: None,
            has_left_parent: false,
            begun: false,
            upgrades: false,
            is_checked: false,
            is_exact: false,
            is_threadless: false,
            refuses_retry: false,
            config_error: None,
        })
    }

    fn refuse(&mut self, config_error: String) {
        self.config_error.get_or_insert(config_error);
    }

    /// Forgets what held for the stages so far. Others can go on from the last delivery only if
    /// these are exact.
    fn change_stages(&mut self, properties: &dyn Fn() -> Properties) {
        if self.begun && !self.is_inherited() && !properties().exact {
            self.refuse(
                "this pipeline cannot seek, so add its adaptors before it starts; \
                 `by_ref().take(n)` takes from a running one"
                    .to_owned(),
            );
        }
        self.control.clear_stats();
        self.is_checked = false;
    }

    /// What `stages` have left, if they stand in `epoch`.
    fn remaining(&self, epoch: u64, stages: &dyn Fn(&Scope) -> Remaining) -> Remaining {
        if self.is_inherited() {
            return Remaining::new(1, None, 0);
        }
        let common = Common::of(&self.control);
        stages(&Scope::new(common, self.seed, epoch, self.min_epochs))
    }

    fn is_inherited(&self) -> bool {
        self.has_left_parent || self.control.is_inherited()
    }
}

fn is_zero(what: &str) -> String {
    format!("{what} must be more than zero")
}

impl Drop for Settings {
    fn drop(&mut self) {
        self.control.stop();
    }
}

// Nothing in a pipeline is pinned: streams and futures are boxed where they enter.
impl<S: Stage> Unpin for Pipeline<S> {}

impl<S: Stage> Pipeline<S> {
    pub(crate) fn new(stage: S) -> Self {
        let stage = Outlined::new(stage);
        Self {
            resume_point: ResumePoint {
                epoch: 0,
                position: stage.start_position(),
            },
            stage,
            open_run: None,
            settings: Settings::new(),
        }
    }

    /// Adds a stage.
    pub(crate) fn then<T>(self, add: impl FnOnce(S) -> T) -> Pipeline<T>
    where
        T: Stage<Position: From<S::Position>>,
    {
        self.rebuild(add, From::from)
    }

    /// Changes the last stage.
    pub(crate) fn adjust(mut self, change: impl FnOnce(&mut S)) -> Self {
        self.leave_stages();
        change(&mut self.stage);
        self
    }

    /// Ends the run, as the stages are about to change. A pipeline that has begun goes on from its
    /// last delivery, if it can do so exactly.
    fn leave_stages(&mut self) {
        self.settings.change_stages(&|| self.stage.properties());
        self.open_run = None;
    }

    /// Replaces the stage with one built from it.
    fn rebuild<T: Stage>(
        mut self,
        build: impl FnOnce(S) -> T,
        lift: impl FnOnce(S::Position) -> T::Position,
    ) -> Pipeline<T> {
        self.leave_stages();
        self.settings.refuses_retry = false;
        Pipeline {
            stage: Outlined::new(build(self.stage.into_inner())),
            open_run: None,
            resume_point: ResumePoint {
                epoch: self.resume_point.epoch,
                position: lift(self.resume_point.position),
            },
            settings: self.settings,
        }
    }

    /// Makes the pipeline fail when it is opened, unless `holds`.
    pub(crate) fn require(mut self, holds: bool, config_error: impl FnOnce() -> String) -> Self {
        if !holds {
            self.settings.refuse(config_error());
            self.open_run = None;
        }
        self
    }

    /// Makes a wrong setting the pipeline's first error.
    pub(crate) fn checked(self, settings: Result<(), impl ToString>) -> Self {
        match settings {
            Ok(()) => self,
            Err(error) => self.require(false, || error.to_string()),
        }
    }

    pub(crate) fn nonzero<N: Default + PartialEq>(self, value: N, what: &str) -> Self {
        self.require(value != N::default(), || is_zero(what))
    }

    /// The position after the last delivery, for the counts in it.
    pub(crate) fn record(&self) -> Record {
        match self.is_inherited() {
            true => Record::default(),
            false => Record::of(&self.resume_point.position),
        }
    }

    /// What is left after the last delivery.
    fn remaining_epochs(&self) -> Remaining {
        let ResumePoint { epoch, position } = &self.resume_point;
        (self.settings).remaining(*epoch, &|scope| self.stage.remaining(scope, position))
    }
}

impl<S: Stage> fmt::Debug for Pipeline<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("seed", &self.settings.seed)
            .field("controller", &self.controller())
            .finish_non_exhaustive()
    }
}
