//! Bad samples, bad settings, panics and stalls.

#[path = "../common/mod.rs"]
mod common;
mod panics;
mod policies;
mod retries;
mod settings;
mod sources;
mod stalls;
mod warnings;
