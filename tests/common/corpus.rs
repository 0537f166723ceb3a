//! What a test may need beyond cargo.

use std::io::Write;
use std::path::{Path, PathBuf};

/// Reads a variable, or says that the test is skipped. The harness would hide an `eprintln!`.
pub fn needs(variable: &str) -> Option<String> {
    let value = std::env::var(variable).ok();
    if value.is_none() {
        let required = std::env::var("FEEDRAIL_REQUIRE").unwrap_or_default();
        assert!(
            !required.contains(variable),
            "{variable} is required, and is not set"
        );
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "skipped {test}: {variable} is not set");
    }
    value
}

/// The folder of public test files.
pub fn corpus() -> Option<PathBuf> {
    needs("FEEDRAIL_CORPUS").map(PathBuf::from)
}

pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let found = Vec::from_iter(
        paths.filter(|path| path.extension().is_some_and(|found| found == extension)),
    );
    assert!(!found.is_empty(), "{folder:?}");
    found
}
