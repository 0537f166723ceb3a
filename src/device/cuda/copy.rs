//! Copies to, between and from devices.

use std::ops::Range;

use cudarc::driver::sys::{self, CUdeviceptr};

use super::event::GpuEvent;
use super::pinned::Pool;
use super::stream::Stream;
use super::{Block, Cuda};
use crate::error::Result;
use crate::tensor::{Buffers, Element, Pinned, Tensor};

/// Submits a copy from the host.
///
/// # Safety
///
/// `from` must stay alive and unchanged until the copy ends, and `to` must have room.
unsafe fn send(stream: &Stream, from: &[u8], to: CUdeviceptr) -> Result<()> {
    // SAFETY: the caller's promise.
    stream.submit("cannot copy to the device", |stream| unsafe {
        sys::cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), stream)
    })
}

/// Submits a copy to the host.
///
/// # Safety
///
/// `to` must stay alive and untouched until the copy ends. `from` must hold as many bytes as `to`,
/// and the stream must be allowed to read them.
unsafe fn fetch(stream: &Stream, from: CUdeviceptr, to: &mut [u8]) -> Result<()> {
    if to.is_empty() {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    stream.submit("cannot copy from the device", |stream| unsafe {
        sys::cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), stream)
    })
}

impl Cuda {
    pub(in crate::device) fn zeros(&self, bytes: usize) -> Result<Block> {
        Block::zeros(&self.compute, bytes)
    }

    /// Starts copying `tensor` to the device. If `pin` is set and the tensor is not pinned, it goes
    /// through a lease of pinned memory, or else through the staging buffers.
    pub(in crate::device) fn upload<T: Element>(
        &self,
        tensor: Tensor<T>,
        pin: bool,
    ) -> Result<Block> {
        let (stream, values) = (self.gpu().copy_stream(), bytemuck::cast_slice(&tensor));
        if values.is_empty() {
            return Block::new(&stream, 0, |_| Ok(()));
        }
        if tensor.is_pinned() || !pin {
            return upload_from(&stream, tensor, |tensor| bytemuck::cast_slice(tensor));
        }
        let Some(mut staged) = self.pool.lease(values.len(), Pool::BATCHES) else {
            return Block::new(&stream, values.len(), |to| {
                self.upload_through_staging(&stream, values, to)
            });
        };
        staged.bytes_mut().copy_from_slice(values);
        upload_from(&stream, staged, Pinned::bytes)
    }

    /// Copies `values` into a block from the byte `start` on, through the staging buffers. They must
    /// fit there.
    pub(in crate::device) fn write_part(
        &self,
        block: &mut Block,
        start: usize,
        values: &[u8],
    ) -> Result<()> {
        let stream = self.gpu().copy_stream();
        block.write_on(&stream)?;
        self.upload_through_staging(&stream, values, block.address + start as u64)
    }

    /// Copies `values` in chunks, filling one staging buffer while the other is being sent.
    fn upload_through_staging(
        &self,
        stream: &Stream,
        mut values: &[u8],
        mut to: CUdeviceptr,
    ) -> Result<()> {
        self.pool.with_staging(|staging| {
            while !values.is_empty() {
                staging.swap(0, 1);
                let (chunk, rest) = values.split_at(values.len().min(staging[0].len()));
                staging[0].copy(stream, |buffer| {
                    let staged = &mut buffer[..chunk.len()];
                    staged.copy_from_slice(chunk);
                    // SAFETY: the block has room, and the buffer guards itself until the copy ends.
                    unsafe { send(stream, staged, to) }
                })?;
                (values, to) = (rest, to + chunk.len() as u64);
            }
            Ok(())
        })
    }

