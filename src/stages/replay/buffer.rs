//! The contents of a replay stage, which the program holds too, in order to save them.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::sync::{Mutex, MutexGuard};

/// The newest items of a feed, which [`replay`](crate::Pipeline::replay) draws from.
///
/// Its clones share the items. Save it with serde at any time, in any format: the stage waits
/// meanwhile. A pipeline over the buffer that is read back, with the same seed and the rest of the
/// feed, makes the draws that the first would have made next. Those that a later `batch` or
/// `prefetch` held are not made again, and the feed's items that were not yet inserted are not
/// saved. After a [drain](crate::Controller::drain), there are none of either.
///
/// ```
/// use feedrail::ReplayBuffer;
/// use feedrail::prelude::*;
///
/// let buffer = ReplayBuffer::new(3);
/// (0..5).pipeline().replay(&buffer).blocking().for_each(drop);
/// let saved = serde_json::to_string(&buffer)?;
///
/// let buffer: ReplayBuffer<u32> = serde_json::from_str(&saved)?;
/// assert_eq!(buffer.to_vec(), [2, 3, 4]);
/// # Ok::<(), feedrail::BoxError>(())
/// ```
pub struct ReplayBuffer<T>(Arc<Mutex<Contents<T>>>);

#[derive(Serialize, Deserialize)]
pub(super) struct Contents<T> {
    #[serde(rename = "capacity")]
    pub(super) capacity: usize,
    /// How many items have been drawn, which keys the next draw.
    #[serde(rename = "drawn")]
    pub(super) drawn: u64,
    /// At a ratio of `s` samples to `i` inserts, an insert adds `s` to this, and a draw takes `i`.
    #[serde(rename = "credit")]
    pub(super) credit: u64,
    /// That `i`, so that the credit keeps its worth under another ratio.
    #[serde(rename = "price")]
    pub(super) price: u64,
    /// The oldest is first.
    #[serde(rename = "items")]
    pub(super) items: VecDeque<T>,
}

impl<T> ReplayBuffer<T> {
    /// Creates an empty buffer, which keeps the newest `capacity` items.
    pub fn new(capacity: usize) -> Self {
        Self::holding(Contents {
            capacity,
            drawn: 0,
            credit: 0,
            price: 1,
            items: VecDeque::new(),
        })
    }

    /// How many items it holds.
    pub fn len(&self) -> usize {
        self.lock().items.len()
    }

    /// Whether it holds no item.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A copy of the items, oldest first.
    pub fn to_vec(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.lock().items.iter().cloned().collect()
    }

    fn holding(contents: Contents<T>) -> Self {
        Self(Arc::new(Mutex::new(contents)))
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, Contents<T>> {
        self.0.lock()
    }
}

impl<T> Clone for ReplayBuffer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Serialize> Serialize for ReplayBuffer<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.lock().serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ReplayBuffer<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let contents = Contents::deserialize(deserializer)?;
        let (len, capacity) = (contents.items.len(), contents.capacity);
        if len > capacity {
            return Err(D::Error::custom(format!(
                "the replay buffer is damaged: it holds {len} items, but has room for {capacity}"
            )));
        }
        Ok(Self::holding(contents))
    }
}

impl<T> fmt::Debug for ReplayBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let contents = self.lock();
        f.debug_struct("ReplayBuffer")
            .field("len", &contents.items.len())
            .field("capacity", &contents.capacity)
            .finish_non_exhaustive()
    }
}
