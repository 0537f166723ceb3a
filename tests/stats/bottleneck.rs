//! Plants a delay in one place at a time. It sleeps, so a busy machine cannot outweigh it.

use std::thread::sleep;
use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{Buffers, Stats, Upload};

use crate::common::*;

const DELAY: Duration = Duration::from_millis(10);

/// Where the delay is.
#[derive(Clone, Copy)]
struct Plant(&'static str);

impl Plant {
    fn at<T>(self, place: &'static str) -> impl Fn(T) -> T + Send + Sync + use<T> {
        move |item| {
            if self.0 == place {
                sleep(DELAY);
            }
            item
        }
    }
}

/// A sample and a batch in one, so that collating and uploading can be slow too.
#[derive(Clone, Copy)]
struct Parcel(Plant);

impl Collate for Parcel {
    type Batch = Self;

    fn collate<'a>(
        samples: impl ExactSizeIterator<Item = &'a Self> + Clone,
        _: &Buffers,
    ) -> feedrail::Result<Self> {
        Ok(samples
            .map(|sample| sample.0.at("collate")(*sample))
            .last()
            .unwrap())
    }
}

impl Transfer for Parcel {
    type OnDevice = Self;

    fn transfer(&mut self, _: &mut Upload<'_>) -> feedrail::Result<Self> {
        Ok(self.0.at("to_device")(*self))
    }
}

fn run(mut pipeline: Pipeline<impl Stage>, plant: Plant) -> Stats {
    for item in pipeline.blocking() {
        drop(plant.at("trainer")(item.unwrap()));
    }
    pipeline.stats()
}

#[track_caller]
fn assert_blames(stats: &Stats, name: &str, advice: &str) {
    let blamed = stats.bottleneck.map(|row| &*stats.stages[row].name);
    assert_eq!(blamed.unwrap_or("trainer"), name, "\n{stats}");
    let table = stats.to_string();
    let last = table.lines().last().unwrap();
    assert!(last.starts_with("Bottleneck: "), "\n{table}");
    assert_mentions(&last, &[name, "try", advice]);
}

#[test]
fn each_stage_of_a_long_pipeline_is_found_and_so_is_the_trainer() {
    for (place, advice) in [
        ("load", "making it cheaper"),
        ("map", "`par_map`"),
        ("par_map", "making it cheaper"),
        ("filter", "`par_map`"),
        ("flat_map", "`par_map`"),
        ("map_async", "concurrency"),
        ("collate", "`prefetch`"),
        ("to_device", "a cheaper `Transfer`"),
        ("last", "the trainer's thread"),
        ("trainer", "the loader keeps up"),
    ] {
        let plant = Plant(place);
        let load = move |index| feedrail::ok(plant.at("load")(index));
        let fetch = move |n| async move {
            if place == "map_async" {
                tokio::time::sleep(DELAY).await;
            }
            n
        };
        let pipeline = feedrail::from_fn(160, load)
            .pipeline()
            .workers(2)
            .map(plant.at("map"))
            .par_map(plant.at("par_map"))
            .workers(2)
            .filter(move |_| plant.at("filter")(true))
            .flat_map(move |_| [plant.at("flat_map")(Parcel(plant))])
            .shuffle(4)
            .map_async(2, fetch)
            .batch(2)
            .collate()
            .prefetch(2)
            .to_device(&Device::host())
            .map(plant.at("last"))
            .named("last");
        assert_blames(&run(pipeline, plant), place, advice);
    }
}

#[test]
fn a_source_is_found_whether_it_blocks_or_is_pending() {
    let blocking = || (0..40).map(Plant("here").at("here")).pipeline();
    assert_blames(&run(blocking(), Plant("")), "stream", "`prefetch`");
    let ahead = blocking().par_map(|n| n).batch(2).prefetch(2);
    assert_blames(&run(ahead, Plant("")), "stream", "a faster source");

    let ticks =
        futures::StreamExt::then(futures::stream::iter(0..40), |_| tokio::time::sleep(DELAY));
    let stats = run(ticks.pipeline().batch(2).prefetch(2), Plant(""));
    assert_blames(&stats, "stream", "a faster source");
    assert!(stats.stages[0].starved > stats.elapsed / 2, "\n{stats}");
}

