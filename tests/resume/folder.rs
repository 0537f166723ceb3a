//! A folder of checkpoints, with all of a job's ranks in this process.

use std::fs;
use std::path::{Path, PathBuf};

use feedrail::prelude::*;
use feedrail::{CheckpointFolder, ErrorKind, ResumablePipeline};
use serde_json::json;

use crate::common::*;
use crate::released::{assert_continues, following};

pub type Steps = ResumablePipeline<Vec<u64>>;

pub fn in_lanes(rank: Rank) -> Steps {
    let lanes = feedrail::lanes(4, rank, |lane| {
        feedrail::ok(numbers(8000).lane(lane).shuffle().pipeline())
    });
    lanes
        .unwrap()
        .batch(4 / rank.world_size())
        .boxed_resumable()
}

/// Each sample carries the sum of those that its rank has had, so no rank can stand in for another.
pub fn with_own_state(rank: Rank) -> Steps {
    let share = numbers(8000).shuffle().shard(rank).pipeline();
    let marked = share.map_with_state(0, |sum: &mut u64, n| {
        *sum += n;
        *sum * 10_000 + n
    });
    marked.batch(2).boxed_resumable()
}

/// The paths of all files and empty folders below `root`, in order.
pub fn contents(root: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let inside = entry.path().is_dir().then(|| contents(&entry.path()));
        match inside.filter(|inside| !inside.is_empty()) {
            Some(inside) => found.extend(inside.iter().map(|path| format!("{name}/{path}"))),
            None => found.push(name),
        }
    }
    found.sort();
    found
}

struct Trainer {
    folder: CheckpointFolder,
    steps: Steps,
}

impl Trainer {
    fn new(root: &Path, index: usize, ranks: usize, build: fn(Rank) -> Steps) -> Self {
        let rank = Rank::new(index, ranks).unwrap();
        let (folder, steps) = (CheckpointFolder::new(root, rank).keep(2), build(rank));
        Self { folder, steps }
    }

    fn resumed(mut self) -> Self {
        if let Some(saved) = self.folder.resume().unwrap() {
            self.steps.restore(&saved.checkpoint()).unwrap();
        }
        self
    }

    fn step(&self) -> u64 {
        self.steps.controller().step()
    }

    fn try_save(&mut self, step: u64, bytes: &str) -> feedrail::Result<()> {
        self.steps.blocking_skip_steps(step - self.step())?;
        self.folder.save(&self.steps.checkpoint(), bytes.as_bytes())
    }

    #[track_caller]
    fn save(&mut self, step: u64, bytes: &str) {
        self.try_save(step, bytes).unwrap();
    }
}

fn start(root: &Path, index: usize, ranks: usize) -> Trainer {
    Trainer::new(root, index, ranks, in_lanes).resumed()
}

fn job(root: &Path, ranks: usize) -> Vec<Trainer> {
    Vec::from_iter((0..ranks).map(|index| start(root, index, ranks)))
}

#[track_caller]
fn save(job: &mut [Trainer], steps: &[u64], bytes: &str) {
    for &step in steps {
        job.iter_mut().for_each(|rank| rank.save(step, bytes));
    }
}

fn reader(root: &Path) -> CheckpointFolder {
    CheckpointFolder::new(root, Rank::default())
}

/// The newest step, and the bytes of all its ranks.
fn newest(root: &Path) -> Option<(u64, String)> {
    let saved = reader(root).newest().unwrap()?;
    let bytes = (0..saved.world_size()).flat_map(|rank| saved.read(rank).unwrap());
    Some((saved.step(), String::from_utf8(bytes.collect()).unwrap()))
}

fn file(root: &Path, end: &str) -> PathBuf {
    let paths = contents(root);
    root.join(paths.iter().find(|path| path.ends_with(end)).unwrap())
}

#[test]
fn a_step_restores_on_any_world_size_with_the_bytes_of_every_rank() {
    let scratch = tempfile::tempdir().unwrap();
    let root = &scratch.path().join("new/run");
    assert_eq!(newest(root), None);
    assert!(!root.exists());
    for (step, ranks) in [(3, 2), (6, 4), (9, 1), (12, 2)] {
        for (index, mut rank) in job(root, ranks).into_iter().enumerate() {
            let mut unbroken = in_lanes(Rank::new(index, ranks).unwrap());
            take(&mut unbroken, step - 3);
            assert_eq!(take(&mut rank.steps, 3), take(&mut unbroken, 3));
            rank.save(step, &index.to_string());
        }
        assert_eq!(newest(root), Some((step, "0123"[..ranks].to_owned())));
    }
    assert_eq!(reader(root).steps().unwrap(), [9, 12]);
    let saved = reader(root).newest().unwrap().unwrap();
    assert_eq!(fs::read(saved.path(1).unwrap()).unwrap(), b"1");
    assert_mentions(&saved.read(2).unwrap_err(), &["no rank 2", "is 2"]);
}

