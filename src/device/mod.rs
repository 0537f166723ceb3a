//! Devices, and moving batches to and from them. `docs/gpu.md` describes the design.

mod allocating;
mod cast;
mod collective;
mod columns;
#[cfg_attr(not(feature = "cuda"), path = "no_cuda.rs")]
mod cuda;
#[cfg(feature = "dlpack")]
mod dlpack;
mod failure;
mod fence;
mod fixed;
mod framework;
mod graph;
mod launcher;
mod listing;
mod pipeline;
mod readback;
mod resident;
mod sample;
mod sink;
mod stage;
mod tensor;
mod transfer;

use std::fmt;
use std::str::FromStr;

pub use collective::{broadcast, scatter};
use cuda::Cuda;
#[cfg(feature = "cuda")]
pub use cuda::{CudaMut, CudaRef};
#[cfg(feature = "dlpack")]
pub use dlpack::{Dlpack, DlpackTensor};
pub use fence::Fence;
pub use fixed::FixedBatch;
pub use framework::{Framework, MapTensors};
pub use graph::GraphStep;
#[cfg(feature = "vision")]
pub(crate) use launcher::Launcher;
pub use listing::{ListTensors, TensorList};
pub use readback::Readback;
pub use resident::{Resident, ResidentBatch, ResidentSample};
pub use sample::{DeviceBatch, FrameworkBatch, HostBatch, MapField};
pub use sink::DeviceSink;
#[cfg(feature = "vision")]
pub(crate) use stage::ToDevice;
pub use tensor::DeviceTensor;
pub use transfer::{Transfer, Upload};

use crate::error::{Error, Result};
use crate::rank::Rank;

/// Where batches are computed on: the host, or a stream of a CUDA GPU.
///
/// The host runs the same API and copies nothing, so one program serves both.
/// Clones share the stream and the pinned memory. Two devices are equal if they
/// address the same memory.
///
/// ```
/// use feedrail::prelude::*;
///
/// let device: Device = "host".parse()?; // Or "cuda:0", or "auto".
/// let mut batches = (0..8u8).pipeline().batch(4).collate().to_device(&device);
/// let batch = batches.blocking_next().unwrap()?;
/// assert_eq!(*batch.readback()?.blocking_wait()?, [0, 1, 2, 3]);
/// # Ok::<(), feedrail::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Device {
    /// `None` on the host.
    cuda: Option<Cuda>,
}

impl Device {
    /// The CPU and its memory.
    pub fn host() -> Self {
        Self { cuda: None }
    }

    /// Opens the GPU with this ordinal. Every call for one GPU gives the same stream to compute on.
    ///
    /// # Errors
    ///
    /// If there is no driver, or no such GPU, or the `cuda` feature is off.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        let cuda = Some(Cuda::open(ordinal)?);
        Ok(Self { cuda })
    }

    /// Opens the GPU of this process's [local rank](Rank::local), or the only one that is visible.
    ///
    /// It falls back to the host only if there is no driver or no GPU. If it finds only the CUDA
    /// toolkit's stub library, it does so with a [warning](crate::warnings).
    ///
    /// # Errors
    ///
    /// If the driver is broken or hidden behind that stub, or the rank has no GPU of its own.
    pub fn auto() -> Result<Self> {
        match Cuda::count()? {
            0 => Ok(Self::host()),
            1 => Self::cuda(0),
            count => {
                let rank = Rank::from_env()?;
                Self::cuda(rank.local().ok_or_else(|| {
                    Error::config(format!(
                        "set LOCAL_RANK, to pick one of {count} GPUs for {rank}"
                    ))
                })?)
            }
        }
    }

    /// Whether this is the host.
    pub fn is_host(&self) -> bool {
        self.cuda.is_none()
    }

    /// The product name, such as `NVIDIA H100`, or `host`.
    pub fn name(&self) -> Result<String> {
        self.cuda.as_ref().map_or(Ok(self.to_string()), Cuda::name)
    }

    /// Pins `bytes` of host memory now, and never more.
    ///
    /// By default the pool grows while a pipeline warms up, to 2 GiB at most.
    /// Batches that do not fit still arrive, through a small staging buffer.
    /// On the host this does nothing.
    ///
    /// # Errors
    ///
    /// If `bytes` is under 64 KiB, or that much cannot be pinned.
    pub fn with_pinned_memory(self, bytes: usize) -> Result<Self> {
        if bytes < 64 << 10 {
            let message = format!("a pinned pool needs 64 KiB at least, not {bytes} bytes");
            return Err(Error::config(message));
        }
        let cuda = self.cuda.map(|cuda| cuda.with_pinned_memory(bytes));
        Ok(Self {
            cuda: cuda.transpose()?,
        })
    }

    /// How much host memory is pinned for this device.
    pub fn pinned_bytes(&self) -> usize {
        self.cuda.as_ref().map_or(0, Cuda::pinned_bytes)
    }

    /// Records a fence after the work submitted to this device's stream so far.
    pub fn fence(&self) -> Result<Fence> {
        Ok(Fence::at(
            self.cuda.as_ref().map(Cuda::record_event).transpose()?,
        ))
    }

    /// Makes later work on this device wait for `fence`, which may be another device's.
    ///
    /// On a GPU this returns at once. The host has no queue, so it blocks.
    pub fn wait(&self, fence: &Fence) -> Result<()> {
        match &self.cuda {
            Some(cuda) => fence.events().try_for_each(|event| cuda.wait(event)),
            None => fence.clone().blocking_wait(),
        }
    }
}

/// Reads `host` (or `cpu`), `cuda`, `cuda:N` or `auto`, and opens that device.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match (name, name.strip_prefix("cuda:").map(str::parse)) {
            ("host" | "cpu", _) => Ok(Self::host()),
            ("auto", _) => Self::auto(),
            ("cuda", _) => Self::cuda(0),
            (_, Some(Ok(ordinal))) => Self::cuda(ordinal),
            _ => Err(Error::config(format!(
                "{name:?} is no device; use host, cuda:N or auto"
            ))),
        }
    }
}

/// Lets a single device be passed where a list of devices is expected.
impl AsRef<[Device]> for Device {
    fn as_ref(&self) -> &[Device] {
        std::slice::from_ref(self)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cuda {
            Some(cuda) => write!(f, "cuda:{}", cuda.ordinal()),
            None => f.write_str("host"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