#[test]
fn a_stage_is_found_inside_a_mix_and_inside_lanes() {
    for (place, lanes) in [("web", 1), ("code", 1), ("code", 64), ("after", 2)] {
        let plant = Plant(place);
        let source = |name| {
            numbers(10)
                .epochs(99)
                .pipeline()
                .map(plant.at(name))
                .named(name)
        };
        let mixed = || feedrail::mix([(source("web"), 1.0), (source("code"), 1.0)]).drain_all();
        assert_eq!(run(mixed().take(8), Plant("")).stages.len(), 8);
        let lanes = feedrail::lanes(lanes, Rank::default(), |_| feedrail::ok(mixed()))
            .unwrap()
            .allow_overlap();
        let pipeline = lanes.map(plant.at("after")).named("after").take(100);
        let stats = run(pipeline, plant);
        assert_blames(
            &stats,
            place,
            if place == "after" {
                "`par_map`"
            } else {
                "lanes"
            },
        );
        let nesting = Vec::from_iter(stats.stages.iter().map(|stage| stage.nesting));
        assert_eq!(nesting, [2, 2, 2, 2, 2, 2, 1, 0, 0, 0]);
    }
}

#[test]
fn the_slower_of_two_busy_stages_is_found() {
    for (first, second, slower) in [(2, 1, "first"), (1, 2, "second")] {
        let pipeline = (0..60)
            .pipeline()
            .map(move |_| sleep(DELAY * first))
            .named("first");
        let pipeline = pipeline
            .par_map(move |()| sleep(DELAY * second))
            .workers(1)
            .named("second");
        assert_blames(&run(pipeline, Plant("")), slower, "");
    }
}

#[test]
fn a_window_that_is_too_shallow_is_told_from_workers_that_are_too_few() {
    let tail = |n: u32| sleep(DELAY * u32::from(n.is_multiple_of(10)));
    let pipeline = (0..400).pipeline().par_map(tail).workers(4).depth(4);
    assert_blames(&run(pipeline, Plant("")), "par_map", "a larger `depth`");
}

#[test]
fn a_closure_that_hangs_is_found_from_another_thread() {
    for is_parallel in [false, true] {
        let latch = Latch::default();
        let (source, hang) = ((0..9000).pipeline(), latch.hold(|n| n == 8000));
        let stuck = match is_parallel {
            true => source.par_map(hang).workers(1).boxed(),
            false => source.map(hang).boxed(),
        };
        let pipeline = stuck.named("stuck").prefetch(2);
        let control = pipeline.controller();
        let trainer = std::thread::spawn(|| all(pipeline));
        eventually(|| latch.arrivals.get() == 1);
        eventually(|| control.stats().verdict.starts_with("Bottleneck: `stuck`"));
        latch.open();
        assert_eq!(trainer.join().unwrap(), list(0..9000));
    }
}

#[cfg(feature = "formats")]
#[test]
fn a_slow_reader_of_shards_is_found() {
    struct Slow;

    impl<'de> serde::Deserialize<'de> for Slow {
        fn deserialize<D: serde::Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
            u8::deserialize(json).map(|_| Plant("").at("")(Self))
        }
    }
    let file = tempfile::NamedTempFile::with_suffix(".jsonl").unwrap();
    std::fs::write(&file, "1\n".repeat(40)).unwrap();
    let records = feedrail::formats::JsonLines::<Slow>::open(file.path()).unwrap();
    assert_blames(
        &run(records.pipeline().batch(2), Plant("")),
        "read",
        "`interleave`",
    );
}

#[test]
fn rare_stalls_among_quick_items_are_found() {
    let stall = |n: u64| {
        if n % 50_000 == 49_999 {
            sleep(DELAY * 50);
        }
    };
    let stalling = || (0..200_000).pipeline().map(stall);
    assert_blames(&run(stalling(), Plant("")), "map", "");
    let batched = stalling().par_map(drop).shuffle(100).batch(256).prefetch(2);
    assert_blames(&run(batched, Plant("")), "map", "");
}

#[test]
fn a_stage_that_only_fills_the_wait_for_a_slower_one_is_not_blamed() {
    let slower = (0..40).pipeline().map(|_| sleep(DELAY * 3)).prefetch(4);
    let stats = run(slower.map(|()| sleep(DELAY * 2)), Plant(""));
    assert_eq!(stats.bottleneck, Some(1), "\n{stats}");
    assert_mentions(&stats.verdict, &["`map` in row 2"]);
}

#[test]
fn a_queue_that_holds_less_than_a_batch_is_found() {
    let samples = (0..200).pipeline().map(|_| sleep(DELAY / 5)).prefetch(1);
    let mut pipeline = samples.batch(20);
    pipeline.blocking().for_each(|_| sleep(DELAY * 10));
    assert_blames(&pipeline.stats(), "prefetch", "a greater depth");
}
