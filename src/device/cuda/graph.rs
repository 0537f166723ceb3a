//! Captures a step's work as CUDA graphs, and replays them.
//!
//! A graph cannot wait for an event from outside. So under capture a block only notes its loan, and
//! the loans are made before each launch, with the fences that a plain step would have.

use std::sync::{Arc, Weak};

use cudarc::driver::sys::{self, CUgraphExec};

use super::allocation::Allocation;
use super::capture::Capture;
use super::driver::Handle;
use super::gpu::Gpu;
use super::sets::Set;
use super::stream::Stream;
use super::uses::Loan;
use super::{Block, Cuda};
use crate::error::{Error, ErrorKind, Result};

/// One tensor of a batch that lies in a set of buffers.
pub(in crate::device) struct FixedBuffer {
    memory: Weak<Allocation>,
    loan: Loan,
}

impl Block {
    /// `None` unless the block lies in the set that this thread is filling.
    pub(in crate::device) fn fixed_buffer(&self) -> Option<FixedBuffer> {
        Arc::ptr_eq(self.set.as_ref()?, &Set::filling()?).then_some(FixedBuffer {
            memory: Arc::downgrade(self.memory.as_ref()?),
            loan: self.loan(false),
        })
    }
}

impl FixedBuffer {
    /// Has the set that this thread is filling keep only what these fields need.
    pub(in crate::device) fn keep_only(fields: &[Self]) {
        if let Some(set) = Set::filling() {
            set.trim(|memory| {
                (fields.iter()).any(|field| field.memory.as_ptr() == Arc::as_ptr(memory))
            });
        }
    }
}

/// So many steps are captured even where a graph is at hand, to see that they all do the same. How
/// many sets of buffers there are depends on timing, and may be as few as two.
const CHECKED_STEPS: usize = 32;

/// The graphs of one step.
#[derive(Default)]
pub(in crate::device) struct Graphs {
    /// Whether the step has run plainly.
    is_warm: bool,
    captures: usize,
    all: Vec<Graph>,
}

impl Graphs {
    pub(in crate::device) fn run(
        &mut self,
        cuda: &Cuda,
        batch: &[FixedBuffer],
        step: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let stream = &cuda.compute;
        if stream.is_legacy() {
            return Err(Error::config(format!(
                "cuda:{}: a graph cannot be captured on the legacy or the per-thread stream; use \
                 `Device::cuda`, or `Device::from_stream` with a stream that was created or forked",
                cuda.ordinal()
            )));
        }
        if !self.is_warm {
            return step().inspect(|()| self.is_warm = true);
        }
        self.all.retain(Graph::is_usable);
        let known = self.all.iter().position(|graph| graph.fits(batch));
        let index = known.unwrap_or(self.all.len());
        if known.is_none() || self.captures < CHECKED_STEPS {
            let (capture, work) =
                Work::capture(stream, batch, step).map_err(|error| explain(cuda, error))?;
            if self.all.iter().any(|graph| graph.work != work) {
                return Err(Error::config(
                    "the step does other work than at an earlier capture, as when it swaps tensors \
                     or counts steps on the host, and a graph would repeat only one way; copy in \
                     place of a swap, and do what differs between steps",
                ));
            }
            self.captures += 1;
            if known.is_none() {
                self.all.push(Graph {
                    gpu: stream.gpu,
                    instance: capture.instantiate()?,
                    buffers: batch.iter().map(|field| field.memory.clone()).collect(),
                    work,
                });
            }
        }
        self.all[index].launch(stream, batch)
    }
}

/// Adds the likely causes to the error of a capture.
fn explain(cuda: &Cuda, error: Error) -> Error {
    // cudarc stores the error of a wait that the capture refused, and would fail its next call.
    _ = cuda.handle.context().check_err();
    let causes = match error.kind() {
        ErrorKind::Config => "",
        _ => {
            ", in which a step must neither synchronize nor wait for an event from outside, as \
             cudarc does for a `CudaSlice` until `disable_event_tracking`"
        }
    };
    let ordinal = cuda.ordinal();
    error.context(format!(
        "while a graph was captured on cuda:{ordinal}{causes}"
    ))
}

/// What must be the same in every capture of a step.
#[derive(PartialEq)]
struct Work {
    nodes: usize,
    /// The blocks that it reads and writes beside its batch.
    loans: Vec<Loan>,
}

impl Work {
    fn capture<'a>(
        stream: &'a Stream,
        batch: &[FixedBuffer],
        step: &mut dyn FnMut() -> Result<()>,
    ) -> Result<(Capture<'a>, Self)> {
        let mut capture = Capture::begin(stream)?;
        let mut loans = Loan::noted_in(step)?;
        loans.retain(|loan| !batch.iter().any(|field| field.loan.is_of_same_block(loan)));
        let nodes = capture.finish()?;
        Ok((capture, Self { nodes, loans }))
    }
}

struct Graph {
    gpu: &'static Gpu,
    instance: Handle<CUgraphExec>,
    /// The buffers of the batch that it was captured on.
    buffers: Vec<Weak<Allocation>>,
    work: Work,
}

impl Graph {
    /// Whether all the memory that it uses is still there.
    fn is_usable(&self) -> bool {
        self.buffers.iter().all(|memory| memory.strong_count() > 0)
            && self.work.loans.iter().all(Loan::is_alive)
    }

    fn fits(&self, batch: &[FixedBuffer]) -> bool {
        let theirs = batch.iter().map(|field| field.memory.as_ptr());
        self.buffers.iter().map(Weak::as_ptr).eq(theirs)
    }

    fn launch(&self, stream: &Stream, batch: &[FixedBuffer]) -> Result<()> {
        batch.iter().try_for_each(|field| field.loan.make(stream))?;
        self.work
            .loans
            .iter()
            .try_for_each(|loan| loan.make(stream))?;
        // SAFETY: the graph's blocks are alive, and now wait for this stream.
        stream.submit("cannot launch a graph", |stream| unsafe {
            sys::cuGraphLaunch(self.instance.0, stream)
        })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver defers the work if the graph is running.
        let destroy = || unsafe { sys::cuGraphExecDestroy(self.instance.0) };
        self.gpu.driver.raw(destroy);
    }
}
