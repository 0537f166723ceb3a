//! Checks feedrail on real GPUs, and measures it. `docs/gpu.md` says how to build and read it.

#[path = "../common/mod.rs"]
mod common;
mod contract;
mod driver;
#[cfg(feature = "vision")]
mod finishing;
#[path = "../common/kernels.rs"]
mod kernels;
mod speed;

use std::process::ExitCode;

use common::{Result, say};

/// Checks feedrail on real GPUs, and measures it.
#[derive(clap::Parser)]
struct Flags {
    /// The GPUs to use, with commas. Name two to check copies between them
    #[arg(long, value_delimiter = ',', default_value = "cuda:0")]
    device: Vec<String>,

    /// Only open the GPUs, and print their names
    #[arg(long)]
    list: bool,
}

fn main() -> ExitCode {
    common::report(check(common::flags()))
}

fn check(flags: Flags) -> Result {
    let devices = common::devices(&flags.device)?;
    let first = &devices[0];
    first.cuda_stream()?;
    for device in &devices {
        say(format!("{device}: {}", device.name()?))?;
    }
    if flags.list {
        return Ok(());
    }
    let is_real = first.name()? != "stand-in";
    let mut failures = 0;
    let mut report = |name: &str, outcome: Result<String>| match outcome {
        Ok(figures) if figures.is_empty() => say(format!("ok {name}")),
        Ok(figures) if is_real => say(format!("ok {name}: {figures}")),
        Ok(_) => say(format!("ok {name}: unmeasured, as this is no GPU")),
        Err(cause) => {
            failures += 1;
            say(format!("FAILED {name}: {cause}"))
        }
    };
    for (name, clause) in contract::CLAUSES {
        report(name, clause(&devices).map(|()| String::new()))?;
    }
    #[cfg(feature = "vision")]
    for (name, clause) in finishing::CLAUSES {
        let scale = if is_real { 40 } else { 1 };
        report(name, clause(first, scale).map(|()| String::new()))?;
    }
    report(
        "uploads pass a busy compute stream",
        driver::uploads_pass_compute(first),
    )?;
    report(
        "freeing pinned memory",
        driver::freeing_pinned_memory(first),
    )?;
    report("wake latency", driver::wake_latency(first))?;
    report(
        "a graph capture survives a running pipeline",
        driver::capture_survives_a_pipeline(first),
    )?;
    let scale = if is_real { 32 } else { 1 };
    report("upload bandwidth", speed::bandwidth(first, scale))?;
    report("idle time", speed::idle_time(first, scale))?;
    // Last, as the device is of no use afterwards.
    report("a trap fails a waiter", driver::trap_fails_a_waiter(first))?;
    match failures {
        0 => say("passed"),
        _ => Err(format!("{failures} checks failed").into()),
    }
}
