//! Sizes a window and its workers while they run.
//!
//! The [`Tuner`] measures each lap, which is one window's worth of items, and `decision` says what
//! to change. `sleep` tells workers that compute from those that wait.

mod decision;
mod sleep;
mod tuner;
mod worker_count;

pub(super) use decision::Shortage;
pub(super) use tuner::Tuner;
pub(crate) use worker_count::WorkerCount;
