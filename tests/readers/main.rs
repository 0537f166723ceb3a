//! The order in which readers of files give their records: shuffles, lanes, ranks and splits.

#[path = "../common/mod.rs"]
mod common;
mod costs;
mod cuts;
mod data;
mod groups;
#[cfg(feature = "vision")]
mod images;
mod lanes;
mod neighbours;
mod ranks;
#[path = "../formats/samples.rs"]
mod samples;
mod shuffles;
mod upgrades;
