//! Whether the items that lay side by side in the data still do.

/// What a stage that groups neighbours, or slides a window over them, may count on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Neighbours {
    /// The items come in the data's order.
    Kept,
    /// Each group comes whole and in order, but the next need not have been its neighbour.
    InGroups,
    /// This call has taken the groups apart.
    PartedBy(&'static str),
}
