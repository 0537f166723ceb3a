//! What must hold on any driver. `cargo test` runs these on the stand-in.

use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{BoxError, ResumablePipeline};

use crate::kernels::Kernels;

type Result<T = ()> = std::result::Result<T, BoxError>;
type Clause = fn(&[Device]) -> Result;

pub const CLAUSES: [(&str, Clause); 7] = [
    (
        "every byte arrives, pinned, staged or pageable",
        every_byte_arrives,
    ),
    ("a pool of one never mixes batches", pool_of_one),
    ("batches above the cap arrive", above_the_cap),
    ("limits and restores hold", limits_and_restores),
    ("a pipeline can be dropped in mid-copy", dropped_in_mid_copy),
    ("scatter, gather and reduce keep order", collectives),
    ("a slice can be handed over", hand_over),
];

pub fn ensure(holds: bool, otherwise: impl std::fmt::Display) -> Result {
    if holds {
        Ok(())
    } else {
        Err(otherwise.to_string().into())
    }
}

/// Batch `i` is one row of `width(i)` copies of `i`.
pub fn filled(
    steps: u32,
    width: impl Fn(u32) -> usize + Send + Sync + 'static,
) -> ResumablePipeline<Tensor<u32>> {
    let rows = InMemory::from_iter(0..steps)
        .pipeline()
        .map(move |i| vec![i; width(i)]);
    rows.batch(1).collate().boxed_resumable()
}

/// Reads each batch back behind some slow compute, and returns what it was filled with.
pub fn read_all<S: Stage<Item = DeviceTensor<u32>>>(
    device: &Device,
    batches: &mut Pipeline<S>,
) -> Result<Vec<u32>> {
    let (kernels, mut stamps) = (Kernels::load(device)?, device.zeros(&[2])?);
    let (mut pending, mut seen) = (std::collections::VecDeque::new(), Vec::new());
    let mut check = |values: Tensor<u32>| {
        seen.push(values[0]);
        ensure(
            values.iter().all(|&value| value == values[0]),
            format!("a mixed batch: {values:?}"),
        )
    };
    let mut sink = DeviceSink::new(device, |batch: DeviceTensor<u32>| -> Result {
        kernels.spin(&mut stamps, 0, Duration::from_micros(200))?;
        pending.push_back(batch.readback()?);
        let arrived = pending.iter().take_while(|copy| copy.is_done()).count();
        for done in pending.drain(..arrived) {
            check(done.blocking_wait()?)?;
        }
        Ok(())
    });
    sink.blocking_run(batches)?;
    pending
        .into_iter()
        .try_for_each(|copy| check(copy.blocking_wait()?))?;
    Ok(seen)
}

fn expect(seen: Vec<u32>, steps: std::ops::Range<u32>) -> Result {
    ensure(
        seen.iter().copied().eq(steps.clone()),
        format!("expected {steps:?}, saw {seen:?}"),
    )
}

fn every_byte_arrives(devices: &[Device]) -> Result {
    let (device, batches) = (&devices[0], || filled(60, |i| 1 + 1009 * (i as usize % 7)));
    expect(read_all(device, &mut batches().to_device(device))?, 0..60)?;
    // A clone is in ordinary memory.
    expect(
        read_all(
            device,
            &mut batches().map(|batch| batch.clone()).to_device(device),
        )?,
        0..60,
    )?;
    expect(
        read_all(device, &mut batches().to_device(device).pin_memory(false))?,
        0..60,
    )
}

fn pool_of_one(devices: &[Device]) -> Result {
    let device = devices[0].clone().with_pinned_memory(64 << 10)?;
    expect(
        read_all(&device, &mut filled(1000, |_| 8 << 10).to_device(&device))?,
        0..1000,
    )
}

fn above_the_cap(devices: &[Device]) -> Result {
    let device = devices[0].clone().with_pinned_memory(64 << 10)?;
    expect(
        read_all(&device, &mut filled(5, |_| 50_001).to_device(&device))?,
        0..5,
    )?;
    ensure(device.pinned_bytes() <= 64 << 10, "the cap was passed")
}

fn limits_and_restores(devices: &[Device]) -> Result {
    let build = || filled(20, |_| 100).to_device(&devices[0]).depth(4);
    let (mut first, mut second) = (build(), build());
    first.controller().limit(3);
    expect(read_all(&devices[0], &mut first)?, 0..3)?;
    second.restore(&first.checkpoint())?;
    expect(read_all(&devices[0], &mut second)?, 3..20)?;
    first.reset(0)?;
    expect(read_all(&devices[0], &mut first)?, 0..20)
}

fn dropped_in_mid_copy(devices: &[Device]) -> Result {
    for _ in 0..20 {
        let mut batches = filled(9, |_| 1 << 16).to_device(&devices[0]);
        drop(batches.blocking_next().ok_or("no batch")??.readback()?);
    }
    expect(
        read_all(
            &devices[0],
            &mut filled(9, |_| 1 << 16).to_device(&devices[0]),
        )?,
        0..9,
    )
}

fn collectives(devices: &[Device]) -> Result {
    let four: Vec<Device> = devices.iter().cycle().take(4).cloned().collect();
    for (rows, shares) in [(10, &[3, 3, 2, 2][..]), (3, &[1, 1, 1])] {
        let batch = Tensor::from_vec(Vec::from_iter(0..rows * 2), &[rows, 2])?;
        let parts = feedrail::scatter(batch.clone(), &four)?;
        ensure(
            parts.iter().map(|part| &part.shape()[0]).eq(shares),
            format!("{parts:?}"),
        )?;
        let back = four[1].gather(&parts)?.readback()?.blocking_wait()?;
        ensure(back == batch, format!("gathered {back:?}"))?;
    }
    let (kernels, mut weights) = (
        Kernels::load(&four[0])?,
        four[1].upload(Tensor::from(vec![1.0, 2.5]))?,
    );
    let copies = feedrail::broadcast(&mut weights, &four)?;
    let sum = four[0].reduce(copies, |sum, part| kernels.add(sum, part))?;
    let sum = sum.readback()?.blocking_wait()?;
    ensure(*sum == [4.0, 10.0], format!("summed to {sum:?}"))
}

/// As candle does it: through a context object of its own, on the per-thread stream.
fn hand_over(devices: &[Device]) -> Result {
    let ordinal = devices[0].cuda_stream()?.context().ordinal();
    let stream = cudarc::driver::CudaContext::new(ordinal)?.per_thread_stream();
    let device = Device::from_stream(&stream)?;
    let mut seen = Vec::new();
    for batch in filled(30, |_| 5000).to_device(&device) {
        let slice = batch?.into_cuda(&stream)?;
        seen.push(device.readback(&slice)?);
    }
    let last = |copy: feedrail::Readback<u32>| Ok(copy.blocking_wait()?[4999]);
    expect(seen.into_iter().map(last).collect::<Result<_>>()?, 0..30)
}
