//! What comes out, and in which order.

mod collate;
#[path = "../common/mod.rs"]
mod common;
mod datasets;
mod loader;
mod randomness;
mod vectors;
mod workers;
