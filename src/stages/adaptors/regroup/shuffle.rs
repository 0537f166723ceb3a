//! The shuffle buffer.

use super::Arrange;
use crate::checkpoint::Part;
use crate::combinator::Held;
use crate::error::Result;
use crate::protocol::Properties;

/// The part of a stage that gives what it makes of each `size` items in a random order.
pub(crate) fn group_part(stage: &str, size: usize) -> Part {
    let part = Part::new(stage).with("size", size);
    part.with("algorithm", 1).replaying()
}

/// Shuffles each group of this size.
#[derive(Clone)]
pub struct Shuffle(pub(crate) usize);

impl<T: Send + 'static> Arrange<T> for Shuffle {
    type Out = T;
    type Kept = ();

    const KEEPS_COUNT: bool = true;
    const TAKES_ALL: bool = true;

    fn describe(&self, upstream: Properties) -> Properties {
        let part = group_part("shuffle", self.0);
        upstream.then_random(part).shuffled()
    }

    #[inline]
    fn on_item(&self, held: &mut Held<T, T>, (): &mut ()) -> Result<()> {
        match held.len() == self.0 {
            true => self.on_epoch_end(held, &mut ()),
            false => Ok(()),
        }
    }

    fn on_epoch_end(&self, held: &mut Held<T, T>, (): &mut ()) -> Result<()> {
        if !held.is_empty() {
            let rng = held.rng(0);
            held.give_all();
            held.shuffle_given(rng);
        }
        Ok(())
    }
}
