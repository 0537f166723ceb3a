//! Takes each item from one of several sources, by weight.

mod by_name;
mod choice;
mod position;
mod strata;
mod weight;

use std::sync::Arc;
use std::task::{Context, Poll, ready};

pub(crate) use by_name::{ByName, Entry};
pub(crate) use choice::Choice;
use choice::{ChoiceState, Live};
use position::{MixPosition, SourceState};
pub(crate) use strata::Strata;
pub(crate) use weight::Weight;

use crate::checkpoint::{Record, Table, TableWriter};
use crate::error::Result;
use crate::protocol::{
    EmptyPassGuard, Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Stage, named,
};
use crate::rng::Purpose;
use crate::stats::Role;

pub struct Mix<S, C = Strata> {
    name: Name,
    sources: Arc<[S]>,
    pub(crate) choice: C,
    pub(crate) drains_all: bool,
}

impl<S, C> Mix<S, C> {
    pub(crate) fn new(sources: Vec<S>, choice: C) -> Self {
        Self {
            name: "mix".into(),
            sources: sources.into(),
            choice,
            drains_all: false,
        }
    }
}

impl<S: Stage, C: Choice<S::Item>> Stage for Mix<S, C> {
    type Item = S::Item;
    type Position = MixPosition<S::Position, C::State>;
    type Run = MixRun<S, C>;

    named!();

    fn properties(&self) -> Properties {
        let sources = self.sources.iter().map(Stage::properties).collect();
        let end = if self.drains_all { "last" } else { "first" };
        self.choice.properties(sources, end)
    }

    fn start_position(&self) -> Self::Position {
        let start = |source: &S| SourceState::new(source.start_position(), 0);
        MixPosition {
            place: 0,
            state: self.choice.start_state(),
            sources: Table::new(self.sources.iter().map(start).collect()),
        }
    }

    fn remaining(&self, scope: &Scope, _: &Self::Position) -> Remaining {
        Remaining::new(scope.epochs_left(1), None, 0)
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<Self::Run> {
        scope.meter.describe(Role::Join, 1);
        let mut run = MixRun {
            name: self.name.clone(),
            sources: self.sources.clone(),
            drains_all: self.drains_all,
            scope,
            choice: self.choice.clone(),
            live: Vec::new(),
            inputs: Vec::new(),
            state: at.state.clone(),
            place: at.place,
            states: TableWriter::new(at.sources.to_vec()),
        };
        run.open_inputs()?;
        Ok(run)
    }
}

impl<S: Resume, C: Choice<S::Item>> Resume for Mix<S, C> {}

pub struct MixRun<S: Stage, C: Choice<S::Item>> {
    name: Name,
    sources: Arc<[S]>,
    choice: C,
    drains_all: bool,
    scope: Scope,
    /// The sources that are not exhausted, and their runs. Both are empty between epochs.
    live: Vec<Live>,
    inputs: Vec<MixInput<Input<S>>>,
    place: u64,
    state: C::State,
    states: TableWriter<SourceState<S::Position>>,
}

struct MixInput<R> {
    run: R,
    pass: u64,
    is_endless: bool,
    passes: EmptyPassGuard,
}

impl<S: Stage, C: Choice<S::Item>> MixRun<S, C> {
    fn open_inputs(&mut self) -> Result<()> {
        self.choice.begin_epoch(&self.scope);
        for (source, state) in self.states.table().to_vec().iter().enumerate() {
            let (Some(pass), stage) = (state.pass, &self.sources[source]) else {
                continue;
            };
            let id = self.choice.id(source);
            let scope = self.scope.branch(Purpose::Source, id, pass);
            self.inputs.push(MixInput {
                is_endless: stage.remaining(&scope, &state.position).is_endless(),
                run: scope.open_nth(self.state.listed(source), stage, &state.position)?,
                pass,
                passes: EmptyPassGuard::default(),
            });
            let count = state.count;
            self.live.push(Live { source, count });
        }
        Ok(())
    }

    /// Notes where one of the live sources stands.
    #[inline]
    fn save_input(&mut self, picked: usize, is_exhausted: bool) {
        let (input, live) = (&self.inputs[picked], self.live[picked]);
        self.states.set(live.source, |state| {
            (state.pass, state.count) = ((!is_exhausted).then_some(input.pass), live.count);
            input.run.save(&mut state.position);
        });
    }

    #[inline]
    fn try_poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Result<Event<S::Item>>> {
        if self.inputs.is_empty() {
            self.open_inputs()?;
        }
        while let Some(picked) = self.choice.pick(self.place, &self.state, &self.live) {
            let (input, source) = (&mut self.inputs[picked], self.live[picked].source);
            match ready!(input.run.poll(cx, demand)) {
                Event::EpochEnd { last: false } => {
                    let ended = input.passes.saw_end(input.pass, input.is_endless);
                    ended.map_err(|error| {
                        error.in_stage(&self.name).context(format!(
                            "source {} is empty (in lanes, use fewer, or more data)",
                            self.choice.label(source)
                        ))
                    })?;
                    input.pass += 1;
                    self.save_input(picked, false);
                }
                Event::EpochEnd { last: true } => {
                    self.save_input(picked, self.drains_all);
                    self.inputs.remove(picked);
                    self.live.remove(picked);
                    if !self.drains_all && !self.scope.is_flushing() {
                        break;
                    }
                }
                Event::Error(error) => return Poll::Ready(Err(error)),
                Event::Item(mut tag, item) => {
                    input.passes.saw_item();
                    self.choice
                        .took(&mut self.state, &self.name, source, (&mut tag, &item))?;
                    self.place += 1;
                    self.live[picked].count += 1;
                    self.save_input(picked, false);
                    return Poll::Ready(Ok(Event::Item(tag, item)));
                }
            }
        }
        self.inputs.clear();
        self.live.clear();
        if self.scope.is_flushing() {
            return Poll::Ready(Ok(self.scope.drained()));
        }
        self.choice.end_epoch(&mut self.state);
        let end = self.scope.end_epoch(1);
        if !end.is_final() {
            self.rewind();
        }
        Poll::Ready(Ok(end))
    }

    /// Puts every source back at its start, but keeps the counts.
    #[cold]
    fn rewind(&mut self) {
        let restart = |(source, ended): (&S, SourceState<S::Position>)| {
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
    }
}

impl<S: Stage, C: Choice<S::Item>> Run for MixRun<S, C> {
    type Item = S::Item;
    type Position = MixPosition<S::Position, C::State>;

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<S::Item>> {
        self.try_poll(cx, demand)
            .map(|result| result.unwrap_or_else(Event::Error))
    }

    #[inline]
    fn save(&self, into: &mut Self::Position) {
        into.place = self.place;
        into.state.clone_from(&self.state);
        into.sources.clone_from(self.states.table());
    }
}
