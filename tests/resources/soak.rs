//! Every kind of stage, under random pauses, limits and restores.
//!
//! It runs for `FEEDRAIL_SOAK` seconds, or for ten. Add `--nocapture` to see its figures.
//!
//! Its batches go onto the host device. Each step that it takes again after a restore must be the
//! same, and memory, threads and descriptors must stay bounded.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use feedrail::formats::JsonLines;
use feedrail::prelude::*;
use feedrail::vision::{Image, Transform};
use feedrail::{
    AsyncDataset, Cache, Document, Lane, PackedDataset, ReplayBuffer, ResumablePipeline, Retry,
    Rng, Tokenizer,
};

use crate::common::resume::through_json;
use crate::common::*;
use crate::{HEAP, threads, turn};

/// The first half have restores. The second half are one run, to show what would grow inside it.
const PERIODS: usize = 8;

/// The joins, the stages with a state, and those that wait.
fn joined() -> ResumablePipeline<u64> {
    let cached = Cache::new(numbers(70).map(|n| n + 1), 256, |_| 8).shuffle();
    let fetched = Remote(30).shuffle().repeat().pipeline_async(4);
    let turns = feedrail::interleave([
        cached.repeat().pipeline().boxed_resumable(),
        fetched.retry(Retry::when(|_| true)).boxed_resumable(),
    ]);
    let chained = feedrail::chain([20, 50].map(|len| Counting(len).pipeline().repeat()));
    let pairs = feedrail::zip(chained, turns)
        .skip_first(99)
        .only_once()
        .with_index();
    pairs
        .filter_with_state(0, |last, ((n, _), _)| std::mem::replace(last, *n) != *n)
        .map_with_state(0, |last, ((a, b), index)| {
            std::mem::replace(last, a + b + index % 9)
        })
        .rate_limit(1000, Duration::from_millis(1))
        .with_place()
        .map(|(n, _)| n)
        .boxed_resumable()
}

/// A `WordLevel` model, as it keeps no cache. The others add one whenever more threads than ever
/// before encode at once, which would hide a leak of the same size.
fn tokenizer() -> Tokenizer {
    let words = (0..=16).map(|n| (n.to_string(), n));
    let json = serde_json::json!({
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": { "type": "Whitespace" },
        "model": { "type": "WordLevel", "unk_token": "0", "vocab": BTreeMap::from_iter(words) },
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json.to_string()).unwrap();
    Tokenizer::open(&file).unwrap().without_special_tokens()
}

/// A tokenizer, and each way to pack documents that have masks.
fn chats() -> ResumablePipeline<u64> {
    let document = |ids: Vec<u32>| {
        let mask = Vec::from_iter(ids.iter().map(|id| id % 2 == 0));
        Document::new(ids).with_loss_mask(mask).unwrap()
    };
    let lengths = Vec::from_iter((0..200).map(|n| 1 + n % 13));
    let documents = InMemory::from_iter(lengths.iter().map(|&len| document(vec![len as u32; len])));
    let rows = PackedDataset::new(documents, lengths, 16, 0).unwrap();
    let texts = rows.shuffle().repeat().pipeline();
    texts
        .map(|row| format!("{:?}", row.lengths()))
        .tokenize(&tokenizer())
        .map(document)
        .pack(8, 0)
        .when_too_long(feedrail::TooLong::Split)
        .map(move |row| document(row.tokens()[..5].to_vec()))
        .pack_whole(12, 0)
        .group_size(8)
        .batch(1)
        .collate()
        .with_places()
        .map(|(batch, places)| {
            (batch.labels.iter().sum::<i64>() + places.len() as i64).unsigned_abs()
        })
        .boxed_resumable()
}

fn lane(folder: &Path, lane: Lane) -> feedrail::Result<ResumablePipeline<Vec<u32>>> {
    let shards = JsonLines::<u64>::open(folder)?
        .lane(lane)
        .shuffle()
        .repeat();
    let plan = numbers(5000).lane(lane).shuffle().repeat().pipeline();
    let sources = [
        shards.pipeline().skip_errors(u64::MAX).boxed_resumable(),
        plan.try_par_map(failing(|n| n % 97 == 0))
            .replace_errors(u64::MAX)
            .boxed_resumable(),
        joined(),
    ];
    let plain = feedrail::mix(sources.into_iter().zip([3.0, 2.0, 1.0]));
    let sources = [
        ("plain", plain.boxed_resumable(), 9.0),
        ("chats", chats(), 1.0),
    ];
    let documents = feedrail::mix(sources)
        .weigh_by(|n| 1 + *n as usize % 7)
        .ramp("chats", 1000..100_000, 2.0)
        .filter(|n| n % 5 > 0)
        .flat_map(|n| [n as u32, n as u32 + 1])
        .shuffle(16)
        .map(|n| vec![n; 1 + n as usize % 40]);
    let rows = documents.pack(32, 0).map(|row| row.tokens()[..20].to_vec());
    Ok(rows
        .pack_whole(64, 0)
        .group_size(8)
        .map(|row| row.tokens().to_vec())
        .boxed_resumable())
}

/// Its items are digests of batches.
fn resumable(folder: &Path) -> Pipeline<impl Resume<Item = u64> + use<>> {
    let lanes = feedrail::lanes(4, Rank::default(), |index| lane(folder, index))
        .map(Pipeline::allow_overlap);
    let paint = |(rows, mut rng): (Vec<Vec<u32>>, Rng)| {
        let pixels = Vec::from_iter(
            rows.concat()
                .iter()
                .cycle()
                .take(48 * 48 * 3)
                .map(|&id| id as u8),
        );
        (
            Image::from_rgb(48, 48, pixels).unwrap(),
            jitter(rng.next_u64()),
        )
    };
    let digest = |(images, labels): (DeviceTensor<u8>, DeviceTensor<u64>)| {
        let pixels = images.host()?.iter().map(|&value| u64::from(value));
        let values = pixels.chain(labels.host()?.iter().copied());
        feedrail::ok(values.fold(0u64, |hash, value| hash.wrapping_mul(31) ^ value))
    };
    (lanes.unwrap())
        .batch_by_tokens(128, Vec::len)
        .group_size(4)
        .with_rng()
        .par_map(paint)
        .augment::<u8>(Transform::random_resized_crop(16).random_horizontal_flip())
        .map_async(4, |sample| async move {
            tokio::task::yield_now().await;
            sample
        })
        .batch(4)
        .collate()
        .prefetch(4)
        .stall_timeout(PATIENCE)
        .to_device(&Device::host())
        .try_map(digest)
        .steps_per_epoch(37)
}

/// The stages that have no checkpoints, in a pipeline that is dropped in mid-run.
fn drop_a_live_feed(rng: &mut Rng) {
    let feed = || (0..).pipeline().par_map(jitter).unordered().take(5000);
    let feed = feedrail::merge([feed(), feed()]).replay(&ReplayBuffer::new(64));
    let mut feed = feed.batch(8).deadline(Duration::from_millis(1));
    let count = rng.range(0..20);
    assert_eq!(take(&mut feed, count).len() as u64, count);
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

struct Soak<S: Resume> {
    pipeline: Pipeline<S>,
    rng: Rng,
    /// Recent checkpoints, and what each step since the oldest of them gave.
    saved: VecDeque<Checkpoint>,
    seen: BTreeMap<u64, u64>,
    steps: u64,
    repeats: u64,
    restores: u64,
}

impl<S: Resume<Item = u64>> Soak<S> {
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
            _ => assert!(control.stats().stages.len() < 80 && self.take(count) == count),
        }
        self.saved
            .push_back(through_json(&self.pipeline.checkpoint()));
        if self.saved.len() > 4 {
            self.saved.pop_front();
            self.seen = self.seen.split_off(&self.saved[0].step());
        }
    }

    fn restore(&mut self) {
        self.saved.truncate(self.rng.range(1..=self.saved.len()));
        self.pipeline.restore(self.saved.back().unwrap()).unwrap();
        self.restores += 1;
    }
}

