//! What every example does about flags and errors.

#![allow(dead_code, reason = "no example uses all of it")]

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode};

pub type Result<T = ()> = std::result::Result<T, feedrail::BoxError>;

/// Parses the command line. A wrong flag exits with 1, like any other error.
pub fn flags<F: clap::Parser>() -> F {
    F::try_parse().unwrap_or_else(|error| {
        let _ = error.print();
        process::exit(error.use_stderr().into())
    })
}

/// Opens the devices that a flag names.
pub fn devices(names: &[String]) -> feedrail::Result<Vec<feedrail::Device>> {
    names.iter().map(|name| name.parse()).collect()
}

/// Prints an error on standard error, and picks the exit code.
pub fn report(result: Result) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Prints a line. Where `println!` would panic, as on a closed pipe, this is an error.
pub fn say(line: impl std::fmt::Display) -> Result {
    Ok(writeln!(io::stdout(), "{line}").map_err(about("standard output".as_ref()))?)
}

/// Names the file in an error.
pub fn about<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> String {
    move |cause| format!("{}: {cause}", path.display())
}

/// Appends JSON lines to a file, if one was asked for.
pub struct Log(Option<(File, PathBuf)>);

impl Log {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let open = |path: &Path| {
            let file = File::options().create(true).append(true).open(path);
            file.map(|file| (file, path.into())).map_err(about(path))
        };
        Ok(Self(path.map(open).transpose()?))
    }

    /// One write a line, so that a run which is killed leaves whole lines.
    pub fn append(&mut self, record: &serde_json::Value) -> Result {
        if let Some((file, path)) = &mut self.0 {
            let line = format!("{record}\n");
            file.write_all(line.as_bytes()).map_err(about(path))?;
        }
        Ok(())
    }
}

/// Catches SIGINT and SIGTERM from this call on. The future resolves at the first.
#[cfg(unix)]
pub fn interrupted() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Catches Ctrl-C from this call on. The future resolves at the first.
#[cfg(windows)]
pub fn interrupted() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { drop(interrupt.recv().await) })
}

/// A `PATH:WEIGHT` on the command line.
#[derive(Clone)]
pub struct Weighted {
    pub path: String,
    pub weight: f64,
}

impl std::str::FromStr for Weighted {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parse = |(path, weight): (&str, &str)| {
            Some(Self {
                path: path.into(),
                weight: weight.parse().ok()?,
            })
        };
        text.rsplit_once(':')
            .and_then(parse)
            .ok_or("expected a path and a weight, as in web:0.7")
    }
}

/// This rank's rows of a step.
pub fn local_batch(global_batch: usize, rank: feedrail::Rank) -> Result<usize> {
    let ranks = rank.world_size();
    if !global_batch.is_multiple_of(ranks) {
        return Err(format!("{ranks} ranks cannot share a global batch of {global_batch}").into());
    }
    Ok(global_batch / ranks)
}