#[test]
fn a_position_that_is_private_restores_on_its_own_ranks() {
    let exactly_once = |rank| {
        let share = numbers(99).shuffle().shard_exactly_once(rank);
        share.pipeline().batch(2).boxed_resumable()
    };
    for build in [with_own_state, exactly_once] {
        let scratch = tempfile::tempdir().unwrap();
        let start = |index, ranks| Trainer::new(scratch.path(), index, ranks, build);
        let mut first = [0, 1].map(|index| start(index, 2).resumed());
        save(&mut first, &[5], "x");
        let expected = first.map(|mut rank| take(&mut rank.steps, 5));

        let mut alone = start(0, 1);
        let saved = alone.folder.resume().unwrap().unwrap();
        assert_eq!((saved.step(), saved.read(1).unwrap()), (5, b"x".to_vec()));
        let error = alone.steps.restore(&saved.checkpoint()).unwrap_err();
        assert_mentions(&error, &["step 5 restores only on the 2 ranks"]);
        drop(alone);

        let second = [0, 1].map(|index| start(index, 2).resumed());
        assert_eq!(second.map(|mut rank| take(&mut rank.steps, 5)), expected);
    }
}

#[test]
fn files_of_two_attempts_never_make_a_step() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    let mut first = job(root, 2);
    save(&mut first, &[10], "a");
    first[0].save(20, "a");
    drop(first);
    // Rank 0 never starts, so its file of step 20 stays, and its seat is left free.
    start(root, 1, 2).save(20, "b");
    assert_eq!(newest(root), Some((10, "aa".into())));

    let mut third = job(root, 2);
    assert!(third.iter().all(|rank| rank.step() == 10));
    assert!(warned(&["step 20 is lost", "1 of 2 ranks"]));
    third[0].save(20, "c");
    assert_eq!(newest(root), Some((10, "aa".into())));
    drop(third);

    save(&mut job(root, 4)[1..], &[20], "d");
    assert_eq!(newest(root), Some((10, "aa".into())));
    save(&mut job(root, 2), &[20], "e");
    assert_eq!(newest(root), Some((20, "ee".into())));
}

#[test]
fn a_fast_rank_neither_misleads_a_slow_one_nor_deletes_its_step() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    save(&mut job(root, 2), &[1, 2], "a");
    let go_back = |index| {
        let mut rank = Trainer::new(root, index, 2, in_lanes);
        rank.folder = rank.folder.keep(1);
        let saved = rank.folder.go_back_to(1).unwrap();
        rank.steps.restore(&saved.checkpoint()).unwrap();
        (rank, saved)
    };
    save(&mut [go_back(1).0], &[2, 3, 4, 5, 6], "b");
    let (slow, saved) = go_back(0);
    assert_eq!(saved.read(1).unwrap(), b"a");
    let mut slow = [slow];
    for step in 2..=6 {
        save(&mut slow, &[step], "c");
        assert_eq!(reader(root).steps().unwrap(), [step]);
        assert_eq!(newest(root), Some((step, "cb".into())));
    }
}

#[test]
fn a_run_goes_back_or_starts_afresh_only_if_it_says_so() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    let mut running = job(root, 2);
    save(&mut running, &[10, 20], "a");
    let error = running[0].folder.go_back_to(15).unwrap_err();
    assert_mentions(&error, &["step 15 is not there", "[10, 20]"]);
    for rank in &mut running {
        let saved = rank.folder.go_back_to(10).unwrap();
        rank.steps.restore(&saved.checkpoint()).unwrap();
    }
    assert_eq!(newest(root), Some((10, "aa".into())));
    save(&mut running, &[12], "b");
    assert_eq!(newest(root), Some((12, "bb".into())));
    drop(running);

    let mut forgetful = Trainer::new(root, 0, 1, in_lanes);
    assert_mentions(&forgetful.try_save(1, "c").unwrap_err(), &["`resume`"]);
    forgetful.folder.resume().unwrap();
    let error = forgetful.try_save(1, "c").unwrap_err();
    assert_mentions(&error, &["cannot save step 1", "at step 12"]);

    forgetful.folder.start_afresh().unwrap();
    assert_eq!(newest(root), None);
    save(&mut [forgetful], &[1, 2], "c");
    assert_eq!(reader(root).steps().unwrap(), [1, 2]);
}

