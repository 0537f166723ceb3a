//! The GPU examples, in processes of their own.

use std::path::Path;
use std::process::Command;

use crate::cargo::{example, failed, succeeded};
use crate::common::assert_mentions;
use crate::driver::{FOLDER, INSTALLED, STUBS};

fn on_stand_in(name: &str, flags: &str) -> Command {
    let mut program = example(name);
    program
        .args(flags.split_whitespace())
        .env("LD_LIBRARY_PATH", &*FOLDER);
    program
}

#[track_caller]
fn output_of(name: &str, flags: &str) -> String {
    let output = on_stand_in(name, flags).output().unwrap();
    assert!(output.stderr.is_empty(), "{output:?}");
    succeeded(output)
}

#[test]
fn gpu_feed_verifies_every_byte() {
    for devices in [
        "host",
        "host,host,host",
        "cuda:1",
        "cuda:1 --no-pin",
        "cuda:1,cuda:2,cuda:3",
    ] {
        assert_eq!(
            output_of("gpu_feed", &format!("--steps 12 --device {devices}")),
            "verified 12\n"
        );
    }
}

#[test]
fn data_parallel_matches_one_device() {
    for flags in ["", "--device cuda:1,cuda:2,cuda:3,cuda:4"] {
        assert_eq!(
            output_of("data_parallel", flags),
            "matched 21 steps on 4 devices\n"
        );
    }
}

#[test]
fn gpu_graphs_ends_with_the_same_weights_on_the_host_and_by_replay() {
    let [host, replayed] = ["host", "cuda:1"].map(|device| {
        let output = output_of("gpu_graphs", &format!("--steps 20 --device {device}"));
        output.lines().last().unwrap().to_owned()
    });
    assert!(host.starts_with("matched after 20 steps: [0.3"), "{host}");
    assert_eq!(host, replayed);
}

#[test]
fn the_hardware_check_passes_and_quotes_no_timing() {
    let output = output_of("gpu_check", "--device cuda:1 --only speed");
    assert!(
        output.ends_with("passed\n") && !output.contains("GB/s"),
        "{output}"
    );
    assert_mentions(&output, &["upload bandwidth: unmeasured"]);
}

#[test]
fn auto_falls_back_only_where_there_is_no_gpu() {
    let run = |code: &str, flags: &str| {
        on_stand_in("gpu_feed", flags)
            .env("STAND_IN_INIT", code)
            .output()
            .unwrap()
    };
    for (code, cause) in [("34", "stub"), ("100", "no GPU is visible")] {
        assert_mentions(&failed(run(code, "--device cuda:0")), &["cuda:0", cause]);
        assert_eq!(succeeded(run(code, "--steps 1")), "verified 1\n");
    }
    assert_mentions(
        &failed(run("803", "--steps 1")),
        &["SYSTEM_DRIVER_MISMATCH"],
    );

    let mut rank = on_stand_in("gpu_feed", "--steps 1");
    rank.envs([
        ("RANK", "600"),
        ("WORLD_SIZE", "1024"),
        ("LOCAL_RANK", "600"),
    ]);
    assert_mentions(&failed(rank.output().unwrap()), &["cuda:600"]);
}

/// Runs `gpu_feed` on `auto`, with the toolkit's stub first on the library path.
fn behind_the_stub(next: &Path) -> Command {
    let mut program = example("gpu_feed");
    let path = std::env::join_paths([&STUBS, next]).unwrap();
    program.args(["--steps", "1"]).env("LD_LIBRARY_PATH", path);
    program
}

#[test]
fn a_stub_that_hides_a_driver_is_an_error_unless_no_gpu_is_visible() {
    let error = failed(behind_the_stub(&INSTALLED).output().unwrap());
    assert_mentions(&error, &["hides the installed driver", "LD_LIBRARY_PATH"]);

    let hidden = behind_the_stub(&INSTALLED)
        .env("STAND_IN_INIT", "100")
        .output()
        .unwrap();
    assert!(hidden.stderr.is_empty(), "{hidden:?}");
    assert_eq!(succeeded(hidden), "verified 1\n");
}

#[test]
fn a_stub_under_both_names_gives_the_host_with_a_warning() {
    let links = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(STUBS.join("libcuda.so"), links.path().join("libcuda.so.1"))
        .unwrap();
    let output = behind_the_stub(links.path()).output().unwrap();
    assert_mentions(
        &String::from_utf8_lossy(&output.stderr),
        &["warning: using the host", "stub"],
    );
    assert_eq!(succeeded(output), "verified 1\n");
}

/// With a real driver installed, the error is about the ordinal.
#[test]
fn a_missing_driver_is_an_error() {
    let error = failed(
        example("gpu_feed")
            .args(["--device", "cuda:999"])
            .output()
            .unwrap(),
    );
    assert!(error.starts_with("error: cuda:999: "), "{error}");
}
