//! Every kind of stage, under random pauses, limits and restores.
//!
//! It runs for `FEEDRAIL_SOAK` seconds, or for ten. Add `--nocapture` to see its figures.
//!
//! The modules build its pipelines, whose device is the host. Each step that it takes again after a
//! restore must be the same, and memory, threads and descriptors must stay bounded.

mod device;
mod files;
mod groups;
mod lanes;
mod pictures;
mod sound;
mod text;

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use feedrail::prelude::*;
use feedrail::{CheckpointFolder, ReplayBuffer, ResumablePipeline, Rng};

use crate::common::resume::through_json;
use crate::common::*;
use crate::{HEAP, threads, turn};

/// The first half have restores. The second half are one run, to show what would grow inside it.
const PERIODS: usize = 8;

/// Stands for an item, so that one which comes again can be compared.
fn digest(values: impl IntoIterator<Item = u64>) -> u64 {
    (values.into_iter()).fold(0, |hash, value| hash.wrapping_mul(31) ^ value)
}

fn digest_of_floats(values: &[f32]) -> u64 {
    digest(values.iter().map(|value| value.to_bits().into()))
}

/// The endless pipelines of all the modules, whose items are digests. Lanes and a rank's share cannot
/// be joined with others, so they run beside the rest.
fn pipelines(folder: &Path) -> [ResumablePipeline<u64>; 3] {
    let branches = [
        groups::neighbours(),
        groups::batches(),
        groups::planned(),
        files::episodes(folder),
        files::tensors(folder),
        files::windows(folder),
        text::masked(),
        text::chats_and_preferences(),
        pictures::masks_and_patches(folder),
        sound::streamed(),
        sound::planned(),
        device::deferred_images(),
        device::resident_images(),
        device::deferred_rows(),
        device::handed_over(),
    ];
    let in_turns = feedrail::interleave(branches).boxed_resumable();
    [lanes::batches(folder), files::records(folder), in_turns]
        .map(|all| all.steps_per_epoch(37).boxed_resumable())
}

/// The stages that have no checkpoints, in a pipeline that is dropped in mid-run.
fn drop_a_live_feed(rng: &mut Rng) {
    let feed = || (0..).pipeline().par_map(jitter).unordered().take(5000);
    let feed = feedrail::merge([feed(), feed()]).replay(&ReplayBuffer::new(64));
    let mut feed = feed.batch(8).deadline(Duration::from_millis(1));
    let count = rng.range(0..20);
    assert_eq!(take(&mut feed, count).len() as u64, count);
}

fn through_a_folder(checkpoint: &Checkpoint) -> Checkpoint {
    let root = tempfile::tempdir().unwrap();
    let mut folder = CheckpointFolder::new(root.path(), Rank::default());
    folder.start_afresh().unwrap();
    folder.save(checkpoint, b"weights").unwrap();
    folder.newest().unwrap().unwrap().checkpoint()
}

/// Heap bytes, resident bytes, threads and descriptors.
fn usage() -> [usize; 4] {
    let entries = |folder| fs::read_dir(folder).unwrap().count();
    let pages = fs::read_to_string("/proc/self/statm").unwrap();
    let resident = pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * 4096;
    [
        HEAP.load(Relaxed),
        resident,
        entries("/proc/self/task"),
        entries("/proc/self/fd"),
    ]
}

struct Soak {
    pipeline: ResumablePipeline<u64>,
    rng: Rng,
    /// Recent checkpoints, and what each step since the oldest of them gave.
    saved: VecDeque<Checkpoint>,
    seen: BTreeMap<u64, u64>,
    steps: u64,
    repeats: u64,
    restores: u64,
}

impl Soak {
    /// Takes up to `count` items. A step that was taken before a restore must give the same again.
    fn take(&mut self, count: u64) -> u64 {
        let first = self.pipeline.controller().step();
        let items = take(&mut self.pipeline, count);
        for (step, &item) in (first..).zip(&items) {
            if let Some(before) = self.seen.insert(step, item) {
                assert_eq!(item, before, "at step {step}");
                self.repeats += 1;
            }
        }
        self.steps += items.len() as u64;
        items.len() as u64
    }

