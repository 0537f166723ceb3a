use std::thread::sleep;
use std::time::{Duration, Instant};

use feedrail::Stats;
use feedrail::prelude::*;

use crate::common::*;

fn counts(stats: &Stats) -> Vec<(&str, u64, u64)> {
    let stages = stats.stages.iter();
    stages
        .map(|stage| (&*stage.name, stage.items, stage.skipped))
        .collect()
}

#[test]
fn counts_are_exact_and_times_add_up() {
    let mut pipeline = (0..100_000u64)
        .pipeline()
        .try_par_map(failing(|n| n % 1000 == 1))
        .skip_errors(100)
        .filter(|n| n % 2 == 0)
        .batch(64)
        .prefetch(2);
    drain(&mut pipeline);
    let stats = pipeline.stats();
    let expected = [
        ("stream", 100_000, 0),
        ("par_map", 99_900, 0),
        ("skip_errors", 99_900, 100),
        ("filter", 50_000, 0),
        ("batch", 782, 0),
        ("prefetch", 782, 0),
    ];
    assert_eq!(counts(&stats), expected);
    for stage in &stats.stages {
        assert_eq!(stage.busy + stage.starved + stage.blocked, stats.elapsed);
        assert_eq!(
            (stage.rate * stats.elapsed.as_secs_f64()).round(),
            stage.items as f64
        );
    }
}

#[test]
fn counts_go_on_through_a_restore_and_start_afresh_with_an_adaptor() {
    let mut pipeline = numbers(10).pipeline().batch(2);
    assert_mentions(&pipeline.stats(), &["Bottleneck: not known yet"]);
    take(&mut pipeline, 2);
    assert_eq!(
        counts(&pipeline.stats()),
        [("plan", 4, 0), ("load", 4, 0), ("batch", 2, 0)]
    );
    pipeline.restore(&pipeline.checkpoint()).unwrap();
    take(&mut pipeline, 1);
    assert_eq!(
        counts(&pipeline.stats()),
        [("plan", 6, 0), ("load", 6, 0), ("batch", 3, 0)]
    );

    let mut pipeline = pipeline.map(drop);
    assert_eq!(pipeline.stats().elapsed, Duration::ZERO);
    take(&mut pipeline, 1);
    assert_eq!(
        counts(&pipeline.stats())[2..],
        [("batch", 1, 0), ("map", 1, 0)]
    );
}

#[test]
fn the_clock_stands_still_unless_the_pipeline_runs() {
    let mut pipeline = numbers(10).pipeline().prefetch(2);
    let control = pipeline.controller();
    let runs = || {
        let before = control.stats().elapsed;
        sleep(Duration::from_millis(1));
        control.stats().elapsed > before
    };
    assert!(!runs(), "before the start");
    take(&mut pipeline, 1);
    assert!(runs());
    control.pause();
    assert!(!runs(), "in a pause");
    control.resume();
    control.limit(2);
    assert!(runs());
    drain(&mut pipeline);
    assert!(!runs(), "at a limit");
    control.limit(99);
    control.resume();
    drain(&mut pipeline);
    assert!(!runs(), "at the end");
    pipeline.reset(0).unwrap();
    assert!(!runs(), "after a reset");

    let mut pipeline = numbers(2).epochs(2).pipeline();
    assert_eq!(pipeline.epoch().blocking().count(), 2);
    let between = pipeline.stats().elapsed;
    sleep(Duration::from_millis(1));
    assert_eq!(pipeline.stats().elapsed, between);
    take(&mut pipeline, 1);
    assert!(pipeline.stats().elapsed > between);
}

#[test]
fn the_share_of_waiting_is_what_the_trainer_would_measure() {
    let nap = |millis| sleep(Duration::from_millis(millis));
    let inline = || (0..30).pipeline().map(move |_| nap(12));
    for mut pipeline in [inline().boxed(), inline().prefetch(2).boxed()] {
        let (began, mut stepping) = (Instant::now(), Duration::ZERO);
        for _ in pipeline.blocking() {
            let step = Instant::now();
            nap(4);
            stepping += step.elapsed();
        }
        let measured = 1.0 - stepping.div_duration_f64(began.elapsed());
        let stats = pipeline.stats();
        assert!(
            (stats.waiting - measured).abs() < 0.1,
            "{measured}\n{stats}"
        );
        assert!(
            stats.stages[1].busy >= Duration::from_millis(30 * 11),
            "\n{stats}"
        );
    }
}

#[test]
fn a_queue_behind_a_slow_trainer_is_full_and_its_bytes_are_known() {
    /// Takes each item only once the queue of four has filled up again.
    fn held<S: Stage>(mut pipeline: Pipeline<S>) -> (f64, Option<u64>) {
        for taken in 1..=100 {
            take(&mut pipeline, 1);
            eventually(|| pipeline.stats().stages.iter().nth_back(1).unwrap().items == taken + 4);
            // The stage before counts an item just before the queue does.
            sleep(Duration::from_millis(1));
        }
        let queue = pipeline.stats().stages.pop().unwrap();
        assert_eq!(queue.depth, Some(4));
        (queue.queue_fill.unwrap(), queue.bytes)
    }
    let samples = || std::iter::repeat([0f32; 25]).pipeline();
    let batches = || samples().batch(10).collate();
    let filled = || {
        let fill = |n, _: &mut [u8]| failing(|n| n == 3)(n).map(|_| 0u8);
        numbers(1 << 16).pipeline().par_fill(&[99], fill).depth(10)
    };
    for (fill, bytes) in [
        held(filled().replace_errors(1).batch(10).collate().prefetch(4)),
        held(batches().prefetch(4)),
        held(samples().batch(5).collate().batch(2).prefetch(4)),
        held(batches().to_device(&Device::host()).depth(4)),
        held(samples().prefetch(4).max_bytes(1 << 20, |_| 1000)),
    ] {
        assert!(fill > 0.8, "{fill}");
        assert!(
            (bytes.unwrap() as f64 - 4000.0 * fill).abs() < 100.0,
            "{bytes:?}, {fill}"
        );
    }
    assert_eq!(held(samples().prefetch(4)).1, None);
}

#[test]
fn it_prints_a_row_for_each_stage_and_serializes() {
    let mut pipeline = (0..5).pipeline().named("two\nlines").batch(2).prefetch(3);
    drain(&mut pipeline);
    let stats = pipeline.stats();

    let table = stats.to_string();
    let rows = Vec::from_iter(
        table
            .lines()
            .map(|row| Vec::from_iter(row.split_whitespace().take(3))),
    );
    assert_eq!(
        rows[..4],
        [
            ["stage", "workers", "items"],
            ["two\\nlines", "1", "5"],
            ["batch", "1", "3"],
            ["prefetch", "1", "3"]
        ]
    );
    assert_eq!((rows.len(), rows[4][0]), (5, "Bottleneck:"));

    let json = serde_json::to_value(&stats).unwrap();
    assert_eq!(json["elapsed"], stats.elapsed.as_secs_f64());
    assert_eq!(json["verdict"], stats.verdict);
    assert_eq!(json["stages"][0]["name"], "two\nlines");
    assert_eq!(json["stages"][2]["depth"], 3);
}
