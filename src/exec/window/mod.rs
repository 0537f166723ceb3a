//! Reads an upstream ahead of its consumer, within a bound and in order.
//!
//! `prefetch`, `par_map`, `map_async` and `to_device` are each a window with their own [`Work`].
//!
//! ```text
//! upstream -> Driver -> Work -> ResultSender -> Shared -> Window -> downstream
//!             (own thread)      (any thread)              (consumer's thread)
//! ```
//!
//! The `Driver` polls the upstream. It numbers each event with a ticket, and notes the upstream's
//! position just after it. The stage's `Work` turns items into results, at once or later on
//! another thread. `Shared` puts the results back in ticket order. The [`Window`] hands them on,
//! and takes over each one's position as it does, so a checkpoint never covers an item that was
//! only read ahead. An event takes up one slot of the window's depth from when it is read until it
//! is handed on.

mod bounds;
mod consumer;
mod driver;
#[cfg(all(test, loom))]
pub(super) mod models;
mod results;
mod shared;
mod work;

pub(crate) use bounds::{Bounds, Depth};
pub(crate) use consumer::Window;
pub(crate) use results::ResultSender;
pub(crate) use work::{Done, Job, Weigh, Work};
