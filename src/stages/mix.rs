//! Takes each item from one of several sources, by weight.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use crate::checkpoint::{OwnState, Part, Position, Record};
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

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    #[serde(rename = "place")]
    place: u64,
    /// Each source's pass, or `None` once it is exhausted.
    #[serde(rename = "passes")]
    passes: Vec<Option<u64>>,
}

pub struct MixPosition<P> {
    progress: Progress,
    /// How many items came from each source, over all epochs.
    counts: Vec<u64>,
    sources: Vec<P>,
}

impl<P: Clone> Clone for MixPosition<P> {
    fn clone(&self) -> Self {
        Self {
            progress: self.progress.clone(),
            counts: self.counts.clone(),
            sources: self.sources.clone(),
        }
    }

    fn clone_from(&mut self, source: &Self) {
        self.copy_own(source);
        self.sources.clone_from(&source.sources);
    }
}

impl<P> MixPosition<P> {
    fn copy_own(&mut self, source: &Self) {
        self.progress.place = source.progress.place;
        self.progress.passes.clone_from(&source.progress.passes);
        self.counts.clone_from(&source.counts);
    }
}

impl<P: Position> Position for MixPosition<P> {
    fn encode(&self, record: &mut Record) -> serde_json::Result<()> {
        self.sources
            .iter()
            .try_for_each(|source| source.encode(record))?;
        record.mixed.push(self.counts.clone());
        self.progress.store(record)
    }

    fn decode(&mut self, record: &mut Record) -> serde_json::Result<()> {
        self.progress = Progress::fetch(record)?;
        self.counts = record.mixed.pop().unwrap_or_default();
        if [self.counts.len(), self.progress.passes.len()] != [self.sources.len(); 2] {
            return Err(serde_json::Error::custom(
                "a mix has another number of sources",
            ));
        }
        self.sources
            .iter_mut()
            .rev()
            .try_for_each(|source| source.decode(record))
    }
}

fn initial_position<S: Stage>(sources: &[(S, f64)]) -> MixPosition<S::Position> {
    MixPosition {
        progress: Progress {
            place: 0,
            passes: vec![Some(0); sources.len()],
        },
        counts: vec![0; sources.len()],
        sources: sources
            .iter()
            .map(|(source, _)| source.start_position())
            .collect(),
    }
}

impl<S: Stage> Stage for Mix<S> {
    type Item = S::Item;
    type Position = MixPosition<S::Position>;
    type Run = MixRun<S>;

    named!();

    fn properties(&self) -> Properties {
        let (mut properties, mut sharings) = (Properties::empty(), Vec::new());
        for (source, _) in self.sources.iter() {
            let source = source.properties();
            sharings.push(source.sharing);
            properties.absorb(source);
        }
        properties.sharing = sharings.first().copied().flatten();
        let is_alike = sharings
            .iter()
            .all(|&sharing| sharing == properties.sharing);
        let has_lanes = sharings.iter().flatten().any(|sharing| sharing.has_lanes);
        let weights = Vec::from_iter(self.sources.iter().map(|(_, weight)| weight.to_string()));
        let part = Part::new("mix")
            .with("weighting", weights.join(":"))
            .with("algorithm", 1);
        let part = properties
            .tie_to_world(part.with("end", if self.drains_all { "last" } else { "first" }));
        properties
            .then(part)
            .config_error_if(has_lanes, || {
                "lanes cannot be mixed; mix inside each lane".to_owned()
            })
            .config_error_if(!is_alike, || {
                "shard every source of a mix alike, or mix inside `feedrail::lanes`".to_owned()
            })
    }

    fn start_position(&self) -> Self::Position {
        initial_position(&self.sources)
    }

    fn remaining(&self, scope: &Scope, _: &Self::Position) -> Remaining {
        Remaining::new(scope.epochs_left(1), None, 0)
    }

