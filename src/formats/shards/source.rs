//! What the stages that read rows and tensors have in common: their fingerprint, their length, and
//! which way they read from a given position.

use std::sync::Arc;

use super::position::ShardsPosition;
use super::reading::Reading;
use super::streamed::Streaming;
use super::windowed::{Feed, Progress};
use super::{Format, Shards, dataset_identity};
use crate::checkpoint::{Adoption, Fingerprint, Kind, Part};
use crate::dataset::{Remainder, Sharding};
use crate::error::Result;
use crate::protocol::{self, Properties, Remaining, Scope, Stage};
use crate::rank::Rank;
use crate::stages::{Before, Data, Indices};

/// A reader that has become a pipeline.
#[derive(Clone)]
pub struct Source {
    /// It has today's list of files, which a restore may replace.
    reading: Arc<Reading>,
    /// After `shard`, this rank's places in each epoch.
    places: Option<Indices>,
    adoption: Adoption,
    /// Why the pipeline must not start.
    fault: Option<String>,
}

/// Which way the records are read.
pub(in crate::formats) enum Route {
    Streamed(Box<Streaming>),
    Windowed(Box<(Feed, Progress)>),
}

impl Source {
    /// After `shard`, it blocks to count the records.
    pub(in crate::formats) fn new<F: Format>(shards: &Arc<Shards<F>>) -> Self {
        Self::of(Reading::new(shards))
    }

    fn of(reading: Reading) -> Self {
        let zero = || "`max_record_bytes` must be more than zero".to_owned();
        let mut fault = reading.settings.fault().or((reading.limit == 0).then(zero));
        if reading.settings.groups.is_some() && reading.traits.held_bytes.is_some() {
            let cause = "`tensors` has no rows for `keep_groups`; use `windows_within`";
            fault = Some(cause.to_owned());
        }
        let mut places = None;
        // No run that could go on over a refused list has `shard`, so its records are not counted.
        let refusal = (reading.settings.sharded).and_then(|_| reading.files.check().err());
        fault = fault.or(refusal.map(|cause| cause.to_string()));
        // With groups, `shard` only says that this rank is alone.
        let has_places = fault.is_none() && reading.settings.groups.is_none();
        if let Some(rank) = reading.settings.sharded.filter(|_| has_places) {
            match places_of(&reading, rank) {
                Ok(counted) => places = Some(counted),
                Err(error) => fault = Some(format!("cannot count the records: {error}")),
            }
        }
        Self {
            reading: Arc::new(reading),
            places,
            adoption: Adoption::default(),
            fault,
        }
    }

    /// The reader, over the checkpoint's list of files if an earlier rule chose that.
    pub(super) fn reading(&self) -> Arc<Reading> {
        let saved = self.adoption.saved();
        let earlier = saved.and_then(|saved| self.reading.over_saved_list(&saved.part));
        earlier.map_or_else(|| self.reading.clone(), Arc::new)
    }

    fn has_windows(&self) -> bool {
        self.reading.settings.needs_windows()
    }

    /// Shuffles in windows of this size, if there are windows.
    pub(in crate::formats) fn set_window(&mut self, bytes: u64) {
        if self.has_windows() {
            Arc::make_mut(&mut self.reading)
                .settings
                .set_window(bytes.max(1));
        }
    }

    /// How the records are streamed, unless the fingerprint names an order with windows.
    pub(super) fn streaming(&self) -> Option<Streaming> {
        let (reading, saved) = (self.reading(), self.adoption.saved());
        let saved = saved.as_ref().map(|saved| &saved.part);
        match self.has_windows() {
            false => Some(Streaming::new(&reading, reading.settings.clone(), saved)),
            true => Streaming::earlier(&reading, saved?),
        }
    }

    pub(in crate::formats) fn is_streamed(&self) -> bool {
        self.streaming().is_some()
    }

    pub(in crate::formats) fn is_shuffled(&self) -> bool {
        self.reading.settings.shuffle
    }

    pub(in crate::formats) fn is_sharded(&self) -> bool {
        self.places.is_some()
    }

    pub(in crate::formats) fn properties(&self) -> Properties {
        let Reading {
            settings,
            files,
            options,
            ..
        } = &*self.reading;
        let mut properties = match &self.places {
            Some(places) => {
                let part = settings.describe(options.clone());
                places.properties().then(part.reading(files.content()))
            }
            None => self.properties_of_share(),
        };
        properties.neighbours = settings.neighbours();
        let fault = || self.fault.clone().unwrap_or_default();
        properties.config_error_if(self.fault.is_some(), fault)
    }

