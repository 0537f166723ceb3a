//! Devices, and moving batches to and from them.

// Rustdoc lists methods in the order of their modules, so `to_device` comes first.
mod pipeline;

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
///
/// # The driver
///
/// The `cuda` feature builds with no toolkit, and loads a driver for CUDA 12.0 or later at run
/// time. The crate re-exports the version of `cudarc` whose types its methods use. cudarc's build
/// script panics if the machine has an `nvcc` that it does not know: one older than 11.4, or a very
/// new one. In that case, set `CUDARC_CUDA_VERSION`, say to `12000`.
///
/// Each CUDA context gets three streams, a memory pool and one thread, which last until the process
/// ends. The thread polls the pending events every 50 to 500 µs, and parks when there are none. It
/// owns all memory in flight, so any future, batch or pipeline can be dropped at any time. After a
/// fault of the device it fails every waiter, including those on devices that wait for this one,
/// and leaks what was in flight.
///
/// The driver compiles feedrail's kernels when the first is needed, which may wait for the device
/// once. If they cannot be loaded, or a launch fails, the error names the device and ends the
/// pipeline. The host never takes the work over.
///
/// # Memory
///
/// The pool on the GPU keeps its peak size. An allocation that finds the GPU full blocks until
/// dropped tensors have been freed, and then tries once more.
/// [`to_device`](crate::Pipeline::to_device) bounds the batches there, and
/// [`with_pinned_memory`](Self::with_pinned_memory) those on the host.
///
/// feedrail does not choose where pinned memory lies. On a machine with several sockets it may be
/// far from its GPU, and from the workers that fill it. So bind each rank to its GPU's NUMA node,
/// which `nvidia-smi topo -m` shows. Have your launcher start this script, with the trainer as its
/// arguments. It has not been tried on such a machine.
///
/// ```sh
/// #!/usr/bin/env bash
/// # CUDA then numbers the GPUs as nvidia-smi does, if CUDA_VISIBLE_DEVICES is not set.
/// export CUDA_DEVICE_ORDER=PCI_BUS_ID
/// bus=$(nvidia-smi --id="$LOCAL_RANK" --query-gpu=pci.bus_id --format=csv,noheader | tr A-F a-f)
/// node=$(cat "/sys/bus/pci/devices/${bus: -12}/numa_node")
/// ((node >= 0)) || exec "$@"
/// exec numactl --cpunodebind="$node" --preferred="$node" "$@"
/// ```
///
/// # Hazards of real drivers
///
/// Other projects have reported these. feedrail has met them only in its stand-in driver, which
/// imitates each.
///
/// **A call from another thread can crash or hang while the process exits.** So an exit handler
/// runs before the driver's. It makes new calls fail with `CUDA_ERROR_DEINITIALIZED`, and waits for
/// those under way. If one has not returned after 10 s, as behind a hung kernel, the process ends
/// with its own exit code and skips the remaining handlers. Without glibc, it runs them. Three
/// things are not covered:
///
/// - Your own cudarc calls, even those in a pipeline's closure.
/// - An exit while another thread opens the first device. A handler that the driver adds while it
///   loads, or in its first `cuInit`, comes before ours until that call returns.
/// - A worker that is still filling a batch in pinned memory, if the driver unmaps that memory at
///   exit. With driver 580 on an H100, 200 such exits were all clean.
///
/// **The toolkit's stub library can hide the driver,** as cudarc loads `libcuda.so` first. If
/// `libcuda.so.1` is a driver, [`auto`](Self::auto) fails and says so. Take the `stubs` folder off
/// `LD_LIBRARY_PATH`.
///
/// **Freeing from a memory pool can fail,** under `ulimit -v` or when a GPU is shared, even with a
/// code that CUDA does not define. feedrail then warns once, and keeps such blocks for reuse. If
/// the GPU fills up, it frees them with a plain free. But cudarc leaks the slices from `into_cuda`
/// there, so use `cuda` and `cuda_mut`.
///
/// **Freeing pinned memory can deadlock with an NCCL collective.** So while `libnccl` is loaded,
/// feedrail frees none, and later pools on that GPU reuse each slab that is large enough. If NCCL
/// is linked statically, keep a clone of the `Device` alive. Pinning may wait for the device too,
/// so call [`with_pinned_memory`](Self::with_pinned_memory) before the first collective.
///
/// **`cuMemPoolSetAccess` has broken copies between devices.** feedrail never calls it.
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
    /// By default the pool grows to 2 GiB at most. It does so until the pipeline's queues have been
    /// full once, which may be as late as the first validation. Each new slab has room for 24
    /// tensors like the one that needed it, within 4 to 128 MiB, and always for two. Batches may
    /// take three quarters of the pool, and the rest is kept for readbacks.
    ///
    /// What does not fit still arrives, through two staging buffers of up to 2 MiB each. The
    /// uploader then waits for those, and a `readback` blocks.
    ///
    /// The pool is freed once the last clone of this `Device` and the last batch are dropped,
    /// unless the process [uses NCCL](Self#hazards-of-real-drivers). On the host this call does
    /// nothing.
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
