//! Takes each item from one of several sources, by weight.

mod position;

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use position::{MixPosition, SourceState};

use crate::checkpoint::{Part, Record, Table, TableWriter};
use crate::error::Result;
use crate::protocol::{
    EmptyPassGuard, Event, Input, Name, Properties, Remaining, Resume, Run, Scope, Stage, named,
};
use crate::rng::{Permutation, Purpose, Rng, derive};
use crate::stats::Role;

/// Each block of this many places covers the weights evenly, in a random order.
const BLOCK: u64 = 256;

pub struct Mix<S> {
    name: Name,
    sources: Arc<[(S, f64)]>,
    pub(crate) drains_all: bool,
}

impl<S> Mix<S> {
    pub(crate) fn new(sources: Vec<(S, f64)>) -> Self {
        Self {
            name: "mix".into(),
            sources: sources.into(),
            drains_all: false,
        }
    }
}

impl<S: Stage> Stage for Mix<S> {
    type Item = S::Item;
    type Position = MixPosition<S::Position>;
    type Run = MixRun<S>;

    named!();

    fn properties(&self) -> Properties {
        let sources = self.sources.iter().map(|(source, _)| source.properties());
        let properties = Properties::joined("mix", sources);
        let weights = Vec::from_iter(self.sources.iter().map(|(_, weight)| weight.to_string()));
        let part = Part::new("mix")
            .with("weighting", weights.join(":"))
            .with("algorithm", 1);
        let part = properties
            .tie_to_world(part.with("end", if self.drains_all { "last" } else { "first" }));
        properties.then(part)
    }

    fn start_position(&self) -> Self::Position {
        let start = |(source, _): &(S, f64)| SourceState::new(source.start_position(), 0);
        MixPosition {
            place: 0,
            sources: Table::new(self.sources.iter().map(start).collect()),
        }
    }

    fn remaining(&self, scope: &Scope, _: &Self::Position) -> Remaining {
        Remaining::new(scope.epochs_left(1), None, 0)
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<MixRun<S>> {
        scope.meter.describe(Role::Join, 1);
        let mut run = MixRun {
            name: self.name.clone(),
            sources: self.sources.clone(),
            drains_all: self.drains_all,
            scope,
            inputs: Vec::new(),
            key: 0,
            block: None,
            total_weight: 0.0,
            place: at.place,
            states: TableWriter::new(at.sources.to_vec()),
        };
        run.open_inputs()?;
        Ok(run)
    }
}

impl<S: Resume> Resume for Mix<S> {}

pub struct MixRun<S: Stage> {
    name: Name,
    sources: Arc<[(S, f64)]>,
    drains_all: bool,
    scope: Scope,
    /// The sources that are not exhausted. Empty between epochs.
    inputs: Vec<MixInput<Input<S>>>,
    key: u64,
    /// The current block's number, its order, and the offset within each stratum.
    block: Option<(u64, Permutation, f64)>,
    /// The weight of `inputs` together.
    total_weight: f64,
    place: u64,
    states: TableWriter<SourceState<S::Position>>,
}

struct MixInput<R> {
    index: usize,
    weight: f64,
    run: R,
    pass: u64,
    count: u64,
    is_endless: bool,
    passes: EmptyPassGuard,
}

impl<R: Run<Position: Clone>> MixInput<R> {
    /// Notes where this source stands.
    #[inline]
    fn save(&self, states: &mut TableWriter<SourceState<R::Position>>, is_exhausted: bool) {
        states.set(self.index, |state| {
            (state.pass, state.count) = ((!is_exhausted).then_some(self.pass), self.count);
            self.run.save(&mut state.position);
        });
    }
}

impl<S: Stage> MixRun<S> {
    fn open_inputs(&mut self) -> Result<()> {
        (self.key, self.block) = (self.scope.epoch_key(Purpose::Order), None);
        for (index, state) in self.states.table().to_vec().iter().enumerate() {
            let (Some(pass), (source, weight)) = (state.pass, &self.sources[index]) else {
                continue;
            };
            let scope = self.scope.branch(Purpose::Source, index, pass);
            self.inputs.push(MixInput {
                index,
                weight: *weight,
                is_endless: source.remaining(&scope, &state.position).is_endless(),
                run: scope.open_nth(index, source, &state.position)?,
                pass,
                count: state.count,
                passes: EmptyPassGuard::default(),
            });
        }
        self.weigh_inputs();
        Ok(())
    }

    fn weigh_inputs(&mut self) {
        self.total_weight = self.inputs.iter().map(|input| input.weight).sum();
    }

    /// Picks the input for the current place. The choice holds until that input gives an item or
    /// ends.
    #[inline]
    fn pick(&mut self) -> usize {
        let place = self.place;
        self.block.take_if(|(block, ..)| *block != place / BLOCK);
        let (_, order, offset) = self.block.get_or_insert_with(|| {
            let key = derive(self.key, place / BLOCK);
            (
                place / BLOCK,
                Permutation::new(BLOCK, key),
                Rng::new(key).f64(),
            )
        });
        let stratum = order.get(place % BLOCK) as f64;
        let mut left = (stratum + *offset) / BLOCK as f64 * self.total_weight;
        let found = self.inputs.iter().position(|input| {
            left -= input.weight;
            left < 0.0
        });
        found.unwrap_or(self.inputs.len() - 1)
    }

    #[inline]
    fn try_poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Result<Event<S::Item>>> {
        if self.inputs.is_empty() {
            self.open_inputs()?;
        }
        while !self.inputs.is_empty() {
            let picked = self.pick();
            let input = &mut self.inputs[picked];
            match ready!(input.run.poll(cx, demand)) {
                Event::EpochEnd { last: false } => {
                    let ended = input.passes.saw_end(input.pass, input.is_endless);
                    ended.map_err(|error| {
                        error.in_stage(&self.name).context(format!(
                            "source {} is empty (in lanes, use fewer, or more data)",
                            input.index
                        ))
                    })?;
                    input.pass += 1;
                    input.save(&mut self.states, false);
                }
                Event::EpochEnd { last: true } => {
                    input.save(&mut self.states, self.drains_all);
                    self.inputs.remove(picked);
                    let goes_on = self.drains_all || self.scope.is_flushing();
                    self.inputs.retain(|_| goes_on);
                    self.weigh_inputs();
                }
                Event::Error(error) => return Poll::Ready(Err(error)),
                item => {
                    input.passes.saw_item();
                    (self.place, input.count) = (self.place + 1, input.count + 1);
                    input.save(&mut self.states, false);
                    return Poll::Ready(Ok(item));
                }
            }
        }
        if self.scope.is_flushing() {
            return Poll::Ready(Ok(self.scope.drained()));
        }
        let end = self.scope.end_epoch(1);
        if !end.is_final() {
            self.rewind();
        }
        Poll::Ready(Ok(end))
    }

    /// Puts every source back at its start, but keeps the counts.
    #[cold]
    fn rewind(&mut self) {
        let restart = |((source, _), ended): (&(S, f64), SourceState<S::Position>)| {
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
        into.place = self.place;
        into.sources.clone_from(self.states.table());
    }
}
