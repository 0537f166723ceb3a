//! What the design assumes of the driver, and only hardware can confirm.

#![allow(
    unsafe_code,
    reason = "cudarc's pinned allocation and raw calls are unsafe"
)]

use std::time::{Duration, Instant};

use cudarc::driver::{DevicePtr, sys};
use feedrail::Fence;
use feedrail::prelude::*;

use crate::common::Result;
use crate::contract::{ensure, filled, read_all};
use crate::kernels::Kernels;

const LONG: Duration = Duration::from_secs(1);

/// Keeps the compute stream busy, and marks the end of that.
fn occupy(device: &Device, kernels: &Kernels, time: Duration) -> Result<Fence> {
    kernels.spin(&mut device.zeros(&[2])?, 0, time)?;
    Ok(device.fence()?)
}

/// The allocator could make the copy stream wait for compute, to reuse a block that was freed there.
pub fn uploads_pass_compute(device: &Device) -> Result<String> {
    let (kernels, stream) = (Kernels::load(device)?, device.cuda_stream()?);
    let mut batches = filled(12, |_| 1 << 20).to_device(device);
    // This pins memory, which may synchronize. It leaves too few blocks on the device for what follows.
    batches
        .blocking()
        .try_for_each(|batch| batch?.fence()?.blocking_wait())?;
    batches.reset(0)?;
    let busy = occupy(device, &kernels, LONG)?;
    for batch in batches {
        let batch = batch?;
        batch.fence()?.blocking_wait()?;
        drop(batch.into_cuda(stream)?);
    }
    ensure(!busy.is_done(), "the uploads ended only after the kernel")?;
    busy.blocking_wait()?;
    Ok(String::new())
}

pub fn freeing_pinned_memory(device: &Device) -> Result<String> {
    let kernels = Kernels::load(device)?;
    // SAFETY: the memory is never read.
    let pinned = unsafe { device.cuda_stream()?.context().alloc_pinned::<u8>(1 << 20) }?;
    let busy = occupy(device, &kernels, LONG / 4)?;
    let began = Instant::now();
    drop(pinned);
    let took = began.elapsed();
    let verdict = if busy.is_done() {
        "waits"
    } else {
        "does not wait"
    };
    busy.blocking_wait()?;
    Ok(format!("it {verdict} for a running kernel ({took:.1?})"))
}

/// How much later an awaited fence is seen than an event that a thread spins on.
pub fn wake_latency(device: &Device) -> Result<String> {
    let kernels = Kernels::load(device)?;
    let mut delays = Vec::new();
    for round in 0..50 {
        let fence = occupy(device, &kernels, Duration::from_micros(3000 + 37 * round))?;
        let event = device.cuda_stream()?.record_event(None)?;
        let spinner = std::thread::spawn(move || {
            while event.try_is_complete() == Ok(false) {}
            Instant::now()
        });
        fence.blocking_wait()?;
        delays.push(Instant::now() - spinner.join().map_err(|_| "the spinner panicked")?);
    }
    delays.sort();
    Ok(format!(
        "median {:.0?}, worst {:.0?}",
        delays[25], delays[49]
    ))
}

/// A capture in the strictest mode fails if any other thread makes a call that it deems unsafe.
/// Meanwhile a pipeline here pins memory, allocates, copies and polls events.
pub fn capture_survives_a_pipeline(device: &Device) -> Result<String> {
    let capturing = device.cuda_stream()?.fork()?;
    let target = capturing.alloc_zeros::<u8>(4)?;
    let address = target.device_ptr(&capturing).0;
    capturing.synchronize()?;
    capturing.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    // SAFETY: the slice has four bytes, and outlives the graph.
    unsafe { sys::cuMemsetD8Async(address, 7, 4, capturing.cu_stream()) }.result()?;

    let mut batches = filled(40, |step| (1 + step as usize) << 16).to_device(device);
    let fed = (batches.blocking()).try_for_each(|batch| batch?.fence()?.blocking_wait());

    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = capturing.end_capture(flags)?;
    fed?;
    graph.ok_or("the capture gave no graph")?.launch()?;
    ensure(
        capturing.clone_dtoh(&target)? == [7; 4],
        "the graph wrote nothing",
    )?;
    Ok(String::new())
}

/// A refused allocation must not fail the device.
pub fn running_out_of_memory(device: &Device) -> Result<String> {
    let (_, total) = device.cuda_stream()?.context().mem_get_info()?;
    let refusal = device.zeros::<u8>(&[2 * total]).err();
    let refusal = refusal.ok_or("twice the GPU's memory was allocated")?;
    ensure(refusal.to_string().contains("OUT_OF_MEMORY"), refusal)?;
    let seen = read_all(device, &mut filled(3, |_| 1000).to_device(device))?;
    ensure(seen == [0, 1, 2], format!("then came {seen:?}"))?;
    Ok(String::new())
}

pub fn trap_fails_a_waiter(device: &Device) -> Result<String> {
    let kernels = Kernels::load(device)?;
    drop(occupy(device, &kernels, LONG / 4)?);
    kernels.fail()?;
    let waited = device.fence()?.blocking_wait();
    ensure(waited.is_err(), "the fence was passed")?;
    ensure(
        device.zeros::<u8>(&[1]).is_err(),
        "the device still takes work",
    )?;
    Ok(String::new())
}
