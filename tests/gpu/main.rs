//! The real cudarc path, on the stand-in driver. No test here touches a GPU.

#![cfg(target_os = "linux")]

mod captures;
#[path = "../programs/cargo.rs"]
#[allow(dead_code, reason = "only the examples are needed")]
mod cargo;
#[path = "../common/mod.rs"]
mod common;
#[path = "../../examples/gpu_check/contract.rs"]
mod contract;
#[cfg(feature = "dlpack")]
mod dlpack;
mod driver;
mod exit;
mod faults;
mod fences;
#[cfg(feature = "vision")]
#[path = "../../examples/gpu_check/finishing.rs"]
mod finishing;
#[cfg(feature = "vision")]
mod finishing_stages;
mod frees;
mod graphs;
mod hardware;
mod interpreter;
#[path = "../../examples/common/kernels.rs"]
mod kernels;
mod memory;
mod pinned;
mod planted;
mod programs;
#[cfg(feature = "vision")]
mod resident;
mod staging;
mod steady;
