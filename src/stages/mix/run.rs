//! Draws from the sources of a mix, and sees to their ends.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::Either;

use super::credits::{Accounts, Credits, Live};
use super::crowd::Crowd;
use super::earlier::{Strata, Upgrade, warn_of_end};
use super::position::{MixPosition, SourceState};
use super::recipe::{End, Recipe};
use crate::checkpoint::{Record, TableWriter};
use crate::error::{Error, Result};
use crate::protocol::{EmptyPassGuard, Event, Input, Name, Remaining, Run, Scope, Stage};
use crate::rng::{Purpose, digest};
use crate::stages::adaptors::Prefetch;

pub struct MixRun<S: Stage> {
    name: Name,
    sources: Arc<[Prefetch<S>]>,
    recipe: Recipe<S::Item>,
    scope: Scope,
    crowd: Crowd,
    is_earlier: bool,
    credits: Credits<S::Item>,
    /// It stands in for `credits` where there are no `accounts`.
    strata: Strata,
    /// The sources that are not exhausted, and their runs. Both are empty between epochs.
    live: Vec<Live>,
    inputs: Vec<MixInput<S>>,
    place: u64,
    accounts: Option<Accounts>,
    upgrade: Option<Upgrade>,
    began_with: usize,
    states: TableWriter<SourceState<S::Position>>,
}

struct MixInput<S: Stage> {
    run: Either<Input<S>, Box<Input<Prefetch<S>>>>,
    pass: u64,
    passes: EmptyPassGuard,
    /// The run's last event was the end of an epoch.
    is_between_epochs: bool,
}

impl<S: Stage> MixRun<S> {
    pub(super) fn open(
        name: &Name,
        sources: &Arc<[Prefetch<S>]>,
        recipe: &Recipe<S::Item>,
        is_earlier: bool,
        scope: Scope,
        at: &MixPosition<S::Position>,
    ) -> Result<Self> {
        let mut run = Self {
            name: name.clone(),
            sources: sources.clone(),
            recipe: recipe.clone(),
            crowd: Crowd::new(recipe, &scope),
            is_earlier,
            credits: Credits::new(recipe, &scope),
            strata: Strata::new(recipe, &scope),
            scope,
            live: Vec::new(),
            inputs: Vec::new(),
            place: at.place,
            accounts: at.accounts.clone(),
            upgrade: at.upgrade,
            began_with: at.began_with,
            states: TableWriter::new(at.sources.to_vec()),
        };
        run.check_end()?;
        run.open_inputs()?;
        Ok(run)
    }

    /// Whether a later stage would start the mix again at its end, as a lane does.
    fn is_in_lane(&self) -> bool {
        self.scope.min_epochs == Remaining::ENDLESS
    }

    /// Whether a source that runs out starts again alone.
    fn restarts_sources(&self) -> bool {
        let is_todays = !self.is_earlier || self.upgrade == Some(Upgrade::Done);
        is_todays && self.recipe.end == End::Unchosen && self.is_in_lane()
    }

    /// Refuses to leave data unread, unless the program or its checkpoint asks for that.
    fn check_end(&self) -> Result<()> {
        let (End::Unchosen, Some(source)) = (self.recipe.end, self.recipe.ending_early()) else {
            return Ok(());
        };
        match (self.is_earlier, self.is_in_lane()) {
            (false, true) => {}
            (true, true) if self.upgrade.is_some() => {}
            (true, is_in_lane) => warn_of_end(&source.name, is_in_lane, &self.scope),
            (false, false) => {
                let message = format!(
                    "source {} may run out before the others, so say when the mix ends: \
                     `drain_all()` reads every source to its end, `until_one_ends()` leaves the \
                     rest unread, and with `repeat()` on each source it never ends",
                    source.name
                );
                return Err(Error::config(message).in_stage(&self.name));
            }
        }
        Ok(())
    }

    fn open_inputs(&mut self) -> Result<()> {
        for (source, state) in self.states.table().to_vec().iter().enumerate() {
            if let Some(pass) = state.pass {
                let input = self.open_input(source, pass, &state.position)?;
                let count = state.count;
                self.inputs.push(input);
                self.live.push(Live { source, count });
            }
        }
        Ok(())
    }

    fn open_input(&self, source: usize, pass: u64, at: &S::Position) -> Result<MixInput<S>> {
        let (entry, stage) = (&self.recipe.entries[source], &self.sources[source]);
        let id = match self.accounts {
            Some(_) => digest(0, entry.name.as_bytes()),
            None => source as u64,
        };
        let mut scope = self.scope.branch(Purpose::Source, id, pass);
        scope.copies.sources = scope.copies.sources.saturating_mul(self.began_with);
        if self.restarts_sources() {
            scope.min_epochs = Remaining::ENDLESS;
        }
        // A stream may block for ever, which must not hold up a thread that others need.
        let run = match self.crowd.divide(entry, &mut scope) && stage.properties().rewinds {
            true => Either::Right(Box::new(scope.open_nth(entry.listed, stage, at)?)),
            false => Either::Left(scope.open_nth(entry.listed, &stage.upstream, at)?),
        };
        Ok(MixInput {
            run,
            pass,
            passes: EmptyPassGuard::default(),
            is_between_epochs: false,
        })
    }

