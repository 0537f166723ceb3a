//! Launches this crate's kernels on a stream.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Weak;

use cudarc::driver::sys::{self, CUfunction};

use super::driver::Handle;
use super::gpu::Gpu;
use super::stream::Stream;
use super::{Backlog, Block, Cuda};
use crate::error::Result;
use crate::kernels::kernel::{Kernel, LANES};

const PTX: &str = concat!(include_str!("../../kernels/kernels.ptx"), "\0");

/// A stream, and the backlog that the blocks made on it count towards.
pub(in crate::device) struct Queue {
    stream: Stream,
    backlog: Weak<Backlog>,
}

impl Cuda {
    pub(in crate::device) fn copy_queue(&self, backlog: &Weak<Backlog>) -> Queue {
        Queue {
            stream: self.gpu().copy_stream(),
            backlog: backlog.clone(),
        }
    }
}

impl Block {
    /// The queue that wrote this block last, on which work that reads it need not wait.
    pub(in crate::device) fn queue(&self) -> Queue {
        Queue {
            stream: self.last_writer(),
            backlog: self.backlog.clone(),
        }
    }
}

impl Queue {
    /// Allocates a block, and has `fill` submit the writes to its address.
    pub(in crate::device) fn make(
        &self,
        bytes: usize,
        fill: impl FnOnce(usize) -> Result<()>,
    ) -> Result<Block> {
        let block = Block::new(&self.stream, bytes, |address| fill(address as usize))?;
        Ok(block.counted_in(&self.backlog))
    }

    pub(in crate::device) fn zeros(&self, bytes: usize) -> Result<Block> {
        Ok(Block::zeros(&self.stream, bytes)?.counted_in(&self.backlog))
    }

    /// Lets this queue read a block of its GPU, and returns the block's address.
    pub(in crate::device) fn read(&self, block: &Block) -> Result<usize> {
        block.read_on(&self.stream)?;
        Ok(block.address as usize)
    }

    /// # Safety
    ///
    /// The kernel's memory must have come from this queue's `make` and `read`.
    pub(in crate::device) unsafe fn launch<K: Kernel>(&self, kernel: &K) -> Result<()> {
        let argument = std::ptr::from_ref(kernel).cast_mut().cast();
        // SAFETY: the entry of that name takes a `K`, and the caller vouches for its memory.
        unsafe { self.launch_entry(K::NAME, argument, kernel.pieces()) }
    }

    unsafe fn launch_entry(&self, name: &CStr, argument: *mut c_void, warps: usize) -> Result<()> {
        const WARPS: usize = 8;
        /// With more work than this many blocks have warps, each warp takes several pieces.
        const MAX_BLOCKS: usize = 1 << 16;
        let blocks = warps.div_ceil(WARPS).min(MAX_BLOCKS) as u32;
        if blocks == 0 {
            return Ok(());
        }
        let (entry, threads) = (self.stream.gpu.entry(name)?, (WARPS * LANES) as u32);
        let mut arguments = [argument];
        let what = format!("cannot launch the kernel {name:?}");
        // SAFETY: the driver copies the argument before it returns.
        self.stream.submit(&what, |stream| unsafe {
            let (arguments, extra) = (arguments.as_mut_ptr(), null_mut());
            sys::cuLaunchKernel(
                entry, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, extra,
            )
        })
    }
}

impl Gpu {
    fn entry(&self, name: &CStr) -> Result<CUfunction> {
        let mut entries = self.entries.lock();
        if entries.is_empty() {
            *entries = self.load_entries()?;
        }
        let found = entries.iter().find(|(known, _)| **known == *name);
        Ok(found.expect("`device.rs` has an entry for each kernel").1.0)
    }

    /// Has the driver compile the kernels. It looks all of them up, as a driver loads each at that
    /// call, and may wait for the device to do so.
    fn load_entries(&self) -> Result<Vec<(CString, Handle<CUfunction>)>> {
        const WHAT: &str = "cannot load feedrail's kernels";
        let mut module = null_mut();
        // SAFETY: the text ends in a zero, and the other pointer is to a local.
        let load = || unsafe { sys::cuModuleLoadData(&mut module, PTX.as_ptr().cast()) };
        self.driver.call(WHAT, load)?;
        let declarations = PTX.split(".entry ").skip(1);
        let names = declarations.filter_map(|text| CString::new(text.split('(').next()?).ok());
        let look_up = |name: CString| {
            let mut entry = null_mut();
            // SAFETY: the module is never unloaded.
            let find = || unsafe { sys::cuModuleGetFunction(&mut entry, module, name.as_ptr()) };
            self.driver.call(WHAT, find)?;
            Ok((name, Handle(entry)))
        };
        names.map(look_up).collect()
    }
}
