//! The combinator behind `windows`.

use super::{Combinator, Held, SameGroup};
use crate::error::BoxError;

#[derive(Clone)]
pub struct Windows<T> {
    pub(crate) size: usize,
    pub(crate) stride: usize,
    pub(crate) within: Option<SameGroup<T>>,
}

impl<T: Clone + Send + 'static> Combinator<T> for Windows<T> {
    type Out = Vec<T>;
    type State = ();

    /// The held items begin where the next window does, or the last one did.
    fn on_item(&self, held: &mut Held<T, Vec<T>>, (): &mut ()) -> Result<(), BoxError> {
        if let (Some(same_group), [.., before, newest]) = (&self.within, &held[..])
            && !same_group(before, newest)
        {
            held.discard(..held.len() - 1);
        }
        if held.len() == self.size {
            held.give(held.to_vec());
        }
        if held.len() == self.size.max(self.stride) {
            held.discard(..self.stride);
        }
        Ok(())
    }

    fn on_epoch_end(&self, held: &mut Held<T, Vec<T>>, (): &mut ()) -> Result<(), BoxError> {
        held.discard(..);
        Ok(())
    }

    fn identity(&self) -> String {
        let within = self.within.as_ref().map_or("", |_| ", within groups");
        format!("{} items every {}{within}", self.size, self.stride)
    }
}
