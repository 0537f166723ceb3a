//! Checks feedrail on real GPUs, and measures it. `hardware/README.md` says how to build and read it.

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

    /// Run only these parts, with commas
    #[arg(long, value_name = "PARTS", value_delimiter = ',')]
    only: Vec<Part>,

    /// Only open the GPUs, and print their names
    #[arg(long)]
    list: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Contract,
    Kernels,
    Resident,
    Driver,
    Speed,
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
    let is_wanted = |part| flags.only.is_empty() || flags.only.contains(&part);
    let mut report = |name: &str, outcome: Result<String>| match outcome {
        Ok(figures) if figures.is_empty() => say(format!("ok {name}")),
        Ok(figures) if is_real => say(format!("ok {name}: {figures}")),
        Ok(_) => say(format!("ok {name}: unmeasured, as this is no GPU")),
        Err(cause) => {
            failures += 1;
            say(format!("FAILED {name}: {cause}"))
        }
    };
    if is_wanted(Part::Contract) {
        for (name, clause) in contract::CLAUSES {
            report(name, clause(&devices).map(|()| String::new()))?;
        }
    }
    #[cfg(feature = "vision")]
    for (name, clause) in finishing::CLAUSES {
        let part = if name.contains("resident") {
            Part::Resident
        } else {
            Part::Kernels
        };
        if is_wanted(part) {
            let scale = if is_real { 40 } else { 1 };
            report(name, clause(first, scale).map(|()| String::new()))?;
        }
    }
    #[cfg(not(feature = "vision"))]
    if flags.only.contains(&Part::Kernels) || flags.only.contains(&Part::Resident) {
        return Err("the checks of the kernels need `--features vision`".into());
    }
    if is_wanted(Part::Speed) {
        let scale = if is_real { 32 } else { 1 };
        report("wake latency", driver::wake_latency(first))?;
        report("upload bandwidth", speed::bandwidth(first, scale))?;
        report("idle time", speed::idle_time(first, scale))?;
        #[cfg(feature = "vision")]
        report("resident image rate", speed::resident_images(first, scale))?;
    }
    if is_wanted(Part::Driver) {
        report(
            "uploads pass a busy compute stream",
            driver::uploads_pass_compute(first),
        )?;
        report(
            "freeing pinned memory",
            driver::freeing_pinned_memory(first),
        )?;
        report(
            "a graph capture survives a running pipeline",
            driver::capture_survives_a_pipeline(first),
        )?;
        report(
            "a GPU that is too small is an error, and goes on",
            driver::running_out_of_memory(first),
        )?;
        // Last, as the device is of no use afterwards.
        report("a trap fails a waiter", driver::trap_fails_a_waiter(first))?;
    }
    match failures {
        0 => say("passed"),
        _ => Err(format!("{failures} checks failed").into()),
    }
}
