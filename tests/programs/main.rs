//! Whole programs: the examples, and code that must or must not compile.

mod cargo;
#[path = "../common/mod.rs"]
mod common;
mod compile;
mod pretrain;
mod small;
mod train;
