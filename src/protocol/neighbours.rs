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

impl Neighbours {
    /// What holds for items that are taken from two inputs, side by side or one after the other.
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::PartedBy(_), _) | (_, Self::Kept) => self,
            _ => other,
        }
    }

    /// Why `stage` would join items that do not belong together, if it would.
    pub(crate) fn refusal(self, stage: &str, crosses_groups: bool) -> Option<String> {
        match self {
            Self::PartedBy(call) => Some(format!(
                "`{stage}` joins neighbours, but `{call}` has parted them, so it would give \
                 fragments: put `{stage}` first, or give a reader `keep_groups(key)`, which shuffles \
                 and shares whole groups. If this order is meant, add `in_any_order()`"
            )),
            Self::InGroups if crosses_groups => Some(format!(
                "`{stage}` would reach from one group into another that is not its neighbour: add \
                 `within(key)`, or `in_any_order()` if that is meant"
            )),
            Self::InGroups | Self::Kept => None,
        }
    }
}
