//! Reads records a window at a time, which is how they are shuffled, split and shared.
//!
//! ```text
//! layouts   what all lanes and ranks agree on: `counted` records, or `cuts` by bytes
//!    |
//! pass      this lane's blocks, divided into windows by `rounds`; `runs` does that for a rank
//!    |
//! load      one window's blocks, each read by a `task`, with their records put in order
//!    |
//! feed      window after window, one ahead
//!    |
//! records   decodes a window's records on every core, and notes the `progress`
//! ```
//!
//! With `keep_groups`, `bounds` finds the groups, and `groups` takes the place of `pass`.
//!
//! Every number that shapes a window is part of the order, and so follows from the data and the
//! settings alone.

mod bounds;
mod census;
mod counted;
mod counting;
mod cuts;
mod excerpt;
mod feed;
mod groups;
mod layouts;
mod load;
mod members;
mod pass;
mod progress;
mod random;
mod records;
mod rounds;
mod runs;
mod sizes;
mod spans;
mod store;
mod task;

pub(in crate::formats) use feed::{Delivery, Feed};
pub(in crate::formats) use load::Window;
pub(in crate::formats) use progress::Progress;
pub(super) use random::{Scattered, draw};
pub(super) use records::RecordsRun;
pub(in crate::formats) use task::{Pick, misplaced_cut};
