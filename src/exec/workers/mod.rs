//! The ways in which work leaves the thread that asked for it.
//!
//! [`MapWorkers`] run a closure on a window's items, and [`AsyncMap`] runs a future for each. The
//! [`BranchScheduler`] runs shards and lanes, which have no common upstream. The `Crew` behind
//! `MapWorkers`, and the `BranchScheduler`, borrow their threads from the `pool`, and count them with `running`.

mod async_map;
mod branch;
mod branches;
mod crew;
#[cfg(feature = "parquet")]
mod errand;
mod executor;
mod finisher;
mod function;
mod job_queue;
mod jobs;
mod map;
#[cfg(all(test, loom))]
mod models;
#[cfg(any(feature = "parquet", all(test, loom)))]
mod relay;
mod retrying;
mod running;

pub(crate) use async_map::{AsyncFn, AsyncMap, Retried};
pub(crate) use branch::Branch;
pub(crate) use branches::BranchScheduler;
pub(crate) use crew::Staffing;
#[cfg(feature = "parquet")]
pub(crate) use errand::Errand;
pub(crate) use executor::SharedThreads;
pub(crate) use function::{CallContext, WorkerFn, WorkerState};
pub(crate) use map::MapWorkers;
#[cfg(feature = "parquet")]
pub(crate) use relay::Relay;
pub(crate) use retrying::{Attempts, Retrying, Site};
