//! A library that exports tensors to `consumer.py` and `on_gpu.py`, and counts the bytes that it has
//! allocated.

#![allow(unsafe_code, reason = "it is a C library")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use feedrail::half::{bf16, f16};
use feedrail::prelude::*;
use feedrail::{Dlpack, DlpackTensor, Element, MapTensors};

struct Counting(AtomicUsize);

#[global_allocator]
static ALLOCATOR: Counting = Counting(AtomicUsize::new(0));

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

/// The bytes that are allocated and not yet freed.
#[unsafe(no_mangle)]
pub extern "C" fn live_bytes() -> usize {
    ALLOCATOR.0.load(Ordering::Relaxed)
}

/// Exports a tensor of the values 0, 1, 2 and so on, and stores their address in `address`.
///
/// # Safety
///
/// `element` must be a C string, and `shape` must have `dimensions` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn counting(
    element: *const c_char,
    shape: *const usize,
    dimensions: usize,
    address: &mut usize,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    let element = unsafe { CStr::from_ptr(element) }.to_str().unwrap();
    // SAFETY: the caller's promise.
    let shape = unsafe { std::slice::from_raw_parts(shape, dimensions) };
    macro_rules! among {
        ($($type:ident)*) => {
            match element {
                $(stringify!($type) => export(shape, address, |n| n as $type),)*
                "f16" => export(shape, address, |n| f16::from_f32(n as f32)),
                "bf16" => export(shape, address, |n| bf16::from_f32(n as f32)),
                _ => std::ptr::null_mut(),
            }
        };
    }
    among!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64)
}

fn export<T: Element>(shape: &[usize], address: &mut usize, value: fn(i128) -> T) -> *mut c_void {
    let values = (0..shape.iter().product::<usize>() as i128).map(value);
    let tensor = Tensor::from_vec(values.collect(), shape).unwrap();
    *address = tensor.as_ptr().addr();
    let tensor = tensor.map_tensors(&Dlpack).unwrap();
    // SAFETY: no stream is named.
    unsafe { tensor.export(None) }.unwrap().as_ptr()
}

/// Batches that wait on a GPU.
#[allow(missing_debug_implementations, reason = "only Python holds it")]
pub struct Uploads(Box<dyn Iterator<Item = feedrail::Result<DlpackTensor>>>);

/// Starts a pipeline on a GPU. Each batch has `len` values, which are all the number of its step.
#[unsafe(no_mangle)]
pub extern "C" fn start_uploads(ordinal: usize, len: usize) -> Box<Uploads> {
    let rows = (0i32..).pipeline().par_map(move |step| vec![step; len]);
    let device = Device::cuda(ordinal).unwrap();
    let batches = rows.batch(1).collate().to_device(&device);
    Box::new(Uploads(Box::new(batches.map_tensors(Dlpack).into_iter())))
}

/// Exports the next batch.
///
/// # Safety
///
/// As for [`DlpackTensor::export`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn next_upload(uploads: &mut Uploads, stream: isize) -> *mut c_void {
    let batch = uploads.0.next().unwrap().unwrap();
    // SAFETY: the caller's promise.
    unsafe { batch.export(Some(stream)) }.unwrap().as_ptr()
}

/// Drops the pipeline.
#[unsafe(no_mangle)]
pub extern "C" fn end_uploads(_: Box<Uploads>) {}
