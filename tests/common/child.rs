//! Runs a test's body in a process of its own, for what is global or ends a process.

use std::process::{Command, Output};

const CASE: &str = "FEEDRAIL_TEST_CASE";

/// In a child, the case that its parent asked for.
pub fn child_case() -> Option<String> {
    std::env::var(CASE).ok()
}

/// A command that runs only the calling test again, where `child_case` gives `case`.
pub fn child(case: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let thread = std::thread::current();
    command.arg(thread.name().unwrap());
    command.args(["--exact", "--include-ignored", "--nocapture"]);
    command.env(CASE, case);
    command
}

/// Runs a child that must pass, and returns its standard error.
#[track_caller]
pub fn passes(child: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = child.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        status.success() && stdout.contains("1 passed"),
        "{status}\n{stdout}\n{stderr}"
    );
    stderr
}

/// The most memory that this process has had, in MiB.
pub fn peak_mib() -> u64 {
    status_mib("VmHWM:")
}

/// Like `peak_mib`, but without mapped files. A test program's own code can take 50 MiB.
pub fn peak_data_mib() -> u64 {
    let files = status_mib("RssFile:");
    peak_mib().saturating_sub(files)
}

fn status_mib(field: &str) -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once(field).unwrap();
    let kib = rest.split_whitespace().next().unwrap();
    kib.parse::<u64>().unwrap() >> 10
}
