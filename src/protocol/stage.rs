//! The traits that every stage implements.

use std::task::{Context, Poll};

use futures::future::{BoxFuture, Either};

use super::batch_tags::BatchTags;
use super::event::{Event, Name, Tag};
use super::properties::Properties;
use super::remaining::Remaining;
use super::scope::Scope;
use crate::checkpoint::Position;
use crate::error::{Error, ErrorKind, Result};
use crate::stats::Queue;

/// Marks the crate's own stages. It is there for its message.
#[diagnostic::on_unimplemented(
    message = "`Stage` is sealed, so `{Self}` cannot implement it",
    label = "only feedrail's own stages do",
    note = "for a stage of your own, implement `feedrail::Combinator`, and add it with `through`",
    note = "for data of your own, implement `feedrail::Dataset` or `feedrail::Source`"
)]
pub trait Sealed {}

/// A chain of adaptors: the `S` in [`Pipeline<S>`](crate::Pipeline).
///
/// Use it to name a pipeline in a signature, as `Pipeline<impl Stage<Item = T>>`. That hides
/// its checkpoints, so write [`Resume`] there for a pipeline that is to be saved.
///
/// This trait is sealed, and its hidden items are not part of the API. For a stage of your own,
/// implement [`Combinator`](crate::Combinator). To bring your own data, implement
/// [`Dataset`](crate::Dataset) or [`Source`](crate::Source).
pub trait Stage: Sealed + Send + Sync + 'static {
    /// What the pipeline delivers.
    type Item: Send + 'static;

    #[doc(hidden)]
    type Position: Position;

    #[doc(hidden)]
    type Run: Run<Item = Self::Item, Position = Self::Position>;

    #[doc(hidden)]
    fn name(&self) -> &Name;

    #[doc(hidden)]
    fn rename(&mut self, name: Name);

    #[doc(hidden)]
    fn properties(&self) -> Properties;

    /// The start of an epoch, before anything was read.
    #[doc(hidden)]
    fn start_position(&self) -> Self::Position;

    /// What a run opened at `at` would yield.
    #[doc(hidden)]
    fn remaining(&self, scope: &Scope, at: &Self::Position) -> Remaining;

    /// Moves `at` on by `items` within its epoch, or to that epoch's last item, by arithmetic.
    ///
    /// A stage that cannot returns `false`. One that can must start every epoch at its
    /// `start_position`.
    #[doc(hidden)]
    fn advance(&self, _scope: &Scope, _at: &mut Self::Position, _items: u64) -> bool {
        false
    }

    /// Sets a run up. It reads nothing until there is demand. Call it through `Scope::open`.
    #[doc(hidden)]
    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run>;
}

/// A [`Stage`] that can be saved and restored exactly.
///
/// A pipeline has this if it starts from a [`Dataset`](crate::Dataset) or a
/// [`Source`](crate::Source), and has no stage whose output depends on timing.
#[diagnostic::on_unimplemented(
    message = "this pipeline cannot be checkpointed, because it could not be resumed exactly",
    label = "needs a pipeline that can seek, and whose order does not depend on timing",
    note = "if its type is written `Pipeline<impl Stage<Item = T>>`, or bound by `S: Stage`, write `Resume` in place of `Stage`",
    note = "a plain stream or iterator cannot seek: start from a `Dataset` or a `Source`",
    note = "`unordered()`, `deadline()` and `merge` depend on timing: leave them out",
    note = "`replay` holds items: save its `ReplayBuffer` instead",
    note = "`boxed()` forgets that a pipeline can resume: use `boxed_resumable()`"
)]
pub trait Resume: Stage {}

/// A [`Stage`] that can produce any sample on request, as
/// [`replace_errors`](crate::Pipeline::replace_errors) needs.
#[diagnostic::on_unimplemented(
    message = "`replace_errors` cannot draw a substitute from this pipeline",
    note = "it needs a `Dataset`, followed only by maps, `with_rng` and `prefetch`",
    note = "put it before `batch`, `filter` and the like, or use `skip_errors`"
)]
pub trait RandomAccess: Stage {
    #[doc(hidden)]
    fn substitutes(&self, scope: &Scope) -> Substitutes<Self::Item>;
}

/// Sends another sample through a chain of stages, in place of a bad one.
pub(crate) type Substitutes<T> =
    Box<dyn Fn(Request) -> BoxFuture<'static, Result<(Tag, T)>> + Send>;

/// Asks for a substitute.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The bad sample's key, which the substitute inherits.
    pub(crate) key: u64,
    pub(crate) epoch: u64,
    pub(crate) attempt: u64,
}

/// An opened stage.
pub trait Run: Send + 'static {
    type Item;
    type Position;

    /// Polls for the next event. `demand`, at least 1, is how many items are still wanted.
    ///
    /// Not called again after the last epoch's end, or an error that cannot be skipped.
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<Self::Item>>;

    /// Records the position. A run can be opened at one that was taken before
    /// the first poll, or straight after an item or an epoch's end.
    fn save(&self, into: &mut Self::Position);

    /// Adds up to `most` further items of this epoch, and their tags, straight after one was emitted.
    /// Only a source does so whose items cost less than a poll.
    fn take_more(&mut self, _most: usize, _items: &mut Vec<Self::Item>, _tags: &mut BatchTags) {}

    /// Takes back the item just emitted, to reuse its memory.
    fn recycle(&mut self, _item: Self::Item) {}

    /// The finished items that it holds, if it is a stage that holds any.
    fn queue(&self) -> Option<Queue> {
        None
    }
}

impl<A: Run, B: Run<Item = A::Item, Position = A::Position>> Run for Either<A, B> {
    type Item = A::Item;
    type Position = A::Position;

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<A::Item>> {
        match self {
            Self::Left(run) => run.poll(cx, demand),
            Self::Right(run) => run.poll(cx, demand),
        }
    }

    #[inline]
    fn save(&self, into: &mut A::Position) {
        match self {
            Self::Left(run) => run.save(into),
            Self::Right(run) => run.save(into),
        }
    }

    fn queue(&self) -> Option<Queue> {
        match self {
            Self::Left(run) => run.queue(),
            Self::Right(run) => run.queue(),
        }
    }
}

/// The error of a stage that read its group again after a restore, and found it shorter.
pub(crate) fn replay_fell_short(stage: &Name) -> Error {
    let message = "the data is shorter than when the checkpoint was taken; \
                   it has changed, or a closure is not pure";
    Error::new(ErrorKind::Checkpoint, message).in_stage(stage)
}

/// The error of a stage that read its group again after a restore, and found other items in it.
pub(crate) fn replay_differs(stage: &Name) -> Error {
    let message = "the items that the restore read again are not those from before the checkpoint, \
                   so going on would repeat some and lose others: a sample that failed then loads \
                   now, or the reverse, or a closure is not pure; `Checkpoint::allow_sample_change` \
                   accepts that";
    Error::new(ErrorKind::Checkpoint, message).in_stage(stage)
}

/// Marks a stage whose output does not depend on timing.
#[derive(Debug)]
pub enum Exact {}

/// Marks a stage whose output may depend on timing.
#[derive(Debug)]
pub enum Inexact {}
