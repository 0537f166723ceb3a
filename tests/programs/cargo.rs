//! Finds what cargo built.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;

/// The file of each target. After `cargo test --all-features`, nothing is left to build.
static ARTIFACTS: LazyLock<HashMap<String, PathBuf>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--examples",
        "--all-features",
        "--message-format=json",
    ]);
    let messages = succeeded(
        cargo
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .output()
            .unwrap(),
    );
    let artifact = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let (name, file) = (
            message["target"]["name"].as_str()?,
            message["filenames"][0].as_str()?,
        );
        Some((name.to_owned(), file.into()))
    };
    messages.lines().filter_map(artifact).collect()
});

pub fn artifact(name: &str) -> &'static PathBuf {
    &ARTIFACTS[name]
}

pub fn example(name: &str) -> Command {
    Command::new(artifact(name))
}

/// Returns the standard output of a program that exited with 0.
#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// Returns the standard error of a program that exited with 1.
#[track_caller]
pub fn failed(output: Output) -> String {
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// Type-checks `main`'s body, with the prelude imported.
pub fn check(body: &str) -> Output {
    check_program(&format!(
        "use feedrail::prelude::*;\nfn main() {{ {body} }}"
    ))
}

/// Type-checks a program that depends on feedrail, serde and serde_json.
pub fn check_program(program: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("main.rs");
    std::fs::write(&source, program).unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc
        .args(["--edition=2024", "--emit=metadata", "--out-dir"])
        .arg(folder.path())
        .arg(source);
    for name in ["feedrail", "serde", "serde_json"] {
        let library = format!("{name}={}", artifact(name).display());
        rustc.arg("--extern").arg(library);
    }
    rustc
        .arg("-L")
        .arg(artifact("futures").parent().unwrap())
        .output()
        .unwrap()
}
