//! Checkpoints on disk.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use feedrail::ErrorKind;
use feedrail::prelude::*;

use crate::common::*;

pub fn fixture(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/resume/fixtures")
        .join(name)
}

/// It has every stage that keeps a position or draws random numbers.
fn version_1_pipeline() -> Pipeline<impl Resume<Item = Vec<u64>>> {
    let samples = numbers(40)
        .split(0.5, 2)
        .unwrap()
        .0
        .shuffle()
        .epochs(2)
        .pipeline()
        .seed(7);
    let samples = samples
        .try_map(failing(|n| n % 7 == 0))
        .skip_errors(99)
        .filter(|n| n % 5 > 0);
    let children = samples.flat_map(|n| [n, n + 100]).shuffle(5).with_rng();
    children
        .map(|(n, mut rng)| n * 10 + rng.range(0..10))
        .take(45)
        .batch(4)
        .version("fixture")
}

#[test]
fn version_1_checkpoints_continue_the_same_order() {
    let mut pipeline = version_1_pipeline();
    pipeline
        .restore(&Checkpoint::load(fixture("version-1.json")).unwrap())
        .unwrap();
    let control = pipeline.controller();
    assert_eq!(
        (control.step(), control.epoch(), pipeline.bad_samples()),
        (9, 1, 3)
    );
    assert_eq!(
        all(pipeline).concat(),
        [236, 1117, 81, 33, 1376, 374, 1037, 1043, 1338]
    );

    let mut source = Counting(3).pipeline().epochs(2);
    source
        .restore(&Checkpoint::load(fixture("version-1-source.json")).unwrap())
        .unwrap();
    assert_eq!(all(source), [101, 102]);
}

#[test]
fn any_damage_is_refused_or_harmless() {
    let whole = fs::read(fixture("version-1.json")).unwrap();
    let original: Checkpoint = serde_json::from_slice(&whole).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.ckpt");
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped[..], &whole[..at]] {
            fs::write(&path, damaged).unwrap();
            match Checkpoint::load_if_exists(&path) {
                Ok(read) => assert_eq!(read.as_ref(), Some(&original), "damage at byte {at}"),
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::Checkpoint);
                    assert_eq!(error.place().unwrap().path(), Some(&*path));
                }
            }
        }
    }
}

#[test]
fn missing_foreign_and_newer_files_are_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.ckpt");
    assert_eq!(Checkpoint::load_if_exists(&path).unwrap(), None);
    assert_eq!(Checkpoint::load(&path).unwrap_err().kind(), ErrorKind::Io);

    let newer = r#"{"format": "feedrail-checkpoint", "version": 2, "anything": []}"#;
    for (text, cause) in [
        (r#"{"model": [1.0]}"#, "not a feedrail checkpoint"),
        ("[1, 2]", "not a feedrail checkpoint"),
        ("PK\u{3}\u{4}", "not a feedrail checkpoint"),
        (newer, "version 2"),
    ] {
        fs::write(&path, text).unwrap();
        assert_mentions(&Checkpoint::load(&path).unwrap_err(), &["run.ckpt", cause]);
    }
}

#[test]
fn a_checkpoint_embeds_in_text_and_binary_formats() {
    let state = (
        Checkpoint::load(fixture("version-1.json")).unwrap(),
        vec![0.5f32],
    );
    let json = serde_json::to_string(&state).unwrap();
    assert_eq!(state, serde_json::from_str(&json).unwrap());
    let bytes = postcard::to_stdvec(&state).unwrap();
    assert_eq!(state, postcard::from_bytes(&bytes).unwrap());
}

/// Runs itself as a child that saves without end, and kills that.
#[test]
fn a_killed_save_leaves_a_whole_checkpoint() {
    const PATH: &str = "FEEDRAIL_TEST_SAVE_TO";
    if let Some(path) = std::env::var_os(PATH) {
        // A large file, so that most kills land inside a write.
        let checkpoint = numbers(9)
            .pipeline()
            .version(&"x".repeat(1 << 16))
            .checkpoint();
        let began = std::time::Instant::now();
        while began.elapsed() < PATIENCE {
            checkpoint.save(&path).unwrap();
        }
        return;
    }
    for reads in 0..10 {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new folder/run.ckpt");
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .arg("a_killed_save_leaves_a_whole_checkpoint")
            .env(PATH, &path);
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        eventually(|| path.exists());
        let meanwhile: Vec<_> = (0..reads * 5)
            .map(|_| Checkpoint::load(&path).err())
            .collect();
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(meanwhile.iter().all(Option::is_none), "{meanwhile:?}");
        Checkpoint::load(&path).unwrap();
    }
}