#[test]
fn ranks_that_restore_different_steps_are_told() {
    let scratch = tempfile::tempdir().unwrap();
    save(&mut job(scratch.path(), 2), &[1, 2], "a");
    let mut first = start(scratch.path(), 0, 2);
    let mut second = Trainer::new(scratch.path(), 1, 2, in_lanes);
    second.folder.go_back_to(1).unwrap();
    let error = first.try_save(3, "b").unwrap_err();
    assert_mentions(&error, &["from-2", "from-1", "the same step"]);
}

#[test]
fn a_second_job_is_refused_but_may_read() {
    let scratch = tempfile::tempdir().unwrap();
    let mut running = job(scratch.path(), 2);
    save(&mut running, &[1], "a");
    for (index, ranks) in [(0, 1), (1, 2), (3, 4)] {
        let mut rival = Trainer::new(scratch.path(), index, ranks, in_lanes).folder;
        assert_mentions(&rival.resume().unwrap_err(), &["another", "`newest`"]);
        assert_eq!(rival.newest().unwrap().unwrap().step(), 1);
    }
    save(&mut running, &[2], "a");
}

#[test]
fn a_second_save_of_a_step_replaces_the_first_at_once() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    let mut running = job(root, 2);
    save(&mut running, &[1, 2], "a");
    running[0].save(2, "b");
    assert_eq!(newest(root), Some((2, "aa".into())));
    running[1].save(2, "b");
    assert_eq!(newest(root), Some((2, "bb".into())));
    assert_eq!(reader(root).steps().unwrap(), [1, 2]);
}

#[test]
fn damage_to_the_newest_step_is_an_error_on_every_rank() {
    type Damage = fn(&Path);
    let cut: Damage = |path| fs::write(path, &fs::read(path).unwrap()[1..]).unwrap();
    let remove: Damage = |path| fs::remove_file(path).unwrap();
    let swap: Damage = |path| {
        fs::copy(path.with_file_name("rank-0.json"), path).unwrap();
    };
    let newer: Damage = |path| {
        let text = fs::read_to_string(path).unwrap();
        fs::write(path, text.replacen("\"version\":1", "\"version\":2", 1)).unwrap();
    };
    for (name, damage, cause) in [
        ("rank-1.json", cut, "damaged"),
        ("rank-1.bin", cut, "has 2 bytes, and had 3"),
        ("rank-1.json", remove, "missing"),
        ("rank-1.bin", remove, "missing"),
        ("rank-1.json", swap, "rank 0's file"),
        ("rank-1.json", newer, "upgrade feedrail"),
    ] {
        let scratch = tempfile::tempdir().unwrap();
        save(&mut job(scratch.path(), 2), &[1, 2], "abc");
        damage(&file(scratch.path(), &format!("step-2/{name}")));
        let mut job = [0, 1].map(|index| Trainer::new(scratch.path(), index, 2, in_lanes).folder);
        for folder in &mut job {
            let error = folder.resume().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Checkpoint);
            assert_mentions(&error, &["step 2", name, cause, "go_back_to"]);
        }
        for folder in &mut job {
            assert_eq!(folder.go_back_to(1).unwrap().read(1).unwrap(), b"abc");
        }
    }
}

#[test]
fn changed_bytes_are_never_handed_out_and_their_step_can_be_deleted() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    save(&mut job(root, 1), &[1, 2], "abc");
    let path = file(root, "step-2/rank-0.bin");
    fs::write(&path, "abd").unwrap();
    let saved = reader(root).resume().unwrap().unwrap();
    assert_mentions(&saved.read(0).unwrap_err(), &["rank-0.bin", "checksum"]);
    assert_mentions(&saved.path(0).unwrap_err(), &["rank-0.bin", "checksum"]);
    fs::remove_dir_all(path.parent().unwrap()).unwrap();
    assert_eq!(start(root, 0, 1).step(), 1);
}

#[test]
fn a_failed_save_leaves_nothing_and_can_be_tried_again() {
    let scratch = tempfile::tempdir().unwrap();
    let mut rank = start(scratch.path(), 0, 1);
    let (checkpoint, chunk) = (rank.steps.checkpoint(), [7; 100_003]);
    let failed = rank.folder.save_with(&checkpoint, |file| {
        file.write_all(&chunk)?;
        Err(std::io::Error::other("the GPU is gone"))
    });
    assert_mentions(&failed.unwrap_err(), &["step 0", "the GPU is gone"]);
    assert!(!contents(scratch.path()).concat().contains("rank-0.bin"));

    let write = |file: &mut dyn std::io::Write| (0..9).try_for_each(|_| file.write_all(&chunk));
    rank.folder.save_with(&checkpoint, write).unwrap();
    let saved = rank.folder.newest().unwrap().unwrap();
    assert!(saved.read(0).unwrap() == chunk.repeat(9));
}

