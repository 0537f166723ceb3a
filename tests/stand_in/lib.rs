//! A stand-in for the CUDA driver, for tests. It is no GPU, and its timings mean nothing.
//!
//! Streams run late and can be held, and kernels run in an interpreter of PTX. Every access is
//! checked against vector clocks, so a race is found whichever way it would have gone.
//! A violation is printed, counted, and fails its device as a bad kernel would.
//!
//! `STAND_IN_INIT` makes `cuInit` fail with that code. Tests steer the rest through [`stand_in`].

#![allow(unsafe_code, non_snake_case, reason = "it is a C library")]
#![allow(
    clippy::missing_safety_doc,
    clippy::undocumented_unsafe_blocks,
    reason = "`cuda.h` has the rules"
)]

mod api;
mod exit;
mod graphs;
mod kernels;
mod memory;
mod ptx;
mod world;

use std::ffi::{CStr, c_char};

/// Reads a counter of one device, or changes a setting if `value` is not negative.
///
/// | Setting | Effect |
/// |---|---|
/// | `hold uploads`, `hold downloads`, `hold peers`, `hold launches`, `hold STREAM` | That work does not run. |
/// | `hold pinning` | `cuMemHostAlloc` does not return. |
/// | `hold exit`, on device 0 | The teardown at exit does not end. |
/// | `fault` | The device has failed with this code. |
/// | `fail record` | The `cuEventRecord` of this number from now fails, and the device carries on. |
/// | `pool free error` | `cuMemFreeAsync` returns this code, cut to 32 bits. A plain free works. |
/// | `module error`, `launch error` | `cuModuleLoadData` or `cuLaunchKernel` returns this code, and the device carries on. |
/// | `collective` | An NCCL collective is running, so a free that waits is a deadlock. |
/// | `no pools`, `no pinning`, `capacity` | The device lacks these, or has this many bytes. |
///
/// The counters include `uploads`, `uploaded bytes`, `local copies`, `modules`, `launches`, `launches of KERNEL`,
/// `captures`, `replays`, `graphs`, `device bytes`, `synchronizing calls`, `violations`, and each kind of violation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stand_in(device: usize, name: *const c_char, value: i64) -> i64 {
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let mut world = world::lock();
    if value >= 0 {
        world.devices[device].set(&name, value);
        world::CHANGED.notify_all();
    }
    world.devices[device].get(&name)
}
