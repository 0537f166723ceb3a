//! Which threads a stage may work on.

use std::fmt::Debug;
use std::sync::Arc;

use futures::future::BoxFuture;

/// Runs tasks on a limited number of threads.
pub(crate) trait Executor: Debug + Send + Sync {
    fn spawn(self: Arc<Self>, task: BoxFuture<'static, ()>);
}

/// The threads that the windows of many lanes share.
#[derive(Clone, Debug)]
pub(crate) struct LaneThreads {
    pub(crate) drivers: Arc<dyn Executor>,
    /// These are apart, so that futures keep moving while a driver's upstream blocks.
    pub(crate) futures: Arc<dyn Executor>,
}

#[derive(Clone, Debug)]
pub(crate) enum Threads {
    /// Each stage starts the threads that it wants.
    Own,
    /// Lanes are too many for each to have threads. A stage that the user asked to read ahead does
    /// so on these, and any other works inline.
    Shared(LaneThreads),
    /// Work is done on the polling thread, and nothing is read ahead.
    Inline,
    /// The same, and no thread may start. The consumer's poll runs the tasks of the stages that
    /// cannot do without any.
    Caller(Arc<dyn Executor>),
}

impl Threads {
    /// Whether a stage that has a choice works on the polling thread.
    pub(crate) fn are_inline(&self) -> bool {
        !matches!(self, Self::Own)
    }

    pub(crate) fn are_forbidden(&self) -> bool {
        matches!(self, Self::Caller(_))
    }

    /// Whether a stage may read ahead because the user asked for that.
    pub(crate) fn honour_settings(&self) -> bool {
        matches!(self, Self::Own | Self::Shared(_))
    }

    /// Where a task runs, if it gets no thread of its own.
    pub(crate) fn executor(
        &self,
        in_lanes: impl FnOnce(&LaneThreads) -> &Arc<dyn Executor>,
    ) -> Option<Arc<dyn Executor>> {
        match self {
            Self::Own | Self::Inline => None,
            Self::Shared(shared) => Some(in_lanes(shared).clone()),
            Self::Caller(caller) => Some(caller.clone()),
        }
    }
}
