//! Captures a step's work as CUDA graphs, and replays them.
//!
//! A graph cannot wait for an event from outside. So under capture a block only notes its loan, and
//! the loans are made before each launch, with the fences that a plain step would have.

use std::ptr::null_mut;
use std::sync::{Arc, Weak};

use cudarc::driver::sys::{self, CUgraph, CUgraphExec, CUstreamCaptureMode};

use super::allocation::Allocation;
use super::driver::Handle;
use super::gpu::Gpu;
use super::sets::Set;
use super::stream::{Capturing, Stream};
use super::uses::Loan;
use super::{Block, Cuda};
use crate::error::{Error, Result};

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

/// The graphs of one step.
#[derive(Default)]
pub(in crate::device) struct Graphs {
    /// Whether the step has run plainly.
    is_warm: bool,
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
        if known.is_none() {
            self.all.push(Graph::capture(stream, batch, step)?);
        }
        self.all[index].launch(stream, batch)
    }
}

struct Graph {
    gpu: &'static Gpu,
    instance: Handle<CUgraphExec>,
    /// The buffers of the batch that it was captured on.
    buffers: Vec<Weak<Allocation>>,
    /// The other blocks that it uses.
    loans: Vec<Loan>,
}

impl Graph {
    fn capture(
        stream: &Stream,
        batch: &[FixedBuffer],
        step: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        let capture = Capture::begin(stream)?;
        let mut loans =
            Loan::noted_in(step).map_err(|error| error.context("while a graph was captured"))?;
        loans.retain(|loan| !batch.iter().any(|field| field.loan.is_of_same_block(loan)));
        Ok(Self {
            gpu: stream.gpu,
            instance: capture.instantiate()?,
            buffers: batch.iter().map(|field| field.memory.clone()).collect(),
            loans,
        })
    }

    /// Whether all the memory that it uses is still there.
    fn is_usable(&self) -> bool {
        self.buffers.iter().all(|memory| memory.strong_count() > 0)
            && self.loans.iter().all(Loan::is_alive)
    }

    fn fits(&self, batch: &[FixedBuffer]) -> bool {
        let theirs = batch.iter().map(|field| field.memory.as_ptr());
        self.buffers.iter().map(Weak::as_ptr).eq(theirs)
    }

    fn launch(&self, stream: &Stream, batch: &[FixedBuffer]) -> Result<()> {
        batch.iter().try_for_each(|field| field.loan.make(stream))?;
        self.loans.iter().try_for_each(|loan| loan.make(stream))?;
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

/// A capture under way. A drop ends it, so that the stream survives a step that fails or panics.
struct Capture<'a> {
    capturing: Capturing<'a>,
    is_open: bool,
    graph: CUgraph,
}

impl<'a> Capture<'a> {
    fn begin(stream: &'a Stream) -> Result<Self> {
        // Only this thread is then kept from calls that a graph would miss.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        let capturing = stream.reserve()?;
        // SAFETY: the stream is alive.
        capturing.submit("cannot begin to capture a graph", |stream| unsafe {
            sys::cuStreamBeginCapture_v2(stream, mode)
        })?;
        Ok(Self {
            capturing,
            is_open: true,
            graph: null_mut(),
        })
    }

    fn end(&mut self) -> Result<()> {
        const WHAT: &str = "cannot capture the step, which must neither synchronize nor wait for \
                            an event from outside it";
        self.is_open = false;
        // SAFETY: this thread began the capture, and the pointer is to our own field.
        self.capturing.submit(WHAT, |stream| unsafe {
            sys::cuStreamEndCapture(stream, &mut self.graph)
        })
    }

    fn instantiate(mut self) -> Result<Handle<CUgraphExec>> {
        self.end()?;
        let mut instance = null_mut();
        // SAFETY: the capture gave this graph, and the other pointer is to a local.
        let make = |_| unsafe { sys::cuGraphInstantiateWithFlags(&mut instance, self.graph, 0) };
        self.capturing.submit("cannot instantiate a graph", make)?;
        Ok(Handle(instance))
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        if self.is_open {
            _ = self.end();
        }
        if !self.graph.is_null() {
            // SAFETY: this is the only owner, and an instance does not need its graph.
            _ = (self.capturing).submit("cannot destroy a graph", |_| unsafe {
                sys::cuGraphDestroy(self.graph)
            });
        }
    }
}
