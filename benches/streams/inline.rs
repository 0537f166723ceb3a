//! What each cheap combinator adds to an item's time, beside its twin in `futures` or
//! `tokio_stream`. Each side is set against its own bare source.
//!
//! `perf` shows no one hot spot in a join: its time goes to one more probe for the statistics, and
//! to saving and copying each input's position. `zip` makes wide items, and the processor stalls
//! when one is read just after it was written in parts. `retry` clones its input and makes two
//! indirect calls. `replay` takes its buffer's lock, and hashes a key for each draw.

use std::future::ready;
use std::hint::black_box;
use std::pin::pin;
use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{ReplayBuffer, Retry};
use futures::{Stream, StreamExt, stream};
use tokio::runtime::Runtime;

use crate::support::{added_nanos, is_selected};

const ITEMS: u64 = 200_000;
const HALF: u64 = ITEMS / 2;
const BATCH: usize = 250;
const BATCHES: u64 = ITEMS / BATCH as u64;

fn ours(items: u64) -> Pipeline<impl Stage<Item = u64>> {
    (0..items).map(black_box).pipeline()
}

fn theirs(items: u64) -> impl Stream<Item = u64> + Unpin {
    stream::iter((0..items).map(black_box))
}

pub fn run(runtime: &Runtime) {
    // `throttle` makes its timer when it is built.
    let _context = runtime.enter();
    let bench = Bench(runtime);
    bench.bare();
    bench.pair(
        "map",
        || ours(ITEMS).map(|n| n + 1),
        || theirs(ITEMS).map(|n| n + 1),
    );
    bench.pair(
        "zip",
        || feedrail::zip(ours(ITEMS), ours(ITEMS)),
        || theirs(ITEMS).zip(theirs(ITEMS)),
    );
    bench.pair(
        "chain",
        || feedrail::chain([HALF, HALF].map(ours)),
        || theirs(HALF).chain(theirs(HALF)),
    );
    bench.pair(
        "interleave",
        || feedrail::interleave([HALF, HALF].map(ours)),
        || stream::select(theirs(HALF), theirs(HALF)),
    );
    bench.pair(
        "merge",
        || feedrail::merge([HALF, HALF].map(ours)),
        || stream::select_all([HALF, HALF].map(theirs)),
    );
    bench.pair(
        "with-index",
        || ours(ITEMS).with_index(),
        || theirs(ITEMS).enumerate(),
    );

    let add = |total: &mut u64, n| {
        *total += n;
        *total
    };
    bench.pair(
        "map-with-state",
        || ours(ITEMS).map_with_state(0, add),
        || theirs(ITEMS).scan(0, |total, n| ready(Some(add(total, n)))),
    );
    let is_new = |last: &mut u64, n: &u64| std::mem::replace(last, *n) != *n;
    bench.pair(
        "filter-with-state",
        || ours(ITEMS).filter_with_state(u64::MAX, is_new),
        || {
            let mut last = u64::MAX;
            theirs(ITEMS).filter(move |n| ready(is_new(&mut last, n)))
        },
    );
    bench.pair(
        "skip-first",
        || ours(ITEMS + 1).skip_first(1),
        || theirs(ITEMS + 1).skip(1),
    );
    // Neither limit is reached, so this is the cost of the check.
    bench.pair(
        "rate-limit",
        || ours(ITEMS).rate_limit(1_000_000_000, Duration::from_secs(1)),
        || tokio_stream::StreamExt::throttle(theirs(ITEMS), Duration::ZERO),
    );

    bench.alone("with-place", || ours(ITEMS).with_place());
    bench.alone("keep-errors", || {
        ours(ITEMS).keep_errors().map(|n| n.unwrap_or(0))
    });
    bench.alone("try-map-and-retry", || {
        ours(ITEMS)
            .try_map(feedrail::ok)
            .retry(Retry::when(|_| true))
    });
    bench.alone("replay", || ours(ITEMS).replay(&ReplayBuffer::new(1000)));
}

struct Bench<'a>(&'a Runtime);

impl Bench<'_> {
    /// What a pipeline with no adaptor takes, and the part of that which is its source's. A zip
    /// pays that part a second time.
    fn bare(&self) {
        if is_selected("inline-bare") {
            let added = self.added(ITEMS, || ours(ITEMS), || theirs(ITEMS));
            let after = |skipped| move || ours(skipped + ITEMS).skip_first(skipped).batch(BATCH);
            let source = self.added(BATCHES, after(ITEMS), after(0));
            println!(
                "# inline-bare: takes {added:.1} ns an item more than a plain stream, and its source {source:.1} ns"
            );
        }
    }

    fn pair<S: Stage, T: Stream>(
        &self,
        case: &str,
        pipeline: impl Fn() -> Pipeline<S>,
        twin: impl Fn() -> T,
    ) {
        if self.alone(case, pipeline) {
            let batched = self.added(
                BATCHES,
                || twin().chunks(BATCH),
                || theirs(ITEMS).chunks(BATCH),
            );
            let last = self.added(ITEMS, twin, || theirs(ITEMS));
            println!("#     its twin adds {batched:.1} ns, and {last:.1} ns");
        }
    }

    /// Returns whether the case was asked for.
    fn alone<S: Stage>(&self, case: &str, pipeline: impl Fn() -> Pipeline<S>) -> bool {
        let is_asked_for = is_selected(&format!("inline-{case}"));
        if is_asked_for {
            let batched = self.added(
                BATCHES,
                || pipeline().batch(BATCH),
                || ours(ITEMS).batch(BATCH),
            );
            let last = self.added(ITEMS, pipeline, || ours(ITEMS));
            println!(
                "# inline-{case}: adds {batched:.1} ns an item before a batch, and {last:.1} ns as the last stage"
            );
        }
        is_asked_for
    }

    /// Both streams must give `len` outputs.
    fn added<A: Stream, B: Stream>(
        &self,
        len: u64,
        with: impl Fn() -> A,
        bare: impl Fn() -> B,
    ) -> f64 {
        added_nanos(
            ITEMS,
            || self.consume(len, with()),
            || self.consume(len, bare()),
        )
    }

    fn consume(&self, len: u64, outputs: impl Stream) -> u64 {
        let count = self.0.block_on(async {
            let (mut outputs, mut count) = (pin!(outputs), 0);
            while let Some(output) = outputs.next().await {
                black_box(&output);
                count += 1;
            }
            count
        });
        assert_eq!(count, len, "a case must give as many items as its source");
        count
    }
}
