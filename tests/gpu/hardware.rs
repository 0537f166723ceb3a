//! The scripts in `hardware/`, on the stand-in and with the debug programs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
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

    fn stager(&self) -> Command {
        let mut stage = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("hardware/stage"));
        stage
            .current_dir(&self.0)
            .args(["my photos", "--into", "staged"]);
        stage
    }

    fn stage(&self) -> Output {
        let built = artifact("gpu_check");
        self.stager()
            .arg("--link")
            .arg(built.parent().unwrap())
            .output()
            .unwrap()
    }

    /// Puts a shell script in a program's place.
    fn mock(&self, name: &str, script: &str) {
        let draft = self.path("mock");
        fs::write(&draft, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        fs::rename(draft, self.path(name)).unwrap();
    }

    /// Returns the exit code and the report. It runs without torch, unless `env` says otherwise.
    fn run(&self, flags: &str, env: &[(&str, &str)]) -> (i32, String) {
        let mut run = Command::new(self.path("staged/run"));
        run.args(["--quick", "--report"])
            .arg(self.path("report.txt"));
        run.args(flags.split_whitespace());
        run.env("LD_LIBRARY_PATH", &*FOLDER).env("PYTHON", "false");
        let output = run.envs(env.iter().copied()).output().unwrap();
        let report = fs::read_to_string(self.path("report.txt")).unwrap();
        assert_eq!(report.as_bytes(), output.stdout);
        (output.status.code().unwrap(), report)
    }
}

#[test]
fn a_quick_run_passes_and_says_that_it_met_no_gpu() {
    // The full recipe would take the interpreter too long.
    let cases = "contract kernels graphs dlpack images exits sanitizer throughput streams workers";
    let (code, report) = Workspace::staged().run(&format!("--device cuda:1,cuda:2 {cases}"), &[]);
    assert_eq!(code, 0, "{report}");
    assert_mentions(
        &report,
        &[
            "photos: 2,",
            "ok      gpu_check",
            "ok a graph capture survives",
            "ok casts give the host's values",
            "ok a resident table",
            "matched after 20 steps",
            "exit code 0: 20 runs",
            "skipped gpu_feed under compute-sanitizer",
            "idle_percent",
            "skipped images onto the GPU, torch",
            "ok      text",
            "ok      images from shards",
            "not on a GPU",
            "\npassed: 14 ok, 5 skipped, 0 failed",
        ],
    );
}

#[test]
fn each_kind_of_failure_is_reported_and_later_cases_still_run() {
    let workspace = Workspace::staged();
    let cases = [
        (
            "71-wrong.sh",
            "check wrong 60 sh -c 'echo the cause; exit 3'",
        ),
        ("72-hung.sh", "check hung 1 tail -f /dev/null"),
        ("73-typo.sh", "no_such_helper\ncheck unreached 60 true"),
        ("74-fine.sh", "check fine 60 echo TARGET MISSED"),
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
            "FAILED  73-typo.sh",
            "s, but TARGET MISSED)",
            "\nFAILED: 2 ok, 0 skipped, 3 failed",
        ],
    );

    // Each case has the time anew.
    let slow = "check slow 60 tail -f /dev/null\ncheck late 60 true";
    fs::write(workspace.path("staged/cases/75-slow.sh"), slow).unwrap();
    let (code, report) = workspace.run("--seconds 3 slow fine", &[]);
    assert_eq!(code, 1, "{report}");
    assert_mentions(&report, &["FAILED  late (not run", "ok      fine"]);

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
fn the_recipe_is_held_to_five_times_torch() {
    let workspace = Workspace::staged();
    workspace.mock(
        "python",
        r#"echo '{"idle_percent": 9, "per_second": 200, "step_ms": 0}'"#,
    );
    let python = workspace.path("python");
    for (rate, verdict) in [
        ("1000.0", "5.00 times torch (target 5); target met"),
        ("990.0", "but TARGET MISSED"),
    ] {
        let ours =
            format!(r#"case "$*" in *"--finish device") echo '{{"per_second":{rate}}}';; esac"#);
        workspace.mock("staged/bin/gpu_images", &ours);
        let (code, report) = workspace.run("recipe", &[("PYTHON", python.to_str().unwrap())]);
        assert_eq!(code, 0, "{report}");
        assert_mentions(&report, &[verdict, "--finish host", " --recipe"]);
    }
    let (_, report) = workspace.run("recipe", &[]);
    assert!(!report.contains("beside torch"), "{report}");
}

#[test]
fn a_check_is_in_the_report_before_it_ends() {
    let workspace = Workspace::staged();
    let check = r#"check early 60 sh -c 'echo so far; until grep -qx "so far" "$0"; do sleep 0.1; done' "$report""#;
    fs::write(workspace.path("staged/cases/70-early.sh"), check).unwrap();
    let (code, report) = workspace.run("early", &[]);
    assert_eq!(code, 0, "{report}");
}

#[test]
fn built_programs_are_packed_and_35_mib_are_refused() {
    let workspace = Workspace::new();
    fs::create_dir(workspace.path("tools")).unwrap();
    workspace.mock("tools/cargo", r#"echo '{"executable":"tools/gpu_check"}'"#);
    workspace.mock("tools/strip", r#"cp "$3" "$2""#);
    let tools = workspace.path("tools");
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    let stage = || workspace.stager().env("PATH", &path).output().unwrap();

    workspace.mock("tools/gpu_check", "echo unpacked; exit");
    succeeded(stage());
    assert!(!workspace.path("staged/bin").exists());
    assert_mentions(
        &workspace.run("contract", &[]).1,
        &["\nunpacked\nok      gpu_check"],
    );

    // Packing so much would take long.
    workspace.mock("tools/xz", "cat");
    workspace.mock("tools/strip", r#"head --bytes 35M /dev/urandom >"$2""#);
    assert_mentions(&failed(stage()), &["the limit is 35 MiB"]);
}

#[test]
fn staging_takes_11_mb_of_photos_at_most_and_replaces_only_its_own_folder() {
    let workspace = Workspace::new();
    for name in ["my photos/0.jpg", "my photos/1.jpg"] {
        fs::File::create(workspace.path(name))
            .unwrap()
            .set_len(8_000_000)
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
    let workspace = Workspace::staged();
    workspace.mock(
        "staged/bin/streams",
        r#"echo "rounds $FEEDRAIL_BENCH_ROUNDS: $*""#,
    );
    let mut helpers = fs::read_to_string(workspace.path("staged/helpers.sh")).unwrap();
    // This makes one core stand for sixteen.
    helpers += "for n in {1..15}; do cpus[n]=${cpus[0]}; done\n";
    fs::write(workspace.path("staged/helpers.sh"), helpers).unwrap();

    let mut run = Command::new(workspace.path("staged/run"));
    run.args(["streams", "workers"])
        .env("LD_LIBRARY_PATH", &*FOLDER);
    succeeded(run.output().unwrap());
    let report = fs::read_to_string(workspace.path("staged/report-streams-workers.txt")).unwrap();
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
