//! Chooses between counting records and cutting by bytes, and works either out once for all lanes.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::bounds::Scan;
use super::counted::Counted;
use super::counting;
use super::cuts::{Cuts, Survey};
use super::groups::Groups;
use super::sizes::Sizes;
use crate::error::Result;
use crate::formats::shards::Kept;
use crate::formats::shards::memo::Memo;
use crate::formats::shards::reading::Reading;
use crate::protocol::Scope;

/// Data up to this size is counted, as that takes no time to speak of.
const SMALL: u64 = 32 << 20;
/// So are this many files of columns, which say how many rows they have.
const FEW_FOOTERS: usize = 1024;
/// So is data in a format that cannot be cut unless it is, up to this size.
const WORTH_A_SCAN: u64 = 4 << 30;

/// The files of one pass. Each entry has files that were appended together, and are dealt apart.
pub(super) enum Layout {
    Counted(Vec<Arc<Counted>>),
    Cut(Vec<Arc<Cuts>>),
}

/// What it takes to work out a reader's layouts.
#[derive(Clone)]
pub(super) struct Surveyor {
    pub(super) reading: Arc<Reading>,
    pub(super) kept: Arc<Kept>,
    pub(super) sources: u64,
    of_run: Arc<Memo>,
    is_inline: bool,
}

impl Surveyor {
    pub(super) fn in_run(reading: Arc<Reading>, scope: &Scope) -> Self {
        Self {
            reading,
            kept: scope.common.shared.get(),
            sources: scope.copies.sources as u64,
            of_run: scope.common.shared.get(),
            is_inline: scope.threads.are_forbidden(),
        }
    }

    pub(super) fn alone(reading: &Reading) -> Self {
        Self {
            reading: Arc::new(reading.clone()),
            kept: Arc::default(),
            sources: 1,
            of_run: Arc::default(),
            is_inline: false,
        }
    }

    fn get<T: Any + Send + Sync>(
        &self,
        what: &str,
        files: &Range<usize>,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let Reading {
            framing,
            identity,
            memo,
            ..
        } = &*self.reading;
        let first = &self.reading.files.0[0].path;
        let key = format!("{what} {files:?} {framing} {first:?} {identity}");
        memo.get(&key, || self.of_run.get(&key, || make().map(Arc::new)))
    }

    pub(super) fn counted(&self, files: Range<usize>) -> Result<Arc<Counted>> {
        let (reading, kept) = (&*self.reading, &self.kept);
        self.get(
            &format!("counted {:?}", reading.settings.splits_of_records()),
            &files,
            || {
                let take = || counting::count_files(reading, files.clone(), kept, self.is_inline);
                Counted::new(
                    reading,
                    files.start,
                    self.get("census", &files, take)?,
                    kept,
                )
            },
        )
    }

    /// The groups of all the files, if the reader keeps any.
    pub(super) fn groups(&self) -> Result<Option<Arc<Groups>>> {
        let (reading, files) = (&self.reading, 0..self.reading.files.0.len());
        let Some(key) = &reading.settings.groups else {
            return Ok(None);
        };
        let splits = &reading.settings.splits;
        let groups = self.get(&format!("groups {key:?} {splits:?}"), &files, || {
            let counted = self.counted(files.clone())?;
            let scan = Scan {
                reading,
                kept: &self.kept,
                counted: &counted,
                key,
            };
            let find = || scan.bounds(self.is_inline);
            let bounds = self.get(&format!("bounds {key:?}"), &files, find)?;
            Groups::new(counted, bounds, splits)
        });
        groups.map(Some)
    }

    fn survey(&self, files: &Range<usize>) -> Result<Survey> {
        let survey = || Survey::new(&self.reading, files.clone(), &self.kept, self.is_inline);
        self.get("survey", files, survey).map(|survey| *survey)
    }

    /// The layout of the files from the first of `bounds` to the last. `oldest` are the files that
    /// the run began with.
    pub(super) fn layout(&self, bounds: &[usize], oldest: Range<usize>) -> Result<Layout> {
        let settings = &self.reading.settings;
        let (lanes, all) = (settings.share().count, bounds[0]..bounds[bounds.len() - 1]);
        let (parts, judged) = match lanes {
            1 => (vec![all.clone()], all),
            _ => (
                Vec::from_iter(bounds.windows(2).map(|pair| pair[0]..pair[1])),
                oldest,
            ),
        };
        let shaping = (
            lanes,
            self.sources,
            settings.describe(crate::checkpoint::Part::new("")),
        );
        let way = *self.get(&format!("way {shaping:?}"), &judged, || {
            self.choose(&judged)
        })?;
        let cut = |files: Range<usize>| {
            self.get(&format!("cuts {shaping:?}"), &files, || {
                let survey = (way == Way::Cut).then(|| self.survey(&files)).transpose()?;
                Ok(Cuts::new(
                    &self.reading,
                    files.clone(),
                    survey,
                    self.sources,
                ))
            })
        };
        let parts = parts.into_iter();
        Ok(match way {
            Way::Counted => Layout::Counted(
                parts
                    .map(|files| self.counted(files))
                    .collect::<Result<_>>()?,
            ),
            Way::Cut | Way::Whole => Layout::Cut(parts.map(cut).collect::<Result<_>>()?),
        })
    }

    fn choose(&self, files: &Range<usize>) -> Result<Way> {
        let (reading, settings) = (&*self.reading, &self.reading.settings);
        let (listed, lanes) = (
            &reading.files.0[files.clone()],
            settings.share().count as u64,
        );
        let stored: u64 = listed.iter().map(|file| file.size).sum();
        if !settings.splits.is_empty()
            || (!reading.traits.is_sequential && listed.len() <= FEW_FOOTERS)
        {
            return Ok(Way::Counted);
        }
        // Tensors may take more memory than their text, by an amount that only reading shows.
        let is_text = reading.traits.is_sequential && reading.traits.held_bytes.is_none();
        let window = Sizes::new(settings, stored, 0, self.sources).window;
        if lanes == 1 && is_text && stored <= window {
            return Ok(Way::Whole);
        }
        if stored <= SMALL || (!reading.traits.can_be_cut && stored <= WORTH_A_SCAN) {
            return Ok(Way::Counted);
        }
        let has_streams = listed.iter().any(|file| reading.is_stream(file));
        let has_few = !has_streams && self.survey(files)?.is_too_coarse(lanes);
        Ok(if has_few { Way::Counted } else { Way::Cut })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Counted,
    Cut,
    /// The files fit in one window, so each is read in one go.
    Whole,
}

impl Reading {
    /// Counts the records of all the files. It blocks.
    pub(in crate::formats::shards) fn count(&self) -> Result<Arc<Counted>> {
        Surveyor::alone(self).counted(0..self.files.0.len())
    }

    /// Counts the records that this share has in its first pass. It blocks.
    #[cfg(feature = "parquet")]
    pub(in crate::formats::shards) fn count_share(&self) -> Result<u64> {
        let counted = self.count()?;
        let (deal, block) = (self.settings.fixed_deal(), counted.sizes(self, 1).block);
        if let Some(groups) = Surveyor::alone(self).groups()? {
            return Ok(groups.count_share(deal, block));
        }
        if let Some(rank) = self.settings.sharded {
            let ours = counted.len().saturating_sub(rank.index() as u64);
            return Ok(ours.div_ceil(rank.world_size() as u64));
        }
        let share = counted.share(deal, block);
        Ok(share
            .iter()
            .map(|members| members.end - members.start)
            .sum())
    }
}
