//! The controller, and the life of a pipeline.

#[path = "../common/mod.rs"]
mod common;
mod demand;
mod epochs;
mod lifecycle;
mod pause;
mod sink;
mod spawn;
mod table;
mod yielding;
