//! What the stage asks of the code that decides which items it gives.

use super::position::Kept;
use crate::combinator::Held;
use crate::error::Result;
use crate::protocol::Properties;

/// A [`Combinator`](crate::Combinator), with what only the crate's own stages may promise.
pub trait Arrange<In>: Clone + Send + Sync + 'static {
    type Out: Send + 'static;
    type Kept: Kept;

    /// It gives as many items as it takes, on every rank.
    const KEEPS_COUNT: bool = false;
    /// It takes all that it holds or nothing, so a replay always starts with nothing held. What it
    /// gives has a random order, and is emitted from the back.
    const TAKES_ALL: bool = false;

    /// Adds the stage, which is a random one, to its upstream's properties.
    fn describe(&self, upstream: Properties) -> Properties;

    /// Sets up what will hold a new run's items.
    fn open(&self, _held: &mut Held<In, Self::Out>) {}

    fn on_item(&self, held: &mut Held<In, Self::Out>, kept: &mut Self::Kept) -> Result<()>;

    fn on_epoch_end(&self, held: &mut Held<In, Self::Out>, kept: &mut Self::Kept) -> Result<()>;
}
