//! `Controller::drain`.

use std::time::Duration;

use feedrail::prelude::*;
use feedrail::{BoxPipeline, Rng, SourceStream};
use futures::{StreamExt, stream};
use tokio::sync::mpsc;

use crate::common::*;

fn sorted(mut items: Vec<u64>) -> Vec<u64> {
    items.sort_unstable();
    items
}

/// Pipelines that hold items in every way, and in the end give each of their input's.
fn holders() -> Vec<fn(BoxPipeline<u64>) -> BoxPipeline<u64>> {
    vec![
        |feed| feed,
        |feed| feed.par_map(jitter).prefetch(16).boxed(),
        |feed| feed.par_map(jitter).unordered().shuffle(7).boxed(),
        |feed| feed.batch(7).prefetch(2).flat_map(|batch| batch).boxed(),
        |feed| {
            let batches = feed.batch(7).deadline(Duration::from_secs(3600));
            batches.flat_map(|batch| batch).boxed()
        },
        |feed| {
            feed.map_async(8, |n| async move { n })
                .steps_per_epoch(3)
                .boxed()
        },
        |feed| {
            feed.map_async(8, |n| async move { n })
                .without_threads()
                .boxed()
        },
    ]
}

#[test]
fn all_that_was_read_from_an_endless_stream_is_delivered() {
    for hold in holders() {
        let reads = Counter::default();
        let mut pipeline = hold((0..).pipeline().map(reads.tap()).boxed());
        let mut seen = take(&mut pipeline, 10);
        pipeline.controller().drain();
        seen.extend(drain(&mut pipeline));
        assert_eq!(pipeline.status(), Status::Drained);
        assert_eq!(sorted(seen), list(0..reads.get()));
    }
}

#[test]
fn every_send_that_succeeded_is_delivered() {
    for hold in holders() {
        let (sender, receiver) = mpsc::channel(64);
        let actor = std::thread::spawn(move || {
            (0..)
                .take_while(|&n| sender.blocking_send(n).is_ok())
                .count()
        });
        let mut pipeline = hold(Pipeline::from(receiver).boxed());
        let mut seen = take(&mut pipeline, 100);
        pipeline.controller().drain();
        seen.extend(drain(&mut pipeline));
        assert_eq!(sorted(seen), list(0..actor.join().unwrap() as u64));
    }
}

struct Silent;

impl Source for Silent {
    type Item = u64;
    type Cursor = ();

    fn open(&self, _: u64, _: Rng, _: Option<()>) -> SourceStream<Self> {
        stream::pending().boxed()
    }
}

#[test]
fn a_source_that_is_silent_is_woken() {
    for hold in holders() {
        let (_sender, receiver) = mpsc::unbounded_channel();
        let silent = stream::poll_fn(|_| std::task::Poll::Pending).pipeline();
        for feed in [
            silent.boxed(),
            Pipeline::from(receiver).boxed(),
            Silent.pipeline().boxed(),
        ] {
            let mut pipeline = hold(feed);
            let first = poll_once(pipeline.next());
            assert!(first.is_pending(), "{first:?}");
            let task = pipeline.spawn(futures::sink::drain());
            task.controller().drain();
            assert_eq!(task.blocking_wait().unwrap().status(), Status::Drained);
        }
    }
}

#[test]
fn a_join_delivers_what_each_of_its_inputs_had_read() {
    type Join = fn(&dyn Fn() -> BoxPipeline<u64>) -> BoxPipeline<u64>;
    let joins: [Join; 5] = [
        |feed| feedrail::chain([feed(), feed()]).boxed(),
        |feed| feedrail::interleave([feed(), feed()]).boxed(),
        |feed| feedrail::merge([feed(), feed()]).boxed(),
        |feed| {
            feedrail::mix([(feed(), 1.0), (feed(), 5.0)])
                .until_one_ends()
                .boxed()
        },
        |feed| {
            let mixed = |_| feedrail::ok(feedrail::mix([(feed(), 1.0), (feed(), 2.0)]));
            feedrail::lanes(3, Rank::default(), mixed).unwrap().boxed()
        },
    ];
    for join in joins {
        let reads = Counter::default();
        let feed = || {
            (0..)
                .pipeline()
                .map(reads.tap())
                .prefetch(9)
                .shuffle(5)
                .boxed()
        };
        let mut whole = join(&feed);
        take(&mut whole, 20);
        whole.controller().drain();
        let delivered = 20 + drain(&mut whole).len() as u64;
        assert_eq!((delivered, whole.status()), (reads.get(), Status::Drained));
    }
}

