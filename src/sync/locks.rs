//! Locks, atomics and wakers. Under `--cfg loom` they are loom's, so that the models check them.

use std::ops::Deref;
use std::sync::PoisonError;
use std::task::Waker;
use std::time::Duration;

#[cfg(all(test, loom))]
use loom::sync as imp;
#[cfg(not(all(test, loom)))]
use std::sync as imp;

pub(crate) use imp::atomic::{AtomicBool, AtomicU64, Ordering};
pub(crate) use imp::{Condvar, MutexGuard};

/// A mutex that ignores poisoning. That is safe because no user code runs in the middle of an
/// update made under it.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T: ?Sized>(imp::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }
}

impl<T: ?Sized> Mutex<T> {
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A condition variable for a lock whose value has no size, which `Condvar` cannot take.
#[derive(Default)]
pub(crate) struct Bell(Mutex<()>, Condvar);

impl Bell {
    /// Releases `guard`, and waits for at most `time`. No ring after the release is missed.
    pub(crate) fn wait<T: ?Sized>(&self, guard: MutexGuard<'_, T>, time: Duration) {
        let listening = self.0.lock();
        drop(guard);
        drop(self.1.wait_timeout(listening, time));
    }

    /// Wakes one thread that waits.
    pub(crate) fn ring(&self) {
        drop(self.0.lock());
        self.1.notify_one();
    }
}

/// Keeps a value on cache lines of its own, apart from what other threads read for each item.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct CachePadded<T: ?Sized>(pub(crate) T);

impl<T: ?Sized> Deref for CachePadded<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// The tasks that wait for one condition. A task must register before it checks the condition, or
/// it may miss a wake-up.
#[derive(Debug, Default)]
pub(crate) struct Waiters(Mutex<Vec<Waker>>);

impl Waiters {
    pub(crate) fn register(&self, waker: &Waker) {
        let mut wakers = self.0.lock();
        if !wakers.iter().any(|known| known.will_wake(waker)) {
            wakers.push(waker.clone());
        }
    }

    /// Forgets `waker`, for a wait that was given up. It is woken, in case its task has another
    /// wait, which then registers it again.
    pub(crate) fn release(&self, waker: &Waker) {
        let mut wakers = self.0.lock();
        let known = wakers.iter().position(|known| known.will_wake(waker));
        let released = known.map(|index| wakers.swap_remove(index));
        drop(wakers);
        wake(released);
    }

    pub(crate) fn wake_all(&self) {
        let wakers = std::mem::take(&mut *self.0.lock());
        wakers.into_iter().for_each(Waker::wake);
    }
}

/// Stores `waker`, unless the one in `slot` already wakes the same task.
#[inline]
pub(crate) fn store_waker(slot: &mut Option<Waker>, waker: &Waker) {
    if !slot.as_ref().is_some_and(|known| known.will_wake(waker)) {
        *slot = Some(waker.clone());
    }
}

/// Wakes a task whose waker was taken out from under a lock.
#[inline]
pub(crate) fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        waker.wake();
    }
}
