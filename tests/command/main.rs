//! The `feedrail` command, run as a user runs it.

#[path = "../programs/cargo.rs"]
#[allow(dead_code, reason = "no example is run")]
mod cargo;
mod check;
mod checkpoint;
#[path = "../common/mod.rs"]
mod common;
mod corpus;
mod habits;
mod info;
mod inspect;
mod run;
#[path = "../formats/samples.rs"]
mod samples;
#[path = "../formats/server.rs"]
mod server;
mod stats;
mod tokenize;
