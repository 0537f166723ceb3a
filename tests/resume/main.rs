//! Checkpoints.

mod adaptors;
#[path = "../common/mod.rs"]
mod common;
mod files;
mod joins;
mod model;
mod recipe;
mod refusals;
mod released;
mod replays;
mod stateful;
