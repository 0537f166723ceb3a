//! One capture of a stream's work, and what a graph may hold.

use std::mem::{MaybeUninit, offset_of};
use std::ptr::null_mut;

use cudarc::driver::sys::{
    self, CUDA_MEMCPY3D, CUgraph, CUgraphExec, CUgraphNode, CUgraphNodeType, CUmemorytype,
    CUstreamCaptureMode,
};

use super::driver::Handle;
use super::stream::{Capturing, Stream};
use crate::error::{Error, Result};

/// A capture under way. A drop ends it, so that the stream survives a step that fails or panics.
pub(super) struct Capture<'a> {
    capturing: Capturing<'a>,
    is_open: bool,
    graph: CUgraph,
}

impl<'a> Capture<'a> {
    pub(super) fn begin(stream: &'a Stream) -> Result<Self> {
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

    /// Ends the capture, and returns the graph's number of nodes.
    pub(super) fn finish(&mut self) -> Result<usize> {
        self.end()?;
        let nodes = self.nodes()?;
        for &node in &nodes {
            if self.copies_host_memory(node)? {
                return Err(Error::config(
                    "the step copies from or to the host's memory, which may be gone when its graph \
                     is replayed; send such values with the batch, and read results back between steps",
                ));
            }
        }
        Ok(nodes.len())
    }

    fn end(&mut self) -> Result<()> {
        self.is_open = false;
        // SAFETY: this thread began the capture, and the pointer is to our own field.
        (self.capturing).submit("cannot end the capture", |stream| unsafe {
            sys::cuStreamEndCapture(stream, &mut self.graph)
        })
    }

    fn nodes(&self) -> Result<Vec<CUgraphNode>> {
        let list = |nodes: *mut CUgraphNode, count: &mut usize| {
            // SAFETY: `nodes` is null, which asks for their number, or has room for `count`.
            let list = |_| unsafe { sys::cuGraphGetNodes(self.graph, nodes, count) };
            self.capturing.submit("cannot list a graph's nodes", list)
        };
        let mut count = 0;
        list(null_mut(), &mut count)?;
        let mut nodes = vec![null_mut(); count];
        if count > 0 {
            list(nodes.as_mut_ptr(), &mut count)?;
        }
        Ok(nodes)
    }

    /// It reads the driver's enums as numbers, since a newer driver may have more variants.
    fn copies_host_memory(&self, node: CUgraphNode) -> Result<bool> {
        const WHAT: &str = "cannot read a graph's node";
        let (mut kind, mut copy) = (0u32, MaybeUninit::<CUDA_MEMCPY3D>::zeroed());
        // SAFETY: the node is alive, and the pointer is to a local of the enum's size.
        self.capturing.submit(WHAT, |_| unsafe {
            sys::cuGraphNodeGetType(node, (&raw mut kind).cast())
        })?;
        if kind != CUgraphNodeType::CU_GRAPH_NODE_TYPE_MEMCPY as u32 {
            return Ok(false);
        }
        // SAFETY: the node is a copy, and the pointer is to a local.
        self.capturing.submit(WHAT, |_| unsafe {
            sys::cuGraphMemcpyNodeGetParams(node, copy.as_mut_ptr())
        })?;
        let ends = [
            offset_of!(CUDA_MEMCPY3D, srcMemoryType),
            offset_of!(CUDA_MEMCPY3D, dstMemoryType),
        ];
        // SAFETY: both fields are initialised, and have that size.
        let ends = ends.map(|at| unsafe { copy.as_ptr().byte_add(at).cast::<u32>().read() });
        Ok(ends.contains(&(CUmemorytype::CU_MEMORYTYPE_HOST as u32)))
    }

    /// Call it after `finish`.
    pub(super) fn instantiate(self) -> Result<Handle<CUgraphExec>> {
        let mut instance = null_mut();
        // SAFETY: the capture gave this graph, and the other pointer is to a local.
        (self.capturing).submit("cannot instantiate a graph", |_| unsafe {
            sys::cuGraphInstantiateWithFlags(&mut instance, self.graph, 0)
        })?;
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
