//! Checkpoints.

mod adaptors;
mod changes;
#[cfg(feature = "formats")]
mod changing_runs;
#[path = "../common/mod.rs"]
mod common;
mod earlier_mixes;
mod earlier_plans;
mod files;
mod joins;
mod model;
mod recipe;
mod refusals;
mod released;
mod replays;
mod stateful;
