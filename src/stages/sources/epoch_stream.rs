//! Reads one epoch of a user's stream, for both `from_stream` and `from_source`.

use std::task::{Context, Poll, ready};

use futures::StreamExt;
use futures::stream::BoxStream;

use crate::error::{BoxError, Error, ErrorKind, catch_panic};
use crate::protocol::{Event, Name, Scope, Tag};
use crate::rng::{Purpose, derive};

pub(super) type Items<T> = BoxStream<'static, Result<T, BoxError>>;

pub(super) struct EpochStream<T> {
    name: Name,
    stream: Items<T>,
    key: u64,
    /// The next sample's number in the epoch. Bad ones count too.
    pub(super) index: u64,
    /// The message of the last thing read, if that was an error which may have ended the stream.
    suspect: Option<String>,
}

impl<T> EpochStream<T> {
    pub(super) fn new(name: &Name, stream: Items<T>, scope: &Scope, index: u64) -> Self {
        Self {
            name: name.clone(),
            stream,
            key: scope.epoch_key(Purpose::Items),
            index,
            suspect: None,
        }
    }

    /// Returns `None` at the end of the stream.
    #[inline(always)]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event<T>>> {
        // A result that is returned through `catch_panic` is copied, at a cost to a cheap stream.
        let mut polled = Poll::Pending;
        let caught = catch_panic(|| {
            polled = self.stream.poll_next_unpin(cx);
            Ok(())
        });
        if let Err(panic) = caught {
            return Poll::Ready(Some(Event::Error(self.failed(panic.into()))));
        }
        Poll::Ready(match ready!(polled) {
            Some(Ok(item)) => {
                self.suspect = None;
                Some(Event::Item(self.next_tag(), item))
            }
            Some(Err(cause)) => Some(Event::Error(self.failed(cause))),
            None => self
                .suspect
                .take()
                .map(|cause| Event::Error(self.died(&cause))),
        })
    }

    #[inline(always)]
    fn next_tag(&mut self) -> Tag {
        let index = self.index;
        self.index += 1;
        Tag::new(derive(self.key, index), index)
    }

    #[cold]
    fn failed(&mut self, cause: BoxError) -> Error {
        self.suspect = (!cause.is::<Error>()).then(|| cause.to_string());
        let error = match Error::from_user(cause) {
            // The stream is itself a pipeline, which this error has ended, so skipping it would
            // not help.
            error if error.was_fatal() && error.is_skippable() => {
                error.with_kind(ErrorKind::Source)
            }
            error => error,
        };
        self.next_tag().annotate(&self.name, error)
    }

    #[cold]
    fn died(&self, cause: &str) -> Error {
        let message = format!(
            "the stream ended straight after an error ({cause}), so data may be missing; if it \
             was only a bad last sample, yield it as `Error::new(ErrorKind::BadSample, ..)`"
        );
        Error::new(ErrorKind::Source, message).in_stage(&self.name)
    }
}
