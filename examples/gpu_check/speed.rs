//! feedrail beside plain cudarc loops, in turns.

#![allow(unsafe_code, reason = "cudarc's pinned allocation is unsafe")]

use std::time::{Duration, Instant};

use feedrail::prelude::*;
use feedrail::{BoxError, Buffers};

use crate::common::Result;
use crate::kernels::Kernels;

/// Batches of one row that cost nothing to make: whatever the pool's memory holds.
struct Blank {
    steps: usize,
    bytes: usize,
}

impl Dataset for Blank {
    type Item = Vec<u8>;

    fn len(&self) -> usize {
        self.steps
    }

    fn load(&self, _: usize) -> std::result::Result<Vec<u8>, BoxError> {
        Ok(vec![0; self.bytes])
    }

    fn load_batch(&self, rows: &[usize], buffers: &Buffers) -> feedrail::Result<Tensor<u8>> {
        buffers.tensor(&[rows.len(), self.bytes])
    }
}

fn batches(
    device: &Device,
    steps: usize,
    bytes: usize,
) -> Pipeline<impl Stage<Item = DeviceTensor<u8>> + use<>> {
    Blank { steps, bytes }
        .in_order()
        .batches(1)
        .workers(1)
        .depth(2)
        .to_device(device)
}

/// The median time of each side over five rounds, after one to warm up.
fn race(mut sides: [&mut dyn FnMut() -> Result; 2]) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..6 {
        for (side, times) in sides.iter_mut().zip(&mut times) {
            let began = Instant::now();
            side()?;
            times.push(began.elapsed());
        }
    }
    Ok(times.map(|mut times| {
        times[1..].sort();
        times[3].as_secs_f64()
    }))
}

pub fn bandwidth(device: &Device, scale: usize) -> Result<String> {
    let (steps, bytes, stream) = (8 * scale, scale << 20, device.cuda_stream()?);
    // SAFETY: the values are only copied.
    let pinned = unsafe { stream.context().alloc_pinned::<u8>(bytes) }?;
    let mut target = stream.alloc_zeros::<u8>(bytes)?;
    let mut ours = || {
        let step = |batch: DeviceTensor<u8>| batch.cuda(stream).map(drop);
        let mut sink = DeviceSink::new(device, step).depth(4);
        Ok(sink
            .blocking_run(&mut batches(device, steps, bytes))
            .map(drop)?)
    };
    let mut bare = || {
        (0..steps).try_for_each(|_| stream.memcpy_htod(&pinned, &mut target))?;
        Ok(stream.synchronize()?)
    };
    let [ours, bare] =
        race([&mut ours, &mut bare])?.map(|time| (steps * bytes) as f64 / time / 1e9);
    let figures = format!(
        "{ours:.1} GB/s, {:.3} of a bare pinned loop (target 0.95)",
        ours / bare
    );
    Ok(verdict(figures, ours / bare >= 0.95))
}

pub fn idle_time(device: &Device, scale: usize) -> Result<String> {
    const STEP: Duration = Duration::from_millis(5);
    let (steps, bytes, stream) = (4 * scale, scale << 18, device.cuda_stream()?);
    let kernels = Kernels::load(device)?;
    let (mut our_stamps, mut their_stamps) =
        (device.zeros(&[steps, 2])?, device.zeros(&[steps, 2])?);
    // SAFETY: the values are only copied.
    let pinned = unsafe { stream.context().alloc_pinned::<u8>(bytes) }?;
    let mut target = stream.alloc_zeros::<u8>(bytes)?;
    let mut ours = || {
        let mut rows = 0..;
        let step = |batch: DeviceTensor<u8>| {
            batch.cuda(stream)?;
            kernels.spin(&mut our_stamps, rows.next().unwrap_or(0), STEP)
        };
        Ok(DeviceSink::new(device, step)
            .blocking_run(&mut batches(device, steps, bytes))
            .map(drop)?)
    };
    let mut synchronizing = || {
        (0..steps).try_for_each(|row| {
            stream.memcpy_htod(&pinned, &mut target)?;
            kernels.spin(&mut their_stamps, row, STEP)?;
            Ok(stream.synchronize()?)
        })
    };
    let [ours, theirs] = race([&mut ours, &mut synchronizing])?;
    let idle = idle_percent(&our_stamps)?;
    let figures = format!(
        "{idle:.2}% (target under 1%), against {:.2}% when each step synchronizes; {:.3} times its step rate",
        idle_percent(&their_stamps)?,
        theirs / ours
    );
    Ok(verdict(figures, idle < 1.0))
}

/// Small images that are cropped, flipped and normalised on the GPU, beside the host's stages on
/// every core. A real run has 51,200 of 32 × 32, in batches of 512.
#[cfg(feature = "vision")]
pub fn resident_images(device: &Device, scale: usize) -> Result<String> {
    use feedrail::half::f16;
    use feedrail::vision::Transform;

    const EPOCHS: u64 = 4;
    let (count, side, batch) = (50 * scale * scale, scale.max(2), 16 * scale);
    let photos = crate::finishing::photos(count.try_into()?, [side; 2]);
    let resident = feedrail::Resident::new(photos.clone(), device)?;
    let crop = Transform::padded_random_crop(side, side / 8).random_horizontal_flip();
    let crop = crop.normalize_for_imagenet();
    let stream = device.cuda_stream()?;
    let step = |(images, _): (DeviceTensor<f16>, DeviceTensor<u16>)| images.cuda(stream).map(drop);
    let mut there = || {
        let images = resident.clone().shuffle().epochs(EPOCHS).pipeline();
        let batches = images.augment_resident(crop.clone()).batch(batch).collate();
        DeviceSink::new(device, step).blocking_run(&mut batches.to_device(device))?;
        Ok(())
    };
    let mut here = || {
        let images = photos.clone().shuffle().epochs(EPOCHS).pipeline();
        let batches = images.augment(crop.clone()).batch(batch).collate();
        DeviceSink::new(device, step).blocking_run(&mut batches.to_device(device))?;
        Ok(())
    };
    let [there, here] = race([&mut there, &mut here])?;
    Ok(format!(
        "{:.0} a second, {:.2} times the host's stages",
        (EPOCHS as usize * count) as f64 / there,
        here / there
    ))
}

fn idle_percent(stamps: &DeviceTensor<u64>) -> Result<f64> {
    let stamps = stamps.readback()?.blocking_wait()?;
    let busy: u64 = stamps.rows().map(|row| row[1] - row[0]).sum();
    Ok(100.0 - 100.0 * busy as f64 / (stamps[stamps.len() - 1] - stamps[0]) as f64)
}

fn verdict(figures: String, is_met: bool) -> String {
    format!(
        "{figures}; {}",
        if is_met {
            "target met"
        } else {
            "TARGET MISSED"
        }
    )
}
