//! The scripts in `hardware/`, on the stand-in and with the debug programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use jpeg_encoder::{ColorType, Encoder};
use tempfile::TempDir;

use crate::cargo::{artifact, failed, succeeded};
use crate::common::assert_mentions;
use crate::common::child::{child, child_case, passes};
use crate::driver::FOLDER;

#[path = "../../benches/support/mod.rs"]
mod support;

/// A folder with `my photos` in it, and room for `staged`.
struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        let photos = workspace.path("my photos/cats");
        fs::create_dir_all(&photos).unwrap();
        for (name, shade) in [("a 1.jpg", 30), ("b.JPEG", 200)] {
            let encoder = Encoder::new_file(photos.join(name), 80).unwrap();
            encoder
                .encode(&[shade; 32 * 24 * 3], 32, 24, ColorType::Rgb)
                .unwrap();
        }
        workspace
    }

    fn staged() -> Self {
        let workspace = Self::new();
        succeeded(workspace.stage());
        workspace
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn stage(&self) -> Output {
        let mut stage = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("hardware/stage"));
        stage
            .current_dir(&self.0)
            .args(["my photos", "--into", "staged", "--link"]);
        stage
            .arg(artifact("gpu_check").parent().unwrap())
            .output()
            .unwrap()
    }

    /// Returns the exit code and the report. It runs without torch, unless `env` says otherwise.
    fn run(&self, flags: &str, env: &[(&str, &str)]) -> (i32, String) {
        let mut run = Command::new(self.path("staged/run"));
        run.arg("--quick").args(flags.split_whitespace());
        run.env("LD_LIBRARY_PATH", &*FOLDER).env("PYTHON", "false");
        let output = run.envs(env.iter().copied()).output().unwrap();
        let report = fs::read_to_string(self.path("staged/report.txt")).unwrap();
        assert_eq!(report.as_bytes(), output.stdout);
        (output.status.code().unwrap(), report)
    }
}

#[test]
fn a_quick_run_passes_and_says_that_it_met_no_gpu() {
    let (code, report) = Workspace::staged().run("--device cuda:1,cuda:2", &[]);
    assert_eq!(code, 0, "{report}");
    assert_mentions(
        &report,
        &[
            "photos: 2,",
            "ok      gpu_check",
            "exit code 0: 20 runs",
            "skipped gpu_feed under compute-sanitizer",
            "idle_percent",
            "skipped images onto the GPU, torch",
            "ok      text",
            "ok      images from shards",
            "not on a GPU",
            "\npassed: 11 ok, 3 skipped, 0 failed",
        ],
    );
}

#[test]
fn each_kind_of_failure_is_reported_and_later_cases_still_run() {
    let workspace = Workspace::staged();
    let cases = [
        (
            "70-wrong.sh",
            "check wrong 60 sh -c 'echo the cause; exit 3'",
        ),
        ("71-hung.sh", "check hung 1 tail -f /dev/null"),
        ("72-typo.sh", "no_such_helper\ncheck unreached 60 true"),
        ("73-fine.sh", "check fine 60 echo TARGET MISSED"),
    ];
    for (name, script) in cases {
        fs::write(workspace.path("staged/cases").join(name), script).unwrap();
    }
    let (code, report) = workspace.run("wrong hung typo fine", &[]);
    assert_eq!(code, 1, "{report}");
    assert_mentions(
        &report,
        &[
            "the cause\nFAILED  wrong (exit code 3)",
            "FAILED  hung (stopped after 1 s)",
            "FAILED  72-typo.sh",
            "s, but TARGET MISSED)",
            "\nFAILED: 2 ok, 0 skipped, 3 failed",
        ],
    );

    let (code, report) = workspace.run("--seconds 0 fine", &[]);
    assert_eq!(code, 1, "{report}");
    assert_mentions(&report, &["FAILED  fine (not run"]);

    let (code, report) = workspace.run("exits", &[("STAND_IN_INIT", "803")]);
    assert_eq!(code, 1, "{report}");
    assert_mentions(
        &report,
        &["exit code 1: 20 runs", "FAILED  20 one-step runs"],
    );
}

