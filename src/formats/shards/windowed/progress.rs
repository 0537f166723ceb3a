//! Where the consumer of windows stands, and the key of its next record.

use std::task::{Context, Poll, ready};

use super::load::Window;
use crate::control::UNLIMITED;
use crate::error::{Error, ErrorKind};
use crate::formats::shards::position::ShardsPosition;
use crate::protocol::{Event, Run, Scope, Stage};
use crate::rng::{Purpose, derive};
use crate::stages::Indices;

type IndicesRun = <Indices as Stage>::Run;

pub(in crate::formats) struct Progress {
    scope: Scope,
    at: ShardsPosition,
    epochs: u64,
    /// The key from which the keys of the epoch's records are derived.
    key: u64,
    /// After `shard`, it says when an epoch ends, and keeps the position.
    places: Option<IndicesRun>,
    /// The key of the place that it has given, until there is a record for that.
    due: Option<u64>,
    /// How many epochs it has ended that the windows have not, as `drop_last` may end one early.
    lead: u64,
}

impl Progress {
    pub(in crate::formats::shards) fn new(
        scope: &Scope,
        at: &ShardsPosition,
        places: Option<IndicesRun>,
        epochs: u64,
    ) -> Self {
        Self {
            key: scope.epoch_key(Purpose::Items),
            scope: scope.clone(),
            at: at.clone(),
            epochs,
            places,
            due: None,
            lead: 0,
        }
    }

    /// Call it before each look at the windows. It returns the event that comes first, if one does.
    #[inline]
    pub(in crate::formats) fn poll_turn<T>(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Event<T>>> {
        if let Some(places) = self.places.as_mut().filter(|_| self.due.is_none()) {
            return Poll::Ready(match ready!(places.poll(cx, UNLIMITED)) {
                Event::Item(tag, _) => {
                    self.due = Some(tag.key);
                    None
                }
                Event::Error(error) => Some(Event::Error(error)),
                Event::EpochEnd { last } => {
                    self.lead += 1;
                    Some(Event::EpochEnd { last })
                }
            });
        }
        ready!(self.scope.gate.poll_open(cx));
        Poll::Ready(self.scope.is_draining().then(|| self.scope.drained()))
    }

    /// Whether the records at hand belong to an epoch that has ended, and are to be dropped.
    #[inline]
    pub(in crate::formats) fn is_ahead(&self) -> bool {
        self.lead > 0
    }

    /// Notes that the next record is the one after the first `given` of `window`.
    pub(in crate::formats) fn enter(&mut self, window: &Window, given: usize) {
        self.at.cursor.clone_from(&window.start);
        self.at.cursor.place += given as u64;
        self.at.cursor.window.get_or_insert_default().given = given as u64;
    }

    /// Counts a record, and returns its key and its place.
    #[inline]
    pub(in crate::formats) fn take(&mut self) -> (u64, u64) {
        let cursor = &mut self.at.cursor;
        cursor.place += 1;
        if let Some(window) = &mut cursor.window {
            window.given += 1;
        }
        let place = cursor.place - 1;
        (
            self.due.take().unwrap_or_else(|| derive(self.key, place)),
            place,
        )
    }

    /// Notes that the windows' epoch has ended, and returns the event that this causes, if any.
    #[cold]
    pub(in crate::formats) fn end_epoch<T>(&mut self) -> Option<Event<T>> {
        if self.places.is_none() {
            self.at.end_pass();
            let event = self.scope.end_epoch(self.epochs);
            self.key = self.scope.epoch_key(Purpose::Items);
            return Some(event);
        }
        let short = || {
            Error::new(
                ErrorKind::Source,
                "the files have fewer records than were counted",
            )
        };
        let lead = self.lead.checked_sub(1);
        self.lead = lead.unwrap_or(0);
        lead.is_none().then(|| Event::Error(short()))
    }

    #[inline]
    pub(in crate::formats) fn save(&self, into: &mut ShardsPosition) {
        match self.places.as_ref().zip(into.places.as_mut()) {
            Some((places, into)) => places.save(into),
            None => into.clone_from(&self.at),
        }
    }
}
