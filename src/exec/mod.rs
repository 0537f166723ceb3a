//! Runs stages in the background.
//!
//! - `window` reads an upstream ahead on a thread of its own, and keeps the results in order.
//! - `workers` turn what a window has read into results, and run shards and lanes.
//! - `pool` has the threads of both.
//! - `tuning` sizes a window and its workers while they run.
//! - `memory` keeps them within the budget.
//! - `caller` runs a window in the consumer's poll, where threads are not wanted.

mod busy;
mod caller;
mod charge;
mod coop;
mod machine;
mod memory;
mod pool;
mod retry;
pub(crate) mod runtime;
mod tuning;
mod window;
mod workers;

pub(crate) use busy::BusyTimer;
pub(crate) use caller::CallerTasks;
pub(crate) use coop::Cooperation;
pub use machine::set_cores;
pub(crate) use machine::{cores, cores_for, resident_bytes, usable_memory};
pub(crate) use memory::BudgetShare;
pub(crate) use pool::is_pool_thread;
pub use retry::Retry;
pub(crate) use tuning::WorkerCount;
pub(crate) use window::{Bounds, Depth, Done, Job, Weigh, Window, Work};
pub(crate) use workers::{
    AsyncFn, AsyncMap, Attempts, Branch, BranchScheduler, CallContext, MapWorkers, Retried,
    Retrying, SharedThreads, Site, Staffing, WorkerFn, WorkerState,
};
#[cfg(feature = "parquet")]
pub(crate) use workers::{Errand, Relay};
