//! Survives the SIGBUS of a read from a mapped file that has shrunk, or whose disk has failed.
//!
//! No check can rule that out, as the file may shrink just after it. So a thread says which mapping
//! it reads. If it faults there, the handler marks the mapping as lost and puts zeros in its place,
//! and the read goes on. Any other SIGBUS goes to the handler that was there before.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst, compiler_fence};

use memmap2::Mmap;

/// A mapping whose bytes turn to zeros if they cannot be read.
pub(super) struct Guarded {
    map: Mmap,
    is_lost: AtomicBool,
}

thread_local! {
    static READING: Cell<*const Guarded> = const { Cell::new(std::ptr::null()) };
}

impl Guarded {
    /// Returns `None` if the file system cannot map, or the signal cannot be handled.
    pub(super) fn map(file: &std::fs::File, len: usize) -> Option<Self> {
        if !is_handled() {
            return None;
        }
        // SAFETY: the bytes may change under a reader. Readers only copy or parse them with checks
        // of bounds, and `Mapping` discards whatever was read from a file that has changed.
        let map = unsafe { memmap2::MmapOptions::new().len(len).map(file) }.ok()?;
        let is_lost = AtomicBool::new(false);
        Some(Self { map, is_lost })
    }

    /// The bytes. Read them only within [`guarding`](Self::guarding).
    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub(super) fn is_lost(&self) -> bool {
        self.is_lost.load(SeqCst)
    }

    #[inline]
    pub(super) fn guarding<T>(&self, read: impl FnOnce() -> T) -> T {
        struct Restore(*const Guarded);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                compiler_fence(SeqCst);
                READING.set(self.0);
            }
        }
        let _restore = Restore(READING.replace(self));
        compiler_fence(SeqCst);
        read()
    }
}

#[cfg(not(target_os = "linux"))]
fn is_handled() -> bool {
    false
}

#[cfg(target_os = "linux")]
use handler::is_handled;

#[cfg(target_os = "linux")]
mod handler {
    use std::ffi::{c_int, c_void};
    use std::sync::OnceLock;

    use nix::libc::{self, SIGBUS, sigaction, siginfo_t};

    use super::{READING, SeqCst};

    type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

    static BEFORE: OnceLock<Option<sigaction>> = OnceLock::new();

    /// Installs the handler the first time.
    pub(super) fn is_handled() -> bool {
        let install = || {
            // SAFETY: zeros are a valid `sigaction`, and both pointers are to locals.
            unsafe {
                let [mut ours, mut before]: [sigaction; 2] = std::mem::zeroed();
                ours.sa_sigaction = handle as Handler as usize;
                ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
                (sigaction(SIGBUS, &ours, &mut before) == 0).then_some(before)
            }
        };
        BEFORE.get_or_init(install).is_some()
    }

    extern "C" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: the kernel passes a valid `info`, and `guarding` borrows what `READING` points to.
        let (is_fault, address, reading) = unsafe {
            (
                (*info).si_code > 0,
                (*info).si_addr(),
                READING.get().as_ref(),
            )
        };
        if let Some(ours) = reading.filter(|_| is_fault)
            && ours
                .map
                .as_ptr_range()
                .contains(&address.cast_const().cast())
        {
            ours.is_lost.store(true, SeqCst);
            let (start, len) = (ours.map.as_ptr().cast_mut().cast(), ours.map.len());
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: this replaces exactly the pages of a mapping that is ours, and is only read.
            if unsafe { libc::mmap(start, len, libc::PROT_READ, flags, -1, 0) } == start {
                return;
            }
        }
        let before = BEFORE.get().copied().flatten();
        let flags = before.map_or(0, |before| before.sa_flags);
        // SAFETY: the earlier handler is called with the signature that its flags state.
        unsafe {
            match before.map_or(libc::SIG_DFL, |before| before.sa_sigaction) {
                libc::SIG_IGN if !is_fault => {}
                libc::SIG_DFL | libc::SIG_IGN => {
                    libc::signal(signal, libc::SIG_DFL);
                    libc::raise(signal);
                }
                earlier if flags & libc::SA_SIGINFO != 0 => {
                    std::mem::transmute::<usize, Handler>(earlier)(signal, info, context);
                }
                earlier => std::mem::transmute::<usize, extern "C" fn(c_int)>(earlier)(signal),
            }
        }
    }
}
