//! Every reader, on generated files. The tests that need more are ignored, and say what.

mod array_damage;
mod arrays;
mod arrow;
mod blocks;
mod cache;
#[path = "../programs/cargo.rs"]
#[allow(dead_code, reason = "only the examples are needed")]
mod cargo;
mod changes;
mod columns;
#[path = "../common/mod.rs"]
mod common;
mod corpus;
mod custom;
mod damage;
mod datasets;
mod doubts;
mod fields;
mod files;
mod folders;
mod hub;
mod hub_server;
mod json;
mod json_python;
mod kinds;
mod limits;
mod mapped;
mod megatron;
mod named_arrays;
mod outages;
mod pages;
mod parquet;
mod proxy;
mod replaced;
mod requests;
mod s3;
mod s3_urls;
mod samples;
mod schemas;
mod secrets;
mod server;
mod shards;
mod split_windows;
mod tables;
mod tensors;
mod text;
mod token_files;
mod token_writer;
mod web;
mod webdataset;
