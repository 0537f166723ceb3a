//! The source under every data set: a plan's indices.

mod data;
mod earlier;
mod equal_steps;
mod lane;
mod plan;
mod position;
mod run;
mod stage;

pub(crate) use data::{Before, Data};
pub(crate) use plan::Indices;
