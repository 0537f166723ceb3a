//! One of tokio's `mpsc` senders, as a `Sink`.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;
use futures::{FutureExt, Sink};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::mpsc::{Sender, UnboundedSender};

use crate::error::{Error, ErrorKind, Result};

/// Makes a tokio `Sender` or `UnboundedSender` a [`Sink`], for
/// [`spawn`](crate::Pipeline::spawn) or `forward`.
///
/// It is ready when the channel has room, and closing it drops the sender. It reserves no slot, so
/// an idle pipeline holds up neither other senders nor a receiver that has closed the channel.
///
/// # Errors
///
/// An error of the kind [`Sink`](ErrorKind::Sink), if the receiver is closed or dropped.
///
/// ```
/// use feedrail::ChannelSink;
/// use feedrail::prelude::*;
///
/// # #[tokio::main] async fn main() -> feedrail::Result<()> {
/// let (sender, mut receiver) = tokio::sync::mpsc::channel(2);
/// let task = (0..4).pipeline().batch(2).spawn(ChannelSink::from(sender));
/// assert_eq!(receiver.recv().await, Some(vec![0, 1]));
/// assert_eq!(receiver.recv().await, Some(vec![2, 3]));
/// assert_eq!(receiver.recv().await, None);
/// assert_eq!(task.await?.status(), Status::Finished);
/// # Ok(()) }
/// ```
#[must_use = "sinks do nothing unless polled"]
pub struct ChannelSink<T> {
    channel: Channel<T>,
    /// A wait for room in a full channel. It tells whether the channel is still open.
    room: Option<BoxFuture<'static, bool>>,
    /// The sending of an item whose slot another sender took first.
    sending: Option<BoxFuture<'static, bool>>,
}

enum Channel<T> {
    Bounded(Sender<T>),
    Unbounded(UnboundedSender<T>),
    Closed,
}

impl<T> ChannelSink<T> {
    fn new(channel: Channel<T>) -> Self {
        Self {
            channel,
            room: None,
            sending: None,
        }
    }
}

impl<T> From<Sender<T>> for ChannelSink<T> {
    fn from(sender: Sender<T>) -> Self {
        Self::new(Channel::Bounded(sender))
    }
}

impl<T> From<UnboundedSender<T>> for ChannelSink<T> {
    fn from(sender: UnboundedSender<T>) -> Self {
        Self::new(Channel::Unbounded(sender))
    }
}

fn check(is_open: bool) -> Result<()> {
    let closed = || Error::new(ErrorKind::Sink, "the channel is closed");
    is_open.then_some(()).ok_or_else(closed)
}

/// Finishes the operation in `slot`, if there is one.
fn poll_done(
    slot: &mut Option<BoxFuture<'static, bool>>,
    cx: &mut Context<'_>,
) -> Poll<Result<()>> {
    let is_open = match slot {
        Some(operation) => ready!(operation.poll_unpin(cx)),
        None => true,
    };
    *slot = None;
    Poll::Ready(check(is_open))
}

impl<T: Send + 'static> Sink<T> for ChannelSink<T> {
    type Error = Error;

    fn poll_ready(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        ready!(poll_done(&mut self.sending, cx))?;
        if self.room.is_none()
            && let Channel::Bounded(sender) = &self.channel
            && sender.capacity() == 0
        {
            let reserving = sender.clone().reserve_owned();
            self.room = Some(reserving.map(|permit| permit.is_ok()).boxed());
        }
        poll_done(&mut self.room, cx)
    }

    fn start_send(mut self: Pin<&mut Self>, item: T) -> Result<()> {
        check(match &self.channel {
            Channel::Bounded(sender) => match sender.try_send(item) {
                Err(TrySendError::Full(item)) => {
                    let sender = sender.clone();
                    self.sending = Some(async move { sender.send(item).await.is_ok() }.boxed());
                    true
                }
                sent => sent.is_ok(),
            },
            Channel::Unbounded(sender) => sender.send(item).is_ok(),
            Channel::Closed => false,
        })
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        poll_done(&mut self.sending, cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        (self.channel, self.room) = (Channel::Closed, None);
        self.poll_flush(cx)
    }
}

impl<T> fmt::Debug for ChannelSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChannelSink").finish_non_exhaustive()
    }
}
