//! The work that finishes a batch on a device, as plain Rust that needs only `core`.
//!
//! The host compiles this folder as a part of the crate, and runs it for the host `Device`. The
//! stages that do the same work on the CPU take their arithmetic from here too. `.ci/kernels`
//! compiles it again, from `device.rs` to `kernels.ptx`, which a GPU's driver loads.
//!
//! A GPU rounds each sum and product as the host does, and fuses none. So the results are the same
//! to the bit, as long as nothing here calls the platform's mathematics.

#![cfg_attr(
    not(all(feature = "cuda", feature = "vision")),
    allow(dead_code, reason = "only images or a GPU need some of it")
)]

pub(crate) mod cast;
pub(crate) mod gather;
pub(crate) mod image;
pub(crate) mod kernel;
pub(crate) mod memory;
pub(crate) mod mix;
pub(crate) mod number;
pub(crate) mod random;
pub(crate) mod targets;
