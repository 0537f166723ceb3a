//! The core adaptors, each beside the peer that a user would otherwise write.
//!
//! `cargo bench --bench streams [-- CASE]`. `docs/performance.md` describes the cases.

mod groups;
mod inline;
#[path = "../support/mod.rs"]
mod support;

use std::hint::black_box;
use std::time::Duration;

use feedrail::Rng;
use feedrail::prelude::*;
use futures::StreamExt;
use rayon::prelude::*;
use support::{Burn, compare, is_selected, wake_ups};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;

const MILLISECOND: Duration = Duration::from_millis(1);

fn main() -> std::io::Result<()> {
    let runtime = Runtime::new()?;
    for (depth, items) in [(1024, 2_000_000), (64, 500_000), (2, 20_000)] {
        prefetch(&runtime, depth, items);
    }
    overlap(&runtime)?;
    for (micros, items) in [(1, 400_000), (10, 40_000), (100, 4_000)] {
        let burn = Burn::lasting(Duration::from_micros(micros));
        par_map(&runtime, &format!("par-map-{micros}us"), items, move |n| {
            burn.run(n)
        });
    }
    let (usual, slow) = (
        Burn::lasting(Duration::from_micros(50)),
        Burn::lasting(5 * MILLISECOND),
    );
    par_map(&runtime, "par-map-tail", 6_000, move |n| {
        if Rng::new(n).chance(0.01) {
            slow.run(n)
        } else {
            usual.run(n)
        }
    });
    map_async(&runtime);
    tiny();
    inline::run(&runtime);
    groups::run();
    count_wake_ups("wake-ups", Duration::ZERO);
    count_wake_ups("wake-ups-slow-source", Duration::from_micros(12));
    Ok(())
}

async fn sum(
    mut pipeline: Pipeline<impl Stage<Item = u64>>,
    mut consume: impl FnMut(u64) -> u64,
) -> u64 {
    let mut sum = 0u64;
    while let Some(item) = pipeline.next().await {
        sum = sum.wrapping_add(consume(item.expect("no stage fails")));
    }
    sum
}

/// Peer: a spawned task that feeds a tokio channel of the same depth.
fn prefetch(runtime: &Runtime, depth: usize, items: u64) {
    let ours = || runtime.block_on(sum((0..items).pipeline().prefetch(depth), |n| n));
    let peer = || {
        let (sender, mut receiver) = mpsc::channel(depth);
        runtime.spawn(async move {
            for n in 0..items {
                sender.send(n).await.expect("the receiver takes all");
            }
        });
        runtime.block_on(async {
            let mut sum = 0;
            while let Some(n) = receiver.recv().await {
                sum += n;
            }
            sum
        })
    };
    compare(&format!("prefetch-{depth}"), items, ours, peer);
}

/// Peer: the same work on one thread. `overlap` has the consumer in a spawned task.
fn overlap(runtime: &Runtime) -> std::io::Result<()> {
    const ITEMS: u64 = 150;
    let burn = Burn::lasting(MILLISECOND);
    let work = move |n| burn.run(n);
    let pipeline = || (0..ITEMS).pipeline().map(work).prefetch(4);
    let serial = || (0..ITEMS).map(work).map(work).fold(0, u64::wrapping_add);
    let single = Builder::new_current_thread().build()?;

    let spawned = || {
        runtime
            .block_on(runtime.spawn(sum(pipeline(), work)))
            .expect("no panic")
    };
    compare("overlap", ITEMS, spawned, serial);
    compare(
        "overlap-block-on",
        ITEMS,
        || runtime.block_on(sum(pipeline(), work)),
        serial,
    );
    compare(
        "overlap-current-thread",
        ITEMS,
        || single.block_on(sum(pipeline(), work)),
        serial,
    );
    let blocking = || {
        pipeline()
            .into_iter()
            .flatten()
            .map(work)
            .fold(0, u64::wrapping_add)
    };
    compare("overlap-no-runtime", ITEMS, blocking, serial);
    Ok(())
}