    /// Notes where one of the live sources stands.
    #[inline]
    fn save_input(&mut self, picked: usize, is_exhausted: bool) {
        let (input, live) = (&self.inputs[picked], self.live[picked]);
        self.states.set(live.source, |state| {
            (state.pass, state.count) = ((!is_exhausted).then_some(input.pass), live.count);
            input.save(&mut state.position);
        });
    }

    #[inline]
    fn pick(&mut self) -> Option<usize> {
        match &self.accounts {
            Some(accounts) => self.credits.pick(self.place, accounts, &self.live),
            None => self.strata.pick(self.place, &self.live),
        }
    }

    #[inline]
    fn try_poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Result<Event<S::Item>>> {
        if self.inputs.is_empty() {
            self.open_inputs()?;
        }
        while let Some(picked) = self.pick() {
            let (input, source) = (&mut self.inputs[picked], self.live[picked].source);
            match ready!(input.poll(cx, demand)) {
                Event::EpochEnd { last: false } => self.end_pass(picked, false)?,
                Event::EpochEnd { last: true } => {
                    let is_flushing = self.scope.is_flushing();
                    if self.restarts_sources() && !is_flushing {
                        self.end_pass(picked, true)?;
                        continue;
                    }
                    let drains_all = self.recipe.end == End::Last;
                    self.save_input(picked, drains_all);
                    self.inputs.remove(picked);
                    self.live.remove(picked);
                    if !drains_all && !is_flushing {
                        break;
                    }
                }
                Event::Error(error) => return Poll::Ready(Err(error)),
                Event::Item(mut tag, item) => {
                    input.passes.saw_item();
                    input.is_between_epochs = false;
                    if let Some(accounts) = &mut self.accounts {
                        self.credits
                            .took(accounts, &self.name, source, (&mut tag, &item))?;
                    }
                    self.place += 1;
                    self.live[picked].count += 1;
                    self.save_input(picked, false);
                    return Poll::Ready(Ok(Event::Item(tag, item)));
                }
            }
        }
        Poll::Ready(Ok(self.end_epoch()))
    }

    /// Moves a source on to its next pass.
    #[cold]
    fn end_pass(&mut self, picked: usize, is_last: bool) -> Result<()> {
        let (source, restarts) = (self.live[picked].source, self.restarts_sources());
        let (entry, input) = (&self.recipe.entries[source], &mut self.inputs[picked]);
        // A stage such as `steps_per_epoch` may end an epoch, and only then find that it was the
        // last. Those two ends close one pass, as a run that is restored there sees only one.
        let is_repeat = std::mem::replace(&mut input.is_between_epochs, !is_last) && is_last;
        if !is_repeat {
            let is_endless = restarts || entry.is_endless;
            let ended =
                input
                    .passes
                    .saw_end_among(self.scope.copies.all_lanes, input.pass, is_endless);
            ended.map_err(|error| {
                error.in_stage(&self.name).context(format!(
                    "source {} is empty (in lanes, use fewer, or more data)",
                    entry.name
                ))
            })?;
            input.pass += 1;
        }
        // A source starts its next pass by itself, but a stage such as `take` ends for good.
        if is_last {
            let mut start = self.sources[source].start_position();
            let (mut end, pass, passes) = (start.clone(), input.pass, input.passes);
            input.save(&mut end);
            Record::carry_counts(&end, &mut start);
            self.inputs[picked] = MixInput {
                passes,
                ..self.open_input(source, pass, &start)?
            };
        } else {
            self.save_input(picked, false);
        }
        Ok(())
    }

    #[cold]
    fn end_epoch(&mut self) -> Event<S::Item> {
        self.inputs.clear();
        self.live.clear();
        if self.scope.is_flushing() {
            return self.scope.drained();
        }
        self.accounts.iter_mut().for_each(Accounts::end_epoch);
        let end = self.scope.end_epoch(1);
        if !end.is_final() {
            self.rewind();
        }
        end
    }

    /// Puts every source back at its start, but keeps the counts.
    fn rewind(&mut self) {
        let restart = |(source, ended): (&Prefetch<S>, SourceState<S::Position>)| {
            let mut start = source.start_position();
            Record::carry_counts(&ended.position, &mut start);
            SourceState::new(start, ended.count)
        };
        let states = self
            .sources
            .iter()
            .zip(self.states.table().to_vec())
            .map(restart);
        (self.place, self.states) = (0, TableWriter::new(states.collect()));
        self.credits = Credits::new(&self.recipe, &self.scope);
        self.strata = Strata::new(&self.recipe, &self.scope);
        self.upgrade = self.upgrade.and(Some(Upgrade::Done));
    }
}

impl<S: Stage> MixInput<S> {
    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<S::Item>> {
        match &mut self.run {
            Either::Left(run) => run.poll(cx, demand),
            Either::Right(run) => run.poll(cx, demand),
        }
    }

    #[inline]
    fn save(&self, into: &mut S::Position) {
        match &self.run {
            Either::Left(run) => run.save(into),
            Either::Right(run) => run.save(into),
        }
    }
}

impl<S: Stage> Run for MixRun<S> {
    type Item = S::Item;
    type Position = MixPosition<S::Position>;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<S::Item>> {
        self.try_poll(cx, demand)
            .map(|result| result.unwrap_or_else(Event::Error))
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        (into.place, into.upgrade) = (self.place, self.upgrade);
        into.began_with = self.began_with;
        into.accounts.clone_from(&self.accounts);
        into.sources.clone_from(self.states.table());
    }
}