    fn steer(&mut self) {
        let (control, count) = (self.pipeline.controller(), self.rng.range(0..40));
        match self.rng.range(0..4) {
            0 => {
                control.limit(count);
                assert_eq!(self.take(u64::MAX), count);
                control.blocking_quiet();
                control.clear_limit();
                control.resume();
            }
            1 => std::thread::scope(|scope| {
                scope.spawn(|| {
                    control.pause();
                    control.blocking_quiet();
                    control.resume();
                });
                assert_eq!(self.take(count), count);
            }),
            2 => {
                drop_a_live_feed(&mut self.rng);
                assert_eq!(self.pipeline.blocking_skip_steps(1).unwrap(), 1);
            }
            _ => assert!(control.stats().stages.len() < 200 && self.take(count) == count),
        }
        self.saved
            .push_back(through_json(&self.pipeline.checkpoint()));
        if self.saved.len() > 4 {
            self.saved.pop_front();
            self.seen = self.seen.split_off(&self.saved[0].step());
        }
    }

    fn restore(&mut self) {
        // A short soak has few restores, so they go furthest back until a step has come again.
        let most = if self.repeats == 0 {
            1
        } else {
            self.saved.len()
        };
        self.saved.truncate(self.rng.range(1..=most));
        let mut saved = self.saved.back().unwrap().clone();
        if self.rng.chance(0.2) {
            saved = through_a_folder(&saved);
        }
        self.pipeline.restore(&saved).unwrap();
        self.restores += 1;
    }
}

#[test]
fn memory_threads_and_descriptors_stay_flat() {
    let _turn = turn();
    let seconds = std::env::var("FEEDRAIL_SOAK").map_or(10, |text| text.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let mut rng = Rng::new(seconds);
    let mut soaks = pipelines(folder.path()).map(|pipeline| Soak {
        pipeline,
        rng: Rng::new(rng.next_u64()),
        saved: VecDeque::new(),
        seen: BTreeMap::new(),
        steps: 0,
        repeats: 0,
        restores: 0,
    });

    // The least in use in each period: once a restore has dropped its run, or else at any time.
    let periods: [_; PERIODS] = std::array::from_fn(|period| {
        let (began, mut most, mut least) = (Instant::now(), [0; 4], [usize::MAX; 4]);
        while began.elapsed() < Duration::from_secs(seconds) / PERIODS as u32 {
            for _ in 0..rng.range(1..4) {
                soaks.iter_mut().for_each(Soak::steer);
                most = combine(most, usage(), usize::max);
            }
            if period < PERIODS / 2 {
                soaks.iter_mut().for_each(Soak::restore);
                // Mostly the next run starts while the last is still being freed.
                if least[0] < usize::MAX && rng.chance(0.9) {
                    continue;
                }
                eventually(|| threads().iter().all(|task| is_io(task)) && workers_are_idle());
            }
            least = combine(least, usage(), usize::min);
        }
        println!("heap, resident, threads, descriptors: from {least:?} to {most:?}");
        least
    });
    for Soak {
        steps,
        repeats,
        restores,
        ..
    } in &soaks
    {
        println!(
            "{steps} steps, {repeats} of them checked against an earlier pass; {restores} restores"
        );
        assert!(*repeats > 0);
    }

    // Windows and the pool of workers may still be growing to their bounds in a short soak. The
    // allocator's bound follows the machine's cores, and the pool's those that feedrail plans for.
    let cores = std::thread::available_parallelism().unwrap().get();
    let planned = std::env::var("FEEDRAIL_CORES").map_or(cores, |text| text.parse().unwrap());
    for (half, heap) in periods.chunks(PERIODS / 2).zip([2 << 20, 8 << 20]) {
        // Each worker keeps a renderer and a resampler's plan, once it has met those stages.
        let heap = heap + (128 << 10) * planned;
        let slack = [heap, (32 + 8 * cores) << 20, 8 * planned.max(cores), 8];
        let allowed = combine(half[1], slack, |usage, slack| usage + slack);
        assert_eq!(
            combine(half[3], allowed, usize::min),
            half[3],
            "{periods:?}"
        );
    }
}

fn combine(a: [usize; 4], b: [usize; 4], f: fn(usize, usize) -> usize) -> [usize; 4] {
    std::array::from_fn(|index| f(a[index], b[index]))
}

/// Whether this is one of the runtime's threads, which last as long as the process.
fn is_io(task: &Path) -> bool {
    fs::read_to_string(task.join("comm")).is_ok_and(|name| name.trim() == "feedrail-io")
}

/// Whether no thread of the pool is running. One that ends a job of a dropped run still holds its items.
fn workers_are_idle() -> bool {
    let mut tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let is_working = |stat: String| stat.contains("worker) R");
    !tasks.any(|task| fs::read_to_string(task.path().join("stat")).is_ok_and(is_working))
}
