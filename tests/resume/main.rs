//! Checkpoints.

mod adaptors;
#[path = "../common/mod.rs"]
mod common;
mod files;
mod model;
mod refusals;
mod released;
mod replays;
