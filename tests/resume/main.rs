//! Checkpoints.

mod adaptors;
mod budget;
mod changes;
mod changing_runs;
mod combinators;
#[path = "../common/mod.rs"]
mod common;
mod earlier_files;
mod earlier_mixes;
mod earlier_plans;
mod earlier_records;
mod episodes;
mod files;
mod folder;
mod folder_kills;
mod joins;
mod masked;
mod model;
mod readers;
mod recipe;
mod refusals;
mod released;
mod replays;
mod stateful;
