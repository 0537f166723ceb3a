//! tokio's channels, as sources and as sinks.

use feedrail::prelude::*;
use feedrail::{ChannelSink, ErrorKind};
use futures::{SinkExt, StreamExt};
use tokio::sync::mpsc;

use crate::common::*;

#[tokio::test]
async fn items_go_from_channel_to_channel_in_order() {
    let ((to_first, first), (to_second, second)) = (mpsc::channel(1), mpsc::unbounded_channel());
    let (to_last, mut last) = mpsc::channel(3);
    let doubling = Pipeline::from(first)
        .par_map(|n| n * 2)
        .spawn(ChannelSink::from(to_second));
    tokio::spawn(Pipeline::from(second).forward(ChannelSink::from(to_last)));
    tokio::spawn((0..1000).pipeline().forward(ChannelSink::from(to_first)));
    for n in 0..1000 {
        assert_eq!(last.recv().await, Some(n * 2));
    }
    assert_eq!(last.recv().await, None);
    assert_eq!(
        doubling
            .await
            .unwrap()
            .stats()
            .stage("channel")
            .unwrap()
            .items,
        1000
    );
}

#[tokio::test]
async fn a_full_channel_holds_the_pipeline_back_and_a_stop_loses_nothing() {
    let (sender, mut receiver) = mpsc::channel(2);
    let task = numbers(99).pipeline().spawn(ChannelSink::from(sender));
    eventually(|| receiver.len() == 2);
    task.controller().stop();
    assert_eq!(task.await.unwrap().checkpoint().step(), 2);
    let mut received = Vec::new();
    receiver.recv_many(&mut received, 99).await;
    assert_eq!((received, receiver.recv().await), (vec![0, 1], None));
}

#[tokio::test]
async fn an_item_whose_slot_another_sender_took_is_sent_later() {
    let (sender, mut receiver) = mpsc::channel(1);
    let mut sink = ChannelSink::from(sender.clone());
    std::future::poll_fn(|cx| sink.poll_ready_unpin(cx))
        .await
        .unwrap();
    sender.try_send("other").unwrap();
    sink.start_send_unpin("ours").unwrap();
    assert!(poll_once(sink.flush()).is_pending());
    assert_eq!(receiver.recv().await, Some("other"));
    sink.close().await.unwrap();
    assert_eq!(receiver.recv().await, Some("ours"));
}

#[tokio::test]
async fn a_receiver_that_goes_away_is_an_error() {
    let (bounded, receiver) = mpsc::channel(1);
    let blocked = (0..).pipeline().spawn(ChannelSink::from(bounded));
    eventually(|| receiver.len() == 1);
    drop(receiver);
    let unbounded = (0..)
        .pipeline()
        .spawn(ChannelSink::from(mpsc::unbounded_channel().0));
    for task in [blocked, unbounded] {
        let error = task.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Sink);
        assert_mentions(&error, &["the channel is closed"]);
    }
}

#[tokio::test]
async fn an_idle_sink_does_not_hold_up_a_drain_of_its_channel() {
    let (sender, receiver) = mpsc::channel(1);
    let mut sink = ChannelSink::<u8>::from(sender);
    std::future::poll_fn(|cx| sink.poll_ready_unpin(cx))
        .await
        .unwrap();
    let mut pipeline = Pipeline::from(receiver);
    pipeline.controller().drain();
    assert!(pipeline.next().await.is_none());
    assert!(sink.start_send_unpin(1).is_err());
}
