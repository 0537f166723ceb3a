//! Launches the kernels of `device.rs`. The driver compiles their PTX when they are loaded.

#![allow(unsafe_code, reason = "a launch is unsafe")]
#![allow(dead_code, reason = "no program uses all of it")]

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use feedrail::BoxError;
use feedrail::prelude::*;

type Result<T = ()> = std::result::Result<T, BoxError>;
type Floats = DeviceTensor<f32>;

const ONE_THREAD: LaunchConfig = LaunchConfig {
    grid_dim: (1, 1, 1),
    block_dim: (1, 1, 1),
    shared_mem_bytes: 0,
};

#[derive(Clone)]
pub struct Kernels {
    stream: Arc<CudaStream>,
    gradient: CudaFunction,
    add: CudaFunction,
    spin: CudaFunction,
    fail: CudaFunction,
}

impl Kernels {
    pub fn load(device: &Device) -> Result<Self> {
        let stream = device.cuda_stream()?.clone();
        let module = stream
            .context()
            .load_module(include_str!("kernels.ptx").into())?;
        Ok(Self {
            stream,
            gradient: module.load_function("gradient")?,
            add: module.load_function("add")?,
            spin: module.load_function("spin")?,
            fail: module.load_function("fail")?,
        })
    }

    /// The same kernels, to launch on another stream of their device.
    pub fn on(&self, stream: Arc<CudaStream>) -> Self {
        Self {
            stream,
            ..self.clone()
        }
    }

    pub fn gradient(&self, x: &Floats, y: &Floats, weights: &Floats, out: &mut Floats) -> Result {
        let (rows, columns) = (y.len(), weights.len());
        assert_eq!((x.len(), out.len()), (rows * columns, columns));
        let stream = &self.stream;
        let (x, y, weights) = (x.cuda(stream)?, y.cuda(stream)?, weights.cuda(stream)?);
        let mut out = out.cuda_mut(stream)?;
        let mut launch = stream.launch_builder(&self.gradient);
        launch
            .arg(&x)
            .arg(&y)
            .arg(&weights)
            .arg(&mut out)
            .arg(&rows)
            .arg(&columns);
        // SAFETY: the arguments are the kernel's, and their lengths were checked.
        unsafe { launch.launch(LaunchConfig::for_num_elems(columns as u32)) }?;
        Ok(())
    }

    pub fn add(&self, sum: &mut Floats, part: &Floats) -> Result {
        self.add_times(sum, 1.0, part)
    }

    pub fn add_times(&self, sum: &mut Floats, factor: f32, part: &Floats) -> Result {
        let len = sum.len().min(part.len());
        let (mut sum, part) = (sum.cuda_mut(&self.stream)?, part.cuda(&self.stream)?);
        let mut launch = self.stream.launch_builder(&self.add);
        launch.arg(&mut sum).arg(&factor).arg(&part).arg(&len);
        // SAFETY: the arguments are the kernel's, and both have `len` values.
        unsafe { launch.launch(LaunchConfig::for_num_elems(len as u32)) }?;
        Ok(())
    }

    /// Keeps the stream busy, and writes its start and end to a row of `stamps`.
    pub fn spin(&self, stamps: &mut DeviceTensor<u64>, row: usize, time: Duration) -> Result {
        assert!(2 * row + 1 < stamps.len());
        let (mut stamps, nanos) = (stamps.cuda_mut(&self.stream)?, time.as_nanos() as u64);
        let mut launch = self.stream.launch_builder(&self.spin);
        launch.arg(&mut stamps).arg(&row).arg(&nanos);
        // SAFETY: the arguments are the kernel's, and the row exists.
        unsafe { launch.launch(ONE_THREAD) }?;
        Ok(())
    }

    /// Fails the device until the process ends.
    pub fn fail(&self) -> Result {
        // SAFETY: the kernel takes no argument, and touches no memory.
        unsafe { self.stream.launch_builder(&self.fail).launch(ONE_THREAD) }?;
        Ok(())
    }
}
