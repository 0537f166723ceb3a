//! Runs a kernel where its tensors are: on a stream of a GPU, or at once on the host.

#![allow(unsafe_code, reason = "a kernel is given addresses")]

use std::cell::Cell;
use std::sync::Weak;

use super::cuda::{Backlog, Block, Queue};
use super::tensor::Data;
use super::{Device, DeviceTensor};
use crate::error::{Error, Result};
use crate::kernels::kernel::Kernel;
use crate::kernels::memory::{Input, Output};
use crate::tensor::{Buffers, Element};

thread_local! {
    /// The bytes of all the tensors that this thread's launchers have made.
    static MADE: Cell<usize> = const { Cell::new(0) };
}

/// Runs `work`, and returns the bytes of the tensors that launchers made in it. A `cast` in a user's
/// closure has no other way to tell its stage.
pub(super) fn weighing<R>(work: impl FnOnce() -> R) -> (R, usize) {
    let before = MADE.get();
    (work(), MADE.get().wrapping_sub(before))
}

/// Gives a kernel its memory, and runs it. A kernel must get all its memory from the launcher that
/// runs it.
pub(crate) struct Launcher<'a> {
    device: &'a Device,
    /// `None` on the host.
    queue: Option<Queue>,
    /// Where the host's results get their memory, if they have a pool.
    buffers: Option<&'a Buffers>,
}

impl<'a> Launcher<'a> {
    pub(super) fn on_copy_stream(
        device: &'a Device,
        backlog: &Weak<Backlog>,
        buffers: Option<&'a Buffers>,
    ) -> Self {
        Self {
            device,
            queue: device.cuda.as_ref().map(|cuda| cuda.copy_queue(backlog)),
            buffers,
        }
    }

    /// A launcher on the stream that wrote `tensor` last. For a batch, that is the copy stream.
    pub(crate) fn after<T>(tensor: &'a DeviceTensor<T>) -> Self {
        Self {
            device: &tensor.device,
            queue: tensor.block().map(Block::queue),
            buffers: None,
        }
    }

    pub(crate) fn input<'t, T: Element>(&self, tensor: &'t DeviceTensor<T>) -> Result<Input<'t>> {
        let address = match (&tensor.data, &self.queue) {
            (Data::Host(values), None) => values.as_ptr().expose_provenance(),
            (Data::Gpu(block), Some(queue)) if tensor.device == *self.device => {
                queue.read(block)?
            }
            _ => {
                return Err(Error::config(format!(
                    "a kernel on {} cannot read what lies on {}",
                    self.device, tensor.device
                )));
            }
        };
        // SAFETY: on the host the borrow outlasts the kernel, and on a GPU the block's fences do.
        Ok(unsafe { Input::new(address, tensor.len() * size_of::<T>()) })
    }

    /// Like `input`, but a tensor that is absent has no values.
    pub(crate) fn optional<'t, T: Element>(
        &self,
        tensor: Option<&'t DeviceTensor<T>>,
    ) -> Result<Input<'t>> {
        tensor.map_or(Ok(Input::default()), |tensor| self.input(tensor))
    }

    /// Makes a tensor, all of which `fill` must have a kernel write.
    pub(crate) fn make<T: Element>(
        &self,
        shape: &[usize],
        fill: impl FnOnce(Output<'_>) -> Result<()>,
    ) -> Result<DeviceTensor<T>> {
        self.make_and(shape, fill).map(|(tensor, ())| tensor)
    }

    /// Like `make`, with what `fill` returns. That may be another tensor of the same kernel.
    pub(crate) fn make_and<T: Element, R>(
        &self,
        shape: &[usize],
        fill: impl FnOnce(Output<'_>) -> Result<R>,
    ) -> Result<(DeviceTensor<T>, R)> {
        let bytes = self.weigh::<T>(shape)?;
        // SAFETY: the memory is new, and nothing else sees it until `fill` has returned.
        let fill = |address| fill(unsafe { Output::new(address, bytes) });
        let Some(queue) = &self.queue else {
            let mut tensor = match self.buffers {
                Some(buffers) => DeviceTensor::on_host(buffers.tensor(shape)?),
                None => self.device.zeros::<T>(shape)?,
            };
            let rest = fill(tensor.host_mut()?.as_mut_ptr().expose_provenance())?;
            return Ok((tensor, rest));
        };
        let mut rest = None;
        let block = queue.make(bytes, |address| fill(address).map(|it| rest = Some(it)))?;
        let rest = rest.expect("a block is made only if it is filled");
        Ok((DeviceTensor::on_gpu(self.device, block, shape), rest))
    }

    pub(super) fn zeros<T: Element>(&self, shape: &[usize]) -> Result<DeviceTensor<T>> {
        let bytes = self.weigh::<T>(shape)?;
        let Some(queue) = &self.queue else {
            return self.device.zeros(shape);
        };
        Ok(DeviceTensor::on_gpu(
            self.device,
            queue.zeros(bytes)?,
            shape,
        ))
    }

    fn weigh<T>(&self, shape: &[usize]) -> Result<usize> {
        let bytes = self.device.bytes_of::<T>(shape)?;
        MADE.set(MADE.get().wrapping_add(bytes));
        Ok(bytes)
    }

    #[inline]
    pub(crate) fn run(&self, kernel: impl Kernel) -> Result<()> {
        match &self.queue {
            // SAFETY: `input` and `make` got the kernel's memory from this queue.
            Some(queue) => unsafe { queue.launch(&kernel) },
            None => {
                kernel.run_all();
                Ok(())
            }
        }
    }
}
