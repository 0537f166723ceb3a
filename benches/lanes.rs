//! What mixing, packing and lanes cost: ten sources, documents of 500 tokens, rows of 2,048.
//!
//! The rows get their labels and positions too. The bare loop writes tokens straight into one batch
//! that stays in the cache. With 256 lanes, both cores are busy, and the pipeline takes some 3.5
//! times the loop's CPU time, as the lanes hold 24 MB of rows and the state of 2,560 sources.
//! `perf` divides that time like this:
//!
//! | Work | Share |
//! |---|---|
//! | the benchmark's own `load`, which reads a document into a new `Vec` | 22% |
//! | collating, which reads the rows back | 18% |
//! | the mix, the plans and packing, with its copy into the row | 18% |
//! | allocating and freeing documents | 12% |
//! | reaching each source's data set | 7% |
//! | positions | 4% |
//! | scheduling, statistics, the kernel and the rest | 19% |
//!
//! Longer chunks spread the cache misses over more rows, but hold more rows. 8 rows and not 4 raise
//! the ratio by about 0.05, for twice the memory.
//!
//! Trivial items after 1,024 lanes cost more than after 8, as each lane hands over 4 items at a
//! time and not 32. Starting a rank builds two or three lanes at any world size.

mod support;

use std::sync::Arc;
use std::time::{Duration, Instant};

use feedrail::prelude::*;
use feedrail::{PackedBatch, Rng};

use support::{compare, is_selected};

const SOURCES: usize = 10;
const DOCUMENTS: usize = 20_000;
const ROW: usize = 2048;
const BATCH: usize = 16;

/// One source's tokens, as a file would hold them, and where each document starts.
struct Corpus(Vec<u16>, Vec<usize>);

impl Dataset for Corpus {
    type Item = Vec<u32>;

    fn len(&self) -> usize {
        DOCUMENTS
    }

    fn load(&self, index: usize) -> Result<Vec<u32>, feedrail::BoxError> {
        Ok(self.0[self.1[index]..self.1[index + 1]]
            .iter()
            .map(|&id| id.into())
            .collect())
    }
}

fn corpus(seed: usize) -> Arc<Corpus> {
    let (mut rng, mut starts) = (Rng::new(seed as u64), vec![0]);
    (0..DOCUMENTS).for_each(|last| starts.push(starts[last] + rng.range(1..1000)));
    Arc::new(Corpus(vec![7; starts[DOCUMENTS]], starts))
}

fn job(
    sources: &[Arc<Corpus>],
    lanes: usize,
    rank: Rank,
    batch: usize,
) -> Pipeline<impl Resume<Item = PackedBatch<Tensor<u32>>> + use<>> {
    let rows = feedrail::lanes(lanes, rank, |lane| {
        let source = |corpus: &Arc<Corpus>| corpus.clone().lane(lane).shuffle().repeat().pipeline();
        feedrail::ok(
            feedrail::mix(sources.iter().map(source).zip((1..).map(f64::from))).pack(ROW, 0),
        )
    });
    rows.unwrap().batch(batch).collate()
}

/// The same work, with a table for each shuffle and one reused batch.
fn bare(sources: &[Arc<Corpus>], steps: u64) -> u64 {
    let mut rng = Rng::new(0);
    let mut orders = vec![Vec::new(); SOURCES];
    let (mut tokens, mut labels, mut positions) =
        (Vec::<u32>::new(), Vec::<i64>::new(), Vec::<i64>::new());
    let (mut rest, mut lengths, mut sum): (&[u16], Vec<usize>, u64) = (&[], Vec::new(), 0);
    for _ in 0..steps {
        while tokens.len() < BATCH * ROW {
            if rest.is_empty() {
                let ticket = rng.range(0..SOURCES * (SOURCES + 1) / 2);
                let source = (0..SOURCES)
                    .find(|source| ticket < (source + 1) * (source + 2) / 2)
                    .unwrap();
                if orders[source].is_empty() {
                    orders[source].extend(0..DOCUMENTS);
                    rng.shuffle(&mut orders[source]);
                }
                let (Corpus(ids, starts), index) =
                    (&*sources[source], orders[source].pop().unwrap());
                rest = &ids[starts[index]..starts[index + 1]];
            }
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(ROW - tokens.len() % ROW));
            tokens.extend(piece.iter().map(|&id| u32::from(id)));
            labels.push(-100);
            labels.extend(piece[1..].iter().map(|&id| i64::from(id)));
            positions.extend(0..piece.len() as i64);
            lengths.push(piece.len());
        }
        sum += u64::from(std::hint::black_box((&tokens, &labels, &positions, &lengths)).0[ROW]);
        tokens.clear();
        labels.clear();
        positions.clear();
        lengths.clear();
    }
    sum
}