    /// Joins byte ranges of blocks, from any devices, in a new block on this one.
    pub(in crate::device) fn assemble(&self, pieces: &[(&Block, Range<usize>)]) -> Result<Block> {
        let (here, stream) = (self.gpu(), self.gpu().peer_stream());
        let bytes = pieces.iter().map(|(_, range)| range.len()).sum();
        Block::new(&stream, bytes, |mut to| {
            for (source, range) in pieces.iter().filter(|(_, range)| !range.is_empty()) {
                source.read_on(&stream)?;
                let (from, len) = (source.address + range.start as u64, range.len());
                let (theirs, ours) = (source.gpu.context(), here.context());
                // SAFETY: both ranges are inside their blocks, which wait for this stream.
                stream.submit("cannot copy between devices", |stream| unsafe {
                    match theirs == ours {
                        true => sys::cuMemcpyDtoDAsync_v2(to, from, len, stream),
                        false => sys::cuMemcpyPeerAsync(to, ours, from, theirs, len, stream),
                    }
                })?;
                to += len as u64;
            }
            Ok(())
        })
    }

    /// Starts copying `block` to the host. The caller must keep the returned tensor alive and
    /// untouched until the returned event is done.
    pub(in crate::device) fn download<T: Element>(
        &self,
        block: &Block,
        shape: &[usize],
    ) -> Result<(Tensor<T>, GpuEvent)> {
        self.download_on(&self.compute, block, shape)
    }

    /// Like `download`, but on the stream that wrote the block last.
    #[cfg(feature = "vision")]
    pub(in crate::device) fn download_behind_writer<T: Element>(
        &self,
        block: &Block,
        shape: &[usize],
    ) -> Result<(Tensor<T>, GpuEvent)> {
        self.download_on(&block.last_writer(), block, shape)
    }

    fn download_on<T: Element>(
        &self,
        stream: &Stream,
        block: &Block,
        shape: &[usize],
    ) -> Result<(Tensor<T>, GpuEvent)> {
        block.read_on(stream)?;
        // SAFETY: the block holds a tensor of this shape, and waits for this stream.
        unsafe { self.download_from(stream, block.address, shape) }
    }

    /// # Safety
    ///
    /// `from` must hold a tensor of this shape, which `stream` may read.
    pub(super) unsafe fn download_from<T: Element>(
        &self,
        stream: &Stream,
        mut from: CUdeviceptr,
        shape: &[usize],
    ) -> Result<(Tensor<T>, GpuEvent)> {
        let buffers = Buffers::new().preferring(Some(self.pool.allocator(Pool::READBACKS)));
        let mut tensor = buffers.tensor::<T>(shape)?;
        if tensor.is_pinned() || tensor.is_empty() {
            // SAFETY: our caller keeps the tensor until the event is done; an error leaks it.
            let fetched = unsafe { fetch(stream, from, bytemuck::cast_slice_mut(&mut tensor)) };
            return match fetched.and_then(|()| stream.record_event()) {
                Ok(copied) => Ok((tensor, copied)),
                Err(error) => {
                    std::mem::forget(tensor);
                    Err(error)
                }
            };
        }
        // Uploads need the staging buffers too, so wait for compute before locking them.
        stream.record_event()?.blocking_wait()?;
        self.pool.with_staging(|[buffer, _]| {
            let values: &mut [u8] = bytemuck::cast_slice_mut(&mut tensor);
            for chunk in values.chunks_mut(buffer.len()) {
                // SAFETY: the chunk is inside `from`, and the buffer guards itself until the copy ends.
                buffer.copy(stream, |staged| unsafe {
                    fetch(stream, from, &mut staged[..chunk.len()])
                })?;
                chunk.copy_from_slice(&buffer.wait()?[..chunk.len()]);
                from += chunk.len() as u64;
            }
            Ok(())
        })?;
        Ok((tensor, stream.record_event()?))
    }
}

/// Uploads the bytes that `source` points to, and keeps `source` alive until they have arrived.
fn upload_from<M: Send + 'static>(
    stream: &Stream,
    source: M,
    bytes: fn(&M) -> &[u8],
) -> Result<Block> {
    let mut was_sent = false;
    let block = Block::new(stream, bytes(&source).len(), |to| {
        // SAFETY: the block has room, and `source` is kept or leaked below.
        unsafe { send(stream, bytes(&source), to) }.inspect(|()| was_sent = true)
    });
    match block.as_ref().map(Block::written) {
        Ok(Ok(copied)) => copied.keep(Box::new(source)),
        _ if was_sent => std::mem::forget(source),
        _ => {}
    }
    block
}
