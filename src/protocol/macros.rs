//! The parts of a `Stage` implementation that most stages share.

/// Implements `Stage::name` and `Stage::rename` for a type with a `name` field.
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

/// Implements the common items of `Stage` for a type with the fields `upstream` and `name`, whose
/// position is made from the upstream's. With `one_to_one`, the position, `remaining` and
/// `advance` are the upstream's own.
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

        fn advance(
            &self,
            scope: &$crate::protocol::Scope,
            at: &mut Self::Position,
            items: u64,
        ) -> bool {
            self.upstream.advance(scope, at, items)
        }
    };
}
pub(crate) use adaptor;
