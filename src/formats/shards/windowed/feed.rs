//! Gives window after window, and reads each while the one before it is used.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::counted::Span;
use super::groups::Groups;
use super::layouts::{Layout, Surveyor};
use super::load::{Arrangement, Filled, Load, Plan, Window};
use super::pass::{Dealt, Places, of_counted};
use super::sizes::Mixing;
use super::spans::{Blocks, Schedule, tasks_of};
use super::task::{Job, Task};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::shards::position::{Cursor, InWindow, ShardsPosition};
use crate::formats::shards::reading::{Framer, Reading};
use crate::protocol::Scope;
use crate::rng::{Purpose, derive};

/// How many readers of counted streams are kept open, besides those of the last window.
const SPARE_READERS: usize = 64;

pub(in crate::formats) enum Delivery {
    /// A window, and how many of its records were given before a restore.
    Window(Arc<Window>, usize),
    EpochEnd {
        last: bool,
    },
}

enum Step {
    Loading(Load),
    EpochEnd { last: bool },
    Failed(Error),
}

enum Pass {
    Counted(Schedule),
    Dealt(Dealt),
    Places(Places),
    Grouped(Arc<Groups>, Schedule),
}

pub(in crate::formats) struct Feed {
    surveyor: Surveyor,
    /// Its epoch is that of the window being planned.
    scope: Scope,
    /// The start of the window that is being read, or else of the next.
    at: ShardsPosition,
    /// After `shard`, the next place that this rank takes, and the index of the addition it is in.
    place: u64,
    addition: usize,
    pass: Option<Pass>,
    steps: VecDeque<Step>,
    /// What the first window has given already.
    skip: usize,
    /// For each task of the window that is being read, the number that its reader is kept under:
    /// its place in the order of dealt blocks, or else its file.
    names: Vec<u64>,
    readers: VecDeque<(u64, Box<dyn Framer>)>,
    is_over: bool,
}

impl Feed {
    pub(in crate::formats::shards) fn new(
        reading: Arc<Reading>,
        scope: &Scope,
        at: &ShardsPosition,
    ) -> Self {
        let mut at = at.clone();
        let given =
            (at.cursor.window.as_mut()).map_or(0, |window| std::mem::take(&mut window.given));
        at.cursor.place = at.cursor.place.saturating_sub(given);
        let rank = reading.settings.sharded.unwrap_or_default().index() as u64;
        Self {
            surveyor: Surveyor::in_run(reading, scope),
            scope: scope.clone(),
            place: at.places.as_ref().map_or(0, |places| places.place()) + rank,
            addition: 0,
            at,
            pass: None,
            steps: VecDeque::new(),
            skip: given as usize,
            names: Vec::new(),
            readers: VecDeque::new(),
            is_over: false,
        }
    }

    /// It must not be polled after an error, or the last epoch's end. The first poll may block.
    pub(in crate::formats) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Delivery>> {
        if self.steps.is_empty() {
            self.look_ahead();
        }
        if let Some(Step::Loading(load)) = self.steps.front_mut() {
            let filled = ready!(load.poll(cx));
            self.steps.pop_front();
            return Poll::Ready(self.deliver(filled?));
        }
        match self.steps.pop_front() {
            Some(Step::EpochEnd { last }) => Poll::Ready(Ok(Delivery::EpochEnd { last })),
            Some(Step::Failed(error)) => Poll::Ready(Err(error)),
            Some(Step::Loading(_)) | None => Poll::Pending,
        }
    }

