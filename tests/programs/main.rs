//! Whole programs: the examples, code that must or must not compile, and the crate's own layout.

mod cargo;
#[path = "../common/mod.rs"]
mod common;
mod compile;
mod dlpack;
mod finetune;
mod layout;
mod manual;
mod pretrain;
mod small;
mod train;
