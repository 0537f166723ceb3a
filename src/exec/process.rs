//! Keeps a forked child from waiting for threads that only its parent has.

#![allow(
    unsafe_code,
    reason = "hearing of a fork takes a call to the C library"
)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// A number that changes in the child at each fork. Unlike the process id, it costs no system call.
pub(crate) fn generation() -> usize {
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
    FORKS.load(Relaxed)
}

/// A static that each process makes for itself. A child never touches or drops its parent's value,
/// whose locks may be held by threads that are gone.
pub(super) struct PerProcess<T>(OnceLock<(usize, T, Box<Self>)>);

impl<T> PerProcess<T> {
    pub(super) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(super) fn get_or_init(&self, make: impl Fn() -> T) -> &T {
        let (ours, mut entry) = (generation(), self);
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