/// Peer: rayon, from a `Vec` into a `Vec` that is already allocated.
fn par_map(
    runtime: &Runtime,
    case: &str,
    items: u64,
    f: impl Fn(u64) -> u64 + Copy + Send + Sync + 'static,
) {
    let (input, mut output): (Vec<u64>, _) = ((0..items).collect(), Vec::new());
    let ours = || runtime.block_on(sum((0..items).pipeline().par_map(f), |n| n));
    let peer = || {
        input
            .par_iter()
            .map(|&n| f(n))
            .collect_into_vec(&mut output);
        output.iter().copied().fold(0, u64::wrapping_add)
    };
    compare(case, items, ours, peer);
}

/// Counts the wake-ups of 64 workers on items of 10 µs, from a source that takes `source_time` each.
fn count_wake_ups(case: &str, source_time: Duration) {
    const ITEMS: u64 = 200_000;
    if !is_selected(case) {
        return;
    }
    let [read, work] = [source_time, Duration::from_micros(10)].map(Burn::lasting);
    let source = (0..).pipeline().map(move |n| read.run(n));
    let mut pipeline = source.par_map(move |n| work.run(n)).workers(64);
    let before = wake_ups();
    let taken = pipeline.by_ref().take(ITEMS).blocking().flatten().count();
    if let Some((before, after)) = before.zip(wake_ups()) {
        let each = after.saturating_sub(before) as f64 / taken as f64;
        println!("# {case}: {each:.3} an item");
    }
}

/// Peer: `buffered`, which stands still while the consumer works.
fn map_async(runtime: &Runtime) {
    const ITEMS: u64 = 256 * 40;
    let request = |n: u64| async move {
        tokio::time::sleep(MILLISECOND).await;
        tokio::time::sleep(MILLISECOND).await;
        n
    };
    let consume = |n: u64| {
        if n % 256 == 255 {
            std::thread::sleep(MILLISECOND);
        }
        n
    };
    let ours = || runtime.block_on(sum((0..ITEMS).pipeline().map_async(256, request), consume));
    let peer = || {
        let replies = futures::stream::iter(0..ITEMS).map(request).buffered(256);
        runtime.block_on(replies.fold(0, |sum, n| async move { sum + consume(n) }))
    };
    compare("map-async", ITEMS, ours, peer);
}

/// Peer: shuffle a table of indices, and copy rows into one buffer that is reused.
fn tiny() {
    const ROWS: usize = 60_000;
    const WIDTH: usize = 784;
    const BATCH: usize = 256;
    const EPOCHS: u64 = 20;
    let rows: Vec<[u8; WIDTH]> = (0..ROWS).map(|row| [row as u8; WIDTH]).collect();
    let dataset = InMemory::new(rows.clone());
    let inspect = |batch: &[u8]| {
        black_box(batch)
            .iter()
            .step_by(WIDTH)
            .map(|&x| u64::from(x))
            .sum::<u64>()
    };

    let ours = || {
        let batches = dataset.clone().shuffle().epochs(EPOCHS).batches(BATCH);
        batches
            .into_iter()
            .flatten()
            .map(|batch| inspect(&batch))
            .sum()
    };
    let peer = || {
        let (mut order, mut rng): (Vec<usize>, _) = ((0..ROWS).collect(), Rng::new(0));
        let (mut batch, mut sum) = (Vec::with_capacity(BATCH * WIDTH), 0);
        for _ in 0..EPOCHS {
            rng.shuffle(&mut order);
            for indices in order.chunks(BATCH) {
                batch.clear();
                indices
                    .iter()
                    .for_each(|&row| batch.extend_from_slice(&rows[row]));
                sum += inspect(&batch);
            }
        }
        sum
    };
    compare("tiny", ROWS as u64 * EPOCHS, ours, peer);
}