    fn open(&self, scope: Scope, at: &Self::Position) -> Result<MixRun<S>> {
        scope.meter.describe(Role::Mix, 1);
        let mut run = MixRun {
            name: self.name.clone(),
            sources: self.sources.clone(),
            drains_all: self.drains_all,
            scope,
            inputs: Vec::new(),
            key: 0,
            block: None,
            position: at.clone(),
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
    /// The positions of `inputs` in here are stale: each run knows its own.
    position: MixPosition<S::Position>,
}

struct MixInput<R> {
    index: usize,
    weight: f64,
    run: R,
    is_endless: bool,
    passes: EmptyPassGuard,
}

impl<S: Stage> MixRun<S> {
    fn open_inputs(&mut self) -> Result<()> {
        (self.key, self.block) = (self.scope.epoch_key(Purpose::Order), None);
        for (index, (source, weight)) in self.sources.iter().enumerate() {
            if let Some(pass) = self.position.progress.passes[index] {
                let (scope, at) = (
                    self.scope.branch(Purpose::Source, index, pass),
                    &self.position.sources[index],
                );
                let is_endless = source.remaining(&scope, at).is_endless();
                let run = scope.open_nth(index, source, at)?;
                self.inputs.push(MixInput {
                    index,
                    weight: *weight,
                    run,
                    is_endless,
                    passes: EmptyPassGuard::default(),
                });
            }
        }
        Ok(())
    }

    /// Picks the input for the current place. The choice holds until that input gives an item or
    /// ends.
    #[inline]
    fn pick(&mut self) -> usize {
        let place = self.position.progress.place;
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
        let total: f64 = self.inputs.iter().map(|input| input.weight).sum();
        let mut left = (stratum + *offset) / BLOCK as f64 * total;
        let found = self.inputs.iter().position(|input| {
            left -= input.weight;
            left < 0.0
        });
        found.unwrap_or(self.inputs.len() - 1)
    }

    fn try_poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Result<Event<S::Item>>> {
        if self.inputs.is_empty() {
            self.open_inputs()?;
        }
        while !self.inputs.is_empty() {
            let picked = self.pick();
            let (input, position) = (&mut self.inputs[picked], &mut self.position);
            match ready!(input.run.poll(cx, demand)) {
                Event::EpochEnd { last: false } => {
                    let pass = position.progress.passes[input.index].get_or_insert(0);
                    let ended = input.passes.saw_end(*pass, input.is_endless);
                    ended.map_err(|error| {
                        error.in_stage(&self.name).context(format!(
                            "source {} is empty (in lanes, use fewer, or more data)",
                            input.index
                        ))
                    })?;
                    *pass += 1;
                }
                Event::EpochEnd { last: true } if self.drains_all => {
                    input.run.save(&mut position.sources[input.index]);
                    position.progress.passes[input.index] = None;
                    self.inputs.remove(picked);
                }
                Event::EpochEnd { last: true } => {
                    for input in self.inputs.drain(..) {
                        input.run.save(&mut position.sources[input.index]);
                    }
                }
                Event::Error(error) => return Poll::Ready(Err(error)),
                item => {
                    input.passes.saw_item();
                    position.progress.place += 1;
                    position.counts[input.index] += 1;
                    return Poll::Ready(Ok(item));
                }
            }
        }
        let end = self.scope.end_epoch(1);
        // After the last epoch the positions are not reset, so they keep their counts of bad
        // samples.
        if !end.is_final() {
            let counts = std::mem::take(&mut self.position.counts);
            self.position = MixPosition {
                counts,
                ..initial_position(&self.sources)
            };
        }
        Poll::Ready(Ok(end))
    }
}

impl<S: Stage> Run for MixRun<S> {
    type Item = S::Item;
    type Position = MixPosition<S::Position>;

    fn poll(&mut self, cx: &mut Context<'_>, demand: u64) -> Poll<Event<S::Item>> {
        self.try_poll(cx, demand)
            .map(|result| result.unwrap_or_else(Event::Error))
    }

    fn save(&self, into: &mut Self::Position) {
        into.copy_own(&self.position);
        let mut inputs = self.inputs.iter().peekable();
        for (index, (into, resting)) in into
            .sources
            .iter_mut()
            .zip(&self.position.sources)
            .enumerate()
        {
            match inputs.next_if(|input| input.index == index) {
                Some(input) => input.run.save(into),
                None => into.clone_from(resting),
            }
        }
    }
}
