//! The examples' kernels. `.ci/kernels` compiles this crate to `kernels.ptx`.

#![no_std]
#![feature(abi_ptx, asm_experimental_arch, stdarch_nvptx)]

use core::arch::{asm, nvptx};

/// This thread's number in the launch.
fn thread() -> usize {
    // SAFETY: they only read registers.
    unsafe {
        nvptx::_block_idx_x() as usize * nvptx::_block_dim_x() as usize
            + nvptx::_thread_idx_x() as usize
    }
}

fn nanoseconds() -> u64 {
    let now;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov.u64 {}, %globaltimer;", out(reg64) now, options(nomem, nostack)) };
    now
}

/// The gradient of half the summed squared error of a linear model. One thread a column.
///
/// # Safety
///
/// `x` has `rows` by `columns` values, `y` has one a row, and the others have one a column.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn gradient(
    x: *const f32,
    y: *const f32,
    weights: *const f32,
    out: *mut f32,
    rows: usize,
    columns: usize,
) {
    let column = thread();
    if column >= columns {
        return;
    }
    // SAFETY: every index is within the lengths above.
    unsafe {
        let terms = (0..rows).map(|row| {
            let x = x.add(row * columns);
            let guess: f32 = (0..columns).map(|k| *x.add(k) * *weights.add(k)).sum();
            (guess - *y.add(row)) * *x.add(column)
        });
        *out.add(column) = terms.sum();
    }
}

/// Adds `factor` times `part` to `sum`. One thread a value.
///
/// # Safety
///
/// Both have `len` values.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn add(sum: *mut f32, factor: f32, part: *const f32, len: usize) {
    let index = thread();
    if index < len {
        // SAFETY: the index was checked.
        unsafe { *sum.add(index) += factor * *part.add(index) };
    }
}

/// Keeps the stream busy, and stores its start and end in a row of `stamps`.
///
/// # Safety
///
/// That row exists.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn spin(stamps: *mut [u64; 2], row: usize, nanos: u64) {
    let start = nanoseconds();
    let mut now = start;
    while now - start < nanos {
        now = nanoseconds();
    }
    // SAFETY: the caller has checked the row.
    unsafe { *stamps.add(row) = [start, now] };
}

/// Fails the device for good.
#[unsafe(no_mangle)]
pub extern "ptx-kernel" fn fail() {
    panic!()
}
