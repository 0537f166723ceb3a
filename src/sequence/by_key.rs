//! `batch_by_key`, which batches items that have something in common.

use std::sync::Arc;

use crate::checkpoint::Part;
use crate::combinator::{Combinator, Held};
use crate::error::BoxError;
use crate::pipeline::{Combined, Pipeline};
use crate::protocol::Stage;

/// By default, an item waits while the items of so many batches go by.
const BATCHES_WAITED: usize = 128;

/// The combinator behind `batch_by_key`.
pub struct ByKey<T, K> {
    size: usize,
    max_wait: usize,
    key: Arc<dyn Fn(&T) -> K + Send + Sync>,
}

impl<T, K> Clone for ByKey<T, K> {
    fn clone(&self) -> Self {
        let key = self.key.clone();
        Self { key, ..*self }
    }
}

impl<T, K: PartialEq> ByKey<T, K> {
    /// The indices of the items that have the key of the one at `index`.
    fn alike(&self, items: &[T], index: usize) -> Vec<usize> {
        let key = (self.key)(&items[index]);
        Vec::from_iter((0..items.len()).filter(|&other| (self.key)(&items[other]) == key))
    }
}

/// Gives the items at these rising indices as one batch.
fn give<T>(held: &mut Held<T, Vec<T>>, indices: &[usize]) {
    let now_at = indices.iter().enumerate().map(|(gone, index)| index - gone);
    let batch = Vec::from_iter(now_at.flat_map(|index| held.take(index..=index)));
    held.give(batch);
}

impl<T: Send + 'static, K: PartialEq + 'static> Combinator<T> for ByKey<T, K> {
    type Out = Vec<T>;
    type State = ();

    fn on_item(&self, held: &mut Held<T, Vec<T>>, (): &mut ()) -> Result<(), BoxError> {
        let newest = held.len() - 1;
        let (alike, now) = (self.alike(held, newest), held.marks[newest].number);
        if alike.len() == self.size {
            give(held, &alike);
        }
        if (held.marks.front()).is_some_and(|oldest| now - oldest.number >= self.max_wait as u64) {
            give(held, &self.alike(held, 0));
        }
        Ok(())
    }

    fn on_epoch_end(&self, held: &mut Held<T, Vec<T>>, (): &mut ()) -> Result<(), BoxError> {
        while !held.is_empty() {
            give(held, &self.alike(held, 0));
        }
        Ok(())
    }
}

/// # Batches by a key
impl<S: Stage> Pipeline<S> {
    /// Makes batches of `size` items that have the same `key`, such as images of one size.
    ///
    /// A batch is given as soon as it is full. It is given short at an epoch's end, or once its first
    /// item has waited [too long](Self::max_wait), so nothing is lost. To have only full batches,
    /// `filter` out the rest.
    ///
    /// It holds fewer than `size` items for each key, so batch large items before they are decoded.
    /// For each new item it calls `key` on all that it holds, so that should only read a field.
    ///
    /// Its number of batches is not known ahead, so on several ranks it belongs inside
    /// [`lanes`](crate::lanes). For exact epochs, use
    /// [`BatchedDataset::by_key`](crate::BatchedDataset::by_key).
    ///
    /// # Checkpoints
    ///
    /// A restore reads the items again from just before the oldest that was held.
    ///
    /// ```
    /// use feedrail::prelude::*;
    ///
    /// let words = InMemory::new(vec!["a", "be", "do", "I", "go"]);
    /// let mut batches = words.pipeline().batch_by_key(2, |word| word.len());
    /// let batches = batches.blocking().collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(batches, [vec!["be", "do"], vec!["a", "I"], vec!["go"]]);
    /// # Ok::<(), feedrail::Error>(())
    /// ```
    pub fn batch_by_key<K, F>(self, size: usize, key: F) -> Combined<S, ByKey<S::Item, K>>
    where
        F: Fn(&S::Item) -> K + Send + Sync + 'static,
        K: PartialEq + 'static,
    {
        const NAME: &str = "batch_by_key";
        let by_key = ByKey {
            size,
            max_wait: size.saturating_mul(BATCHES_WAITED),
            key: Arc::new(key),
        };
        self.nonzero(size, "a batch's size")
            .combine(NAME, by_key, |stage, upstream| {
                let ByKey { size, max_wait, .. } = *stage.get();
                let part = Part::new(NAME).with("size", size);
                let part = part.with("longest wait", max_wait).replaying();
                upstream.then(part).parted_if(true, NAME).uneven(NAME)
            })
    }
}

/// # After `batch_by_key`
impl<S: Stage<Item = T>, T: Send + 'static, K: PartialEq + 'static> Combined<S, ByKey<T, K>> {
    /// Gives a batch short once so many `items` have followed its first. The default is 128 times
    /// the batch's size. A longer wait fills more batches of rare keys, but restores more slowly.
    pub fn max_wait(self, items: usize) -> Self {
        self.nonzero(items, "the longest wait")
            .adjust(|stage| stage.arrange.get_mut().max_wait = items)
    }
}
