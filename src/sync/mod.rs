//! What threads use to share state and to wait for each other.

mod block_on;
mod locks;
mod process;
pub(crate) mod time_slice;

pub(crate) use block_on::{Idle, block_on, block_on_with};
#[cfg(any(feature = "parquet", all(test, loom)))]
pub(crate) use locks::Condvar;
pub(crate) use locks::{
    AtomicBool, AtomicU64, Bell, CachePadded, Mutex, MutexGuard, Ordering, Waiters, store_waker,
    wake,
};
pub(crate) use process::{PerProcess, Process, ProcessOwned};
