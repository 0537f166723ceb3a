//! What comes out, and in which order.

mod collate;
#[path = "../common/mod.rs"]
mod common;
mod datasets;
mod fetching;
mod frameworks;
mod loader;
mod randomness;
mod samples;
mod vectors;
mod workers;
mod wrappers;
