//! Statistics, the verdict on them, spans and the timeline.

mod bottleneck;
#[path = "../common/mod.rs"]
mod common;
mod figures;
#[cfg(all(feature = "progress", target_os = "linux"))]
mod progress;
mod spans;
mod timeline;
