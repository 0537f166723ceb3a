//! Starting a pipeline from one of tokio's `mpsc` receivers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use futures::{StreamExt, stream};
use tokio::sync::mpsc::{Receiver, UnboundedReceiver};

use super::Pipeline;
use crate::stages::FromStream;

/// Starts a pipeline of what is sent to a channel. It ends when the senders have been dropped.
///
/// It has one epoch and no checkpoints. A [drain](crate::Controller::drain) closes the channel,
/// and delivers every item whose `send` had succeeded.
///
/// ```
/// use feedrail::prelude::*;
///
/// # #[tokio::main] async fn main() -> feedrail::Result<()> {
/// let (sender, receiver) = tokio::sync::mpsc::channel(8);
/// tokio::spawn(async move { sender.send(21).await });
///
/// let mut doubled = Pipeline::from(receiver).map(|n| n * 2);
/// assert_eq!(doubled.try_next().await?, Some(42));
/// assert_eq!(doubled.try_next().await?, None);
/// # Ok(()) }
/// ```
impl<T: Send + 'static> From<Receiver<T>> for Pipeline<FromStream<T>> {
    fn from(receiver: Receiver<T>) -> Self {
        receiving(receiver, Receiver::poll_recv, Receiver::close)
    }
}

/// Starts a pipeline in the same way as from a bounded channel.
impl<T: Send + 'static> From<UnboundedReceiver<T>> for Pipeline<FromStream<T>> {
    fn from(receiver: UnboundedReceiver<T>) -> Self {
        let poll = UnboundedReceiver::poll_recv;
        receiving(receiver, poll, UnboundedReceiver::close)
    }
}

fn receiving<R: Send + 'static, T: Send + 'static>(
    mut receiver: R,
    poll: impl Fn(&mut R, &mut Context<'_>) -> Poll<Option<T>> + Send + 'static,
    close: fn(&mut R),
) -> Pipeline<FromStream<T>> {
    let must_close = Arc::new(AtomicBool::new(false));
    let raised_by_drain = must_close.clone();
    let items = stream::poll_fn(move |cx| {
        if must_close.load(Relaxed) {
            close(&mut receiver);
        }
        // The pipeline counts its own items against tokio's budget, and knows how to yield under
        // an executor that would never renew it.
        let next = std::future::poll_fn(|cx| poll(&mut receiver, cx));
        std::pin::pin!(tokio::task::unconstrained(next)).poll(cx)
    });
    Pipeline::new(FromStream::of_channel(
        items.map(Ok).boxed(),
        raised_by_drain,
    ))
}
