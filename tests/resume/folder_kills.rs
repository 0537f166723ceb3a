//! Kills the processes of a job at random moments, and starts it again from its folder.

use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use feedrail::prelude::*;
use feedrail::{CheckpointFolder, Rng, SavedStep};
use serde::{Deserialize, Serialize};

use crate::common::child::{child, child_case};
use crate::common::effort::rounds;
use crate::common::*;
use crate::folder::{Steps, contents, in_lanes, with_own_state};

/// How many steps each launch may add. A rank saves after every second.
const STEPS: u64 = 12;
const KEEP: usize = 2;

#[derive(Serialize, Deserialize)]
struct Orders {
    root: PathBuf,
    launch: u64,
    index: usize,
    ranks: usize,
    from: u64,
}

/// A rank's own bytes. Its samples stand for a model, which has learnt each of them.
#[derive(Serialize, Deserialize)]
struct Model {
    launch: u64,
    step: u64,
    samples: Vec<u64>,
}

fn models(saved: &SavedStep) -> Vec<Model> {
    let parse = |rank| serde_json::from_slice(&saved.read(rank).unwrap()).unwrap();
    Vec::from_iter((0..saved.world_size()).map(parse))
}

fn train(orders: &Orders, build: fn(Rank) -> Steps) {
    let rank = Rank::new(orders.index, orders.ranks).unwrap();
    let (mut steps, mut samples) = (build(rank).take(orders.from + STEPS), Vec::new());
    let mut folder = CheckpointFolder::new(&orders.root, rank).keep(KEEP);
    println!("\nat: the start");
    if let Some(saved) = folder.resume().unwrap() {
        steps.restore(&saved.checkpoint()).unwrap();
        let models = models(&saved).into_iter();
        let inherited = models.skip(orders.index).step_by(orders.ranks);
        samples.extend(inherited.flat_map(|model| model.samples));
    }
    assert_eq!(steps.controller().step(), orders.from);
    while steps.remaining() > Some(0) {
        samples.extend(take(&mut steps, 2).concat());
        let model = Model {
            launch: orders.launch,
            step: steps.controller().step(),
            samples: samples.clone(),
        };
        println!("at: a save");
        let write = |file: &mut dyn std::io::Write| serde_json::to_writer(file, &model);
        folder.save_with(&steps.checkpoint(), write).unwrap();
    }
    println!("at: the end");
    // It waits to be killed, or for its parent to be gone.
    let _ = std::io::stdin().read_line(&mut String::new());
}

struct Process(Child, Lines<BufReader<ChildStdout>>);

impl Process {
    fn start(orders: &Orders) -> Self {
        let mut command = child(&serde_json::to_string(orders).unwrap());
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self(process, lines)
    }

    /// Waits until it has passed this many points, of the `STEPS / 2 + 2` that it has.
    fn pass(&mut self, points: u64) {
        let lines = self.1.by_ref().map(Result::unwrap);
        let passed = lines.filter(|line| line.starts_with("at: "));
        passed.take(points as usize).for_each(drop);
    }

    fn kill(mut self) {
        self.0.kill().unwrap();
        let said = String::from_utf8(self.0.wait_with_output().unwrap().stderr).unwrap();
        assert!(!said.contains("panicked"), "{said}");
    }
}

/// Starts the ranks in any order, maybe not all, and kills each somewhere.
fn launch(mut orders: Orders, rng: &mut Rng, runs_to_the_end: bool) {
    let (first, points) = (rng.range(0..orders.ranks), STEPS / 2 + 2);
    let started = orders.ranks - usize::from(!runs_to_the_end && rng.range(0..4) == 0);
    let (mut job, is_staggered) = (Vec::new(), rng.range(0..2) == 0);
    for turn in 0..started {
        orders.index = (first + turn) % orders.ranks;
        let (mut process, ahead) = (Process::start(&orders), rng.range(0..3));
        process.pass(ahead * u64::from(is_staggered));
        job.push((process, points - ahead * u64::from(is_staggered)));
    }
    if runs_to_the_end {
        job.iter_mut().for_each(|(rank, left)| rank.pass(*left));
    }
    for (mut rank, left) in job {
        if !runs_to_the_end {
            rank.pass(rng.range(0..left));
            (0..rng.range(0..30_000)).for_each(|_| std::hint::spin_loop());
        }
        rank.kill();
    }
}

/// Checks the newest step against an unbroken run, and returns its number.
fn check(root: &Path, build: fn(Rank) -> Steps) -> u64 {
    let folder = CheckpointFolder::new(root, Rank::default());
    let Some(saved) = folder.newest().unwrap() else {
        return 0;
    };
    let (models, step, ranks) = (models(&saved), saved.step(), saved.world_size());
    let launch = models[0].launch;
    assert!((models.iter()).all(|model| (model.launch, model.step) == (launch, step)));
    let unbroken = (0..ranks).map(|index| build(Rank::new(index, ranks).unwrap()));
    let mut expected = Vec::from_iter(unbroken.flat_map(|mut rank| take(&mut rank, step).concat()));
    let mut learnt = Vec::from_iter(models.into_iter().flat_map(|model| model.samples));
    expected.sort();
    expected.dedup();
    learnt.sort();
    assert!(learnt == expected, "step {step}");
    step
}

fn survives_kills(build: fn(Rank) -> Steps, world_sizes: &[usize]) {
    if let Some(orders) = child_case() {
        return train(&serde_json::from_str(&orders).unwrap(), build);
    }
    let (scratch, mut rng, mut from) = (tempfile::tempdir().unwrap(), Rng::new(27), 0);
    let (root, launches) = (scratch.path(), 20 + rounds(20));
    let mut cut_short = 0;
    for number in 0..=launches {
        let orders = Orders {
            root: root.to_owned(),
            launch: number,
            index: 0,
            ranks: world_sizes[rng.range(0..world_sizes.len())],
            from,
        };
        launch(orders, &mut rng, number == launches);
        let before = std::mem::replace(&mut from, check(root, build));
        assert!(from >= before && (number < launches || from == before + STEPS));
        // A kill has left a file of a later step than the whole one.
        let step_of = |path: &str| path.split('/').nth(1)?.strip_prefix("step-")?.parse().ok();
        cut_short += u64::from(contents(root).iter().any(|path| step_of(path) > Some(from)));
    }
    assert!(cut_short > 0);
    let files = contents(root);
    let positions = files.iter().filter(|path| path.ends_with("/rank-0.json"));
    assert_eq!(positions.count(), KEEP, "{files:#?}");
    assert!(files.len() <= 4 + KEEP * 9, "{files:#?}");
}

#[test]
fn lanes_learn_each_sample_once_on_changing_world_sizes() {
    survives_kills(in_lanes, &[1, 2, 2, 4]);
}

#[test]
fn ranks_with_states_of_their_own_learn_each_sample_once() {
    survives_kills(with_own_state, &[2]);
}