#[test]
fn memory_threads_and_descriptors_stay_flat() {
    let _turn = turn();
    let seconds = std::env::var("FEEDRAIL_SOAK").map_or(10, |text| text.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    for shard in 0..16 {
        let lines = String::from_iter((0..3000).map(|n| format!("{}\n", n * shard)));
        fs::write(
            folder.path().join(format!("{shard}.jsonl")),
            lines + "bad\n",
        )
        .unwrap();
    }
    let mut soak = Soak {
        pipeline: resumable(folder.path()),
        rng: Rng::new(seconds),
        saved: VecDeque::new(),
        seen: BTreeMap::new(),
        steps: 0,
        repeats: 0,
        restores: 0,
    };

    // The least in use in each period: once a restore has dropped its run, or else at any time.
    let periods: [_; PERIODS] = std::array::from_fn(|period| {
        let (began, mut most, mut least) = (Instant::now(), [0; 4], [usize::MAX; 4]);
        while began.elapsed() < Duration::from_secs(seconds) / PERIODS as u32 {
            for _ in 0..soak.rng.range(1..8) {
                soak.steer();
                most = combine(most, usage(), usize::max);
            }
            if period < PERIODS / 2 {
                soak.restore();
                // Mostly the next run starts while the last is still being freed.
                if least[0] < usize::MAX && soak.rng.chance(0.9) {
                    continue;
                }
                eventually(|| threads().iter().all(|task| is_io(task)));
            }
            least = combine(least, usage(), usize::min);
        }
        println!("heap, resident, threads, descriptors: from {least:?} to {most:?}");
        least
    });
    let Soak {
        steps,
        repeats,
        restores,
        ..
    } = soak;
    println!(
        "{steps} steps, {repeats} of them checked against an earlier pass; {restores} restores"
    );
    assert!(repeats > 0);

    // Windows and the pool of workers may still be growing to their bounds in a short soak. The
    // allocator's bound follows the machine's cores, and the pool's those that feedrail plans for.
    let cores = std::thread::available_parallelism().unwrap().get();
    let planned = std::env::var("FEEDRAIL_CORES").map_or(cores, |text| text.parse().unwrap());
    for (half, heap) in periods.chunks(PERIODS / 2).zip([2 << 20, 8 << 20]) {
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