#[test]
fn the_sanitizer_and_torch_are_run_where_they_are_present() {
    let workspace = Workspace::staged();
    // With `echo` for the tool, the report shows its arguments.
    let (code, report) = workspace.run("sanitizer", &[("COMPUTE_SANITIZER", "echo")]);
    assert_eq!(code, 0, "{report}");
    assert_mentions(
        &report,
        &["\n--error-exitcode 1 ", "ok      gpu_feed under"],
    );
    assert_eq!(
        workspace
            .run("sanitizer", &[("COMPUTE_SANITIZER", "false")])
            .0,
        1
    );

    // feedrail's side is slow in a debug build, and the quick run covers it.
    fs::remove_file(workspace.path("staged/bin/gpu_images")).unwrap();
    let (_, report) = workspace.run("images", &[("PYTHON", "echo")]);
    assert_mentions(
        &report,
        &["staged/onto_gpu.py ", "ok      images onto the GPU, torch"],
    );
}

#[test]
fn staging_takes_22_mb_of_photos_at_most_and_replaces_only_its_own_folder() {
    let workspace = Workspace::new();
    for name in ["my photos/0.jpg", "my photos/1.jpg"] {
        fs::File::create(workspace.path(name))
            .unwrap()
            .set_len(16_000_000)
            .unwrap();
    }
    for _ in 0..2 {
        succeeded(workspace.stage());
        assert_eq!(
            fs::read_dir(workspace.path("staged/photos"))
                .unwrap()
                .count(),
            3
        );
    }
    fs::remove_file(workspace.path("staged/STAGED")).unwrap();
    assert_mentions(&failed(workspace.stage()), &["neither empty nor staged"]);
    assert!(workspace.path("staged/run").exists());
}

#[test]
fn only_the_parallel_stream_benchmarks_run_on_each_core_count() {
    use std::os::unix::fs::PermissionsExt;
    let workspace = Workspace::staged();
    let mock = workspace.path("mock");
    fs::write(
        &mock,
        "#!/bin/sh\necho \"rounds $FEEDRAIL_BENCH_ROUNDS: $*\"\n",
    )
    .unwrap();
    fs::set_permissions(&mock, fs::Permissions::from_mode(0o755)).unwrap();
    fs::rename(mock, workspace.path("staged/bin/streams")).unwrap();
    let mut helpers = fs::read_to_string(workspace.path("staged/helpers.sh")).unwrap();
    // This makes one core stand for sixteen.
    helpers += "for n in {1..15}; do cpus[n]=${cpus[0]}; done\n";
    fs::write(workspace.path("staged/helpers.sh"), helpers).unwrap();

    let mut run = Command::new(workspace.path("staged/run"));
    run.arg("streams").env("LD_LIBRARY_PATH", &*FOLDER);
    succeeded(run.output().unwrap());
    let report = fs::read_to_string(workspace.path("staged/report.txt")).unwrap();
    let count = |cases: &str| report.matches(&format!("rounds 3: {cases}\n")).count();
    assert_eq!(count("par-map wake-ups"), 5, "{report}");
    assert_eq!(count("prefetch overlap map-async tiny"), 1, "{report}");
    assert_mentions(&report, &["other stream benchmarks, cores: 16"]);
}

#[test]
fn a_variable_sets_the_rounds_of_a_benchmark() {
    if child_case().is_none() {
        return drop(passes(child("rounds").env("FEEDRAIL_BENCH_ROUNDS", "3")));
    }
    let mut runs = 0;
    let ours = || {
        runs += 1;
        0
    };
    // The command line names this test, and so selects a case of that name.
    support::compare(std::thread::current().name().unwrap(), 1, ours, || 0);
    // One more run compares the two sides' results.
    assert_eq!(runs, 4);
}
