//! What passes from one stage to the next.

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Place, Result, catch_panic};

/// A stage's name, as errors and statistics show it.
pub(crate) type Name = Arc<str>;

/// What a run yields. Every epoch, the last one too, closes with an `EpochEnd`.
#[derive(Debug)]
pub enum Event<T> {
    Item(Tag, T),
    Error(Error),
    EpochEnd { last: bool },
}

impl<T> Event<T> {
    /// Turns an item into another event, and passes the rest on.
    #[inline]
    pub(crate) fn and_then<U>(self, f: impl FnOnce(Tag, T) -> Event<U>) -> Event<U> {
        match self {
            Self::Item(tag, item) => f(tag, item),
            Self::Error(error) => Event::Error(error),
            Self::EpochEnd { last } => Event::EpochEnd { last },
        }
    }

    /// The outcome of a stage's work on one item.
    #[inline]
    pub(crate) fn of(stage: &Name, tag: Tag, result: Result<T>) -> Self {
        tag.attach(stage, result).into()
    }

    #[inline]
    pub(crate) fn is_epoch_end(&self) -> bool {
        matches!(self, Self::EpochEnd { .. })
    }

    /// Whether the run that yielded this must not be polled again.
    pub(crate) fn is_final(&self) -> bool {
        match self {
            Self::Item(..) => false,
            Self::Error(error) => !error.is_skippable(),
            Self::EpochEnd { last } => *last,
        }
    }
}

impl<T> From<Result<(Tag, T)>> for Event<T> {
    #[inline]
    fn from(result: Result<(Tag, T)>) -> Self {
        result.map_or_else(Self::Error, |(tag, item)| Self::Item(tag, item))
    }
}

/// Turns a sample's number into a `Place` that a person can look up.
pub(crate) trait Origin: Send + Sync {
    fn place(&self, index: u64) -> Place;

    /// The tags of a batch's samples.
    fn members(&self) -> &[Tag] {
        &[]
    }

    /// Adds those samples to a running digest.
    fn digest(&self, digest: u64) -> u64 {
        digest
    }

    /// The tags of the items that this one was made of, whether batched or packed.
    fn parts(&self) -> &[Tag] {
        self.members()
    }
}

/// The documents of a packed row, or the items of a window. In all else it stands for the first, as a
/// row that lists none does.
struct RowDocuments(Vec<Tag>);

impl Origin for RowDocuments {
    fn place(&self, _: u64) -> Place {
        self.0[0].place()
    }

    fn members(&self) -> &[Tag] {
        self.0[0].members()
    }

    fn digest(&self, digest: u64) -> u64 {
        self.0[0].digest_members(digest)
    }

    fn parts(&self) -> &[Tag] {
        &self.0
    }
}

/// Keys are well mixed already, so a digest only has to depend on their order.
#[inline]
pub(super) fn add_to_digest(digest: u64, key: u64) -> u64 {
    digest.rotate_left(5).wrapping_add(key)
}

/// Where an item is from, if its number alone does not say.
///
/// Dropping an `Arc` passes its address to a function. That would keep every tag in memory, where
/// each move stalls the processor for longer than a cheap stage takes. So this drops it by value.
#[derive(Clone, Default)]
pub(crate) struct SharedOrigin(pub(crate) Option<Arc<dyn Origin>>);

impl Drop for SharedOrigin {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn release(origin: Arc<dyn Origin>) {
            drop(origin);
        }
        if let Some(origin) = self.0.take() {
            release(origin);
        }
    }
}

/// The identity of an item, which travels with it from stage to stage.
#[derive(Clone)]
pub struct Tag {
    /// Seeds all randomness that touches the item.
    pub(crate) key: u64,
    pub(crate) index: u64,
    pub(crate) origin: SharedOrigin,
}

impl Tag {
    #[inline]
    pub(crate) fn new(key: u64, index: u64) -> Self {
        let origin = SharedOrigin(None);
        Self { key, index, origin }
    }

    /// The tag of something made from this item.
    #[inline]
    pub(crate) fn rekeyed(&self, key: u64) -> Self {
        Self {
            key,
            ..self.clone()
        }
    }

    /// Adds this item, and the samples that were batched into it, to a running digest.
    #[inline]
    pub(crate) fn digest(&self, digest: u64) -> u64 {
        self.digest_members(add_to_digest(digest, self.key))
    }

    #[inline]
    fn digest_members(&self, digest: u64) -> u64 {
        (self.origin.0.as_ref()).map_or(digest, |origin| origin.digest(digest))
    }

    #[inline(always)]
    pub(crate) fn place(&self) -> Place {
        match &self.origin.0 {
            Some(origin) => origin.place(self.index),
            None => Place::sample(self.index),
        }
    }

    /// The tags of the samples that were batched into this item, if any.
    pub(crate) fn members(&self) -> &[Tag] {
        self.origin
            .0
            .as_ref()
            .map_or(&[], |origin| origin.members())
    }

    /// Notes the documents of this packed row, unless there are none.
    pub(crate) fn list_documents(&mut self, documents: Vec<Tag>) {
        if !documents.is_empty() {
            self.origin = SharedOrigin(Some(Arc::new(RowDocuments(documents))));
        }
    }

    /// Adds the place of each sample that this item was made of.
    pub(crate) fn list_places(&self, places: &mut Vec<Place>) {
        match self.origin.0.as_ref().map(|origin| origin.parts()) {
            None | Some([]) => places.push(self.place()),
            Some(parts) => parts.iter().for_each(|part| part.list_places(places)),
        }
    }

    /// Names this item, and the stage, in an error.
    // It passes the fields on one by one, so that the tag's address is not taken.
    #[inline(always)]
    pub(crate) fn annotate(&self, stage: &Name, error: Error) -> Error {
        #[cold]
        fn named(error: Error, stage: &Name, place: Place, key: u64) -> Error {
            error.in_stage(stage).at(place).with_key(key)
        }
        named(error, stage, self.place(), self.key)
    }

    /// Pairs a stage's result with this tag, or names this item in its error.
    #[inline(always)]
    pub(crate) fn attach<T>(self, stage: &Name, result: Result<T>) -> Result<(Self, T)> {
        match result {
            Ok(item) => Ok((self, item)),
            Err(error) => Err(self.annotate(stage, error)),
        }
    }

    /// Runs user code on this item's behalf.
    #[inline(always)]
    pub(crate) fn catch_panic<T>(&self, stage: &Name, call: impl FnOnce() -> T) -> Result<T> {
        catch_panic(|| Ok(call())).map_err(|error| self.annotate(stage, error))
    }
}

impl fmt::Debug for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sample {} (key {:016x})", self.index, self.key)
    }
}
