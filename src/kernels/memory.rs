//! The memory that a kernel reads and writes.
//!
//! A kernel sees slices, so every access is checked. One that is out of bounds panics on the host,
//! and traps on a GPU.

#![allow(unsafe_code, reason = "a kernel is given addresses")]

use core::cell::Cell;
use core::marker::PhantomData;

/// A type of which every pattern of bits is a value.
///
/// # Safety
///
/// That must be true, and the type must have no padding.
pub(crate) unsafe trait Bits: Copy {}

macro_rules! bits {
    ($($number:ty)*) => {$(
        // SAFETY: it is a primitive number.
        unsafe impl Bits for $number {}
    )*};
}

bits!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);

// SAFETY: an array adds no padding.
unsafe impl<T: Bits, const N: usize> Bits for [T; N] {}

/// Bytes that a kernel reads. The default has none.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Input<'a> {
    address: usize,
    bytes: usize,
    memory: PhantomData<&'a [u8]>,
}

impl<'a> Input<'a> {
    /// # Safety
    ///
    /// The bytes must be readable where the kernel runs, and stay unchanged until it has ended.
    pub(crate) unsafe fn new(address: usize, bytes: usize) -> Self {
        Self {
            address,
            bytes,
            memory: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn values<T: Bits>(self) -> &'a [T] {
        // SAFETY: `new` was promised that the bytes are readable, and any of them make a `T`.
        unsafe { self.slice() }
    }

    #[inline(always)]
    unsafe fn slice<T>(self) -> &'a [T] {
        if self.bytes == 0 {
            return &[];
        }
        let start = core::ptr::with_exposed_provenance::<T>(self.address);
        assert!(start.is_aligned());
        // SAFETY: it is aligned, and the caller vouches for the rest.
        unsafe { core::slice::from_raw_parts(start, self.bytes / size_of::<T>()) }
    }
}

/// Bytes that a kernel writes. No two of its cells may write the same value.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Output<'a>(Input<'a>, PhantomData<&'a Cell<u8>>);

impl<'a> Output<'a> {
    /// # Safety
    ///
    /// The bytes must be writable where the kernel runs, and its own until it has ended.
    pub(crate) unsafe fn new(address: usize, bytes: usize) -> Self {
        // SAFETY: only `cells` reaches the bytes.
        Self(unsafe { Input::new(address, bytes) }, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn cells<T: Bits>(self) -> &'a [Cell<T>] {
        // SAFETY: `new` was promised that the bytes are ours, and a cell has its value's layout.
        unsafe { self.0.slice() }
    }
}
