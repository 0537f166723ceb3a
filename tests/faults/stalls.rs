use std::time::Duration;

use feedrail::ErrorKind;
use feedrail::prelude::*;
use futures::channel::mpsc;

use crate::common::*;

const SHORT: Duration = Duration::from_millis(500);

#[test]
fn a_closure_that_hangs_is_a_stall() {
    let latch = Latch::default();
    let stuck = numbers(9).pipeline().map(latch.hold(|n| n == 3));
    let mut stuck = stuck.stall_timeout(SHORT).named("reader").skip_errors(9);
    let (items, error) = until_error(&mut stuck);
    assert_eq!((items, error.kind()), (list(0..3), ErrorKind::Stalled));
    assert_mentions(&error, &["reader", "500ms"]);
    assert_eq!(stuck.checkpoint().step(), 3);
    latch.open();
}

#[tokio::test]
async fn time_spent_paused_is_not_a_stall() {
    let (sender, receiver) = mpsc::unbounded();
    let mut feed = receiver.pipeline().stall_timeout(SHORT);
    let control = feed.controller();
    assert!(poll_once(feed.next()).is_pending());
    control.pause();
    assert!(tokio::time::timeout(SHORT * 2, feed.next()).await.is_err());
    control.resume();
    assert!(poll_once(feed.next()).is_pending());
    sender.unbounded_send(1).unwrap();
    assert_eq!(feed.try_next().await.unwrap(), Some(1));
}
