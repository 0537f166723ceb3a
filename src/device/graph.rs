//! `GraphStep`, a training step that is captured once and then replayed.

use std::fmt;

use super::FixedBatch;
use super::cuda::Graphs;
use crate::error::{BoxError, Error, Result};

/// A training step that a GPU replays as a CUDA graph, on batches from
/// [`fixed_buffers`](crate::Pipeline::fixed_buffers).
///
/// The first batch is stepped plainly, so that libraries can load kernels and allocate. After that
/// the step is called under capture, to get a graph for each set of buffers, which is launched in its
/// place. On the host it is always called. [`run`](Self::run) never waits for the device.
///
/// A graph holds only the work that the step submits to the device's stream. So what the step does
/// on the host happens only in the first steps, and the numbers that it passes to kernels are frozen.
///
/// ```
/// use feedrail::GraphStep;
/// use feedrail::prelude::*;
///
/// let device = Device::host();
/// let mut train = (0..7u32).pipeline().batch(2).drop_last().collate().to_device(&device).fixed_buffers();
/// let mut step = GraphStep::new(device.zeros::<u32>(&[1])?, |sum, batch: &DeviceTensor<u32>| {
///     // On a GPU: launch kernels, with `batch.cuda(stream)?` and `sum.cuda_mut(stream)?`.
///     sum.host_mut()?[0] += batch.host()?.iter().sum::<u32>();
///     feedrail::ok(())
/// });
/// DeviceSink::new(&device, |batch| step.run(batch)).blocking_run(&mut train)?;
/// assert_eq!(*step.state().readback()?.blocking_wait()?, [15]);
/// # Ok::<(), feedrail::Error>(())
/// ```
///
/// # How to
///
/// - **Hold weights, gradients and a loss.** Allocate them first, and give them to
///   [`new`](Self::new) as the state.
/// - **Log the loss.** Between steps, call `readback` on a tensor of the [`state`](Self::state). It
///   does not wait.
/// - **Change a setting now and then.** Go through [`state_mut`](Self::state_mut), after which the
///   graphs are captured anew.
/// - **Change a number at every step,** such as a learning rate. Put it in a tensor of the batch,
///   or have a kernel compute it from a counter in the state.
/// - **Accumulate gradients.** Give the step all the small batches as one, and loop over its parts
///   there.
/// - **Run a step with no graph,** as for validation. Call your function with `&batch`, since a
///   [`FixedBatch`] dereferences to the batch.
///
/// # What a step must not do
///
/// Each of these is an error of [`run`](Self::run), after which the stream can be used again:
///
/// - It allocates, uploads, casts, reads back or makes a fence through feedrail.
/// - It copies from or to the host's memory in any other way. A replay would read memory that is
///   gone.
/// - It differs between two captures, in its number of launches or in the tensors that it reads and
///   writes. That happens if it swaps two tensors, or does something every few steps. The 32
///   steps after the plain one are all captured and compared, so only something rarer goes unseen.
/// - It synchronizes, or waits for an event from outside. cudarc does that wait for each
///   `CudaSlice` unless you call `disable_event_tracking`. A `DeviceTensor` needs nothing.
/// - It lends a tensor to a stream that is not part of the capture.
///
/// # When it captures
///
/// A graph is launched only if every field of the batch lies where it did at the capture, and all
/// the tensors that it used still exist. Otherwise the step is captured again. So there is one
/// graph for each set of buffers, or two where `mix_batch` leaves some batches unmixed. During a
/// capture, uploads go on, but feedrail's calls on that GPU's compute streams from other threads
/// wait for it to end.
///
/// A graph cannot wait for an event from outside. So under capture, `cuda` and `cuda_mut` only note
/// the tensor. Before each launch, `run` makes the stream wait for the batch's copy, and for other
/// streams' uses of the noted tensors, as a plain step would.
pub struct GraphStep<M, F> {
    graphs: Graphs,
    state: M,
    step: F,
}

impl<M, F> GraphStep<M, F> {
    /// Takes all that the step changes, such as a model and its optimizer, as `state`.
    pub fn new<B, E>(state: M, step: F) -> Self
    where
        F: Fn(&mut M, &B) -> Result<(), E>,
    {
        let graphs = Graphs::default();
        Self {
            graphs,
            state,
            step,
        }
    }

    /// Submits one step to the stream of the batch's device.
    ///
    /// # Errors
    ///
    /// If the step fails or does [what cannot be captured](Self#what-a-step-must-not-do), or if the
    /// device computes on the legacy or the per-thread stream. The second of those is candle's
    /// default.
    pub fn run<B, E>(&mut self, batch: FixedBatch<B>) -> Result<()>
    where
        F: Fn(&mut M, &B) -> Result<(), E>,
        E: Into<BoxError>,
    {
        let mut step = || Error::from_user_result((self.step)(&mut self.state, &batch));
        match &batch.device.cuda {
            Some(cuda) => self.graphs.run(cuda, &batch.buffers, &mut step),
            None => step(),
        }
    }

    /// The state, to read a loss back or to save a model.
    pub fn state(&self) -> &M {
        &self.state
    }

    /// The state, to change it. The graphs may no longer fit it, so they are captured anew, after one
    /// plain step.
    pub fn state_mut(&mut self) -> &mut M {
        self.graphs = Graphs::default();
        &mut self.state
    }

    /// Gives the state back.
    pub fn into_state(self) -> M {
        self.state
    }
}

impl<M: fmt::Debug, F> fmt::Debug for GraphStep<M, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphStep")
            .field("state", &self.state)
            .finish_non_exhaustive()
    }
}
