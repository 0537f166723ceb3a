//! Tells the sources that the pipeline is being drained.

use std::sync::{Arc, Weak};
use std::task::Waker;

use futures::task::AtomicWaker;

use crate::sync::{AtomicBool, Mutex, Ordering};

#[derive(Debug, Default)]
pub(crate) struct DrainSignal {
    is_set: AtomicBool,
    /// The sources that have had to wait for their data at some time.
    sources: Mutex<Vec<Weak<AtomicWaker>>>,
}

impl DrainSignal {
    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.is_set.load(Ordering::Acquire)
    }

    /// Called under the controller's lock. Follow it with `wake_sources` once that is released.
    pub(super) fn set(&self, is_set: bool) {
        self.is_set.store(is_set, Ordering::Release);
    }

    pub(super) fn wake_sources(&self) {
        let sources = Vec::from_iter(self.sources.lock().iter().filter_map(Weak::upgrade));
        sources.iter().for_each(|source| source.wake());
    }
}

/// Has a drain wake one source whose data may never come.
#[derive(Debug, Default)]
pub(crate) struct DrainWaker(Option<Arc<AtomicWaker>>);

impl DrainWaker {
    pub(crate) fn register(&mut self, signal: &DrainSignal, waker: &Waker) {
        let enrol = || {
            let (slot, mut sources) = (Arc::default(), signal.sources.lock());
            // Clearing out only when the list would grow keeps a million lanes from taking
            // quadratic time.
            if sources.len() == sources.capacity() {
                sources.retain(|source| source.strong_count() > 0);
            }
            sources.push(Arc::downgrade(&slot));
            slot
        };
        self.0.get_or_insert_with(enrol).register(waker);
        if signal.is_set() {
            waker.wake_by_ref();
        }
    }
}
