//! Everyday work through each interface, beside the best of its peers in Python.
//!
//! `FEEDRAIL_PYTHON` names a Python that has the peers, such as the one that `benches/peers/run`
//! installs. `everyday.py` makes the files and times the peers. For feedrail's turns it prints a
//! request, which this program answers. Arguments choose the cases whose names contain them.

mod bare;
mod datasets;
#[cfg(feature = "vision")]
mod images;
mod readers;
mod sequences;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use feedrail::BoxError;
use feedrail::prelude::*;

const BATCH: usize = 256;

/// Reads one epoch, and returns its number of samples.
type Epoch = Box<dyn FnMut() -> Result<usize, BoxError>>;

fn count<S: Stage>(
    items: Pipeline<S>,
    samples: impl Fn(S::Item) -> usize,
) -> Result<usize, BoxError> {
    items.into_iter().map(|item| Ok(samples(item?))).sum()
}

fn prepare(source: &str, interface: &str, path: &Path) -> Result<Epoch, BoxError> {
    #[cfg(feature = "vision")]
    if let Some(epoch) = images::prepare(source, interface, path)? {
        return Ok(epoch);
    }
    if let Some(epoch) = sequences::prepare(source, path)? {
        return Ok(epoch);
    }
    let epoch = match interface {
        bare::ON_ALL_CORES | bare::ALONE => bare::prepare(source, interface == bare::ALONE, path)?,
        _ => datasets::prepare(source, interface, path)?
            .or_else(|| readers::prepare(source, interface, path)),
    };
    epoch.ok_or_else(|| format!("{source} has no interface {interface}").into())
}

fn main() -> Result<(), BoxError> {
    let python = std::env::var_os("FEEDRAIL_PYTHON");
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut peers =
        Command::new(python.ok_or("set FEEDRAIL_PYTHON to a Python that has the peers")?)
            .arg(root.join("benches/everyday/everyday.py"))
            .arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("everyday"))
            .args(std::env::args().skip(1).filter(|arg| !arg.starts_with('-')))
            .env("HF_HUB_OFFLINE", "1")
            .env("FEEDRAIL_HAS_VISION", cfg!(feature = "vision").to_string())
            .env(
                "FEEDRAIL_HAS_TOKENIZE",
                cfg!(feature = "tokenize").to_string(),
            )
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
    let (mut answers, requests) = peers
        .stdin
        .take()
        .zip(peers.stdout.take())
        .ok_or("no pipes")?;
    let mut epochs = Vec::new();
    for line in BufReader::new(requests).lines() {
        let line = line?;
        match Vec::from_iter(line.split('\t'))[..] {
            ["open", source, path, ref interfaces @ ..] => {
                epochs.clear();
                for interface in interfaces {
                    epochs.push(prepare(source, interface, Path::new(path))?);
                }
            }
            ["time", interface, repeats] => {
                let (epoch, began) = (&mut epochs[interface.parse::<usize>()?], Instant::now());
                let samples = (0..repeats.parse()?)
                    .map(|_: u32| epoch())
                    .sum::<Result<usize, _>>()?;
                writeln!(answers, "{samples} {}", began.elapsed().as_secs_f64())?;
            }
            _ => println!("{line}"),
        }
    }
    match peers.wait()? {
        status if status.success() => Ok(()),
        status => Err(format!("the peers failed: {status}").into()),
    }
}
