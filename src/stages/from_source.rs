//! The source over a user's [`Source`].

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use serde::{Deserialize, Serialize};

use super::feed::Feed;
use crate::checkpoint::{Layer, Part};
use crate::error::{Error, ErrorKind, Result, backoff, guard};
use crate::exec::runtime::Timer;
use crate::rng::{Purpose, Rng};
use crate::source::Source;
use crate::stage::{Event, Name, Outline, Outlook, Resume, Run, Scope, Stage, named};

pub struct FromSource<S> {
    name: Name,
    source: Arc<S>,
    pub(crate) epochs: u64,
}

impl<S> FromSource<S> {
    pub(crate) fn new(source: S) -> Self {
        Self {
            name: "source".into(),
            source: Arc::new(source),
            epochs: 1,
        }
    }
}

/// The place just after the last good item.
#[derive(Serialize, Deserialize)]
pub struct Bookmark<C> {
    #[serde(rename = "index")]
    index: u64,
    /// In a list of one, so that a cursor which is `null` in JSON is still a cursor.
    #[serde(rename = "cursor")]
    cursor: Option<(C,)>,
}

impl<C> Default for Bookmark<C> {
    fn default() -> Self {
        Self {
            index: 0,
            cursor: None,
        }
    }
}

impl<C: Clone> Clone for Bookmark<C> {
    fn clone(&self) -> Self {
        Self {
            index: self.index,
            cursor: self.cursor.clone(),
        }
    }

    fn clone_from(&mut self, source: &Self) {
        self.index = source.index;
        match (&mut self.cursor, &source.cursor) {
            (Some((ours,)), Some((theirs,))) => ours.clone_from(theirs),
            (ours, theirs) => ours.clone_from(theirs),
        }
    }
}

impl<S: Source> Stage for FromSource<S> {
    type Item = S::Item;
    type Position = Layer<Bookmark<S::Cursor>>;
    type Run = FromSourceRun<S>;

    named!();

    fn outline(&self) -> Outline {
        let len = self.source.epoch_len().map(|len| len.to_string());
        let part = Part::new("source").with("identity", self.source.identity());
        Outline::source(part.with("length", len.unwrap_or_default()))
    }

    fn origin(&self) -> Self::Position {
        Layer::default()
    }

    fn outlook(&self, scope: &Scope, at: &Self::Position) -> Outlook {
        Outlook::new(
            scope.epochs_left(self.epochs),
            self.source.epoch_len(),
            at.own.index,
        )
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        Ok(FromSourceRun {
            name: self.name.clone(),
            source: self.source.clone(),
            epochs: self.epochs,
            len: self.source.epoch_len(),
            scope,
            feed: None,
            bookmark: at.own.clone(),
            emitted: at.own.index,
            retries: 0,
            backoff: None,
        })
    }
}

impl<S: Source> Resume for FromSource<S> {}

pub struct FromSourceRun<S: Source> {
    name: Name,
    source: Arc<S>,
    epochs: u64,
    len: Option<u64>,
    scope: Scope,
    feed: Option<Feed<(S::Item, S::Cursor)>>,
    bookmark: Bookmark<S::Cursor>,
    /// Past the bookmark by the bad samples since, which a retry must not report twice.
    emitted: u64,
    retries: u32,
    backoff: Option<Timer>,
}

impl<S: Source> FromSourceRun<S> {
    fn open_feed(&self) -> Result<Feed<(S::Item, S::Cursor)>> {
        let rng = Rng::new(self.scope.epoch_key(Purpose::Order));
        let cursor = self.bookmark.cursor.clone().map(|(cursor,)| cursor);
        let stream = guard(|| Ok(self.source.open(self.scope.epoch, rng, cursor)))
            .map_err(|panic| panic.in_stage(&self.name))?;
        Ok(Feed::new(
            &self.name,
            stream,
            &self.scope,
            self.bookmark.index,
        ))
    }

    fn try_poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event<S::Item>>> {
        loop {
            ready!(self.scope.valve.poll_open(cx));
            if let Some(timer) = &mut self.backoff {
                ready!(timer.poll(cx));
                self.backoff = None;
            }
            let feed = match &mut self.feed {
                Some(feed) => feed,
                None => self.feed.insert(self.open_feed()?),
            };
            let event = ready!(feed.poll(cx));
            check_len(&self.name, self.len, feed.index, &event)?;
            let error = match event {
                Some(Event::Item(tag, (item, cursor))) => {
                    let (index, cursor) = (feed.index, Some((cursor,)));
                    (self.bookmark, self.emitted) = (Bookmark { index, cursor }, index);
                    self.retries = 0;
                    return Poll::Ready(Ok(Event::Item(tag, item)));
                }
                Some(Event::Error(error)) => error,
                Some(Event::EpochEnd { .. }) | None => {
                    (self.feed, self.bookmark) = (None, Bookmark::default());
                    (self.emitted, self.retries) = (0, 0);
                    return Poll::Ready(Ok(self.scope.end_epoch(self.epochs)));
                }
            };
            if let Some(delay) = backoff(&error, self.retries) {
                (self.feed, self.retries) = (None, self.retries + 1);
                self.backoff.insert(Timer::new()?).set(delay);
            } else if !error.is_skippable() || feed.index > self.emitted {
                self.emitted = feed.index;
                return Poll::Ready(Err(error));
            }
        }
    }
}

/// Holds a source to the length that it stated. `read` counts `event` too.
fn check_len<T>(name: &Name, len: Option<u64>, read: u64, event: &Option<Event<T>>) -> Result<()> {
    let message = match (len, event) {
        (Some(len), None) if read != len => {
            format!("the epoch ended after {read} samples, but `epoch_len` is {len}")
        }
        (Some(len), Some(Event::Item(..))) if read > len => {
            format!("the epoch has more samples than its `epoch_len` of {len}")
        }
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Source, message).in_stage(name))
}

impl<S: Source> Run for FromSourceRun<S> {
    type Item = S::Item;
    type Position = Layer<Bookmark<S::Cursor>>;

    fn poll(&mut self, cx: &mut Context<'_>, _: u64) -> Poll<Event<S::Item>> {
        self.try_poll(cx)
            .map(|result| result.unwrap_or_else(Event::Error))
    }

    fn save(&self, into: &mut Self::Position) {
        into.own.clone_from(&self.bookmark);
    }
}