fn median(mut run: impl FnMut(usize), rounds: usize) -> Duration {
    let time = |round| {
        let began = Instant::now();
        run(round);
        began.elapsed()
    };
    let mut times = Vec::from_iter((0..rounds).map(time));
    times.sort();
    times[rounds / 2]
}

/// A field of `/proc/self/status`, where there is one.
fn status(field: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status
        .split_once(field)?
        .1
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

fn main() {
    let sources = Vec::from_iter((0..SOURCES).map(corpus));
    let alone = Rank::default();
    if is_selected("footprint") {
        let before = status("RssAnon:");
        let mut batches = job(&sources, 256, alone, 256);
        batches
            .by_ref()
            .take(200)
            .blocking()
            .for_each(|batch| drop(batch.unwrap()));
        let mib = status("RssAnon:")
            .zip(before)
            .map(|(now, before)| (now - before) >> 10);
        println!(
            "# footprint of 256 lanes: {:?} threads in all, {mib:?} MiB more",
            status("Threads:")
        );
    }
    for lanes in [8, 256] {
        const STEPS: u64 = 4000;
        let ours = || {
            job(&sources, lanes, alone, BATCH)
                .take(STEPS)
                .into_iter()
                .map(|batch| u64::from(batch.unwrap().tokens[ROW]))
                .sum()
        };
        compare(
            &format!("mix-pack-{lanes}"),
            STEPS * BATCH as u64,
            ours,
            || bare(&sources, STEPS),
        );
    }
    // The peer is the same pipeline on 8 lanes, so 1 means that lanes add nothing to an item's cost.
    let mapped = |lanes: usize| {
        let numbers = InMemory::new(vec![1u64; 1000]);
        let lane = |_| feedrail::ok(numbers.clone().pipeline());
        let items = feedrail::lanes(lanes, alone, lane)
            .unwrap()
            .allow_overlap()
            .par_map(|n| n);
        items.take(1_000_000).into_iter().flatten().sum()
    };
    compare(
        "par-map-after-1024",
        1_000_000,
        || mapped(1024),
        || mapped(8),
    );
    if is_selected("restore") {
        let mut unbroken = job(&sources, 8, alone, 1);
        for step in [1000, 1_000_000] {
            unbroken
                .controller()
                .limit(step - unbroken.controller().step());
            unbroken.controller().resume();
            unbroken.blocking().for_each(|batch| drop(batch.unwrap()));
            let saved = unbroken.checkpoint();
            let restore = |_| {
                let mut restored = job(&sources, 8, alone, 1);
                restored.restore(&saved).unwrap();
                assert_eq!(restored.by_ref().take(8).blocking().flatten().count(), 8);
            };
            println!(
                "# restore at step {step}, and a row from each lane: {:.0?}",
                median(restore, 101)
            );
        }
    }
    if is_selected("start") {
        for world_size in [4, 64, 1024] {
            let start = |round| {
                let rank = Rank::new(round % world_size, world_size).unwrap();
                job(&sources, 2 * world_size, rank, 2)
                    .blocking_next()
                    .unwrap()
                    .unwrap();
            };
            println!(
                "# start of one rank of {world_size}, with two lanes: {:.0?}",
                median(start, 1024)
            );
        }
    }
}