#[test]
fn leftovers_are_deleted_and_foreign_files_are_not() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    save(&mut job(root, 2), &[1], "a");
    let foreign = [
        "attempt-01-ranks-1/step-9/rank-0.json",
        "attempt-1-ranks-2/notes.txt",
        "attempt-1-ranks-2/rank-0.bin",
        "attempt-1-ranks-2/step-1-best/rank-0.bin",
        "attempt-1-ranks-2/step-1/rank-0.bin.copy",
        "step-7/rank-0.json",
    ];
    for path in foreign.map(|path| root.join(path)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "mine").unwrap();
    }
    for ranks in [4, 2, 4, 1, 2] {
        save(&mut job(root, ranks)[1..], &[2, 3], "b");
        assert!(contents(root).len() <= foreign.len() + 5 + 4 * 5);
    }
    save(&mut job(root, 1), &[2, 3, 4], "c");
    let (mut left, ours) = (contents(root), "attempt-7-ranks-1-from-1");
    let kept = Vec::from_iter(left.extract_if(.., |path| path.starts_with(ours)));
    assert_eq!((left, kept.len()), (foreign.map(String::from).to_vec(), 7));
}

#[test]
fn a_rank_that_saves_alone_is_told() {
    let scratch = tempfile::tempdir().unwrap();
    let mut running = job(scratch.path(), 2);
    save(&mut running[..1], &[1, 2, 3, 4], "a");
    set_modified(&file(scratch.path(), "step-1/rank-0.json"), 1000);
    let error = running[0].try_save(5, "a").unwrap_err();
    assert_mentions(&error, &["rank 1 has not saved step 1", "every rank"]);
    // A rank that is only slow has made progress since.
    running[1].save(1, "a");
    running[0].save(6, "a");
}

#[test]
fn wrong_settings_are_errors() {
    let scratch = tempfile::tempdir().unwrap();
    let plain = scratch.path().join("run.ckpt");
    fs::write(&plain, "").unwrap();
    for (mut folder, cause) in [
        (reader(scratch.path()).keep(0), "`keep`"),
        (reader("s3://bucket/run".as_ref()), "local path"),
        (reader("".as_ref()), "empty"),
        (reader(&plain), "run.ckpt"),
    ] {
        assert_mentions(&folder.resume().unwrap_err(), &[cause]);
    }
}

/// Never change this folder. It has two attempts, a step that was saved twice, and a partial one.
#[test]
fn a_folder_of_version_1_goes_on() {
    let stored =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/resume/fixtures/folder-version-1");
    let (copy, again) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    save(&mut job(again.path(), 1), &[3], "first");
    let mut second = job(again.path(), 2);
    save(&mut second, &[7], "second");
    second[0].save(7, "zero");
    second[1].save(7, "one");
    second[1].save(9, "partial");
    drop(second);
    assert_eq!(contents(again.path()), contents(&stored));
    for path in contents(&stored) {
        fs::create_dir_all(copy.path().join(&path).parent().unwrap()).unwrap();
        fs::copy(stored.join(&path), copy.path().join(&path)).unwrap();
    }
    assert_eq!(newest(copy.path()), Some((7, "zeroone".into())));
    assert_eq!(reader(copy.path()).steps().unwrap(), [3, 7]);
    let saved = reader(copy.path()).resume().unwrap().unwrap();
    let mut resumed = in_lanes(Rank::default());
    resumed.restore(&saved.checkpoint()).unwrap();
    // That fixture is of an unbroken run on one rank, at the same step.
    assert_continues("folder", in_lanes(Rank::default()));
    assert_eq!(json!(take(&mut resumed, 20)), following("folder"));
}

#[test]
fn the_folder_of_one_attempt_or_step_is_not_taken_for_an_empty_one() {
    let root = tempfile::tempdir().unwrap();
    start(root.path(), 0, 1).save(5, "weights");
    for inner in ["attempt-1-ranks-1", "attempt-1-ranks-1/step-5"] {
        let mut folder = CheckpointFolder::new(root.path().join(inner), Rank::default());
        assert_mentions(&folder.resume().unwrap_err(), &["start over", "go_back_to"]);
    }
}
