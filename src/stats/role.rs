//! The kinds of stage, as far as statistics tell them apart.

/// How a stage does its work, which decides how its times are read and what advice it gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    /// It runs on the thread that polls it.
    #[default]
    Inline,
    /// It runs on the thread that polls it, and calls the user's closure.
    Closure,
    /// It runs on the thread that polls it, though it could be given workers.
    WithoutWorkers,
    /// It only holds items.
    Queue,
    Workers,
    Futures,
    /// It copies batches to a GPU.
    Upload,
    /// It stands where an upload would, but its device is the host, so it copies nothing.
    HostUpload,
    #[cfg_attr(not(feature = "formats"), allow(dead_code))]
    Readers,
    Lanes,
    /// It runs on the thread that polls it, and has several inputs.
    Join,
    /// It runs on the thread that polls it, and holds items back to keep to a rate.
    Paced,
}

impl Role {
    pub(super) fn is_inline(self) -> bool {
        matches!(
            self,
            Self::Inline | Self::Closure | Self::WithoutWorkers | Self::Join | Self::Paced
        )
    }
}
