//! Statistics, the verdict on them, spans and the timeline.

mod bottleneck;
#[path = "../common/mod.rs"]
mod common;
mod figures;
mod spans;
mod timeline;
