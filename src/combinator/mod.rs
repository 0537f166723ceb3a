//! [`Combinator`], the trait for a stage of one's own, and the stages that group neighbours.

#![allow(
    missing_debug_implementations,
    reason = "the crate's own combinators cannot be named outside it"
)]

mod groups;
mod held;
mod windows;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use groups::{Groups, SameGroup, same_key};
pub use held::Held;
pub(crate) use held::Mark;
pub(crate) use windows::Windows;

use crate::error::BoxError;

/// A stage of your own, which takes any number of items and gives any number. Add it to a pipeline
/// with [`through`](crate::Pipeline::through).
///
/// The pipeline holds the items for you, in a [`Held`]. After each new one it calls
/// [`on_item`](Self::on_item), which may look at them, take some, and give what it makes of them.
/// The rest stay for the next call.
///
/// ```
/// use feedrail::prelude::*;
/// use feedrail::{BoxError, Combinator, Held};
///
/// /// Joins words into sentences.
/// struct Sentences;
///
/// type Words = Held<&'static str, String>;
///
/// impl Combinator<&'static str> for Sentences {
///     type Out = String;
///     type State = ();
///
///     fn on_item(&self, words: &mut Words, _: &mut ()) -> Result<(), BoxError> {
///         match words.last() {
///             Some(word) if word.ends_with('.') => self.on_epoch_end(words, &mut ()),
///             _ => Ok(()),
///         }
///     }
///
///     fn on_epoch_end(&self, words: &mut Words, _: &mut ()) -> Result<(), BoxError> {
///         if !words.is_empty() {
///             let sentence = words.take(..).join(" ");
///             words.give(sentence);
///         }
///         Ok(())
///     }
/// }
///
/// let words = || InMemory::new(vec!["It", "works.", "So", "far"]).pipeline();
/// let sentences = feedrail::assert_resumes_everywhere(|| words().through(Sentences));
/// assert_eq!(sentences, ["It works.", "So far"]);
/// ```
///
/// # Checkpoints
///
/// You write no position. A restore reads the items again from just before the oldest held one, and loads the
/// [`State`](Self::State). So what the stage does must follow from those two and its settings. It
/// must not keep anything else that changes, as in a `Mutex` or an atomic.
///
/// # Errors
///
/// An error or a panic in either method ends the pipeline, and names the newest item. To skip a bad
/// group, give a `Result`, and unwrap it in a [`try_map`](crate::Pipeline::try_map).
///
/// An earlier stage that has parted neighbours, as a shuffle does, is an error at the start, unless
/// [`in_any_order`](crate::Pipeline::in_any_order) follows.
///
/// A bad sample of an earlier stage is not held. Its error passes on, before the next item that the
/// stage gives.
pub trait Combinator<In>: Send + Sync + 'static {
    /// What the stage gives.
    type Out: Send + 'static;

    /// What goes from call to call and from epoch to epoch, besides the items: `()`, or a count, a
    /// running mean or the like. Checkpoints store it. It is copied for each item that the stage
    /// gives, so leave items in the [`Held`] and keep this small.
    type State: Default + Clone + Serialize + DeserializeOwned + Send + Sync + 'static;

    /// Is called when an item has joined the end of `held`.
    fn on_item(
        &self,
        held: &mut Held<In, Self::Out>,
        state: &mut Self::State,
    ) -> Result<(), BoxError>;

    /// Is called after each epoch's last item, also if nothing is held.
    ///
    /// It must take or discard all that is held. Items that it leaves are an error, so that none is
    /// lost by an oversight.
    fn on_epoch_end(
        &self,
        held: &mut Held<In, Self::Out>,
        state: &mut Self::State,
    ) -> Result<(), BoxError>;

    /// The settings that shape what the stage gives, such as a size. A checkpoint is refused if they
    /// have changed.
    fn identity(&self) -> String {
        String::new()
    }
}