    fn deliver(&mut self, (window, readers): Filled) -> Result<Delivery> {
        let (len, skip) = (window.picks.len(), std::mem::take(&mut self.skip));
        if skip > len {
            let message = "the data is shorter than when the checkpoint was taken";
            return Err(Error::new(ErrorKind::Checkpoint, message));
        }
        let names = std::mem::take(&mut self.names).into_iter();
        let left = Vec::from_iter(
            names
                .zip(readers)
                .filter_map(|(name, reader)| Some((name, reader?))),
        );
        let cursor = &mut self.at.cursor;
        cursor.place += len as u64;
        cursor.window.get_or_insert_default().number += 1;
        if let Some(Pass::Dealt(_)) = self.pass {
            cursor.sequences = left
                .iter()
                .map(|(place, reader)| reader.cursor().pack(*place))
                .collect();
        }
        self.readers
            .truncate(SPARE_READERS / self.scope.copies.lanes);
        left.into_iter()
            .for_each(|reader| self.readers.push_front(reader));
        if !self.scope.threads.are_inline() {
            self.look_ahead();
        }
        Ok(Delivery::Window(Arc::new(window), skip))
    }

    /// Starts on the next window, also if that is the first of the next epoch.
    fn look_ahead(&mut self) {
        let tries = if self.scope.threads.are_inline() {
            1
        } else {
            2
        };
        while !self.is_over && self.steps.len() < tries {
            let plan = match self.at.places {
                Some(_) => self.plan_places(),
                None => self.plan_share(),
            };
            match plan {
                Ok(Some(plan)) => {
                    return self
                        .steps
                        .push_back(Step::Loading(Load::start(plan, &self.scope)));
                }
                Ok(None) => self.end_epoch(),
                Err(error) => {
                    self.steps.push_back(Step::Failed(error));
                    self.is_over = true;
                }
            }
        }
    }

    fn end_epoch(&mut self) {
        let settings = &self.surveyor.reading.settings;
        self.at.end_pass();
        self.at
            .places
            .iter_mut()
            .for_each(|places| places.end_epoch());
        (self.place, self.addition) = (settings.sharded.unwrap_or_default().index() as u64, 0);
        self.scope.epoch += 1;
        self.is_over = self.scope.epochs_left(settings.epochs) == 0;
        self.steps.push_back(Step::EpochEnd { last: self.is_over });
    }

    fn key(&self, addition: usize) -> u64 {
        derive(self.scope.epoch_key(Purpose::Order), addition as u64)
    }

    /// Lays out the files between `bounds`.
    fn begin_pass(&mut self, bounds: &[usize], key: u64) -> Result<Pass> {
        let (reading, sources) = (&self.surveyor.reading, self.surveyor.sources);
        let deal = reading.settings.deal(&self.scope);
        if let Some(groups) = self.surveyor.groups()? {
            let saved = &mut self.at.cursor.window.get_or_insert_default().groups;
            if *saved.get_or_insert(groups.digest) != groups.digest {
                let message = "`keep_groups` finds other groups than when the checkpoint was taken";
                return Err(Error::new(ErrorKind::Checkpoint, message));
            }
            let schedule = groups.schedule(reading, deal, sources, key);
            return Ok(Pass::Grouped(groups, schedule));
        }
        let oldest = self.at.oldest(reading.files.0.len());
        Ok(match self.surveyor.layout(bounds, oldest)? {
            Layout::Counted(parts) => {
                Pass::Counted(of_counted(reading, &parts, deal, sources, key))
            }
            Layout::Cut(parts) => Pass::Dealt(Dealt::new(reading, parts, deal, key)),
        })
    }

