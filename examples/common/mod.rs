//! What every example does about flags and errors.

#![allow(dead_code, reason = "no example uses all of it")]

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::{self, ExitCode};

pub type Result<T = ()> = std::result::Result<T, feedrail::BoxError>;

/// Parses the command line. A wrong flag exits with 1, like any other error.
pub fn flags<F: clap::Parser>() -> F {
    F::try_parse().unwrap_or_else(|error| {
        let _ = error.print();
        process::exit(error.use_stderr().into())
    })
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

/// Names the file in an error.
pub fn about<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> String {
    move |cause| format!("{}: {cause}", path.display())
}

/// Appends JSON lines to a file, if one was asked for.
pub struct Log(Option<File>);

impl Log {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let open = |path| {
            File::options()
                .create(true)
                .append(true)
                .open(path)
                .map_err(about(path))
        };
        Ok(Self(path.map(open).transpose()?))
    }

    /// One write a line, so that a run which is killed leaves whole lines.
    pub fn append(&mut self, record: &serde_json::Value) -> io::Result<()> {
        match &mut self.0 {
            Some(file) => file.write_all(format!("{record}\n").as_bytes()),
            None => Ok(()),
        }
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
