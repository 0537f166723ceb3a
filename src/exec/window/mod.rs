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
//!
//! Generic code is compiled in the user's crate, for each pipeline. So only what moves items is
//! generic: the driver's `Reader`, the `Slots` in `Shared`, and the `Window` around its `Consumer`.

mod bounds;
mod consumer;
mod driver;
mod ledger;
#[cfg(all(test, loom))]
pub(super) mod models;
mod reader;
mod results;
mod run;
mod shared;
mod slots;
mod work;

pub(crate) use bounds::{Bounds, Depth};
pub(super) use results::Gauge;
pub(crate) use results::ResultSender;
pub(crate) use run::Window;
pub(super) use work::typed;
pub(crate) use work::{Done, Job, Weigh, Work};