    /// The next window of a lane, or of a reader that has no share.
    fn plan_share(&mut self) -> Result<Option<Plan>> {
        let (reading, files) = (
            self.surveyor.reading.clone(),
            self.surveyor.reading.files.0.len(),
        );
        loop {
            let key = self.key(self.at.cursor.addition.unwrap_or(0));
            if self.pass.is_none() {
                let Some(bounds) = self.at.bounds(files) else {
                    return Ok(None);
                };
                self.pass = Some(self.begin_pass(&bounds, key)?);
            }
            let InWindow { number, block, .. } = *self.at.cursor.window.get_or_insert_default();
            let arrangement = match Mixing::of(&reading.settings) {
                Mixing::InOrder => Arrangement::InOrder,
                Mixing::InTurns => Arrangement::InTurns,
                Mixing::Shuffled => Arrangement::Shuffled(Purpose::Stage.key(key, number)),
            };
            match &self.pass {
                Some(Pass::Counted(schedule)) if number < schedule.windows => {
                    let spans = schedule.window(number);
                    return Ok(Some(self.plan_spans(&spans, arrangement)));
                }
                Some(Pass::Grouped(groups, schedule)) if number < schedule.windows => {
                    let key = (reading.settings.shuffle).then(|| Purpose::Stage.key(key, number));
                    let (spans, groups) = groups.window(&reading, &schedule.window(number), key);
                    return Ok(Some(self.plan_spans(&spans, Arrangement::Groups(groups))));
                }
                Some(Pass::Dealt(dealt)) => {
                    if let Some(chosen) = dealt.window(&reading, &self.at.cursor.sequences, block) {
                        let plan = self.plan(chosen.jobs, None, arrangement, chosen.bytes);
                        self.at.cursor.window.get_or_insert_default().block = chosen.next;
                        return Ok(Some(plan));
                    }
                }
                _ => {}
            }
            (self.pass, self.readers) = (None, VecDeque::new());
            self.at.cursor = Cursor {
                place: self.at.cursor.place,
                addition: Some(self.at.cursor.addition.map_or(1, |nth| nth + 1)),
                ..Cursor::default()
            };
        }
    }

    /// The next window of a rank. Files that were appended during an epoch follow the others.
    fn plan_places(&mut self) -> Result<Option<Plan>> {
        let reading = self.surveyor.reading.clone();
        let ranks = reading.settings.sharded.unwrap_or_default().world_size() as u64;
        loop {
            if let Some(Pass::Places(places)) = &mut self.pass {
                if let Some((spans, runs)) = places.window(self.place, ranks) {
                    self.place += (places.start - self.place).next_multiple_of(ranks);
                    return Ok(Some(
                        self.plan_spans(&spans, Arrangement::Places(Box::new(runs))),
                    ));
                }
                (self.pass, self.readers, self.addition) =
                    (None, VecDeque::new(), self.addition + 1);
            }
            let (files, all) = (
                reading.files.0.len(),
                self.surveyor.counted(0..reading.files.0.len())?,
            );
            let lengths = self
                .at
                .places
                .as_ref()
                .map(|places| places.lengths_of_epoch(all.len()));
            let lengths = [vec![0], lengths.unwrap_or_default()].concat();
            let Some(&[start, end]) = lengths[self.addition..].first_chunk() else {
                return Ok(None);
            };
            let bound = |records| {
                if records == all.len() {
                    files
                } else {
                    all.files_for(records)
                }
            };
            let counted = self
                .surveyor
                .counted(if start == 0 { 0 } else { bound(start) }..bound(end))?;
            let places = Places::new(
                &reading,
                counted,
                start,
                self.surveyor.sources,
                self.key(self.addition),
            );
            self.pass = Some(Pass::Places(places));
        }
    }

    fn plan_spans(&mut self, spans: &[Span], arrangement: Arrangement) -> Plan {
        let (jobs, blocks) = tasks_of(spans);
        let jobs = jobs.into_iter().map(|(file, job)| (file as u64, file, job));
        self.plan(
            jobs.collect(),
            Some(blocks),
            arrangement,
            spans.iter().map(|span| span.bytes).sum(),
        )
    }

    fn plan(
        &mut self,
        jobs: Vec<(u64, usize, Job)>,
        blocks: Option<Blocks>,
        arrangement: Arrangement,
        bytes: u64,
    ) -> Plan {
        let Surveyor { reading, kept, .. } = &self.surveyor;
        let task = |(name, file, job)| {
            let left = self.readers.iter().position(|(other, _)| *other == name);
            let reader = left.and_then(|index| Some(self.readers.remove(index)?.1));
            self.names.push(name);
            let task = Task::new(
                reading,
                kept,
                file,
                job,
                reader,
                self.scope.threads.are_inline(),
            );
            (reading.files.0[file].clone(), task)
        };
        Plan {
            tasks: jobs.into_iter().map(task).collect(),
            blocks,
            arrangement,
            start: self.at.cursor.clone(),
            bytes,
        }
    }
}
