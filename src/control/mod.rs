//! Pausing, limiting, draining and stopping a pipeline from any thread.
//!
//! `state` has the rules, as a plain state machine. `shared` puts it behind a lock, for the
//! pipeline and its controllers. `gate` lets background threads obey it without taking that lock.

mod controller;
mod drain;
mod gate;
mod group;
#[cfg(all(test, loom))]
mod models;
#[cfg(feature = "progress")]
mod progress;
mod shared;
mod state;

pub use controller::Controller;
pub(crate) use drain::DrainWaker;
pub(crate) use gate::{CloseGuard, PauseGate, Permit};
pub use group::ControllerGroup;
#[cfg(feature = "progress")]
pub use progress::ProgressBar;
pub(crate) use shared::{Control, DemandListener};
pub use state::Status;
pub(crate) use state::{Delivery, PollDecision, UNLIMITED};
