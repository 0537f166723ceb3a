//! The driver's teardown at exit. A call that overlaps it or follows it ends the process with 70,
//! where a real driver might crash or hang.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::world::{lock, wait_out};

/// Long enough for a thread that polls to call in the middle of it.
const TEARDOWN: Duration = Duration::from_millis(2);

static CALLS: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> i32;
    safe fn _exit(status: i32) -> !;
}

fn crash(call: &str) -> ! {
    eprintln!("stand-in driver: {call} raced with the exit of the process");
    _exit(70)
}

/// A call that is under way.
pub struct Call(());

impl Call {
    pub fn begin(name: &str) -> Self {
        CALLS.fetch_add(1, SeqCst);
        if IS_EXITING.load(SeqCst) {
            crash(name);
        }
        Self(())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, SeqCst);
    }
}

pub fn register_teardown() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| _ = atexit(tear_down));
}

extern "C" fn tear_down() {
    IS_EXITING.store(true, SeqCst);
    if CALLS.load(SeqCst) > 0 {
        crash("an unfinished call");
    }
    lock().devices[0].add("teardowns", 1);
    drop(wait_out(0, "hold exit"));
    std::thread::sleep(TEARDOWN);
}
