//! What a test may need beyond cargo. Such a test has `#[ignore = "needs ..."]`, and fails if it is
//! run without what it needs.

use std::path::{Path, PathBuf};

#[track_caller]
pub fn needs(variable: &str) -> String {
    let Ok(value) = std::env::var(variable) else {
        panic!("this test needs {variable}, which CONTRIBUTING.md describes");
    };
    value
}

/// The folder of public test files. A test that reads it has `the_public_` in its name, by which
/// `.ci/run` leaves it out on a machine that lacks the folder.
#[track_caller]
pub fn corpus() -> PathBuf {
    needs("FEEDRAIL_CORPUS").into()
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
