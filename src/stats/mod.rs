//! Where a pipeline's time goes.
//!
//! Each stage has a [`Meter`], and the meters form a tree with the trainer at its root. Each open
//! run has a [`Probe`], which times its polls, and a run with workers also has a [`BusyTime`]. On
//! request, `summary` takes a `snapshot` of the tree and turns it into [`Stats`], and `verdict`
//! names the bottleneck. A [`Timeline`] records the same work slice by slice.

mod activity;
mod busy;
mod clock;
mod coarse_clock;
mod counters;
mod lock;
mod meter;
mod probe;
mod recorder;
mod report;
mod role;
mod snapshot;
mod summary;
mod table;
mod timeline;
mod verdict;

pub(crate) use activity::Activity;
pub(crate) use busy::BusyTime;
pub(crate) use meter::Meter;
pub(crate) use probe::{Probe, Queue};
pub use report::{StageStats, Stats};
pub(crate) use role::Role;
pub use timeline::Timeline;