    fn properties_of_share(&self) -> Properties {
        let reading = self.reading();
        let (settings, streaming) = (&reading.settings, self.streaming());
        let windowed = || settings.describe(reading.part());
        let part = streaming.as_ref().map_or_else(windowed, Streaming::part);
        let (files, can_grow) = (reading.files.clone(), settings.can_grow());
        let source = Properties::source(part.reading(files.content()));
        // A stored run could not go on with `shard`, so it needs no share to be stated.
        let is_stored = streaming.is_some() && self.has_windows();
        let undo = move |ours: &Part, was: &str| {
            let count = files.count_in(was).filter(|_| can_grow)?;
            let part = match &streaming {
                Some(streaming) => streaming.part_before(ours, was, count),
                None => ours.clone().with(Kind::Files.setting(), was),
            };
            Some((part, count.into()))
        };
        let reading = protocol::Reading {
            is_shuffled: settings.is_mixed(),
            has_share: settings.lane.is_some()
                || settings.rank.or(settings.sharded).is_some()
                || is_stored,
            ..protocol::Reading::default()
        };
        (source
            .changeable(Kind::Files, undo)
            .adopting(&self.adoption))
        .running(settings.epochs)
        .reading(reading)
    }

    pub(in crate::formats) fn start_position(&self) -> ShardsPosition {
        if let Some(places) = &self.places {
            return ShardsPosition::sharded(places.start_position());
        }
        match self.adoption.saved() {
            Some(saved) if self.has_windows() && self.is_streamed() => {
                let mut today = Fingerprint::default();
                today.push(self.reading.settings.describe(Part::new("shards")));
                ShardsPosition::under_earlier_rule(today.digest() as u32, saved.upgrades)
            }
            _ => ShardsPosition::default(),
        }
    }

    pub(in crate::formats) fn remaining(&self, scope: &Scope, at: &ShardsPosition) -> Remaining {
        match self.places.as_ref().zip(at.places.as_ref()) {
            Some((places, at)) => places.remaining(scope, at),
            None => Remaining::new(scope.epochs_left(self.reading.settings.epochs), None, 0),
        }
    }

    pub(in crate::formats) fn advance(
        &self,
        scope: &Scope,
        at: &mut ShardsPosition,
        items: u64,
    ) -> bool {
        let sharded = self.places.as_ref().zip(at.places.as_mut());
        sharded.is_some_and(|(places, at)| places.advance(scope, at, items))
    }

    pub(in crate::formats) fn route(&self, scope: &Scope, at: &ShardsPosition) -> Result<Route> {
        let reading = self.reading();
        reading.files.check()?;
        if !Arc::ptr_eq(&reading, &self.reading) {
            reading.files.warn_of_earlier_rule();
        }
        let is_streamed = !self.has_windows() || at.follows_earlier_rule();
        if let Some(streaming) = self.streaming().filter(|_| is_streamed) {
            return Ok(Route::Streamed(Box::new(streaming)));
        }
        let sharded = self.places.as_ref().zip(at.places.as_ref());
        let places = sharded.map(|(places, at)| places.open(scope.clone(), at));
        let progress = Progress::new(scope, at, places.transpose()?, self.reading.settings.epochs);
        let feed = Feed::new(reading, scope, at);
        Ok(Route::Windowed(Box::new((feed, progress))))
    }
}

fn places_of(reading: &Reading, rank: Rank) -> Result<Indices> {
    let (counted, settings, files) = (reading.count()?, &reading.settings, reading.files.clone());
    let identity = dataset_identity(reading.traits.name, &reading.identity);
    let can_grow = settings.can_grow();
    let data = Data::new(counted.len(), identity.clone()).growing(move |was| {
        let (count, identity) = files
            .before_appending(&identity, was)
            .filter(|_| can_grow)?;
        Some(Before {
            len: counted.records_before(count) as usize,
            identity,
            whole: None,
        })
    });
    let sharding = Sharding::new(rank, Remainder::Divided);
    Ok(Indices::of_places(
        data,
        settings.epochs,
        sharding,
        settings.shuffle,
    ))
}
