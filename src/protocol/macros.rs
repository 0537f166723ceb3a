//! The parts of a `Stage` implementation that most stages share.

/// The items of `Stage` that follow from having the field `name`.
macro_rules! named {
    () => {
        fn name(&self) -> &$crate::protocol::Name {
            &self.name
        }

        fn rename(&mut self, name: $crate::protocol::Name) {
            self.name = name;
        }
    };
}
pub(crate) use named;

/// The items of `Stage` that follow from having the fields `upstream` and
/// `name`, and a position that is made from the upstream's.
macro_rules! adaptor {
    () => {
        $crate::protocol::named!();

        fn start_position(&self) -> Self::Position {
            self.upstream.start_position().into()
        }
    };
    (one_to_one) => {
        type Position = S::Position;

        $crate::protocol::adaptor!();

        fn remaining(
            &self,
            scope: &$crate::protocol::Scope,
            at: &Self::Position,
        ) -> $crate::protocol::Remaining {
            self.upstream.remaining(scope, at)
        }
    };
}
pub(crate) use adaptor;
