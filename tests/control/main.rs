//! The controller, and the life of a pipeline.

mod channels;
#[path = "../common/mod.rs"]
mod common;
mod demand;
mod drains;
mod epochs;
mod lifecycle;
mod pause;
mod replay;
mod sink;
mod spawn;
mod table;
mod threadless;
mod waiting;
mod yielding;
