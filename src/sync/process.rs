//! Keeps a forked child from waiting for threads that only its parent has.

#![allow(
    unsafe_code,
    reason = "hearing of a fork takes a call to the C library"
)]

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// One of the processes that forks make of a program. Unlike a process id, it costs no system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process(usize);

impl Process {
    pub(crate) fn current() -> Self {
        #[cfg(target_os = "linux")]
        {
            extern "C" fn count_fork() {
                FORKS.fetch_add(1, Relaxed);
            }
            static HANDLER: std::sync::Once = std::sync::Once::new();
            HANDLER.call_once(|| {
                // SAFETY: the handler only adds to an atomic, which is allowed straight after a fork.
                unsafe { nix::libc::pthread_atfork(None, None, Some(count_fork)) };
            });
        }
        Self(FORKS.load(Relaxed))
    }

    /// Whether the caller is in a child of this process.
    #[inline]
    pub(crate) fn is_parent(self) -> bool {
        self.0 != FORKS.load(Relaxed)
    }
}

/// A value that only the process that made it drops. In a child, the drop could wait for a lock
/// that is held by a thread that is gone.
pub(crate) struct ProcessOwned<T> {
    value: ManuallyDrop<T>,
    owner: Process,
    /// Only `new` names the value's drop, so it is not compiled for a `T` that is never made.
    drop: unsafe fn(&mut ManuallyDrop<T>),
}

impl<T> ProcessOwned<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            value: ManuallyDrop::new(value),
            owner: Process::current(),
            drop: ManuallyDrop::drop,
        }
    }
}

impl<T> Deref for ProcessOwned<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for ProcessOwned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for ProcessOwned<T> {
    fn drop(&mut self) {
        if !self.owner.is_parent() {
            // SAFETY: nothing uses the value after this.
            unsafe { (self.drop)(&mut self.value) };
        }
    }
}

/// A static that each process makes for itself. A child never touches or drops its parent's value,
/// whose locks may be held by threads that are gone.
pub(crate) struct PerProcess<T>(OnceLock<(Process, T, Box<Self>)>);

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(crate) fn get_or_init(&self, make: impl Fn() -> T) -> &T {
        let (ours, mut entry) = (Process::current(), self);
        loop {
            match entry
                .0
                .get_or_init(|| (ours, make(), Box::new(Self::new())))
            {
                (owner, value, _) if *owner == ours => return value,
                (_, _, next) => entry = next,
            }
        }
    }
}
