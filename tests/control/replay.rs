//! The replay stage.

use feedrail::ReplayBuffer;
use feedrail::prelude::*;
use tokio::sync::mpsc;

use crate::common::*;

fn draws<S: Stage<Item = u64>>(
    feed: Pipeline<S>,
    buffer: &ReplayBuffer<u64>,
) -> Pipeline<impl Stage<Item = u64> + use<S>> {
    feed.replay(buffer).min_len(5).ratio(3, 2)
}

#[test]
fn the_output_follows_from_the_seed_and_the_order_of_the_input() {
    let run = |seed| all(draws((0..200).pipeline(), &ReplayBuffer::new(20)).seed(seed));
    assert_eq!(run(0).len(), 196 * 3 / 2);
    assert_ne!(run(0), run(1));
    // The order is a promise, as saved buffers go on with it.
    assert_eq!(run(0)[..8], [0, 3, 5, 4, 6, 4, 5, 3]);

    let (sender, receiver) = mpsc::channel(3);
    std::thread::spawn(move || (0..200).try_for_each(|n| sender.blocking_send(jitter(n))));
    let live = draws(Pipeline::from(receiver).prefetch(2), &ReplayBuffer::new(20));
    assert_eq!(all(live.par_map(jitter)), run(0));
}

#[test]
fn draws_are_uniform_over_the_newest_items() {
    let buffer = ReplayBuffer::new(10);
    let mut counts = [0; 10];
    let drawn = all((0..29)
        .pipeline()
        .replay(&buffer)
        .min_len(10)
        .ratio(1000, 1));
    for (draw, n) in drawn.into_iter().enumerate() {
        counts[9 + draw / 1000 - n] += 1;
    }
    assert!(
        counts.iter().all(|count| (1800..2200).contains(count)),
        "{counts:?}"
    );
    assert_eq!(buffer.to_vec(), Vec::from_iter(19..29));
}

#[test]
fn whichever_side_is_ahead_waits() {
    let (sender, receiver) = mpsc::channel(4);
    let buffer = ReplayBuffer::new(99);
    let mut learner = Pipeline::from(receiver).replay(&buffer).ratio(2, 1);
    sender.try_send(0).unwrap();
    assert_eq!(take(&mut learner, 2), [0, 0]);
    assert!(poll_once(learner.next()).is_pending());

    let room = || (1..).take_while(|&n| sender.try_send(n).is_ok()).count();
    assert_eq!(room(), 4);
    take(&mut learner, 3);
    assert_eq!((room(), buffer.len()), (2, 3));

    learner.controller().drain();
    assert_eq!((drain(&mut learner).len(), buffer.len()), (9, 7));
    assert_eq!(learner.stats().stage("replay").unwrap().depth, Some(99));
}

#[test]
fn a_buffer_that_is_put_back_goes_on_with_the_same_draws() {
    let unbroken = all(draws((0..40).pipeline(), &ReplayBuffer::new(8)).seed(3));
    for taken in 0..unbroken.len() {
        let (reads, buffer) = (Counter::default(), ReplayBuffer::new(8));
        let mut first = draws((0..40).pipeline().map(reads.tap()), &buffer).seed(3);
        take(&mut first, taken as u64);
        let saved = postcard::to_stdvec(&buffer).unwrap();
        let rest = (reads.get()..40).pipeline();
        let second = draws(rest, &postcard::from_bytes(&saved).unwrap()).seed(3);
        assert_eq!(all(second), unbroken[taken..]);
    }
}

#[test]
fn the_stored_form_is_pinned_and_checked() {
    let text = r#"{"capacity":2,"drawn":5,"credit":1,"price":2,"items":[7,8]}"#;
    let buffer: ReplayBuffer<u64> = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_string(&buffer).unwrap(), text);
    let overfull = serde_json::from_str::<ReplayBuffer<u64>>(&text.replace("8]", "8,9]"));
    assert_mentions(&overfull.unwrap_err(), &["holds 3 items", "room for 2"]);
}

#[test]
fn wrong_settings_are_refused_by_name() {
    let replay = |capacity| (0..9).pipeline().replay(&ReplayBuffer::new(capacity));
    assert_mentions(&error_of(replay(0)), &["capacity", "more than zero"]);
    assert_mentions(
        &error_of(replay(4).min_len(5)),
        &["`min_len` of 5", "4 items"],
    );
    assert_mentions(
        &error_of(replay(4).ratio(1, 0)),
        &["ratio", "more than zero"],
    );
}

#[test]
fn the_draws_that_are_owed_keep_their_worth_under_another_ratio() {
    let buffer = ReplayBuffer::new(9);
    assert_eq!(
        all((0..5).pipeline().replay(&buffer).ratio(100, 1000)).len(),
        0
    );
    assert_eq!(all((5..6).pipeline().replay(&buffer).ratio(1, 2)).len(), 1);
}
