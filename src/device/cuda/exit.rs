//! Keeps driver calls apart from the end of the process.
//!
//! The driver tears itself down in exit handlers, while other threads are still running, and a call
//! at that time can crash or hang. Handlers run last first, so ours runs before the driver's. It
//! refuses new calls, and waits for those that have begun.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUresult;

/// How long the exit waits for a call. One may never return, as when it waits for a hung kernel.
const PATIENCE: Duration = Duration::from_secs(10);

const EXITING: usize = 1 << (usize::BITS - 1);

/// The number of permits, and the `EXITING` bit. They share an atomic so that no call can begin
/// between the setting of the bit and the check that none is under way.
static STATE: AtomicUsize = AtomicUsize::new(0);

/// The process that the permits belong to. A forked child inherits the count, but not the threads.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// Holds back the exit of the process. Every call to the driver must be made under one.
pub(super) struct Permit(());

impl Permit {
    /// Once the process is exiting, this fails with the code of a driver that has shut down.
    pub(super) fn new() -> Result<Self, CUresult> {
        let add_one = |state| (state & EXITING == 0).then_some(state + 1);
        match STATE.fetch_update(Ordering::Acquire, Ordering::Acquire, add_one) {
            Ok(_) => Ok(Self(())),
            Err(_) => Err(CUresult::CUDA_ERROR_DEINITIALIZED),
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        STATE.fetch_sub(1, Ordering::Release);
    }
}

/// Puts our exit handler ahead of all that exist. Call it after anything that may have made the
/// driver add one.
pub(super) fn register_handler() {
    PROCESS.store(std::process::id(), Ordering::Relaxed);
    register();
}

/// Refuses new calls, and returns whether those under way ended in time.
fn stop_calls() -> bool {
    STATE.fetch_or(EXITING, Ordering::AcqRel);
    if PROCESS.load(Ordering::Relaxed) != std::process::id() {
        return true;
    }
    // This polls because parking needs the thread's locals, which are gone by now.
    let began = Instant::now();
    while STATE.load(Ordering::Acquire) != EXITING {
        if began.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    true
}

/// glibc tells a handler the exit status. So if a call is stuck, the process can end with that
/// status, and without the driver's teardown.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn register() {
    use std::ffi::c_void;
    use std::ptr::null_mut;

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        fn fflush(file: *mut c_void) -> c_int;
        safe fn _exit(status: c_int) -> !;
    }
    extern "C" fn handler(status: c_int, _: *mut c_void) {
        if !stop_calls() {
            // SAFETY: a null pointer stands for every open file.
            unsafe { fflush(null_mut()) };
            _exit(status);
        }
    }
    // SAFETY: the handler ignores its argument, and does not unwind.
    unsafe { on_exit(handler, null_mut()) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn register() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn handler() {
        stop_calls();
    }
    atexit(handler);
}
