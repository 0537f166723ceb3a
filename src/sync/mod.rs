//! What threads use to share state and to wait for each other.

mod block_on;
mod locks;
mod process;
pub(crate) mod time_slice;

pub(crate) use block_on::{Idle, block_on, block_on_with};
pub(crate) use locks::{
    AtomicBool, AtomicU64, CachePadded, Condvar, Mutex, MutexGuard, Ordering, Waiters, store_waker,
    wake,
};
pub(crate) use process::{PerProcess, Process, ProcessOwned};
