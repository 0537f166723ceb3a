//! A real consumer of DLPack.

use std::process::Command;

use crate::cargo::{artifact, succeeded};
use crate::common::corpus::needs;

#[test]
#[ignore = "needs FEEDRAIL_PYTHON"]
fn numpy_takes_each_type_in_place_and_frees_it() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/dlpack/consumer.py");
    let mut python = Command::new(needs("FEEDRAIL_PYTHON"));
    python.arg(script).arg(artifact("dlpack_producer"));
    // numpy has every type but `bf16`.
    let output = succeeded(python.arg("numpy").output().unwrap());
    assert_eq!(output, "13 types\n");
}