#[test]
fn a_channel_keeps_its_partners_in_a_zip() {
    let partners: [fn() -> BoxPipeline<u64>; 2] = [
        || {
            numbers(3)
                .in_order()
                .repeat()
                .pipeline()
                .prefetch(2)
                .boxed()
        },
        || (0..).map(|n| n % 3).pipeline().boxed(),
    ];
    for (partner, is_first) in partners.into_iter().flat_map(|p| [(p, true), (p, false)]) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (0..10).for_each(|n| sender.send(n).unwrap());
        let channel = Pipeline::from(receiver);
        let mut pairs = match is_first {
            true => feedrail::zip(channel, partner()).boxed(),
            false => feedrail::zip(partner(), channel)
                .map(|(a, b)| (b, a))
                .boxed(),
        };
        take(&mut pairs, 1);
        pairs.controller().drain();
        assert_eq!(
            drain(&mut pairs),
            Vec::from_iter((1..10).map(|n| (n, n % 3)))
        );
        assert_eq!(pairs.status(), Status::Drained);
    }
}

#[test]
fn a_boxed_pipeline_has_no_checkpoint_to_leave_items_to() {
    let reads = Counter::default();
    let samples = numbers(1000).pipeline().map(reads.tap());
    let mut batches = samples.prefetch(10).batch(7).boxed();
    take(&mut batches, 1);
    eventually(|| reads.get() > 14);
    batches.controller().drain();
    assert_eq!(drain(&mut batches).concat(), list(7..reads.get()));
}

#[test]
fn a_pipeline_that_can_resume_keeps_its_order_through_a_drain() {
    let reads = Counter::default();
    let samples = || numbers(200).shuffle().epochs(2).pipeline().map(reads.tap());
    let mut ahead = samples().par_map(jitter).depth(16).prefetch(8);
    take(&mut ahead, 5);
    ahead.controller().drain();
    assert_eq!(5 + drain(&mut ahead).len() as u64, reads.get());

    let build = || samples().shuffle(10).batch(8).prefetch(2);
    let mut first = build();
    let mut seen = take(&mut first, 3);
    first.controller().drain();
    seen.extend(drain(&mut first));
    assert_eq!(
        (first.status(), first.controller().epoch()),
        (Status::Drained, 0)
    );
    first.restore(&first.checkpoint()).unwrap();
    seen.extend(all(first));
    assert_eq!(seen, all(build()));
}

#[test]
fn lanes_that_can_resume_keep_their_order_through_a_drain() {
    let build = || {
        let lane = |lane| feedrail::ok(numbers(90).lane(lane).shuffle().pipeline());
        feedrail::lanes(3, Rank::default(), lane)
            .unwrap()
            .take(2000)
    };
    let mut first = build();
    let mut seen = take(&mut first, 5);
    first.controller().drain();
    seen.extend(drain(&mut first));
    assert_eq!(first.status(), Status::Drained);
    first.restore(&first.checkpoint()).unwrap();
    seen.extend(all(first));
    assert_eq!(seen, all(build()));
}

#[test]
fn a_pause_and_a_limit_hold_a_drain_back() {
    let (sender, receiver) = mpsc::unbounded_channel();
    (0..5).for_each(|n| sender.send(n).unwrap());
    let part = Pipeline::from(receiver);
    let control = part.controller();
    control.drain();
    let mut whole = feedrail::merge([part]);

    control.pause();
    control.limit(3);
    assert!(poll_once(whole.next()).is_pending());
    control.resume();
    assert_eq!(
        (drain(&mut whole), whole.status()),
        (list(0..3), Status::LimitReached)
    );
    control.resume();
    assert_eq!(
        (drain(&mut whole), whole.status()),
        (list(3..5), Status::Drained)
    );
}

#[test]
fn an_error_during_a_drain_is_still_a_failure() {
    let (sender, receiver) = mpsc::unbounded_channel();
    (0..5).for_each(|n| sender.send(n).unwrap());
    let mut pipeline = Pipeline::from(receiver).try_map(failing(|n| n == 3));
    pipeline.controller().drain();
    assert_eq!(until_error(&mut pipeline).0, [0, 1, 2]);
}
