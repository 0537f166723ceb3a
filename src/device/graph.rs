//! `GraphStep`, a training step that is captured once and then replayed.

use std::fmt;

use super::FixedBatch;
use super::cuda::Graphs;
use crate::error::{BoxError, Error, Result};

/// A training step that a GPU replays as a CUDA graph, on batches from
/// [`fixed_buffers`](crate::Pipeline::fixed_buffers).
///
/// The first batch is stepped plainly, so that libraries can load kernels and allocate. After that
/// the step is called once for each set of buffers, under capture, and its graph is launched in its
/// place. On the host it is always called. [`run`](Self::run) never waits for the device.
///
/// A graph holds only the work that the step submits to the device's stream. So keep what changes from
/// step to step in tensors, of the state or of the batch: a counter on the host would stand still. Allocate
/// the state's tensors beforehand, and read them back between steps. Under capture, an allocation,
/// upload, readback or fence is an error. So is a step that is seen to differ between two captures, in its
/// number of launches or in the tensors that it reads and writes.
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
    /// If the step fails or does what cannot be captured, or if the device computes on the legacy or
    /// the per-thread stream.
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
