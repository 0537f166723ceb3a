#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod builder;
mod epochs;
mod loader;
mod number;
mod tensor;

pub use builder::LoaderBuilder;
pub use epochs::data_loader;
pub use tensor::{AnyTensor, Burn};
