//! Feeds batches of 1 MiB to one device or several, and checks every byte that arrives.
//!
//! It launches no kernel, and needs only the driver.

mod common;

use std::collections::VecDeque;
use std::process::ExitCode;

use feedrail::prelude::*;
use feedrail::{Readback, Rng};

use common::Result;

const ROWS: usize = 64;
const ROW_BYTES: usize = 16 << 10;

/// Feeds batches to devices, and checks every byte.
#[derive(clap::Parser)]
struct Flags {
    /// host, or cuda:N; several, with commas, share each batch
    #[arg(long, value_delimiter = ',', default_value = "auto")]
    device: Vec<String>,

    /// Batches to feed
    #[arg(long, value_name = "N", default_value_t = 100)]
    steps: usize,

    /// Copy from ordinary memory
    #[arg(long)]
    no_pin: bool,

    /// End the process once so many batches are verified, while the pipeline still fills others
    #[arg(long, value_name = "N")]
    exit_after: Option<usize>,
}

#[tokio::main]
async fn main() -> ExitCode {
    common::report(feed(common::flags()).await)
}

async fn feed(flags: Flags) -> Result {
    let devices = common::devices(&flags.device)?;
    let samples = flags.steps.checked_mul(ROWS).ok_or("too many steps")?;
    let batches = (0..samples)
        .pipeline()
        .par_map(row)
        .depth(2 * ROWS)
        .batch(ROWS)
        .collate();
    let mut batches = match &devices[..] {
        [device] => batches
            .to_device(device)
            .pin_memory(!flags.no_pin)
            .map(|all| vec![all])
            .boxed(),
        _ => batches.scatter(&devices).pin_memory(!flags.no_pin).boxed(),
    };

    let (mut pending, mut checked) = (VecDeque::new(), 0);
    let mut sink = DeviceSink::new(&devices, |parts: Vec<DeviceTensor<u8>>| -> Result {
        for part in parts {
            pending.push_back(copy_back(&part)?);
        }
        let done = pending.iter().take_while(|copy| copy.is_done()).count();
        for arrived in pending.drain(..done) {
            check(&arrived.blocking_wait()?, &mut checked)?;
        }
        if flags
            .exit_after
            .is_some_and(|steps| checked / ROWS >= steps)
        {
            std::process::exit(0);
        }
        Ok(())
    });
    sink.run(&mut batches).await?;
    for copy in pending {
        check(&copy.await?, &mut checked)?;
    }
    if checked != samples {
        return Err(format!("{checked} samples arrived, of {samples}").into());
    }
    common::say(format!("verified {}", checked / ROWS))
}

fn row(sample: usize) -> Vec<u8> {
    let (mut rng, mut row) = (Rng::new(sample as u64), vec![0; ROW_BYTES]);
    for word in row.as_chunks_mut().0 {
        *word = rng.next_u64().to_le_bytes();
    }
    row
}

/// The step: a copy on the compute stream, where a trainer would launch its kernels.
fn copy_back(batch: &DeviceTensor<u8>) -> Result<Readback<u8>> {
    let device = batch.device();
    let mut copy = device.zeros(batch.shape())?;
    if device.is_host() {
        copy.host_mut()?.copy_from_slice(batch.host()?);
    } else {
        let stream = device.cuda_stream()?;
        stream.memcpy_dtod(&batch.cuda(stream)?, &mut copy.cuda_mut(stream)?)?;
    }
    Ok(copy.readback()?)
}

fn check(arrived: &Tensor<u8>, next_sample: &mut usize) -> Result {
    for found in arrived.rows() {
        if found != row(*next_sample) {
            return Err(format!("sample {next_sample} arrived damaged").into());
        }
        *next_sample += 1;
    }
    Ok(())
}
