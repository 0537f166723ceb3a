//! The root of the kernels as a GPU gets them. `.ci/kernels` compiles it, and cargo does not.

#![no_std]
#![feature(abi_ptx, core_intrinsics, stdarch_nvptx)]
#![allow(dead_code, internal_features)]

#[path = "mod.rs"]
mod kernels;

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _grid_dim_x, _thread_idx_x};

use kernels::kernel::Kernel;
use kernels::{cast, gather, image, mix, targets};

macro_rules! entries {
    ($($name:ident: $kernel:ty;)*) => {$(
        #[unsafe(no_mangle)]
        extern "ptx-kernel" fn $name(kernel: $kernel) {
            // SAFETY: these only read the thread's registers.
            let [thread, block, threads, blocks] =
                unsafe { [_thread_idx_x(), _block_idx_x(), _block_dim_x(), _grid_dim_x()] };
            kernel.run_thread((block * threads + thread) as usize, (blocks * threads) as usize);
        }
    )*};
}

entries! {
    cast: cast::Cast<'_>;
    finish: image::Finish<'_>;
    gather: gather::Gather<'_>;
    mix: mix::Mix<'_>;
    soft_labels: mix::SoftLabels<'_>;
    targets: targets::Targets<'_>;
}
