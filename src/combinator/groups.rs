//! The combinator behind `group_by`.

use std::sync::Arc;

use super::{Combinator, Held};
use crate::error::BoxError;

/// Tells whether two neighbours are of one group.
pub(crate) type SameGroup<T> = Arc<dyn Fn(&T, &T) -> bool + Send + Sync>;

pub(crate) fn same_key<T, K: PartialEq>(
    key: impl Fn(&T) -> K + Send + Sync + 'static,
) -> SameGroup<T> {
    Arc::new(move |before, after| key(before) == key(after))
}

pub struct Groups<T>(pub(crate) SameGroup<T>);

impl<T: Send + 'static> Combinator<T> for Groups<T> {
    type Out = Vec<T>;
    type State = ();

    fn on_item(&self, held: &mut Held<T, Vec<T>>, (): &mut ()) -> Result<(), BoxError> {
        if matches!(&held[..], [.., before, newest] if !(self.0)(before, newest)) {
            let group = held.take(..held.len() - 1);
            held.give(group);
        }
        Ok(())
    }

    fn on_epoch_end(&self, held: &mut Held<T, Vec<T>>, (): &mut ()) -> Result<(), BoxError> {
        if !held.is_empty() {
            let group = held.take(..);
            held.give(group);
        }
        Ok(())
    }
}
